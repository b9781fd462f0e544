//! Git's index: versions 2 to 4, with SHA-1 or SHA-256.

mod format;
mod revert;

use std::ops::Range;

use format::Hash;
pub(crate) use format::varint;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not a git index")]
    NotAnIndex,
    #[error("git index version {0} is not supported")]
    Version(u32),
    #[error("the git index is split, and its entries are in another file")]
    Split,
    #[error("the git index needs the unknown extension {0:?}")]
    Extension(String),
    #[error("the git index is corrupt")]
    Corrupt,
}

/// The default is the empty index, which is what a missing file means to git.
#[derive(Clone, Debug, Default)]
pub struct Index {
    hash: Hash,
    compresses_paths: bool,
    paths: Vec<u8>,
    /// Sorted by path, then stage.
    entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    /// Within `Index::paths`.
    path: Range<usize>,
    stat: Stat,
    content: Content,
}

/// ctime, mtime, device, inode, owner, group and size, in the file's order.
type Stat = [u32; 9];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Content {
    mode: u32,
    /// Padded with zeros.
    oid: [u8; 32],
    stage: u8,
    assume_valid: bool,
    /// Skip-worktree and intent-to-add.
    extended_flags: u16,
}

impl Index {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        format::read(bytes)
    }

    /// Whether `dir`, relative to the work tree, holds a tracked path or is a submodule. A directory that a sparse
    /// index has folded away counts as tracked throughout.
    pub fn tracks_beneath(&self, dir: &[u8]) -> bool {
        let dir = dir.strip_suffix(b"/").unwrap_or(dir);
        if dir.is_empty() {
            return !self.entries.is_empty();
        }
        let prefix = [dir, b"/"].concat();
        let first_from = |path: &[u8]| {
            let at = self
                .entries
                .partition_point(|entry| self.path(entry) < path);
            self.entries.get(at).map(|entry| self.path(entry))
        };
        let has = |path: &[u8]| first_from(path) == Some(path);
        first_from(&prefix).is_some_and(|path| path.starts_with(&prefix))
            || has(dir)
            || slashes(dir).any(|at| has(&dir[..=at]))
    }

    /// Compares paths, modes, object ids, stages and flags, but no stat data.
    pub fn same_entries(&self, other: &Self) -> bool {
        self.entries.len() == other.entries.len()
            && (self.entries.iter().zip(&other.entries)).all(|(ours, theirs)| {
                ours.content == theirs.content && self.path(ours) == other.path(theirs)
            })
    }

    fn path(&self, entry: &Entry) -> &[u8] {
        &self.paths[entry.path.clone()]
    }
}

fn slashes(path: &[u8]) -> impl Iterator<Item = usize> {
    (0..path.len()).filter(|&at| path[at] == b'/')
}
