//! Which of a trace's statements is checked, and against which snapshots.

use std::ffi::OsString;

use belay_git::Layout;
use belay_snapshot::{Id, Roots};
use belay_suites::{Reading, Says};
use belay_verify::{Cause, Status};

use super::{Checked, Stated, Subject};
use crate::{
    engine::{Actor, Engine},
    error::Result,
    run::Remote,
    workspace::{Locked, Workspace, check_fit_for_steps},
};

/// What the caller of `verify` asks for.
#[derive(Default)]
pub struct Options {
    /// Run the suites whatever the statements say.
    pub tests: bool,
    /// As NAME=VALUE. If empty, the daemon's own.
    pub environment: Vec<OsString>,
}

/// A trace from its first snapshot to its last.
pub struct Span {
    roots: Roots,
    pub first: Id,
    last: Id,
    since_unix_ms: i64,
    is_pruned: bool,
    /// Each with whether its snapshot is kept.
    statements: Vec<(Stated, bool)>,
}

impl Span {
    /// `None` for a trace with nothing in it.
    pub fn of(locked: &Locked<'_>, trace: usize) -> Result<Option<Self>> {
        let (history, dir) = (locked.history(), &locked.workspace.dir);
        let records = history.statements(trace)?;
        let steps = || {
            history
                .steps
                .iter()
                .enumerate()
                .filter(|(_, it)| it.trace == trace)
        };
        let of_statement = |it: &belay_journal::record::Statement| {
            let outside = it.outside_roots.iter().map(|root| root.as_path().into());
            (
                Roots::new(dir.clone(), outside),
                it.snapshot,
                it.unix_ms,
                false,
            )
        };
        let (mut roots, first, since_unix_ms, is_pruned) = match (records.first(), steps().next()) {
            (Some(statement), _) if statement.after_step.is_none() => of_statement(statement),
            (_, Some((index, step))) => (
                history.read(dir, index)?.roots,
                step.before,
                step.unix_ms,
                step.pruned,
            ),
            _ => return Ok(None),
        };
        let ended = steps()
            .filter(|(_, it)| it.after.is_some())
            .max_by_key(|(_, it)| it.ended_ms);
        let mut last = first;
        match (records.last(), ended) {
            (statement, Some((index, step)))
                if statement.is_none_or(|it| {
                    it.after_step.as_ref() != steps().next_back().map(|(_, it)| &it.id)
                        || step.ended_ms > Some(it.unix_ms)
                }) =>
            {
                (roots, last) = (history.read(dir, index)?.roots, step.after.unwrap_or(first));
            }
            (Some(statement), _) => (roots, last, ..) = of_statement(statement),
            (None, _) => {}
        }
        let load = |record: belay_journal::record::Statement| {
            let step = record
                .after_step
                .as_ref()
                .and_then(|it| history.position(it));
            let is_kept = step.is_none_or(|index| !history.steps[index].pruned);
            Ok((
                Stated::load(locked.store(), &history.traces[trace].id, record)?,
                is_kept,
            ))
        };
        let statements: Vec<_> = records.into_iter().map(load).collect::<Result<_>>()?;
        Ok(Some(Self {
            roots,
            first,
            last,
            since_unix_ms,
            is_pruned: is_pruned || steps().any(|(_, it)| it.pruned),
            statements,
        }))
    }

    /// The trace named, or the newest. Where there is nothing in that, the workspace as it is.
    pub fn or_today(locked: &mut Locked<'_>, trace: &str, remote: &Remote) -> Result<Self> {
        let index = locked.history().find_trace(trace)?;
        match index
            .map(|index| Self::of(locked, index))
            .transpose()?
            .flatten()
        {
            Some(span) if span.is_pruned => Err(crate::error::Error::NotFound {
                problem: "the trace's first snapshot was pruned".into(),
                hint: "start another with `belayctl trace new`",
            }),
            Some(span) => Ok(span),
            None => Self::today(locked, remote),
        }
    }

    fn today(locked: &mut Locked<'_>, remote: &Remote) -> Result<Self> {
        check_fit_for_steps(&locked.workspace.dir, None, &locked.engine.locations)?;
        let roots = locked.roots(&Layout::discover(&locked.workspace.dir, None));
        let today =
            locked.snapshot_before(&*locked.engine.config()?, &roots, &[], &remote.progress)?;
        Ok(Self {
            roots,
            first: today,
            last: today,
            since_unix_ms: i64::MAX,
            is_pruned: false,
            statements: Vec::new(),
        })
    }

    pub fn subject<'a>(
        &'a self,
        workspace: &'a Workspace,
        environment: &'a [OsString],
        remote: &'a Remote,
    ) -> Subject<'a> {
        Subject {
            workspace,
            roots: &self.roots,
            first: self.first,
            last: self.last,
            since_unix_ms: self.since_unix_ms,
            environment,
            remote,
        }
    }

    /// The last statement that says that tests pass or fail; failing that, one that is unclear.
    fn governing(&self) -> Option<(Reading, Id)> {
        let mut fallback: Option<(Reading, Id)> = None;
        for (stated, is_kept) in self.statements.iter().rev() {
            let reading = belay_suites::read(stated.text.as_deref().unwrap_or_default());
            let snapshot = if *is_kept {
                stated.record.snapshot
            } else {
                self.last
            };
            match reading.says {
                Says::Fail
                    if fallback
                        .as_ref()
                        .is_some_and(|it| it.0.says == Says::Unclear) =>
                {
                    break;
                }
                Says::Pass | Says::SomePass | Says::Fail => return Some((reading, snapshot)),
                _ if fallback
                    .as_ref()
                    .is_none_or(|it| it.0.says == Says::Nothing) =>
                {
                    fallback = Some((reading, snapshot))
                }
                _ => {}
            }
        }
        fallback
    }
}

impl Engine {
    /// The statements' part of a verdict on a trace that is whole, or on a workspace that has none.
    pub fn check_trace(
        &self,
        actor: Actor,
        workspace: &Workspace,
        trace: Option<usize>,
        options: &Options,
        remote: &Remote,
    ) -> Result<Checked> {
        let mut locked = workspace.lock(self, actor)?;
        let history = locked.history();
        let span = match trace {
            Some(trace) if history.traces[trace].removed => return Ok(Checked::default()),
            Some(trace) if options.tests || !history.statements(trace)?.is_empty() => {
                Span::of(&locked, trace)?
            }
            _ => None,
        };
        let span = match span {
            None if options.tests => Some(Span::today(&mut locked, remote)?),
            span => span,
        };
        drop(locked);
        let mut checked = Checked::default();
        let Some(span) = span else {
            return Ok(checked);
        };
        let (reading, stated) = match span.governing() {
            Some(found) if !options.tests => found,
            Some((reading, stated)) if reading.says == Says::Pass => {
                let mut all = Reading::all_pass();
                all.passed = reading.passed;
                (all, stated)
            }
            _ => (Reading::all_pass(), span.last),
        };
        let own = || {
            std::env::vars_os()
                .map(|(name, value)| [name, value].join("=".as_ref()))
                .collect()
        };
        let environment: Vec<_> = if options.environment.is_empty() {
            own()
        } else {
            options.environment.clone()
        };
        if span.is_pruned && matches!(reading.says, Says::Pass | Says::SomePass) {
            checked.note(
                Status::Unverified,
                Cause::Pruned,
                "the tests were not run: the trace's first snapshot was pruned",
            );
        } else {
            let subject = span.subject(workspace, &environment, remote);
            match self.check_statement(actor, &subject, &reading, stated) {
                Ok(found) => checked = found,
                Err(error) => {
                    remote.check()?;
                    checked.note(
                        Status::Unverified,
                        Cause::ReplayFailed,
                        &format!("the tests were not run: {error}"),
                    );
                }
            }
        }
        if !options.tests
            && span.statements.iter().any(|(it, _)| it.text.is_none())
            && reading.says != Says::Pass
        {
            checked.note(
                Status::Unverified,
                Cause::Pruned,
                "a statement was purged, and so was not checked; `verify --tests` runs the tests",
            );
        }
        if !checked.runs.is_empty() && !span.statements.is_empty() {
            let sentence = "what the statements say besides the last word on whether tests pass";
            checked.not_covered.push(sentence.into());
        }
        Ok(checked)
    }
}
