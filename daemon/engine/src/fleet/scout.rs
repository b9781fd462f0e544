//! The roles that file cards: a scout's and a scanner's look at each commit, and a scout's split.

use belay_board::{List, Origin, Outcome};
use belay_fleet::{Role, Success, answer, prompt};
use belay_proto::v1::CrewMode;

use super::{
    Report, commits,
    fate::{Fate, Halt},
    hold::Hold,
    streak::Sign,
    worker::Worker,
};
use crate::{
    error::{Error, Result},
    gates::short,
};

pub(super) struct Surveys<'a> {
    worker: &'a Worker,
    /// The commit that it looked at last, and the one that it has yet to.
    last: Option<String>,
    due: Option<String>,
    /// Why the last look failed.
    pub trouble: Option<String>,
    _watch: Option<commits::Watch>,
}

impl<'a> Surveys<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        let follows = Self::are_made_by(worker)
            && worker.crew.mode == CrewMode::Stay
            && worker.profile().schedule.is_none();
        let watch = follows.then(|| commits::watch(worker)).transpose();
        let unwatched = |error| worker.note(&format!("it will not notice new commits: {error}"));
        Self {
            worker,
            last: None,
            due: None,
            trouble: None,
            _watch: watch.map_err(unwatched).ok().flatten(),
        }
    }

    fn are_made_by(worker: &Worker) -> bool {
        matches!(worker.profile().role, Role::Scout | Role::Scanner)
    }

    pub fn is_due(&mut self) -> bool {
        let (worker, crew) = (self.worker, &self.worker.crew);
        if Self::are_made_by(worker) && worker.with(|it| std::mem::take(&mut it.is_behind)) {
            match worker.engine.base_commit(&crew.real, &crew.environment) {
                Ok(commit) => self.due = Some(commit).filter(|it| Some(it) != self.last.as_ref()),
                Err(error) => worker.note(&error.explained()),
            }
        }
        self.due.is_some()
    }

    /// An error ends the worker.
    pub fn make(&mut self) -> Result<()> {
        let (worker, profile) = (self.worker, self.worker.profile());
        let Some(commit) = self.due.take() else {
            return Ok(());
        };
        let (engine, actor, board) = (&worker.engine, worker.crew.actor, &**worker.board);
        let (name, labels) = (worker.name(), &profile.labels);
        let filed = worker.at_site(|site| match profile.role {
            Role::Scanner => {
                worker.doing(format!("scanning {}", short(&commit)));
                engine.file_findings(actor, site, board, &commit, name, profile)
            }
            _ => {
                worker.doing(format!("looking for failing suites at {}", short(&commit)));
                engine.file_failing_suites(actor, site, board, &commit, name, labels)
            }
        });
        match filed {
            Ok(filed) => {
                worker.note(match &*filed.summary {
                    "" => "that commit has been looked at before",
                    summary => summary,
                });
                worker.crew.report(Report::Filed(filed.created));
                (self.last, self.trouble) = (Some(commit), None);
            }
            Err(Error::Cancelled | Error::Stopping) => {}
            // A scan that did not run must not pass for one that found nothing.
            Err(error) if profile.role == Role::Scanner && worker.crew.mode != CrewMode::Stay => {
                return Err(error);
            }
            Err(error) => {
                let trouble = format!(
                    "it could not look at {}: {}",
                    short(&commit),
                    error.explained()
                );
                worker.note(self.trouble.insert(trouble));
                // A schedule tries again. Otherwise only a new commit does, not every move of a ref.
                self.last = Some(commit).filter(|_| profile.schedule.is_none());
            }
        }
        Ok(())
    }
}

impl Hold<'_> {
    pub fn split(&mut self) -> Result<Fate, Halt> {
        let (worker, profile) = (self.worker, self.worker.profile());
        let (engine, crew) = (&worker.engine, &worker.crew);
        if matches!(self.card.origin, Origin::Scout { .. }) {
            let reason =
                "a scout filed it, so no scout splits it; give it a label that a builder claims";
            return Ok(Fate::blocked(Sign::Blocked, reason.into()));
        }
        let attachment = self.sealed_card()?;
        let commit = engine.base_commit(&crew.real, &crew.environment)?;
        let suites = worker.at_site(|site| engine.suite_names(crew.actor, site, &commit))?;
        let checkout =
            engine.commit_trial(crew.actor, &crew.real, &commit, None, &crew.environment)?;
        let prompt = |nonce: &str, fault: Option<&str>| {
            let split = prompt::Split {
                attachment: &attachment,
                suites: &suites,
                nonce,
                fault,
            };
            split.text(profile)
        };
        let read = |stdout: &str, nonce: &str| answer::split(stdout, nonce, &suites);
        let split = self.consult(&checkout, prompt, read)?;
        if !self.is_held() {
            return Err(Error::Cancelled.into());
        }
        let (board, name, labels) = (&**worker.board, worker.name(), &profile.labels);
        let filed = crate::gates::file_split(board, &self.card, &split, name, labels)?;
        crew.report(Report::Filed(filed.created));
        let list = match profile.success {
            Success::Review => List::Review,
            Success::Done => List::Done,
        };
        Ok(Fate::success(Outcome::To(list), filed.summary))
    }
}
