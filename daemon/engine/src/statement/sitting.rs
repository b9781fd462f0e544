//! One run of a suite on a fork that judges: one with a fresh HOME and caches, and with none of the
//! dependencies and build products that the agent wrote.

use std::{
    ffi::OsString,
    path::Path,
    time::{Duration, Instant},
};

use belay_sandbox::{DenialKind, Ending, Observer, Outcome, Stream};
use belay_snapshot::{Edits, Id};
use belay_suites::{Ended, Obstacle, Reports, Standing, Suite};
use belay_verify::{Cause, Roll};
use bstr::ByteSlice;

use super::{SuiteRun, exam::Exam, trust::CACHES};
use crate::{
    error::{Error, Result},
    fork::{Job, Layering},
    run::{Invocation, Request, ending},
};

/// For the output, and for the reports.
const STREAM_LIMIT: usize = 64 << 20;
const OUTPUT_KEPT: usize = 64 << 10;

/// A snapshot, with what is to be changed in it.
#[derive(Clone, Copy)]
pub(super) struct Sitting<'a> {
    pub(super) state: &'static str,
    pub(super) snapshot: Id,
    pub(super) edits: &'a Edits,
    /// Show the dependencies and products that the agent wrote.
    pub(super) lenient: bool,
    pub(super) test: Option<&'a str>,
}

pub struct Printed {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    /// The end of it.
    pub stderr: String,
}

impl Exam<'_> {
    pub(super) fn run(&self, suite: &Suite, sitting: Sitting<'_>) -> Result<SuiteRun> {
        let subject = &self.subject;
        let shown = self.trust.shown(sitting.lenient);
        let installs = belay_suites::installs(&self.last, suite, &shown);
        let caches = shown
            .iter()
            .flat_map(|dir| CACHES.map(|name| format!("{dir}/{name}")));
        let argv = belay_suites::argv(suite, &caches.collect::<Vec<_>>(), &installs, sitting.test);
        let (outcome, streams, duration) = self.sit(&self.invocation, argv, sitting)?;

        let reports = Reports::parse(&streams.reports);
        let mut tests = Roll::read(
            &reports.runners,
            &streams.output,
            &subject.workspace.dir.to_string_lossy(),
        );
        sitting.test.inspect(|name| tests.narrow(name));
        let refused = outcome
            .denials
            .iter()
            .find(|it| it.kind == DenialKind::Network && !it.routine);
        let ended = Ended {
            exit_code: ending(&outcome.ending).exit_code(),
            roll: &tests,
            output: &streams.output,
            refused: refused.map(|it| it.target.to_string_lossy().into()),
            narrowed: sitting.test.is_some(),
        };
        let result = match self.obstacle(&outcome, &streams) {
            Some(obstacle) => Standing::NotRun(obstacle),
            None => Standing::of(suite, &ended, &self.modules),
        };
        Ok(SuiteRun {
            suite: suite.clone(),
            state: sitting.state,
            result,
            output: streams.end(&tests),
            tests,
            duration,
            reinstalled: reports.prepared && !installs.is_empty(),
        })
    }

    /// Runs a program other than a suite, such as a scanner, on `snapshot`. `adjust` gives it its
    /// own profile, grants and time limit.
    pub fn run_program(
        &self,
        argv: &[String],
        snapshot: Id,
        adjust: impl FnOnce(&mut Request),
    ) -> Result<Result<Printed, Obstacle>> {
        let mut request = self.subject.request(self.engine)?;
        adjust(&mut request);
        let (_, invocation) = self.engine.prepare(&request, &self.subject.workspace.dir)?;
        let sitting = Sitting {
            state: "",
            snapshot,
            edits: &Edits::new(),
            lenient: false,
            test: None,
        };
        let (outcome, streams, _) = self.sit(&invocation, argv.into(), sitting)?;
        if outcome.ending == Ending::TimedOut {
            let limit = belay_settings::Duration(invocation.timeout.unwrap_or_default());
            let message = format!("it took longer than {limit}; raise its `time`");
            return Ok(Err(Obstacle::new(Cause::Timeout, message)));
        }
        // Its exit code is not a verdict, so it does not matter whether it could write.
        let obstacle = self.obstacle(&outcome, &streams);
        Ok(
            match obstacle.filter(|it| it.cause != Cause::ReplayFailed) {
                Some(obstacle) => Err(obstacle),
                None => Ok(Printed {
                    exit_code: ending(&outcome.ending).exit_code(),
                    stderr: streams.end(&Roll::default()),
                    stdout: streams.reports,
                }),
            },
        )
    }

    fn sit(
        &self,
        invocation: &Invocation,
        argv: Vec<String>,
        sitting: Sitting<'_>,
    ) -> Result<(Outcome, Streams, Duration)> {
        let (store, subject) = (&*self.engine.store, &self.subject);
        let mut forks = self.forks.lock();
        let mut edits = sitting.edits.clone();
        (self.trust).apply(
            &mut edits,
            forks.borrowed(store, sitting.snapshot)?,
            sitting.lenient,
        );

        let invocation = Invocation {
            argv: argv.into_iter().map(OsString::from).collect(),
            ..invocation.clone()
        };
        let job = Job {
            engine: self.engine,
            // No step ever runs under this key, so its HOME and caches hold nothing of any step's.
            key: &format!("{}-judge", subject.workspace.id),
            config: &self.layers.config,
            invocation: &invocation,
            roots: subject.roots,
            layout: &invocation.layout(&subject.workspace.dir),
            snapshot: store.edit(sitting.snapshot, &edits)?,
            keep_tmp: false,
        };
        let started = Instant::now();
        let mut attempt = |layering| {
            let forked = forks.run(&job, layering, None, &mut |running, _| {
                subject.remote.attach(running.control());
                let mut streams = Streams::default();
                Ok((running.wait(&mut streams)?, streams))
            });
            subject.remote.check()?;
            Ok::<_, Error>(forked?.result)
        };
        let (mut outcome, mut streams) = attempt(Layering::Overlay)?;
        // An overlay cannot rename a directory.
        let says = |text: &[u8]| {
            ["ross-device", "EXDEV"]
                .iter()
                .any(|it| text.contains_str(it))
        };
        if outcome.ending != Ending::Exited(0) && (says(&streams.output) || says(&streams.reports))
        {
            (outcome, streams) = attempt(Layering::Plain)?;
        }
        Ok((outcome, streams, started.elapsed()))
    }

    fn obstacle(&self, outcome: &Outcome, streams: &Streams) -> Option<Obstacle> {
        let (cause, message) = match &outcome.ending {
            Ending::TimedOut => {
                let limit = belay_settings::Duration(self.invocation.timeout.unwrap_or_default());
                (Cause::Timeout, format!("it took longer than {limit}; raise `timeout` under [tests]"))
            }
            Ending::Killed => (Cause::Interrupted, "it was cut off; verify again".into()),
            Ending::Signaled(_) if self.engine.activity.is_stopping() => (Cause::Interrupted, "the daemon was stopped; verify again".into()),
            Ending::NotStarted { message, .. } => (Cause::MissingRunner, message.clone()),
            _ if streams.overflowed => (Cause::Truncated, format!("it printed more than {} MiB; make it quieter", STREAM_LIMIT >> 20)),
            Ending::Exited(0) => return None,
            _ if !self.invocation.profile.writes_workspace() => (Cause::ReplayFailed, "it did not pass, and the profile keeps it from writing to its fork; configure one that may".into()),
            _ => {
                let limit = outcome.usage.obstacle()?.name();
                (Cause::Limit, format!("it ran into the limit on {limit}; raise that under [sandbox]"))
            }
        };
        Some(Obstacle::new(cause, message))
    }
}

#[derive(Default)]
struct Streams {
    reports: Vec<u8>,
    output: Vec<u8>,
    overflowed: bool,
}

impl Streams {
    /// The last whole lines of the output, since part of a secret would not be redacted; or, from a
    /// runner that wrote only its report, the first failure.
    fn end(&self, tests: &Roll) -> String {
        let tail = match self.output.len().checked_sub(OUTPUT_KEPT) {
            Some(cut) => {
                self.output[cut..]
                    .split_once_str("\n")
                    .unwrap_or_default()
                    .1
            }
            None => &self.output,
        };
        let failure = tests.failures().next().map(|(_, test)| &test.message);
        let failure = failure.filter(|it| {
            it.lines().any(|line| !tail.contains_str(line.trim())) && tail.lines().count() < 8
        });
        tail.to_str_lossy().into_owned() + failure.map_or("", String::as_str)
    }
}

impl Observer for Streams {
    fn output(&mut self, stream: Stream, data: &[u8]) {
        let kept = if stream == Stream::Stdout {
            &mut self.reports
        } else {
            &mut self.output
        };
        self.overflowed |= kept.len() + data.len() > STREAM_LIMIT;
        if !self.overflowed {
            kept.extend_from_slice(data);
        }
    }

    fn stdin_ready(&mut self) {}

    /// A fork's files are its own.
    fn unlink_shared(&mut self, _: &Path) -> bool {
        false
    }
}
