//! Files that share their contents with a file outside the workspace.
//!
//! A read-only mount is what protects them. When a step is about to change one, the engine replaces
//! it by a private copy, and only on its word is the mount lifted.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::mount::{UnmountFlags, unmount};

use super::decode::Call;
use crate::launcher::guards::{Zones, find};
use crate::launcher::mounts;
use crate::wire::Intent;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Shared,
    Asked,
    /// Writable, but a directory that is still a mount of its own.
    Lifted,
}

/// Only entries that something may yet be done about.
#[derive(Default)]
pub(super) struct Linked(BTreeMap<PathBuf, State>);

impl Linked {
    pub fn add(&mut self, guarded: Vec<PathBuf>) {
        (self.0).extend(guarded.into_iter().map(|path| (path, State::Shared)));
    }

    /// `None` if `call` can go ahead. Otherwise, the entries that the engine must now be asked about.
    pub fn in_the_way(&mut self, call: &Call) -> Option<Vec<PathBuf>> {
        if self.0.is_empty() || matches!(call, Call::One(_, Intent::Connect)) {
            return None;
        }
        let mut touched = Vec::new();
        for path in call.paths().into_iter().flatten() {
            if matches!(call, Call::One(_, Intent::Create)) && path.symlink_metadata().is_ok() {
                continue;
            }
            touched.extend(
                path.ancestors()
                    .filter(|dir| self.0.contains_key(*dir))
                    .map(PathBuf::from),
            );
            if let Call::Rename(..) = call {
                // Afterwards neither side would know these by their names.
                let after = self.0.range(path.to_path_buf()..).map(|(entry, _)| entry);
                touched.extend(after.take_while(|entry| entry.starts_with(path)).cloned());
            }
        }
        let mut ask = None;
        for path in touched {
            if let Some(state @ (State::Shared | State::Asked)) = self.0.get_mut(&path) {
                let ask = ask.get_or_insert_with(Vec::new);
                ask.extend((*state == State::Shared).then_some(path));
                *state = State::Asked;
            }
        }
        ask
    }

    pub fn answered(&mut self, path: &Path, private: bool, zones: &mut Zones) -> io::Result<()> {
        if self.0.remove(path).is_none() || !private {
            return Ok(());
        }
        zones.remove(path);
        // Replacing a file detached its mount. If it needed no replacing, the mount is still there.
        let Some(mount) = find(path)? else {
            return Ok(());
        };
        if mounts::set_read_only(&mount, false).is_ok() {
            self.0.insert(path.into(), State::Lifted);
        }
        Ok(())
    }

    /// Detaches a lifted mount that would make `call` fail, with `EBUSY` or `EXDEV`.
    ///
    /// Not sooner, since that strands whoever has a directory open inside it, as `rm -r` has.
    pub fn clear_the_way(&mut self, call: &Call, pid: u32, zones: &Zones) {
        if self.0.is_empty() {
            return;
        }
        let [from, to] = call.paths();
        for dir in [from, to].into_iter().flatten().flat_map(Path::ancestors) {
            let inside = |path: Option<&Path>| path.is_some_and(|p| p != dir && p.starts_with(dir));
            let blocks = match call {
                Call::One(path, intent) => *intent == Intent::Remove && path == dir,
                _ => !(inside(from) && inside(to)),
            };
            let stands_there = || {
                let cwd = std::fs::read_link(format!("/proc/{pid}/cwd"));
                cwd.is_ok_and(|cwd| cwd.starts_with(dir))
            };
            if blocks
                && matches!(self.0.get(dir), Some(State::Lifted))
                // Guards beneath it would come off with it.
                && !zones.any_beneath(dir)
                && !stands_there()
                && unmount(dir, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW).is_ok()
            {
                self.0.remove(dir);
            }
        }
    }
}
