//! Reading and replacing a client's file.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{self, Path, PathBuf},
};

use tempfile::NamedTempFile;

use super::Error;

/// Claude Code keeps its history in the same file.
const MAX_BYTES: u64 = 256 << 20;

/// The path that links lead to, and the text if there is a file.
pub fn read(path: &Path) -> Result<(PathBuf, Option<String>), Error> {
    let refuse = |problem: &str| Error::Content {
        path: path.into(),
        problem: problem.into(),
    };
    let unreadable = failed("read", path);
    let real = match path.canonicalize() {
        Err(_) if path.is_symlink() => return Err(refuse("it is a link that leads nowhere")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok((path::absolute(path).map_err(unreadable)?, None));
        }
        real => real.map_err(&unreadable)?,
    };
    let status = real.metadata().map_err(&unreadable)?;
    if !status.is_file() || status.len() > MAX_BYTES {
        return Err(refuse("it is not a file of at most 256 MiB"));
    }
    let text = String::from_utf8(fs::read(&real).map_err(unreadable)?).ok();
    let text = text.filter(|it| !it.contains('\0'));
    Ok((
        real,
        Some(text.ok_or_else(|| refuse("it is not UTF-8; save it as that"))?),
    ))
}

/// Whole or not at all, with the old file's owner and mode. A new one is its owner's alone.
pub fn write(path: &Path, text: Option<&str>) -> Result<(), Error> {
    let replace = |text: &str| {
        let (dir, old) = (path.parent().unwrap_or(path), path.metadata().ok());
        // A rename would part it from its other names.
        if old.as_ref().is_some_and(|it| it.nlink() > 1) {
            return fs::write(path, text);
        }
        fs::create_dir_all(dir)?;
        let mut staged = NamedTempFile::with_prefix_in(".belay-", dir)?;
        if let Some(old) = old {
            fchown(&staged, Some(old.uid()), Some(old.gid()))?;
            staged.as_file().set_permissions(old.permissions())?;
        }
        staged.write_all(text.as_bytes())?;
        staged.as_file().sync_all()?;
        staged.persist(path)?;
        File::open(dir)?.sync_all()
    };
    (text.map_or_else(|| fs::remove_file(path), replace)).map_err(failed("write", path))
}

fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |source| Error::Io {
        action,
        path: path.into(),
        source,
    }
}
