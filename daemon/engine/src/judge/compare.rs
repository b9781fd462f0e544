//! Handing versions of files to the judge of weakened tests.

use belay_snapshot::{Id, Store};
use belay_verify::{Cause, Check, Finding, Place, Status};
use belay_weakening::{
    self as weakening, Change, Judge, Level, MAX_FILE_BYTES, Report, Role, role,
};

use super::files::{Version, Workspace};

/// What one comparison holds in memory.
const MAX_TOTAL_BYTES: u64 = 256 << 20;
/// Golden files past this much are only compared for equality.
const MAX_GOLDEN_BYTES: u64 = MAX_FILE_BYTES as u64;

/// A path, what it held and what it holds.
pub(super) type Pair<'a> = (&'a str, Version, Version);

#[derive(Clone, Copy)]
pub(super) struct Comparer<'a> {
    pub store: &'a Store,
    pub judge: &'a Judge,
    /// For the files that did not change.
    pub snapshot: Id,
}

impl Comparer<'_> {
    pub fn compare(&self, mut pairs: Vec<Pair<'_>>) -> Report {
        if pairs.is_empty() {
            return Report::default();
        }
        // Should there be too much, new files go unread first: nothing can have been lost from them.
        pairs.sort_by_key(|(path, old, _)| {
            (
                !old.exists() && role(path) != Role::Runner,
                role(path) == Role::Source,
            )
        });
        let (mut texts, mut unread, mut total) = (Vec::new(), Vec::new(), 0);
        let mut golden_room = MAX_GOLDEN_BYTES;
        for (path, old, new) in pairs {
            let role = role(path);
            let room = golden_room.checked_sub(old.size().saturating_add(new.size()));
            if role == Role::Golden {
                golden_room = room.unwrap_or(golden_room);
            } else {
                total += [&old, &new]
                    .map(|it| it.size().min(MAX_FILE_BYTES as u64))
                    .iter()
                    .sum::<u64>();
            }
            let read = |version: &Version| match version {
                // The zero byte keeps a stand-in from being read as text.
                Version::Stored(entry) if role == Role::Golden => room
                    .and_then(|_| version.start(self.store, MAX_FILE_BYTES + 1))
                    .or_else(|| {
                        Some(Some(
                            format!("\0{:?}", (entry.file().map(|it| it.0), entry.size)).into(),
                        ))
                    }),
                _ if total > MAX_TOTAL_BYTES => None,
                _ => version.start(self.store, MAX_FILE_BYTES + 1),
            };
            let may_hold_tests = role != Role::Source || path.ends_with(".rs");
            match (read(&old), read(&new)) {
                (Some(old), Some(new)) if old == new => {}
                (Some(old), Some(new)) => texts.push((path, old, new)),
                _ if !may_hold_tests || !(old.exists() || role == Role::Runner) => {}
                _ if total > MAX_TOTAL_BYTES => unread.push(not_judged(
                    path,
                    "more changed than can be compared at once",
                )),
                _ => unread.push(not_judged(
                    path,
                    "a version of it was purged, unreadable or too large to keep",
                )),
            }
        }
        let changes = texts.iter().map(|(path, old, new)| Change {
            path,
            before: old.as_deref(),
            after: new.as_deref(),
        });
        let mut report = self.changes(&Vec::from_iter(changes));
        report.findings.extend(unread);
        report
    }

    pub fn changes(&self, changes: &[Change<'_>]) -> Report {
        match changes {
            [] => Report::default(),
            _ => (self.judge).compare(changes, &Workspace(self.store, self.snapshot)),
        }
    }
}

pub(super) fn not_judged(path: &str, why: &str) -> weakening::Finding {
    weakening::Finding {
        level: Level::Unverified,
        cause: weakening::Cause::NotJudged,
        path: path.into(),
        line: 0,
        test: None,
        key: format!("unread:{path}"),
        message: format!("it changed, and was not compared: {why}"),
    }
}

/// What a finding is about, whatever became of it.
pub(super) fn subject(found: &weakening::Finding) -> &str {
    found.test.as_deref().unwrap_or(&found.path)
}

fn cause(cause: weakening::Cause) -> Cause {
    let named = Cause::ALL.iter().find(|it| it.as_str() == cause.name());
    named.copied().unwrap_or(Cause::NotJudged)
}

/// As a verdict has it.
pub(super) fn finding(found: &weakening::Finding) -> Finding {
    let place = Place {
        path: found.path.clone(),
        line: found.line,
        test: found.test.clone().unwrap_or_default(),
        ..Place::default()
    };
    let status = match found.level {
        Level::Warn => Status::Warn,
        Level::Unverified => Status::Unverified,
        Level::Fail => Status::Fail,
    };
    super::finding(
        Check::Weakening,
        status,
        cause(found.cause),
        place,
        &found.message,
    )
}

#[test]
fn every_cause_of_the_judge_is_a_cause_of_a_verdict() {
    for &found in weakening::Cause::ALL {
        assert_eq!(cause(found).as_str(), found.name());
    }
}
