//! The board file: locking it, appending to it, and putting a compacted one in its place.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Read},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_common::file::sync_dir;

use super::{
    format::{self, Contents},
    frames::Frames,
};
use crate::{Card, Error, Result, Whole, memory::Counters};

pub(super) struct Log {
    pub path: PathBuf,
    /// Neither exists before the first write: looking at a board leaves nothing behind.
    frames: Option<Frames>,
    lock: Option<Lock>,
    /// A failed write may have left bytes beyond the end.
    littered: bool,
    /// On the disk, the directory may not name this file yet.
    renamed: bool,
    /// While a compaction runs, the records that it will have to catch up on.
    pub since_snapshot: Option<Vec<u8>>,
}

impl Log {
    pub fn open(path: &Path) -> Result<(Self, Contents)> {
        let failed = |doing| Error::io(doing, path);
        let mut log = Self {
            path: path.into(),
            frames: None,
            lock: None,
            littered: false,
            renamed: true,
            since_snapshot: None,
        };
        if !path.try_exists().map_err(failed("open"))? {
            return Ok((log, Contents::default()));
        }
        log.lock = Some(Lock::take(path)?);
        let mut file = File::options()
            .read(true)
            .write(true)
            .open(path)
            .map_err(failed("open"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(failed("read"))?;
        let contents = format::read(path, &bytes)?;
        log.frames =
            Some(Frames::resume(file, bytes.len() as u64, &contents).map_err(failed("repair"))?);
        discard_staged(path);
        Ok((log, contents))
    }

    /// Lets go of the file and its lock.
    pub fn close(&mut self) {
        (self.frames, self.lock) = (None, None);
    }

    /// The bytes that the last compaction wrote, and those that were appended since.
    pub fn sizes(&self) -> (u64, u64) {
        self.frames.as_ref().map_or((0, 0), Frames::sizes)
    }

    /// If this fails, the board in the file is as it was.
    pub fn append(&mut self, body: &[u8]) -> Result<()> {
        let mut frames = self.frames.take().map_or_else(|| self.create(), Ok)?;
        let appended = self.mend(&mut frames).and_then(|()| frames.commit(body));
        match (&appended, &mut self.since_snapshot) {
            (Ok(()), Some(since)) => since.extend(body),
            (Ok(()), None) => {}
            (Err(_), _) => self.littered = frames.cut().is_err(),
        }
        self.frames = Some(frames);
        appended.map_err(Error::io("write", &self.path))
    }

    fn create(&mut self) -> Result<Frames> {
        let (path, dir) = (&self.path, directory(&self.path));
        let failed = || Error::io("create", path);
        (DirBuilder::new().recursive(true).mode(0o700).create(dir))
            .and_then(|()| sync_dir(directory(dir)))
            .map_err(failed())?;
        let lock = Lock::take(path)?;
        if path.try_exists().map_err(failed())? {
            return Err(Error::InUse(path.clone()));
        }
        let frames = stage(path, &[], Counters::default()).map_err(failed())?;
        fs::rename(staged(path), path).map_err(failed())?;
        self.lock = Some(lock);
        Ok(frames)
    }

    fn mend(&mut self, frames: &mut Frames) -> io::Result<()> {
        if self.littered {
            frames.cut()?;
        }
        self.littered = false;
        self.sync_name()
    }

    pub fn sync_name(&mut self) -> io::Result<()> {
        if self.renamed {
            sync_dir(directory(&self.path))?;
        }
        self.renamed = false;
        Ok(())
    }

    /// Ends a compaction. If it fails, the old file carries on. Gives that back otherwise, since
    /// closing it frees its blocks, which writers should not wait for.
    pub fn adopt(&mut self, compacted: io::Result<Frames>) -> io::Result<Option<Frames>> {
        let since = self.since_snapshot.take().unwrap_or_default();
        let adopted = compacted.and_then(|mut frames| {
            if !since.is_empty() {
                frames.commit(&since)?;
            }
            fs::rename(staged(&self.path), &self.path)?;
            (self.littered, self.renamed) = (false, true);
            Ok(self.frames.replace(frames))
        });
        adopted.inspect_err(|_| discard_staged(&self.path))
    }
}

/// Writes a board of just these cards beside the one at `path`.
pub(super) fn stage(path: &Path, cards: &[Arc<Card>], counters: Counters) -> io::Result<Frames> {
    discard_staged(path);
    Frames::create(create(&staged(path))?, cards, counters)
}

/// Puts a board in the place of whatever is at `path`, whole or not at all.
pub(super) fn restore(path: &Path, whole: &Whole) -> Result<()> {
    let _alone = Lock::take(path)?;
    (stage(path, &whole.cards, whole.counters).and_then(|_| fs::rename(staged(path), path)))
        .and_then(|()| sync_dir(directory(path)))
        .inspect_err(|_| discard_staged(path))
        .map_err(Error::io("write", path))
}

/// On a file of its own, since compaction replaces the board's.
struct Lock(File);

impl Lock {
    fn take(path: &Path) -> Result<Self> {
        let file = create(&beside(path, ".lock")).map_err(Error::io("lock", path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(path.into())),
            Err(TryLockError::Error(error)) => Err(Error::io("lock", path)(error)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that was just forked has the descriptor too.
        let _ = self.0.unlock();
    }
}

fn create(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
}

fn directory(path: &Path) -> &Path {
    (path.parent().filter(|dir| !dir.as_os_str().is_empty())).unwrap_or(Path::new("."))
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn staged(path: &Path) -> PathBuf {
    beside(path, ".new")
}

fn discard_staged(path: &Path) {
    let _ = fs::remove_file(staged(path));
}
