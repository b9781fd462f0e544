//! What a server is called in rules. It comes from the command line, never from the server.

use std::path::Path;

const MAX_NAME: usize = 64;

/// Programs that run the server named after them, with the subcommands that mean as much.
#[rustfmt::skip]
const RUNNERS: &[&str] = &[
    "npx", "bunx", "pnpx", "uvx", "npm", "pnpm", "yarn", "uv", "pipx", "node", "nodejs", "bun", "deno", "tsx", "python", "ruby", "php",
    "java", "dotnet", "go", "sh", "bash", "env", "docker", "podman", "run", "exec", "dlx", "tool",
];

/// Those of their options whose value is a word of its own.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "--from", "--with", "--python", "-p", "--package", "--directory", "--project", "--index", "--index-url", "--default-index", "--registry",
    "--spec", "--env-file", "--import", "--require", "-r", "--loader", "-X", "-W", "-e", "--env", "-v", "--mount", "--name", "--network", "-c",
];

/// Names that say nothing about a server, so that its directory's is used.
const GENERIC: &[&str] = &[
    "", "index", "main", "server", "cli", "app", "mcp", "dist", "build", "src", "lib", "bin",
];

/// A program that fetches the server before it runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    Npm,
    Uv,
}

impl Launcher {
    pub fn of(program: &str) -> Option<Self> {
        match program.rsplit('/').next()? {
            "npx" | "npm" => Some(Self::Npm),
            "uvx" | "uv" => Some(Self::Uv),
            _ => None,
        }
    }
}

pub fn policy_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// Whether a rule and a file's name can hold it.
pub fn is_server_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !name.starts_with('.')
}

/// The word of a command that names the server: its program, script, package or URL.
pub fn program_file(argv: &[String]) -> Option<&str> {
    let mut words = argv.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let program = word.rsplit('/').next().unwrap_or_default();
        let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if WITH_VALUE.contains(&word) {
            words.next();
        } else if !(word.starts_with('-') || word.contains('=') || RUNNERS.contains(&program)) {
            return Some(word);
        }
    }
    None
}

/// `filesystem` for `npx -y @modelcontextprotocol/server-filesystem@latest .`; for a bridge, its URL's host.
pub fn default_name(argv: &[String], is_remote: bool) -> String {
    let mut hosts = argv.iter().filter_map(|word| {
        let authority = word.split_once("://")?.1.split(['/', '?', '#']).next()?;
        authority.rsplit('@').next()?.split(':').next()
    });
    let name = match hosts.next().filter(|_| is_remote) {
        Some(host) => Some(tidy(host)),
        None => program_file(argv).and_then(|word| {
            let mut parts = word.rsplit('/').map(|part| tidy(bare(part)));
            parts.find(|part| !GENERIC.contains(&part.as_str()))
        }),
    };
    (name.filter(|name| is_server_name(name))).unwrap_or_else(|| "server".into())
}

/// Without its version, its extension, and the words that every server's name has.
fn bare(part: &str) -> &str {
    let part = part
        .trim_start_matches('@')
        .split(['@', ':'])
        .next()
        .unwrap_or_default();
    let mut name = Path::new(part)
        .file_stem()
        .and_then(|it| it.to_str())
        .unwrap_or_default();
    for word in ["mcp", "server", "mcp"] {
        let start = name
            .strip_prefix(word)
            .and_then(|it| it.strip_prefix(['-', '_']));
        let end = name
            .strip_suffix(word)
            .and_then(|it| it.strip_suffix(['-', '_']));
        name = start.or(end).unwrap_or(name);
    }
    name
}

/// With `__` in it, or `_` at an end, a rule could not tell where the server's name stops.
fn tidy(name: &str) -> String {
    let parts = name.split('_').filter(|part| !part.is_empty());
    let name = parts.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}
