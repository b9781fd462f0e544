//! Asking git what a repository holds.

use belay_sandbox::Stdio;

use super::{replay::Replayer, runs::Execution};
use crate::{
    error::Result,
    fork::{Forks, Job, Layering},
    run::Invocation,
};

impl Replayer<'_> {
    /// Git runs on a fork of what the execution left.
    pub(super) fn probe(
        &self,
        forks: &mut Forks,
        job: &Job<'_>,
        dir: &[u8],
        execution: &mut Execution,
    ) -> Result<()> {
        if !execution.probed.insert(dir.into()) {
            return Ok(());
        }
        let git_dir = job.roots.absolute(dir).unwrap_or_default();
        let invocation = Invocation {
            argv: vec![
                "/bin/sh".into(),
                "-c".into(),
                belay_verify::GIT_PROBE.into(),
                "sh".into(),
                git_dir.into(),
            ],
            cwd: job.roots.workspace().into(),
            stdio: Stdio {
                no_stdin: true,
                ..Stdio::default()
            },
            ..job.invocation.clone()
        };
        let job = Job {
            invocation: &invocation,
            snapshot: execution.after,
            ..*job
        };
        let (_, capture) = forks
            .run(&job, Layering::Overlay, None, &mut |running, _| {
                self.attend(running, &[])
            })?
            .result;
        execution
            .run
            .git
            .insert(job.roots.relative(dir).into(), capture.into_stdout());
        Ok(())
    }
}
