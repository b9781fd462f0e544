//! What a call asks for, as far as it can be done again.

mod patch;

use std::collections::BTreeMap;

pub use patch::paths as patched_paths;
use serde_json::Value;

use crate::Agent;

/// An edit that would make a larger file is not worked out.
pub const FILE_LIMIT: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect<'a> {
    Shell(&'a str),
    Write {
        path: &'a str,
        content: &'a str,
    },
    Replace {
        path: &'a str,
        edits: Vec<Replacement<'a>>,
    },
    /// In the format of Codex's `apply_patch`.
    Patch(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replacement<'a> {
    old: &'a str,
    new: &'a str,
    all: bool,
    /// Deleting the end of a line deletes its line break too.
    takes_break: bool,
}

/// By path, as the call writes it. `None` is no file.
pub type Files = BTreeMap<String, Option<String>>;

impl<'a> Effect<'a> {
    /// `tool` and `arguments` are as in [`Call`](crate::hook::Call).
    pub fn of(tool: &str, arguments: &'a Value) -> Option<Self> {
        let text = |key: &str| arguments[key].as_str();
        let replacement = |edit: &'a Value| {
            Some(Replacement {
                old: edit["old_string"].as_str()?,
                new: edit["new_string"].as_str()?,
                all: edit["replace_all"] == true,
                takes_break: false,
            })
        };
        Some(match (tool, text("file_path")) {
            ("Bash", _) => Self::Shell(text("command")?),
            ("Edit", None) => Self::Patch(text("patch")?),
            ("Write", Some(path)) => Self::Write {
                path,
                content: text("content")?,
            },
            ("Edit", Some(path)) => Self::Replace {
                path,
                edits: vec![replacement(arguments)?],
            },
            ("MultiEdit", Some(path)) => {
                let edits = arguments["edits"].as_array()?.iter().map(replacement);
                Self::Replace {
                    path,
                    edits: edits.collect::<Option<_>>()?,
                }
            }
            _ => return None,
        })
    }

    /// As that agent carries it out.
    pub fn by(mut self, agent: Agent) -> Self {
        if let Self::Replace { edits, .. } = &mut self {
            (edits.iter_mut()).for_each(|it| it.takes_break = agent == Agent::Claude);
        }
        self
    }

    /// The files that it names.
    pub fn paths(&self) -> Vec<&'a str> {
        match *self {
            Self::Shell(_) => Vec::new(),
            Self::Write { path, .. } | Self::Replace { path, .. } => vec![path],
            Self::Patch(patch) => patch::paths(patch),
        }
    }

    /// Edits `files`, which has each of [`Self::paths`]. `None` unless it applies exactly as written:
    /// each agent has its own ways with text that nearly matches.
    pub fn apply(&self, mut files: Files) -> Option<Files> {
        match self {
            Self::Shell(_) => return None,
            Self::Write { path, content } => *files.get_mut(*path)? = Some((*content).into()),
            Self::Replace { path, edits } => {
                let (file, mut work) = (files.get_mut(*path)?, 0);
                for edit in edits {
                    let text = edit.apply(file.as_deref().unwrap_or_default())?;
                    work += text.len();
                    *file = Some((work <= 16 * FILE_LIMIT).then_some(text)?);
                }
            }
            Self::Patch(patch) => patch::apply(patch, &mut files)?,
        }
        Some(files)
    }
}

impl Replacement<'_> {
    fn apply(&self, text: &str) -> Option<String> {
        let [text, old, new] = [text, self.old, self.new].map(|it| it.replace("\r\n", "\n"));
        if old.is_empty() {
            return text.trim().is_empty().then_some(new);
        }
        let count = text.matches(&old).count();
        let fits = text.len() + count.saturating_mul(new.len()) <= FILE_LIMIT;
        let with_break = format!("{old}\n");
        let takes_break = self.takes_break && new.is_empty() && !old.ends_with('\n');
        let old = match takes_break && text.contains(&with_break) {
            true => with_break,
            false => old,
        };
        (fits && (count == 1 || count > 1 && self.all)).then(|| text.replace(&old, &new))
    }
}

/// Whether two texts are the same but for what agents tidy as they write: a byte order mark, line
/// endings, spaces at the ends of lines, and empty lines.
pub fn alike(a: &str, b: &str) -> bool {
    fn lines(text: &str) -> impl Iterator<Item = &str> {
        let lines = text.trim_start_matches('\u{feff}').lines();
        lines.map(str::trim_end).filter(|line| !line.is_empty())
    }
    lines(a).eq(lines(b))
}

/// Programs whose result follows from their arguments and the files that these name.
const PLAIN_PROGRAMS: [&str; 14] = [
    "cat", "cp", "echo", "exit", "false", "head", "mkdir", "mv", "printf", "rm", "tail", "touch",
    "true", "wc",
];

/// Whether a shell line can depend on nothing but the files beneath its directory. It errs towards no.
pub fn is_self_contained(line: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " \n;&|>'\"._-/,:=".contains(c);
    let sequence = line.replace("&&", ";");
    let mut commands = sequence.split([';', '|', '\n']);
    let mut words = line.split(|c: char| " \n;&|>'\"=".contains(c));
    line.chars().all(is_plain)
        && !sequence.contains('&')
        && !line.contains("..")
        // Shells differ on the options of `echo`.
        && !line.contains("echo -")
        && words.all(|word| !word.starts_with('/'))
        && commands
            .all(|it| (it.split_whitespace().next()).is_none_or(|it| PLAIN_PROGRAMS.contains(&it)))
}
