//! The object store: small objects in packs, large ones in files of their own.

mod backend;
mod blocks;
mod cache;
mod check;
#[cfg(target_os = "macos")]
mod clone;
mod large;
mod marks;
mod pack;
mod packs;
mod purged;

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

#[cfg(target_os = "linux")]
pub use backend::ReflinkBackend;
pub use backend::{Backend, CopyBackend};
use belay_common::file;
use cache::Cache;
pub use check::{Checked, Flaws, Losses};
#[cfg(target_os = "macos")]
pub use clone::clone_file;
use large::Large;
pub use marks::Marks;
use packs::Packs;
pub use packs::Tail;
use parking_lot::Mutex;
use purged::Purged;

use crate::{
    Error, Id, Result,
    error::Context,
    tree::node::{FANOUT, Node},
};

/// The largest object that goes in a pack.
const PACKED_LIMIT: usize = 256 << 10;

/// Files of this size are few, and two of one length are hardly ever so by chance.
const HUGE: u64 = 32 << 20;

const FORMAT: &str = "belay-store 1\n";

/// Writes are visible at once, and durable after [`Store::sync`].
pub struct Store {
    dir: PathBuf,
    packs: Packs,
    large: Large,
    purged: Purged,
    nodes: Mutex<Cache>,
}

impl Store {
    /// Opens or creates a store that uses reflinks wherever they work.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::with_backends(
            dir,
            vec![
                #[cfg(target_os = "linux")]
                Box::new(ReflinkBackend),
                Box::new(CopyBackend),
            ],
        )
    }

    /// Each file goes through the first of `backends` that can take it.
    pub fn with_backends(dir: &Path, backends: Vec<Box<dyn Backend>>) -> Result<Self> {
        Self::check_format(dir)?;
        let store = Self {
            dir: dir.into(),
            packs: Packs::open(dir.join("packs"))?,
            large: Large::open(dir, backends)?,
            purged: Purged::open(dir.join("purged"))?,
            nodes: Mutex::default(),
        };
        sync_dir(dir)?;
        Ok(store)
    }

    /// Makes `dir` a store if it is none yet.
    fn check_format(dir: &Path) -> Result<()> {
        fs::create_dir_all(dir).during("create", dir)?;
        let format = dir.join("format");
        match fs::read(&format) {
            Ok(found) if found == FORMAT.as_bytes() => Ok(()),
            Ok(_) => Err(Error::Format(format)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                publish(&format, FORMAT.as_bytes())
            }
            Err(error) => Err(error).during("read", format),
        }
    }

    /// Where a tracker makes the short-lived files whose events show that its stream has caught up.
    pub(crate) fn barriers(&self) -> PathBuf {
        self.dir.join("barriers")
    }

    /// The bytes that it takes on disk. A reflinked file counts in full.
    pub fn size(&self) -> u64 {
        self.packs.size() + self.large.size()
    }

    pub fn has(&self, id: Id) -> bool {
        self.packs.length(id).is_some() || self.large.size_of(id).is_some()
    }

    /// Whether it is in the store, and small enough to read without a second thought.
    pub fn is_small(&self, id: Id) -> bool {
        self.packs.length(id).is_some()
    }

    /// Whether its content was erased by [`Store::purge`].
    pub fn is_purged(&self, id: Id) -> bool {
        self.purged.contains(id)
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Id> {
        let id = if bytes.len() > PACKED_LIMIT {
            blocks::name_bytes(bytes)
        } else {
            pack::name(bytes)
        };
        if self.is_purged(id) {
        } else if bytes.len() > PACKED_LIMIT {
            self.large.put_bytes(id, bytes)?;
        } else {
            self.packs.put(id, bytes)?;
        }
        Ok(id)
    }

    /// An object's content, checked against its name.
    pub fn get(&self, id: Id) -> Result<Vec<u8>> {
        match self.packs.get(id)? {
            Some(bytes) => Ok(bytes),
            None => self.large.get(id),
        }
    }

    /// Up to `length` bytes of an object, from `offset` on. Those of a large one are not checked.
    pub fn read_at(&self, id: Id, offset: u64, length: usize) -> Result<Vec<u8>> {
        let Some(mut bytes) = self.packs.get(id)? else {
            return self.large.read_at(id, offset, length);
        };
        bytes.drain(..offset.min(bytes.len() as u64) as usize);
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Whether a huge file's length suggests that it is a copy of an object, or was renamed.
    pub(crate) fn has_twin(&self, length: u64) -> bool {
        length >= HUGE && self.large.has_length(length)
    }

    /// Stores an open file, whose size was last seen as `size`, and returns its name and true size.
    /// If it is `probably_known`, it is read once to find out before anything is copied.
    pub(crate) fn put_file(
        &self,
        file: &File,
        size: u64,
        probably_known: bool,
    ) -> Result<(Id, u64)> {
        if size <= PACKED_LIMIT as u64 {
            let mut bytes = Vec::with_capacity(size as usize);
            (file.take(size).read_to_end(&mut bytes)).during("read a file for", &self.dir)?;
            return Ok((self.put(&bytes)?, bytes.len() as u64));
        }
        let id = self
            .large
            .put_file(file, size, probably_known, &self.purged)?;
        Ok((id, size))
    }

    /// Fills an empty file with an object's content, leaving holes for zeros if `sparse`.
    pub(crate) fn copy_out(&self, id: Id, to: &File, sparse: bool) -> Result<()> {
        let Some(bytes) = self.packs.get(id)? else {
            return self.large.copy_out(id, to, sparse);
        };
        let written = if sparse {
            blocks::write_sparse(to, 0, &bytes).and_then(|()| to.set_len(bytes.len() as u64))
        } else {
            to.write_all_at(&bytes, 0)
        };
        written.during("copy a file out of", &self.dir)
    }

    /// Makes `name` in `dir` a clone of an object, if it is large and on the same APFS volume.
    #[cfg(target_os = "macos")]
    pub(crate) fn clone_out(
        &self,
        id: Id,
        dir: std::os::fd::BorrowedFd<'_>,
        name: &str,
    ) -> Result<Option<File>> {
        self.large.clone_out(id, dir, name)
    }

    /// Makes every object durable.
    pub fn sync(&self) -> Result<()> {
        self.sync_beyond(0).map(drop)
    }

    /// Makes every object durable, unless all that is left is a tail of at most `limit` bytes.
    /// The caller may put that in a journal of its own, and then call [`Store::covered`].
    pub fn sync_beyond(&self, limit: u64) -> Result<Option<Tail>> {
        self.large.sync()?;
        self.packs.sync_beyond(limit)
    }

    pub fn covered(&self, tail: &Tail) {
        self.packs.covered(tail);
    }

    /// Frees the objects that are not marked. Nothing else may use the store meanwhile, and no
    /// journal may still hold a [`Tail`].
    pub fn sweep(&self, marks: &Marks<'_>) -> Result<()> {
        self.sync()?;
        *self.nodes.lock() = Cache::default();
        self.large.retain(|id| marks.contains(id))?;
        self.packs.retain(&marks.prefixes(), None)
    }

    /// A sweep that leaves no unmarked object, and also erases these contents and declines to store
    /// them from now on. Snapshots keep their names.
    pub fn purge(&self, marks: &Marks<'_>, ids: &[Id]) -> Result<()> {
        self.purged.add(ids)?;
        self.sync()?;
        *self.nodes.lock() = Cache::default();
        self.large
            .retain(|id| marks.contains(id) && !self.is_purged(id))?;
        self.packs.retain(&marks.prefixes(), Some(ids))
    }

    pub(crate) fn node(&self, id: Id) -> Result<Arc<Node>> {
        if let Some(node) = self.nodes.lock().get(id) {
            return Ok(node);
        }
        let node = match postcard::from_bytes(&self.get(id)?) {
            Ok(Node::Branch { children, .. }) if children.len() != FANOUT => None,
            other => other.ok().map(Arc::new),
        };
        let node = node.ok_or(Error::Corrupt(id))?;
        self.nodes.lock().insert(id, node.clone());
        Ok(node)
    }

    pub(crate) fn put_node(&self, node: Node) -> Result<Id> {
        let bytes = postcard::to_stdvec(&node).map_err(io::Error::other);
        let bytes = bytes.during("encode a directory for", &self.dir)?;
        let id = self.put(&bytes)?;
        self.nodes.lock().insert(id, Arc::new(node));
        Ok(id)
    }
}

/// Replaces a small file, all at once and durably.
fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    file::replace(path, bytes, None).during("replace", path)
}

fn sync_dir(dir: &Path) -> Result<()> {
    file::sync_dir(dir).during("sync", dir)
}
