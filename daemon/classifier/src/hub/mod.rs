//! Models by name, in the cache that `huggingface_hub` keeps.
//!
//! `refs/REVISION` names a commit; `snapshots/COMMIT/FILE` links to `blobs/ETAG`; `.no_exist/COMMIT/FILE`
//! says that there is no such file. The hub is asked only for what the cache lacks, so a guard never
//! changes its model by itself.

mod remote;

use std::{
    cell::LazyCell,
    env, fs,
    io::ErrorKind,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use belay_content::wire;
use remote::Remote;

use crate::{Error, Result};

pub struct Repository {
    name: String,
    dir: PathBuf,
    revision: String,
    commit: Option<String>,
    remote: LazyCell<Remote>,
}

impl Repository {
    pub fn new(name: &str, revision: &str) -> Result<Self> {
        let unset = || Error::Hub(format!("{} is not set", wire::HUB_CACHE));
        let cache = PathBuf::from(env::var_os(wire::HUB_CACHE).ok_or_else(unset)?);
        let dir = cache.join(format!("models--{}", name.replace('/', "--")));
        let known = fs::read_to_string(dir.join("refs").join(revision));
        let commit = known.map_or(revision.into(), |it| it.trim().to_owned());
        Ok(Self {
            name: name.into(),
            dir,
            revision: revision.into(),
            commit: Some(commit).filter(|it| is_digest(it, 40)),
            remote: LazyCell::new(Remote::new),
        })
    }

    fn place(&self, kind: &str, file: &str) -> Option<PathBuf> {
        Some(self.dir.join(kind).join(self.commit.as_ref()?).join(file))
    }

    /// The first of `files` that the cache has, and else the first that the hub has.
    pub fn first_of(&mut self, files: &[&str]) -> Result<Option<PathBuf>> {
        let mut cached = files.iter().filter_map(|it| self.place("snapshots", it));
        if let Some(path) = cached.find(|it| it.is_file()) {
            return Ok(Some(path));
        }
        for file in files {
            if !self.place(".no_exist", file).is_some_and(|it| it.exists())
                && let Some(path) = self.fetch(file)?
            {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    fn fetch(&mut self, file: &str) -> Result<Option<PathBuf>> {
        if remote::is_on("HF_HUB_OFFLINE") {
            let problem = format!("its {file} is not in the cache, and HF_HUB_OFFLINE is set");
            return Err(Error::Hub(problem));
        }
        let revision = self.commit.as_ref().unwrap_or(&self.revision);
        let mut found = self.remote.describe(&self.name, revision, file)?;
        if found.is_none() && self.commit.is_some() && *revision != self.revision {
            // Some mirrors know a commit only by its branch.
            found = self.remote.describe(&self.name, &self.revision, file)?;
            found = found.filter(|it| it.commit == *revision);
        }
        let Some(found) = found else {
            if let Some(marker) = self.place(".no_exist", file) {
                write(&marker, "")?;
            }
            return Ok(None);
        };
        let blob = self.dir.join("blobs").join(&found.etag);
        if !blob.is_file() {
            self.remote.download(&found, make_parent(&blob)?, &blob)?;
        }
        let commit = self.commit.as_ref().unwrap_or(&found.commit);
        let link = self.dir.join("snapshots").join(commit).join(file);
        make_parent(&link)?;
        match symlink(Path::new("../../blobs").join(&found.etag), &link) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            linked => linked.map_err(Error::io("make", &link))?,
        }
        if self.commit.is_none() {
            write(&self.dir.join("refs").join(&self.revision), &found.commit)?;
            self.commit = Some(found.commit);
        }
        Ok(Some(link))
    }
}

fn is_digest(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|it| it.is_ascii_hexdigit())
}

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(Error::io("make", parent))?;
    Ok(parent)
}

fn write(path: &Path, text: &str) -> Result<()> {
    make_parent(path)?;
    fs::write(path, text).map_err(Error::io("write", path))
}
