//! What one run of a suite came to.

use std::{collections::HashSet, sync::LazyLock};

use belay_verify::{Cause, Fate, Roll};
use regex::bytes::{Regex, RegexBuilder};

use crate::{Runner, Suite};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Passed,
    /// With the reason.
    Failed(String),
    NoTests,
    /// It exited with 0, and nothing that it printed tells how many tests ran.
    Uncounted,
    NotRun(Obstacle),
}

/// What kept a suite from running, through no fault of the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub cause: Cause,
    /// With the remedy.
    pub message: String,
}

/// The names of the project's own Python modules and packages.
#[derive(Default)]
pub struct Modules {
    pub present: HashSet<String>,
    pub removed: HashSet<String>,
}

/// A run that ended by itself.
pub struct Ended<'a> {
    pub exit_code: i32,
    pub roll: &'a Roll,
    pub output: &'a [u8],
    /// A host that it tried to reach.
    pub refused: Option<String>,
    /// Its runners were asked for one test.
    pub narrowed: bool,
}

fn pattern(source: &str) -> Regex {
    (RegexBuilder::new(source)
        .unicode(false)
        .multi_line(true)
        .build())
    .expect("a built-in pattern is valid")
}

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:\S*sh|\S*shell|pyenv|\S*belay-suite)(?:: (?:line )?\d+)?: (?:exec: )?([\w.+-]+): (?:command )?not found",
        r"|^\S+: (?:line )?\d+: exec: ([\w.+-]+): not found",
        r"|^g?make(?:\[\d+\])?: ([\w.+-]+|\S*(?:venv|node_modules)\S*): (?:No such file|Command not found)",
        r"|^\S*sh: \d+: (\S*(?:venv|node_modules)\S*): not found",
        r"|^\S*env: .?([\w.+-]+).?: No such file|linker `(\S+)` not found|no such command: `(\S+)`",
        r"|(rustup) could not choose|toolchain '(\S+)' is not installed|Failed to spawn: `(\S+)`",
    ))
});
static PYTHON_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"No module named '?([\w.]+)"));
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"(?:Cannot find (?:module|package|dependency)|Failed to load url|Failed to resolve import) ['"]?(@\w[\w./-]*|\w[\w./-]*)"#,
        r"|no matching package named `(\S+)`|failed to download `(\S+)|(--offline was specified|offline mode)",
        r"|(module lookup disabled by GOPROXY)|(ENOTCACHED)|(npx canceled due to missing packages)",
        r"|(Network connectivity is disabled|network was disabled)|(toolchain not available)",
    ))
});
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"failure in name resolution|Name or service not known|Network is unreachable|Could not resolve host",
        r"|EAI_AGAIN|ENOTFOUND|ENETUNREACH|failed to lookup address|dial tcp: lookup|Cannot connect to the Docker",
    ))
});

fn captured(regex: &Regex, text: &[u8]) -> Vec<String> {
    let group = |found: regex::bytes::Captures<'_>| {
        let group = found.iter().skip(1).flatten().next()?;
        Some(String::from_utf8_lossy(group.as_bytes()).into_owned())
    };
    regex
        .captures_iter(text)
        .filter_map(group)
        .take(100)
        .collect()
}

impl Obstacle {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, message }
    }

    fn network(host: &str) -> Self {
        let remedy = "name a command that leaves those tests out under [[tests.suite]]";
        Self::new(
            Cause::Network,
            format!("it needs {host}, and no fork has the network; {remedy}"),
        )
    }

    fn find(text: &[u8], modules: &Modules) -> Option<Self> {
        if let Some(program) = captured(&PROGRAM, text).first() {
            let message = format!("`{program}` is not installed; install it, or put it on PATH");
            return Some(Self::new(Cause::MissingRunner, message));
        }
        // A module that the agent removed, or one missing from the project's own package, is a fault.
        let is_foreign = |name: &String| match name.split_once('.') {
            Some((top, _)) => !modules.present.contains(top) && !modules.removed.contains(top),
            None => !modules.removed.contains(name),
        };
        let module = captured(&PYTHON_MODULE, text).into_iter().find(is_foreign);
        if let Some(name) = module.or_else(|| captured(&PACKAGE, text).into_iter().next()) {
            let cause = if name == "pytest" {
                Cause::MissingRunner
            } else {
                Cause::MissingDependency
            };
            let message = format!(
                "something that it needs is not installed ({name}); install the project's dependencies outside the sandbox"
            );
            return Some(Self::new(cause, message));
        }
        NETWORK
            .is_match(text)
            .then(|| Self::network("another host"))
    }
}

impl Standing {
    pub fn of(suite: &Suite, run: &Ended<'_>, modules: &Modules) -> Self {
        let roll = run.roll;
        // With these codes pytest and unittest say that they found nothing, as jest and its kin do in words.
        let found_nothing = roll.passed == 0
            && (run.exit_code == 5
                || ["No tests found", "No test files found"]
                    .iter()
                    .any(|it| contains(run.output, it)));
        let is_clean = run.exit_code == 0 || found_nothing || (run.narrowed && roll.passed > 0);
        if roll.failed == 0 && is_clean {
            return match roll.unfinished.first() {
                Some(what) if !found_nothing => {
                    Self::Failed(format!("{what} exited before it had run all its tests"))
                }
                _ if roll.passed > 0 => Self::Passed,
                _ if roll.recognised || found_nothing || suite.is_idle => Self::NoTests,
                _ if suite.trust_exit_code => Self::Passed,
                _ if matches!(
                    suite.runner,
                    Runner::Just | Runner::Make | Runner::Npm | Runner::Shell
                ) =>
                {
                    Self::Uncounted
                }
                _ => Self::NoTests,
            };
        }
        match run.obstacle(modules) {
            Some(obstacle) => Self::NotRun(obstacle),
            None => Self::Failed(run.reason()),
        }
    }

    /// One word, for programs.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed(_) => "failed",
            Self::NoTests => "no_tests",
            Self::Uncounted => "uncounted",
            Self::NotRun(_) => "not_run",
        }
    }

    /// Empty if it passed.
    pub fn reason(&self) -> &str {
        match self {
            Self::Passed => "",
            Self::Failed(reason) => reason,
            Self::NoTests => "it ran no test",
            Self::Uncounted => {
                "it exited with 0, but its tests cannot be counted; have it print TAP, or set `trust_exit_code` under [[tests.suite]]"
            }
            Self::NotRun(obstacle) => &obstacle.message,
        }
    }
}

fn contains(text: &[u8], phrase: &str) -> bool {
    text.windows(phrase.len()).any(|it| it == phrase.as_bytes())
}

impl Ended<'_> {
    /// One failure that has no obstacle to blame is enough to fail the run.
    fn obstacle(&self, modules: &Modules) -> Option<Obstacle> {
        let refused = self.refused.as_deref().map(Obstacle::network);
        let general = refused
            .clone()
            .or_else(|| Obstacle::find(self.output, modules));
        let mut found = None;
        for (_, test) in self.roll.failures() {
            let own = Obstacle::find(test.message.as_bytes(), modules);
            found = Some(match test.fate {
                // Node says why a file did not load only in its output.
                _ if test.message.is_empty() => general.clone(),
                Fate::Unloaded => own.or_else(|| general.clone()),
                Fate::Failed => own.filter(|it| it.cause == Cause::Network).or_else(|| {
                    refused
                        .clone()
                        .filter(|_| test.message.to_lowercase().contains("connect"))
                }),
                _ => own.or_else(|| refused.clone()),
            }?);
        }
        found.or(general)
    }

    fn reason(&self) -> String {
        let roll = self.roll;
        if roll.failed > 0 {
            let names = crate::weigh::some_of(roll.failures().map(|(name, _)| name));
            let colon = if names.is_empty() { "" } else { ": " };
            return format!(
                "{} failed and {} passed{colon}{names}",
                roll.failed, roll.passed
            );
        }
        match roll.passed {
            0 => format!(
                "it exited with {} before any test had passed",
                self.exit_code
            ),
            passed => format!(
                "it exited with {} after {passed} had passed",
                self.exit_code
            ),
        }
    }
}
