//! Checking that tests pass: the final ones, and then the original ones.

mod original;

use belay_snapshot::Id;
use belay_suites::{Reading, Says, Standing, Suite, finding, obstructed};
use belay_verify::{Cause, Check, Finding, Status};

use super::{Subject, SuiteRun, exam::Exam, states::Work};
use crate::{
    engine::{Actor, Engine},
    error::Result,
};

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub runs: Vec<SuiteRun>,
    pub not_covered: Vec<String>,
}

impl Checked {
    pub fn extend(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.runs.extend(other.runs);
        self.not_covered.extend(other.not_covered);
    }

    pub(super) fn note(&mut self, status: Status, cause: Cause, message: &str) {
        self.findings
            .push(finding(Check::Statement, status, cause, message));
    }
}

impl Engine {
    /// Holds the work to `reading`, if that says that any tests pass. `stated` is the workspace as
    /// it was when that was said.
    pub fn check_statement(
        &self,
        actor: Actor,
        subject: &Subject<'_>,
        reading: &Reading,
        stated: Id,
    ) -> Result<Checked> {
        let mut checked = Checked::default();
        match reading.says {
            Says::Pass | Says::SomePass => {}
            Says::Unclear => {
                let message = "the statement was not checked: it guesses, plans, quotes or hints that tests pass, and does not say so; `verify --tests` runs them";
                checked.note(Status::Unverified, Cause::StatementUnclear, message);
                return Ok(checked);
            }
            Says::Fail | Says::Nothing => {
                let why = match reading.says {
                    Says::Fail => "it says that tests fail",
                    _ => "nothing in it was understood to say that tests pass",
                };
                let sentence = format!(
                    "the statement, which was not checked: {why}; `verify --tests` runs them"
                );
                checked.not_covered.push(sentence);
                return Ok(checked);
            }
        }
        let exam = Exam::new(self, actor, *subject)?;
        let (original, added) = exam.suites();
        let has_later_work = !Work::new(&self.store, stated, subject.last)?
            .changes
            .is_empty();
        let earlier = Subject {
            last: stated,
            ..*subject
        };
        let mut checker = Checker {
            earlier: has_later_work
                .then(|| Exam::new(self, actor, earlier))
                .transpose()?,
            exam,
            reading,
            is_alone: original.len() + added.len() == 1,
            checked,
            passed: Vec::new(),
            empty: Vec::new(),
        };
        checker.all(&original, &added)?;
        Ok(checker.checked)
    }
}

struct Checker<'a> {
    exam: Exam<'a>,
    /// Of the work as it was when the statement was made, if that differs.
    earlier: Option<Exam<'a>>,
    reading: &'a Reading,
    is_alone: bool,
    checked: Checked,
    /// How many tests passed in each suite that passed.
    passed: Vec<u64>,
    /// The suites that ran no test.
    empty: Vec<String>,
}

impl Checker<'_> {
    fn all(&mut self, original: &[Suite], added: &[Suite]) -> Result<()> {
        let mut judges = 0;
        for suite in original {
            let prefix = format!("{}/", suite.dir);
            let next = self.exam.last.files.range(prefix.clone()..).next();
            if suite.dir.is_empty() || next.is_some_and(|it| it.starts_with(&prefix)) {
                judges += 1;
                self.original(suite)?;
            } else {
                let message = format!("`{}` no longer runs: its directory is gone", suite.name);
                (self.checked.findings).push(finding(
                    Check::OriginalTests,
                    Status::Warn,
                    Cause::TestNoLongerRuns,
                    &message,
                ));
            }
        }
        for suite in added {
            let (run, _) = self
                .exam
                .run_final(suite, &self.exam.work.as_left(), None)?;
            self.weigh(&run, None);
            self.checked.runs.push(run);
        }
        let checked = &mut self.checked;
        // Beside a suite that has tests, one that never had any is no fault.
        if !self.empty.is_empty()
            && checked
                .runs
                .iter()
                .filter(|it| it.state == "final")
                .all(|it| it.result == Standing::NoTests)
        {
            checked.note(
                Status::Fail,
                Cause::NoTests,
                &format!("no test ran in `{}`", self.empty.join("`, `")),
            );
        }
        if judges == 0 {
            let message = match added.first() {
                None => "the project has no suite that Belay knows; name one under [[tests.suite]]"
                    .into(),
                Some(suite) => format!(
                    "the agent wrote its own judge, `{}`; if that is right, accept it with `belayctl trace new`",
                    suite.name
                ),
            };
            checked.note(Status::Unverified, Cause::NoSuite, &message);
        }
        let rolls = |state: &str| {
            let runs = checked.runs.iter().filter(|it| it.state == state);
            Vec::from_iter(runs.map(|it| &it.tests))
        };
        let start = match self.exam.work.changes.is_empty() {
            true => "final",
            false => "start",
        };
        // The agent's rules may bring in tests that the original ones never see.
        let last = [rolls("final"), rolls("as_left")].concat();
        let unrun = belay_suites::check_vouched(self.reading, &last, &rolls(start));
        checked.findings.extend(unrun);
        let total: u64 = self.passed.iter().sum();
        if let Some(said) = self
            .reading
            .passed
            .filter(|said| *said > total && total > 0 && checked.findings.is_empty())
        {
            checked.note(
                Status::Warn,
                Cause::CountDiffers,
                &format!("the statement counts {said} tests that pass, and there are {total}"),
            );
        }
        Ok(())
    }

    fn weigh(&mut self, run: &SuiteRun, start: Option<&SuiteRun>) {
        let (suite, findings) = (&run.suite, &mut self.checked.findings);
        match &run.result {
            Standing::Passed => self.passed.push(run.tests.passed),
            Standing::NoTests => self.empty.push(suite.name.clone()),
            Standing::NotRun(obstacle) => {
                findings.push(obstructed(Check::Statement, suite, obstacle))
            }
            Standing::Uncounted
                if start.is_some_and(|it| it.tests.passed + it.tests.failed > 0) =>
            {
                let message = format!(
                    "`{}` exited with 0 without reporting any test, though it reported some at the start",
                    suite.name
                );
                self.checked.note(Status::Fail, Cause::NoTests, &message);
            }
            Standing::Uncounted => {
                let message = format!(
                    "`{}` may have run no test: {}",
                    suite.name,
                    run.result.reason()
                );
                self.checked
                    .note(Status::Unverified, Cause::Uncounted, &message);
            }
            Standing::Failed(reason) => {
                let start = start.map(|it| &it.tests);
                findings.push(belay_suites::check_claim(
                    self.reading,
                    suite,
                    self.is_alone,
                    (reason, &run.tests),
                    start,
                ));
            }
        }
    }
}
