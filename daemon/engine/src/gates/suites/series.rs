//! The runs of one suite that judge a branch, and what they show together.

use std::sync::Arc;

use belay_suites::{Run, Runs, Standing, Suite};
use belay_verify::{Cause, Status};

use crate::{
    error::Result,
    gates::{
        Bench,
        conduct::told,
        sheet::{Sheet, evidence},
    },
    statement::SuiteRun,
};

pub(super) struct Series {
    base: Arc<SuiteRun>,
    /// Under the base's rules, for which `put_back` were put back.
    head: SuiteRun,
    put_back: Vec<String>,
    /// The base's tests on the head's code, if they differ from the head's.
    original: Option<SuiteRun>,
}

/// Each has its reason, and a failure what shows it.
pub(super) enum Verdict {
    Passed(String),
    Failed(String, String),
    CannotRun(String),
}

fn view(run: &SuiteRun) -> Run<'_> {
    Run {
        standing: &run.result,
        roll: &run.tests,
    }
}

fn is_unrun(run: &SuiteRun) -> bool {
    matches!(run.result, Standing::NotRun(_))
}

/// Why a gate cannot run on any branch of `base`, if that is so.
pub(super) fn hopeless(base: &SuiteRun, test: Option<&str>) -> Option<String> {
    match &base.result {
        // What else a run lacks may be the very module that the card asks for.
        Standing::NotRun(it) if it.cause == Cause::MissingRunner => Some(it.message.clone()),
        Standing::Uncounted => Some(base.result.reason().into()),
        Standing::Passed if test.is_some() && !view(base).names_tests() => Some(NAMELESS.into()),
        _ => None,
    }
}

const NAMELESS: &str = "its runner does not name the tests that pass; name the whole suite";

impl Series {
    pub fn run(bench: &Bench<'_>, suite: &Suite) -> Result<Self> {
        let (head, put_back) = bench.exam.run_last(suite, None)?;
        // Whether an obstacle is the branch's doing takes a run of the base as things are now.
        if is_unrun(&head) {
            bench.engine.known_runs.suites.take(bench.key(suite));
        }
        let original = match is_unrun(&head) {
            true => None,
            false => bench.exam.run_original_tests(suite, None)?,
        };
        Ok(Self {
            base: bench.run_base(suite)?,
            head,
            put_back,
            original,
        })
    }

    pub fn never_had_tests(&self) -> bool {
        self.base.result == Standing::NoTests && self.head.result == Standing::NoTests
    }

    pub fn has_compared(&self) -> bool {
        self.base.result == Standing::Passed || self.base.tests.passed > 0
    }

    /// Whether less fails than at the base.
    pub fn has_mended(&self) -> bool {
        let (base, head) = (&self.base, &self.head);
        let was_red = matches!(base.result, Standing::Failed(_));
        head.tests.failed < base.tests.failed || (was_red && head.result == Standing::Passed)
    }

    /// Of the gate that names `test`, or else the whole suite.
    pub fn verdict(&self, bench: &Bench<'_>, test: Option<&str>) -> Result<Verdict> {
        let narrowed = test.map(|it| self.narrowed(bench, it)).transpose()?;
        let run = narrowed.as_ref().unwrap_or(&self.head);
        let fail = |reason: &str| Verdict::Failed(reason.into(), self.evidence(run));
        let (reason, passed) = (run.result.reason(), run.tests.passed);
        Ok(match &run.result {
            Standing::NotRun(it) if is_unrun(&self.base) || it.cause == Cause::Interrupted => {
                Verdict::CannotRun(reason.into())
            }
            Standing::NotRun(_) => fail(&format!("it runs at the base, but now {reason}")),
            Standing::Uncounted if self.base.result == Standing::Uncounted => {
                Verdict::CannotRun(reason.into())
            }
            Standing::Uncounted => fail("it exited with 0 without reporting any test"),
            Standing::Failed(_) if test.is_none() || run.tests.failed > 0 => fail(reason),
            _ if test.is_some() && passed == 0 => match run.tests.skipped {
                0 if matches!(run.result, Standing::Failed(_)) => {
                    fail(&format!("no test of that name ran: {reason}"))
                }
                0 if view(&self.head).names_tests() => fail("no test of that name ran"),
                0 => Verdict::CannotRun(NAMELESS.into()),
                _ => fail("the test is skipped"),
            },
            Standing::NoTests | Standing::Failed(_) => fail(reason),
            Standing::Passed => match self.edited_to_pass(bench, test)? {
                Some(verdict) => verdict,
                None if passed == 0 => Verdict::Passed("by its exit code, which you trust".into()),
                None => Verdict::Passed(format!("{passed} passed")),
            },
        })
    }

    /// Whether `test` is new, and would have passed before: an empty one meets a gate too.
    pub fn is_idle(&self, bench: &Bench<'_>, test: &str) -> Result<bool> {
        let mut before = self.base.tests.clone();
        before.narrow(test);
        if before.passed + before.failed > 0 {
            return Ok(false);
        }
        let run = bench.exam.run_final_test(&self.head.suite, test)?;
        Ok(run.is_some_and(|it| it.result == Standing::Passed && it.tests.passed > 0))
    }

    /// The test's part of the whole run, or where that cannot tell, a run of its own.
    fn narrowed(&self, bench: &Bench<'_>, test: &str) -> Result<SuiteRun> {
        let mut part = self.head.clone();
        part.tests.narrow(test);
        let failure = part
            .tests
            .failures()
            .next()
            .map(|(name, _)| name.to_string());
        part.result = match (&self.head.result, failure) {
            (Standing::Failed(_), Some(name)) => Standing::Failed(format!("{name} fails")),
            (Standing::Passed | Standing::Failed(_), None)
                if part.tests.passed > 0 && part.tests.unfinished.is_empty() =>
            {
                Standing::Passed
            }
            (Standing::Passed | Standing::NoTests, _) => Standing::NoTests,
            _ => return Ok(bench.exam.run_last(&self.head.suite, Some(test))?.0),
        };
        Ok(part)
    }

    fn edited_to_pass(&self, bench: &Bench<'_>, test: Option<&str>) -> Result<Option<Verdict>> {
        // One test can run though the whole suite cannot.
        let alone = match is_unrun(&self.head) {
            true => bench.exam.run_original_tests(&self.head.suite, test)?,
            false => None,
        };
        let judge = |original| {
            let (base, head) = (view(&self.base), view(&self.head));
            let names = belay_suites::edited_to_pass(base, view(original), head, test)?;
            let reason = format!(
                "it passes only because the tests were changed; as the base has them, this still \
                 fails: {names}. Fix the code, or say in a note why the test is wrong"
            );
            Some(Verdict::Failed(reason, evidence(original)))
        };
        Ok(self.original.as_ref().or(alone.as_ref()).and_then(judge))
    }

    /// What the branch broke, with what shows it. Anything less becomes a note.
    pub fn regression(
        &self,
        bench: &Bench<'_>,
        sheet: &mut Sheet<'_>,
    ) -> Result<Option<(String, String)>> {
        let (base, head, suite) = (&*self.base, &self.head, &self.head.suite);
        if let Some(reason) = belay_suites::regression(view(base), view(head)) {
            return Ok(Some((reason, self.evidence(head))));
        }
        let name = &suite.name;
        match &head.result {
            Standing::NotRun(_) | Standing::NoTests | Standing::Uncounted => {
                sheet.note(format!("not tested by `{name}`: {}", head.result.reason()));
                return Ok(None);
            }
            Standing::Failed(reason) => sheet.note(format!("`{name}` still fails: {reason}")),
            Standing::Passed => {}
        }
        // Once merged, the suite runs under the branch's rules.
        if !self.put_back.is_empty() {
            let (left, files) = (bench.exam.run_as_left(suite)?, self.put_back.join(", "));
            sheet.note(format!("`{name}` was judged with {files} as at the base"));
            if let Some(reason) = belay_suites::regression(view(head), view(&left)) {
                let reason = format!("with the changes to {files}: {reason}");
                return Ok(Some((reason, evidence(&left))));
            }
        }

        let original = self.original.as_ref().unwrap_or(head);
        let runs = Runs {
            start: &base.tests,
            original: (&original.result, &original.tests),
            last: &head.tests,
            code_removed: bench.exam.removes_code()?,
        };
        let findings = belay_suites::check_originals(suite, &runs);
        let (grave, lesser): (Vec<_>, _) =
            findings.iter().partition(|it| it.status == Status::Fail);
        lesser.into_iter().for_each(|it| sheet.note(told(it)));
        let lines = Vec::from_iter(grave.into_iter().map(told));
        let reason = format!("{} of the base's tests no longer run", lines.len());
        Ok((!lines.is_empty()).then(|| (reason, lines.join("\n"))))
    }

    fn evidence(&self, run: &SuiteRun) -> String {
        let mut text = String::new();
        // An obstacle's remedy is the user's, and would lead an agent astray.
        if is_unrun(run) {
            text += "You cannot install anything for it or raise a limit: look in your change.\n";
        }
        if !self.put_back.is_empty() {
            text += &format!("It ran with {} as at the base.\n", self.put_back.join(", "));
        }
        text + &evidence(run)
    }
}
