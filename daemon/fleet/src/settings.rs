//! `[fleet]` in `config.toml`.

use serde::{Deserialize, Serialize};

use crate::{
    crew::MAX_WORKERS,
    written::{Command, Count},
};

const DEFAULT_MAX_WORKERS: u32 = 4;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    agent: Option<Command>,
    max_workers: Option<Count<1, MAX_WORKERS>>,
    remote: Option<String>,
    forge: Option<Forge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Forge {
    Github,
    Gitlab,
    /// Push, and open no pull request.
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// For profiles that name none. It may be empty.
    pub agent: Vec<String>,
    /// The most workers that work at once, in all workspaces.
    pub max_workers: u32,
    /// If absent, the one that git would push to.
    pub remote: Option<String>,
    /// If absent, the remote's address decides.
    pub forge: Option<Forge>,
}

impl Table {
    pub fn settings(&self) -> Settings {
        Settings {
            agent: self.agent.clone().map_or(Vec::new(), |it| it.0),
            max_workers: self.max_workers.map_or(DEFAULT_MAX_WORKERS, |it| it.0),
            remote: self.remote.clone().filter(|it| !it.is_empty()),
            forge: self.forge,
        }
    }
}
