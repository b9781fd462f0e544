//! Verifying traces: that they are whole, and that each step does again what it did.

mod circumstances;
mod coverage;
mod hooked;
mod integrity;
mod likeness;
mod mcp;
mod probe;
mod replay;
mod runs;
mod step;

use std::{collections::HashSet, sync::Arc};

use belay_journal::record::{Action, Effects, Kind};
use belay_verify::{Cause, Check, Finding, Status};
use coverage::Coverage;
pub use integrity::Moment;
use replay::Replayer;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    run::Remote,
    statement,
    workspace::{History, Step, Workspace},
};

pub enum News {
    Started { traces: Vec<String>, steps: usize },
    Step(Box<Step>, Vec<Finding>),
}

pub struct Verdict {
    pub status: Status,
    /// Those about the traces as a whole.
    pub findings: Vec<Finding>,
    pub not_covered: Vec<String>,
    pub files_compared: usize,
    pub suite_runs: Vec<statement::SuiteRun>,
}

pub fn worst(findings: &[Finding]) -> Status {
    findings
        .iter()
        .map(|finding| finding.status)
        .max()
        .unwrap_or(Status::Pass)
}

fn unverified(check: Check, cause: Cause, message: impl Into<String>) -> Finding {
    Finding {
        check,
        status: Status::Unverified,
        cause,
        message: message.into(),
        place: Default::default(),
    }
}

impl Engine {
    pub fn verify(
        &self,
        actor: Actor,
        workspace: &Workspace,
        name: &str,
        options: &statement::Options,
        remote: &Arc<Remote>,
        tell: &mut dyn FnMut(News),
    ) -> Result<Verdict> {
        let (_active, config) = (self.activity.enter(remote)?, self.config()?);
        let _reading = self.readers.read();
        let mut locked = workspace.lock(self, actor)?;
        locked.catch_up(&config, &remote.progress)?;
        let chosen = chosen_traces(locked.history(), name)?;
        let moment = Moment::of(&locked, &chosen)?;
        let traces: Vec<String> = chosen
            .iter()
            .map(|&index| locked.history().traces[index].id.clone())
            .collect();
        let mut sitting = crate::verdicts::Sitting::new(locked.history(), &chosen);
        drop(locked);
        let (steps, mut findings) = moment.check()?;

        let mut judged = match worst(&findings) {
            Status::Fail => Default::default(),
            _ => self.judge_steps(&workspace.dir, &steps, remote, &mut findings)?,
        };
        let mut coverage = Coverage::default();
        steps.iter().for_each(|step| coverage.note(step));
        let served = mcp::of_servers(&steps);
        let steps: Vec<Step> = steps
            .into_iter()
            .filter(|step| {
                step.begin.kind != Kind::Observed
                    || is_unannounced_change(step)
                    || judged.findings.contains_key(&step.begin.step)
            })
            .collect();
        if steps.iter().any(is_unannounced_change)
            && !steps
                .iter()
                .any(|it| matches!(it.begin.action, Action::Run(_) | Action::Call(_)))
        {
            findings.push(unverified(
                Check::Trace,
                Cause::Unannounced,
                "no command or tool call was announced, so nothing could be run again; only the changes were judged",
            ));
        }
        if steps.is_empty() && findings.is_empty() {
            findings.push(unverified(
                Check::Trace,
                Cause::Empty,
                "there is no step to verify",
            ));
        }
        tell(News::Started {
            traces: traces.clone(),
            steps: steps.len(),
        });

        // A trace that was altered says nothing reliable about what to run, or with which grants.
        let is_whole = worst(&findings) != Status::Fail;
        let replayer = Replayer {
            engine: self,
            workspace,
            config: &config,
            remote,
            tmp: Default::default(),
        };
        let mut status = worst(&findings);
        let mut calls = match is_whole {
            true => replayer.check_mcp(&served, &mut coverage),
            false => Default::default(),
        };
        for step in steps {
            let checked = match is_whole {
                true if let Some(findings) = calls.remove(&step.begin.step) => Ok(findings),
                true => replayer.check(&step, &mut coverage),
                false => Ok(vec![unverified(
                    Check::Replay,
                    Cause::Altered,
                    "it was not replayed, because its trace is not whole",
                )]),
            };
            remote.check()?;
            let mut findings = checked.unwrap_or_else(|error| vec![obstacle(self, &error)]);
            findings.extend(judged.findings.remove(&step.begin.step).unwrap_or_default());
            status = status.max(worst(&findings));
            sitting.note(&step, &findings);
            tell(News::Step(step.into(), findings));
        }
        let mut stated = statement::Checked::default();
        let each = (chosen.iter().copied().map(Some)).chain(chosen.is_empty().then_some(None));
        for trace in each.filter(|_| is_whole) {
            stated.extend(self.check_trace(actor, workspace, trace, options, remote)?);
        }
        status = status.max(worst(&stated.findings));
        findings.extend(stated.findings);
        if let Some(trace) = traces.last() {
            let mut event = workspace.event(actor, "trace_verified", trace, "");
            event.outcome = status.as_str().into();
            self.audit(event, Some(workspace.dir.clone()))?;
        }
        let mut verdict = Verdict {
            status,
            findings,
            not_covered: [judged.gaps, stated.not_covered, coverage.sentences()].concat(),
            files_compared: judged.compared,
            suite_runs: stated.runs,
        };
        // A full disk must not keep the verdict from whoever asked for it.
        if let Err(error) = self.keep_verdict(workspace, sitting, &verdict) {
            tracing::error!("cannot keep a verdict: {error}");
            (verdict.not_covered).push(format!("This verdict could not be kept: {error}."));
        }
        Ok(verdict)
    }
}

fn is_unannounced_change(step: &Step) -> bool {
    let has_changes = |it: &Effects| !it.changes.is_empty() || it.quarantine.is_some();
    matches!(step.begin.action, Action::Unannounced(_))
        && step
            .end
            .as_ref()
            .is_none_or(|end| has_changes(&end.effects))
}

/// The trace named; or the newest, with those that still had a step or a resident running when it started.
fn chosen_traces(history: &History, name: &str) -> Result<Vec<usize>> {
    let Some(newest) = history.find_trace(name)? else {
        return Ok(Vec::new());
    };
    let mut chosen = HashSet::from([newest]);
    if name.is_empty() {
        // A trace that took over from a damaged one must not hide it.
        let forerunner = |&trace: &usize| {
            let earlier = history.traces[..trace]
                .iter()
                .rposition(|it| !it.background);
            earlier.filter(|_| history.traces[trace].after_damage)
        };
        chosen.extend(std::iter::successors(Some(newest), forerunner));
        let started = history.traces[newest].unix_ms;
        let was_running = history
            .steps
            .iter()
            .filter(|step| step.ended_ms.is_none_or(|ended| ended > started));
        let foreground = (0..newest).filter(|&trace| !history.traces[trace].background);
        let had_resident = foreground.filter(|trace| {
            history.unended.contains_key(trace)
                || history.traces[*trace].resident_ended_ms > Some(started)
        });
        chosen.extend(
            was_running
                .map(|step| step.trace)
                .chain(had_resident)
                .filter(|&trace| history.traces[trace].damage.is_none()),
        );
    }
    let mut chosen: Vec<usize> = chosen.into_iter().collect();
    chosen.sort_unstable();
    Ok(chosen)
}

fn obstacle(engine: &Engine, error: &Error) -> Finding {
    match error {
        Error::Snapshot(belay_snapshot::Error::Missing(id)) if engine.store.is_purged(*id) => {
            unverified(
                Check::Replay,
                Cause::Pruned,
                "its command line, input or output was purged",
            )
        }
        error => unverified(Check::Replay, Cause::ReplayFailed, error.to_string()),
    }
}
