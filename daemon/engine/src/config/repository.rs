//! A repository's `.belay.toml`.

use std::{
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use belay_sandbox::Profile;
use belay_settings::Layer;
use sha2::{Digest, Sha256};

use super::{Config, File, layers, show};
use crate::error::{Error, Result};

/// A file and its text.
type Text = (PathBuf, String);

/// The files in and above a workspace.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Found {
    /// Outermost first.
    pub texts: Vec<Text>,
    /// Those that are passed over.
    pub foreign: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Repository {
    pub path: PathBuf,
    /// Of the very text that was parsed.
    pub digest: String,
    pub(super) tightening: File,
    /// What it asks for beyond tightening, if anything.
    pub(super) proposal: Option<File>,
    pub trusted: bool,
}

/// Those above the workspace count too, or `git init` in a subdirectory would shed them.
pub(super) fn read_all(workspace: &Path) -> Result<Found> {
    let mut found = Found::default();
    for dir in workspace.ancestors() {
        let path = dir.join(".belay.toml");
        match path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Ok(file) if dir != workspace && is_planted(dir, file.uid()) => found.foreign.push(path),
            _ => (found.texts).extend(belay_settings::read_text(&path)?.map(|text| (path, text))),
        }
    }
    found.texts.reverse();
    Ok(found)
}

/// In a directory like `/tmp`, anybody could otherwise stop the steps of every workspace below it.
fn is_planted(dir: &Path, owner: u32) -> bool {
    ![0, rustix::process::geteuid().as_raw()].contains(&owner)
        && (dir.metadata()).is_ok_and(|dir| dir.mode() & 0o002 != 0 && dir.uid() != owner)
}

impl Repository {
    /// It starts untrusted.
    pub(super) fn parse((path, text): &Text) -> Result<Self> {
        let file: File = belay_settings::parse(path, text)?;
        if let Some(table) = file.personal_table() {
            return Err(Error::Config {
                file: path.clone(),
                problem: format!("a repository can only tighten, so it cannot set {table}"),
                hint: Some("move that table to your own config.toml".into()),
            });
        }
        file.tests.check().map_err(|problem| Error::Config {
            file: path.clone(),
            problem,
            hint: None,
        })?;
        let (tightening, proposal) = file.split();
        Ok(Self {
            path: path.clone(),
            digest: hex::encode(Sha256::digest(text)),
            tightening,
            proposal: Some(proposal).filter(|it| !show::values(it).is_empty()),
            trusted: false,
        })
    }

    pub fn proposes(&self) -> bool {
        self.proposal.is_some()
    }

    pub(super) fn trusted_proposal(&self) -> Option<&File> {
        self.proposal.as_ref().filter(|_| self.trusted)
    }

    /// Whether it would work once trusted. If not, trusting it would stop every step.
    pub(super) fn check_proposal(&self, config: &Config) -> Result<()> {
        let Some(proposal) = &self.proposal else {
            return Ok(());
        };
        (config.profile("")?.extend(&proposal.sandbox)).map_err(|error| self.blame(&error))?;
        layers::check(Layer::Repository.in_file(&self.path), proposal)
    }

    pub(super) fn extend(&self, profile: &mut Profile) -> Result<()> {
        (self.trusted_proposal())
            .map_or(Ok(()), |proposal| profile.extend(&proposal.sandbox))
            .map_err(|error| self.blame(&error))
    }

    pub(super) fn tighten(&self, profile: &mut Profile, workspace: &Path) -> Result<()> {
        let below = (self.path.parent()).and_then(|dir| workspace.strip_prefix(dir).ok());
        (self.tightening.sandbox.tightening())
            .beneath(below.unwrap_or(workspace))
            .and_then(|tightening| profile.tighten(&tightening))
            .map_err(|error| self.blame(&error))
    }

    fn blame(&self, error: &belay_sandbox::Error) -> Error {
        Error::Config {
            file: self.path.clone(),
            problem: error.to_string(),
            hint: error.hint(),
        }
    }
}
