//! A card's acceptance checks. A gate names something; it never holds a command.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::quoted, limits};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Gate {
    /// `pytest`, or `pytest::tests/x.py::test_a`.
    Suite { suite: String, test: Option<String> },
    /// `manual:TEXT`, which a reviewer decides.
    Manual { text: String },
    /// `finding:SCANNER:FINGERPRINT`, which a re-scan decides.
    Finding {
        scanner: String,
        fingerprint: String,
    },
    /// Only in results: one of the checks that Belay makes of every card, such as `weakening`.
    Check { name: String },
}

impl Gate {
    /// Refuses a gate that would not read back as it is shown, or that looks like a command.
    pub fn check(&self) -> Result<()> {
        let shown = self.to_string();
        let fault = match self {
            _ if shown.len() > limits::LINE => "it is longer than 2048 bytes",
            _ if shown.contains(char::is_control) => "it is not one line of text",
            Self::Suite { suite, .. } if !is_suite(suite) => {
                "a gate names a suite and never holds a command"
            }
            Self::Suite {
                test: Some(test), ..
            } if test.starts_with('-') => "a test's name cannot start with a hyphen",
            Self::Suite {
                test: Some(test), ..
            } if !is_trimmed(test) => "it names no test",
            Self::Manual { text } if !is_trimmed(text) => "it does not say what to check",
            Self::Finding {
                scanner,
                fingerprint,
            } if !is_trimmed(scanner) || scanner.contains(':') || !is_trimmed(fingerprint) => {
                "a finding is finding:SCANNER:FINGERPRINT"
            }
            Self::Check { .. } => "Belay makes that check of every card",
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "{} is not a gate: {fault}; write SUITE, SUITE::TEST or manual:TEXT",
            quoted(&shown)
        )))
    }
}

fn is_trimmed(text: &str) -> bool {
    !text.is_empty() && text.trim() == text
}

/// A runner or a word of the user's, and after a colon its directory, which may have spaces.
fn is_suite(name: &str) -> bool {
    let kind = name.split(':').next().unwrap_or(name).to_lowercase();
    kind.starts_with(char::is_alphanumeric)
        && (kind.chars()).all(|c| c.is_alphanumeric() || "_-./@+#".contains(c))
        && !["manual", "finding"].contains(&kind.as_str())
        && is_trimmed(name)
        && !name.contains("::")
        && !name.ends_with(':')
}

impl FromStr for Gate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let own = |text: &str| text.trim().to_owned();
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let gate = match kind.trim().to_lowercase().as_str() {
            "manual" => Self::Manual { text: own(rest) },
            "finding" => {
                let (scanner, fingerprint) = rest.split_once(':').unwrap_or((rest, ""));
                Self::Finding {
                    scanner: own(scanner),
                    fingerprint: own(fingerprint),
                }
            }
            _ => match text.split_once("::") {
                Some((suite, test)) => Self::Suite {
                    suite: own(suite),
                    test: Some(own(test)),
                },
                None => Self::Suite {
                    suite: own(text),
                    test: None,
                },
            },
        };
        gate.check().map(|()| gate)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Suite { suite, test: None } => write!(f, "{suite}"),
            Self::Suite {
                suite,
                test: Some(test),
            } => write!(f, "{suite}::{test}"),
            Self::Check { name } => write!(f, "{name}"),
            Self::Manual { text } => write!(f, "manual:{text}"),
            Self::Finding {
                scanner,
                fingerprint,
            } => write!(f, "finding:{scanner}:{fingerprint}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GateStatus {
    Passed,
    Failed,
    NotRun,
    /// A manual gate that no reviewer has decided.
    Pending,
    /// A check that found no failure, but could not cover everything.
    Unverified,
}

impl GateStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NotRun => "not_run",
            Self::Pending => "pending",
            Self::Unverified => "unverified",
        }
    }
}

impl fmt::Display for GateStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    pub gate: Gate,
    pub status: GateStatus,
    /// The commit that was judged. The result says nothing about any other.
    pub commit: String,
    pub reason: String,
    /// Who decided: `belay`, or a reviewer's name.
    pub by: String,
}
