//! Attending a command while it runs, and turning what it did into a record.

use std::path::Path;

use belay_journal::{
    Raw,
    record::{Denial, Effects, Ending},
};
use belay_sandbox::{DenialKind, Observer, Outcome, Running, Stream, Writes};
use belay_snapshot::{Roots, Store};
use bstr::BString;

use super::{Capture, Client, Runner};
use crate::error::Result;

pub(super) struct Watched {
    pub(super) outcome: Outcome,
    stdin: Capture,
    output: Capture,
    disturbed: bool,
}

struct Watcher<'a> {
    runner: &'a Runner<'a>,
    client: &'a mut dyn Client,
    output: Capture,
}

impl Runner<'_> {
    pub(super) fn watch(
        &self,
        running: Running,
        client: &mut dyn Client,
    ) -> Result<Watched, belay_sandbox::Error> {
        self.remote.attach(running.control());
        let mut watcher = Watcher {
            runner: self,
            client,
            output: Capture::default(),
        };
        let outcome = running.wait(&mut watcher)?;
        let (mut stdin, disturbed) = self.remote.detach();
        if !self
            .invocation
            .stdio
            .terminal
            .is_some_and(|terminal| terminal.stdin)
        {
            stdin.cut(outcome.stdin_consumed);
        }
        Ok(Watched {
            outcome,
            stdin,
            output: watcher.output,
            disturbed,
        })
    }
}

impl Observer for Watcher<'_> {
    fn output(&mut self, stream: Stream, data: &[u8]) {
        self.output.output(stream, data);
        self.client.output(stream, data);
    }

    fn stdin_ready(&mut self) {
        self.runner.remote.stdin_taken();
        self.client.stdin_ready();
    }

    fn unlink_shared(&mut self, path: &Path) -> bool {
        let Runner {
            engine,
            workspace,
            actor,
            ..
        } = *self.runner;
        let unlink = || workspace.lock(engine, actor)?.unlink_shared(path);
        unlink().unwrap_or_else(|error| {
            self.client.warn(error.to_string());
            false
        })
    }
}

impl Watched {
    pub(super) fn effects(&self, store: &Store) -> Result<Effects> {
        Ok(Effects {
            streams: [self.stdin.save(store)?, self.output.save(store)?].concat(),
            disturbed: self.disturbed,
            ..effects(&self.outcome)
        })
    }
}

pub fn effects(outcome: &Outcome) -> Effects {
    let mut notes = outcome.notes.clone();
    if let belay_sandbox::Ending::NotStarted { message, .. } = &outcome.ending {
        notes.push(message.clone());
    }
    Effects {
        denials: outcome.denials.iter().map(denial).collect(),
        notes,
        usage: Some(super::usage::record(outcome).into()),
        ..Effects::default()
    }
}

pub fn denial(denial: &belay_sandbox::Denial) -> Denial {
    Denial {
        kind: match denial.kind {
            DenialKind::Write => "write",
            DenialKind::Socket => "socket",
            DenialKind::Network => "network",
        }
        .into(),
        target: Raw::from_os(&denial.target),
        remedy: denial.remedy.clone(),
        routine: denial.routine,
    }
}

pub fn ending(ending: &belay_sandbox::Ending) -> Ending {
    match *ending {
        belay_sandbox::Ending::Exited(code) => Ending::Exited(code),
        belay_sandbox::Ending::Signaled(signal) => Ending::Signaled(signal),
        belay_sandbox::Ending::TimedOut => Ending::TimedOut,
        belay_sandbox::Ending::Killed => Ending::Interrupted,
        belay_sandbox::Ending::NotStarted { code, .. } => Ending::NotStarted(code),
    }
}

/// A step's write calls, in tree paths.
pub struct Touched<'a> {
    writes: &'a Writes,
    roots: &'a Roots,
    pub paths: Vec<BString>,
}

impl<'a> Touched<'a> {
    pub fn new(writes: &'a Writes, roots: &'a Roots) -> Self {
        let paths = writes
            .paths()
            .filter_map(|path| roots.tree_path(path))
            .collect();
        Self {
            writes,
            roots,
            paths,
        }
    }

    pub fn explains(&self, tree_path: &[u8]) -> bool {
        self.roots
            .absolute(tree_path)
            .is_some_and(|path| self.writes.explains(&path))
    }
}

/// For a command of which only the ending matters.
#[cfg(target_os = "linux")]
pub struct Deaf;

#[cfg(target_os = "linux")]
impl Observer for Deaf {
    fn output(&mut self, _: Stream, _: &[u8]) {}

    fn stdin_ready(&mut self) {}

    fn unlink_shared(&mut self, _: &Path) -> bool {
        false
    }
}
