//! A command that policy does not let run.

use std::time::Duration;

use belay_journal::record::{Effects, End, Ending};

use super::{Client, Finished, Runner};
use crate::{
    error::Result,
    workspace::{Attribution, Finish, Step},
};

pub const REFUSED: Ending = Ending::NotStarted(126);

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
}
