//! The three ways to alter a profile: the user's configuration, a repository's, and flags.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Access, Agent, Profile, catalog};
use crate::{Error, Limits};

/// The `[sandbox]` table of the user's `config.toml`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Additions {
    /// The profile to use when no flag names one. [`Profile::extend`] does not look at it.
    pub profile: Option<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub hide: Vec<String>,
    pub protect: Vec<String>,
    pub env: Vec<String>,
    pub timeout: Option<belay_settings::Duration>,
    pub memory: Option<belay_settings::Size>,
    pub processes: Option<u32>,
    pub cpus: Option<f64>,
}

/// The `[sandbox]` table of a repository's `.belay.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tightening {
    profile: Option<String>,
    pub(super) hide: Vec<String>,
    pub(super) protect: Vec<String>,
    timeout: Option<belay_settings::Duration>,
    memory: Option<belay_settings::Size>,
    processes: Option<u32>,
    cpus: Option<f64>,
    // Known, so that they are refused for what they are rather than as misspellings.
    read: Option<IgnoredAny>,
    write: Option<IgnoredAny>,
    env: Option<IgnoredAny>,
}

/// What flags allow for one step.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    /// Absolute.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub env: Vec<String>,
    /// `ssh` or `gpg`.
    pub agents: Vec<String>,
    pub limits: Limits,
}

impl Additions {
    /// Leaves only what restricts, and returns the rest.
    pub fn take_loosening(&mut self) -> Self {
        Self {
            read: std::mem::take(&mut self.read),
            write: std::mem::take(&mut self.write),
            env: std::mem::take(&mut self.env),
            ..Self::default()
        }
    }

    /// Its restrictions, to be applied as a repository's.
    pub fn tightening(&self) -> Tightening {
        Tightening {
            profile: self.profile.clone(),
            hide: self.hide.clone(),
            protect: self.protect.clone(),
            timeout: self.timeout,
            memory: self.memory,
            processes: self.processes,
            cpus: self.cpus,
            ..Tightening::default()
        }
    }
}

impl Profile {
    pub fn extend(&mut self, additions: &Additions) -> Result<(), Error> {
        add(&mut self.read, host_paths("read", &additions.read)?);
        add(&mut self.write, host_paths("write", &additions.write)?);
        add(&mut self.env, names("env", &additions.env)?);
        self.restrict(&additions.hide, &additions.protect)?;
        self.timeout_ms = millis(&additions.timeout).or(self.timeout_ms);
        self.limits = Limits::from_keys(additions.memory, additions.processes, additions.cpus)?
            .or(self.limits);
        Ok(())
    }

    pub fn tighten(&mut self, tightening: &Tightening) -> Result<(), Error> {
        let loosening = [
            ("read", tightening.read),
            ("write", tightening.write),
            ("env", tightening.env),
        ];
        if let Some((key, _)) = loosening.iter().find(|(_, value)| value.is_some()) {
            return Err(Error::Loosening {
                key: key.to_string(),
            });
        }
        match tightening.profile.as_deref() {
            None | Some("default") => {}
            Some(name @ ("strict" | "read-only")) => self.cover_with(&catalog::built_in(name)?),
            Some(name) => {
                return Err(Error::Loosening {
                    key: format!("profile = \"{name}\""),
                });
            }
        }
        self.restrict(&tightening.hide, &tightening.protect)?;
        let limits = [self.timeout_ms, millis(&tightening.timeout)];
        self.timeout_ms = limits.into_iter().flatten().min();
        let ceiling = Limits::from_keys(tightening.memory, tightening.processes, tightening.cpus)?;
        self.ceiling = self.ceiling.within(ceiling);
        self.limits = self.limits.within(ceiling);
        Ok(())
    }

    pub fn grant(&mut self, grants: &Grants) -> Result<(), Error> {
        for (paths, list) in [
            (&grants.read, &mut self.granted_read),
            (&grants.write, &mut self.granted_write),
        ] {
            for path in paths {
                add(list, &[existing(path)?]);
            }
        }
        add(&mut self.env, names("--env", &grants.env)?);
        self.limits = (grants.limits.checked()?.or(self.limits)).within(self.ceiling);
        for name in &grants.agents {
            add(&mut self.agents, &[name.parse::<Agent>()?]);
        }
        Ok(())
    }

    /// What could be written can only be read.
    pub fn make_read_only(&mut self) {
        self.workspace = Access::Read;
        add(&mut self.read, &std::mem::take(&mut self.write));
        add(
            &mut self.granted_read,
            &std::mem::take(&mut self.granted_write),
        );
        self.agents.clear();
    }

    /// Takes on the restrictions of `tighter`, and none of its allowances.
    pub(super) fn cover_with(&mut self, tighter: &Profile) {
        if tighter.workspace == Access::Read {
            self.workspace = Access::Read;
            add(&mut self.read, &std::mem::take(&mut self.write));
        }
        if tighter.caches.is_empty() {
            self.caches.clear();
        }
        add(&mut self.hide, &tighter.hide);
        add(&mut self.hide_in_workspace, &tighter.hide_in_workspace);
        add(&mut self.protect, &tighter.protect);
        self.content.cover_with(&tighter.content);
        if !self.name.split('+').any(|name| name == tighter.name) {
            self.name = format!("{}+{}", self.name, tighter.name);
        }
    }

    pub(super) fn restrict(&mut self, hide: &[String], protect: &[String]) -> Result<(), Error> {
        let (host, workspace): (Vec<_>, Vec<_>) =
            hide.iter().cloned().partition(|entry| is_host_path(entry));
        add(&mut self.hide, host_paths("hide", &host)?);
        add(&mut self.hide_in_workspace, globs("hide", &workspace)?);
        add(&mut self.protect, globs("protect", protect)?);
        Ok(())
    }
}

pub(super) fn add<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

pub(super) fn millis(timeout: &Option<belay_settings::Duration>) -> Option<u64> {
    let timeout = timeout.as_ref()?.0;
    Some(timeout.as_millis().try_into().unwrap_or(u64::MAX))
}

pub(super) fn is_host_path(entry: &str) -> bool {
    entry.starts_with(['/', '$']) || entry == "~" || entry.starts_with("~/")
}

fn existing(path: &Path) -> Result<String, Error> {
    let refuse = |cause: String| Error::BadGrant {
        path: path.into(),
        cause,
    };
    if !path.is_absolute() {
        return Err(refuse("the path is not absolute".into()));
    }
    if let Err(error) = path.metadata() {
        return Err(refuse(format!(
            "{error}; create it first, or grant the directory that will hold it"
        )));
    }
    let text = path.to_str().map(String::from);
    text.ok_or_else(|| refuse("its name is not UTF-8; grant the directory that holds it".into()))
}

fn checked<'a>(
    key: &'static str,
    entries: &'a [String],
    fault: impl Fn(&str) -> Option<String>,
) -> Result<&'a [String], Error> {
    for entry in entries {
        if let Some(cause) = fault(entry) {
            let entry = entry.clone();
            return Err(Error::BadEntry { key, entry, cause });
        }
    }
    Ok(entries)
}

pub(super) fn host_paths<'a>(
    key: &'static str,
    entries: &'a [String],
) -> Result<&'a [String], Error> {
    checked(key, entries, |entry| {
        if !is_host_path(entry) {
            Some("a host path starts with `/`, `~/` or `$NAME`".into())
        } else if entry.contains("**") {
            Some("a host path may use `*` within a name, but not `**`".into())
        } else {
            None
        }
    })
}

fn globs<'a>(key: &'static str, entries: &'a [String]) -> Result<&'a [String], Error> {
    checked(key, entries, |entry| {
        if is_host_path(entry) || entry.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Some("write it relative to the workspace, as in `dir/name`".into());
        }
        globset::Glob::new(entry)
            .err()
            .map(|e| e.kind().to_string())
    })
}

fn names<'a>(key: &'static str, entries: &'a [String]) -> Result<&'a [String], Error> {
    checked(key, entries, |entry| {
        (entry.is_empty() || entry.contains(['=', '\0']))
            .then(|| "give the variable's name alone; its value is the caller's".into())
    })
}
