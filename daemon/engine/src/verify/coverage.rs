//! What a verdict says nothing about.

use std::collections::BTreeSet;

use belay_journal::record::Action;
use belay_verify::Basis;

use crate::{run::was_in_touch, workspace::Step};

const NAMES_SHOWN: usize = 4;

#[derive(Default)]
pub(super) struct Coverage {
    observed: usize,
    unattributed: usize,
    skipped: BTreeSet<String>,
    by_outcome: usize,
    online: usize,
    pub(super) wrote_outside: usize,
    pub(super) unrepeated_calls: usize,
    pub(super) untold_outputs: usize,
    pub(super) untold_exit_codes: usize,
}

impl Coverage {
    pub(super) fn note(&mut self, step: &Step) {
        self.observed += usize::from(matches!(step.begin.action, Action::Edit));
        self.online += usize::from(was_in_touch(step));
        let Some(end) = &step.end else { return };
        if end.effects.overlaps.is_empty() {
            self.unattributed += end
                .effects
                .changes
                .iter()
                .filter(|change| change.unattributed)
                .count();
        }
        self.skipped.extend(
            end.effects
                .skipped
                .iter()
                .map(|note| step.roots.relative(&note.path).to_string()),
        );
    }

    pub(super) fn matched(&mut self, by: Basis) {
        self.by_outcome += usize::from(by == Basis::Outcome);
    }

    pub(super) fn sentences(self) -> Vec<String> {
        let mut names: Vec<String> = self.skipped.iter().take(NAMES_SHOWN).cloned().collect();
        if self.skipped.len() > NAMES_SHOWN {
            names.push(format!("{} more", self.skipped.len() - NAMES_SHOWN));
        }
        let counted = [
            (
                self.observed,
                "edits made between steps, which have nothing to replay",
            ),
            (
                self.unattributed,
                "changes made during a step by something else",
            ),
            (
                self.by_outcome,
                "the full output of builds and test runs, which were compared by outcome",
            ),
            (
                self.wrote_outside,
                "what steps wrote to granted paths outside the workspace",
            ),
            (
                self.unrepeated_calls,
                "what an agent's calls came to, other than its finished commands and its edits to recorded files",
            ),
            (
                self.untold_outputs,
                "the output of commands of which the agent reported only a part",
            ),
            (
                self.untold_exit_codes,
                "the exit codes of commands for which the agent reported none",
            ),
            (
                self.online,
                "what steps sent over the network, which no replay repeats",
            ),
        ];
        let counted = counted
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what} ({count})"));
        let skipped = (!names.is_empty()).then(|| {
            format!(
                "what snapshots leave out, which replays saw as it is today: {}",
                names.join(", ")
            )
        });
        let always = "whether the steps were the right ones: a replay shows only that they did what was recorded";
        counted.chain(skipped).chain([always.into()]).collect()
    }
}
