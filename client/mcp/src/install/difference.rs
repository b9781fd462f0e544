//! What a rewrite changes, server by server.
//!
//! It is not a diff of lines: any value, argument or comment on them could be a secret. Of a
//! server's own settings it shows only the program, the host, and the names of variables.

use super::{
    Server,
    document::{Document, Node},
    edit::quote,
    servers, was,
    wrap::{BEARER, HEADER_KEYS, URL_KEYS},
};
use crate::bridge::Endpoint;

#[derive(Debug, PartialEq)]
pub struct Difference {
    pub server: String,
    /// For one of Claude Code's local servers.
    pub project: Option<String>,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

pub fn between(before: &Document, after: &Document) -> Vec<Difference> {
    let (old, new) = (servers(&before.root), servers(&after.root));
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    let mut differences = Vec::new();
    // The lists differ by one entry at most, which the longer has.
    loop {
        let is_pair = (old.peek().zip(new.peek()))
            .is_some_and(|(a, b)| (&a.entry.key, a.project) == (&b.entry.key, b.project));
        let (from, to) = match is_pair {
            true => (old.next(), new.next()),
            false if old.len() > new.len() => (old.next(), None),
            false => (None, new.next()),
        };
        let Some(server) = from.or(to) else {
            return differences;
        };
        let (from, to) = (lines(before, from), lines(after, to));
        let only = |these: &[(String, String)], those: &[(String, String)]| -> Vec<_> {
            let own = these.iter().filter(|it| !those.contains(it));
            own.map(|(shown, _)| shown.clone()).collect()
        };
        if from != to {
            differences.push(Difference {
                server: server.entry.key.clone(),
                project: server.project.map(String::from),
                removed: only(&from, &to),
                added: only(&to, &from),
            });
        }
    }
}

/// Each setting that a rewrite can touch: as it is shown, and as it is.
fn lines(document: &Document, server: Option<&Server>) -> Vec<(String, String)> {
    let Some(entry) = server.map(|it| &it.entry.value) else {
        return Vec::new();
    };
    let table = entry.program().map_or(entry, |(table, _)| table);
    let known = ["type", "command", "path", "args", "env", "env_vars", BEARER];
    let keys = known.iter().chain(&URL_KEYS).chain(&HEADER_KEYS);
    let line = |&key: &&str| {
        let value = table.get(key)?;
        let shown = match (key, value.text()) {
            ("args", _) => format!("[{}]", arguments(value).join(", ")),
            ("type" | BEARER, Some(text)) => quote(text),
            ("command" | "path", Some(text)) => program(text),
            (_, Some(text)) => origin(text),
            ("env_vars", _) => "[…]".into(),
            _ => {
                let names = value
                    .members()
                    .iter()
                    .map(|it| format!("{}: …", quote(&it.key)));
                format!("{{{}}}", names.collect::<Vec<_>>().join(", "))
            }
        };
        let exact = document.raw(value).into();
        Some((
            format!("{key}: {shown}"),
            if key == "args" { exact } else { String::new() },
        ))
    };
    keys.filter_map(line).collect()
}

fn arguments(args: &Node) -> Vec<String> {
    let ours = if was(args).is_some() {
        args.items()
    } else {
        &[]
    };
    let (mut shown, mut previous) = (Vec::new(), "");
    for word in ours.iter().map(|it| it.text().unwrap_or_default()) {
        shown.push(match previous {
            "--" => program(word),
            "--url" => origin(word),
            _ if previous == "--header" || word.starts_with("--header=") => quote(&format!(
                "{}: …",
                word.split_once(':').unwrap_or_default().0
            )),
            _ if word.starts_with("--url=") => quote("--url=…"),
            _ => quote(word),
        });
        if previous == "--" {
            break;
        }
        previous = word;
    }
    match args.items().len() - shown.len() {
        0 => {}
        hidden => shown.push(format!("({hidden} not shown)")),
    }
    shown
}

fn program(command: &str) -> String {
    let end = command.find([' ', '=']);
    end.map_or_else(
        || quote(command),
        |end| quote(&format!("{}…", &command[..=end])),
    )
}

fn origin(url: &str) -> String {
    let host = url
        .parse::<Endpoint>()
        .map(|it| format!("{}/", it.address()));
    quote(&format!("{}…", host.unwrap_or_default()))
}
