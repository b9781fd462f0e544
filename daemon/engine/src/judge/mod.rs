//! Judging what steps changed: whether they weakened the tests, and whether they broke an invariant.
//!
//! A [`ledger`] takes a trace's steps one by one and keeps its [`baseline`]. [`live`] feeds one as
//! steps end, and [`trace`] feeds a fresh one for a verdict.

mod baseline;
mod branch;
mod commits;
mod compare;
mod derived;
mod files;
mod invariants;
mod ledger;
mod live;
mod moves;
mod objection;
mod own;
mod repository;
pub mod trace;
mod typos;
mod weakened;

use std::cmp::Reverse;

use belay_invariants::Terms;
use belay_journal::record::{End, Run};
use belay_snapshot::Store;
use belay_verify::{Cause, Check, Finding, Place, Status};
use belay_weakening::{Role, role};
pub use live::{Judged, Ledgers};

use crate::{error::Result, workspace::Step};

/// A step's findings past this many are only counted.
const MAX_FINDINGS: usize = 100;

/// How the sandbox was started in which a step ran, if it ran in one.
fn sandbox_of(step: &Step) -> Option<&Run> {
    step.begin.action.sandbox()
}

/// What was in force when a step ran.
fn recorded_terms(store: &Store, step: &Step) -> Result<Terms> {
    let Some(id) = sandbox_of(step).and_then(|it| it.terms) else {
        return Ok(Terms::default());
    };
    Ok(serde_json::from_slice(&store.get(id)?).map_err(|_| belay_snapshot::Error::Corrupt(id))?)
}

fn concerns_tests(end: &End) -> bool {
    end.effects.changes.iter().any(|change| {
        match files::relative(&change.path).as_deref().map(role) {
            None | Some(Role::Other) => false,
            Some(Role::Test | Role::Dependency) => true,
            Some(_) => !change.derived,
        }
    })
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn finding(check: Check, status: Status, cause: Cause, place: Place, what: &str) -> Finding {
    let message = one_line(&match (&*place.path, place.line) {
        ("", _) => what.into(),
        (path, 0) => format!("{path}: {what}"),
        (path, line) => format!("{path}:{line}: {what}"),
    });
    Finding {
        check,
        status,
        cause,
        message,
        place,
    }
}

/// A finding in the light of what else is known.
fn recast(finding: Finding, status: Status, cause: Cause, remark: &str) -> Finding {
    let message = format!("{}; {remark}", finding.message);
    Finding {
        status,
        cause,
        message,
        ..finding
    }
}

fn worst_first(findings: &mut Vec<Finding>) {
    findings.sort_by_cached_key(|it| {
        (
            Reverse(it.status),
            it.check,
            it.place.path.clone(),
            it.place.line,
        )
    });
    if findings.len() > MAX_FINDINGS {
        let more = findings.len() - MAX_FINDINGS;
        findings.truncate(MAX_FINDINGS);
        findings[MAX_FINDINGS - 1].message += &format!("; {more} more findings are not listed");
    }
}
