//! A step that policy does not let run, or that a hook denies after it has.

use std::time::Duration;

use belay_journal::{
    Event,
    record::{Effects, End, Ending},
};
use belay_policy::Ruling;

use super::{Client, Finished, Runner};
use crate::{
    error::Result,
    revert::{self, Reverted},
    workspace::{Attribution, Finish, Step},
};

const REFUSED: Ending = Ending::NotStarted(126);

pub struct Rejection {
    pub ruling: Ruling,
    /// `None` if the step left nothing to undo.
    pub reverted: Option<Reverted>,
}

impl Runner<'_> {
    /// It is recorded like any other, so that the trace shows what was tried.
    pub(super) fn refuse(&self, dry_run: bool, client: &mut dyn Client) -> Result<Finished> {
        let (engine, workspace) = (self.engine, self.workspace);
        let mut locked = workspace.lock(engine, self.actor)?;
        let roots = locked.roots(&self.invocation.layout(&workspace.dir));
        let before = locked.snapshot_before(self.config, &roots, &[], &self.remote.progress)?;
        let mut begin = self.beginning(&roots, before)?;
        let step = if dry_run {
            begin.step.clear();
            let end = End {
                step: String::new(),
                duration_us: 0,
                after: before,
                ending: REFUSED,
                effects: Effects::default(),
            };
            Step::new(&workspace.dir, "", begin, Some(end))
        } else {
            let trace = locked.trace_or_current(self.trace)?;
            let (index, step) = locked.begin_in(trace, begin)?;
            let finish = Finish {
                ending: REFUSED,
                duration: Duration::ZERO,
                attribution: Attribution {
                    written: &[],
                    explains: &|_| false,
                },
                guard: None,
                effects: Effects::default(),
            };
            locked.finish(self.config, index, step, finish)?
        };
        drop(locked);
        client.snapshot_taken();
        Ok(Finished::from(step))
    }

    /// Undoes a step that a hook has denied. The user's own edits are kept, as by any undo.
    pub(super) fn reject(&self, step: &Step, ruling: Ruling) -> Result<Rejection> {
        let (engine, workspace, id) = (self.engine, self.workspace, &step.begin.step);
        let event = Event {
            outcome: "hook".into(),
            ..workspace.event(self.actor, "hook_denied", &step.trace, id)
        };
        engine.audit(event, Some(workspace.dir.clone()))?;
        let has_changes = (step.end.iter()).any(|end| !end.effects.changes.is_empty());
        let undo = revert::Request::Undo(id.clone());
        let reverted = match has_changes {
            true => engine.revert_for(Some(&ruling), self.actor, workspace, &undo, false)?,
            false => None,
        };
        Ok(Rejection { ruling, reverted })
    }
}
