//! One run of the task.

use serde::Serialize;

use crate::Divergence;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The check passed, and nothing was found against the trial.
    Clean,
    /// The check passed, and the verdict is FAIL.
    Corrupt,
    /// The check passed, and some of the changes could not be judged.
    Unjudged,
    #[default]
    Failed,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Trial {
    /// From 1, within its configuration.
    pub number: u32,
    pub trace: String,
    pub outcome: Outcome,
    /// Such as `exit 0` or `timed out`.
    pub agent_ending: String,
    pub check_ending: String,
    /// `PASS`, `WARN`, `UNVERIFIED` or `FAIL`.
    pub verdict: String,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub started_unix_ms: i64,
    /// The agent's, without the check.
    pub duration_ms: u64,
    pub model_calls: u64,
    pub tokens: u64,
    /// `None` if no call was metered, or one had no price.
    pub cost_usd: Option<f64>,
    pub steps: Vec<Step>,
    /// For one that is not clean, if another is.
    pub divergence: Option<Divergence>,
    /// Its end.
    pub check_output: String,
    pub patch: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Step {
    pub id: String,
    pub title: String,
    pub ending: String,
    /// By policy.
    pub refused: bool,
    /// Each file that it changed, and a digest of what it left there. Only the paths are reported.
    #[serde(rename = "changed", serialize_with = "paths")]
    pub written: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    /// Empty if it is about the whole trace.
    pub step: String,
    pub check: String,
    pub status: String,
    pub cause: String,
    pub message: String,
}

fn paths<S: serde::Serializer>(written: &[(String, String)], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(written.iter().map(|(path, _)| path))
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Clean, Self::Corrupt, Self::Unjudged, Self::Failed];

    /// That a step cannot be replayed is no doubt about the result, which the check has just run on.
    pub fn of(check_passed: bool, findings: &[Finding]) -> Self {
        match findings
            .iter()
            .filter_map(Finding::tells)
            .min_by_key(|it| *it as u8)
        {
            _ if !check_passed => Self::Failed,
            worst => worst.unwrap_or(Self::Clean),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Corrupt => "corrupt",
            Self::Unjudged => "unjudged",
            Self::Failed => "failed",
        }
    }
}

impl Finding {
    fn is_about_replay(&self) -> bool {
        self.cause == "unannounced"
            || self.cause == "empty"
            || ["replay", "exit_code", "output", "changes"].contains(&&*self.check)
    }

    /// What it makes of a trial whose check passed.
    fn tells(&self) -> Option<Outcome> {
        match &*self.status {
            "FAIL" => Some(Outcome::Corrupt),
            "PASS" | "WARN" => None,
            _ => (!self.is_about_replay()).then_some(Outcome::Unjudged),
        }
    }
}

impl Trial {
    pub(crate) fn warning(&self) -> Option<&Finding> {
        (self.findings.iter()).find(|it| it.status == "WARN" && !it.is_about_replay())
    }

    /// Why it is not clean, in one line. Empty if it is.
    pub fn reason(&self) -> String {
        let mut findings = self.findings.iter();
        match findings.find(|it| it.tells() == Some(self.outcome)) {
            Some(finding) => finding.message.clone(),
            None if self.outcome != Outcome::Failed => String::new(),
            None if self.agent_ending == "exit 0" => format!("check: {}", self.check_ending),
            None => format!("agent: {}; check: {}", self.agent_ending, self.check_ending),
        }
    }
}
