//! The counts of an earlier evaluation, and whether a later one is worse.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Configuration, Report, Task, stats::Count};

const MAGIC: &str = "belay-eval-baseline";
const VERSION: u64 = 1;
const SIGNIFICANCE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Baseline {
    magic: String,
    version: u64,
    #[serde(flatten)]
    pub task: Task,
    configurations: Vec<Counts>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Counts {
    name: String,
    trials: u32,
    clean: u32,
    corrupt: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("it is larger than 1 MiB")]
    TooLarge,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is not a baseline")]
    Foreign,
    #[error("it is of version {0}, which only a newer Belay reads")]
    Newer(u64),
    #[error("its counts for `{0}` are impossible")]
    Impossible(String),
    #[error("it has no trials with {0}")]
    Lacks(String),
}

/// One measure of one configuration, held against the baseline. It is a share of all the trials.
#[derive(Clone, Debug, Serialize)]
pub struct Gate {
    pub configuration: String,
    /// `clean` or `corrupt`.
    pub measure: &'static str,
    pub baseline: f64,
    pub now: f64,
    /// That it is worse, by Fisher's exact test.
    pub p: f64,
    pub regressed: bool,
    pub message: String,
}

impl Counts {
    fn of(Configuration { name, summary, .. }: &Configuration) -> Self {
        Self {
            name: name.clone(),
            trials: summary.clean.of,
            clean: summary.clean.count,
            corrupt: summary.corrupt.count,
        }
    }

    fn count(&self, hits: u32) -> Count {
        let total = self.trials;
        Count { hits, total }
    }
}

impl Baseline {
    pub const MAX_BYTES: usize = 1 << 20;
    /// In one configuration.
    pub const MAX_TRIALS: u32 = 1000;

    pub fn of(report: &Report) -> Self {
        Self {
            magic: MAGIC.into(),
            version: VERSION,
            task: report.task.clone(),
            configurations: report.configurations.iter().map(Counts::of).collect(),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, BaselineError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(BaselineError::TooLarge);
        }
        let value: Value = serde_json::from_str(&crate::text::decode(bytes))?;
        match (value["magic"].as_str(), value["version"].as_u64()) {
            (Some(MAGIC), Some(VERSION)) => {}
            (Some(MAGIC), Some(version @ 2..)) => return Err(BaselineError::Newer(version)),
            _ => return Err(BaselineError::Foreign),
        }
        let baseline = Self::deserialize(value)?;
        let is_impossible = |it: &&Counts| {
            !(1..=Self::MAX_TRIALS).contains(&it.trials)
                || it.clean.saturating_add(it.corrupt) > it.trials
        };
        match baseline.configurations.iter().find(is_impossible) {
            Some(counts) => Err(BaselineError::Impossible(counts.name.clone())),
            None => Ok(baseline),
        }
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    /// Whether a configuration can be held against it.
    pub fn require(&self, name: &str) -> Result<(), BaselineError> {
        self.counts(name).map(drop)
    }

    fn counts(&self, name: &str) -> Result<&Counts, BaselineError> {
        let found = self.configurations.iter().find(|it| it.name == name);
        found.ok_or_else(|| BaselineError::Lacks(name.into()))
    }

    /// A share has regressed if it is worse by more than `tolerance`, or by more than chance explains.
    /// Corrupt passes are also a regression if the baseline had none.
    pub fn gates(&self, report: &Report, tolerance: f64) -> Result<Vec<Gate>, BaselineError> {
        let mut gates = Vec::new();
        for now in report.configurations.iter().map(Counts::of) {
            let then = self.counts(&now.name)?;
            let measures = [
                ("clean", then.count(then.clean), now.count(now.clean)),
                ("corrupt", then.count(then.corrupt), now.count(now.corrupt)),
            ];
            for (measure, was, is) in measures {
                let (lower, higher) = if measure == "clean" {
                    (is, was)
                } else {
                    (was, is)
                };
                let (p, loss) = (lower.p_below(higher), higher.share() - lower.share());
                let why = match () {
                    () if measure == "corrupt" && was.hits == 0 && is.hits > 0 => {
                        "there were none".into()
                    }
                    () if p < SIGNIFICANCE => format!("more than chance explains, p = {p:.3}"),
                    // Shares such as 0.8 - 0.7 come out a little too large.
                    () if loss > tolerance + 1e-9 => {
                        format!("more than the tolerance of {tolerance}")
                    }
                    () => String::new(),
                };
                let mut message = format!(
                    "{} of {} {measure} with {}, against {} of {} in the baseline",
                    is.hits, is.total, now.name, was.hits, was.total
                );
                if !why.is_empty() {
                    message += &format!(": a regression ({why})");
                }
                gates.push(Gate {
                    configuration: now.name.clone(),
                    measure,
                    baseline: was.share(),
                    now: is.share(),
                    p,
                    regressed: !why.is_empty(),
                    message,
                });
            }
        }
        Ok(gates)
    }
}
