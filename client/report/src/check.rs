//! Whether a check that exited with 0 ran its tests.

use belay_proto::v1::PrintedTests;

use crate::{Finding, Trial};

impl Trial {
    /// Holds what its check printed, having passed, against what it printed on an untouched fork.
    pub fn weigh_check(&mut self, start: Option<PrintedTests>, now: Option<PrintedTests>) {
        let Some((status, cause, what)) = start.and_then(|start| doubt(start, now)) else {
            return;
        };
        let at = self.findings.partition_point(|it| it.status == "FAIL");
        let finding = Finding {
            step: String::new(),
            check: "check".into(),
            status: status.into(),
            cause: cause.into(),
            message: format!("the check exited with 0, but {what}"),
        };
        self.findings.insert(at, finding);
        if self.verdict != "FAIL" {
            self.verdict = status.into();
        }
    }
}

/// Counts name no test, so all but the plainest case is left to `--tests`.
fn doubt(
    start: PrintedTests,
    now: Option<PrintedTests>,
) -> Option<(&'static str, &'static str, &'static str)> {
    let ran = |it: PrintedTests| it.passed.saturating_add(it.failed);
    let (cause, what) = match now {
        _ if ran(start) == 0 => return None,
        Some(now) if ran(now) == 0 => {
            return Some((
                "FAIL",
                "no_tests",
                "ran no test, though it ran some at the start",
            ));
        }
        None => (
            "uncounted",
            "did not report on its tests, as it did at the start",
        ),
        Some(now) if (1..=now.failed).contains(&start.failed) => {
            ("tests_fail", "reported no fewer failures than at the start")
        }
        Some(now) if now.skipped > start.skipped && ran(now) < ran(start) => (
            "test_no_longer_runs",
            "ran fewer tests than at the start, and skipped more",
        ),
        Some(_) => return None,
    };
    Some(("UNVERIFIED", cause, what))
}
