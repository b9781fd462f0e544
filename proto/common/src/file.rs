//! Replacing a file, whole or not at all, and durably.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::{Arc, LazyLock},
};

use crate::Turns;

/// By file name, since a directory can be spelled in many ways.
static STAGING: LazyLock<Arc<Turns>> = LazyLock::new(Arc::default);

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
    let staged = path.with_extension("belay-new");
    let alone = STAGING.take(staged.file_name().unwrap_or_default().as_ref());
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

#[cfg(test)]
mod tests {
    use std::{io::Write, thread};

    use super::*;

    #[test]
    fn writers_of_one_file_never_mix() {
        let dir = tempfile::tempdir().unwrap();
        thread::scope(|scope| {
            for (byte, name) in [(1, "a"), (2, "a"), (3, "./a")] {
                let path = dir.path().join(name);
                scope.spawn(move || {
                    for _ in 0..10 {
                        replace(&path, &[byte; 1000], None).unwrap();
                        let found = fs::read(&path).unwrap();
                        assert_eq!(found, [found[0]; 1000]);
                    }
                });
            }
        });
    }

    #[test]
    fn a_stalled_file_holds_up_no_other() {
        let dir = tempfile::tempdir().unwrap();
        let [slow, quick] = ["slow", "quick"].map(|it| dir.path().join(it));
        let (reader, mut writer) = io::pipe().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| replace_from(&slow, reader, None).unwrap());
            // More than a pipe holds, so the other thread is in the middle of its copy.
            writer.write_all(&vec![0; 2 << 20]).unwrap();
            replace(&quick, b"done", None).unwrap();
            assert!(!slow.exists());
            drop(writer);
        });
        assert_eq!(fs::read(slow).unwrap().len(), 2 << 20);
    }
}
