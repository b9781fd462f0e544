//! What a person's undo or redo does to the verdicts that wait.

use belay_journal::record::Action;
use belay_verify::{Check, Status};

use super::{Found, can_wait};
use crate::{
    error::Result,
    workspace::{Locked, Step},
};

impl Locked<'_> {
    /// For the revert at `index`, which has just ended. It is `whole` if it lost nothing.
    pub fn follow_revert(&self, index: usize, whole: bool) {
        let target = self.history().steps[index].target;
        let Some(target) = target.filter(|_| can_wait(self.workspace)) else {
            return;
        };
        let followed = (self.history().read(&self.workspace.dir, target)).and_then(|target| {
            let dismissed = whole.then(|| self.dismiss_if_undone(&target.trace));
            self.recall_if_redone(&target).and(dismissed.transpose())
        });
        if let Err(error) = followed {
            tracing::warn!("a verdict is as it was before an undo or a redo: {error}");
        }
    }

    /// Whoever has undone each step that weakened a test has answered for the trace, unless more is wrong with it.
    fn dismiss_if_undone(&self, trace: &str) -> Result<()> {
        let (engine, workspace, history) = (self.engine, self.workspace, self.history());
        let is_undone = |id| (history.position(id)).is_some_and(|it| history.steps[it].undone);
        let (culprits, seen_ms) =
            (engine.verdicts).with(workspace.history_dir(), trace, |file| {
                let steps = file.kept.steps.values();
                let mut grave = steps.clone().flat_map(|it| &it.findings).filter(is_grave);
                let is_all = file.is_waiting()
                    && file.kept.findings().find(is_grave).is_none()
                    && grave.all(|it| it.check == Check::Weakening.as_str());
                let culprits =
                    steps.filter(|it| is_all && it.findings.iter().any(|it| is_grave(&it)));
                let culprits = Vec::from_iter(culprits.map(|it| it.step.clone()));
                Ok((culprits, file.kept.unix_ms))
            })?;
        if !culprits.is_empty() && culprits.iter().map(String::as_str).all(is_undone) {
            engine.dismiss_verdict(self.actor, workspace, trace, Some(seen_ms))?;
        }
        Ok(())
    }

    /// For after `undo` was taken back: a faulty step that is back waits again.
    fn recall_if_redone(&self, undo: &Step) -> Result<()> {
        let (Action::Undo(id), history) = (&undo.begin.action, self.history()) else {
            return Ok(());
        };
        let Some(index) = history.position(id).filter(|&it| !history.steps[it].undone) else {
            return Ok(());
        };
        let trace = &history.traces[history.steps[index].trace].id;
        let others = undo.end.iter().flat_map(|it| &it.effects.also_undone);
        let back: Vec<&String> = others.chain([id]).collect();
        self.engine.change_verdict(self.workspace, trace, |file| {
            let is_faulty = (file.kept.steps.values())
                .filter(|it| back.contains(&&it.step))
                .flat_map(|it| &it.findings)
                .any(|it| is_grave(&it));
            if is_faulty { file.mark_again() } else { Ok(()) }
        })
    }
}

fn is_grave(found: &&Found) -> bool {
    found.status >= Status::Unverified
}
