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
    path::PathBuf,
    sync::{Arc, mpsc},
};

use belay_sandbox::{Fork, ForkRoot};
use belay_snapshot::{Pool, Roots};

use super::Source;
use crate::{
    engine::Engine,
    error::{Error, Result},
    fork::derived_dirs,
    workspace::new_id,
};

const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MARKER_LIMIT: u64 = 64 << 10;

/// All of it is deleted when this is dropped, or else when the next daemon starts.
pub struct Trial {
    pub dir: PathBuf,
    /// The workspace's roots, in the checkout.
    pub on_disk: Roots,
    pub without_policy: bool,
    source: Arc<Source>,
    _alive: mpsc::Sender<()>,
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
        let files = (dir.canonicalize().map_err(Error::io("open", &dir))?).join("files");
        let (_alive, gone) = mpsc::channel();
        let trial = Self {
            dir,
            on_disk: source.roots.moved_into(&files),
            without_policy,
            source,
            _alive,
        };
        let _reading = engine.readers.read();
        Pool::new(engine.store.clone(), files).check_out(trial.roots(), trial.source.snapshot)?;
        trial.mark_borrowed()?;
        Ok((trial, gone))
    }

    /// As its sandboxes see them.
    pub fn roots(&self) -> &Roots {
        &self.source.roots
    }

    /// Borrowed directories are empty in the checkout. With their markers, which lie hidden beneath
    /// the real directories in a sandbox, its snapshots take them for derived too.
    fn mark_borrowed(&self) -> Result<()> {
        for (root, copy) in self.roots().iter().zip(self.on_disk.dirs()) {
            for dir in derived_dirs(root, &self.source.borrowed) {
                for marker in MARKERS.map(|name| dir.join(name)) {
                    let (from, to) = (root.dir.join(&marker), copy.join(&marker));
                    if (from.symlink_metadata())
                        .is_ok_and(|it| it.is_file() && it.len() < MARKER_LIMIT)
                    {
                        fs::copy(from, &to).map_err(Error::io("create", to))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The view for one sandbox. Only what it writes in the checkout is there for the next.
    pub fn fork(&self) -> Result<Fork> {
        let scratch = self.dir.join("scratch").join(new_id());
        fs::create_dir_all(&scratch).map_err(Error::io("create", &scratch))?;
        let roots = (self.roots().iter().zip(self.on_disk.dirs())).map(|(root, dir)| {
            // An earlier step may have removed one.
            let mut overlays = derived_dirs(root, &self.source.borrowed);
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

impl Drop for Trial {
    fn drop(&mut self) {
        if let Err(error) = belay_snapshot::remove_all(&self.dir) {
            tracing::warn!("cannot remove {}: {error}", self.dir.display());
        }
    }
}
