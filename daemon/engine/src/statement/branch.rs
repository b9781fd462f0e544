//! The runs that gates ask for, of two commits and of their mixtures.

use belay_snapshot::{Edits, Id, Pair};
use belay_suites::Suite;
use sha2::{Digest, Sha256};

use super::{Exam, SuiteRun, sitting::Sitting};
use crate::error::Result;

impl Exam<'_> {
    /// The files that differ between the two snapshots.
    pub fn changes(&self) -> &[Pair] {
        &self.work.changes
    }

    pub fn first(&self) -> Id {
        self.subject.first
    }

    pub fn last(&self) -> Id {
        self.subject.last
    }

    /// The directories that runs borrow from the workspace.
    pub fn lent(&self) -> Vec<String> {
        self.trust.shown(false)
    }

    /// Changes with what a run depends on besides its snapshot.
    pub fn conditions(&self) -> [u8; 32] {
        let it = &self.invocation;
        let conditions = (&it.env, &it.profile, it.timeout, self.trust.contents());
        Sha256::digest(format!("{conditions:?}")).into()
    }

    pub fn run_first(&self, suite: &Suite) -> Result<SuiteRun> {
        self.run_mixed(suite, "start", self.subject.first, &Edits::new(), None)
    }

    /// Under the original rules. Also gives the files that had to be put back for that.
    pub fn run_last(&self, suite: &Suite, test: Option<&str>) -> Result<(SuiteRun, Vec<String>)> {
        let ruled = self.work.under_original_rules(suite)?;
        Ok((self.run_final(suite, &ruled.edits, test)?.0, ruled.changed))
    }

    pub fn run_as_left(&self, suite: &Suite) -> Result<SuiteRun> {
        self.run_mixed(
            suite,
            "as_left",
            self.subject.last,
            &self.work.as_left(),
            None,
        )
    }

    /// The original tests on the final code. `None` if no test has changed.
    pub fn run_original_tests(
        &self,
        suite: &Suite,
        test: Option<&str>,
    ) -> Result<Option<SuiteRun>> {
        let tests = self.work.original_tests()?;
        if tests.is_empty() {
            return Ok(None);
        }
        let mut edits = self.work.under_original_rules(suite)?.edits;
        edits.extend(tests);
        (self.run_mixed(suite, "original_tests", self.subject.last, &edits, test)).map(Some)
    }

    /// One of the final tests on the original code. `None` if no file of tests has changed.
    pub fn run_final_test(&self, suite: &Suite, test: &str) -> Result<Option<SuiteRun>> {
        let (edits, first) = (self.work.final_tests()?, self.subject.first);
        let run = || self.run_mixed(suite, "final_tests", first, &edits, Some(test));
        (!edits.is_empty()).then(run).transpose()
    }

    /// Adds the edits that bring back the directories above a path of the first snapshot's.
    pub fn restore_parents(&self, edits: &mut Edits, tree_path: &[u8]) -> Result<()> {
        self.work.restore_parents(edits, tree_path)
    }

    pub fn removes_code(&self) -> Result<bool> {
        self.work.removes_code()
    }

    fn run_mixed(
        &self,
        suite: &Suite,
        state: &'static str,
        snapshot: Id,
        edits: &Edits,
        test: Option<&str>,
    ) -> Result<SuiteRun> {
        let sitting = Sitting {
            state,
            snapshot,
            edits,
            lenient: false,
            test,
        };
        self.run(suite, sitting)
    }
}
