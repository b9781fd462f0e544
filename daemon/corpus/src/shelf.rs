//! The directory of cases. Each change replaces one file, whole or not at all.

use std::{
    fs::{self, File},
    io::{self, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use belay_common::file::sync_dir;
use rustix::fs::{Mode, OFlags};

use crate::{
    Case, Error, Head, Result, check_name,
    file::{read_head, write_head},
};

const EXTENSION: &str = ".case";
const STAGED: &str = ".belay-new-";
const MAX_CASES: usize = 10_000;

pub struct Shelf(pub PathBuf);

/// Readers need no lock, since a file that they have open never changes.
fn alone() -> MutexGuard<'static, ()> {
    static WRITER: Mutex<()> = Mutex::new(());
    WRITER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn reading<T>(file: &Path, read: impl FnOnce(BufReader<File>) -> Result<T>) -> Result<T> {
    let opened = || {
        // Opening a FIFO would wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let file =
            File::from(rustix::fs::open(file, flags, Mode::empty()).map_err(io::Error::from)?);
        match file.metadata()?.is_file() {
            true => read(BufReader::new(file)),
            false => Err(Error::Foreign),
        }
    };
    opened().map_err(|cause| Error::In {
        file: file.into(),
        cause: cause.into(),
    })
}

fn publish(
    file: &Path,
    replace: bool,
    write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>,
) -> Result<()> {
    let dir = file.parent().unwrap_or(file);
    let published = || {
        let staged = tempfile::Builder::new().prefix(STAGED).tempfile_in(dir)?;
        let mut writer = BufWriter::new(staged.as_file());
        write(&mut writer)?;
        writer.flush()?;
        drop(writer);
        staged.as_file().sync_all()?;
        let persisted = match replace {
            true => staged.persist(file),
            false => staged.persist_noclobber(file),
        };
        persisted.map_err(|it| it.error)?;
        Ok(sync_dir(dir)?)
    };
    published().map_err(|error| match error {
        Error::Io(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
            Error::Exists(file.into())
        }
        Error::Io(cause) => Error::Write {
            file: file.into(),
            cause,
        },
        other => other,
    })
}

impl Case {
    pub fn open(file: &Path) -> Result<Self> {
        reading(file, Self::read)
    }

    /// To a file, or as `NAME.case` in a directory. Returns the file.
    pub fn save(&self, to: &Path, replace: bool) -> Result<PathBuf> {
        let file = match to.is_dir() {
            true => to.join(self.head.name.clone() + EXTENSION),
            false => to.into(),
        };
        // Renaming over a device or a link would take its place.
        let is_special = file.symlink_metadata().is_ok_and(|it| !it.is_file());
        publish(&file, replace && !is_special, |to| self.write(to))?;
        Ok(file)
    }
}

impl Shelf {
    /// Sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = (self.files()?.iter())
            .filter_map(|it| it.strip_suffix(EXTENSION))
            .filter(|it| check_name(it).is_ok_and(|name| name == **it))
            .map(String::from)
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    fn files(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let name =
            |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
        entries.map(name).collect()
    }

    /// The name as it is stored, if there is such a case.
    pub fn find(&self, name: &str) -> Result<String> {
        let name = check_name(name)?;
        match self.file(&name).exists() {
            true => Ok(name),
            false => Err(Error::Unknown(name)),
        }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{EXTENSION}"))
    }

    pub fn head(&self, name: &str) -> Result<Head> {
        let name = self.find(name)?;
        let (_, head) = reading(&self.file(&name), |mut from| read_head(&mut from))?;
        Ok(Head { name, ..head })
    }

    pub fn case(&self, name: &str) -> Result<Case> {
        let name = self.find(name)?;
        let mut case = Case::open(&self.file(&name))?;
        case.head.name = name;
        Ok(case)
    }

    /// Whether the case of that name has the same body and the same label.
    pub fn holds(&self, case: &Case) -> Result<bool> {
        let file = self.file(&check_name(&case.head.name)?);
        let Ok((header, head)) = reading(&file, |mut from| read_head(&mut from)) else {
            return Ok(false);
        };
        Ok(
            (&head.label, &head.verdict) == (&case.head.label, &case.head.verdict)
                && header.sha256 == case.header()?.0.sha256,
        )
    }

    pub fn put(&self, case: &Case, replace: bool) -> Result<()> {
        let (_alone, name) = (alone(), check_name(&case.head.name)?);
        fs::create_dir_all(&self.0).map_err(|cause| Error::Write {
            file: self.0.clone(),
            cause,
        })?;
        let files = self.files()?;
        // What a crash left.
        for staged in files.iter().filter(|it| it.starts_with(STAGED)) {
            let _ = fs::remove_file(self.0.join(staged));
        }
        match self.file(&name).exists() {
            true if !replace => Err(Error::Taken(name)),
            false if files.len() >= MAX_CASES => Err(Error::Full),
            _ => publish(&self.file(&name), true, |to| case.write(to)),
        }
    }

    /// Changes a case's head, and leaves its body as it is.
    pub fn amend(&self, name: &str, change: impl FnOnce(&mut Head)) -> Result<Head> {
        let (_alone, name) = (alone(), self.find(name)?);
        let file = self.file(&name);
        let ((header, head), mut body) =
            reading(&file, |mut from| Ok((read_head(&mut from)?, from)))?;
        let mut head = Head { name, ..head };
        change(&mut head);
        publish(&file, true, |to| {
            write_head(to, &header, &head)?;
            Ok(io::copy(&mut body, to).map(drop)?)
        })?;
        Ok(head)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let (_alone, file) = (alone(), self.file(&self.find(name)?));
        (fs::remove_file(&file).and_then(|()| sync_dir(&self.0)))
            .map_err(|cause| Error::Write { file, cause })
    }
}
