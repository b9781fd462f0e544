//! Making a card's worktree, and bringing an old one in line with its branch.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use belay_branch::{Base, Checkout, Handed, Record, Repository};

use super::{
    RECORD, Worktree, files_in,
    lend::lend,
    places::{Staging, rename},
    save,
};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::{Workspace, check_fit_for_steps},
};

/// For a holder whose claim has lapsed to end its agent.
const PATIENCE: Duration = Duration::from_secs(30);

/// Commits that an agent can look back on. Each worktree has a copy of them.
const DEPTH: u32 = 100;

const DISCARD: &str = "`belayctl fleet clean --discard CARD` lets the card start anew";

pub struct Opening<'a> {
    pub card: &'a str,
    pub title: &'a str,
    /// The heads of the cards that it depends on.
    pub after: &'a [String],
    pub truth: Truth<'a>,
    pub environment: &'a [OsString],
}

/// What says where a card's work stands.
#[derive(Clone, Copy)]
pub enum Truth<'a> {
    Worktree,
    /// The card, since other hosts work on it too. The repository has the commit that it names.
    Card(Option<Handed<'a>>),
}

impl Engine {
    pub fn open_worktree(
        &self,
        actor: Actor,
        real: &Workspace,
        it: &Opening<'_>,
    ) -> Result<Worktree> {
        check_fit_for_steps(&real.dir, None, &self.locations)?;
        let (dir, card) = (self.place_of(real, it.card)?, it.card);
        let hold = self.worktrees.hold(&dir, PATIENCE).ok_or_else(|| {
            Error::usage(
                format!("another worker still has the worktree of card {card}"),
                "`belayctl fleet ps` shows which; move the card to backlog when it has ended",
            )
        })?;
        let (repository, mut notes) = (self.repository(real, it.environment)?, Vec::new());
        let is_new = !dir.exists();
        if is_new {
            let base = match it.truth {
                Truth::Card(Some(work)) => Base {
                    commit: work.base.into(),
                    notes: Vec::new(),
                },
                _ => repository.base(it.after)?,
            };
            // The name is pushed, and in lower case no secret would be known any more.
            let title = self.shown_secrets(&real.dir)?.redact_str(it.title);
            let record = starting_at(
                &repository,
                repository.free_name(card, &title)?,
                &base.commit,
            )?;
            self.audit_card(actor, real, "worktree_made", (card, &record.base))?;
            let staging = self.staging()?;
            save(&staging.0, &record)?;
            rename(&staging.0, &dir)?;
            notes = base.notes;
        }
        let record = Record::read(&dir.join(RECORD))?;
        let mut worktree = Worktree {
            workspace: self.load_worktree(&real.dir, &dir, self.scratch_place()?),
            branch: record.branch.clone(),
            base: record.base.clone(),
            files: files_in(&dir),
            card: card.into(),
            lent: Vec::new(),
            record: record.into(),
            notes,
            hold,
        };
        // Each of these can be cut off, and is then done again by the next holder.
        if let Truth::Card(work) = it.truth {
            worktree.follow_card(self, actor, &repository, work)?;
        }
        if !is_new && worktree.head() == worktree.base {
            worktree.renew_base(self, actor, &repository, it)?;
        }
        worktree.follow_branch(self, actor, &repository, it.environment)?;
        worktree.lent = self.lendable(actor, real)?;
        if !worktree.files.exists() {
            let ((_staging, made), head) = (self.staged_files()?, worktree.head());
            let notes = repository.check_out(&worktree.checkout(&head), &made)?;
            rename(&made, &worktree.files)?;
            worktree.notes.extend(notes);
        }
        lend(&worktree.workspace, &mut worktree.lent)?;
        Ok(worktree)
    }

    /// A path that does not exist, and is deleted with the first.
    pub(super) fn staged_files(&self) -> Result<(Staging, PathBuf)> {
        let staging = self.staging()?;
        let files = staging.0.join("files");
        Ok((staging, files))
    }
}

pub(super) fn starting_at(repository: &Repository, branch: String, base: &str) -> Result<Record> {
    Ok(Record {
        onto: repository.current_branch()?,
        base: base.into(),
        head: base.into(),
        next: None,
        branch,
    })
}

impl Worktree {
    pub(super) fn checkout<'a>(&'a self, commit: &'a str) -> Checkout<'a> {
        Checkout {
            commit,
            branch: &self.branch,
            depth: DEPTH,
            lent: &self.lent,
        }
    }

    /// A card that has no work yet may have been waiting for something that HEAD has now.
    fn renew_base(
        &mut self,
        engine: &Engine,
        actor: Actor,
        repository: &Repository,
        it: &Opening<'_>,
    ) -> Result<()> {
        let (old, base) = (self.record.lock().clone(), repository.base(it.after)?);
        let is_renewable = repository.tip(&old.branch)?.as_ref() == Some(&old.base)
            && repository.differ(&old.base, &base.commit)?
            && (engine.unsaved(actor, &self.workspace, &old, repository, it.environment)?)
                .is_none();
        // The branch is made again at whichever head the record then has.
        if !is_renewable || repository.delete_branch(&old.branch, &old.base).is_err() {
            return Ok(());
        }
        engine.audit_card(
            actor,
            &self.workspace,
            "worktree_made",
            (&self.card, &base.commit),
        )?;
        self.remove_files(engine, actor)?;
        let record = starting_at(repository, old.branch, &base.commit)?;
        save(self.hold.path(), &record)?;
        (self.record, self.base, self.notes) = (record.into(), base.commit, base.notes);
        Ok(())
    }

    pub(super) fn remove_files(&self, engine: &Engine, actor: Actor) -> Result<()> {
        let (_staging, old) = engine.staged_files()?;
        if self.files.exists() {
            rename(&self.files, &old)?;
        }
        self.workspace.lock(engine, actor)?.state.tracker = None;
        Ok(())
    }

    /// The branch is the user's too. What they have committed to it is built on, and never undone.
    fn follow_branch(
        &mut self,
        engine: &Engine,
        actor: Actor,
        repository: &Repository,
        environment: &[OsString],
    ) -> Result<()> {
        let (record, branch) = (self.record.lock().clone(), &self.branch);
        let head = match repository.tip(branch)? {
            Some(tip) if tip == record.head => return Ok(()),
            Some(tip) if Some(&tip) == record.next.as_ref() => tip,
            None if repository.has(&record.head)? => {
                return Ok(repository.move_branch(branch, None, &record.head)?);
            }
            None => {
                let problem = format!("the branch {branch} and its commits were deleted");
                return Err(Error::usage(problem, DISCARD));
            }
            Some(tip) => {
                let obstacle = match repository.descends(&tip, &record.base)? {
                    true => (engine.unsaved(
                        actor,
                        &self.workspace,
                        &record,
                        repository,
                        environment,
                    )?)
                    .map(|it| format!("its worktree holds {it}")),
                    false => Some("it no longer starts from its base".into()),
                };
                if let Some(obstacle) = obstacle {
                    return Err(Error::usage(
                        format!("somebody has moved the branch {branch}, and {obstacle}"),
                        format!("put it back at {}, or else {DISCARD}", record.head),
                    ));
                }
                self.remove_files(engine, actor)?;
                (self.notes).push(format!(
                    "somebody has moved {branch} to {tip}; work goes on from there"
                ));
                tip
            }
        };
        let record = Record {
            head,
            next: None,
            ..record
        };
        save(self.hold.path(), &record)?;
        self.record = record.into();
        Ok(())
    }
}
