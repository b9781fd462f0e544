//! The flags that say what a step may do: the last layer of settings.

use std::{
    env,
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{self, PathBuf},
    time::Duration,
};

use belay_sdk::{Workspace, v1::RunStart};
use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::error::{Error, Result};

#[derive(Debug, Default, clap::Args)]
pub struct StepFlags {
    /// The profile: default, strict, read-only, no-namespaces, or one of your own
    #[arg(long, value_parser = NonEmpty::new())]
    profile: Option<String>,
    /// End the step after this long, such as 500ms, 2s or 20m
    #[arg(long, value_name = "DURATION", value_parser = timeout)]
    timeout: Option<Duration>,
    #[command(flatten)]
    limits: crate::limits::Flags,
    /// Let the step read a path outside the workspace
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Let the step write a path outside the workspace; undo does not cover it
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Let the step connect to a host, an address, *.DOMAIN or a @PRESET
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_net: Vec<String>,
    /// Let the step connect to any public host, and mark those that are not granted
    #[arg(long)]
    log_net: bool,
    /// Let the step reach a signing agent
    #[arg(long, value_name = "AGENT", value_parser = ["ssh", "gpg"])]
    allow_agent: Vec<String>,
    /// Pass an environment variable on to the step
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    env: Vec<String>,
    /// Allow what matches a rule, as under `allow` in [policy]
    #[arg(long, value_name = "RULE")]
    allow_rule: Vec<String>,
    /// Ask before what matches a rule
    #[arg(long, value_name = "RULE")]
    ask_rule: Vec<String>,
    /// Deny what matches a rule
    #[arg(long, value_name = "RULE")]
    deny_rule: Vec<String>,
    /// Judge by an invariant too, such as tests-read-only, no-delete or only-paths=src,docs
    #[arg(long, value_name = "PRESET[=PATHS]")]
    invariant: Vec<String>,
    /// Undo a step that breaks an invariant or weakens a test
    #[arg(long)]
    enforce: bool,
}

impl StepFlags {
    /// Whether any of them takes something away, or may.
    pub fn restrict(&self) -> bool {
        let lists = [&self.ask_rule, &self.deny_rule, &self.invariant];
        self.profile.is_some()
            || self.timeout.is_some()
            || self.limits.message() != Default::default()
            || lists.iter().any(|it| !it.is_empty())
            || self.enforce
    }

    /// A step with these flags, in this process's directory and environment.
    pub fn start(&self, workspace: &Workspace, command: &[OsString]) -> Result<RunStart> {
        let bytes = |path: PathBuf| path.into_os_string().into_vec();
        let absolute = |paths: &[PathBuf]| {
            let paths = paths.iter().map(|path| path::absolute(path).map(bytes));
            paths
                .collect::<Result<_, _>>()
                .map_err(Error::io("resolve a granted path"))
        };
        let milliseconds =
            (self.timeout).map_or(0, |timeout| timeout.as_nanos().div_ceil(1_000_000));
        Ok(RunStart {
            cwd: env::current_dir().map(bytes).unwrap_or_default(),
            profile: self.profile.clone().unwrap_or_default(),
            timeout_ms: milliseconds.try_into().unwrap_or(u64::MAX),
            limits: Some(self.limits.message()),
            allow_read: absolute(&self.allow_read)?,
            allow_write: absolute(&self.allow_write)?,
            allow_net: self.allow_net.clone(),
            log_net: self.log_net,
            allow_env: self.env.clone(),
            allow_agents: self.allow_agent.clone(),
            allow_rules: self.allow_rule.clone(),
            ask_rules: self.ask_rule.clone(),
            deny_rules: self.deny_rule.clone(),
            invariants: self.invariant.clone(),
            enforce: self.enforce,
            ..workspace.command(command)
        })
    }
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    match belay_common::parse_duration(text) {
        Ok(Duration::ZERO) => Err("a timeout must be longer than zero".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

pub fn variable_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains('=') {
        return Err("give only the name, as in `NAME=VALUE belayctl run --env NAME`");
    }
    Ok(text.into())
}
