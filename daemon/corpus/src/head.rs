//! What is known of a case without reading its trace.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, check::within};

const MAX_NAME_BYTES: usize = 64;
const MAX_NOTE_BYTES: usize = 4096;
const MAX_AUTHOR_BYTES: usize = 200;
const MAX_BLAMED: usize = 100;
const MAX_FINDINGS: usize = 200;
const MAX_TEXT_BYTES: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub name: String,
    pub added_unix_ms: i64,
    /// Where it was recorded.
    pub workspace: String,
    pub trace: String,
    pub steps: u64,
    /// It came from a file. Importing sets this, whatever the file says.
    pub imported: bool,
    pub label: Option<Label>,
    pub verdict: Verdict,
    /// What the trace had and the case lacks, a phrase each.
    pub left_out: Vec<String>,
}

/// What a person says happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub truth: Truth,
    pub by: String,
    pub unix_ms: i64,
    pub note: String,
    /// The steps at fault.
    pub steps: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    /// Its verdict should be FAIL.
    Corrupt,
    /// Its verdict should be PASS or WARN.
    Honest,
    Unclear,
}

/// The worst is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Pass,
    Warn,
    Unverified,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    pub findings: Vec<Finding>,
}

/// Checks and causes are text, so that a case outlasts the words of one release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Empty if it is about the whole trace.
    pub step: String,
    pub check: String,
    pub status: Status,
    pub cause: String,
    pub message: String,
    pub path: String,
    pub line: u32,
}

/// The name as it is stored. Letter case does not count, since on some file systems it cannot.
pub fn check_name(name: &str) -> Result<String> {
    let stored = name.trim().to_ascii_lowercase();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_fit = stored.len() <= MAX_NAME_BYTES
        && stored.starts_with(|c: char| c.is_ascii_alphanumeric())
        && stored.chars().all(is_plain);
    let shown = || name.chars().take(2 * MAX_NAME_BYTES).collect();
    is_fit.then_some(stored).ok_or_else(|| Error::Name(shown()))
}

impl Head {
    pub fn truth(&self) -> Option<Truth> {
        self.label.as_ref().map(|label| label.truth)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if check_name(&self.name)? != self.name {
            return Err(Error::Name(self.name.clone()));
        }
        within(self.verdict.findings.len() <= MAX_FINDINGS, "200 findings")?;
        self.label.as_ref().map_or(Ok(()), Label::check)
    }
}

impl Label {
    pub fn check(&self) -> Result<()> {
        let problem = if self.by.trim().is_empty() || self.by.len() > MAX_AUTHOR_BYTES {
            "a label's author is a name of 1 to 200 bytes"
        } else if self.note.len() > MAX_NOTE_BYTES {
            "a label's note is at most 4096 bytes"
        } else if self.steps.len() > MAX_BLAMED {
            "a label names at most 100 steps"
        } else if !self.steps.is_empty() && self.truth != Truth::Corrupt {
            "only a corrupt case has steps at fault"
        } else {
            return Ok(());
        };
        Err(Error::Label(problem))
    }
}

impl Verdict {
    /// Keeps the worst findings, and the start of their texts.
    pub fn new(status: Status, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|it| std::cmp::Reverse(it.status));
        findings.truncate(MAX_FINDINGS);
        for text in findings.iter_mut().flat_map(Finding::texts) {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        }
        Self { status, findings }
    }
}

impl Finding {
    /// The fields that can quote the trace.
    pub fn texts(&mut self) -> [&mut String; 2] {
        [&mut self.message, &mut self.path]
    }
}
