//! Running a suite so that each runner that it starts writes a report.
//!
//! `run.sh` puts `shim.sh` on PATH under the name of each runner. That reaches a runner behind
//! make, just, a script or npm alike. Reports leave on stdout, which the suite is not given.

use belay_verify::{Reporter, TestName};

use crate::Suite;

/// To be run at the top of the workspace. First `caches` are removed and `installs` are run.
/// With `only`, runners are asked to leave out what cannot be the test of that name.
pub fn argv(
    suite: &Suite,
    caches: &[String],
    installs: &[String],
    only: Option<&str>,
) -> Vec<String> {
    let name = TestName {
        group: String::new(),
        name: only.unwrap_or_default().into(),
    };
    // One plain word means the same to every runner's filter.
    let own = name.family().split(" (").next().unwrap_or_default();
    let words = own.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let word = words.max_by_key(|it| it.len()).filter(|it| it.len() > 3);
    let caches = caches.iter().map(|dir| crate::quoted(&format!("./{dir}")));
    let removal = format!("rm -rf {}", Vec::from_iter(caches).join(" "));
    let prepare = [&[removal], installs].concat();
    [
        "/bin/sh",
        "-c",
        include_str!("run.sh"),
        "belay-suite",
        include_str!("shim.sh"),
        include_str!("unittest_report.py"),
        &prepare.join(" && "),
        &suite.dir,
        &suite.command,
        word.unwrap_or_default(),
    ]
    .map(String::from)
    .into()
}

/// What `run.sh` wrote to stdout.
pub struct Reports<'a> {
    pub runners: Vec<(Reporter, &'a [u8])>,
    /// The installs succeeded.
    pub prepared: bool,
}

impl<'a> Reports<'a> {
    pub fn parse(stdout: &'a [u8]) -> Self {
        let mut reports = Self {
            runners: Vec::new(),
            prepared: false,
        };
        let mut parts = stdout.split(|&byte| byte == 0).skip(1);
        while let Some((kind, report)) = parts.next().zip(parts.next()) {
            let reporter = match kind {
                b"pytest" => Reporter::Pytest,
                b"unittest" => Reporter::Unittest,
                b"jest" => Reporter::Jest,
                b"vitest" => Reporter::Vitest,
                b"mocha" => Reporter::Mocha,
                b"node" => Reporter::Node,
                b"go" => Reporter::Go,
                other => {
                    reports.prepared |= other == b"prepared";
                    continue;
                }
            };
            reports.runners.push((reporter, report));
        }
        reports
    }
}
