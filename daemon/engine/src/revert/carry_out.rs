//! Changing the workspace as a revert has planned, and ending its step.

use std::time::Instant;

use belay_journal::record::{Effects, Ending, Intent};
use belay_snapshot::{Entry, Id, Store};
use bstr::BString;

use super::Notes;
use crate::{
    config::Config,
    error::Result,
    workspace::{Attribution, Finish, Locked, Step},
};

pub(super) struct Work<'a> {
    pub(super) current: Id,
    /// The snapshot that the new entries were taken from.
    pub(super) origin: Id,
    pub(super) moves: &'a [(BString, BString)],
    pub(super) intent: Intent,
    pub(super) attribution: Attribution<'a>,
}

impl Locked<'_> {
    /// Adds to `notes` what went wrong. On an error the step is left to be resumed.
    pub(super) fn carry_out(
        &mut self,
        config: &Config,
        index: usize,
        step: Step,
        work: Work<'_>,
        notes: &mut Notes,
    ) -> Result<Step> {
        let (store, started, intent) = (self.store(), Instant::now(), work.intent);
        let failures = (self.checkout(&step.roots))
            .apply_moving(work.current, intent.snapshot, work.origin, work.moves)
            .inspect_err(|_| self.abandon(index))?;
        let exit_code = match failures.is_empty() {
            true => i32::from(!notes.lost.is_empty()),
            false => 125,
        };
        notes.add_failures(failures);
        let finish = Finish {
            ending: Ending::Exited(exit_code),
            duration: started.elapsed(),
            attribution: work.attribution,
            guard: None,
            effects: Effects {
                intended: Some(intent.snapshot),
                also_undone: intent.also_undone,
                notes: [notes.summary(&step.roots), intent.notes].concat(),
                ..Effects::default()
            },
        };
        let step = self.finish(config, index, step, finish)?;
        let mut given_away = unmet(store, &step, Entry::same)?;
        if !given_away.is_empty() {
            for path in unmet(store, &step, Entry::same_but_for_owner)? {
                notes
                    .lost
                    .entry(path)
                    .or_insert_with(|| "it is not as it should be".into());
            }
            given_away.retain(|it| !notes.lost.contains_key(it));
            if let [first, others @ ..] = &given_away[..] {
                let reason = format!(
                    "it and {} more are back, but only root could give them their old owner and group",
                    others.len()
                );
                notes.kept.insert(first.clone(), reason);
            }
        }
        // What Belay undoes on a ruling, nobody has answered for.
        if step.begin.ruling.is_none() {
            self.follow_revert(index, notes.lost.is_empty());
        }
        Ok(step)
    }
}

/// The paths that a reverting step set out to change, and that its after-snapshot shows otherwise.
pub fn unmet(
    store: &Store,
    step: &Step,
    is_same: fn(&Entry, &Entry) -> bool,
) -> Result<Vec<BString>> {
    let Some((after, intended)) = step
        .end
        .as_ref()
        .and_then(|end| Some((end.after, end.effects.intended?)))
    else {
        return Ok(Vec::new());
    };
    let mut unmet = Vec::new();
    for change in store.diff(step.begin.before, intended)? {
        let is_met = match (change.new, store.lookup(after, &change.path)?) {
            (Some(wanted), Some(found)) => is_same(&wanted, &found),
            (wanted, found) => wanted.is_none() && found.is_none(),
        };
        if !is_met {
            unmet.push(change.path);
        }
    }
    Ok(unmet)
}
