//! Telling a step's changes from those of the supervised processes that ran beside it.

use std::collections::{BTreeMap, HashMap};

use belay_journal::record::{Effects, PathNote};
use belay_snapshot::Roots;

use crate::{
    error::Result,
    workspace::{Locked, Verb},
};

const SHARED_LISTED: usize = 100;
const NOTE_LIMIT: usize = 10;

impl Locked<'_> {
    /// For a step that has its changes: says which are a process's, and which may be of both.
    pub fn tell_apart(&mut self, index: usize, roots: &Roots, effects: &mut Effects) -> Result<()> {
        let (engine, state) = (self.engine, &mut *self.state);
        let history = &state.history;
        if effects.changes.is_empty() || history.steps[index].verb == Verb::Unannounced {
            return Ok(());
        }
        let mut writers = HashMap::new();
        for (later, step) in history.steps.iter().enumerate().skip(index + 1) {
            if step.verb == Verb::Unannounced && history.traces[step.trace].background {
                let end = history.read(&self.workspace.dir, later)?.end;
                let changes = end.into_iter().flat_map(|it| it.effects.changes);
                writers.extend(changes.map(|it| (it.path, step.trace)));
            }
        }
        for resident in &mut state.residents {
            if history.traces[resident.trace].background {
                resident.collect(engine, true);
                let changes = effects.changes.iter().filter(|_| !resident.gap.is_empty());
                let written = changes.filter(|it| resident.gap.explains(&it.path));
                writers.extend(written.map(|it| (it.path.clone(), resident.trace)));
            }
        }
        let mut counts = BTreeMap::<_, u64>::new();
        for change in &effects.changes {
            let Some(name) = writers
                .get(&change.path)
                .map(|&it| &history.traces[it].name)
            else {
                continue;
            };
            if change.unattributed {
                *counts.entry(name).or_default() += 1;
                effects.background_changes += 1;
            } else if !change.directory && !change.derived && effects.shared.len() < SHARED_LISTED {
                let (path, reason) = (change.path.clone(), name.clone());
                effects.shared.push(PathNote { path, reason });
            }
        }
        let notes = counts.into_iter().take(NOTE_LIMIT).map(|(name, count)| {
            format!("`{name}` made {count} of the unattributed changes, and its own trace has them")
        });
        let shared = shared_notes(roots, &effects.shared);
        effects.notes.extend(shared.into_iter().chain(notes));
        Ok(())
    }
}

/// For a step, and for its undo.
pub fn shared_notes(roots: &Roots, shared: &[PathNote]) -> Vec<String> {
    let note = |it: &PathNote| {
        let (path, name) = (roots.relative(&it.path), &it.reason);
        format!(
            "`{name}` was writing {path} too: its changes cannot be told apart from the step's, and undo reverts both"
        )
    };
    let mut notes: Vec<_> = shared.iter().take(NOTE_LIMIT).map(note).collect();
    if shared.len() > NOTE_LIMIT {
        notes.push("the same holds for more files".into());
    }
    notes
}
