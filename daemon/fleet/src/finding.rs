//! What a scanner found.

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
