//! The directory that holds this machine's key, whom it has paired with, and what it has seen.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use belay_sdk::Locations;

use crate::{Error, Identity, Peers, Result, key::random};

const KEY_HEADER: &str = "belay-relay-key 1";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `relay` in the user's state directory, which no sandbox can see.
    pub fn from_env() -> Result<Self> {
        let locations = Locations::from_env().map_err(belay_sdk::Error::Locations)?;
        Ok(Self::at(locations.state_dir.join("relay")))
    }

    pub fn at(dir: PathBuf) -> Self {
        Self(dir)
    }

    /// It is made the first time.
    pub fn identity(&self) -> Result<Identity> {
        let _alone = self.lock()?;
        let Some(text) = self.read("key")? else {
            let seed = random()?;
            self.replace("key", format!("{KEY_HEADER}\n{}\n", hex::encode(seed)))?;
            return Ok(Identity::from_seed(&seed));
        };
        let mut seed = [0; 32];
        let digits = (text.strip_prefix(KEY_HEADER)).filter(|it| it.starts_with(['\r', '\n']));
        match digits.map(|it| hex::decode_to_slice(it.trim(), &mut seed)) {
            Some(Ok(())) => Ok(Identity::from_seed(&seed)),
            _ => Err(self.unreadable("key", "restore it, or move it away and pair again")),
        }
    }

    /// Those whose requests this host carries out.
    pub fn operators(&self) -> Peers {
        Peers::new(self.clone(), "operator")
    }

    /// Those whose replies this operator believes.
    pub fn hosts(&self) -> Peers {
        Peers::new(self.clone(), "host")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.path(name);
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::file("read", &path)(error)),
        }
    }

    pub(crate) fn unreadable(&self, name: &str, hint: &'static str) -> Error {
        let path = self.path(name);
        Error::Unreadable { path, hint }
    }

    /// Durably, in one move, and for the owner alone. Returns the file, positioned at its end.
    pub(crate) fn replace(&self, name: &str, text: String) -> Result<File> {
        let path = self.path(name);
        let write = || {
            let mut staged = tempfile::NamedTempFile::new_in(&self.0)?;
            staged.write_all(text.as_bytes())?;
            staged.as_file().sync_all()?;
            let file = staged.persist(&path)?;
            belay_common::file::sync_dir(&self.0).map(|()| file)
        };
        write().map_err(Error::file("write", &path))
    }

    /// Keeps other writers out until it is dropped.
    pub(crate) fn lock(&self) -> Result<File> {
        let dir = created(&self.0).and_then(File::open);
        (dir.and_then(|dir| dir.lock().map(|()| dir))).map_err(Error::file("lock", &self.0))
    }

    /// Two relays would each carry out every request.
    pub(crate) fn lock_for_relay(&self) -> Result<File> {
        let path = self.path("lock");
        let file = created(&self.0).and_then(|_| File::create(&path));
        let file = file.map_err(Error::file("create", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(fs::TryLockError::Error(error)) => Err(Error::file("lock", &path)(error)),
            Err(fs::TryLockError::WouldBlock) => Err(Error::usage(
                "a relay is running already",
                "it needs no restart after a change to [relay] or to the pairings",
            )),
        }
    }
}

fn created(dir: &Path) -> io::Result<&Path> {
    (DirBuilder::new().recursive(true).mode(0o700).create(dir)).map(|()| dir)
}
