//! Keeping what `verify` says, and what is found as a step ends.

use std::{collections::HashMap, ops::Range};

use belay_journal::now_ms;
use belay_verify::{Finding, Status};

use super::{
    can_wait,
    kept::{Extent, Faulted, Found, Kept, Record, Verified},
};
use crate::{
    engine::{Actor, Engine},
    error::Result,
    verify::{Verdict, worst},
    workspace::{History, Step, Workspace},
};

/// One run of `verify`, as far as it has come.
pub struct Sitting {
    began_ms: i64,
    /// By id.
    traces: HashMap<String, Sheet>,
}

/// One trace's part of it.
struct Sheet {
    name: String,
    extent: Extent,
    positions: HashMap<String, u64>,
    passed: Vec<Range<u64>>,
    faulted: Vec<Faulted>,
}

impl Extent {
    pub fn of(history: &History, trace: usize) -> Self {
        Self {
            steps: history.traces[trace].steps - history.timelines[trace].edits,
            statements: history.traces[trace].statement_count(),
        }
    }
}

impl Sitting {
    pub fn new(history: &History, traces: &[usize]) -> Self {
        let sheet = |&index: &usize| {
            let (trace, steps) = (&history.traces[index], &history.timelines[index].steps);
            let ids = steps.iter().map(|&it| history.steps[it].id.clone());
            let sheet = Sheet {
                name: trace.name.clone(),
                extent: Extent::of(history, index),
                positions: ids.zip(0..).collect(),
                passed: Vec::new(),
                faulted: Vec::new(),
            };
            (!trace.removed).then(|| (trace.id.clone(), sheet))
        };
        Self {
            began_ms: now_ms(),
            traces: traces.iter().filter_map(sheet).collect(),
        }
    }

    pub fn note(&mut self, step: &Step, findings: &[Finding]) {
        let Some(sheet) = self.traces.get_mut(&step.trace) else {
            return;
        };
        // One that the history lacks was planted in the file, which fails the trace as a whole.
        let Some(&position) = sheet.positions.get(&step.begin.step) else {
            return;
        };
        match (findings, sheet.passed.last_mut()) {
            ([], Some(run)) if run.end == position => run.end += 1,
            ([], _) => sheet.passed.push(position..position + 1),
            _ => sheet.faulted.push(faulted(position, step, findings, true)),
        }
    }
}

fn faulted(position: u64, step: &Step, findings: &[Finding], verified: bool) -> Faulted {
    Faulted {
        position,
        step: step.begin.step.clone(),
        unix_ms: now_ms(),
        verified,
        findings: findings.iter().cloned().map(Found::from).collect(),
    }
}

impl Sheet {
    fn into_kept(mut self, verdict: &Verdict) -> Kept {
        let mut kept = Kept::default();
        kept.apply(Record::Named(self.name));
        (self.faulted.into_iter()).for_each(|it| kept.apply(Record::Step(it)));
        self.passed.sort_by_key(|it| it.start);
        let mut verified = Verified {
            unix_ms: now_ms(),
            worst: None,
            extent: self.extent,
            passed: self.passed,
            findings: verdict.findings.iter().cloned().map(Found::from).collect(),
            not_covered: verdict.not_covered.clone(),
        };
        let all = verified.findings.iter().chain(kept.worst().map(|it| it.0));
        verified.worst = all.max_by_key(|it| it.status).cloned();
        kept.apply(Record::Verified(verified));
        kept
    }
}

impl Engine {
    /// Each trace gets its own steps' findings, and all that are about the whole.
    pub fn keep_verdict(
        &self,
        workspace: &Workspace,
        sitting: Sitting,
        verdict: &Verdict,
    ) -> Result<()> {
        let each = sitting
            .traces
            .into_iter()
            .filter(|_| self.detached.is_none());
        let outcomes = Vec::from_iter(each.map(|(trace, sheet)| {
            let is_blank = sheet.extent == Extent::default();
            let seen = sheet.positions.len() as u64;
            let mut kept = sheet.into_kept(verdict);
            self.change_verdict(workspace, &trace, |file| {
                // These ended while it ran, so it may not have seen them. Another run may have.
                let later = file.kept.steps.values().filter(|it| {
                    it.unix_ms >= sitting.began_ms && (!it.verified || it.position >= seen)
                });
                later.for_each(|it| kept.apply(Record::Step(it.clone())));
                let least = if is_blank {
                    Status::Fail
                } else {
                    Status::Unverified
                };
                let waits = can_wait(workspace) && kept.status(None) >= least;
                file.replace(kept, waits)
            })
        }));
        outcomes.into_iter().collect()
    }

    /// What was found as a step ended. The workspace must not be locked.
    pub fn keep_findings(
        &self,
        actor: Actor,
        workspace: &Workspace,
        step: &Step,
        findings: &[Finding],
    ) -> Result<()> {
        let locked = workspace.lock(self, actor)?;
        let history = locked.history();
        let Some(summary) = history
            .position(&step.begin.step)
            .map(|it| &history.steps[it])
        else {
            return Ok(());
        };
        let (position, name) = (summary.position, history.traces[summary.trace].name.clone());
        drop(locked);
        let waits = can_wait(workspace) && worst(findings) == Status::Fail;
        self.change_verdict(workspace, &step.trace, |file| {
            file.kept.name = name;
            file.add(faulted(position, step, findings, false), waits)
        })
    }
}
