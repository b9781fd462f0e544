//! Taking an agent's work out of its worktree, and onto the card's branch.

use std::ffi::OsString;

use belay_branch::{Imported, Record, Repository, Terms, inside};
use belay_snapshot::Roots;

use super::{
    Worktree,
    inside::{Answer, Errand},
    places::rename,
    save,
};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
};

pub struct Collecting<'a> {
    /// For what the agent has not committed itself.
    pub message: &'a str,
    pub environment: &'a [OsString],
    /// The agent's sandbox profile, which says what is protected.
    pub profile: &'a str,
    /// Asked just before the branch moves.
    pub may_move: &'a dyn Fn() -> bool,
}

/// Whichever it is, the worktree's files are as the agent left them.
#[derive(Debug)]
pub enum Collected {
    /// Where the branch is now.
    Head(String),
    /// The files are those of the base.
    Unchanged,
    /// Why the branch cannot take them, in words for the agent.
    Refused(String),
    /// By [`Collecting::may_move`].
    Withheld,
}

impl Worktree {
    /// No agent may be running in it.
    pub fn collect(&self, engine: &Engine, actor: Actor, it: &Collecting<'_>) -> Result<Collected> {
        let repository = engine.repository(&self.workspace, it.environment)?;
        let mut record = self.record.lock();
        let import = |flatten| self.import(engine, actor, (&repository, &record.head), it, flatten);
        let audit = |name, detail: &str| {
            engine.audit_card(actor, &self.workspace, name, (&self.card, detail))
        };
        // What is refused may lie in a commit that a later one has taken back.
        let imported = match import(false)? {
            Imported::Refused(_) => import(true)?,
            accepted => accepted,
        };
        let head = match imported {
            Imported::Commit(head) => head,
            Imported::Refused(reason) => {
                audit("commit_refused", &record.head)?;
                return Ok(Collected::Refused(reason));
            }
        };
        if head != record.head {
            let next = Some(head.clone());
            save(
                self.hold.path(),
                &Record {
                    next,
                    ..record.clone()
                },
            )?;
            if !(it.may_move)() {
                return Ok(Collected::Withheld);
            }
            repository.move_branch(&self.branch, Some(&record.head), &head)?;
            record.head.clone_from(&head);
            record.next = None;
            audit("commit_collected", &head)?;
            save(self.hold.path(), &record)?;
        }
        Ok(match repository.differ(&self.base, &head)? {
            true => Collected::Head(head),
            false => Collected::Unchanged,
        })
    }

    fn import(
        &self,
        engine: &Engine,
        actor: Actor,
        (repository, tip): (&Repository, &str),
        it: &Collecting<'_>,
        flatten: bool,
    ) -> Result<Imported> {
        let secrets = engine.shown_secrets(&self.workspace.dir)?;
        let collecting = inside::Collecting {
            branch: &self.branch,
            tip,
            message: &secrets.redact_str(it.message),
            flatten,
            lent: &self.lent,
        };
        let run = || {
            let errand = Errand {
                argv: inside::collect(&collecting),
                profile: it.profile,
                environment: it.environment,
                repository,
            };
            engine.run_inside(actor, &self.workspace, errand)
        };
        let (mut answer, mut guard) = run()?;
        if matches!(answer, Answer::Broken) {
            self.renew_repository(engine, repository, tip)?;
            (answer, guard) = run()?;
        }
        let output = match answer {
            Answer::Printed(output) => output,
            Answer::Failed(why) => {
                return Ok(Imported::Refused(format!(
                    "git cannot commit the files: {why}"
                )));
            }
            Answer::Broken => Err(Error::usage(
                "git cannot use the worktree's repository in the sandbox",
                "check that `belayctl run -- git status` works, and that the worker's profile may write",
            ))?,
        };
        let terms = Terms {
            tip,
            is_protected: &|file| guard.protects(&Roots::in_workspace(file)),
            secrets: &|text| {
                let sure = secrets.find_all(text).into_iter().filter(|it| it.sure);
                sure.map(|it| (it.label, it.range)).collect()
            },
        };
        Ok(repository.import(&output, &terms)?)
    }

    /// The old one is moved away unread.
    fn renew_repository(&self, engine: &Engine, repository: &Repository, tip: &str) -> Result<()> {
        let ((staging, made), dot_git) = (engine.staged_files()?, self.files.join(".git"));
        repository.check_out_history(&self.checkout(tip), &made)?;
        if dot_git.symlink_metadata().is_ok() {
            rename(&dot_git, &staging.0.join("old"))?;
        }
        rename(&made.join(".git"), &dot_git)
    }
}
