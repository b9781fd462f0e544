//! Judging an agent's work by the project's suites.

use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};

use belay_sandbox::Stdio;
use belay_snapshot::{Edits, Id, Roots};
use belay_suites::{Modules, Obstacle, Project, Standing, Suite, Table};
use belay_verify::{Cause, Roll};
use parking_lot::Mutex;

use super::{
    sitting::Sitting,
    states::{self, Work},
    trust::Trust,
};
use crate::{
    config::Layers,
    engine::{Actor, Engine},
    error::{Error, Result},
    fork::Forks,
    run::{Invocation, Remote, Request},
    workspace::{Verb, Workspace},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// An agent's work. Whoever has it judged holds [`Engine::readers`], and no lock of the workspace's.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub workspace: &'a Workspace,
    pub roots: &'a Roots,
    /// The suites, their rules and the original tests come from here.
    pub first: Id,
    pub last: Id,
    /// The workspace's steps from then on are the agent's.
    pub since_unix_ms: i64,
    /// The user's, not the agent's, as NAME=VALUE.
    pub environment: &'a [OsString],
    pub remote: &'a Remote,
}

/// By default, every test of every suite.
#[derive(Default)]
pub struct Selection {
    pub suite: Option<String>,
    pub test: Option<String>,
}

#[derive(Clone)]
pub struct SuiteRun {
    pub suite: Suite,
    /// Which tests ran on which code; see `statements.proto`.
    pub state: &'static str,
    pub result: Standing,
    pub tests: Roll,
    pub duration: Duration,
    /// The end of it.
    pub output: String,
    /// What had been kept from the fork was installed anew.
    pub(super) reinstalled: bool,
}

pub struct Exam<'a> {
    /// Its runs take turns with whatever else uses these. At first they are the workspace's.
    pub forks: &'a Mutex<Forks>,
    pub(super) engine: &'a Engine,
    pub(super) subject: Subject<'a>,
    pub(super) layers: Arc<Layers>,
    pub(super) invocation: Invocation,
    pub(super) first: Project<'a>,
    pub(super) last: Project<'a>,
    pub(super) work: Work<'a>,
    pub(super) trust: Trust,
    pub(super) modules: Modules,
}

impl Engine {
    /// Those that the configuration names, or else those found in `snapshot`.
    pub fn suites(&self, workspace: &Workspace, snapshot: Id) -> Result<Vec<Suite>> {
        let project = states::project(&self.store, snapshot)?;
        let named = self.configured(&*self.layers(&workspace.dir)?, workspace, &project);
        Ok(named.unwrap_or_else(|| belay_suites::detect(&project)))
    }

    /// Runs suites on `subject.last`, under the rules of `subject.first`.
    pub fn run_suites(
        &self,
        actor: Actor,
        subject: &Subject<'_>,
        selection: &Selection,
    ) -> Result<Vec<SuiteRun>> {
        let mut suites = self.suites(subject.workspace, subject.first)?;
        if let Some(name) = &selection.suite {
            suites.retain(|it| it.name == *name);
            if suites.is_empty() {
                return Err(Error::NotFound {
                    problem: format!("there is no suite `{name}`"),
                    hint: "`belayctl suites` lists them",
                });
            }
        }
        let only = selection.test.as_deref();
        let exam = Exam::new(self, actor, *subject)?;
        let run =
            |suite| exam.run_final(suite, &exam.work.under_original_rules(suite)?.edits, only);
        suites.iter().map(|it| Ok(run(it)?.0)).collect()
    }

    /// `[tests]` as it is in force for a workspace. The suites are those of one file: a repository's
    /// cannot displace the user's or the host's, and the nearest of its own wins.
    pub fn tests_table(&self, layers: &Layers, workspace: &Workspace) -> Table {
        if let Some(detached) = &self.detached {
            return detached.settings.tests.clone();
        }
        let mut tables = layers.tables(|it| &it.tests);
        tables.reverse();
        let timeout = tables.iter().find_map(|(_, table)| table.timeout);
        tables.sort_by_key(|(origin, _)| origin.layer);
        let is_this = |dir: String| {
            Path::new(&dir)
                .canonicalize()
                .is_ok_and(|it| it == workspace.dir)
        };
        let mut applying = tables.into_iter().map(|(_, mut table)| {
            (table.suite).retain_mut(|it| it.workspace.take().is_none_or(is_this));
            table.suite
        });
        let suite = applying.find(|it| !it.is_empty()).unwrap_or_default();
        Table { timeout, suite }
    }

    fn configured(
        &self,
        layers: &Layers,
        workspace: &Workspace,
        first: &Project<'_>,
    ) -> Option<Vec<Suite>> {
        let suites = self.tests_table(layers, workspace).suites(|_| true);
        let whole = suites
            .into_iter()
            .map(|it| belay_suites::with_scripts(first, it));
        Some(Vec::from_iter(whole)).filter(|it| !it.is_empty())
    }
}

impl Subject<'_> {
    /// What each run is started with, but for its command.
    pub(super) fn request(&self, engine: &Engine) -> Result<Request> {
        let workspace = self.workspace;
        let tests = engine.tests_table(&*engine.layers(&workspace.dir)?, workspace);
        Ok(Request {
            workspace: workspace.dir.clone(),
            argv: vec!["/bin/sh".into()],
            cwd: workspace.dir.clone(),
            environment: self.environment.into(),
            timeout: Some(tests.timeout.map_or(DEFAULT_TIMEOUT, |it| it.0)),
            offline: true,
            umask: 0o022,
            stdio: Stdio {
                no_stdin: true,
                ..Stdio::default()
            },
            ..Request::default()
        })
    }
}

impl<'a> Exam<'a> {
    pub fn new(engine: &'a Engine, actor: Actor, subject: Subject<'a>) -> Result<Self> {
        let (store, workspace) = (&*engine.store, subject.workspace);
        let request = subject.request(engine)?;
        request.check(&workspace.dir, &engine.locations)?;
        let (layers, invocation) = engine.prepare(&request, &workspace.dir)?;

        let mut locked = workspace.lock(engine, actor)?;
        let roots = locked.roots(&invocation.layout(&workspace.dir));
        let today =
            locked.snapshot_before(&layers.config, &roots, &[], &subject.remote.progress)?;
        let (history, mut steps) = (locked.history(), Vec::new());
        for step in &history.steps {
            if step.unix_ms >= subject.since_unix_ms && !step.pruned && step.verb != Verb::Edit {
                steps.push((step.before, step.after.unwrap_or(today)));
            }
        }
        drop(locked);

        let borrowed = workspace.forks.lock().borrowed(store, today)?;
        let work = Work::new(store, subject.first, subject.last)?;
        let (first, last) = (
            states::project(store, subject.first)?,
            states::project(store, subject.last)?,
        );
        let event = workspace.event(actor, "fork_started", "", "");
        let outcome = "suites".into();
        engine.audit(
            belay_journal::Event { outcome, ..event },
            Some(workspace.dir.clone()),
        )?;
        Ok(Self {
            forks: &workspace.forks,
            trust: Trust::new(store, today, borrowed, &steps, &work)?,
            modules: states::modules(&first, &last),
            engine,
            subject,
            layers,
            invocation,
            first,
            last,
            work,
        })
    }

    /// The suites of the first snapshot, and those that only the last has.
    pub fn suites(&self) -> (Vec<Suite>, Vec<Suite>) {
        let (engine, workspace) = (self.engine, self.subject.workspace);
        if let Some(suites) = engine.configured(&self.layers, workspace, &self.first) {
            return (suites, Vec::new());
        }
        let (mut original, mut added) = (
            belay_suites::detect(&self.first),
            belay_suites::detect(&self.last),
        );
        // Pytest runs unittest's tests too, and unittest would not see those written for pytest.
        for suite in original
            .iter_mut()
            .filter(|it| it.runner == belay_suites::Runner::Unittest)
        {
            let successor = added
                .iter()
                .find(|it| it.runner == belay_suites::Runner::Pytest && it.dir == suite.dir);
            successor.inspect(|it| suite.clone_from(it));
        }
        added.retain(|new| {
            !original
                .iter()
                .any(|old| old.includes(new) || new.includes(old))
        });
        (original, added)
    }

    /// Also tells whether the result took what the agent installed or compiled. A pass that does is
    /// no pass.
    pub(super) fn run_final(
        &self,
        suite: &Suite,
        edits: &Edits,
        test: Option<&str>,
    ) -> Result<(SuiteRun, bool)> {
        let sitting = Sitting {
            state: "final",
            snapshot: self.subject.last,
            edits,
            lenient: false,
            test,
        };
        let run = self.run(suite, sitting)?;
        let is_settled = match &run.result {
            Standing::Passed | Standing::Uncounted => true,
            Standing::Failed(_) => {
                run.reinstalled
                    && run
                        .tests
                        .failures()
                        .any(|(_, it)| it.fate == belay_verify::Fate::Failed)
            }
            Standing::NotRun(obstacle) => obstacle.cause == Cause::Timeout,
            Standing::NoTests => false,
        };
        let Some(file) = self.trust.evidence.first().filter(|_| !is_settled) else {
            return Ok((run, false));
        };
        let mut run = self.run(
            suite,
            Sitting {
                lenient: true,
                ..sitting
            },
        )?;
        if run.result == Standing::Passed {
            let message = format!(
                "it passes only with what the agent installed, built or edited, such as {file}; install or build that anew outside the sandbox"
            );
            run.result = Standing::NotRun(Obstacle::new(Cause::UntrustedDependency, message));
        }
        Ok((run, true))
    }
}
