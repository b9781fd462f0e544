//! What a sandbox may read, write and reach.

mod catalog;
mod changes;
mod enclosing;
mod environment;
mod floor;
mod foreign;

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use catalog::Profiles;
pub(crate) use catalog::built_in;
pub use changes::{Additions, Grants, Tightening};
pub(crate) use environment::Env;
pub use floor::Floor;

use crate::{Error, Limits};

/// A profile with everything it extends, the configuration and the flags folded in.
///
/// It is stored with each step, so fields may be added but must keep their names and meanings.
/// Host paths are patterns: see `docs/profiles.md`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub(crate) name: String,
    pub(crate) workspace: Access,
    /// The default profile's `read`. Unlike the user's, it gives way to `hide` and to grants.
    pub(crate) system: Vec<String>,
    pub(crate) read: Vec<String>,
    pub(crate) write: Vec<String>,
    /// Host paths, masked wherever a wider path would show them.
    pub(crate) hide: Vec<String>,
    /// Host paths that the floor hides. Unlike `hide`, they give way to no grant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sealed: Vec<String>,
    pub(crate) hide_in_workspace: Vec<String>,
    pub(crate) protect: Vec<String>,
    pub(crate) caches: Vec<String>,
    /// Package managers' settings, shown with their credentials removed.
    pub(crate) settings: Vec<String>,
    pub(crate) env: Vec<String>,
    pub(crate) timeout_ms: Option<u64>,
    #[serde(skip_serializing_if = "Limits::is_empty")]
    pub(crate) limits: Limits,
    /// A repository's limits, which flags cannot raise.
    #[serde(skip_serializing_if = "Limits::is_empty")]
    pub(crate) ceiling: Limits,
    /// From flags: literal paths, which must exist.
    pub(crate) granted_read: Vec<String>,
    pub(crate) granted_write: Vec<String>,
    pub(crate) agents: Vec<Agent>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) without_namespaces: bool,
    #[serde(skip_serializing_if = "belay_content::Settings::is_default")]
    pub(crate) content: belay_content::Settings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Access {
    #[default]
    Read,
    Write,
}

/// A signing agent on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Ssh,
    Gpg,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Gpg => "gpg",
        }
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        [Self::Ssh, Self::Gpg]
            .into_iter()
            .find(|agent| agent.name() == name)
            .ok_or_else(|| Error::BadEntry {
                key: "--allow-agent",
                entry: name.into(),
                cause: "the agents are `ssh` and `gpg`".into(),
            })
    }
}

impl Profile {
    /// The name asked for; `default+strict` once a repository has put one on top of another.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Globs relative to the workspace, in which `*` does not cross `/`.
    pub fn hidden_in_workspace(&self) -> &[String] {
        &self.hide_in_workspace
    }

    /// Globs like [`Self::hidden_in_workspace`], of files that would later run outside.
    pub fn protected(&self) -> &[String] {
        &self.protect
    }

    /// What guards the text that a model reads. The sandbox itself does not look at it.
    pub fn content(&self) -> &belay_content::Settings {
        &self.content
    }

    pub fn content_mut(&mut self) -> &mut belay_content::Settings {
        &mut self.content
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(Duration::from_millis)
    }

    /// Whether a step can have effects that no snapshot covers.
    pub fn writes_outside(&self) -> bool {
        !(self.write.is_empty() && self.granted_write.is_empty() && self.agents.is_empty())
    }

    /// If not, no mount keeps protected files read-only. A fork has namespaces all the same.
    pub fn uses_namespaces(&self) -> bool {
        !self.without_namespaces
    }

    pub fn writes_workspace(&self) -> bool {
        self.workspace == Access::Write
    }

    pub fn granted_for_writing(&self) -> impl Iterator<Item = PathBuf> {
        self.granted_write.iter().map(PathBuf::from)
    }

    /// Where outside its workspace a step with this environment can write. A pattern is cut at its `*`.
    pub fn writable(&self, env: &[(OsString, OsString)]) -> Vec<PathBuf> {
        let literal = |path: PathBuf| {
            let names = path.iter();
            names
                .take_while(|name| !name.as_encoded_bytes().contains(&b'*'))
                .collect()
        };
        let patterns = self.write.iter().filter_map(|it| Env(env).expand(it));
        patterns
            .map(literal)
            .chain(self.granted_for_writing())
            .collect()
    }

    /// The paths that flags granted, for reading or writing.
    pub fn granted(&self) -> impl Iterator<Item = PathBuf> {
        (self.granted_read.iter().chain(&self.granted_write)).map(PathBuf::from)
    }
}
