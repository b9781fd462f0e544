//! The file that keeps old steps redacted once a value is gone. It holds no value.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use belay_common::file::{replace, sync_parent};
use belay_secrets::{Fingerprints, Pattern};
use serde::{Deserialize, Serialize};

use super::gather::Labelled;
use crate::{
    error::{Error, Result},
    workspace::id_of,
};

const HEADER: &str = "{\"magic\":\"belay-secrets\",\"version\":1}\n";

#[derive(Clone)]
pub(super) struct Memory {
    file: PathBuf,
    content: Content,
    /// Until it is first added to, a new one has no salt.
    salted: bool,
    unsaved: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Content {
    /// Those in force when the settings were last read.
    patterns: Vec<Pattern>,
    fingerprints: Fingerprints,
}

pub fn check_file(file: &Path) -> Result<()> {
    Memory::read(file.into()).map(drop)
}

impl Memory {
    pub fn load(dir: &Path, workspace: Option<&Path>) -> Result<Self> {
        Self::read(dir.join(workspace.map_or("all".into(), id_of) + ".jsonl"))
    }

    fn read(file: PathBuf) -> Result<Self> {
        let stored = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            other => Some(other.map_err(Error::io("read", &file))?),
        };
        let parse = |bytes: Vec<u8>| {
            let body = bytes.strip_prefix(HEADER.as_bytes());
            let content = body.and_then(|body| serde_json::from_slice(body).ok());
            content.ok_or_else(|| Error::Config {
                file: file.clone(),
                problem: "is damaged or from a newer release, so secrets cannot be redacted".into(),
                hint: Some(
                    "upgrade Belay, or delete it; old steps then show the secrets that it knew"
                        .into(),
                ),
            })
        };
        let content = stored.map(parse).transpose()?;
        Ok(Self {
            salted: content.is_some(),
            content: content.unwrap_or_else(|| Content {
                patterns: Vec::new(),
                fingerprints: Fingerprints::new([0; 16]),
            }),
            unsaved: false,
            file,
        })
    }

    pub fn patterns(&self) -> &[Pattern] {
        &self.content.patterns
    }

    pub fn fingerprints(&self) -> &Fingerprints {
        &self.content.fingerprints
    }

    /// Adds values and replaces the patterns, durably. Returns whether that changed anything.
    pub fn add(&mut self, values: &[Labelled], patterns: Option<&[Pattern]>) -> Result<bool> {
        let patterns = patterns.filter(|&patterns| patterns != self.patterns());
        if values.is_empty() && patterns.is_none() && !self.unsaved {
            return Ok(false);
        }
        if !self.salted {
            let mut salt = [0; 16];
            (File::open("/dev/urandom").and_then(|mut random| random.read_exact(&mut salt)))
                .map_err(Error::io("read", "/dev/urandom"))?;
            (self.content.fingerprints, self.salted) = (Fingerprints::new(salt), true);
        }
        if let Some(patterns) = patterns {
            (self.content.patterns, self.unsaved) = (patterns.into(), true);
        }
        if let Some(more) = self.content.fingerprints.with(values) {
            (self.content.fingerprints, self.unsaved) = (more, true);
        }
        if self.unsaved {
            self.save().map_err(Error::io("write", &self.file))?;
        }
        Ok(std::mem::take(&mut self.unsaved))
    }

    fn save(&self) -> io::Result<()> {
        let dir = self.file.parent().unwrap_or(&self.file);
        match DirBuilder::new().mode(0o700).create(dir) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made.and_then(|()| sync_parent(dir))?,
        }
        let content = serde_json::to_string(&self.content)?;
        replace(&self.file, format!("{HEADER}{content}\n").as_bytes(), None)
    }
}
