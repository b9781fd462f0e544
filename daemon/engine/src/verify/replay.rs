//! Running a recorded command again, on a fork of its own before-snapshot.

use std::{
    os::unix::ffi::OsStrExt,
    path::Path,
    time::{Duration, Instant},
};

use belay_journal::{
    now_ms,
    record::{self, End, Ending},
};
use belay_sandbox::{Control, Limit, Observer, Outcome, Running, Stream};
use belay_verify::{Cause, Check, Comparison, Finding, Run};
use parking_lot::Mutex;

use super::{Coverage, likeness, runs::Describer, unverified};
use crate::{
    config::Config,
    engine::Engine,
    error::Result,
    fork::{Job, Layering, LiveFork, Scraps},
    run::{Capture, Invocation, Remote, ending},
    workspace::{Step, Workspace},
};

/// A replay may have to build what the step found built, so it gets far longer than the step took.
pub(super) const TIME_FACTOR: u32 = 10;
pub(super) const EXTRA_TIME: Duration = Duration::from_secs(30);
const EXTRA_BUILD_TIME: Duration = Duration::from_secs(1800);

pub(super) struct Replayer<'a> {
    pub(super) engine: &'a Engine,
    pub(super) workspace: &'a Workspace,
    pub(super) config: &'a Config,
    pub(super) remote: &'a Remote,
    /// What the replays so far have left in `/tmp`.
    pub(super) tmp: Mutex<Scraps>,
}

impl Replayer<'_> {
    pub(super) fn replay(
        &self,
        step: &Step,
        run: &record::Run,
        end: &End,
        coverage: &mut Coverage,
    ) -> Result<Vec<Finding>> {
        let invocation = Invocation::load(&self.engine.store, run)?;
        self.replay_as(step, invocation, end, coverage, &|_, _| {})
    }

    /// `fit` puts the record and a replay, in that order, into the terms that they are compared in.
    pub(super) fn replay_as(
        &self,
        step: &Step,
        mut invocation: Invocation,
        end: &End,
        coverage: &mut Coverage,
        fit: &dyn Fn(&mut Run, &mut Run),
    ) -> Result<Vec<Finding>> {
        let (store, roots) = (&*self.engine.store, &step.roots);
        let argv: Vec<Vec<u8>> = invocation
            .argv
            .iter()
            .map(|word| word.as_bytes().into())
            .collect();
        let is_build = belay_verify::is_build(&argv);
        let patience = Some(patience(end, is_build));
        invocation.timeout = patience;
        // One that failed is compared by its errors, which may count the retries.
        if is_build && end.effects.network.is_some() && end.ending == Ending::Exited(0) {
            likeness::without_retries(&mut invocation);
        }
        if let Some(host) = self.engine.host()? {
            host.apply_floor(&mut invocation, roots.workspace())?;
        }
        coverage.wrote_outside += usize::from(invocation.profile.writes_outside());
        let stdin = end
            .effects
            .streams
            .iter()
            .find(|it| it.stream == record::Stream::Stdin);
        let stdin = stdin
            .map(|it| store.get(it.content))
            .transpose()?
            .unwrap_or_default();

        let describer = Describer::new(store, roots, end);
        let read = |digest: &[u8; 32]| describer.read(digest);
        let facts = Run {
            exit_code: end.ending.exit_code(),
            started_unix_ms: step.begin.unix_ms,
            duration_ms: end.duration_us / 1000,
            ..Run::default()
        };
        let mut recorded =
            describer.execution((step.begin.before, end.after), &end.effects.streams, facts)?;

        let mut forks = self.workspace.forks.lock();
        let borrowed = forks.borrowed(store, step.begin.before)?;
        let snapshot = match is_build && !borrowed.is_empty() {
            true => self.outdate_builds(step.begin.before)?,
            false => step.begin.before,
        };
        let layout = invocation.layout(&self.workspace.dir);
        let job = Job {
            engine: self.engine,
            key: &self.workspace.id,
            config: self.config,
            invocation: &invocation,
            roots,
            layout: &layout,
            snapshot,
            keep_tmp: false,
        };

        let (mut replays, changes) = (Vec::new(), recorded.run.changes.clone());
        let mut hit = end.effects.usage.iter().flat_map(|usage| &usage.hit);
        let mut obstructed = hit.any(|limit| limit != Limit::Cpus.name());
        let eased = likeness::with_a_fresh_index(&invocation);
        let tmp =
            likeness::uses_tmp(&invocation, roots.workspace()).then(|| self.tmp.lock().clone());
        let alike = Job {
            invocation: eased.as_ref().unwrap_or(&invocation),
            ..job
        };
        let mut attempts = vec![
            (alike, Layering::Overlay, tmp.clone()),
            (alike, Layering::Plain, tmp.clone()),
        ];
        // Either likeness can be the difference: `git config --list` shows one, and `gc` empties `/tmp`.
        if eased.is_some() || tmp.as_ref().is_some_and(|it| !it.is_empty()) {
            attempts.push((job, Layering::Plain, None));
        }
        for (job, layering, mut tmp) in attempts {
            let (started, started_unix_ms) = (Instant::now(), now_ms());
            let attend = &mut |running, _: &LiveFork<'_>| self.attend(running, &stdin);
            let forked = forks.run(&job, layering, tmp.as_mut(), attend)?;
            if let Some(tmp) = tmp {
                *self.tmp.lock() = tmp;
            }
            self.remote.check()?;
            let (outcome, capture) = forked.result;
            let ending = ending(&outcome.ending);
            obstructed |= outcome.usage.obstacle().is_some();
            if ending == Ending::TimedOut {
                let why = match invocation.timeout < patience {
                    true => "its replay took longer than this host allows a step, and was stopped",
                    false => "its replay took far longer than it did, and was stopped",
                };
                return Ok(vec![unverified(Check::Replay, Cause::Timeout, why)]);
            }
            let facts = Run {
                exit_code: ending.exit_code(),
                started_unix_ms,
                duration_ms: started.elapsed().as_millis() as u64,
                ..Run::default()
            };
            let mut replayed =
                describer.execution((snapshot, forked.after), &capture.save(store)?, facts)?;
            for dir in &describer.repositories_to_probe(&recorded, &replayed)? | &recorded.probed {
                self.probe(&mut forks, &job, &dir, &mut replayed)?;
                self.probe(&mut forks, &job, &dir, &mut recorded)?;
            }
            recorded.run.changes.clone_from(&changes);
            fit(&mut recorded.run, &mut replayed.run);
            if let Comparison::Same { by } =
                belay_verify::compare(&argv, &recorded.run, &replayed.run, &read)
            {
                coverage.matched(by);
                return Ok(Vec::new());
            }
            replays.push(replayed.run);
        }
        if obstructed {
            return Ok(vec![unverified(
                Check::Replay,
                Cause::Limit,
                "its replays differ from it, and it or they ran into the limit on memory or processes",
            )]);
        }

        Ok(belay_verify::explain_redacting(
            &argv,
            &recorded.run,
            &replays[0],
            replays.get(1),
            &self.circumstances(step, end, &invocation, &borrowed)?,
            &read,
            &*self.engine.shown_secrets(&self.workspace.dir)?,
        ))
    }

    pub(super) fn attend(
        &self,
        running: Running,
        stdin: &[u8],
    ) -> Result<(Outcome, Capture), belay_sandbox::Error> {
        self.remote.attach(running.control());
        let mut feeder = Feeder {
            control: running.control(),
            stdin: stdin.chunks(64 << 10),
            output: Capture::default(),
        };
        feeder.stdin_ready();
        let outcome = running.wait(&mut feeder)?;
        Ok((outcome, feeder.output))
    }
}

fn patience(end: &End, is_build: bool) -> Duration {
    let extra = match is_build {
        true => EXTRA_BUILD_TIME,
        false => EXTRA_TIME,
    };
    Duration::from_micros(end.duration_us) * TIME_FACTOR + extra
}

/// Plays the client's part in a replay.
struct Feeder<'a> {
    control: Control,
    stdin: std::slice::Chunks<'a, u8>,
    output: Capture,
}

impl Observer for Feeder<'_> {
    fn output(&mut self, stream: Stream, data: &[u8]) {
        self.output.output(stream, data);
    }

    fn stdin_ready(&mut self) {
        match self.stdin.next() {
            Some(chunk) => self.control.stdin(chunk.into()),
            None => self.control.close_stdin(),
        }
    }

    /// A fork's files are its own.
    fn unlink_shared(&mut self, _: &Path) -> bool {
        false
    }
}
