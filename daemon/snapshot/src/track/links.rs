//! Hard links: which names share a file, and which files have a name outside the workspace.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd},
};

use bstr::BString;
use rustix::fs::{FileType, OFlags};

use crate::{
    Backend, Body, CopyBackend, Id, Result, Roots, Store, Tracker,
    checkout::{Attributes, Staged},
    disk,
    error::Context,
    path,
};

/// Each cover is a mount in every step.
const COVER_LIMIT: usize = 64;

#[derive(Default)]
pub(super) struct Links {
    seen: Option<Id>,
    /// By inode, for the files that have several links.
    groups: HashMap<u64, Group>,
    covers: Option<Vec<BString>>,
}

#[derive(Default)]
struct Group {
    links: u32,
    /// A symbolic link cannot be written to.
    is_symlink: bool,
    paths: BTreeSet<BString>,
}

impl Group {
    fn reaches_outside(&self) -> bool {
        self.paths.len() < self.links as usize
    }
}

/// Whether a file that has several names, or had, differs between two snapshots.
pub(super) fn have_changed(store: &Store, old: Option<Id>, new: Id) -> Result<bool> {
    let mut found = false;
    store.compare(old, Some(new), &mut |pair| {
        found |= pair.sides().any(|entry| entry.links > 1);
        !found
    })?;
    Ok(found)
}

impl Links {
    /// Moves on to `snapshot`. Returns the other names of the files whose links changed, for which
    /// there may have been no event; if `search`, also the names that were not known to be links.
    pub(super) fn update(
        &mut self,
        store: &Store,
        snapshot: Id,
        search: bool,
    ) -> Result<Vec<BString>> {
        let (mut touched, mut examined) = (HashSet::new(), HashSet::new());
        if self.seen.is_none() {
            *self = Self::default();
        }
        let mut fresh = HashSet::new();
        store.compare(self.seen.take(), Some(snapshot), &mut |pair| {
            if let Some(old) = pair.old.as_ref().filter(|old| old.links > 1) {
                self.groups
                    .entry(old.inode)
                    .or_default()
                    .paths
                    .remove(&pair.path);
                touched.insert(old.inode);
            }
            if let Some(new) = pair.new.as_ref().filter(|new| new.links > 1) {
                fresh.extend((!self.groups.contains_key(&new.inode)).then_some(new.inode));
                let group = self.groups.entry(new.inode).or_default();
                (group.links, group.is_symlink) = (new.links, matches!(new.body, Body::Symlink(_)));
                group.paths.insert(pair.path.clone());
                touched.insert(new.inode);
                examined.insert(pair.path.clone());
            }
            true
        })?;
        self.seen = Some(snapshot);

        let mut siblings = Vec::new();
        for inode in &touched {
            self.covers = None;
            let paths = &self.groups[inode].paths;
            siblings.extend(
                paths
                    .iter()
                    .filter(|path| !examined.contains(*path))
                    .cloned(),
            );
            if paths.is_empty() {
                self.groups.remove(inode);
            }
        }
        fresh.retain(|inode| self.groups.get(inode).is_some_and(Group::reaches_outside));
        if search && !fresh.is_empty() {
            store.compare(None, Some(snapshot), &mut |pair| {
                if pair
                    .sides()
                    .any(|entry| entry.links == 1 && fresh.contains(&entry.inode))
                {
                    siblings.push(pair.path.clone());
                }
                true
            })?;
        }
        Ok(siblings)
    }

    fn outside(&self) -> impl Iterator<Item = &Group> {
        self.groups
            .values()
            .filter(|group| group.reaches_outside() && !group.is_symlink)
    }

    /// The files that reach outside or, if they are many, the deepest few directories above them.
    pub(super) fn covers(&mut self) -> &[BString] {
        let covers = self.covers.take().unwrap_or_else(|| {
            let mut paths: BTreeSet<&[u8]> = self
                .outside()
                .flat_map(|group| &group.paths)
                .map(|path| &path[..])
                .collect();
            let depth = |path: &[u8]| path::components(path).count();
            while paths.len() > COVER_LIMIT
                && let Some(deepest @ 3..) = paths.iter().map(|path| depth(path)).max()
            {
                let up = |path| {
                    if depth(path) == deepest {
                        path::split(path).0
                    } else {
                        path
                    }
                };
                paths = paths.into_iter().map(up).collect();
            }
            paths.into_iter().map(BString::from).collect()
        });
        self.covers.insert(covers)
    }
}

/// Replaces the files at or beneath `tree_path` that have a link outside the workspace by copies
/// that are its own, so that a step can write to them. Links within the workspace stay links.
pub fn unlink_shared(tracker: &Tracker, tree_path: &[u8]) -> Result<()> {
    let is_covered = |group: &&Group| {
        group
            .paths
            .iter()
            .any(|path| path::beneath(path, tree_path).is_some())
    };
    for group in tracker.links.outside().filter(is_covered) {
        copy_group(&tracker.roots, group).during(
            "make a private copy of",
            tracker.roots.absolute(tree_path).unwrap_or_default(),
        )?;
    }
    Ok(())
}

fn copy_group(roots: &Roots, group: &Group) -> io::Result<()> {
    let mut copies: HashMap<u64, File> = HashMap::new();
    for tree_path in &group.paths {
        let found = disk::parent(roots, tree_path)
            .and_then(|(dir, name)| Ok((disk::stat(&dir, name)?, dir, name)));
        let (stat, dir, name) = match found {
            Err(rustix::io::Errno::NOENT) => continue,
            other => other?,
        };
        if let Some(copy) = copies.get(&stat.st_ino) {
            Staged::link(dir.as_fd(), copy.as_fd())?.publish(name, true)?;
        } else if disk::file_type(&stat) == FileType::RegularFile && stat.st_nlink > 1 {
            copies.insert(stat.st_ino, copy_file(dir.as_fd(), name)?);
        }
    }
    Ok(())
}

fn copy_file(dir: BorrowedFd<'_>, name: &[u8]) -> io::Result<File> {
    let from = File::from(disk::open(dir, name, OFlags::RDONLY)?);
    let stat = rustix::fs::fstat(&from)?;
    let (staged, to) = Staged::file(dir)?;
    #[cfg(target_os = "linux")]
    let shared = crate::ReflinkBackend
        .transfer(&from, &to, stat.st_size as u64)?
        .is_some();
    #[cfg(target_os = "macos")]
    let shared = false;
    if !shared {
        CopyBackend.transfer(&from, &to, stat.st_size as u64)?;
    }
    let attributes = Attributes {
        mode: disk::mode(&stat),
        owner: (stat.st_uid, stat.st_gid),
        xattrs: Some(&disk::xattrs(from.as_fd())?),
        mtime: Some(disk::mtime(&stat)),
    };
    attributes.apply(to.as_fd())?;
    staged.publish(name, true)?;
    Ok(to)
}
