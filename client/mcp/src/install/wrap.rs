//! Putting the proxy in front of one server.

use std::path::Path;

use super::{
    Request, Server,
    document::{Kind, Member, Node},
    edit::{Edits, quote, quote_all},
    is_belayctl, was,
};
use crate::bridge::Endpoint;

pub const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
pub const HEADER_KEYS: [&str; 2] = ["headers", "http_headers"];
pub const HTTP_TYPES: [&str; 3] = ["http", "streamable-http", "streamableHttp"];
/// Codex's name of a variable that holds a token.
pub const BEARER: &str = "bearer_token_env_var";

const MAX_NAME: usize = 64;

const CONTAINER_ENGINES: [&str; 3] = ["docker", "nerdctl", "podman"];

const LOGINS: [&str; 7] = [
    "auth",
    "authProviderType",
    "env_http_headers",
    "headersHelper",
    "oauth",
    "oauth_resource",
    "scopes",
];

/// The error is a remark for the user; the entry may have been changed all the same.
pub(super) fn server(
    edits: &mut Edits,
    server: &Server,
    request: &Request,
) -> Result<(), &'static str> {
    let entry = &server.entry.value;
    match (
        entry.program(),
        URL_KEYS.iter().find_map(|it| entry.member(it)),
    ) {
        (Some((table, program)), None) => local(edits, server, table, program, request),
        (None, Some(url)) => remote(edits, server, url, request),
        (Some(_), Some(_)) => Err("left as it is: it has both a command and a URL"),
        (None, None) => Err("left as it is: it has neither a command nor a URL"),
    }
}

fn local(
    edits: &mut Edits,
    server: &Server,
    table: &Node,
    program: &Member,
    request: &Request,
) -> Result<(), &'static str> {
    let command = program.value.text().filter(|it| !it.is_empty());
    let command = command.ok_or("left as it is: its command names no program")?;
    let args = table.get("args");
    if args.is_some_and(|it| !matches!(it.kind, Kind::List(_))) {
        return Err("left as it is: its args are not a list");
    }
    if is_belayctl(command) || args.and_then(was).is_some() {
        args.inspect(|args| pass_new_variables(edits, table, args));
        return Ok(());
    }
    if command.contains(' ')
        && !Path::new(command).exists()
        && args.is_none_or(|it| it.items().is_empty())
    {
        return Err("left as it is: split its command into `command` and `args`");
    }
    let name = Path::new(command).file_name().unwrap_or_default();
    if CONTAINER_ENGINES.iter().any(|it| name == *it) {
        return Err("left as it is: a container cannot be started from the sandbox");
    }
    let shape = if args.is_some() {
        "command,args"
    } else {
        "command"
    };
    let passed = variables(table)
        .flat_map(|name| ["--env", name])
        .map(String::from);
    let ours = words(server, shape, passed.collect(), request);
    let items = format!(
        "{}, \"--\", {}",
        quote_all(&ours),
        edits.document.raw(&program.value)
    );
    edits.replace(&program.value.span, quote(&request.program));
    match args {
        Some(args) => edits.prepend(args, &items),
        None => edits.add_member(
            table,
            Some(program),
            &edits.pair("args", &format!("[{items}]")),
        ),
    }
    match table.get("envFile") {
        Some(_) => {
            Err("the variables in its envFile reach it only if you add `-- --env NAME` for each")
        }
        None => Ok(()),
    }
}

/// Those that the user has given a server since it was installed.
fn pass_new_variables(edits: &mut Edits, table: &Node, args: &Node) {
    let words: Vec<_> = args
        .items()
        .iter()
        .map(|it| it.text().unwrap_or_default())
        .collect();
    if let Some(end) = words
        .iter()
        .position(|it| *it == "--")
        .filter(|_| was(args).is_some())
    {
        for name in variables(table).filter(|name| !words[..end].contains(name)) {
            edits.insert(
                args.items()[end].span.start,
                format!("\"--env\", {}, ", quote(name)),
            );
        }
    }
}

fn variables(table: &Node) -> impl Iterator<Item = &str> {
    let set = table.get("env").into_iter().flat_map(Node::members);
    let forwarded = table.get("env_vars").into_iter().flat_map(Node::items);
    let forwarded = forwarded.filter_map(|it| it.get("name").unwrap_or(it).text());
    let is_name = |name: &&str| {
        !name.is_empty()
            && name
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    set.map(|it| &*it.key).chain(forwarded).filter(is_name)
}

/// The headers' table becomes the environment, so that no key moves or reaches a command line.
fn remote(
    edits: &mut Edits,
    server: &Server,
    url: &Member,
    request: &Request,
) -> Result<(), &'static str> {
    let entry = &server.entry.value;
    let address = url
        .value
        .text()
        .ok_or("left as it is: its URL is not a string")?;
    let kind = entry
        .get("type")
        .map(|it| (it, it.text().unwrap_or_default()));
    if kind.map_or(
        address.trim_end_matches('/').ends_with("/sse"),
        |(_, it)| !HTTP_TYPES.contains(&it),
    ) {
        return Err("left as it is: its transport is not streamable HTTP");
    }
    if LOGINS.iter().any(|it| entry.get(it).is_some()) {
        return Err("left as it is: the client logs in to it in a way that Belay cannot");
    }
    let others = URL_KEYS.iter().filter(|it| **it != url.key);
    if others
        .chain(&["args", "env", "env_vars"])
        .any(|it| entry.get(it).is_some())
    {
        return Err("left as it is: it has args, env or a second URL beside its URL");
    }
    let headers = HEADER_KEYS.iter().find_map(|it| entry.member(it));
    let bearer = entry
        .member(BEARER)
        .and_then(|it| Some((it, it.value.text()?)));
    let has_key = bearer.is_some() || headers.is_some_and(|it| !it.value.members().is_empty());
    let is_loopback = address.parse::<Endpoint>().is_ok_and(|it| it.is_loopback());
    if !has_key && !is_loopback && request.servers.is_empty() {
        return Err(
            "left as it is: it may log in by OAuth, which Belay cannot; if not, name it with --server",
        );
    }

    let (mut shape, mut flags) = (vec![url.key.clone()], Vec::new());
    shape.extend(kind.map(|(_, it)| it.into()));
    shape.extend(headers.map(|it| it.key.clone()));
    for header in headers.iter().flat_map(|it| it.value.members()) {
        flags.extend(["--header-env".into(), header.key.clone()]);
    }
    if let Some((_, name)) = bearer {
        shape.push(BEARER.into());
        flags.extend([
            "--header".into(),
            format!("Authorization: Bearer ${{{name}}}"),
        ]);
    }
    let ours = quote_all(&words(server, &shape.join(","), flags, request));
    let args = format!("[{ours}, \"--url\", {}]", edits.document.raw(&url.value));
    edits.reword(&url.key_span, "command");
    edits.replace(&url.value.span, quote(&request.program));
    edits.add_member(entry, Some(url), &edits.pair("args", &args));
    kind.inspect(|(it, _)| edits.reword(&it.span, "stdio"));
    headers.inspect(|it| edits.reword(&it.key_span, "env"));
    if let Some((member, _)) = bearer {
        edits.reword(&member.key_span, "env_vars");
        edits.replace(
            &member.value.span,
            format!("[{}]", edits.document.raw(&member.value)),
        );
    }
    Ok(())
}

/// The arguments of `belayctl`, up to the server's own.
fn words(server: &Server, shape: &str, flags: Vec<String>, request: &Request) -> Vec<String> {
    let name = policy_name(&server.entry.key);
    let mut words = vec![
        "mcp".into(),
        format!("--was={shape}"),
        format!("--name={name}"),
    ];
    let has_place = server.project.is_some() || server.entry.value.get("cwd").is_some();
    if let Some(workspace) = request.workspace.as_ref().filter(|_| !has_place) {
        words.extend(["--workspace".into(), workspace.clone()]);
    }
    words.extend(flags.into_iter().chain(request.flags.iter().cloned()));
    words
}

/// What stands for SERVER in `mcp__SERVER__TOOL`, where two underscores would end it.
fn policy_name(key: &str) -> String {
    let parts = key.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let mut name = Vec::from_iter(parts.filter(|it| !it.is_empty())).join("_");
    name.truncate(MAX_NAME);
    match name.trim_end_matches('_') {
        "" => "server".into(),
        name => name.into(),
    }
}
