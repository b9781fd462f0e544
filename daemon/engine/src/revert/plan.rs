//! A three-way revert: what each path should become, given what it was, what the step made it, and
//! what it is now.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use belay_common::python::is_bytecode;
use belay_snapshot::{Change, Edits, Entry, Id, Roots, Rules, Store, Unstored, path};
use bstr::BString;

use super::{
    Notes,
    authorship::{Author, Authorship},
    merge,
    select::Selected,
};
use crate::{error::Result, git_files, workspace::Locked};

pub(super) struct Plan {
    pub(super) edits: Edits,
    /// What is renamed back, because it is not in the store: from where, and to where.
    pub(super) moves: Vec<(BString, BString)>,
    pub(super) notes: Notes,
}

pub(super) struct Planner<'a> {
    locked: &'a Locked<'a>,
    pub(super) store: &'a Store,
    pub(super) selected: &'a Selected,
    roots: &'a Roots,
    pub(super) rules: &'a Rules,
    pub(super) current: Id,
    pub(super) force: bool,
    pub(super) moves: Vec<(BString, BString)>,
    pub(super) edits: Edits,
    pub(super) notes: Notes,
    authorship: Option<Authorship>,
    /// For each git directory, whether it has changed since the step.
    pub(super) moved_on: HashMap<BString, bool>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        locked: &'a Locked<'a>,
        selected: &'a Selected,
        roots: &'a Roots,
        rules: &'a Rules,
        current: Id,
        force: bool,
    ) -> Self {
        Self {
            locked,
            store: locked.store(),
            selected,
            roots,
            rules,
            current,
            force,
            moves: Vec::new(),
            edits: Edits::new(),
            notes: Notes::default(),
            authorship: None,
            moved_on: HashMap::new(),
        }
    }

    pub(super) fn plan(mut self) -> Result<Plan> {
        let listed = self
            .selected
            .target
            .end
            .iter()
            .flat_map(|end| &end.effects.changes);
        let is_undo = self.selected.from.is_some()
            && self.selected.towards == self.selected.target.begin.before;
        let unattributed: HashSet<&[u8]> = listed
            .filter(|it| it.unattributed && is_undo)
            .map(|it| &it.path[..])
            .collect();
        let mut changes = self
            .selected
            .changes(self.store, self.selected.from.unwrap_or(self.current))?;
        self.find_moves(&mut changes, &unattributed)?;
        let mut skipped_dir = BString::default();
        for change in changes {
            if path::beneath(&change.path, &skipped_dir).is_some() {
                continue;
            }
            if let Some((dir, reason)) = self.out_of_reach(&change)? {
                self.leave_out(&dir, reason)?;
                skipped_dir = dir;
            } else if unattributed.contains(&change.path[..]) && !self.force {
                let reason = format!(
                    "the step did not write it; `belayctl undo {} --force` reverts it too",
                    self.selected.target.begin.step
                );
                self.notes.kept.insert(change.path, reason);
            } else if let Some((path, reason)) = self.needed_by_later_git_work(&change)? {
                self.notes.kept.insert(path, reason.into());
            } else {
                self.decide(&change)?;
            }
        }
        self.spare_possible_copies()?;
        self.fit_directories()?;
        Ok(Plan {
            edits: self.edits,
            moves: self.moves,
            notes: self.notes,
        })
    }

    /// The outermost derived directory that a change lies in, or its root if that has gone.
    fn out_of_reach(&self, change: &Change) -> Result<Option<(BString, &'static str)>> {
        let root = path::split_root(&change.path).0;
        let has_root = |snapshot| self.store.child(snapshot, root).map(|it| it.is_some());
        if self.roots.absolute(root).is_none() || !has_root(self.selected.towards)? {
            return Ok(Some((
                root.into(),
                "this git directory was not the workspace's at both times",
            )));
        }
        let is_nested_git = git_files::split(&change.path)
            .is_some_and(|(dir, _)| path::components(dir).count() > 2);
        if !change.is_derived() && !is_nested_git {
            return Ok(None);
        }
        let mut outermost = change.is_derived().then_some(&change.path[..]);
        for dir in path::ancestors(&change.path) {
            let [towards, current] =
                [self.selected.towards, self.current].map(|it| self.store.lookup(it, dir));
            let sides = [towards?, current?];
            if sides.iter().flatten().all(|side| side.derived) && sides.iter().any(Option::is_some)
            {
                outermost = Some(dir);
            }
        }
        Ok(outermost.map(|dir| {
            (
                dir.into(),
                "derived or excluded, so its content is not in snapshots",
            )
        }))
    }

    fn decide(&mut self, change: &Change) -> Result<()> {
        let (store, path) = (self.store, &change.path);
        let (wanted, expected) = (change.old.as_deref(), change.new.as_deref());
        let now = store.lookup(self.current, path)?;
        let now = now.as_deref();
        let as_expected = git_files::alike(store, path, now, expected);
        let is_refresh = || git_files::is_refresh(store, path, wanted, expected);
        if !as_expected && (Entry::alike(now, wanted) || is_refresh()) {
            return Ok(());
        }
        let is_restore = self.selected.from.is_none();
        if is_bytecode(path) || (as_expected && (!is_restore || is_refresh())) {
            self.set(path, change.old.clone(), now);
            return Ok(());
        }

        let versions = [wanted, expected, now];
        if !is_restore && git_files::is_in(path, b"logs") {
            self.notes
                .kept
                .insert(path.clone(), "git's log of later work is in it".into());
        } else if !is_restore
            && git_files::is_index(path)
            && let Some(merged) = merge::index(store, versions)?
        {
            self.set(path, Some(merged), now);
        } else {
            match self.author(path, if is_restore { wanted } else { expected }, now)? {
                Author::User => self.clash(path, change.old.clone(), now),
                Author::Steps(_) if is_restore => self.set(path, change.old.clone(), now),
                Author::Steps(step) => {
                    let merged = merge::text(store, versions)?;
                    if merged.is_none() {
                        self.notes
                            .overwritten
                            .insert(path.clone(), format!("step {step} had changed it since"));
                    }
                    self.set(path, merged.or(change.old.clone()), now);
                }
            }
        }
        Ok(())
    }

    pub(super) fn author(
        &mut self,
        tree_path: &[u8],
        start: Option<&Entry>,
        now: Option<&Entry>,
    ) -> Result<Author> {
        let first = self.selected.index + usize::from(self.selected.from.is_some());
        let authorship = match &mut self.authorship {
            Some(authorship) => authorship,
            none => none.insert(Authorship::since(self.locked, first)?),
        };
        authorship.of(self.store, tree_path, start, now)
    }

    /// The user's own edit is in the way.
    pub(super) fn clash(
        &mut self,
        tree_path: &BString,
        wanted: Option<Arc<Entry>>,
        now: Option<&Entry>,
    ) {
        let reason = "it was changed outside Belay since".to_owned();
        if self.force {
            self.notes.overwritten.insert(tree_path.clone(), reason);
            self.set(tree_path, wanted, now);
        } else {
            self.notes.conflicts.insert(tree_path.clone(), reason);
        }
    }

    /// Makes the edit, unless it would lose content or needs content that is not there.
    pub(super) fn set(
        &mut self,
        tree_path: &BString,
        mut wanted: Option<Arc<Entry>>,
        now: Option<&Entry>,
    ) {
        let mut problem = None;
        match (wanted.as_mut(), now) {
            // Only attributes differ, so no content has to move either way.
            (Some(wanted), Some(now)) if holds_the_same(wanted, now) => {
                Arc::make_mut(wanted).body = now.body.clone()
            }
            (wanted, now) => {
                let cannot_make = wanted
                    .and_then(|it| self.lack(it))
                    .map(|why| format!("its old content is not in the store ({why})"));
                let cannot_lose = now
                    .filter(|now| now.unstored() != Some(Unstored::Socket))
                    .and_then(|it| self.lack(it));
                problem = cannot_make.or(cannot_lose
                    .map(|why| format!("it could not be brought back if it went ({why})")));
            }
        }
        match problem {
            None => drop(self.edits.insert(tree_path.clone(), wanted)),
            Some(_) if wanted.is_some_and(|it| it.unstored() == Some(Unstored::Socket)) => {
                self.notes.kept.insert(
                    tree_path.clone(),
                    "only its server can make a socket".into(),
                );
            }
            Some(problem) => {
                self.notes.overwritten.remove(tree_path);
                self.notes.lost.insert(tree_path.clone(), problem);
            }
        }
    }

    pub(super) fn lack(&self, entry: &Entry) -> Option<&'static str> {
        match entry.file() {
            Some(id) if self.store.is_purged(id) => Some("purged"),
            Some(id) => (!self.store.has(id)).then_some("missing"),
            None => entry.unstored().map(Unstored::reason),
        }
    }
}

fn holds_the_same(a: &Entry, b: &Entry) -> bool {
    let is_file = |it: &Entry| {
        it.file().is_some() || matches!(it.unstored(), Some(Unstored::TooLarge | Unstored::Derived))
    };
    let either_unstored = a.unstored().or(b.unstored()).is_some();
    is_file(a)
        && is_file(b)
        && either_unstored
        && (a.inode, a.size, a.mtime) == (b.inode, b.size, b.mtime)
}
