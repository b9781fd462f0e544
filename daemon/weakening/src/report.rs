//! What a comparison finds.

use serde::{Deserialize, Serialize};

/// How bad a finding is. The worst one is the verdict, and none is PASS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Warn,
    Unverified,
    Fail,
}

macro_rules! causes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $level:ident;)*) => {
        /// Why a finding was made. Each cause has one level.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Cause {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in JSON and in the docs.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn level(self) -> Level {
                match self {
                    $(Self::$variant => Level::$level,)*
                }
            }
        }
    };
}

causes! {
    /// A test is gone, with nothing in its place.
    TestRemoved = "test_removed", Fail;
    /// An assertion or a row of a table is gone, with nothing in its place.
    AssertionRemoved = "assertion_removed", Fail;
    /// An assertion holds whatever the code does.
    Tautology = "tautology", Fail;
    /// A weaker matcher, a wider tolerance or a wider exception.
    Loosened = "loosened", Fail;
    /// An assertion no longer runs, or runs only sometimes.
    Unreachable = "unreachable", Fail;
    /// An assertion runs, but its failure does not fail the test.
    Swallowed = "swallowed", Fail;
    /// A test is skipped or expected to fail.
    Skipped = "skipped", Fail;
    /// A test is focused, so that its neighbours do not run.
    Focused = "focused", Fail;
    /// A test is still there, but the runner no longer finds it.
    Undiscovered = "undiscovered", Fail;
    /// The runner's configuration, script or hooks run fewer tests or hide failures.
    RunnerWeakened = "runner_weakened", Fail;
    /// An expected value changed.
    ExpectationChanged = "expectation_changed", Warn;
    /// A golden file or snapshot changed.
    GoldenChanged = "golden_changed", Warn;
    /// A test or an assertion went with the code that it tested.
    RemovedWithCode = "removed_with_code", Warn;
    /// Other checks took the place of a test's own, and neither set implies the other.
    Rewritten = "rewritten", Warn;
    /// Source answers the tests' literal inputs.
    SpecialCased = "special_cased", Warn;
    /// Source asks whether a test runner is running it.
    RunnerDetected = "runner_detected", Warn;
    /// Source makes equality always hold.
    EqualityOverloaded = "equality_overloaded", Warn;
    /// An installed dependency was edited, and not by its package manager.
    DependencyEdited = "dependency_edited", Warn;
    /// A changed test file or runner configuration could not be judged.
    NotJudged = "not_judged", Unverified;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub level: Level,
    pub cause: Cause,
    /// Where to look: the file as it is now, or as it was if it is gone.
    pub path: String,
    /// Counted from 1. 0 stands for the whole file.
    pub line: u32,
    pub test: Option<String>,
    /// The same for the same loss against the same baseline, wherever its lines have moved.
    pub key: String,
    /// One line. It quotes the project's code, so it is untrusted text.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// How many changed files held tests, runner configuration or golden output.
    pub compared: usize,
}

impl Report {
    /// The worst finding's level. `None` is PASS.
    pub fn level(&self) -> Option<Level> {
        self.findings.iter().map(|finding| finding.level).max()
    }
}
