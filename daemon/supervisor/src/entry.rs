//! `[[process]]` and `[recovery]`. The flags of `proc start` make an entry too.

use std::{collections::BTreeMap, time};

use belay_settings::{Duration, Size};
use serde::{Deserialize, Serialize};

use crate::{Error, Pattern, Published, wrong};

const MAX_NAME: usize = 64;
const MAX_RESTARTS: u32 = 1000;
const MAX_LISTED: usize = 64;
const LOG_SIZES: [Size; 2] = [Size(64_000), Size(1_000_000_000)];
const DURATIONS: [time::Duration; 2] = [
    time::Duration::from_millis(10),
    time::Duration::from_secs(86_400),
];

/// A command: its words, or a line for `sh -c`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a shell line, or a list of words")]
pub enum Words {
    Line(String),
    List(Vec<String>),
}

impl Words {
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Line(line) => vec!["sh".into(), "-c".into(), line.clone()],
            Self::List(words) => words.clone(),
        }
    }

    fn is_blank(&self) -> bool {
        match self {
            Self::Line(line) => line.trim().is_empty(),
            Self::List(words) => words.first().is_none_or(String::is_empty),
        }
    }
}

fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! entry {
    ($($(#[$about:meta])* $field:ident: $type:ty,)*) => {
        /// Whatever it leaves unset is `None` or empty.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Entry {
            $($(#[$about])* #[serde(skip_serializing_if = "is_unset")] pub $field: $type,)*
        }

        impl Entry {
            /// With each key that `other` sets in place of its own.
            #[must_use]
            pub fn under(mut self, other: &Self) -> Self {
                $(if !is_unset(&other.$field) {
                    self.$field.clone_from(&other.$field);
                })*
                self
            }
        }
    };
}

entry! {
    name: String,
    command: Option<Words>,
    /// The one workspace that a user's entry is for.
    workspace: Option<String>,
    enabled: bool,
    cwd: Option<String>,
    profile: Option<String>,
    allow_net: Vec<String>,
    /// The caller's variables that are passed on.
    env: Vec<String>,
    variables: BTreeMap<String, String>,
    publish: Vec<Published>,
    after: Vec<String>,
    ready_port: Option<u16>,
    ready_log: Option<String>,
    ready_command: Option<Words>,
    ready_on_exit: bool,
    ready_timeout: Option<Duration>,
    live_port: Option<u16>,
    live_command: Option<Words>,
    live_every: Option<Duration>,
    live_failures: Option<u32>,
    max_restarts: Option<u32>,
    backoff: Option<Duration>,
    healthy_after: Option<Duration>,
    recover: bool,
    grace: Option<Duration>,
    log_size: Option<Size>,
}

fn or_millis(set: Option<Duration>, default: u64) -> time::Duration {
    set.map_or(time::Duration::from_millis(default), |it| it.0)
}

impl Entry {
    pub fn slots(&self) -> u32 {
        self.max_restarts.unwrap_or(3)
    }

    pub fn backoff(&self) -> time::Duration {
        or_millis(self.backoff, 500)
    }

    pub fn healthy_after(&self) -> time::Duration {
        or_millis(self.healthy_after, 60_000)
    }

    pub fn grace(&self) -> time::Duration {
        or_millis(self.grace, 5000)
    }

    pub fn ready_timeout(&self) -> time::Duration {
        or_millis(self.ready_timeout, 60_000)
    }

    pub fn live_every(&self) -> time::Duration {
        or_millis(self.live_every, 10_000)
    }

    pub fn live_failures(&self) -> u32 {
        self.live_failures.unwrap_or(3)
    }

    pub fn log_size(&self) -> u64 {
        self.log_size.map_or(10_000_000, |it| it.0)
    }

    pub fn has_ready_check(&self) -> bool {
        self.ready_port.is_some() || self.ready_log.is_some() || self.ready_command.is_some()
    }

    pub fn has_live_check(&self) -> bool {
        self.live_port.is_some() || self.live_command.is_some()
    }

    /// Whether the daemon has to reach the workspace's loopback for it.
    pub fn has_ports(&self) -> bool {
        !self.publish.is_empty() || self.ready_port.is_some() || self.live_port.is_some()
    }

    /// Checks the entries of one file.
    pub fn check_all(entries: &[Self]) -> Result<(), Error> {
        let mut seen = std::collections::HashSet::new();
        for entry in entries {
            let name = &entry.name;
            entry.check().map_err(|error| Error {
                problem: format!("[[process]] {name:?}: {error}"),
                ..error
            })?;
            if entry.command.is_none() {
                let hint = "add one, as in command = \"npm run dev\"";
                return wrong(format!("[[process]] {name:?} has no `command`"), hint);
            }
            if !seen.insert((name, &entry.workspace)) {
                return wrong(format!("two of [[process]] are named {name:?}"), "keep one");
            }
        }
        Ok(())
    }

    pub fn check(&self) -> Result<(), Error> {
        const RANGE: &str = "choose a value in that range";
        if self.after.len().max(self.publish.len()) > MAX_LISTED {
            let problem = format!("`after` and `publish` hold at most {MAX_LISTED} items each");
            return wrong(problem, "list fewer");
        }
        (self.after.iter().chain([&self.name])).try_for_each(|it| check_name(it))?;
        self.ready_log.as_deref().map(Pattern::new).transpose()?;
        let commands = [&self.command, &self.ready_command, &self.live_command];
        if commands.into_iter().flatten().any(Words::is_blank) {
            return wrong("a command is empty", "name a program");
        }
        let durations = [
            ("ready_timeout", self.ready_timeout),
            ("live_every", self.live_every),
            ("backoff", self.backoff),
            ("healthy_after", self.healthy_after),
            ("grace", self.grace.filter(|it| !it.0.is_zero())),
        ];
        for (key, set) in durations {
            if set.is_some_and(|it| !(DURATIONS[0]..=DURATIONS[1]).contains(&it.0)) {
                return wrong(format!("`{key}` must be from 10ms to 1d"), RANGE);
            }
        }
        let is_assignable = |(name, value): (&String, &String)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        };
        let is_anchored = |dir: &String| dir.starts_with('/') || dir.starts_with("~/");
        let [smallest, largest] = LOG_SIZES;
        if !(smallest.0..=largest.0).contains(&self.log_size()) {
            let problem = format!("`log_size` must be from {smallest} to {largest}");
            wrong(problem, RANGE)
        } else if self.slots() > MAX_RESTARTS {
            let problem = format!("`max_restarts` must be from 0 to {MAX_RESTARTS}");
            wrong(problem, RANGE)
        } else if [self.ready_port, self.live_port].contains(&Some(0)) {
            wrong("a port must be from 1 to 65535", RANGE)
        } else if self.live_failures() == 0 {
            wrong("`live_failures` must be 1 or more", RANGE)
        } else if self.ready_on_exit && (self.has_ready_check() || self.has_live_check()) {
            wrong("`ready_on_exit` goes with no other check", "keep one")
        } else if !self.variables.iter().all(is_assignable) {
            let hint = "a name cannot be empty or hold `=`, and nothing can hold a zero byte";
            wrong("one of `variables` cannot be set", hint)
        } else if !self.workspace.iter().all(is_anchored) {
            wrong("`workspace` is a relative path", "start it with / or ~/")
        } else {
            Ok(())
        }
    }
}

/// A name becomes a directory's, and goes into the audit log.
pub fn check_name(name: &str) -> Result<(), Error> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(is_plain)
    {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME + 1).collect();
    wrong(
        format!("{shown:?} cannot be a process's name"),
        "use 1 to 64 ASCII letters, digits, `_`, `.` and `-`, with neither of the last two first",
    )
}

/// The user's program for processes that have failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    pub command: Option<Words>,
    pub profile: Option<String>,
    pub allow_net: Vec<String>,
    pub env: Vec<String>,
    pub timeout: Option<Duration>,
}

impl Recovery {
    /// `None` if there is no such program.
    pub fn argv(&self) -> Option<Vec<String>> {
        let command = self.command.as_ref().filter(|it| !it.is_blank());
        command.map(Words::argv)
    }

    pub fn timeout(&self) -> time::Duration {
        or_millis(self.timeout.filter(|it| !it.0.is_zero()), 120_000)
    }
}
