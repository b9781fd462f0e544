//! Removing the worktrees whose work is safe elsewhere.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use belay_branch::{Record, Repository};

use super::{
    RECORD, files_in,
    places::{names_in, rename},
};
use crate::{
    engine::{Actor, Engine},
    error::Result,
    workspace::Workspace,
};

pub struct Cleaning<'a> {
    pub dry_run: bool,
    /// Cards whose worktrees go whatever they hold. Their branches stay.
    pub discard: &'a [String],
    /// Whether a card is not done.
    pub is_open: &'a dyn Fn(&str) -> bool,
    pub environment: &'a [OsString],
}

pub struct Cleaned {
    pub card: String,
    pub branch: String,
    pub path: PathBuf,
    /// In a dry run, whether it would be.
    pub removed: bool,
    pub state: &'static str,
    pub detail: String,
}

enum Fate {
    Stays(&'static str, String),
    Goes(&'static str, String),
    /// Another branch has every commit of its own.
    GoesWithBranch(&'static str, String),
}

struct Cleaner<'a> {
    engine: &'a Engine,
    actor: Actor,
    real: &'a Workspace,
    cleaning: &'a Cleaning<'a>,
}

impl Engine {
    /// One that cannot be judged or removed is reported, and does not hold up the others.
    pub fn clean_worktrees(
        &self,
        actor: Actor,
        real: &Workspace,
        cleaning: &Cleaning<'_>,
    ) -> Result<Vec<Cleaned>> {
        let discard = cleaning.discard.iter().map(|it| self.find_card(real, it));
        let discard = discard.collect::<Result<Vec<_>>>()?;
        let cleaner = Cleaner {
            engine: self,
            actor,
            real,
            cleaning,
        };
        let all = self.worktrees_of(real)?;
        let clean = |card: String| {
            let dir = all.join(&card);
            let branch =
                Record::read(&dir.join(RECORD)).map_or_else(|_| String::new(), |it| it.branch);
            let fate = cleaner.clean(&card, &dir, discard.contains(&card));
            let (removed, state, detail) = match fate {
                Ok(Fate::Stays(state, detail)) => (false, state, detail),
                Ok(Fate::Goes(state, detail) | Fate::GoesWithBranch(state, detail)) => {
                    (true, state, detail)
                }
                Err(error) => (false, "unreadable", error.to_string()),
            };
            Cleaned {
                card,
                branch,
                path: files_in(&dir),
                removed,
                state,
                detail,
            }
        };
        Ok(names_in(&all)?.into_iter().map(clean).collect())
    }
}

impl Cleaner<'_> {
    fn clean(&self, card: &str, dir: &Path, discard: bool) -> Result<Fate> {
        let Some(_hold) = self.engine.worktrees.hold(dir, Duration::ZERO) else {
            return Ok(Fate::Stays("running", "a worker has it".into()));
        };
        if discard {
            return self.remove(
                card,
                dir,
                Fate::Goes("discarded", "its branch is kept".into()),
            );
        }
        let record = Record::read(&dir.join(RECORD))?;
        let repository = (self.engine).repository(self.real, self.cleaning.environment)?;
        let fate = self.remove(card, dir, self.judge(card, dir, &record, &repository)?)?;
        Ok(match fate {
            Fate::GoesWithBranch(state, detail) if !self.cleaning.dry_run => {
                match repository.delete_branch(&record.branch, &record.head) {
                    Ok(()) => Fate::Goes(state, format!("{detail}; its branch is deleted")),
                    Err(_) => Fate::Goes(state, format!("{detail}; its branch is left as it is")),
                }
            }
            other => other,
        })
    }

    fn judge(
        &self,
        card: &str,
        dir: &Path,
        record: &Record,
        repository: &Repository,
    ) -> Result<Fate> {
        let Self {
            engine,
            actor,
            real,
            cleaning,
        } = *self;
        let worktree = engine.load_worktree(&real.dir, dir, engine.scratch_place()?);
        if let Some(what) =
            engine.unsaved(actor, &worktree, record, repository, cleaning.environment)?
        {
            return Ok(Fate::Stays("dirty", format!("it holds {what}")));
        }
        let (is_open, is_empty) = ((cleaning.is_open)(card), record.head == record.base);
        let merged = repository.merged(&record.head, record.onto.as_deref())?;
        let (state, detail) = match &merged {
            _ if is_empty && is_open => {
                return Ok(Fate::Stays("empty", "its card is not done".into()));
            }
            _ if is_empty => ("empty", "nothing was committed".into()),
            Some(it) if it.has_commits => ("merged", format!("{} has its commits", it.into)),
            Some(it) => ("merged", format!("{} has its changes", it.into)),
            None => return Ok(Fate::Stays("unmerged", "its branch is not merged".into())),
        };
        Ok(match !is_open && merged.is_some_and(|it| it.has_commits) {
            true => Fate::GoesWithBranch(state, detail),
            false => Fate::Goes(state, detail),
        })
    }

    fn remove(&self, card: &str, dir: &Path, fate: Fate) -> Result<Fate> {
        let (Fate::Goes(state, _) | Fate::GoesWithBranch(state, _)) = &fate else {
            return Ok(fate);
        };
        if self.cleaning.dry_run {
            return Ok(fate);
        }
        let (engine, (_staging, trash)) = (self.engine, self.engine.staged_files()?);
        let _no_sweep = engine.readers.read();
        // Recovery would otherwise bring its traces back.
        engine.journal.checkpoint()?;
        match engine.worktrees.if_unused(dir, || rename(dir, &trash)) {
            Some(moved) => moved?,
            None => return Ok(Fate::Stays("running", "a command is reading it".into())),
        }
        engine.audit_card(self.actor, self.real, "worktree_removed", (card, state))?;
        Ok(fate)
    }
}
