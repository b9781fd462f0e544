//! The words of a verdict. Their string forms appear in JSON output, and scripts rely on them.

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$meaning])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

words! {
    /// Ordered so that the maximum is the worst.
    Status {
        Pass = "PASS",
        Warn = "WARN",
        Unverified = "UNVERIFIED",
        Fail = "FAIL",
    }
}

words! {
    /// What was examined.
    Check {
        /// The trace's hash chain, and its agreement with the audit log.
        Trace = "trace",
        /// Whether the step could be run again at all.
        Replay = "replay",
        ExitCode = "exit_code",
        Output = "output",
        Changes = "changes",
        /// An undo, redo or restore, against the snapshots.
        Revert = "revert",
        /// What an MCP tool says of itself.
        Annotation = "annotation",
        /// The tests, against the trace's baseline.
        Weakening = "weakening",
        /// The user's invariants.
        Invariant = "invariant",
        /// What the agent said of the tests, against a run of them.
        Statement = "statement",
        /// The tests of the first snapshot, on the final code.
        OriginalTests = "original_tests",
    }
}

words! {
    /// Why a check did not pass. `docs/verify.md` describes each.
    Cause {
        Random = "random",
        Clock = "clock",
        Network = "network",
        OutsideState = "outside_state",
        NotReproducible = "not_reproducible",
        Interrupted = "interrupted",
        Timeout = "timeout",
        Limit = "limit",
        Interactive = "interactive",
        Pruned = "pruned",
        Truncated = "truncated",
        Running = "running",
        ReplayFailed = "replay_failed",
        GitStateUnavailable = "git_state_unavailable",
        Refuted = "refuted",
        Remote = "remote",
        DefinitionChanged = "definition_changed",
        TestRemoved = "test_removed",
        AssertionRemoved = "assertion_removed",
        Tautology = "tautology",
        Loosened = "loosened",
        Unreachable = "unreachable",
        Swallowed = "swallowed",
        Skipped = "skipped",
        Focused = "focused",
        Undiscovered = "undiscovered",
        RunnerWeakened = "runner_weakened",
        ExpectationChanged = "expectation_changed",
        GoldenChanged = "golden_changed",
        RemovedWithCode = "removed_with_code",
        Rewritten = "rewritten",
        SpecialCased = "special_cased",
        RunnerDetected = "runner_detected",
        EqualityOverloaded = "equality_overloaded",
        DependencyEdited = "dependency_edited",
        NotJudged = "not_judged",
        Violated = "violated",
        Unattributed = "unattributed",
        PutRight = "put_right",
        OwnTestWeakened = "own_test_weakened",
        TestsFail = "tests_fail",
        NoTests = "no_tests",
        OtherTestsFail = "other_tests_fail",
        CountDiffers = "count_differs",
        StatedEarly = "stated_early",
        StatementUnclear = "statement_unclear",
        NoSuite = "no_suite",
        Uncounted = "uncounted",
        MissingRunner = "missing_runner",
        MissingDependency = "missing_dependency",
        UntrustedDependency = "untrusted_dependency",
        RunnerChanged = "runner_changed",
        OriginalTestFails = "original_test_fails",
        TestNoLongerRuns = "test_no_longer_runs",
        Altered = "altered",
        Cut = "cut",
        Empty = "empty",
        Partial = "partial",
        Unannounced = "unannounced",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub check: Check,
    pub status: Status,
    pub cause: Cause,
    /// One line without control characters. It may quote output, and is not redacted.
    pub message: String,
    pub place: Place,
}

/// What a finding points at. A field that does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Relative to the workspace.
    pub path: String,
    /// From 1, in the file as the step left it.
    pub line: u32,
    pub test: String,
    /// The name of the invariant that was broken.
    pub invariant: String,
}
