//! What became of a step.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    /// How much of stdin the step read.
    pub stdin_consumed: u64,
    pub usage: crate::Usage,
    pub writes: Writes,
    pub denials: Vec<Denial>,
    /// Remarks for the user.
    pub notes: Vec<String>,
}

/// What a resident has done since the last cut.
#[derive(Clone, Debug, Default)]
pub struct Cut {
    pub writes: Writes,
    /// The files in its roots that it has open for writing, and so can change with no further call.
    pub held: Vec<PathBuf>,
    /// When it first tried to change any file, anywhere. A call can disguise its path, but not this.
    pub first_write: Option<SystemTime>,
    pub denials: Vec<Denial>,
    pub notes: Vec<String>,
}

impl Cut {
    /// For a sandbox whose calls were not seen.
    pub(crate) fn unknown() -> Self {
        Self {
            writes: Writes {
                incomplete: true,
                ..Writes::default()
            },
            first_write: Some(SystemTime::UNIX_EPOCH),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signaled(i32),
    TimedOut,
    /// By [`Control::kill`](crate::Control::kill).
    Killed,
    /// `code` is 127 if the program was not found, and otherwise 126.
    NotStarted {
        code: i32,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DenialKind {
    Write,
    Socket,
    Network,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub kind: DenialKind,
    /// An absolute path, or `HOST:PORT`.
    pub target: OsString,
    pub remedy: String,
    /// Tools try this all the time and carry on without it, so a summary can leave it out.
    pub routine: bool,
}

/// The paths in the step's roots that it tried to change, by its own system calls.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    pub(crate) exact: BTreeSet<PathBuf>,

    pub(crate) incomplete: bool,
}

impl Writes {
    /// Whether a change to this absolute path could be the step's doing.
    pub fn explains(&self, path: &Path) -> bool {
        self.incomplete || self.exact.contains(path)
    }

    /// False if some calls went unrecorded, in which case everything counts as explained.
    pub fn complete(&self) -> bool {
        !self.incomplete
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.exact.iter().map(PathBuf::as_path)
    }
}
