//! What to run, and in which view of the files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, Profile};

/// One command to run in a sandbox. Every path is absolute and canonical.
#[derive(Clone, Copy, Debug)]
pub struct Spec<'a> {
    /// Names the workspace, and so its private HOME, `/tmp` and caches. Used as a file name.
    pub key: &'a str,
    /// The workspace, then its git directory if that lies outside.
    pub roots: &'a [PathBuf],
    pub profile: &'a Profile,
    /// From [`Profile::environment`].
    pub env: &'a [(OsString, OsString)],
    pub argv: &'a [OsString],
    pub cwd: &'a Path,
    pub umask: u32,
    pub stdio: Stdio,
    pub timeout: Option<Duration>,
    /// Read-only, with their ancestors pinned in place.
    pub protect: &'a [PathBuf],
    /// Masked: a file by one that cannot be read, a directory by an empty one.
    pub hide: &'a [PathBuf],
    /// Sockets in the workspace. Those that something listens on are masked, unless granted.
    pub sockets: &'a [PathBuf],
    /// Files that are hard-linked to the outside, or directories of them: read-only until
    /// [`Observer::unlink_shared`](crate::Observer::unlink_shared) has made them private.
    pub linked: &'a [PathBuf],
    pub fork: Option<&'a Fork>,
    pub furnishings: &'a [Furnishing],
    /// It outlives its steps, and so has a [`Reporter`](crate::Reporter). Its outcome lists no writes or denials.
    pub resident: bool,
}

/// Something that is shown at `/.belay/NAME`.
#[derive(Clone, Debug)]
pub struct Furnishing {
    /// It may have directories. An absolute one is shown at that very path, unless the host's
    /// directory is in view there and has no such file to cover.
    pub name: String,
    pub what: Furniture,
}

/// The paths are the host's, and may be among the daemon's own.
#[derive(Clone, Debug)]
pub enum Furniture {
    Text(Vec<u8>),
    /// A file, a program or a directory.
    ReadOnly(PathBuf),
    /// A fork writes to a likeness of it.
    Writable(PathBuf),
    Socket(PathBuf),
}

impl Furnishing {
    /// Where the sandbox finds it.
    pub fn path(&self) -> PathBuf {
        Path::new("/.belay").join(&self.name)
    }
}

/// How the command's standard streams are connected. By default they are three pipes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stdio {
    pub terminal: Option<Terminal>,
    /// Stdin is `/dev/null`.
    pub no_stdin: bool,
    /// Stdout and stderr are one pipe.
    pub merge_output: bool,
}

/// A pseudo-terminal of the step's own, on the streams named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terminal {
    pub rows: u16,
    pub columns: u16,
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
    /// Start with echo and newline translation off, because the caller's terminal does both.
    pub cooked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Stdout,
    Stderr,
    Terminal,
}

/// A view in which nothing real is written, with a network namespace of its own.
#[derive(Clone, Debug)]
pub struct Fork {
    /// Mounted at the [`Spec::roots`] of the same index.
    pub roots: Vec<ForkRoot>,
    /// Show what earlier steps left in `/tmp`, instead of an empty one.
    pub keep_tmp: bool,
    /// It uses the [`Network`](crate::Network)'s gateway, if there is one.
    pub online: bool,
    /// An empty directory for whatever else the fork writes. The caller deletes it; overlayfs
    /// leaves directories of mode 0 there, which [`remove_tree`](crate::remove_tree) can handle.
    pub scratch: PathBuf,
}

#[derive(Clone, Debug)]
pub enum ForkRoot {
    /// Mounted with `userxattr` and `volatile`, so `work` cannot be used twice.
    Overlay {
        /// Top first.
        lower: Vec<PathBuf>,
        upper: PathBuf,
        work: PathBuf,
    },
    Plain {
        dir: PathBuf,
        /// Relative directories where the real root's shows through a throwaway overlay.
        overlays: Vec<PathBuf>,
    },
}

impl Spec<'_> {
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_name = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']);
        let mut paths = [
            self.roots,
            self.protect,
            self.hide,
            self.sockets,
            self.linked,
        ]
        .into_iter()
        .flatten();
        let fault = if self.argv.is_empty() {
            "there is no command"
        } else if self.roots.is_empty() || self.roots.iter().any(|root| root.parent().is_none()) {
            "a workspace must be a directory below `/`"
        } else if !paths.all(|path| path.is_absolute()) {
            "a path is not absolute"
        } else if self
            .fork
            .is_some_and(|fork| fork.roots.len() != self.roots.len())
        {
            "the fork and the workspace differ in their number of roots"
        } else if !is_name(self.key) || !is_name(self.profile.name()) {
            "the workspace's key and the profile's name must be usable as file names"
        } else if !(self.furnishings.iter())
            .all(|it| it.name.trim_start_matches('/').split('/').all(is_name))
        {
            "a furnishing's name must be a plain path"
        } else if !self.furnishings.is_empty() && cfg!(target_os = "macos") {
            "on macOS a sandbox cannot be given a socket or files under /.belay"
        } else if !self.furnishings.is_empty() && !self.profile.uses_namespaces() {
            return Err(Error::NeedsNamespaces {
                what: "a sandbox cannot be given a socket or files under /.belay".into(),
                hint: "use another profile",
            });
        } else {
            return Ok(());
        };
        Err(Error::BadSpec(fault.into()))
    }
}
