//! The conversations that an agent has had in a directory while it was not wrapped.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::read_json;
use crate::Agent;

/// The newest are taken.
const LIMIT: usize = 20;
/// Of a file of Codex's, which names its directory in the first line.
const HEAD_LIMIT: u64 = 1 << 20;

impl Agent {
    /// Whether one of these arguments asks for an earlier conversation.
    pub fn resumes<'a>(self, mut arguments: impl Iterator<Item = &'a str>) -> bool {
        let words: &[&str] = match self {
            Self::Claude => &["--continue", "-c", "--resume", "-r"],
            Self::Codex => &["resume", "fork"],
            Self::Gemini => &["--resume", "-r", "--list-sessions"],
        };
        arguments.any(|it| words.contains(&it.split('=').next().unwrap_or(it)))
    }

    /// The files of those that took place in `cwd`, relative to `own_dir`.
    pub fn conversations(self, own_dir: &Path, cwd: &Path) -> Vec<PathBuf> {
        let cwd = cwd.to_string_lossy();
        let mut files = match self {
            Self::Claude => {
                let name = cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                files(&own_dir.join("projects").join(name), 0)
            }
            Self::Codex => files(&own_dir.join("sessions"), 3),
            Self::Gemini => match gemini_project(own_dir, &cwd) {
                Some(name) => files(&own_dir.join("tmp").join(name).join("chats"), 0),
                None => Vec::new(),
            },
        };
        files.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|it| it.modified()).ok()));
        let here = (files.iter())
            .filter(|path| self != Self::Codex || codex_directory(path).as_deref() == Some(&cwd));
        here.filter_map(|path| Some(path.strip_prefix(own_dir).ok()?.into()))
            .take(LIMIT)
            .collect()
    }
}

/// The name under which Gemini CLI keeps a directory's files.
pub(super) fn gemini_project(own_dir: &Path, cwd: &str) -> Option<String> {
    let projects = read_json(&own_dir.join("projects.json")).ok()?;
    let name = projects["projects"][cwd].as_str()?;
    (!name.contains('/') && !name.starts_with('.')).then(|| name.into())
}

fn codex_directory(path: &Path) -> Option<String> {
    let mut line = String::new();
    BufReader::new(File::open(path).ok()?.take(HEAD_LIMIT))
        .read_line(&mut line)
        .ok()?;
    let record: Value = serde_json::from_str(&line).ok()?;
    record["payload"]["cwd"].as_str().map(String::from)
}

/// The regular files that are `depth` directories below `dir`.
fn files(dir: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    match depth {
        0 => entries
            .filter(|it| it.file_type().is_ok_and(|it| it.is_file()))
            .map(|it| it.path())
            .collect(),
        _ => entries
            .flat_map(|it| files(&it.path(), depth - 1))
            .collect(),
    }
}
