//! Putting files in place.

use std::{
    fs::{self, Permissions},
    io::{self, Read},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

use belay_common::file::replace_from;

use crate::error::{Error, Result};

/// Replaces `path` in one move, so that a running program or a crash never meets half a file.
pub fn put(path: &Path, content: impl Read, mode: u32) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| replace_from(path, content, Some(Permissions::from_mode(mode))))
        .map_err(Error::file("write", path))
}

/// Whether there was anything to remove.
pub fn remove(path: &Path) -> Result<bool> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        outcome => outcome.map(|()| true).map_err(Error::file("remove", path)),
    }
}

/// Refuses a directory that anybody but root could change, or swap for another.
pub fn require_root_only(dir: &Path) -> Result<()> {
    for ancestor in dir.ancestors() {
        let real = match ancestor.canonicalize() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            real => real.map_err(Error::file("examine", ancestor))?,
        };
        // Behind a link lies another line of ancestors.
        for part in real.ancestors() {
            let found = part.metadata().map_err(Error::file("examine", part))?;
            if found.uid() != 0 || found.mode() & 0o022 != 0 {
                return Err(Error::Usage {
                    message: format!("{} can be changed by others than root", part.display()),
                    hint: "root will run programs from there: `chown root` and `chmod go-w` it",
                });
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_in_the_way_is_replaced_and_not_followed() {
        let dir = tempfile::tempdir().unwrap();
        let [path, staged, other] = ["a", "a.belay-new", "other"].map(|name| dir.path().join(name));
        fs::write(&other, "other").unwrap();
        symlink(&other, &path).unwrap();
        symlink(&other, &staged).unwrap();
        put(&path, &b"new"[..], 0o755).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(path.symlink_metadata().unwrap().mode() & 0o7777, 0o755);
        assert_eq!(fs::read(&other).unwrap(), b"other");
    }

    #[test]
    fn a_directory_beneath_a_writable_one_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(&dir, Permissions::from_mode(0o775)).unwrap();
        let refusal = require_root_only(&dir.path().join("not/yet")).unwrap_err();
        assert!(refusal.to_string().contains("others than root"));
    }
}
