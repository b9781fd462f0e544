//! Undo, redo, restore and accept: steps that take the workspace towards another snapshot.

mod authorship;
mod directories;
mod merge;
mod notes;
mod plan;
mod repository;
mod select;
mod sent;
mod unstored;
mod whole;

use std::{sync::Arc, time::Instant};

use belay_git::Layout;
use belay_journal::record::{Effects, Ending};
use belay_snapshot::{Checkout, Entry, Mode, Roots, Store, path};
use bstr::BString;
pub use notes::Notes;
use plan::{Plan, Planner};
pub use select::Request;
pub use whole::Whole;

use crate::{
    engine::{Actor, Engine},
    error::Result,
    gate,
    run::Remote,
    workspace::{Attribution, Finish, Step, Workspace, beginning, new_id},
};

pub struct Reverted {
    pub target: Step,
    /// For the undo of a whole trace: how many steps it covers. Otherwise 0.
    pub target_count: usize,
    /// Absent if there were conflicts, in which case nothing was changed.
    pub step: Option<Step>,
    pub roots: Roots,
    pub notes: Notes,
}

impl Engine {
    /// `None` if there is no step for the request to refer to.
    pub fn revert(
        &self,
        actor: Actor,
        workspace: &Workspace,
        request: &Request,
        force: bool,
    ) -> Result<Option<Reverted>> {
        self.revert_for(None, actor, workspace, request, force)
    }

    /// `cause` is recorded with the step.
    pub fn revert_for(
        &self,
        cause: Option<&belay_policy::Ruling>,
        actor: Actor,
        workspace: &Workspace,
        request: &Request,
        force: bool,
    ) -> Result<Option<Reverted>> {
        let remote = Arc::new(Remote::default());
        let (_active, config, store) =
            (self.activity.enter(&remote)?, self.config()?, &*self.store);
        let mut locked = workspace.lock(self, actor)?;
        locked.catch_up(&config, &remote.progress)?;
        let Some(selected) = request.select(&locked, force)? else {
            return Ok(None);
        };
        let target_count = selected.whole.as_ref().map_or(0, |it| it.steps.len());
        // Whatever is about to be overwritten is examined, even if no event said that it changed.
        let suspect: Vec<BString> = selected.suspects(store)?;
        let roots = locked.roots(&Layout::discover(&workspace.dir, None));
        let current = locked.snapshot_before(&config, &roots, &suspect, &remote.progress)?;
        let Plan {
            edits,
            moves,
            mut notes,
        } = Planner::new(&locked, &selected, &roots, &config.rules, current, force).plan()?;
        if !notes.conflicts.is_empty() {
            return Ok(Some(Reverted {
                target: selected.target,
                target_count,
                step: None,
                roots,
                notes,
            }));
        }

        if edits.is_empty() && selected.target.undone && matches!(request, Request::Undo(_)) {
            return Ok(None);
        }

        let sent = sent::notes(&locked, &selected);
        let others = selected
            .others()
            .map(|it| locked.history().steps[it].id.clone());
        let also_undone = others.collect();
        let intended = store.edit(current, &edits)?;
        let mut begin = beginning(new_id(), selected.action, &roots, current);
        begin.ruling = cause.map(|it| gate::save(store, it, None)).transpose()?;
        let (index, step) = locked.begin(begin)?;
        let started = Instant::now();
        let checkout = Checkout {
            store,
            roots: workspace.on_disk(&roots),
            mode: Mode::Workspace,
        };
        let failures = checkout
            .apply_moving(current, intended, selected.towards, &moves)
            .inspect_err(|_| locked.abandon(index))?;
        let exit_code = if failures.is_empty() {
            i32::from(!notes.lost.is_empty())
        } else {
            125
        };
        notes.lost.extend(
            failures
                .into_iter()
                .map(|failure| (failure.path, failure.cause.to_string())),
        );

        let mut written: Vec<BString> = edits
            .into_keys()
            .chain(moves.into_iter().map(|(_, to)| to))
            .collect();
        written.sort();
        let is_written = |it: &[u8]| written.binary_search_by(|path| path[..].cmp(it)).is_ok();
        let explains = |it: &[u8]| path::ancestors(it).chain([it]).any(is_written);
        let finish = Finish {
            ending: Ending::Exited(exit_code),
            duration: started.elapsed(),
            attribution: Attribution {
                written: &written,
                explains: &explains,
            },
            guard: None,
            effects: Effects {
                intended: Some(intended),
                also_undone,
                notes: [notes.summary(&roots), sent].concat(),
                ..Effects::default()
            },
        };
        let step = locked.finish(&config, index, step, finish)?;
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
        let target = locked.history().read(&workspace.dir, selected.index)?;
        Ok(Some(Reverted {
            target,
            target_count,
            step: Some(step),
            roots,
            notes,
        }))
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
