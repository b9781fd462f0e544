//! Turning what is on disk into entries, reading only what may have changed.

mod dir;
mod file;
mod hints;
mod rules;
mod unlock;

use std::{
    os::{fd::BorrowedFd, unix::ffi::OsStrExt},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use bstr::BString;
pub(crate) use hints::Hints;
pub use rules::Rules;
use rules::Tracked;
use rustix::{
    fs::{CWD, FileType, Stat},
    io::Errno,
};

use crate::{
    Body, Entry, Error, Id, Result, Roots, Store, Time, Unstored, disk, names::may_be_dot_git,
    path, roots::os, track::Watches,
};

/// A scan holds a descriptor and a few stack frames for each level.
const DEPTH_LIMIT: usize = 128;

/// Work stealing nests one directory's frames on another's, hence the large stacks.
pub(crate) static POOL: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(2, usize::from);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(cores.clamp(2, 8));
    builder
        .stack_size(32 << 20)
        .thread_name(|_| "scan".into())
        .build()
        .ok()
});

/// Maps `items` on every core, unless they are too few to be worth waking a thread for.
pub(crate) fn map_all<T: Sync, U: Send>(
    items: &[T],
    parallel: bool,
    each: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    use rayon::prelude::*;
    match parallel.then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().map(&each).collect()),
        None => items.iter().map(each).collect(),
    }
}

/// Counters that another thread can read while a snapshot is taken.
#[derive(Debug, Default)]
pub struct Progress {
    pub found: AtomicU64,
    pub done: AtomicU64,
    pub bytes: AtomicU64,
    /// The snapshot outgrew [`Rules::with_budget`], and knows some files by name only.
    pub over_budget: AtomicBool,
}

/// What is being scanned, which decides when a file can be taken to be as it was.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The workspace. A file whose change time is `racy` or later could have been written again
    /// within one tick of the clock, so its times prove nothing.
    Workspace { racy: Time },
    /// A checkout that nothing but its maker had touched until `since`.
    Checkout { since: Time },
    /// The upper directory of an overlay, which holds only the differences.
    #[cfg_attr(
        target_os = "macos",
        expect(dead_code, reason = "there are no overlays")
    )]
    Upper,
}

pub(crate) struct Scan<'a> {
    store: &'a Store,
    roots: &'a Roots,
    rules: &'a Rules,
    source: Source,
    watches: Option<&'a Watches>,
    progress: &'a Progress,
    tracked: Tracked,
    /// A snapshot that was just checked out. What it stored counts as snapshotted already.
    pub(crate) checked_out: Option<Id>,
    /// The hints may lack something. Everything is examined, but for the files of a derived
    /// directory that has no hint and still holds the same names.
    pub(crate) sweeps: bool,
    store_size_at_start: u64,
    /// It came upon a directory that had no watch, so the opening of files there went unseen.
    pub(crate) found_new_dir: AtomicBool,
}

/// One name to examine.
struct Visit<'a> {
    parent: BorrowedFd<'a>,
    /// Its name in `parent`, which for a root is its absolute path.
    name: &'a [u8],
    path: BString,
    old: Option<Arc<Entry>>,
    hints: Option<&'a Hints>,
    deep: bool,
    in_derived: bool,
    depth: usize,
    /// That of the root, and of the directory above. `None` for a root.
    devices: Option<(u64, u64)>,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(
        store: &'a Store,
        roots: &'a Roots,
        rules: &'a Rules,
        source: Source,
        watches: Option<&'a Watches>,
        progress: &'a Progress,
    ) -> Self {
        Self {
            store,
            roots,
            rules,
            source,
            watches,
            progress,
            tracked: Tracked::default(),
            checked_out: None,
            sweeps: false,
            store_size_at_start: store.size(),
            found_new_dir: AtomicBool::new(false),
        }
    }

    /// Snapshots `dirs`, which are the roots themselves or stand for them.
    pub(crate) fn run(&self, dirs: &Roots, old: Option<Id>, hints: &Hints) -> Result<Id> {
        let mut entries = Vec::new();
        for root in dirs.iter() {
            let old = old
                .map(|old| self.store.child(old, &root.name))
                .transpose()?
                .flatten();
            let own_hints = hints.children.get(&root.name);
            if own_hints.is_none() && !hints.deep && !self.sweeps && old.is_some() {
                entries.extend(old);
                continue;
            }
            entries.extend(self.visit(Visit {
                parent: CWD,
                name: root.dir.as_os_str().as_bytes(),
                path: root.name.clone(),
                old,
                hints: own_hints,
                deep: hints.deep,
                in_derived: false,
                depth: 0,
                devices: None,
            })?);
        }
        self.store.make_dir(entries)
    }

    fn visit(&self, at: Visit<'_>) -> Result<Option<Arc<Entry>>> {
        // A name can change its type between two calls. It is then examined afresh.
        let mut attempts = 0;
        let found = loop {
            attempts += 1;
            match self.examine(&at) {
                Err(Error::Io {
                    cause,
                    action: READ,
                    ..
                }) if is_race(&cause) && attempts < 8 => {}
                other => break other?,
            }
        };
        self.progress.done.fetch_add(1, Relaxed);
        Ok(found.map(|entry| match &at.old {
            Some(old) if **old == entry => old.clone(),
            // A fork's files can belong only to its maker, and nothing in it can give one away.
            Some(old) if !matches!(self.source, Source::Workspace { .. }) => {
                Arc::new(entry.owned_like(old))
            }
            _ => Arc::new(entry),
        }))
    }

    fn examine(&self, at: &Visit<'_>) -> Result<Option<Entry>> {
        let stat = match disk::stat(at.parent, at.name) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            other => self.reading(at, other)?,
        };
        // A repository is stored even inside a derived directory: its config and hooks get judged.
        let inherited = at.in_derived && !may_be_dot_git(at.name);
        let mut entry = at.blank(&stat, inherited || self.rules.excludes(&at.path));
        if let (Source::Checkout { .. }, Some(old)) = (self.source, &at.old) {
            // As an untouched file does, or no subtree of a checkout would equal its snapshot's.
            let keeps_inode = match (disk::file_type(&stat), &old.body) {
                (FileType::Directory, Body::Dir(_)) => true,
                (FileType::Symlink, Body::Symlink(_)) => entry.links.max(old.links) == 1,
                _ => false,
            };
            if keeps_inode {
                entry.inode = old.inode;
            }
        }
        entry.body = match disk::file_type(&stat) {
            FileType::Directory if at.depth >= DEPTH_LIMIT => Body::Unstored(Unstored::TooDeep),
            FileType::Directory => return self.dir(at, &stat, entry).map(Some),
            FileType::RegularFile => return self.file(at, &stat, entry).map(Some),
            FileType::Symlink => {
                self.watch(at, &entry);
                let target = rustix::fs::readlinkat(at.parent, at.name, Vec::new());
                Body::Symlink(self.reading(at, target)?.into_bytes().into())
            }
            FileType::Fifo => Body::Fifo,
            FileType::Socket => Body::Unstored(Unstored::Socket),
            // A whiteout.
            _ if matches!(self.source, Source::Upper) && stat.st_rdev == 0 => return Ok(None),
            _ => Body::Unstored(Unstored::Device),
        };
        Ok(Some(entry))
    }

    fn watch(&self, at: &Visit<'_>, entry: &Entry) {
        if let Some(watches) = self.watches.filter(|_| !entry.derived) {
            watches.file(at.parent, at.name, &at.path, entry.links > 1);
        }
    }

    fn reading<T>(&self, at: &Visit<'_>, result: rustix::io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::Io {
            action: READ,
            path: (self.roots.absolute(&at.path)).unwrap_or_else(|| os(&at.path).into()),
            cause: cause.into(),
        })
    }

    fn xattrs(&self, at: &Visit<'_>, file: BorrowedFd<'_>) -> Result<Vec<(BString, BString)>> {
        let mut xattrs = self.reading(at, disk::xattrs(file))?;
        if matches!(self.source, Source::Upper) {
            xattrs.retain(|(name, _)| !name.starts_with(b"user.overlay."));
        }
        Ok(xattrs)
    }
}

const READ: &str = "read";

fn is_race(cause: &std::io::Error) -> bool {
    matches!(
        Errno::from_io_error(cause),
        Some(
            Errno::NOENT
                | Errno::NOTDIR
                | Errno::LOOP
                | Errno::INVAL
                | Errno::NXIO
                | Errno::STALE
                | Errno::AGAIN
        )
    )
}

impl Visit<'_> {
    /// An entry with all that `stat` tells, and no content yet.
    fn blank(&self, stat: &Stat, derived: bool) -> Entry {
        let kind = disk::file_type(stat);
        let is_file = kind == FileType::RegularFile;
        Entry {
            name: path::split(&self.path).1.into(),
            body: Body::Unstored(Unstored::Unreadable),
            mode: disk::mode(stat),
            uid: stat.st_uid,
            gid: stat.st_gid,
            size: if is_file { stat.st_size as u64 } else { 0 },
            mtime: disk::mtime(stat),
            ctime: if is_file {
                disk::ctime(stat)
            } else {
                Time::default()
            },
            inode: disk::inode(
                stat,
                self.devices.map_or(disk::device(stat), |(root, _)| root),
            ),
            // `st_nlink` is 32 bits wide on some architectures already.
            #[allow(clippy::unnecessary_cast)]
            links: if is_file || kind == FileType::Symlink {
                stat.st_nlink as u32
            } else {
                1
            },
            sparse: false,
            derived,
            xattrs: Vec::new(),
        }
    }
}
