//! A run on a fork, which changes nothing and is in no trace.

use std::time::Instant;

use belay_journal::{Event, record::End};

use super::{Client, Finished, Runner};
use crate::{
    error::Result,
    fork::{Job, Layering},
    guard, patch,
    workspace::{Attribution, Step},
};

/// Past this much, the remaining files are named without their differences.
const PATCH_BUDGET: usize = 32 << 20;

impl Runner<'_> {
    pub(super) fn dry_run(&self, client: &mut dyn Client) -> Result<Finished> {
        let Self {
            engine,
            workspace,
            invocation,
            config,
            ..
        } = *self;
        let (store, _reading) = (&*engine.store, engine.readers.read());
        let layout = invocation.layout(&workspace.dir);
        let mut locked = workspace.lock(engine, self.actor)?;
        let roots = locked.roots(&layout);
        let before = locked.snapshot_before(config, &roots, &[], &self.remote.progress)?;
        drop(locked);
        client.snapshot_taken();

        let mut begin = self.beginning(&roots, before)?;
        begin.step.clear();
        let event = Event {
            outcome: "dry_run".into(),
            ..workspace.event(self.actor, "fork_started", "", "")
        };
        engine.audit(event, Some(workspace.dir.clone()))?;

        let (mut forks, started) = (workspace.forks.lock(), Instant::now());
        let job = Job {
            engine,
            key: &workspace.id,
            config,
            invocation,
            roots: &roots,
            layout: &layout,
            snapshot: before,
            keep_tmp: true,
        };
        let forked = forks.run(&job, Layering::Overlay, None, &mut |running, _| {
            self.watch(running, client)
        })?;
        let mut effects = forked.result.effects(store)?;
        if self.online.is_some() {
            for denial in effects.denials.iter_mut().filter(|it| it.kind == "network") {
                denial.remedy = "a dry run never reaches the network".into();
            }
        }
        let objections = forked
            .guard
            .judge(store, (before, forked.after), &|_| true)?;
        let after = guard::clear(store, (before, forked.after), &objections, &mut effects)?;
        forks
            .survey
            .describe(store, (before, after), &Attribution::UNKNOWN, &mut effects)?;

        let secrets = engine.shown_secrets(&workspace.dir)?;
        let (mut patches, mut budget) = (Vec::new(), PATCH_BUDGET);
        for change in patch::worth_showing(store, (before, after), false)? {
            patches.push(patch::Patch::new(
                store,
                &roots,
                &change,
                patch::Extent::within(budget),
                Some(&secrets),
            )?);
            budget = budget.saturating_sub(patches.last().map_or(0, |patch| patch.text.len()));
        }
        let outcome = &forked.result.outcome;
        let end = End {
            step: String::new(),
            duration_us: started.elapsed().as_micros() as u64,
            after,
            ending: engine.ending(outcome),
            effects,
        };
        let step = Step::new(&workspace.dir, "", begin, Some(end));
        Ok(Finished {
            stdin_consumed: outcome.stdin_consumed,
            patches,
            judged: engine.judge_dry_run(&step, &invocation.terms, &secrets),
            ..step.into()
        })
    }
}
