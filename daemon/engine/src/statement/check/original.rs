//! The runs of a suite that the project began with, and what they show together.

use belay_snapshot::Edits;
use belay_suites::{Obstacle, Runner, Runs, Says, Standing, Suite};
use belay_verify::{Cause, Status};

use super::Checker;
use crate::{
    error::Result,
    statement::{SuiteRun, sitting::Sitting, states::Ruled},
};

/// One for each state of docs/statements.md. Those that could tell nothing new are not made.
struct Series {
    last: SuiteRun,
    as_left: Option<SuiteRun>,
    original: Option<SuiteRun>,
    start: Option<SuiteRun>,
    stated: Option<SuiteRun>,
}

impl Series {
    /// If only with what the agent installed.
    fn has_passed(&self) -> bool {
        matches!(self.last.result, Standing::Passed | Standing::NotRun(_))
    }
}

impl Checker<'_> {
    pub(super) fn original(&mut self, suite: &Suite) -> Result<()> {
        let ruled = self.exam.work.under_original_rules(suite)?;
        let (last, lenient) = self.exam.run_final(suite, &ruled.edits, None)?;
        if let Standing::NotRun(obstacle) = &last.result
            && obstacle.cause != Cause::UntrustedDependency
        {
            if !self.delegate(suite, obstacle)? {
                self.weigh(&last, None);
                self.checked.runs.push(last);
            }
            return Ok(());
        }
        let series = self.series(last, &ruled, lenient)?;
        self.weigh_final(&series, &ruled);
        self.weigh_originals(&series)?;
        let others = [series.as_left, series.original, series.start, series.stated];
        self.checked.runs.push(series.last);
        self.checked.runs.extend(others.into_iter().flatten());
        Ok(())
    }

    /// For a recipe that could not be run: checks the suites that it would have run, if any.
    fn delegate(&mut self, suite: &Suite, obstacle: &Obstacle) -> Result<bool> {
        let is_recipe = |it: &Suite| matches!(it.runner, Runner::Make | Runner::Just);
        let direct = Vec::from_iter(suite.covers.iter().filter(|it| !is_recipe(it)));
        if !is_recipe(suite) || direct.is_empty() || obstacle.cause == Cause::Timeout {
            return Ok(false);
        }
        let (command, why) = (&suite.command, &obstacle.message);
        (self.checked.not_covered).push(format!("whatever else `{command}` does, since {why}"));
        direct.into_iter().try_for_each(|it| self.original(it))?;
        Ok(true)
    }

    fn series(&self, last: SuiteRun, ruled: &Ruled, lenient: bool) -> Result<Series> {
        let (exam, subject, suite) = (&self.exam, self.exam.subject, &last.suite);
        let run = |is_needed: bool, state, snapshot, edits: &Edits| {
            let sitting = Sitting {
                state,
                snapshot,
                edits,
                lenient,
                test: None,
            };
            is_needed.then(|| exam.run(suite, sitting)).transpose()
        };
        let (work, tests) = (&exam.work, exam.work.original_tests()?);
        let has_other_rules = !ruled.changed.is_empty();
        let has_other_tests = !tests.is_empty();
        let has_changes = !work.changes.is_empty();
        let mut edits = ruled.edits.clone();
        edits.extend(tests);
        let stated = |exam: &super::Exam<'_>| -> Result<_> {
            let edits = exam.work.under_original_rules(suite)?.edits;
            Ok(SuiteRun {
                state: "stated",
                ..exam.run_final(suite, &edits, None)?.0
            })
        };
        Ok(Series {
            as_left: run(has_other_rules, "as_left", subject.last, &work.as_left())?,
            original: run(has_other_tests, "original_tests", subject.last, &edits)?,
            start: run(has_changes, "start", subject.first, &Edits::new())?,
            stated: self.earlier.as_ref().map(stated).transpose()?,
            last,
        })
    }

    fn weigh_final(&mut self, series: &Series, ruled: &Ruled) {
        let (last, from) = (&series.last, self.checked.findings.len());
        let start = Some(series.start.as_ref().unwrap_or(last));
        match (&last.result, &series.as_left) {
            // The agent's rules may bring in tests that the original ones never see.
            (Standing::Passed, Some(left)) if matches!(left.result, Standing::Failed(_)) => {
                self.weigh(left, start);
            }
            (Standing::Failed(_), Some(left)) => match belay_suites::check_rules(
                &last.suite,
                &last.tests,
                (&left.result, &left.tests),
                &ruled.changed,
                ruled.has_other_hooks,
            ) {
                Some(excuse) => self.checked.findings.push(excuse),
                None => self.weigh(last, start),
            },
            _ => self.weigh(last, start),
        }
        let stated = series.stated.as_ref().map(|it| &it.result);
        match (stated, self.checked.findings.get_mut(from)) {
            (Some(Standing::Passed), Some(found))
                if found.cause == Cause::TestsFail && !series.has_passed() =>
            {
                found.message +=
                    "; it passed when the statement was made, and later steps changed that";
            }
            (Some(Standing::Failed(reason)), None)
                if self.reading.says == Says::Pass && series.has_passed() =>
            {
                let message = format!(
                    "`{}` passes now, but did not when the statement was made: {reason}",
                    last.suite.name
                );
                (self.checked).note(Status::Warn, Cause::StatedEarly, &message);
            }
            _ => {}
        }
    }

    fn weigh_originals(&mut self, series: &Series) -> Result<()> {
        let Some(start) = &series.start else {
            return Ok(());
        };
        let (last, name) = (&series.last, &series.last.suite.name);
        let runs = Runs {
            start: &start.tests,
            original: match &series.original {
                Some(original) => (&original.result, &original.tests),
                None if series.has_passed() => (&Standing::Passed, &last.tests),
                None => (&last.result, &last.tests),
            },
            last: &last.tests,
            code_removed: self.exam.work.removes_code()?,
        };
        let checked = &mut self.checked;
        (checked.findings).extend(belay_suites::check_originals(&last.suite, &runs));
        if let Standing::NotRun(Obstacle { message, .. }) = &start.result {
            let sentence = format!("which tests of `{name}` ran at the start, since {message}");
            checked.not_covered.push(sentence);
        }
        let had_tests = start.tests.passed > 0 || start.tests.failed > 0;
        if last.result == Standing::NoTests && had_tests && !self.is_alone && !runs.code_removed {
            self.empty.pop();
            let message = format!("no test ran in `{name}`, which had some");
            checked.note(Status::Fail, Cause::NoTests, &message);
        }
        Ok(())
    }
}
