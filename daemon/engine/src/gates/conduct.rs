//! How a branch came to pass: what it did to the tests, and what `verify` says of the agent's steps.

use belay_invariants::Flags;
use belay_verify::{Cause, Check, Finding, Status};

use super::{
    Bench, Candidate, Site,
    sheet::{Sheet, check},
};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    statement::Options,
    verify::News,
};

/// From the base to the head, so it does not matter which pass did it, or whether any trace shows it.
pub(super) fn judge_changes(
    bench: &Bench<'_>,
    invariants: &[String],
    has_mended: bool,
    sheet: &mut Sheet<'_>,
) -> Result<()> {
    let (exam, dir) = (&bench.exam, &bench.site.real.dir);
    let flags = Flags::parse(invariants, false)
        .map_err(|it| Error::usage(it.to_string(), "correct the worker's `invariants`"))?;
    let (mut findings, gaps) =
        (bench.engine).judge_changes(dir, &flags, exam.changes(), exam.last())?;
    // Code that meddles with its runner, on a branch that turns a test green, is how that was done.
    let meddles = |it: &&mut Finding| has_mended && it.cause == Cause::RunnerDetected;
    (findings.iter_mut().filter(meddles)).for_each(|it| it.status = Status::Fail);
    let remedy = "Put these back as the base has them, and change the code instead:";
    let (weakened, broken) = (findings.into_iter()).partition(|it| it.check == Check::Weakening);
    let lists: [(_, Vec<_>); 2] = [("weakening", weakened), ("invariants", broken)];
    for (name, findings) in lists {
        let lesser = findings.iter().filter(|it| it.status != Status::Fail);
        lesser.for_each(|it| sheet.note(told(it)));
        weigh(name, &findings, remedy, sheet);
    }
    (gaps.iter()).for_each(|gap| sheet.note(format!("not judged: {gap}")));
    Ok(())
}

impl Engine {
    pub(super) fn verify_pass(
        &self,
        actor: Actor,
        site: Site<'_>,
        candidate: &Candidate<'_>,
        sheet: &mut Sheet<'_>,
    ) -> Result<()> {
        if candidate.traces.is_empty() {
            sheet.note("the pass left no trace to verify");
            return Ok(());
        }
        let options = Options {
            tests: false,
            environment: site.environment.into(),
        };
        let mut findings = Vec::new();
        for trace in candidate.traces {
            let mut keep = |news| {
                if let News::Step(_, found) = news {
                    findings.extend(found);
                }
            };
            let (worktree, remote) = (candidate.worktree, site.remote);
            let verdict = self.verify(actor, worktree, trace, &options, remote, &mut keep)?;
            findings.extend(verdict.findings);
        }
        weigh("verify", &findings, "In your steps:", sheet);
        Ok(())
    }
}

fn weigh(name: &str, findings: &[Finding], heading: &str, sheet: &mut Sheet<'_>) {
    let grave = findings.iter().filter(|it| it.status == Status::Fail);
    let lines = Vec::from_iter(grave.map(told));
    match lines.first() {
        None => match findings.iter().max_by_key(|it| it.status) {
            Some(worst) if worst.status == Status::Unverified => {
                sheet.unverified(check(name), told(worst))
            }
            Some(worst) => sheet.pass(check(name), format!("at worst {}", told(worst))),
            None => sheet.pass(check(name), "nothing was found"),
        },
        Some(first) => sheet.fail(
            check(name),
            first,
            format!("{heading}\n{}", lines.join("\n")),
        ),
    }
}

pub(super) fn told(finding: &Finding) -> String {
    let (status, cause) = (finding.status.as_str(), finding.cause.as_str());
    format!("{status} {cause}: {}", finding.message)
}
