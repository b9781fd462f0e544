//! The journal's own file: appends to other files that may not have reached the disk there.
//!
//! After a header come frames: a length, a CRC-32 of the epoch and the body, and the body. A
//! checkpoint syncs the other files and starts a new epoch, which voids every frame at once.
//!
//! An empty append is an *end marker*: recovery cuts its file there, unless a later frame appends to
//! it. So a frame that follows one need not be synced before its appends are made. If power fails
//! and the frame is lost, whichever of them reached the disk are cut off again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Component, Path, PathBuf},
};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::failed};

const MAGIC: &[u8; 8] = b"BELAYJNL";
const VERSION: u32 = 1;
const EPOCH_AT: u64 = 12;
const FRAMES_AT: u64 = 4096;

/// The file is written out to this size at once. Syncing an overwrite then needs no update of the
/// file system's own journal, which would cost about as much again.
const CAPACITY: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Append {
    /// Relative to the state directory.
    pub(crate) file: PathBuf,
    pub(crate) offset: u64,
    pub(crate) bytes: BString,
}

impl Append {
    pub(crate) fn end_marker(&self) -> Self {
        Self {
            file: self.file.clone(),
            offset: self.offset + self.bytes.len() as u64,
            bytes: BString::default(),
        }
    }
}

pub(crate) struct Redo {
    dir: PathBuf,
    path: PathBuf,
    file: File,
    epoch: u64,
    end: u64,
    /// The files, and the directories of new ones, that only frames keep durable.
    unsynced: BTreeSet<PathBuf>,
    /// The files whose last append is an end marker, and where it is.
    marked: BTreeMap<PathBuf, u64>,
}

impl Redo {
    /// Opens or creates the journal, and makes the appends in it again.
    pub(crate) fn recover(dir: &Path) -> Result<Self> {
        let path = dir.join("journal");
        if !path.try_exists().map_err(failed("open", &path))? {
            create(&path).map_err(failed("create", &path))?;
        }
        let bytes = fs::read(&path).map_err(failed("read", &path))?;
        let header = bytes.strip_prefix(MAGIC).and_then(|rest| {
            let (version, rest) = rest.split_first_chunk()?;
            Some((
                u32::from_le_bytes(*version),
                u64::from_le_bytes(*rest.first_chunk()?),
            ))
        });
        let epoch = match header {
            Some((VERSION, epoch)) => epoch,
            Some((version, _)) if version > VERSION => return Err(Error::Newer(path)),
            _ => return Err(Error::Corrupt(path)),
        };
        let mut redo = Self {
            dir: dir.into(),
            file: File::options()
                .write(true)
                .open(&path)
                .map_err(failed("open", &path))?,
            path,
            epoch,
            end: FRAMES_AT,
            unsynced: BTreeSet::new(),
            marked: BTreeMap::new(),
        };
        while let Some(body) = redo.frame_at(&bytes) {
            let appends: Vec<Append> =
                postcard::from_bytes(body).map_err(|_| Error::Corrupt(redo.path.clone()))?;
            appends.iter().try_for_each(|append| redo.repeat(append))?;
            redo.end += 8 + body.len() as u64;
        }
        for (file, &end) in &redo.marked {
            let path = dir.join(file);
            if path.metadata().is_ok_and(|it| it.len() > end) {
                let cut = open_target(&path).and_then(|file| file.set_len(end));
                cut.map_err(failed("recover", &path))?;
            }
        }
        redo.checkpoint()?;
        Ok(redo)
    }

    fn frame_at<'a>(&self, journal: &'a [u8]) -> Option<&'a [u8]> {
        let (length, rest) = journal.get(self.end as usize..)?.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let body = rest.get(..u32::from_le_bytes(*length) as usize)?;
        (!body.is_empty() && self.checksum(body) == u32::from_le_bytes(*checksum)).then_some(body)
    }

    fn checksum(&self, body: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.epoch.to_le_bytes());
        hasher.update(body);
        hasher.finalize()
    }

    fn repeat(&mut self, append: &Append) -> Result<()> {
        if !append
            .file
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(Error::Corrupt(self.path.clone()));
        }
        let path = self.dir.join(&append.file);
        // Only an append at the start makes a file. One that has gone since was deleted by hand.
        if append.offset > 0 && !path.exists() {
            return Ok(());
        }
        let written =
            open_target(&path).and_then(|file| file.write_all_at(&append.bytes, append.offset));
        written.map_err(failed("recover", &path))?;
        self.note(append);
        Ok(())
    }

    /// Whether the state directory was deleted. Another daemon may own the one that is there now.
    pub(crate) fn is_deleted(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.nlink() == 0)
    }

    /// Makes `appends` durable, and then calls `make` to make them. If that fails it must have
    /// taken back what it did, and the frame is taken back too. With `may_defer` there is no sync if
    /// every file that `appends` marks was marked already.
    pub(crate) fn commit(
        &mut self,
        appends: &[Append],
        may_defer: bool,
        make: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let frame = postcard::to_extend(appends, vec![0; 8]).map_err(io::Error::other);
        let mut frame = frame.map_err(failed("write", &self.path))?;
        let (header, body) = frame.split_at_mut(8);
        let length = u32::try_from(body.len()).map_err(io::Error::other);
        header[..4].copy_from_slice(&length.map_err(failed("write", &self.path))?.to_le_bytes());
        header[4..].copy_from_slice(&self.checksum(body).to_le_bytes());
        if self.end + frame.len() as u64 > CAPACITY {
            self.checkpoint()?;
            let checksum = self.checksum(&frame[8..]);
            frame[4..8].copy_from_slice(&checksum.to_le_bytes());
        }
        let mut markers = appends.iter().filter(|it| it.bytes.is_empty());
        let written = match may_defer && markers.all(|it| self.marked.contains_key(&it.file)) {
            true => (self.file.write_all_at(&frame, self.end)).map_err(failed("write", &self.path)),
            false => self.write(&frame, self.end),
        };
        if let Err(error) = written.and_then(|()| make()) {
            let _ = self.write(&[0; 8], self.end);
            return Err(error);
        }
        self.end += frame.len() as u64;
        appends.iter().for_each(|append| self.note(append));
        Ok(())
    }

    fn note(&mut self, append: &Append) {
        match append.bytes.is_empty() {
            true => self.marked.insert(append.file.clone(), append.offset),
            false => self.marked.remove(&append.file),
        };
        let count = if append.offset == 0 { usize::MAX } else { 1 };
        self.unsynced
            .extend(append.file.ancestors().take(count).map(PathBuf::from));
    }

    /// Syncs every file that the frames cover, and voids the frames.
    pub(crate) fn checkpoint(&mut self) -> Result<()> {
        if self.end == FRAMES_AT {
            return Ok(());
        }
        for file in &self.unsynced {
            let path = self.dir.join(file);
            match File::open(&path).and_then(|file| file.sync_all()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                other => other.map_err(failed("sync", &path))?,
            }
        }
        let epoch = self.epoch.wrapping_add(1);
        self.write(&epoch.to_le_bytes(), EPOCH_AT)?;
        if self.end > CAPACITY {
            self.file
                .set_len(CAPACITY)
                .map_err(failed("shorten", &self.path))?;
        }
        (self.epoch, self.end) = (epoch, FRAMES_AT);
        self.unsynced.clear();
        self.marked.clear();
        Ok(())
    }

    /// A checkpoint that also overwrites the old frames, which hold copies of small objects.
    pub(crate) fn wipe(&mut self) -> Result<()> {
        self.checkpoint()?;
        self.write(&vec![0; (CAPACITY - FRAMES_AT) as usize], FRAMES_AT)
    }

    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let written = self
            .file
            .write_all_at(bytes, offset)
            .and_then(|()| self.file.sync_data());
        written.map_err(failed("write", &self.path))
    }
}

fn create(path: &Path) -> io::Result<()> {
    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &1u64.to_le_bytes()].concat();
    bytes.resize(CAPACITY as usize, 0);
    belay_common::file::replace(path, &bytes, None)
}

/// Opens a file for writing, making it and its directories if need be.
pub(crate) fn open_target(path: &Path) -> io::Result<File> {
    let open = || {
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
    };
    match (open(), path.parent()) {
        (Err(error), Some(dir)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(dir).and_then(|()| open())
        }
        (other, _) => other,
    }
}
