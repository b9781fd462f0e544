//! Replacing a file, whole or not at all, and durably.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::{Mutex, PoisonError},
};

/// The new file is its owner's alone, unless it is given `permissions`.
pub fn replace(path: &Path, content: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    replace_from(path, content, permissions)
}

/// [`replace`], for content that need not fit in memory.
pub fn replace_from(
    path: &Path,
    mut content: impl Read,
    permissions: Option<Permissions>,
) -> io::Result<()> {
    static STAGING: Mutex<()> = Mutex::new(());
    let alone = STAGING.lock().unwrap_or_else(PoisonError::into_inner);
    let staged = path.with_extension("belay-new");
    let _ = fs::remove_file(&staged);
    let mut file = (File::options().write(true).create_new(true).mode(0o600)).open(&staged)?;
    io::copy(&mut content, &mut file)
        .and_then(|_| permissions.map_or(Ok(()), |it| file.set_permissions(it)))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&staged, path))
        .inspect_err(|_| drop(fs::remove_file(&staged)))?;
    drop(alone);
    sync_parent(path)
}

/// Makes it durable that `path` has come or gone.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    sync_dir(match path.parent() {
        Some(dir) if dir.as_os_str().is_empty() => Path::new("."),
        dir => dir.unwrap_or(path),
    })
}

pub fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}
