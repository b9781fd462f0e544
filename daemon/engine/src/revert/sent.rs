//! What no revert can take back.

use belay_journal::record::Action;

use super::select::Selected;
use crate::{run::was_in_touch, workspace::Locked};

const STEPS_NAMED: usize = 3;

/// A note for each of the first few reverted steps that used the network.
pub(super) fn notes(locked: &Locked<'_>, selected: &Selected) -> Vec<String> {
    let history = locked.history();
    let reverted: Vec<_> = match selected.action {
        Action::Undo(_) => selected.others().chain([selected.index]).collect(),
        Action::Restore(_) => (selected.index..history.steps.len()).collect(),
        _ => return Vec::new(),
    };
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
    notes
}
