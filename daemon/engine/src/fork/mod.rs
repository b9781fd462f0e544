//! Running a command on a fork of a snapshot.

mod discard;
mod scraps;

use std::{fs, path::PathBuf, sync::Arc};

use belay_git::Layout;
use belay_sandbox::{Fork, ForkRoot, Network, Running, Spec};
#[cfg(target_os = "linux")]
use belay_snapshot::OverlayDirs;
use belay_snapshot::{Id, InPlace, Pool, Root, Roots, Store, Unstored, path};
use bstr::{BString, ByteSlice};
pub use discard::discard_all;
pub use scraps::Scraps;

use crate::{
    config::Config,
    engine::Engine,
    error::{Error, Result},
    guard::Guard,
    run::{Confinement, Invocation},
    workspace::Survey,
};

/// Where in the scratch directory a sandbox keeps a fork's own `/tmp`.
const TMP: &str = "private/tmp";

/// A workspace's forks share one checkout, and so take turns.
pub struct Forks {
    pub pool: Pool,
    pub survey: Survey,
    /// False if what lies at the workspace's path has nothing to do with the snapshots.
    pub can_borrow: bool,
    scratch: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub engine: &'a Engine,
    pub key: &'a str,
    pub config: &'a Config,
    pub invocation: &'a Invocation,
    pub roots: &'a Roots,
    pub layout: &'a Layout,
    pub snapshot: Id,
    pub keep_tmp: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layering {
    /// Costs what the command changes, but cannot rename a directory. Where overlays cannot be
    /// mounted, this is `Plain`.
    Overlay,
    /// An ordinary directory, which then has to be scanned.
    Plain,
}

pub struct Forked<T> {
    pub result: T,
    pub after: Id,
    pub guard: Guard,
}

/// A fork whose command is running.
pub struct LiveFork<'a> {
    files: Files<'a>,
}

enum Files<'a> {
    #[cfg(target_os = "linux")]
    Overlay(&'a Job<'a>, &'a Pool, &'a std::path::Path),
    Plain(&'a InPlace<'a>),
}

type Attend<'a, T> = &'a mut dyn FnMut(Running, &LiveFork<'_>) -> Result<T, belay_sandbox::Error>;

impl LiveFork<'_> {
    /// The fork as it is now. Compare it only with another of these.
    pub fn snapshot(&self) -> Result<Id> {
        Ok(match self.files {
            #[cfg(target_os = "linux")]
            Files::Overlay(job, pool, scratch) => {
                pool.snapshot_overlay(job.roots, &job.config.rules, job.snapshot, scratch)?
            }
            Files::Plain(checkout) => checkout.snapshot()?,
        })
    }

    /// Makes the changes that lead from one recorded snapshot to another, as the user did.
    pub fn advance(&self, from: Id, to: Id) -> Result<()> {
        match self.files {
            #[cfg(target_os = "linux")]
            Files::Overlay(..) => Err(belay_sandbox::Error::BadSpec(
                "an overlay cannot be changed from outside while it is mounted".into(),
            ))?,
            Files::Plain(checkout) => Ok(checkout.advance(from, to)?),
        }
    }
}

impl Forks {
    pub fn new(store: Arc<Store>, dir: PathBuf) -> Self {
        Self {
            pool: Pool::new(store, dir.join("checkout")),
            survey: Survey::default(),
            can_borrow: true,
            scratch: dir.join("scratch"),
        }
    }

    pub fn clear(&mut self) -> Result<()> {
        self.clear_scratch()?;
        Ok(self.pool.clear()?)
    }

    /// The caller keeps the store from being swept, by holding [`Engine::readers`].
    /// `tmp` fills the fork's `/tmp`, and is replaced by what the command leaves there.
    pub fn run<T>(
        &mut self,
        job: &Job<'_>,
        layering: Layering,
        tmp: Option<&mut Scraps>,
        attend: Attend<'_, T>,
    ) -> Result<Forked<T>> {
        let mut result = self.attempt(job, layering, tmp.as_deref(), attend);
        if layering == Layering::Overlay
            && matches!(
                result,
                Err(Error::Sandbox(belay_sandbox::Error::Overlay(_)))
            )
        {
            result = self.attempt(job, Layering::Plain, tmp.as_deref(), attend);
        }
        if let Some(tmp) = tmp.filter(|_| result.is_ok()) {
            *tmp = Scraps::gather(&self.scratch.join(TMP));
        }
        self.clear_scratch()?;
        result
    }

    fn attempt<T>(
        &mut self,
        job: &Job<'_>,
        layering: Layering,
        tmp: Option<&Scraps>,
        attend: Attend<'_, T>,
    ) -> Result<Forked<T>> {
        let Job {
            engine,
            roots,
            snapshot,
            invocation,
            ..
        } = *job;
        let (store, rules) = (&*engine.store, &job.config.rules);
        self.clear_scratch()?;
        let private = self.scratch.join("private");
        fs::create_dir_all(&private).map_err(Error::io("create", &private))?;
        if let Some(scraps) = tmp {
            let dir = self.scratch.join(TMP);
            scraps.lay_out(&dir).map_err(Error::io("fill", &dir))?;
        }
        let confinement = Confinement::new(
            store,
            &mut self.survey,
            snapshot,
            roots,
            job.layout,
            &invocation.profile,
        )?;
        let borrowed = self.borrowed(store, snapshot)?;
        let mut run = |fork_roots, files: Files<'_>| {
            let fork = Fork {
                roots: fork_roots,
                keep_tmp: job.keep_tmp,
                online: false,
                scratch: private.clone(),
            };
            let dirs = roots.dirs();
            let spec = Spec {
                fork: Some(&fork),
                sockets: &[],
                ..confinement.apply(invocation.spec(job.key, &dirs))
            };
            let network = Network {
                ca_bundle: invocation.ca_bundle.clone(),
                ..Network::default()
            };
            engine
                .sandboxes
                .start_with(&spec, &network)
                .and_then(|running| attend(running, &LiveFork { files }))
        };
        let (result, after) = match layering {
            #[cfg(target_os = "macos")]
            Layering::Overlay => return self.attempt(job, Layering::Plain, tmp, attend),
            #[cfg(target_os = "linux")]
            Layering::Overlay => {
                let layers = self
                    .pool
                    .overlay(roots, snapshot, &borrowed, &self.scratch)?
                    .into_iter();
                let result = run(
                    layers
                        .map(|OverlayDirs { lower, upper, work }| ForkRoot::Overlay {
                            lower,
                            upper,
                            work,
                        })
                        .collect(),
                    Files::Overlay(job, &self.pool, &self.scratch),
                )?;
                (
                    result,
                    self.pool
                        .snapshot_overlay(roots, rules, snapshot, &self.scratch)?,
                )
            }
            Layering::Plain => {
                let (result, after) =
                    self.pool
                        .attend_in_place(roots, rules, snapshot, |dirs, checkout| {
                            let plain = |(root, dir)| ForkRoot::Plain {
                                dir,
                                overlays: derived_dirs(root, &borrowed),
                            };
                            run(
                                roots.iter().zip(dirs).map(plain).collect(),
                                Files::Plain(checkout),
                            )
                        })?;
                (result?, after)
            }
        };
        Ok(Forked {
            result,
            after,
            guard: confinement.guard,
        })
    }

    /// What the snapshot lacks and the workspace can lend, as it is today.
    pub fn borrowed(&mut self, store: &Store, snapshot: Id) -> Result<Vec<BString>> {
        let mut borrowed = Vec::new();
        if !self.can_borrow {
            return Ok(borrowed);
        }
        for path in self.survey.skipped(store, snapshot)? {
            let entry = store.lookup(snapshot, path)?;
            if entry
                .is_some_and(|entry| entry.derived || entry.unstored() == Some(Unstored::TooLarge))
            {
                borrowed.push(path.clone());
            }
        }
        Ok(borrowed)
    }

    fn clear_scratch(&self) -> Result<()> {
        belay_snapshot::remove_all(&self.scratch).map_err(Error::io("remove", &self.scratch))
    }
}

pub fn derived_dirs(root: &Root, borrowed: &[BString]) -> Vec<PathBuf> {
    let relative = borrowed
        .iter()
        .filter_map(|path| path::beneath(path, &root.name)?.to_path().ok());
    let is_real_dir = |dir: &&std::path::Path| {
        let dir = root.dir.join(dir);
        dir.is_dir() && dir.canonicalize().is_ok_and(|resolved| resolved == dir)
    };
    relative.filter(is_real_dir).map(PathBuf::from).collect()
}
