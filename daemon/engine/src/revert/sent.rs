//! What no revert can take back.

use belay_journal::record::Action;

use super::select::Selected;
use crate::{resident::shared_notes, run::was_in_touch, workspace::Locked};

const STEPS_NAMED: usize = 3;

/// A note for each of the first few reverted steps that used the network, and for what an undo
/// takes back of a supervised process.
pub(super) fn notes(locked: &Locked<'_>, selected: &Selected) -> Vec<String> {
    let history = locked.history();
    let reverted: Vec<_> = match selected.action {
        Action::Undo(_) => selected.others().chain([selected.index]).collect(),
        Action::Restore(_) => (selected.index..history.steps.len()).collect(),
        _ => return Vec::new(),
    };
    let (target, is_undo) = (&selected.target, matches!(selected.action, Action::Undo(_)));
    let shared = target.end.iter().filter(|_| is_undo);
    let shared = shared.flat_map(|end| shared_notes(&target.roots, &end.effects.shared));
    let mut notes = Vec::new();
    for index in reverted
        .into_iter()
        .filter(|&index| history.steps[index].verb.is_sandboxed())
    {
        // A damaged trace must not stand in the way of a restore.
        if notes.len() < STEPS_NAMED
            && let Ok(step) = history.read(&locked.workspace.dir, index)
            && was_in_touch(&step)
        {
            let id = step.begin.step;
            notes.push(format!(
                "step {id} used the network, and what it sent cannot be taken back"
            ));
        }
    }
    notes.extend(shared);
    notes
}
