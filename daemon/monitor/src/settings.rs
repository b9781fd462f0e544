//! The administrator's `host.toml`.

use std::{num::NonZeroU32, path::Path, time::Duration};

use belay_journal::Retention;
use belay_sandbox::Floor;
use belay_settings::Size;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    account::{self, Account},
    share::Share,
    wire::Revision,
};

const MIN_QUOTA: Size = Size(100_000);

/// An engine has to fit, with room for a step.
const MIN_PROCESSES: u32 = 100;
const MIN_MEMORY: Size = Size(100_000_000);
/// Says what is wrong with the tables that only engines read, given the file's path and text.
pub type Check = fn(&Path, &str) -> Result<(), String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub access: Access,
    floor: Floor,
    pub audit: Audit,
    #[serde(skip)]
    pub revision: Revision,
    // Left to a `Check`.
    policy: IgnoredAny,
    business: IgnoredAny,
    hook: IgnoredAny,
    secrets: IgnoredAny,
    invariant: IgnoredAny,
    weakening: IgnoredAny,
    network: IgnoredAny,
    budget: IgnoredAny,
    prices: IgnoredAny,
    content: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Access {
    users: Option<Vec<String>>,
    groups: Option<Vec<String>>,
    pub connections_per_user: NonZeroU32,
    pub requests_per_connection: NonZeroU32,
    processes_per_user: Option<u32>,
    memory_per_user: Option<Size>,
    pub namespaces: Namespaces,
}

/// The entry of `[access]` by which a user is admitted.
#[derive(Clone)]
pub(crate) enum Grounds {
    Unconditional,
    User(String),
    Group(String),
}

/// When the monitor makes a sandbox's user namespace.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Namespaces {
    WhenRefused,
    Always,
    Never,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Audit {
    pub sign_every: belay_settings::Duration,
    quota: Size,
}

impl Default for Access {
    fn default() -> Self {
        Self {
            users: None,
            groups: None,
            connections_per_user: const { NonZeroU32::new(256).unwrap() },
            requests_per_connection: const { NonZeroU32::new(64).unwrap() },
            processes_per_user: None,
            memory_per_user: None,
            namespaces: Namespaces::WhenRefused,
        }
    }
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            sign_every: belay_settings::Duration(Duration::from_secs(60)),
            quota: Size(1_000_000_000),
        }
    }
}

impl Settings {
    pub fn load(file: &Path, check: Check) -> Result<Self, String> {
        let hinted = |error: belay_settings::Error| match error.hint() {
            Some(hint) => format!("{error}\nhint: {hint}"),
            None => error.to_string(),
        };
        let text = (belay_settings::read_text(file).map_err(hinted)?).unwrap_or_default();
        let mut settings: Self = belay_settings::parse(file, &text).map_err(hinted)?;
        check(file, &text)?;
        settings.revision = Revision {
            file: file.into(),
            text,
        };
        let wrong = |problem: String| format!("{}: {problem}", file.display());
        (settings.floor.check()).map_err(|error| wrong(format!("in [floor]: {error}")))?;
        let Share { processes, memory } = settings.access.share();
        let too_low = |key, least| wrong(format!("[access] {key} must be at least {least}"));
        if processes.is_some_and(|count| count < MIN_PROCESSES) {
            return Err(too_low("processes_per_user", MIN_PROCESSES.to_string()));
        }
        if memory.is_some_and(|bytes| bytes < MIN_MEMORY.0) {
            return Err(too_low("memory_per_user", MIN_MEMORY.to_string()));
        }
        if settings.audit.sign_every.0.is_zero() {
            return Err(wrong("[audit] sign_every must be longer than zero".into()));
        }
        if settings.audit.quota < MIN_QUOTA {
            return Err(wrong(format!("[audit] quota must be at least {MIN_QUOTA}")));
        }
        Ok(settings)
    }
}

impl Access {
    /// A name that the host does not know matches nobody.
    pub fn admits(&self, account: &Account) -> Option<Grounds> {
        if account.uid == 0 || (self.users.is_none() && self.groups.is_none()) {
            return Some(Grounds::Unconditional);
        }
        let is_user =
            |user: &&String| **user == account.name || account::uid(user) == Some(account.uid);
        let is_member =
            |group: &&String| account::gid(group).is_some_and(|gid| account.groups.contains(&gid));
        let user = self.users.iter().flatten().find(is_user);
        let group = || self.groups.iter().flatten().find(is_member);
        (user.cloned().map(Grounds::User)).or_else(|| group().cloned().map(Grounds::Group))
    }

    /// Whether the entry is still listed, and the host has no answer about it. A name service that
    /// is down gives the same reply as for a name that it does not know.
    pub fn is_in_doubt(&self, grounds: &Grounds) -> bool {
        let lists = |list: &Option<Vec<_>>, entry| list.iter().flatten().any(|it| it == entry);
        match grounds {
            Grounds::Unconditional => false,
            Grounds::User(user) => lists(&self.users, user) && account::uid(user).is_none(),
            Grounds::Group(group) => lists(&self.groups, group) && !account::is_group(group),
        }
    }

    pub fn share(&self) -> Share {
        Share {
            processes: self.processes_per_user,
            memory: self.memory_per_user.map(|size| size.0),
        }
    }
}

impl Audit {
    pub fn retention(&self) -> Retention {
        Retention {
            rotate_bytes: Retention::default().rotate_bytes.min(self.quota.0 / 4),
            quota_bytes: self.quota.0,
        }
    }
}
