//! Starting steps, and keeping their private directories.
//!
//! ```text
//! DIR/bases/KEY/PROFILE/     home/ tmp/
//! DIR/scratch/N/             doctor's files, and what is being deleted
//! ```

use std::collections::HashMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::spawn::Pty;
use super::{LACKS, Running};
use crate::seatbelt::{Own, compile};
use crate::{Error, NamespaceLender, Network, Options, Spec, remove_tree};

const FORK_LACKS: &str = "on macOS, a fork runs at another path than the workspace's, with an \
    empty HOME and TMPDIR, and without the directories that snapshots leave out";

pub struct Sandboxes {
    options: Options,
    /// By their directories. A step holds a clone, so a store with none is idle.
    stores: Mutex<HashMap<PathBuf, Arc<()>>>,
    serial: AtomicU64,
}

impl Sandboxes {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            stores: Mutex::default(),
            serial: AtomicU64::default(),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// macOS has no namespaces to borrow.
    pub fn borrowing_from(self, _: Option<Arc<dyn NamespaceLender>>) -> Self {
        self
    }

    /// Returns once the sandbox stands. Whether the command could be executed shows in the outcome.
    pub fn start(&self, spec: &Spec) -> Result<Running, Error> {
        spec.check()?;
        let dir = private_dir(&self.options.dir)?;
        let store = dir.join("bases").join(spec.key).join(spec.profile.name());
        let busy = self.stores.lock().entry(store.clone()).or_default().clone();
        let parent = private_dir(spec.fork.map_or(&store, |fork| &fork.scratch))?;
        let [home, tmp] = ["home", "tmp"].map(|name| parent.join(name));
        for dir in [&home, &tmp] {
            private_dir(dir)?;
        }
        let path = &self.options.launcher;
        let launcher = (path.canonicalize()).map_err(|source| Error::Launcher {
            path: path.clone(),
            source,
        })?;
        let terminal = spec.stdio.terminal.map(Pty::open).transpose()?;
        let own = Own {
            home: &home,
            tmp: &tmp,
            launcher: &launcher,
            terminal: terminal.as_ref().map(|terminal| &*terminal.path),
            reserved: &[&self.options.hidden[..], &[dir]].concat(),
        };
        let compiled = compile(spec, &own)?;
        let mut notes = vec![LACKS.to_owned()];
        notes.extend(spec.fork.map(|_| FORK_LACKS.into()));
        Running::start(spec, compiled, &launcher, terminal, notes, busy)
    }

    /// Like [`Self::start`]. It fails if `network` has a gateway.
    pub fn start_with(&self, spec: &Spec, network: &Network) -> Result<Running, Error> {
        if network.gateway.is_some() && spec.fork.is_none_or(|it| it.online) {
            Network::check(spec.profile)?;
        }
        self.start(spec)
    }

    /// Where the HOME and the temporary directory of a workspace and profile are kept.
    pub fn private_dirs(&self, key: &str, profile: &crate::Profile) -> Vec<PathBuf> {
        let store = self.options.dir.join("bases").join(key);
        let dirs = ["home", "tmp"].map(|name| store.join(profile.name()).join(name));
        dirs.into_iter().filter(|dir| dir.exists()).collect()
    }

    /// Removes the temporary directories that no step is using. Private HOMEs stay.
    pub fn sweep(&self) -> Result<(), Error> {
        let children = |dir: PathBuf| {
            dir.read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path())
        };
        let bases = private_dir(&self.options.dir)?.join("bases");
        let trash = self.scratch_dir()?;
        {
            // Only renames happen under the lock, since no step can start while it is held.
            let mut stores = self.stores.lock();
            stores.retain(|_, busy| Arc::strong_count(busy) > 1);
            let idle = children(bases)
                .flat_map(children)
                .filter(|it| !stores.contains_key(it));
            for (index, dir) in idle
                .map(|it| it.join("tmp"))
                .filter(|it| it.exists())
                .enumerate()
            {
                // Moving a directory rewrites its `..`, and a step may have made it read-only.
                let _ = rustix::fs::chmod(&dir, rustix::fs::Mode::RWXU);
                std::fs::rename(&dir, trash.join(index.to_string()))
                    .map_err(Error::storage(dir))?;
            }
        }
        remove_tree(&trash).map_err(Error::storage(trash))
    }

    /// Forgets a workspace's idle stores. Its running steps go on.
    pub fn release(&self, key: &str) {
        self.stores.lock().retain(|store, busy| {
            Arc::strong_count(busy) > 1 || store.parent().is_none_or(|it| !it.ends_with(key))
        });
    }

    /// A new directory, which the caller removes.
    pub(super) fn scratch_dir(&self) -> Result<PathBuf, Error> {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        let dir = self.options.dir.join(format!("scratch/{serial}"));
        remove_tree(&dir).map_err(Error::storage(&dir))?;
        private_dir(&dir)
    }
}

/// Makes it if need be, and returns its canonical path.
fn private_dir(dir: &Path) -> Result<PathBuf, Error> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.and_then(|()| dir.canonicalize())
        .map_err(Error::storage(dir))
}
