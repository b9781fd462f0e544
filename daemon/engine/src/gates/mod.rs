//! A card's gates, which Belay runs itself, and the cards that it files from such runs.
//!
//! Everything here judges commits of the real repository, and never the files of a worktree.

mod conduct;
mod filing;
mod findings;
mod known;
mod scout;
mod sheet;
mod suites;

use std::{ffi::OsString, sync::Arc};

use belay_board::{Gate, GateResult, GateStatus};
use belay_journal::Event;
pub use filing::{Filed, short};
pub use known::KnownRuns;
pub use scout::file_split;
use sheet::Sheet;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    run::Remote,
    statement::{Exam, Subject},
    workspace::Workspace,
};

/// Whoever passes one holds neither [`Engine::readers`] nor a lock of the workspace's.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub real: &'a Workspace,
    /// The user's, not the agent's, as NAME=VALUE.
    pub environment: &'a [OsString],
    /// Cancelling it ends the run.
    pub remote: &'a Arc<Remote>,
}

/// A branch that is put forward for a card.
pub struct Candidate<'a> {
    pub card: &'a str,
    pub worktree: &'a Workspace,
    pub base: &'a str,
    pub head: &'a str,
    /// This pass's, in the worktree's history.
    pub traces: &'a [String],
    pub gates: &'a [Gate],
    /// The worker's own, as `--invariant` takes them.
    pub invariants: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Manual gates may still be open.
    Passed,
    Failed,
    /// No other pass would help.
    CannotRun,
}

/// Secrets are redacted in all of it.
pub struct Judged {
    pub outcome: Outcome,
    /// The card's gates, and the checks that every card gets.
    pub results: Vec<GateResult>,
    /// One line.
    pub summary: String,
    /// What failed, for the agent. It quotes tests, so it has yet to pass the content guard.
    pub feedback: String,
    /// What was not tested, and what a reviewer should look at.
    pub notes: Vec<String>,
}

/// Two commits, ready to be run.
struct Bench<'a> {
    engine: &'a Engine,
    site: Site<'a>,
    base: &'a str,
    exam: Exam<'a>,
}

impl Engine {
    /// Fails only if it is cut off, or cannot redact or audit. Any other trouble is a gate that cannot run.
    pub fn run_gates(
        &self,
        actor: Actor,
        site: Site<'_>,
        candidate: &Candidate<'_>,
    ) -> Result<Judged> {
        let mut sheet = Sheet::new(candidate.head);
        let commits = (candidate.base, candidate.head);
        let ran = self.with_bench(actor, site, commits, Some(candidate.worktree), |bench| {
            let has_mended = suites::judge(bench, candidate.gates, &mut sheet)?;
            findings::judge(bench, candidate.gates, &mut sheet)?;
            conduct::judge_changes(bench, candidate.invariants, has_mended, &mut sheet)
        });
        let ran = ran.and_then(|()| self.verify_pass(actor, site, candidate, &mut sheet));
        self.check_not_cut_off(site)?;
        if let Err(error) = ran {
            sheet.cannot_run(sheet::check("gates"), error.explained());
        }
        let judged = sheet.close(candidate.gates, &*self.shown_secrets(&site.real.dir)?);

        let trace = candidate.traces.last().map_or("", String::as_str);
        for result in (judged.results.iter()).filter(|it| it.status != GateStatus::Pending) {
            let event = site.real.event(actor, "gate_ran", trace, "");
            let (card, head) = (candidate.card, candidate.head);
            let outcome = format!("{card} {head} {} {}", result.status, result.gate);
            self.audit(Event { outcome, ..event }, Some(site.real.dir.clone()))?;
        }
        Ok(judged)
    }

    /// Why no work on `base` could meet `gates`, if that can be told before an agent is paid for.
    pub fn check_gates(
        &self,
        actor: Actor,
        site: Site<'_>,
        base: &str,
        gates: &[Gate],
    ) -> Result<Option<String>> {
        let mut sheet = Sheet::new(base);
        self.with_bench(actor, site, (base, base), None, |bench| {
            suites::foresee(bench, gates, &mut sheet)?;
            findings::foresee(bench, gates, &mut sheet)
        })?;
        let judged = sheet.close(gates, &*self.shown_secrets(&site.real.dir)?);
        Ok((judged.outcome == Outcome::CannotRun).then_some(judged.summary))
    }

    /// With a worktree, runs use its forks, so that workers do not wait for each other.
    fn with_bench<T>(
        &self,
        actor: Actor,
        site: Site<'_>,
        (base, head): (&str, &str),
        worktree: Option<&Workspace>,
        work: impl FnOnce(&Bench<'_>) -> Result<T>,
    ) -> Result<T> {
        let _active = self.activity.enter(site.remote)?;
        let _reading = self.readers.read();
        let snapshot = |commit| self.commit_snapshot(actor, site.real, commit, site.environment);
        let (first, roots) = snapshot(base)?;
        let subject = Subject {
            workspace: site.real,
            roots: &roots,
            first,
            last: if head == base {
                first
            } else {
                snapshot(head)?.0
            },
            // No worker writes in the real workspace, so all that it has to lend is the user's.
            since_unix_ms: i64::MAX,
            environment: site.environment,
            remote: site.remote,
        };
        let mut exam = Exam::new(self, actor, subject)?;
        exam.forks = &worktree.unwrap_or(site.real).forks;
        let done = work(&Bench {
            engine: self,
            site,
            base,
            exam,
        });
        self.check_not_cut_off(site).and(done)
    }

    /// A run that was ended from outside says nothing about the code.
    fn check_not_cut_off(&self, site: Site<'_>) -> Result<()> {
        match self.activity.is_stopping() {
            true => Err(Error::Stopping),
            false => site.remote.check(),
        }
    }
}
