//! Making steps of what a resident does outside its calls, once it pauses.

use std::{
    mem,
    time::{Duration, Instant},
};

use belay_snapshot::Progress;

use super::Resident;
use crate::{
    error::Result,
    workspace::{Locked, Step},
};

/// A resident that has written nothing in the workspace for this long is at a quiet point.
pub(super) const QUIET: Duration = Duration::from_millis(150);

/// One that never pauses gets a step this often.
pub(super) const LONGEST_STRETCH: Duration = Duration::from_secs(30);

const OBJECTIONS_KEPT: usize = 10;

impl Resident {
    /// Records, guards and judges what it has done since its last step, unless a call is open.
    pub fn settle(&self) -> Result<Option<Step>> {
        let config = self.engine.config()?;
        let mut locked = self.lock()?;
        let roots = self.tenancy(&mut locked)?.roots.clone();
        let now = locked.snapshot_before(&config, &roots, &[], &Progress::default())?;
        // While a call is open, a protected file that it has just made must not be taken for the user's.
        if self.tenancy(&mut locked)?.calls.is_empty() {
            locked.renew_guards(self.index, now)?;
        }
        self.judge_unannounced(locked)
    }

    /// Snapshots what the user has saved since the last step, before a write can mix with it. A call
    /// has done so as it began.
    pub(super) fn keep_users_edits(&self) -> Result<()> {
        let mut locked = self.lock()?;
        let tenancy = self.tenancy(&mut locked)?;
        if tenancy.calls.is_empty() {
            let (roots, config) = (tenancy.roots.clone(), self.engine.config()?);
            locked.snapshot_before(&config, &roots, &[], &Progress::default())?;
        }
        Ok(())
    }

    /// To what was done outside any call, for a model that makes no further one.
    pub fn take_objections(&self) -> Vec<String> {
        mem::take(&mut self.live.lock().objections)
    }

    /// Returns the last of them.
    pub(super) fn judge_unannounced(&self, mut locked: Locked<'_>) -> Result<Option<Step>> {
        let mut steps = mem::take(&mut self.tenancy(&mut locked)?.unjudged);
        drop(locked);
        for step in &steps {
            let aftermath = self.after_step(step, None)?;
            let objections = &mut self.live.lock().objections;
            let has_room = objections.len() < OBJECTIONS_KEPT;
            objections.extend(aftermath.objection().filter(|_| has_room));
        }
        Ok(steps.pop())
    }

    /// It sleeps until the sandbox makes a call, and returns when the resident has ended.
    pub(super) fn settle_when_quiet(&self) {
        let mut last_warning = String::new();
        while self.reporter.wait() {
            let settled = (self.await_quiet()).and_then(|is_live| match is_live {
                true => self.settle().map(drop),
                false => Ok(()),
            });
            if let Err(error) = settled {
                let warning = format!("changes are not being recorded: {error}");
                if mem::replace(&mut last_warning, warning.clone()) != warning {
                    self.warn(warning);
                }
            }
            if self.engine.is_over_quota() {
                self.engine.enforce_quota();
            }
        }
    }

    /// False if the resident ends first.
    fn await_quiet(&self) -> Result<bool> {
        let began = Instant::now();
        loop {
            let mut live = self.live.lock();
            (self.changed).wait_while_for(&mut live, |live| !live.is_over, QUIET);
            if live.is_over {
                return Ok(false);
            }
            drop(live);
            if self.is_quiet()? || began.elapsed() > LONGEST_STRETCH {
                return Ok(true);
            }
        }
    }

    pub fn is_quiet(&self) -> Result<bool> {
        let mut locked = self.lock()?;
        let tenancy = self.tenancy(&mut locked)?;
        tenancy.collect(&self.engine, false);
        Ok(tenancy.last_write.is_none_or(|it| it.elapsed() >= QUIET))
    }
}
