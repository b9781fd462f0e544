//! What a worker is: Markdown with front matter.

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Changes code until a card's gates pass.
    #[default]
    Builder,
    /// Decides manual gates, and approves work or sends it back.
    Reviewer,
    /// Files failing suites, and splits requests into cards.
    Scout,
    /// Files a SARIF scanner's findings. It has no agent.
    Scanner,
}

/// Where a card goes when the worker succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Success {
    Review,
    Done,
}

/// Each is the flag of that name of `belayctl wrap`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grants {
    pub allow_net: Vec<String>,
    pub allow_read: Vec<PathBuf>,
    pub env: Vec<String>,
    pub allow_rules: Vec<String>,
    pub deny_rules: Vec<String>,
    pub invariants: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// Its file's, without `.md`.
    pub name: String,
    pub description: String,
    pub role: Role,
    /// Empty if it is left to the user.
    pub agent: Vec<String>,
    /// As `wrap --preset`. If absent, the program's name decides.
    pub preset: Option<String>,
    /// It takes a card that has any of these labels. With none, it takes every card.
    pub claims: Vec<String>,
    /// For the cards that a scout or a scanner files.
    pub labels: Vec<String>,
    pub success: Success,
    /// The sandbox's profile. If absent, the configured one.
    pub sandbox: Option<String>,
    pub grants: Grants,
    /// The three budgets are for one claim of one card. Only a scanner has no passes.
    pub passes: u32,
    pub tokens: Option<u64>,
    pub time: Option<Duration>,
    pub lease: Duration,
    /// Whether Belay pushes the branch of a card that this worker moves to done.
    pub publish: bool,
    /// It writes SARIF to the file that `{output}` stands for, or else to stdout.
    pub scanner: Vec<String>,
    /// Globs for the files that configure the scanner. A re-scan has them as they were at the base.
    pub scanner_settings: Vec<String>,
    /// The body: what its agent is told first.
    pub prompt: String,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Builder => "builder",
            Self::Reviewer => "reviewer",
            Self::Scout => "scout",
            Self::Scanner => "scanner",
        }
    }
}
