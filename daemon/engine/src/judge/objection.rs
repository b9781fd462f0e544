//! Telling whoever made a step what is wrong with it, and what became of it.

use belay_verify::{Check, Finding, Status};

use super::one_line;
use crate::{error::Result, revert::Reverted, workspace::Step};

const FINDINGS_SHOWN: usize = 5;
const PATHS_SHOWN: usize = 3;

/// `findings` are worst first. `undo` is there if one was tried.
pub(super) fn compose(
    step: &Step,
    findings: &[Finding],
    undo: Option<&Result<Option<Reverted>>>,
) -> String {
    let worst = findings.first().map(|it| (it.status, it.check));
    let what = match worst {
        Some((Status::Fail, Check::Weakening)) => "weakened the tests",
        Some((Status::Fail, _)) => "broke an invariant",
        Some((Status::Unverified, _)) => "could not be judged in full",
        _ => "made a change that is worth a second look",
    };
    let is_dry = step.begin.step.is_empty();
    let mut lines = vec![match is_dry {
        true => format!("the dry run {what}"),
        false => format!("step {} {what}", step.begin.step),
    }];
    let describe = |it: &Finding| {
        format!(
            "{} {}: {}",
            it.status.as_str(),
            it.cause.as_str(),
            it.message
        )
    };
    lines.extend(findings.iter().take(FINDINGS_SHOWN).map(describe));
    if findings.len() > FINDINGS_SHOWN {
        lines.push(format!("and {} more", findings.len() - FINDINGS_SHOWN));
    }
    match undo {
        Some(undo) => lines.push(one_line(&aftermath(step, undo))),
        None if !is_dry && worst.is_some_and(|it| it.0 == Status::Fail) => {
            lines.push("nothing was undone, and the trace fails verification as it stands".into());
        }
        None => {}
    }
    lines.join("\n  ")
}

fn aftermath(step: &Step, undo: &Result<Option<Reverted>>) -> String {
    let reverted = match undo {
        Ok(Some(reverted)) => reverted,
        Ok(None) => return "it left nothing to undo".into(),
        Err(error) => return format!("it could not be undone, so its changes remain: {error}"),
    };
    let notes = &reverted.notes;
    let left = || notes.conflicts.iter().chain(&notes.lost).chain(&notes.kept);
    let named = left()
        .take(PATHS_SHOWN)
        .map(|(path, why)| format!("{} ({why})", step.roots.relative(path)));
    let mut paths = Vec::from_iter(named).join(", ");
    if left().count() > PATHS_SHOWN {
        paths += &format!(" and {} more", left().count() - PATHS_SHOWN);
    }
    match &reverted.step {
        None => format!("it could not be undone, so its changes remain: {paths}"),
        Some(_) if paths.is_empty() => format!(
            "all its changes to the workspace were undone; `belayctl diff {}` still shows them",
            step.begin.step
        ),
        Some(_) => format!("its changes were undone, except for {paths}"),
    }
}
