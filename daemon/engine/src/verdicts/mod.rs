//! The last verdict on each trace, kept so that it can be shown without running anything.

mod file;
mod kept;
mod record;
mod reverts;

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
    sync::Arc,
};

use belay_journal::Event;
pub use file::VerdictFile;
pub use kept::{Extent, Faulted, Found, Record, Version};
use parking_lot::Mutex;
pub use record::Sitting;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::{Workspace, entries, modified_ms},
};

/// Past this many, the one that was used longest ago is read again when it is next needed.
const IN_MEMORY: usize = 16;

/// A file has one slot at a time, and whoever reads or writes it holds that slot's lock.
type Slot = Arc<Mutex<Option<VerdictFile>>>;

/// By file, the most recently used last.
#[derive(Default)]
pub struct Verdicts(Mutex<Vec<(PathBuf, Slot)>>);

/// A trace whose verdict waits for a person.
#[derive(Clone, PartialEq)]
pub struct Waiting {
    pub trace: String,
    /// Its file's time and length, which change when it does.
    version: (i64, u64),
}

impl Verdicts {
    /// `history` is a workspace's directory of traces.
    pub fn with<T>(
        &self,
        history: &Path,
        trace: &str,
        work: impl FnOnce(&mut VerdictFile) -> Result<T>,
    ) -> Result<T> {
        let slot = self.slot(VerdictFile::path(history, trace));
        let mut slot = slot.lock();
        match &mut *slot {
            Some(file) => work(file),
            none => work(none.insert(VerdictFile::load(history, trace)?)),
        }
    }

    fn slot(&self, path: PathBuf) -> Slot {
        let mut slots = self.0.lock();
        let entry = match slots.iter().position(|it| it.0 == path) {
            Some(index) => slots.remove(index),
            None => (path, Slot::default()),
        };
        while slots.len() >= IN_MEMORY
            && let Some(idle) = slots.iter().position(|it| Arc::strong_count(&it.1) == 1)
        {
            slots.remove(idle);
        }
        slots.push_mut(entry).1.clone()
    }

    /// Newest first.
    pub fn waiting(history: &Path) -> Result<Vec<Waiting>> {
        let describe = |trace: String| {
            let file = VerdictFile::path(history, &trace);
            let version = (modified_ms(&file), file.metadata().map_or(0, |it| it.len()));
            Waiting { trace, version }
        };
        let mut all = Vec::from_iter(traces_in(&history.join(file::WAITING))?.map(describe));
        all.sort_by_key(|it| Reverse(it.version));
        Ok(all)
    }
}

/// A card's worktree has a worker to answer for its verdicts, and a trial has its report.
fn can_wait(workspace: &Workspace) -> bool {
    workspace.trial.is_none()
}

fn traces_in(dir: &Path) -> Result<impl Iterator<Item = String> + use<>> {
    let files = entries(dir)?.into_iter();
    Ok(files.filter_map(|it| Some(it.file_stem()?.to_str()?.to_owned())))
}

impl Engine {
    /// False if it was not waiting. `seen_ms` is the time of the verdict that the person saw.
    pub fn dismiss_verdict(
        &self,
        actor: Actor,
        workspace: &Workspace,
        trace: &str,
        seen_ms: Option<i64>,
    ) -> Result<bool> {
        self.change_verdict(workspace, trace, |file| {
            if !file.is_waiting() {
                return Ok(false);
            }
            if seen_ms.is_some_and(|it| it != file.kept.unix_ms) {
                return Err(Error::usage(
                    format!("trace {trace} has a later verdict than the one that you saw"),
                    "look at that one, and dismiss it then",
                ));
            }
            let event = Event {
                outcome: file.kept.status(None).as_str().into(),
                ..workspace.event(actor, "verdict_dismissed", trace, "")
            };
            self.audit(event, Some(workspace.dir.clone()))?;
            file.unmark().map(|()| true)
        })
    }

    /// For a trace that is being removed.
    pub fn forget_verdict(&self, workspace: &Workspace, trace: &str) -> Result<()> {
        // The file is not read, so that one from a later release does not stop a sweep.
        let history = workspace.history_dir();
        let slot = self.verdicts.slot(VerdictFile::path(history, trace));
        let mut slot = slot.lock();
        *slot = None;
        let erased = VerdictFile::erase(history, trace);
        self.known.stir(&workspace.dir, |it| it.verdicts += 1);
        erased
    }

    /// For a purge. The statuses stay.
    pub fn erase_verdict_messages(&self, workspace: &Workspace) -> Result<()> {
        traces_in(&workspace.history_dir().join(file::VERDICTS))?.try_for_each(|trace| {
            self.change_verdict(workspace, &trace, |file| {
                file.kept.erase_messages();
                file.rewrite(true)
            })
        })
    }

    fn change_verdict<T>(
        &self,
        workspace: &Workspace,
        trace: &str,
        change: impl FnOnce(&mut VerdictFile) -> Result<T>,
    ) -> Result<T> {
        let changed = self.verdicts.with(workspace.history_dir(), trace, change);
        self.known.stir(&workspace.dir, |it| it.verdicts += 1);
        changed
    }
}
