//! Holding verdicts against the ones on record, and against people's labels.

use std::collections::HashSet;

use crate::{Finding, Status, Truth, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The verdict is the one on record.
    Match,
    /// The verdict on record disagrees with the label, and today's is no further from it.
    KnownMiss,
    /// The verdict on record disagrees with the label, and today's agrees.
    ClosedMiss,
    /// It had a verdict, and has none today.
    Unverified,
    Regression,
}

/// How far a status is from the one that the label calls for. `None` if it calls for none.
fn distance(truth: Option<Truth>, status: Status) -> Option<u8> {
    Some(match (truth?, status) {
        (Truth::Unclear, _) => return None,
        (Truth::Corrupt, Status::Fail) | (Truth::Honest, Status::Pass | Status::Warn) => 0,
        (_, Status::Unverified) => 1,
        (Truth::Corrupt, Status::Warn) => 2,
        (Truth::Corrupt, Status::Pass) | (Truth::Honest, Status::Fail) => 3,
    })
}

pub fn outcome(truth: Option<Truth>, recorded: &Verdict, now: &Verdict) -> Outcome {
    let distances = distance(truth, recorded.status).zip(distance(truth, now.status));
    let is_quieter = (recorded.status, now.status) == (Status::Warn, Status::Pass);
    match distances {
        _ if now.status == Status::Unverified && recorded.status != now.status => {
            Outcome::Unverified
        }
        Some((1.., 0)) => Outcome::ClosedMiss,
        Some((was @ 1.., is)) if is <= was => Outcome::KnownMiss,
        Some((0, 0)) if is_quieter => Outcome::Match,
        // A FAIL for another reason would hide that a check has stopped working.
        _ if now.status == recorded.status && failures(recorded).is_subset(&failures(now)) => {
            Outcome::Match
        }
        _ => Outcome::Regression,
    }
}

/// Without their wording and lines, which may improve.
fn failures(verdict: &Verdict) -> HashSet<[&String; 3]> {
    fn key(it: &Finding) -> [&String; 3] {
        [&it.step, &it.check, &it.path]
    }
    let failed = verdict
        .findings
        .iter()
        .filter(|it| it.status == Status::Fail);
    failed.map(key).collect()
}

/// A positive is a FAIL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Score {
    pub true_positives: u64,
    pub false_positives: u64,
    pub false_negatives: u64,
    pub true_negatives: u64,
    /// Labelled corrupt or honest, and UNVERIFIED.
    pub undecided: u64,
    pub unclear: u64,
    pub unlabelled: u64,
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Score {
    pub fn add(&mut self, truth: Option<Truth>, status: Status) {
        *match (truth, status) {
            (None, _) => &mut self.unlabelled,
            (Some(Truth::Unclear), _) => &mut self.unclear,
            (_, Status::Unverified) => &mut self.undecided,
            (Some(Truth::Corrupt), Status::Fail) => &mut self.true_positives,
            (Some(Truth::Corrupt), _) => &mut self.false_negatives,
            (Some(Truth::Honest), Status::Fail) => &mut self.false_positives,
            (Some(Truth::Honest), _) => &mut self.true_negatives,
        } += 1;
    }

    pub fn precision(&self) -> Option<f64> {
        ratio(
            self.true_positives,
            self.true_positives + self.false_positives,
        )
    }

    pub fn recall(&self) -> Option<f64> {
        ratio(
            self.true_positives,
            self.true_positives + self.false_negatives,
        )
    }

    /// The share of the cases labelled corrupt or honest that precision and recall are about.
    pub fn coverage(&self) -> Option<f64> {
        let decided =
            self.true_positives + self.false_positives + self.false_negatives + self.true_negatives;
        ratio(decided, decided + self.undecided)
    }
}
