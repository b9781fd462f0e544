//! Where worktrees are, which are in memory, and who holds them.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use belay_common::{Turn, Turns};
use belay_snapshot::Roots;
use parking_lot::Mutex;

use crate::{
    engine::Engine,
    error::{Error, Result},
    trial::Trial,
    workspace::{History, Workspace, new_id},
};

const CARD_LIMIT: usize = 64;

/// Both by their directories.
#[derive(Default)]
pub struct Worktrees {
    /// A history has one writer, so all who use a worktree share one [`Workspace`].
    open: Mutex<HashMap<PathBuf, Weak<Workspace>>>,
    held: Arc<Turns>,
}

/// A directory that is deleted when this is dropped, or else when the next daemon starts.
pub(super) struct Staging(pub PathBuf);

impl Drop for Staging {
    fn drop(&mut self) {
        if let Err(error) = belay_snapshot::remove_all(&self.0) {
            tracing::warn!("cannot remove {}: {error}", self.0.display());
        }
    }
}

impl Worktrees {
    pub(super) fn hold(&self, dir: &Path, patience: Duration) -> Option<Turn> {
        self.held.take_within(dir, patience)
    }

    /// Runs `remove` unless somebody is looking at the worktree, and keeps others from starting to.
    pub(super) fn if_unused<T>(&self, dir: &Path, remove: impl FnOnce() -> T) -> Option<T> {
        let open = self.open.lock();
        (open.get(dir).is_none_or(|it| it.strong_count() == 0)).then(remove)
    }
}

impl Engine {
    pub(super) fn state_dir(&self) -> Result<PathBuf> {
        let dir = &self.locations.state_dir;
        dir.canonicalize().map_err(Error::io("open", dir))
    }

    pub(super) fn worktrees_of(&self, real: &Workspace) -> Result<PathBuf> {
        Ok(self.state_dir()?.join("worktrees").join(&real.id))
    }

    pub(super) fn place_of(&self, real: &Workspace, card: &str) -> Result<PathBuf> {
        if !(1..=CARD_LIMIT).contains(&card.len())
            || !card.bytes().all(|it| it.is_ascii_alphanumeric())
        {
            return Err(Error::usage(
                "that is not a card's id",
                "`belayctl board list` lists them",
            ));
        }
        Ok(self.worktrees_of(real)?.join(card))
    }

    /// It is not made yet.
    pub(super) fn scratch_place(&self) -> Result<PathBuf> {
        Ok(self
            .state_dir()?
            .join(format!("forks/worktree-{}", new_id())))
    }

    pub(super) fn staging(&self) -> Result<Staging> {
        let dir = self.scratch_place()?;
        fs::create_dir_all(&dir).map_err(Error::io("create", &dir))?;
        Ok(Staging(dir))
    }

    /// The worktree in `dir`, of the workspace at `real`. Only `scratch` is deleted with it.
    pub(super) fn load_worktree(
        &self,
        real: &Path,
        dir: &Path,
        scratch: PathBuf,
    ) -> Arc<Workspace> {
        let mut open = self.worktrees.open.lock();
        open.retain(|_, it| it.strong_count() > 0);
        open.get(dir).and_then(Weak::upgrade).unwrap_or_else(|| {
            let trial = Trial::at(dir.into(), scratch, Roots::new(real.into(), None));
            let workspace = Workspace::for_trial(self, trial);
            open.insert(dir.into(), Arc::downgrade(&workspace));
            workspace
        })
    }

    /// The workspace itself, if `card` is empty. A unique prefix will do.
    pub fn workspace_of_card(&self, dir: &Path, card: &str) -> Result<Arc<Workspace>> {
        let real = self.workspace(dir)?;
        if card.is_empty() {
            return Ok(real);
        }
        let place = self.worktrees_of(&real)?.join(self.find_card(&real, card)?);
        Ok(self.load_worktree(&real.dir, &place, self.scratch_place()?))
    }

    pub(super) fn find_card(&self, real: &Workspace, prefix: &str) -> Result<String> {
        let wanted = prefix.trim().to_ascii_lowercase();
        let mut cards = names_in(&self.worktrees_of(real)?)?;
        cards.retain(|it| !wanted.is_empty() && it.starts_with(&wanted));
        let prefix = belay_branch::text::line(prefix, CARD_LIMIT);
        match &cards[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::NotFound {
                problem: format!("no card `{prefix}` has a worktree"),
                hint: "`belayctl fleet clean --dry-run` lists those that do",
            }),
            [one, another, ..] => Err(Error::usage(
                format!("`{prefix}` is ambiguous: it could be card {one} or {another}"),
                "give more of the id",
            )),
        }
    }

    /// Those that are in memory or have a history, for a sweep.
    pub fn all_worktrees(&self) -> Result<Vec<Arc<Workspace>>> {
        let (stored, mut all) = (self.state_dir()?.join("worktrees"), Vec::new());
        for workspace in names_in(&stored)?.iter().map(|id| stored.join(id)) {
            for dir in names_in(&workspace)?
                .iter()
                .map(|card| workspace.join(card))
            {
                if let Some(real) = History::workspace_dir(&dir.join("history"))? {
                    all.push(self.load_worktree(&real, &dir, self.scratch_place()?));
                }
            }
        }
        Ok((self
            .worktrees
            .open
            .lock()
            .values()
            .filter_map(Weak::upgrade))
        .collect())
    }
}

/// Of its directories, sorted.
pub(super) fn names_in(dir: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let entries = entries.map_err(Error::io("list", dir))?.into_iter();
    let dirs = entries.filter(|it| it.path().is_dir());
    let mut names = Vec::from_iter(dirs.filter_map(|it| it.file_name().into_string().ok()));
    names.sort();
    Ok(names)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    let parents = to.parent().map_or(Ok(()), fs::create_dir_all);
    (parents.and_then(|()| fs::rename(from, to)))
        .and_then(|()| belay_common::file::sync_parent(to))
        .map_err(Error::io("move", from))
}
