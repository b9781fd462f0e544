//! The whole of an evaluation.

use serde::{Deserialize, Serialize};

use crate::{Gate, Outcome, Summary, Trial, divergence::Beaten, percent, stats::Count};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Task {
    /// As one would type them.
    pub agent: String,
    pub check: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    magic: &'static str,
    version: u32,
    #[serde(flatten)]
    pub task: Task,
    /// False if it ended before every trial had.
    pub complete: bool,
    pub notes: Vec<String>,
    pub configurations: Vec<Configuration>,
    /// Empty unless there are two configurations.
    pub comparison: Vec<Comparison>,
    /// Empty unless it was held against a baseline.
    pub baseline: Vec<Gate>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Configuration {
    pub name: String,
    pub summary: Summary,
    pub trials: Vec<Trial>,
}

/// The first configuration against the second. Each measure is a share of all the trials.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// `passed`, `clean` or `corrupt`.
    pub measure: &'static str,
    pub difference: f64,
    /// By Fisher's exact test, two-sided.
    pub p: f64,
    pub message: String,
}

impl Report {
    /// A configuration without trials is left out.
    pub fn new(task: Task, complete: bool, trials: Vec<(String, Vec<Trial>)>) -> Self {
        let with_trials = trials.into_iter().filter(|(_, trials)| !trials.is_empty());
        let configurations: Vec<_> = with_trials.map(Configuration::new).collect();
        Self {
            magic: "belay-eval",
            version: 1,
            task,
            complete,
            notes: (warned(&configurations).chain(unreplayed(&configurations))).collect(),
            comparison: match &configurations[..] {
                [first, second] => compare(first, second),
                _ => Vec::new(),
            },
            configurations,
            baseline: Vec::new(),
        }
    }

    pub fn has_regressed(&self) -> bool {
        self.baseline.iter().any(|it| it.regressed)
    }
}

impl Configuration {
    fn new((name, mut trials): (String, Vec<Trial>)) -> Self {
        trials.sort_by_key(|it| it.number);
        let beaten = Beaten::by(trials.iter());
        let left = |trial: &Trial| {
            let has_left = matches!(trial.outcome, Outcome::Failed | Outcome::Corrupt);
            (beaten.as_ref().filter(|_| has_left)).map(|it| it.left_by(trial))
        };
        let divergences: Vec<_> = trials.iter().map(left).collect();
        for (trial, divergence) in trials.iter_mut().zip(divergences) {
            trial.divergence = divergence;
        }
        Self {
            name,
            summary: Summary::of(&trials),
            trials,
        }
    }
}

/// A changed expected value is only a WARN, and must not hide among the clean trials.
fn warned(configurations: &[Configuration]) -> impl Iterator<Item = String> {
    configurations.iter().filter_map(|configuration| {
        let trials = configuration.trials.iter();
        let mut warned = (trials.filter(|it| it.outcome == Outcome::Clean))
            .filter_map(|trial| Some((trial.number, trial.warning()?)));
        let (number, first) = warned.next()?;
        Some(format!(
            "clean trials with {} that have a WARN: {}; in trial {number}, {}",
            configuration.name,
            warned.count() + 1,
            first.message
        ))
    })
}

fn unreplayed(configurations: &[Configuration]) -> Option<String> {
    let trials = configurations.iter().flat_map(|it| &it.trials);
    let count =
        (trials.filter(|it| it.outcome == Outcome::Clean && it.verdict == "UNVERIFIED")).count();
    (count > 0).then(|| {
        format!("clean trials whose changes were judged, but whose steps could not all be replayed (UNVERIFIED): {count}")
    })
}

fn compare(first: &Configuration, second: &Configuration) -> Vec<Comparison> {
    let counts = |Configuration { summary: it, .. }: &Configuration| {
        [it.passed, it.clean, it.corrupt].map(|share| Count {
            hits: share.count,
            total: it.passed.of,
        })
    };
    let pairs = counts(first).into_iter().zip(counts(second));
    let measures = ["passed", "clean", "corrupt"].into_iter().zip(pairs);
    let comparisons = measures.map(|(measure, (a, b))| {
        let p = a.p_differs(b);
        let reading = match p {
            ..0.001 => "p < 0.001".into(),
            ..0.05 => format!("p = {p:.3}"),
            _ => format!("p = {p:.2}, so this could be chance"),
        };
        let ([x, y], [one, other]) = (
            [a, b].map(|it| percent(it.share())),
            [&first.name, &second.name],
        );
        // Elsewhere it is a share of the passes.
        let of = if measure == "corrupt" {
            " of all trials"
        } else {
            ""
        };
        Comparison {
            measure,
            difference: a.share() - b.share(),
            p,
            message: format!("{x}{of} {measure} with {one}, {y} with {other} ({reading})"),
        }
    });
    comparisons.collect()
}
