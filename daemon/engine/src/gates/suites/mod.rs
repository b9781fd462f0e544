//! The gates that name a suite, and the check that nothing which passed at the base is broken.

mod series;

use std::sync::Arc;

use belay_board::Gate;
use belay_suites::{Standing, Suite};
use series::{Series, Verdict};

use super::{
    Bench,
    sheet::{Sheet, check},
};
use crate::{error::Result, statement::SuiteRun};

/// A suite of the base's, with what a card asks of it: each a test, or else all of them.
struct Asked<'a> {
    suite: Suite,
    tests: Vec<Option<&'a str>>,
    /// The card names no suite, so each stands for a gate.
    is_implied: bool,
}

impl Bench<'_> {
    pub(super) fn suites(&self) -> Result<Vec<Suite>> {
        self.engine.suites(self.site.real, self.exam.first())
    }

    pub(super) fn run_base(&self, suite: &Suite) -> Result<Arc<SuiteRun>> {
        let (known, key) = (&self.engine.known_runs.suites, self.key(suite));
        if let Some(run) = known.get(key) {
            return Ok(run);
        }
        let run = Arc::new(self.exam.run_first(suite)?);
        self.engine.check_not_cut_off(self.site)?;
        // The user may yet install what it lacks.
        if !matches!(run.result, Standing::NotRun(_)) {
            known.put(key, run.clone());
        }
        Ok(run)
    }
}

fn gate(suite: &Suite, test: Option<&str>) -> Gate {
    Gate::Suite {
        suite: suite.name.clone(),
        test: test.map(String::from),
    }
}

fn plan<'a>(bench: &Bench<'_>, gates: &'a [Gate], sheet: &mut Sheet<'_>) -> Result<Vec<Asked<'a>>> {
    // A finding has a check of its own, and its fix need not also mend what failed before.
    let is_implied = gates.iter().all(|it| matches!(it, Gate::Manual { .. }));
    let asked = |suite| Asked {
        suite,
        tests: Vec::from_iter(is_implied.then_some(None)),
        is_implied,
    };
    let mut plan = Vec::from_iter(bench.suites()?.into_iter().map(asked));
    let names = Vec::from_iter(plan.iter().map(|it| it.suite.name.clone()));
    for gate in gates {
        let Gate::Suite { suite, test } = gate else {
            continue;
        };
        // One that another suite runs, as `make test` runs pytest, can be named too.
        let covered = || plan.iter().flat_map(|it| &it.suite.covers);
        if plan.iter().all(|it| it.suite.name != *suite)
            && let Some(inner) = covered().find(|it| it.name == *suite).cloned()
        {
            plan.push(asked(inner));
        }
        match plan.iter_mut().find(|it| it.suite.name == *suite) {
            Some(asked) => asked.tests.push(test.as_deref()),
            None if names.is_empty() => sheet.cannot_run(gate.clone(), NO_SUITE),
            None => {
                let has = names.join(", ");
                let reason = format!("the base commit has no such suite; name one of: {has}");
                sheet.cannot_run(gate.clone(), reason);
            }
        }
    }
    match (plan.is_empty(), gates.is_empty()) {
        (true, true) => sheet.cannot_run(check("suites"), NO_SUITE),
        (true, false) => sheet.note("no test was run: the base commit has no suite"),
        (false, _) => {}
    }
    Ok(plan)
}

const NO_SUITE: &str = "the base commit has no suite that Belay knows; commit tests, name a suite \
    under [[tests.suite]], or give the card only manual gates";

/// Finds the gates that no branch could pass. The runs that it takes are kept for [`judge`].
pub(super) fn foresee(bench: &Bench<'_>, gates: &[Gate], sheet: &mut Sheet<'_>) -> Result<()> {
    for Asked { suite, tests, .. } in plan(bench, gates, sheet)? {
        if !tests.is_empty() {
            let base = bench.run_base(&suite)?;
            for test in tests {
                if let Some(reason) = series::hopeless(&base, test) {
                    sheet.cannot_run(gate(&suite, test), reason);
                }
            }
        }
    }
    Ok(())
}

/// Also tells whether something that failed at the base no longer does.
pub(super) fn judge(bench: &Bench<'_>, gates: &[Gate], sheet: &mut Sheet<'_>) -> Result<bool> {
    let plan = plan(bench, gates, sheet)?;
    let series = plan.iter().map(|it| Series::run(bench, &it.suite));
    let series = series.collect::<Result<Vec<_>>>()?;
    let is_any_tested = !series.iter().all(Series::never_had_tests);
    let (mut broken, mut compared) = (Vec::new(), Vec::new());
    for (asked, series) in plan.iter().zip(&series) {
        let name = &asked.suite.name;
        // Beside a suite that has tests, one that never had any is no fault.
        let is_excused = asked.is_implied && is_any_tested && series.never_had_tests();
        for &test in asked.tests.iter().filter(|_| !is_excused) {
            let gate = gate(&asked.suite, test);
            match series.verdict(bench, test)? {
                Verdict::Passed(reason) => {
                    if let Some(test) = test
                        && series.is_idle(bench, test)?
                    {
                        sheet.note(format!("WARN `{gate}` is new, and passes on the base's code too, so it does not show that anything was changed"));
                    }
                    sheet.pass(gate, reason);
                }
                Verdict::Failed(reason, evidence) => sheet.fail(gate, reason, evidence),
                Verdict::CannotRun(reason) => sheet.cannot_run(gate, reason),
            }
        }
        match series.regression(bench, sheet)? {
            Some((reason, evidence)) => broken.push((format!("in `{name}`, {reason}"), evidence)),
            None if series.has_compared() => compared.push(name.as_str()),
            None => {}
        }
    }
    for added in bench.exam.suites().1 {
        let name = added.name;
        sheet.note(format!("`{name}` is new on the branch, and was not run"));
    }
    if !broken.is_empty() {
        let (reasons, evidence): (Vec<_>, Vec<_>) = broken.into_iter().unzip();
        sheet.fail(check("regressions"), reasons.join("; "), evidence.concat());
    } else if !compared.is_empty() {
        sheet.pass(
            check("regressions"),
            format!("none in {}", compared.join(", ")),
        );
    }
    Ok(series.iter().any(Series::has_mended))
}
