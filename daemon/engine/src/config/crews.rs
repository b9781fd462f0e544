//! Worker profiles and crews in their places, and `[fleet]`.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use belay_fleet::{Catalog, Crew, Profile, Settings, Start, shelf::Shelf};
use belay_proto::v1::CrewStart;
use belay_settings::Layer;

use crate::{engine::Engine, error::Result, workspace::Workspace};

/// A repository's profiles and crews. They name commands and grants, so none is used until trusted.
/// One digest covers them all: removing a file could otherwise bring back a looser one of its name.
pub struct RepositoryCrews {
    pub shelf: Shelf,
    pub digest: String,
    pub trusted: bool,
}

impl RepositoryCrews {
    pub(super) fn dir(workspace: &Path) -> PathBuf {
        workspace.join(".belay")
    }

    pub fn proposes(&self) -> bool {
        !self.shelf.sources.is_empty() || self.shelf.problem.is_some()
    }
}

impl Engine {
    /// `workspace` is a path on the host, so these are never a worktree's files.
    pub fn repository_crews(&self, workspace: &Path) -> RepositoryCrews {
        let shelf = Shelf::read(&RepositoryCrews::dir(workspace), Layer::Repository);
        let digest = shelf.digest();
        RepositoryCrews {
            trusted: self.has_trust(&shelf.dir, &digest),
            shelf,
            digest,
        }
    }

    pub fn catalog(&self, workspace: &Path) -> Result<Catalog> {
        let user = Shelf::read(&self.locations.config_dir, Layer::User);
        let repository = self.repository_crews(workspace);
        Ok(Catalog::new(user, repository.shelf, repository.trusted)?)
    }
}

#[cfg_attr(
    target_os = "macos",
    allow(dead_code, reason = "the fleet needs Linux")
)]
impl Engine {
    pub fn fleet_settings(&self) -> Result<Settings> {
        Ok(self.config()?.file.fleet.settings())
    }

    pub fn crew(&self, workspace: &Workspace, start: &CrewStart) -> Result<Crew> {
        let variable = |prefix: &[u8]| {
            let mut values = start.environment.iter().rev();
            OsStr::from_bytes(
                values
                    .find_map(|it| it.strip_prefix(prefix))
                    .unwrap_or_default(),
            )
        };
        let home = Some(PathBuf::from(variable(b"HOME="))).filter(|it| it.is_absolute());
        let start = Start {
            crew: start.crew.clone(),
            agent: start.agent.clone(),
            max_workers: Some(start.max_workers).filter(|it| *it > 0),
            schedule: Some(start.schedule.clone()).filter(|it| !it.is_empty()),
            allow_net: start.allow_net.clone(),
            allow_read: (start
                .allow_read
                .iter()
                .map(|it| OsStr::from_bytes(it).into()))
            .collect(),
            env: start.allow_env.clone(),
            path: variable(b"PATH=").into(),
            home: home.or_else(std::env::home_dir).unwrap_or_default(),
        };
        Ok((self.catalog(&workspace.dir)?).muster(&start, &self.fleet_settings()?)?)
    }

    /// The profile that a finding's gate names.
    pub fn scanner(&self, workspace: &Workspace, name: &str) -> Result<Profile> {
        let mut profile = self.catalog(&workspace.dir)?.scanner(name)?;
        profile.resolve_home(&std::env::home_dir().unwrap_or_default());
        Ok(profile)
    }
}
