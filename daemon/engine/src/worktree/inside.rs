//! Running git in a worktree: in a sandbox, since an agent wrote its configuration.

use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};

use belay_branch::{PACK_LIMIT, Record, Repository, inside, text};
use belay_sandbox::{Control, Ending, Observer, Spec, Stdio, Stream};

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    guard::Guard,
    run::{Confinement, Remote, Request},
    workspace::Workspace,
};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const COMPLAINT_LIMIT: usize = 64 << 10;

pub(super) struct Errand<'a> {
    pub argv: Vec<OsString>,
    pub profile: &'a str,
    pub repository: &'a Repository,
    pub environment: &'a [OsString],
}

pub(super) enum Answer {
    /// Cut just past [`PACK_LIMIT`].
    Printed(Vec<u8>),
    /// The worktree's `.git` is gone or damaged.
    Broken,
    Failed(String),
}

impl Engine {
    /// It is no step: no agent asked for it, and policy has no say in it.
    pub(super) fn run_inside(
        &self,
        actor: Actor,
        worktree: &Workspace,
        errand: Errand<'_>,
    ) -> Result<(Answer, Guard)> {
        let remote = Arc::new(Remote::default());
        let _active = self.activity.enter(&remote)?;
        let request = Request {
            workspace: worktree.dir.clone(),
            argv: errand.argv,
            cwd: worktree.dir.clone(),
            environment: errand.environment.into(),
            profile: errand.profile.into(),
            timeout: Some(TIMEOUT),
            offline: true,
            umask: 0o022,
            stdio: Stdio {
                no_stdin: true,
                ..Stdio::default()
            },
            ..Request::default()
        };
        request.check(&worktree.dir, &self.locations)?;
        let (layers, mut invocation) = self.prepare(&request, &worktree.dir)?;
        // What this leaves is not judged, so it must run nothing of the agent's.
        let path = errand.repository.path().to_string_lossy().into();
        invocation.set_variables(vec![("PATH".into(), path)]);
        (invocation.env).retain(|(name, _)| name != "LD_LIBRARY_PATH");

        // This also quarantines what an agent that was cut off has planted.
        let (mut locked, layout) = (
            worktree.lock(self, actor)?,
            invocation.layout(&worktree.dir),
        );
        let roots = locked.roots(&layout);
        let now = locked.snapshot_before(&layers.config, &roots, &[], &remote.progress)?;
        let (survey, profile) = (&mut locked.state.survey, &invocation.profile);
        let confinement = Confinement::new(&self.store, survey, now, &roots, &layout, profile)?;
        drop(locked);

        // No step runs under this key, so its HOME holds nothing of an agent's.
        let (key, dirs, view) = (
            format!("{}-judge", worktree.id),
            roots.dirs(),
            worktree.view()?,
        );
        let running = self.sandboxes.start(&Spec {
            fork: view.as_ref(),
            // Git would take a hidden file for an emptied one.
            hide: &[],
            ..confinement.apply(invocation.spec(&key, &dirs))
        })?;
        remote.attach(running.control());
        let mut streams = Streams {
            control: running.control(),
            printed: Vec::new(),
            complaint: Vec::new(),
        };
        let answer = match running.wait(&mut streams)?.ending {
            _ if streams.printed.len() > PACK_LIMIT => Answer::Printed(streams.printed),
            Ending::Exited(0) => Answer::Printed(streams.printed),
            _ if self.activity.is_stopping() => return Err(Error::Stopping),
            Ending::Exited(inside::BROKEN) => Answer::Broken,
            Ending::TimedOut => Answer::Failed("it took too long".into()),
            Ending::NotStarted { message, .. } => Answer::Failed(message),
            _ => Answer::Failed(text::complaint(&streams.complaint)),
        };
        Ok((answer, confinement.guard))
    }

    /// What would be lost with the worktree's files, in words. What cannot be read counts.
    pub(super) fn unsaved(
        &self,
        actor: Actor,
        worktree: &Workspace,
        record: &Record,
        repository: &Repository,
        environment: &[OsString],
    ) -> Result<Option<String>> {
        if (worktree.trial.iter()).any(|it| !it.on_disk.workspace().exists()) {
            return Ok(None);
        }
        let errand = Errand {
            argv: inside::unsaved(&record.head),
            profile: "",
            repository,
            environment,
        };
        Ok(match self.run_inside(actor, worktree, errand)?.0 {
            Answer::Printed(it) => Some(text::complaint(&it)).filter(|it| !it.is_empty()),
            Answer::Broken => Some("a damaged repository".into()),
            Answer::Failed(why) => Some(format!("files that git cannot read: {why}")),
        })
    }
}

struct Streams {
    control: Control,
    printed: Vec<u8>,
    complaint: Vec<u8>,
}

impl Observer for Streams {
    fn output(&mut self, stream: Stream, data: &[u8]) {
        match stream {
            Stream::Stdout if self.printed.len() > PACK_LIMIT => self.control.kill(),
            Stream::Stdout => self.printed.extend_from_slice(data),
            _ if self.complaint.len() < COMPLAINT_LIMIT => self.complaint.extend_from_slice(data),
            _ => {}
        }
    }

    fn stdin_ready(&mut self) {}

    fn unlink_shared(&mut self, _: &Path) -> bool {
        false
    }
}
