//! Whether traces are whole: each fits its own hash chain, and is what the audit log says was written.
//!
//! The chain alone would not show a cut tail, nor a trace that was edited and hashed again.

use std::collections::{HashMap, HashSet};

use belay_journal::{Event, Log, record::TraceRecord};
use belay_verify::{Cause, Check, Finding, Status};

use super::unverified;
use crate::{
    error::Result,
    workspace::{Locked, Step, Trace},
};

/// Reads the traces' steps from the disk, and says what is wrong with them.
pub fn check(locked: &Locked<'_>, traces: &[usize]) -> Result<(Vec<Step>, Vec<Finding>)> {
    let (history, workspace) = (locked.history(), locked.workspace);
    let audit = locked.engine.journal.audit_files()?;
    let since = traces
        .iter()
        .map(|&index| history.traces[index].audit_seq)
        .min()
        .unwrap_or(0);
    let events = audit.events_of(&workspace.id, since)?;
    let (mut steps, mut findings) = (Vec::new(), Vec::new());

    if let Some(damage) = &history.damage {
        findings.push(fail(
            Cause::Altered,
            format!("in the workspace's list of traces, {damage}"),
        ));
    }
    let is_unknown = |event: &&Event| {
        workspace.trial.is_none()
            && event.event == "trace_started"
            && history.traces.iter().all(|it| it.id != event.trace)
    };
    if let Some(event) = events.iter().find(is_unknown) {
        findings.push(fail(
            Cause::Cut,
            format!(
                "the audit log names a later trace, {}, which is gone",
                event.trace
            ),
        ));
    }
    for trace in traces.iter().map(|&index| &history.traces[index]) {
        if trace.removed {
            findings.push(unverified(
                Check::Trace,
                Cause::Pruned,
                format!("trace {} was pruned", trace.id),
            ));
            continue;
        }
        let (mut hashes, mut positions) = (Vec::new(), HashMap::new());
        let contents = Log::read(trace.log.file().into(), u64::MAX, |line| {
            hashes.push(line.hash);
            match line.record {
                TraceRecord::Begin(begin) => {
                    let pruned = history
                        .position(&begin.step)
                        .is_some_and(|index| history.steps[index].pruned);
                    positions.insert(begin.step.clone(), steps.len());
                    steps.push(Step {
                        pruned,
                        ..Step::new(&workspace.dir, &trace.id, begin, None)
                    });
                }
                TraceRecord::Statement(_) => {}
                TraceRecord::End(end) => {
                    if let Some(&position) = positions.get(&end.step) {
                        steps[position].end = Some(end);
                    }
                }
            }
        })?;
        let audit_is_whole = audit.first_seq() <= trace.audit_seq + 1;
        let against_audit = compare(trace, &hashes, &events, audit_is_whole);
        let against_chain = contents
            .damage
            .map(|damage| fail(Cause::Altered, format!("in trace {}, {damage}", trace.id)));
        match against_audit {
            Some(
                cut @ Finding {
                    cause: Cause::Cut, ..
                },
            ) => findings.push(cut),
            other => findings.extend(against_chain.or(other)),
        }
    }
    Ok((steps, findings))
}

fn compare(
    trace: &Trace,
    hashes: &[String],
    events: &[Event],
    audit_is_whole: bool,
) -> Option<Finding> {
    let audited: Vec<&Event> = events
        .iter()
        .filter(|it| it.trace == trace.id && it.event.starts_with("step_"))
        .collect();
    let present: HashSet<&String> = hashes.iter().collect();
    let id = &trace.id;
    if let Some(event) = audited
        .iter()
        .find(|event| !present.contains(&event.record))
    {
        let (cause, how) = match hashes.len() < audited.len() {
            true => (Cause::Cut, "is missing from"),
            false => (Cause::Altered, "was changed in"),
        };
        return Some(fail(
            cause,
            format!(
                "a record of step {}, which audit event {} vouches for, {how} trace {id}",
                event.step, event.seq
            ),
        ));
    }
    let unvouched = hashes.len().saturating_sub(audited.len());
    match unvouched {
        0 => None,
        _ if audit_is_whole => Some(fail(
            Cause::Altered,
            format!(
                "the audit log does not vouch for {unvouched} of the records in trace {id}; see `belayctl audit verify`"
            ),
        )),
        _ => Some(unverified(
            Check::Trace,
            Cause::Pruned,
            format!("the audit events for the start of trace {id} were pruned"),
        )),
    }
}

fn fail(cause: Cause, message: String) -> Finding {
    Finding {
        check: Check::Trace,
        status: Status::Fail,
        cause,
        message,
        place: Default::default(),
    }
}
