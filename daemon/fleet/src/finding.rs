//! What a scanner found.

use crate::text;

const LINES_SHOWN: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// 16 hex digits. It stays the same when the code moves within its file.
    pub fingerprint: String,
    pub rule: String,
    /// The rule's name in words. It may be empty.
    pub name: String,
    pub level: Level,
    pub message: String,
    /// Relative to the workspace. Empty if the finding is about no file.
    pub path: String,
    /// Where it starts, once for each time that the same code is in the file. 0 if it has no line.
    pub lines: Vec<u32>,
    pub snippet: String,
    pub help: Option<String>,
    /// Names that are known outside the scanner, such as `CVE-2024-3094` and `CWE-78`.
    pub aliases: Vec<String>,
    /// The scanner says that someone has told it to pass over this.
    pub suppressed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scan {
    /// The scanner's name for itself, and its version.
    pub tool: String,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// What the scanner says that it could not look at.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Empty if it is about no file.
    pub path: String,
    pub message: String,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl Finding {
    /// As in `src/app.py:12`.
    pub fn place(&self) -> String {
        let path = text::line(&self.path, 150);
        match self.lines.first() {
            _ if path.is_empty() => "the project".into(),
            None | Some(0) => path,
            Some(line) => format!("{path}:{line}"),
        }
    }

    /// For its card. It goes into a branch's name, so it leaves out the message, which can quote a password.
    pub fn title(&self) -> String {
        let (rule, name, place) = (
            text::line(&self.rule, 60),
            text::line(&self.name, 50),
            self.place(),
        );
        let name = if name.is_empty() {
            name
        } else {
            format!(" ({name})")
        };
        // The board takes two cards with one title for the same card.
        let id = &self.fingerprint[..self.fingerprint.floor_char_boundary(6)];
        format!("Fix {rule}{name} in {place} [{id}]")
    }

    pub fn body(&self, tool: &str) -> String {
        let (level, rule, place) = (self.level.name(), &self.rule, self.place());
        let mut body = format!(
            "{tool} reports {rule} ({level}) in {place}:\n\n{}\n",
            self.message
        );
        let others = Vec::from_iter(
            self.lines
                .iter()
                .skip(1)
                .take(LINES_SHOWN)
                .map(u32::to_string),
        );
        if self.lines.len() > 1 && self.lines[0] > 0 {
            let (count, others) = (self.lines.len(), others.join(", "));
            body += &format!(
                "\nIt is in that file {count} times, and all have to go. Other lines: {others}.\n"
            );
        }
        if !self.aliases.is_empty() {
            body += &format!("\nKnown as {}.\n", self.aliases.join(", "));
        }
        if let Some(help) = &self.help {
            body += &format!("\nSee {help}\n");
        }
        body
    }

    pub fn priority(&self) -> i32 {
        self.level as i32
    }
}
