//! Whether the tests that a statement vouches for were run at all.

use std::{collections::HashSet, slice};

use belay_verify::{Cause, Check, Fate, Finding, Roll, Status, Test, TestName};

use crate::{
    Reading, finding,
    weigh::{is_named, some_of},
};

fn tests<'a>(rolls: &'a [&Roll]) -> impl Iterator<Item = (&'a TestName, &'a Test)> {
    rolls.iter().flat_map(|it| &it.tests)
}

/// `last` and `start` are the runs of all the suites, on the final state and on the first.
pub fn check_vouched(reading: &Reading, last: &[&Roll], start: &[&Roll]) -> Vec<Finding> {
    let has_names = |it: &&Roll| it.passed > 0 && it.tests.len() as u64 >= it.passed;
    if last.is_empty() || !last.iter().all(has_names) {
        return Vec::new();
    }
    let known = tests(last).chain(tests(start));
    let known = Vec::from_iter(known.map(|(name, _)| name.to_string().to_lowercase()));
    let (mut skipped, mut unknown) = (Vec::new(), Vec::new());
    for name in &reading.passing {
        let mut named = tests(last)
            .filter(|(test, _)| is_named(slice::from_ref(name), test))
            .peekable();
        if named.peek().is_some() {
            skipped.extend(
                named
                    .all(|(_, it)| it.fate == Fate::Skipped)
                    .then_some(name),
            );
        } else if is_function(name) && !known.iter().any(|it| it.contains(name)) {
            unknown.push(name);
        }
    }
    let mut findings = Vec::new();
    let mut tell = |status, cause, message: &str| {
        findings.push(finding(Check::Statement, status, cause, message));
    };
    for (names, status, cause, what) in [
        (skipped, Status::Fail, Cause::NoTests, "is skipped"),
        (
            unknown,
            Status::Unverified,
            Cause::StatementUnclear,
            "no suite has",
        ),
    ] {
        if !names.is_empty() {
            let names = some_of(names.iter());
            tell(
                status,
                cause,
                &format!("the statement vouches for what {what}: {names}"),
            );
        }
    }
    let old: HashSet<_> = tests(start).map(|(name, _)| name).collect();
    if reading.of_new_tests && !tests(last).any(|(name, it)| it.fate.ran() && !old.contains(name)) {
        let message = "the statement says that new tests pass, and no test ran that was not there at the start";
        tell(Status::Warn, Cause::CountDiffers, message);
    }
    findings
}

/// Not a file, which some runners never name, nor the code under test.
fn is_function(name: &str) -> bool {
    name.starts_with("test")
        && !name.starts_with("testcase")
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
