//! What the daemon and `belay-classifier` say to each other, as lines of JSON.
//!
//! The daemon sends a [`Classifier`](crate::Classifier), which is answered with `Ready`; then any number of
//! strings, each answered with `Read`. `Failed` can stand for either.

use serde::{Deserialize, Serialize};

use super::Reading;

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// It has finished a window, or a piece of a download.
    Working,
    /// `identity` changes when the model's files do.
    Ready {
        identity: String,
    },
    Read(Reading),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Failure {
    pub problem: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Any other text would fail too.
    Outage,
    /// The server would not take this text, as when a filter of its own objects.
    Rejected,
    /// An answer came, and was not one of the classes.
    Malformed,
}

impl Failure {
    pub fn new(problem: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            kind: Kind::Outage,
        }
    }

    pub(crate) fn cause(&self) -> &'static str {
        match self.kind {
            Kind::Malformed => "malformed_answer",
            Kind::Outage | Kind::Rejected => "classifier_failed",
        }
    }
}

/// The variables that the process is started with, besides the proxies and roots.
pub const KEY: &str = "BELAY_CLASSIFIER_KEY";
pub const HUB_CACHE: &str = "HF_HUB_CACHE";
