//! Closing the steps and residents that a crash or a failed write left without an end.

use std::{collections::HashSet, fs, time::Duration};

use belay_git::Layout;
use belay_journal::{
    Log,
    record::{Action, Begin, Effects, Ending, Kind, Residence, TraceRecord, WorkspaceRecord},
};
use belay_snapshot::{Progress, Roots};

use super::{Attribution, Finish, Locked, Step, Workspace, beginning, history::LOG, new_id};
use crate::{config::Config, error::Result, guard::Guard, run::Invocation};

impl Workspace {
    /// Whether its newest trace ends in the middle of a step, or a resident has no end. This reads
    /// far less than [`Workspace::lock`].
    pub fn seems_interrupted(&self) -> bool {
        let traces = fs::read_dir(self.state_dir.join("traces"))
            .into_iter()
            .flatten()
            .flatten();
        let newest = traces.max_by_key(|trace| trace.metadata().and_then(|it| it.modified()).ok());
        let last = newest.and_then(|trace| Log::last_short_record(&trace.path()));
        let mut unended = HashSet::new();
        let read = Log::read(self.state_dir.join(LOG), u64::MAX, |line| {
            match line.record {
                WorkspaceRecord::TraceStarted {
                    trace,
                    resident: Some(_),
                    ..
                } => drop(unended.insert(trace)),
                WorkspaceRecord::ResidentEnded { trace, .. } => drop(unended.remove(&trace)),
                _ => {}
            }
        });
        matches!(last, Some(TraceRecord::Begin(_))) || (read.is_ok() && !unended.is_empty())
    }
}

impl Locked<'_> {
    pub fn has_interrupted(&self) -> bool {
        self.interrupted().is_some() || self.lost_resident().is_some()
    }

    fn interrupted(&self) -> Option<usize> {
        let history = self.history();
        let mut abandoned = history.open.difference(&history.running).copied();
        abandoned.find(|&index| history.traces[history.steps[index].trace].damage.is_none())
    }

    fn lost_resident(&self) -> Option<(usize, &Residence)> {
        let history = self.history();
        let mut unended = history.unended.iter().map(|(&trace, it)| (trace, it));
        unended.find(|(trace, _)| !history.traces[*trace].live)
    }

    /// Gives them an end. Whatever has changed since they were last seen counts as theirs.
    pub fn close_interrupted(&mut self, config: &Config, progress: &Progress) -> Result<()> {
        while let Some(index) = self.interrupted() {
            let step = self.history().read(&self.workspace.dir, index)?;
            self.state.trusted.get_or_insert(step.begin.before);
            self.tracker(config, &step.roots).snapshot(&[], progress)?;
            self.cut_off(config, index, step)?;
        }
        while let Some((trace, residence)) = self.lost_resident() {
            let Residence {
                run,
                before,
                outside_roots,
                ..
            } = residence.clone();
            let (history, store) = (self.history(), self.store());
            let last = (history.last_ended.map(|last| &history.steps[last])).filter(|last| {
                !last.pruned && last.ended_ms >= Some(history.traces[trace].unix_ms)
            });
            let before = last.and_then(|last| last.after).unwrap_or(before);
            let outside = outside_roots.iter().map(|root| root.as_path().into());
            let roots = Roots::new(self.workspace.dir.clone(), outside);
            // A damaged trace is left as it is, and the files still have to be judged.
            let into = match history.traces[trace].damage {
                None => trace,
                Some(_) => self.current_trace()?,
            };
            let now = self.tracker(config, &roots).snapshot(&[], progress)?;
            if !store.diff(before, now)?.is_empty() {
                let begin = Begin {
                    kind: Kind::Observed,
                    ..beginning(new_id(), Action::Unannounced(run.into()), &roots, before)
                };
                let (index, step) = self.begin_in(into, begin)?;
                self.abandon(index);
                self.cut_off(config, index, step)?;
            }
            self.end_residence(trace)?;
        }
        Ok(())
    }

    fn cut_off(&mut self, config: &Config, index: usize, step: Step) -> Result<()> {
        let (store, roots) = (self.store(), &step.roots);
        let guard = step.begin.action.sandbox().map(|run| {
            let profile = Invocation::profile(store, run)?;
            let layout = Layout::discover(roots.workspace(), None);
            Guard::new(
                store,
                &mut self.state.survey,
                step.begin.before,
                roots,
                &layout,
                &profile,
            )
        });
        let guard = guard.transpose()?;
        let note =
            "it was cut off, so its changes include any that were made before Belay next looked";
        let finish = Finish {
            ending: Ending::Interrupted,
            duration: Duration::ZERO,
            attribution: Attribution::UNKNOWN,
            guard: guard.as_ref(),
            effects: Effects {
                notes: vec![note.into()],
                ..Effects::default()
            },
        };
        self.finish(config, index, step, finish).map(drop)
    }
}
