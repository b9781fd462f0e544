//! The `[tests]` table of the configuration.

use std::path::{Component, Path};

use belay_settings::Duration;
use serde::{Deserialize, Serialize};

use crate::{Runner, Suite, join};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    /// For one run of one suite.
    pub timeout: Option<Duration>,
    /// These replace the suites that would be detected.
    pub suite: Vec<Configured>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Configured {
    pub command: String,
    pub name: Option<String>,
    #[serde(default)]
    pub dir: String,
    /// The only workspace that it is for.
    pub workspace: Option<String>,
    #[serde(default)]
    pub trust_exit_code: bool,
}

impl Table {
    /// What is wrong with it, and the remedy.
    pub fn check(&self) -> Result<(), String> {
        if self.timeout.is_some_and(|it| it.0.is_zero()) {
            return Err("[tests] timeout must be more than 0, as in \"20m\"".into());
        }
        for suite in &self.suite {
            let leaves = |part| !matches!(part, Component::Normal(_) | Component::CurDir);
            let problem = if suite.command.trim().is_empty() || suite.command.contains('\0') {
                "needs a `command`, as in \"make check\""
            } else if Path::new(&suite.dir).components().any(leaves) {
                "has a `dir` outside the workspace; give it relative to the workspace, without `..`"
            } else if (suite.workspace.as_ref()).is_some_and(|it| !it.starts_with('/')) {
                "has a `workspace` that is not an absolute path"
            } else {
                continue;
            };
            return Err(format!("a [[tests.suite]] {problem}"));
        }
        Ok(())
    }

    /// Those that apply where `is_workspace` holds.
    pub fn suites(&self, is_workspace: impl Fn(&Path) -> bool) -> Vec<Suite> {
        let applies = |it: &&Configured| {
            it.workspace
                .as_ref()
                .is_none_or(|dir| is_workspace(dir.as_ref()))
        };
        let mut suites: Vec<Suite> = Vec::new();
        for it in self.suite.iter().filter(applies) {
            let mut suite = Suite::new(
                Runner::Shell,
                &join("", &it.dir),
                &it.command,
                "configuration",
            );
            suite.name = it.name.clone().unwrap_or(suite.name);
            if suites.iter().any(|other| other.name == suite.name) {
                suite.name += &format!("-{}", suites.len() + 1);
            }
            suite.trust_exit_code = it.trust_exit_code;
            suites.push(suite);
        }
        suites
    }
}
