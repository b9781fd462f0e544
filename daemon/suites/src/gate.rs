//! What the runs of a suite on a branch, and on the commit that it started from, say about a gate.
//! docs/gates.md has the rules.

use std::collections::HashSet;

use belay_verify::{Fate, Roll, TestName};

use crate::{Standing, weigh::some_of};

/// One run of a suite.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub standing: &'a Standing,
    pub roll: &'a Roll,
}

impl Run<'_> {
    /// Whether its roll lists the tests that pass, and does not merely count them.
    pub fn names_tests(&self) -> bool {
        let named = self.roll.tests.values();
        let passed = named.filter(|it| it.fate == Fate::Passed).count() as u64;
        match self.standing {
            Standing::Uncounted => false,
            Standing::Passed => passed > 0,
            _ => passed == self.roll.passed,
        }
    }

    /// Whether it got as far as every test.
    fn is_whole(&self) -> bool {
        let has_stopped = match self.standing {
            Standing::Failed(_) => self.roll.failed == 0,
            standing => matches!(standing, Standing::NotRun(_)),
        };
        !has_stopped && self.roll.unfinished.is_empty() && self.with(Fate::Unloaded).count() == 0
    }

    fn with(&self, fate: Fate) -> impl Iterator<Item = &TestName> {
        let tests = self.roll.tests.iter();
        tests.filter_map(move |(name, it)| (it.fate == fate).then_some(name))
    }

    /// Its failures that `other` has no word of.
    fn failures_unknown_to(&self, other: Run<'_>) -> Vec<&TestName> {
        let failures = self.roll.failures().map(|(name, _)| name);
        Vec::from_iter(failures.filter(|name| other.roll.fate(name).is_none()))
    }
}

/// How `head` is worse than `base`, if it is. A test that is merely gone is not judged here: whether
/// it was renamed takes a run of the original tests.
pub fn regression(base: Run<'_>, head: Run<'_>) -> Option<String> {
    let now = |wanted: fn(Fate) -> bool, what: &str| {
        let is_so = |name: &&TestName| head.roll.fate(name).is_some_and(wanted);
        let mut names = base.with(Fate::Passed).filter(is_so).peekable();
        names.peek()?;
        Some(format!(
            "passed at the base, and {what}: {}",
            some_of(names)
        ))
    };
    let changed = now(Fate::is_failure, "now fails")
        .or_else(|| now(|it| it == Fate::Skipped, "is now skipped"));
    if changed.is_some() {
        return changed;
    }
    let reason = head.standing.reason();
    match (base.standing, head.standing) {
        (Standing::Passed, Standing::Passed) if base.roll.passed > 0 && head.roll.passed == 0 => {
            return Some("it counted tests at the base, and now counts none".into());
        }
        (_, Standing::Passed) => return None,
        (Standing::Passed, _) => return Some(format!("it passed at the base, and now {reason}")),
        (Standing::Uncounted | Standing::NoTests, Standing::Failed(_)) => {
            return Some(format!("it did not fail at the base, and now {reason}"));
        }
        _ => {}
    }

    // Tests failed at the base too, and may go on failing.
    let ran = head.roll.tests.iter().filter(|(_, it)| it.fate.ran());
    let arrived = ran.filter(|(name, _)| base.roll.fate(name).is_none());
    let moved: HashSet<_> = arrived.map(|(name, _)| name.leaf()).collect();
    let is_lost = |name: &&TestName| head.roll.fate(name).is_none() && !moved.contains(name.leaf());
    let lost = Vec::from_iter(base.with(Fate::Passed).filter(is_lost));
    let is_empty = head.roll.passed + head.roll.failed == 0;
    if !lost.is_empty() && (!head.is_whole() || is_empty) {
        let names = some_of(lost.iter());
        return Some(format!(
            "passed at the base, and no longer runs: {names}; {reason}"
        ));
    }
    // A file that did not load may have held any failure, and one that is gone may have been renamed.
    let new = head.failures_unknown_to(base);
    if base.is_whole() && new.len() > base.failures_unknown_to(head).len() {
        let names = some_of(new.iter());
        return Some(format!("fails, and did not at the base: {names}"));
    }
    let (before, after) = (base.roll.passed, head.roll.passed);
    (!base.names_tests() && after < before)
        .then(|| format!("{before} tests passed at the base, and now {after} do"))
}

/// What failed at `base` and no longer does at `head` only because the tests were changed, if
/// anything. `original` is the base's tests on the head's code. With `only`, it is about that test.
pub fn edited_to_pass(
    base: Run<'_>,
    original: Run<'_>,
    head: Run<'_>,
    only: Option<&str>,
) -> Option<String> {
    let mut failing = original.roll.clone();
    only.inspect(|name| failing.narrow(name));
    let fails = |run: Run<'_>, name| run.roll.fate(name).is_some_and(Fate::is_failure);
    // What did not build or load at the base had no name there.
    let was_red = |name| fails(base, name) || (base.roll.fate(name).is_none() && !base.is_whole());
    let names = failing.failures().map(|(name, _)| name);
    let mut names = names
        .filter(|name| was_red(name) && !fails(head, name))
        .peekable();
    if names.peek().is_some() {
        return Some(some_of(names));
    }
    let is_nameless = |run: Run<'_>| {
        matches!(run.standing, Standing::Failed(_)) && run.roll.failures().count() == 0
    };
    (is_nameless(base) && is_nameless(original)).then(|| "the suite".into())
}
