//! What is done with a commit of the real repository, and needs no worktree.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_branch::{Checkout, Publication, Published, Record};
use belay_snapshot::{Id, Progress, Roots, Rules, Tracker};

use super::{RECORD, files_in, lend::lend};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::{Workspace, check_fit_for_steps},
};

pub struct Publishing<'a> {
    pub card: &'a str,
    pub branch: &'a str,
    pub head: &'a str,
    /// Plain text, like the body.
    pub title: &'a str,
    pub body: &'a str,
    pub remote: Option<&'a str>,
    pub forge: Option<&'a str>,
    pub environment: &'a [OsString],
}

/// What a checkout is compared with.
pub struct Against<'a> {
    pub base: &'a str,
    /// The files that it has as the base has them.
    pub is_put_back: &'a dyn Fn(&Path) -> bool,
}

fn alone<'a>(commit: &'a str, lent: &'a [PathBuf]) -> Checkout<'a> {
    Checkout {
        commit,
        branch: "belay",
        depth: 1,
        lent,
    }
}

impl Engine {
    /// Where a new branch would start, or why this workspace can have none.
    pub fn base_commit(&self, real: &Workspace, environment: &[OsString]) -> Result<String> {
        check_fit_for_steps(&real.dir, None, &self.locations)?;
        Ok(self.repository(real, environment)?.head()?)
    }

    /// All of a commit's files, whatever snapshots leave out otherwise. They have the present time, so
    /// that no build product passes for newer. The caller holds [`Engine::readers`].
    pub fn commit_snapshot(
        &self,
        _actor: Actor,
        real: &Workspace,
        commit: &str,
        environment: &[OsString],
    ) -> Result<(Id, Roots)> {
        let (_staging, files) = self.staged_files()?;
        (self.repository(real, environment)?).check_out(&alone(commit, &[]), &files)?;
        let quota = self.config()?.quota;
        let rules = Rules::new(&[], false, &[], quota).expect("there is no pattern to be wrong");
        let (on_disk, progress) = (Roots::new(files, None), Progress::default());
        let mut tracker = Tracker::new(self.store.clone(), on_disk, rules, None);
        Ok((
            tracker.snapshot(&[], &progress)?,
            Roots::new(real.dir.clone(), None),
        ))
    }

    /// A checkout for an agent to look at, which is deleted when it is dropped.
    pub fn commit_trial(
        &self,
        actor: Actor,
        real: &Workspace,
        commit: &str,
        against: Option<Against<'_>>,
        environment: &[OsString],
    ) -> Result<Arc<Workspace>> {
        let (dir, mut lent) = (self.scratch_place()?, self.lendable(actor, real)?);
        let trial = self.load_worktree(&real.dir, &dir, dir.clone());
        fs::create_dir_all(dir.join("files")).map_err(Error::io("create", &dir))?;
        let (repository, files) = (self.repository(real, environment)?, files_in(&dir));
        repository.check_out(&alone(commit, &lent), &files)?;
        if let Some(Against { base, is_put_back }) = against {
            repository.add_base(&files, base, is_put_back)?;
        }
        lend(&trial, &mut lent)?;
        Ok(trial)
    }

    pub fn commit_diff(
        &self,
        real: &Workspace,
        base: &str,
        head: &str,
        limit: usize,
        environment: &[OsString],
    ) -> Result<String> {
        Ok((self.repository(real, environment)?).diff(base, head, limit)?)
    }

    pub fn publish(
        &self,
        actor: Actor,
        real: &Workspace,
        it: &Publishing<'_>,
    ) -> Result<Published> {
        let record = Record::read(&self.place_of(real, it.card)?.join(RECORD)).ok();
        let (record, secrets) = (record.as_ref(), self.shown_secrets(&real.dir)?);
        let publication = Publication {
            branch: it.branch,
            head: it.head,
            base: record.map(|it| &*it.base),
            onto: record.and_then(|it| it.onto.as_deref()),
            title: &secrets.redact_str(it.title),
            body: &secrets.redact_str(it.body),
            remote: it.remote,
            forge: it.forge.unwrap_or_default().parse()?,
        };
        let repository = self.repository(real, it.environment)?;
        let audit = |name, detail| self.audit_card(actor, real, name, (it.card, detail));
        // A push cannot be taken back, so it is on record first.
        audit("publish_started", it.head)?;
        let published = repository.publish(&publication);
        let outcome = match &published {
            Ok(it) if it.pull_request.is_some() => "pull_request",
            Ok(it) if it.remote.is_some() => "pushed",
            Ok(_) => "no_remote",
            Err(_) => "failed",
        };
        audit("publish_finished", outcome)?;
        Ok(published?)
    }
}
