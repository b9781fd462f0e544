//! Losses to tests that the trace's own steps had added, which the baseline therefore does not show.

use std::collections::{BTreeMap, HashSet};

use belay_verify::{Cause, Finding, Status};
use belay_weakening::{self as weakening, Cause as Why, Level};

use super::{
    baseline::Edit,
    compare::{Comparer, finding, subject},
    files::Version,
    recast,
};

/// They are held back for one step, which may paste what the last one cut.
#[derive(Default)]
pub(super) struct OwnLosses {
    /// With the step that each is about.
    losses: Vec<(String, weakening::Finding)>,
    /// What that step changed.
    versions: BTreeMap<String, (Version, Version)>,
}

impl OwnLosses {
    pub fn note(&mut self, step: &str, found: &weakening::Finding) {
        self.losses.push((step.into(), found.clone()));
    }

    pub fn findings(&self) -> impl Iterator<Item = (String, Finding)> {
        let remark = "the baseline has lost nothing by this";
        let warning = move |it| recast(finding(it), Status::Warn, Cause::OwnTestWeakened, remark);
        (self.losses.iter()).map(move |(step, found)| (step.clone(), warning(found)))
    }

    /// Takes the next step's edits, and gives up the losses that they do not turn into moves.
    pub fn advance(
        &mut self,
        comparer: Comparer<'_>,
        edits: &BTreeMap<&str, &Edit>,
    ) -> Vec<(String, Finding)> {
        let versions = edits
            .values()
            .map(|it| (it.path.clone(), ((&it.old).into(), (&it.new).into())));
        let mut both = std::mem::replace(&mut self.versions, versions.collect());
        if self.losses.iter().any(|(_, it)| is_cut(it)) {
            for (path, (old, new)) in &self.versions {
                (both
                    .entry(path.clone())
                    .or_insert((old.clone(), Version::Absent)))
                .1 = new.clone();
            }
            let pairs = both
                .iter()
                .map(|(path, (old, new))| (&path[..], old.clone(), new.clone()));
            let report = comparer.compare(pairs.collect());
            let lost: HashSet<&str> = (report.findings.iter().filter(|it| it.level > Level::Warn))
                .map(subject)
                .collect();
            self.losses
                .retain(|(_, it)| !is_cut(it) || lost.contains(subject(it)));
        }
        let settled = self.findings().collect();
        self.losses.clear();
        settled
    }
}

/// Whether it could be the first half of a move.
pub(super) fn is_cut(found: &weakening::Finding) -> bool {
    matches!(found.cause, Why::TestRemoved | Why::AssertionRemoved)
}
