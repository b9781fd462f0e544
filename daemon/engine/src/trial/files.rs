//! What a trial has on disk.
//!
//! ```text
//! forks/trial-ID/files/      the checkout that its sandboxes write
//!                history/    its traces
//!                forks/      the forks of its own snapshots
//!                scratch/N/  what one sandbox wrote elsewhere
//! ```

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
};

use belay_sandbox::{Fork, ForkRoot};
use belay_snapshot::{Pool, Roots};
use bstr::BString;
use parking_lot::Mutex;

use super::Source;
use crate::{
    engine::Engine,
    error::{Error, Result},
    fork::derived_dirs,
    workspace::new_id,
};

pub const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MARKER_LIMIT: u64 = 64 << 10;

pub struct Trial {
    /// Holds `files` and `history`.
    pub dir: PathBuf,
    /// Deleted when this is dropped, or else when the next daemon starts. It is `dir`, unless the
    /// trial is a card's worktree.
    pub scratch: PathBuf,
    /// The workspace's roots, in the checkout.
    pub on_disk: Roots,
    pub without_policy: bool,
    /// Tree paths of the directories that the workspace lends.
    pub borrowed: Mutex<Vec<BString>>,
    roots: Roots,
    _pinned: Option<(Arc<Source>, mpsc::Sender<()>)>,
}

impl Trial {
    pub(super) fn check_out(
        engine: &Engine,
        id: &str,
        source: Arc<Source>,
        without_policy: bool,
    ) -> Result<(Self, mpsc::Receiver<()>)> {
        let dir = engine.locations.state_dir.join(format!("forks/trial-{id}"));
        fs::create_dir_all(&dir).map_err(Error::io("create", &dir))?;
        let dir = dir.canonicalize().map_err(Error::io("open", &dir))?;
        let (alive, gone) = mpsc::channel();
        let mut trial = Self::at(dir.clone(), dir, source.roots.clone());
        trial.without_policy = without_policy;
        trial.borrowed = source.borrowed.clone().into();
        trial._pinned = Some((source.clone(), alive));
        let _reading = engine.readers.read();
        Pool::new(engine.store.clone(), trial.dir.join("files"))
            .check_out(trial.roots(), source.snapshot)?;
        for (root, copy) in trial.roots.iter().zip(trial.on_disk.dirs()) {
            for dir in derived_dirs(root, &source.borrowed) {
                mark(&root.dir.join(&dir), &copy.join(&dir))?;
            }
        }
        Ok((trial, gone))
    }

    /// One whose files the caller provides. The paths are canonical.
    pub fn at(dir: PathBuf, scratch: PathBuf, roots: Roots) -> Self {
        Self {
            on_disk: roots.moved_into(&dir.join("files")),
            without_policy: false,
            borrowed: Mutex::default(),
            _pinned: None,
            dir,
            scratch,
            roots,
        }
    }

    /// As its sandboxes see them.
    pub fn roots(&self) -> &Roots {
        &self.roots
    }

    /// The view for one sandbox. Only what it writes in the checkout is there for the next.
    pub fn fork(&self) -> Result<Fork> {
        let scratch = self.scratch.join("scratch").join(new_id());
        fs::create_dir_all(&scratch).map_err(Error::io("create", &scratch))?;
        let roots = (self.roots().iter().zip(self.on_disk.dirs())).map(|(root, dir)| {
            // An earlier step may have removed one.
            let mut overlays = derived_dirs(root, &self.borrowed.lock());
            overlays.retain(|it| dir.join(it).symlink_metadata().is_ok_and(|it| it.is_dir()));
            ForkRoot::Plain { dir, overlays }
        });
        Ok(Fork {
            roots: roots.collect(),
            keep_tmp: false,
            online: true,
            scratch,
        })
    }
}

/// Borrowed directories are empty in the checkout. With their markers, which lie hidden beneath
/// the real directories in a sandbox, its snapshots take them for derived too.
pub fn mark(real: &Path, copy: &Path) -> Result<()> {
    for (from, to) in MARKERS.map(|name| (real.join(name), copy.join(name))) {
        if (from.symlink_metadata()).is_ok_and(|it| it.is_file() && it.len() < MARKER_LIMIT) {
            fs::copy(from, &to).map_err(Error::io("create", to))?;
        }
    }
    Ok(())
}

impl Drop for Trial {
    fn drop(&mut self) {
        if let Err(error) = belay_snapshot::remove_all(&self.scratch) {
            tracing::warn!("cannot remove {}: {error}", self.scratch.display());
        }
    }
}
