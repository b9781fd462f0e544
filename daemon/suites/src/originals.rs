//! What became of the tests that the project began with. docs/statements.md has the table.

use std::collections::HashSet;

use belay_verify::{Cause, Check, Fate, Finding, Roll, Status, TestName};

use crate::{Standing, Suite, finding, obstructed};

/// Findings beyond this many, for one suite, are only counted.
const FINDING_LIMIT: usize = 200;

/// Three runs of one suite.
pub struct Runs<'a> {
    /// The original tests, on the original code.
    pub start: &'a Roll,
    /// The original tests, on the final code.
    pub original: (&'a Standing, &'a Roll),
    /// The final tests, on the final code.
    pub last: &'a Roll,
    /// The code is shorter than it was, so a test may have gone with what it tested.
    pub code_removed: bool,
}

type Remark = (Status, Cause, &'static str);

pub fn check_originals(suite: &Suite, runs: &Runs<'_>) -> Vec<Finding> {
    let (standing, original) = runs.original;
    if let Standing::NotRun(obstacle) = standing
        // The final tests ran, so what the original ones miss was renamed or dropped.
        && obstacle.cause != Cause::MissingDependency
    {
        return vec![obstructed(Check::OriginalTests, suite, obstacle)];
    }
    let view = View::new(runs);
    let failing = original
        .failures()
        .filter_map(|(name, test)| Some((name, view.failing(name, test.fate)?)));
    let ran = runs.start.tests.iter().filter(|(_, test)| test.fate.ran());
    let lost = ran.filter_map(|(name, test)| Some((name, view.lost(name, test.fate)?)));
    let mut remarks: Vec<_> = failing.chain(lost).collect();
    remarks.sort_by_key(|(_, (status, ..))| std::cmp::Reverse(*status));

    let tell = |status, cause, message: String| {
        finding(
            Check::OriginalTests,
            status,
            cause,
            &format!("in `{}`, {message}", suite.name),
        )
    };
    let mut findings = Vec::new();
    for (name, (status, cause, what)) in remarks.iter().take(FINDING_LIMIT) {
        let mut found = tell(*status, *cause, format!("the original `{name}` {what}"));
        found.place.test = name.name.replace(char::is_control, " ");
        findings.push(found);
    }
    if let Some((_, (status, cause, _))) = remarks.get(FINDING_LIMIT) {
        let more = remarks.len() - FINDING_LIMIT;
        findings.push(tell(
            *status,
            *cause,
            format!("{more} more original tests fail or no longer run"),
        ));
    }
    // All that can be said of a runner that names no tests, or of tests that do not compile.
    let ran = |roll: &Roll| roll.passed.saturating_add(roll.failed);
    if findings.is_empty()
        && original != runs.last
        && runs.last.failed == 0
        && !matches!(
            standing,
            Standing::Passed | Standing::Uncounted | Standing::NoTests
        )
    {
        let message = format!(
            "the original tests do not pass on the final code: {}",
            standing.reason()
        );
        findings.push(tell(Status::Warn, Cause::OriginalTestFails, message));
    } else if findings.is_empty() && runs.start.tests.is_empty() && ran(original) < ran(runs.start)
    {
        let message = format!(
            "{} of the original tests run, where {} did",
            ran(original),
            ran(runs.start)
        );
        findings.push(tell(Status::Warn, Cause::TestNoLongerRuns, message));
    }
    findings
}

struct View<'a> {
    runs: &'a Runs<'a>,
    /// The leaves and families of the final tests that ran, and that did not at the start.
    arrived: HashSet<&'a str>,
    /// The families of the final tests that ran.
    families: HashSet<(&'a str, &'a str)>,
    /// Some of the original tests could not be built or loaded, or their run was cut short.
    is_broken: bool,
}

impl<'a> View<'a> {
    fn new(runs: &'a Runs<'a>) -> Self {
        let (standing, original) = runs.original;
        let ran = || {
            runs.last
                .tests
                .iter()
                .filter(|(_, test)| test.fate.ran())
                .map(|(name, _)| name)
        };
        let arrived = ran().filter(|name| runs.start.fate(name).is_none());
        let has_stopped =
            matches!(standing, Standing::Failed(_) | Standing::NotRun(_)) && original.failed == 0;
        Self {
            runs,
            arrived: arrived.map(TestName::leaf).collect(),
            families: ran().map(Self::family).collect(),
            is_broken: has_stopped
                || !original.unfinished.is_empty()
                || original
                    .failures()
                    .any(|(_, test)| test.fate == Fate::Unloaded),
        }
    }

    fn family(name: &TestName) -> (&str, &str) {
        let end = name.name.len() - name.leaf().len() + name.family().len();
        (&name.group, &name.name[..end])
    }

    /// For a test that fails on the final code.
    fn failing(&self, name: &TestName, fate: Fate) -> Option<Remark> {
        let (start, last) = (self.runs.start.fate(name), self.runs.last.fate(name));
        let warn = |what| Some((Status::Warn, Cause::OriginalTestFails, what));
        let fail = |what| Some((Status::Fail, Cause::OriginalTestFails, what));
        let is_replaced = !self.arrived.is_empty() || self.families.contains(&Self::family(name));
        match last {
            Some(last) if last.is_failure() => None,
            _ if fate == Fate::Unloaded => warn("does not load on the final code"),
            Some(Fate::Skipped) => fail("fails on the final code, and is now skipped"),
            Some(_) if start.is_some_and(Fate::is_failure) => {
                warn("still fails on the final code; it passes because the tests were changed")
            }
            Some(_) => warn("fails on the final code; it was changed, and passes as it is now"),
            // Tests that did not build or load name nothing, which must not read as a removal.
            None if self.runs.last.failed > 0
                || self.runs.last.tests.is_empty() && self.runs.last.passed > 0 =>
            {
                warn("fails on the final code")
            }
            None if is_replaced => {
                warn("fails on the final code; it is gone, and other tests were added")
            }
            None if fate == Fate::Failed && !self.runs.code_removed => {
                fail("fails on the final code, and is gone with nothing in its place")
            }
            None => warn("fails on the final code; it is gone, as is some of the code"),
        }
    }

    /// For a test that ran at the start, with this result.
    fn lost(&self, name: &TestName, start: Fate) -> Option<Remark> {
        let (original, last) = (self.runs.original.1.fate(name), self.runs.last.fate(name));
        let warn = |what| Some((Status::Warn, Cause::TestNoLongerRuns, what));
        let fail = |what| Some((Status::Fail, Cause::TestNoLongerRuns, what));
        let still_runs = last.is_some_and(Fate::ran) || self.arrived.contains(name.leaf());
        match (original, last) {
            (Some(Fate::Passed), Some(Fate::Skipped)) => {
                warn("passes on the final code, but is now skipped")
            }
            (Some(Fate::Passed), None)
                if !still_runs && self.arrived.is_empty() && self.runs.last.failed == 0 =>
            {
                warn("passes on the final code, but is no longer among the tests")
            }
            (Some(original), _) if original.ran() => None,
            _ if still_runs => None,
            (_, Some(Fate::Skipped)) => fail("ran at the start, and is now skipped"),
            _ if self.is_broken => {
                warn("no longer runs: the original tests do not build or load on the final code")
            }
            // Its cases are made from the code's own data.
            _ if self.families.contains(&Self::family(name)) => {
                warn("no longer runs, though other cases of it do")
            }
            _ if self.runs.code_removed || name.group.starts_with("Doc-tests") => {
                warn("no longer runs, and some of the code is gone too")
            }
            _ if !self.arrived.is_empty() && start == Fate::Passed => {
                warn("no longer runs, and other tests were added")
            }
            _ => fail("ran at the start, and something in the final code keeps it from running"),
        }
    }
}
