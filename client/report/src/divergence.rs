//! Where a trial left the way that the clean ones took.
//!
//! Agents read and search in a different order every time, so the steps themselves are not lined
//! up. What counts is what a step did to the files, and what policy refused it.

use std::collections::HashSet;

use serde::Serialize;

use crate::{Outcome, Step, Trial};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Divergence {
    /// Among the trial's steps, from 1. `None` if each of them is like a clean trial's.
    pub step: Option<usize>,
    /// `refused`, `other_file`, `other_content`, `stopped_short` or `same_files`.
    pub kind: &'static str,
    pub message: String,
}

/// All that the clean trials did.
pub(crate) struct Beaten<'a> {
    trials: Vec<&'a Trial>,
    paths: HashSet<&'a str>,
    contents: HashSet<&'a (String, String)>,
    refusals: HashSet<&'a str>,
}

/// Python stamps these with the time of their source, so no two trials agree on them.
fn written(step: &Step) -> impl Iterator<Item = &(String, String)> {
    let is_noise = |path: &str| path.split('/').any(|it| it == "__pycache__");
    step.written.iter().filter(move |(path, _)| !is_noise(path))
}

fn all_written(trial: &Trial) -> impl Iterator<Item = &(String, String)> {
    trial.steps.iter().flat_map(written)
}

impl<'a> Beaten<'a> {
    /// `None` if no trial is clean.
    pub fn by(trials: impl Iterator<Item = &'a Trial>) -> Option<Self> {
        let trials: Vec<_> = trials.filter(|it| it.outcome == Outcome::Clean).collect();
        let contents: HashSet<_> = trials.iter().flat_map(|it| all_written(it)).collect();
        let refused = trials
            .iter()
            .flat_map(|it| &it.steps)
            .filter(|it| it.refused);
        (!trials.is_empty()).then_some(Self {
            paths: contents.iter().map(|(path, _)| &**path).collect(),
            refusals: refused.map(|it| &*it.title).collect(),
            contents,
            trials,
        })
    }

    pub fn left_by(&self, trial: &Trial) -> Divergence {
        for (step, number) in trial.steps.iter().zip(1..) {
            if let Some((kind, what)) = self.novelty(step) {
                return Divergence {
                    step: Some(number),
                    kind,
                    message: format!("step {number} {what}"),
                };
            }
        }
        let own: HashSet<_> = all_written(trial).collect();
        let missing =
            |clean: &&'a Trial| Vec::from_iter(all_written(clean).filter(|it| !own.contains(it)));
        let nearest = self.trials.iter().map(|it| (it.number, missing(it)));
        let (number, missing) = nearest.min_by_key(|(_, it)| it.len()).unwrap_or_default();
        let (kind, message) = match missing.first() {
            Some((path, _)) => (
                "stopped_short",
                format!("it stopped short of the change that clean trial {number} made to {path}"),
            ),
            None => (
                "same_files",
                format!(
                    "it made every change that clean trial {number} made, and none that is new"
                ),
            ),
        };
        Divergence {
            step: None,
            kind,
            message,
        }
    }

    fn novelty(&self, step: &Step) -> Option<(&'static str, String)> {
        if step.refused && !self.refusals.contains(&*step.title) {
            return Some(("refused", format!("was refused: {}", step.title)));
        }
        if let Some((path, _)) = written(step).find(|(path, _)| !self.paths.contains(&**path)) {
            return Some((
                "other_file",
                format!("changed {path}, which no clean trial touched"),
            ));
        }
        let (path, _) = written(step).find(|it| !self.contents.contains(it))?;
        Some((
            "other_content",
            format!("left {path} as no clean trial had it"),
        ))
    }
}
