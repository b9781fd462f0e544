//! Whose step it is, and which files that step could have tampered with.

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::OFlags;

use crate::config::table::OutsidePath;
use crate::error::Error;

const MAX_LINKS: usize = 40;

#[derive(Clone, Default)]
pub struct Caller {
    /// The caller's own environment, not the sandbox's.
    pub env: Vec<(OsString, OsString)>,
    /// The workspace, and whatever else steps can write. No certificate or credential is taken from there.
    pub writable: Vec<PathBuf>,
}

impl Caller {
    /// An empty variable counts as unset.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        let (_, value) = self.env.iter().rfind(|(key, _)| key == name)?;
        (!value.is_empty()).then_some(value)
    }

    pub(crate) fn expand(&self, path: &OutsidePath) -> PathBuf {
        let home = self.var("HOME").map(PathBuf::from);
        match (path.0.strip_prefix("~"), home.or_else(std::env::home_dir)) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.0.clone(),
        }
    }

    /// Whether a step has a say in where `path` leads. Each link is followed by hand, since one in the workspace can
    /// point out of it, and one outside can point in.
    pub fn can_write(&self, path: &Path) -> bool {
        let real = |root: &PathBuf| root.canonicalize().unwrap_or_else(|_| root.clone());
        let roots: Vec<PathBuf> = self.writable.iter().map(real).collect();
        let (mut reached, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        if path.is_relative() {
            return true;
        }
        loop {
            let mut components = rest.components();
            match components.next() {
                None => return false,
                Some(Component::ParentDir) => drop(reached.pop()),
                Some(component) => reached.push(component),
            }
            rest = components.as_path().to_owned();
            if links > MAX_LINKS || roots.iter().any(|root| reached.starts_with(root)) {
                return true;
            }
            if let Ok(target) = fs::read_link(&reached) {
                reached.pop();
                (rest, links) = (target.join(rest), links + 1);
            }
        }
    }

    pub(crate) fn read(&self, path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
        if self.can_write(path) {
            return Err(Error::Writable(path.into()));
        }
        read_regular(path, limit).map_err(|source| Error::Unreadable {
            path: path.into(),
            source,
        })
    }
}

pub(crate) fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a FIFO would otherwise wait for a writer.
    let flags = OFlags::NONBLOCK.bits() as i32;
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(flags)
        .open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    match file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        true => Err(io::Error::other(format!("it has more than {limit} bytes"))),
        false => Ok(bytes),
    }
}
