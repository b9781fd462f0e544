//! A worktree of a card that other hosts work on too. The commit on the card is what counts.

use std::ffi::OsString;

use belay_branch::{Handed, Handover, Record, Repository};

use super::{Worktree, open::starting_at, save};
use crate::{
    engine::{Actor, Engine},
    error::Result,
    workspace::Workspace,
};

impl Engine {
    pub fn with_handover<T>(
        &self,
        real: &Workspace,
        environment: &[OsString],
        work: impl FnOnce(&Handover) -> belay_branch::Result<T>,
    ) -> Result<T> {
        let (repository, remote) = (
            self.repository(real, environment)?,
            self.fleet_settings()?.remote,
        );
        Ok(work(&repository.handover(remote.as_deref())?)?)
    }

    pub fn hand_over(
        &self,
        actor: Actor,
        real: &Workspace,
        (card, commit): (&str, &str),
        environment: &[OsString],
    ) -> Result<()> {
        // A push cannot be taken back, so it is on record first.
        self.audit_card(actor, real, "commit_handed_over", (card, commit))?;
        self.with_handover(real, environment, |it| it.give(card, commit))
    }
}

impl Worktree {
    /// Starts again from what the card has, if this host has something else: older work, or that of
    /// a worker that lost its claim before it could record it.
    pub(super) fn follow_card(
        &mut self,
        engine: &Engine,
        actor: Actor,
        repository: &Repository,
        work: Option<Handed<'_>>,
    ) -> Result<()> {
        let old = self.record.lock().clone();
        let (branch, base, head) = work.map_or((&*old.branch, &*old.base, &*old.base), |it| {
            (it.branch, it.base, it.head)
        });
        let was_cut_off = old.next.is_some() && repository.tip(&old.branch)? == old.next;
        if (branch, base, head) == (&*old.branch, &*old.base, &*old.head) && !was_cut_off {
            return Ok(());
        }
        engine.audit_card(
            actor,
            &self.workspace,
            "commit_taken_over",
            (&self.card, head),
        )?;
        self.remove_files(engine, actor)?;
        let kept = repository.overrule(branch, head)?;
        let record = Record {
            head: head.into(),
            ..starting_at(repository, branch.into(), base)?
        };
        save(self.hold.path(), &record)?;
        self.notes
            .push(format!("work goes on from {head}, as the card has it"));
        (self.notes)
            .extend(kept.map(|it| format!("commits that the card does not have are kept on {it}")));
        (self.branch, self.base, self.record) = (branch.into(), base.into(), record.into());
        Ok(())
    }
}
