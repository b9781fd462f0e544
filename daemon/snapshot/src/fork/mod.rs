//! The directories behind forks. Mounting them is the sandbox's work.
//!
//! A [`Pool`] is one checkout, moved from snapshot to snapshot by their difference. A fork is
//! either an overlay on it, whose upper directory then holds the changes, or the checkout itself.

#[cfg(target_os = "linux")]
mod mask;

use std::{fs, path::PathBuf, sync::Arc, thread, time::Duration};
#[cfg(target_os = "linux")]
use std::{os::fd::AsFd, path::Path};

#[cfg(target_os = "linux")]
use bstr::BString;
use parking_lot::Mutex;
#[cfg(target_os = "linux")]
use rustix::fs::OFlags;

#[cfg(target_os = "linux")]
use crate::checkout::Attributes;
use crate::{
    Checkout, Error, Id, Mode, Progress, Result, Roots, Rules, Store, Time, Tracker, disk,
    error::Context,
    roots::os,
    scan::{Hints, Scan, Source},
};

/// The layers of an overlay for one root.
#[cfg(target_os = "linux")]
pub struct OverlayDirs {
    /// Topmost first.
    pub lower: Vec<PathBuf>,
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// It lasts as long as this value: nothing in it is synced, so none is trusted after a restart.
pub struct Pool {
    store: Arc<Store>,
    dir: PathBuf,
    holds: Option<(Roots, Id)>,
}

/// The checkout, while it is being written.
pub struct InPlace<'a> {
    pool: &'a Pool,
    roots: &'a Roots,
    rules: &'a Rules,
    base: Id,
    since: Time,
    /// From the first snapshot on.
    tracker: Mutex<Option<Tracker>>,
}

impl InPlace<'_> {
    /// The first is a scan, and each later one costs what changed. It lacks what a fork never
    /// holds, so compare it only with another of these.
    pub fn snapshot(&self) -> Result<Id> {
        let follow = || {
            let (store, copies) = (self.pool.store.clone(), self.copies());
            Tracker::new(store, self.roots.clone(), self.rules.clone(), None)
                .of_fork(copies, self.base, self.since)
        };
        let mut tracker = self.tracker.lock();
        (tracker.get_or_insert_with(follow)).snapshot(&[], &Progress::default())
    }

    /// Makes the changes that lead from one snapshot to another.
    pub fn advance(&self, from: Id, to: Id) -> Result<()> {
        self.pool.apply(&self.copies(), Some(from), to)
    }

    fn copies(&self) -> Roots {
        self.roots.moved_into(&self.pool.dir)
    }
}

impl Pool {
    pub fn new(store: Arc<Store>, dir: PathBuf) -> Self {
        Self {
            store,
            dir,
            holds: None,
        }
    }

    /// The snapshot in the checkout, whose nodes the next move will need.
    pub fn holds(&self) -> Option<Id> {
        self.holds.as_ref().map(|(_, snapshot)| *snapshot)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.holds = None;
        disk::remove_all(&self.dir).during("remove", &self.dir)
    }

    /// Brings the checkout to `snapshot`, and returns where each of its roots is.
    pub fn check_out(&mut self, roots: &Roots, snapshot: Id) -> Result<Vec<PathBuf>> {
        let copies = roots.moved_into(&self.dir);
        let held = self.holds.take().filter(|(held, _)| held == roots);
        if held.is_none_or(|(_, held)| self.apply(&copies, Some(held), snapshot).is_err()) {
            self.clear()?;
            fs::create_dir_all(&self.dir).during("create", &self.dir)?;
            self.apply(&copies, None, snapshot)?;
        }
        self.holds = Some((roots.clone(), snapshot));
        Ok(copies.dirs())
    }

    /// Makes the layers for an overlay on `snapshot` in the empty directory `scratch`. The
    /// `derived` directories show through from the real roots.
    #[cfg(target_os = "linux")]
    pub fn overlay(
        &mut self,
        roots: &Roots,
        snapshot: Id,
        derived: &[BString],
        scratch: &Path,
    ) -> Result<Vec<OverlayDirs>> {
        let copies = self.check_out(roots, snapshot)?;
        let mut layers = Vec::new();
        for (root, copy) in roots.iter().zip(copies) {
            let [upper, work, mask] =
                ["upper", "work", "mask"].map(|it| scratch.join(it).join(os(&root.name)));
            for dir in [&upper, &work] {
                fs::create_dir_all(dir).during("create", dir)?;
            }
            // The mount's top directory takes its attributes from the upper one.
            if let Some(top) = self.store.child(snapshot, &root.name)? {
                let attributes = Attributes {
                    mode: top.mode,
                    owner: (top.uid, top.gid),
                    xattrs: Some(&top.xattrs),
                    mtime: Some(top.mtime),
                };
                let handle = rustix::fs::open(
                    &upper,
                    OFlags::PATH | OFlags::CLOEXEC,
                    rustix::fs::Mode::empty(),
                );
                attributes
                    .apply(handle.during("open", &upper)?.as_fd())
                    .during("prepare", &upper)?;
            }
            let mut lower = vec![copy];
            if mask::make(root, derived, &mask).during("prepare", &mask)? {
                lower.extend([mask, root.dir.clone()]);
            }
            layers.push(OverlayDirs { lower, upper, work });
        }
        Ok(layers)
    }

    /// Snapshots an overlay that [`Pool::overlay`] made in `scratch`, once it is no longer written.
    #[cfg(target_os = "linux")]
    pub fn snapshot_overlay(
        &self,
        roots: &Roots,
        rules: &Rules,
        base: Id,
        scratch: &Path,
    ) -> Result<Id> {
        let uppers = roots.moved_into(&scratch.join("upper"));
        self.scan(roots, rules, Source::Upper, &uppers, base)
    }

    /// Lets `write` change the checkout of `snapshot` itself, and snapshots the result.
    pub fn write_in_place<T>(
        &mut self,
        roots: &Roots,
        rules: &Rules,
        snapshot: Id,
        write: impl FnOnce(Vec<PathBuf>) -> T,
    ) -> Result<(T, Id)> {
        self.attend_in_place(roots, rules, snapshot, |dirs, _| write(dirs))
    }

    /// [`Self::write_in_place`], for a writer that takes snapshots on the way.
    pub fn attend_in_place<T>(
        &mut self,
        roots: &Roots,
        rules: &Rules,
        snapshot: Id,
        write: impl FnOnce(Vec<PathBuf>, &InPlace<'_>) -> T,
    ) -> Result<(T, Id)> {
        let dirs = self.check_out(roots, snapshot)?;
        self.holds = None;
        // Files take their times from a clock that can be a tick, at most 10 ms, behind.
        let since = Time::now();
        thread::sleep(Duration::from_millis(12));
        let in_place = InPlace {
            pool: self,
            roots,
            rules,
            base: snapshot,
            since,
            tracker: Mutex::default(),
        };
        let result = write(dirs, &in_place);
        drop(in_place);
        let copies = roots.moved_into(&self.dir);
        let after = self.scan(roots, rules, Source::Checkout { since }, &copies, snapshot)?;

        // What a fork never holds has not been removed; and what it should not hold spoils the pool.
        let (mut absent, mut spoilt) = (crate::Edits::new(), false);
        let checkout = self.checkout(&copies);
        self.store
            .compare(Some(snapshot), Some(after), &mut |pair| {
                match (&pair.old, &pair.new) {
                    (Some(old), None) if !checkout.is_in_fork(old) => {
                        drop(absent.insert(pair.path.clone(), pair.old.clone()))
                    }
                    (old, Some(new)) => {
                        let was_derived = old.as_ref().is_some_and(|old| old.derived);
                        spoilt |= !checkout.is_in_fork(new) || (new.derived && !was_derived);
                    }
                    _ => {}
                }
                pair.new.is_some() || !pair.is_derived()
            })?;
        self.holds = (!spoilt).then(|| (roots.clone(), after));
        Ok((result, self.store.edit(after, &absent)?))
    }

    fn scan(
        &self,
        roots: &Roots,
        rules: &Rules,
        source: Source,
        dirs: &Roots,
        base: Id,
    ) -> Result<Id> {
        let progress = Progress::default();
        Scan::new(&self.store, roots, rules, source, None, &progress).run(
            dirs,
            Some(base),
            &Hints::everything(),
        )
    }

    fn checkout<'a>(&'a self, copies: &'a Roots) -> Checkout<'a> {
        Checkout {
            store: &self.store,
            roots: copies,
            mode: Mode::Fork,
        }
    }

    fn apply(&self, copies: &Roots, from: Option<Id>, to: Id) -> Result<()> {
        match self
            .checkout(copies)
            .apply(from, to, to)?
            .into_iter()
            .next()
        {
            None => Ok(()),
            Some(failure) => Err(Error::Io {
                action: "check out",
                path: os(&copies.relative(&failure.path)).into(),
                cause: failure.cause,
            }),
        }
    }
}
