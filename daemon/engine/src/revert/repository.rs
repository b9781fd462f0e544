//! What a revert must leave in a repository that has been used since.

use belay_snapshot::{Change, Entry, Id, path};
use bstr::{BStr, BString};

use super::plan::Planner;
use crate::{error::Result, git_files};

impl Planner<'_> {
    /// The path to leave alone, and why, if reverting `change` could break a later commit.
    pub(super) fn needed_by_later_git_work(
        &mut self,
        change: &Change,
    ) -> Result<Option<(BString, &'static str)>> {
        let (Some((dir, rest)), Some(from)) = (git_files::split(&change.path), self.selected.from)
        else {
            return Ok(None);
        };
        let (store, towards) = (self.store, self.selected.towards);
        let is_ref = rest == b"packed-refs" || path::beneath(rest, b"refs").is_some();
        let packed_refs = || -> Result<bool> {
            let [old, new] =
                [towards, from].map(|it| store.lookup(it, &path::join(dir, b"packed-refs")));
            let (old, new) = (old?, new?);
            // Deleting a packed branch shrinks the file. Packing does not.
            Ok(!Entry::alike(old.as_deref(), new.as_deref())
                && new.map(|it| it.size) >= old.map(|it| it.size))
        };
        let (name, reason) = if store.lookup(towards, dir)?.is_none() {
            (
                "",
                "the step made this repository, and it has been used since",
            )
        } else if change.old.is_none() && git_files::is_in(&change.path, b"objects") {
            ("objects", "later work may need git's objects")
        } else if is_ref && packed_refs()? {
            (
                "refs",
                "the step packed them, and they may have moved since",
            )
        } else {
            return Ok(None);
        };
        Ok(self
            .has_moved_on(dir, from)?
            .then(|| (path::join(dir, name.as_bytes()), reason)))
    }

    /// Whether anything but a refresh of the index has happened in a git directory since `from`.
    fn has_moved_on(&mut self, dir: &[u8], from: Id) -> Result<bool> {
        if let Some(&known) = self.moved_on.get(BStr::new(dir)) {
            return Ok(known);
        }
        // What the user did there during the step stays too.
        let mut listed = self
            .selected
            .target
            .end
            .iter()
            .flat_map(|end| &end.effects.changes);
        let mut moved_on =
            listed.any(|it| it.unattributed && path::beneath(&it.path, dir).is_some());
        let mut foreign = self.selected.whole.iter().flat_map(|it| &it.foreign_git);
        moved_on |= foreign.any(|it| path::beneath(it, dir).is_some());
        let [then, now] = [from, self.current].map(|it| {
            self.store
                .lookup(it, dir)
                .map(|it| it.and_then(|it| it.dir()))
        });
        self.store.compare(then?, now?, &mut |pair| {
            let full = path::join(dir, &pair.path);
            moved_on = moved_on
                || !git_files::alike(self.store, &full, pair.old.as_deref(), pair.new.as_deref());
            !moved_on
        })?;
        self.moved_on.insert(dir.into(), moved_on);
        Ok(moved_on)
    }
}
