//! Trials: forks that outlive a step, so that a whole agent can work on one.
//!
//! A trial is a [`Workspace`] with the real one's path and id, and so its settings, secrets, private
//! HOME and budgets, but with a history and files of its own. Its sandboxes mount those files at
//! that path. The engine reaches them by [`Workspace::on_disk`].

mod files;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, mpsc},
    time::Duration,
};

use belay_git::Layout;
use belay_journal::Event;
use belay_snapshot::{Id, Roots, Unstored};
use bstr::BString;
pub use files::{MARKERS, Trial, mark};
use parking_lot::Mutex;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    run::Remote,
    workspace::{Locked, Workspace, check_fit_for_steps, new_id},
};

/// Of trials, and of pinned snapshots.
const OPEN_LIMIT: usize = 64;

/// How long closing waits for a trial's steps to end, and for its files to be deleted.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Trials(Mutex<HashMap<String, Pinned>>);

struct Pinned {
    source: Arc<Source>,
    trials: HashMap<String, Open>,
}

/// What trials start from.
pub struct Source {
    workspace: Arc<Workspace>,
    roots: Roots,
    snapshot: Id,
    /// What the snapshot lacks, and the workspace lends.
    borrowed: Vec<BString>,
}

struct Open {
    workspace: Arc<Workspace>,
    /// Disconnected once its files are deleted.
    gone: mpsc::Receiver<()>,
}

/// Keeps a snapshot and its trials, until it is dropped.
pub struct Pin {
    engine: Arc<Engine>,
    pub id: String,
    pub notes: Vec<String>,
}

impl Drop for Pin {
    fn drop(&mut self) {
        // Its files are deleted after the lock is released.
        let _pinned = self.engine.trials.0.lock().remove(&self.id);
    }
}

impl Trials {
    /// What a sweep must keep.
    pub fn snapshots(&self) -> Vec<Id> {
        (self.0.lock().values().map(|it| it.source.snapshot)).collect()
    }

    pub fn workspaces(&self) -> Vec<Arc<Workspace>> {
        let pins = self.0.lock();
        let open = pins.values().flat_map(|it| it.trials.values());
        open.map(|it| it.workspace.clone()).collect()
    }

    pub fn has_pinned(&self, workspace: &Workspace) -> bool {
        (self.0.lock().values()).any(|it| it.source.workspace.id == workspace.id)
    }
}

impl Engine {
    pub fn pin(self: &Arc<Self>, actor: Actor, dir: &Path) -> Result<Pin> {
        let remote = Arc::new(Remote::default());
        let _active = self.activity.enter(&remote)?;
        let (workspace, config) = (self.workspace(dir)?, self.config()?);
        check_fit_for_steps(&workspace.dir, None, &self.locations)?;
        self.check_room(&config)?;
        let _reading = self.readers.read();
        let mut locked = workspace.lock(self, actor)?;
        let roots = locked.roots(&Layout::discover(&workspace.dir, None));
        let snapshot = locked.snapshot_before(&config, &roots, &[], &remote.progress)?;
        let (borrowed, lacking) = locked.lendable(&roots, snapshot)?;
        drop(locked);
        let notes = lacking.first().map(|first| {
            let count = lacking.len();
            format!("trials lack the files that snapshots leave out ({count}), such as {first}")
        });
        let source = Arc::new(Source {
            workspace,
            roots,
            snapshot,
            borrowed,
        });
        let (mut pins, id) = (self.trials.0.lock(), new_id());
        if pins.len() == OPEN_LIMIT {
            return Err(too_many("snapshots are pinned"));
        }
        let trials = HashMap::new();
        pins.insert(id.clone(), Pinned { source, trials });
        Ok(Pin {
            engine: self.clone(),
            id,
            notes: notes.into_iter().collect(),
        })
    }

    /// Returns its id.
    pub fn open_trial(
        &self,
        actor: Actor,
        dir: &Path,
        pin: &str,
        without_policy: bool,
    ) -> Result<String> {
        let (real, id) = (self.workspace(dir)?, new_id());
        let source = self.trials.0.lock().get(pin).map(|it| it.source.clone());
        let source = (source.filter(|it| it.workspace.id == real.id)).ok_or_else(unpinned)?;
        let outcome = match without_policy {
            true => "trial_without_policy",
            false => "trial",
        };
        let event = Event {
            outcome: outcome.into(),
            ..real.event(actor, "fork_started", "", "")
        };
        self.audit(event, Some(real.dir.clone()))?;

        let (trial, gone) = Trial::check_out(self, &id, source, without_policy)?;
        let workspace = Workspace::for_trial(self, trial);
        let mut pins = self.trials.0.lock();
        if pins.values().map(|it| it.trials.len()).sum::<usize>() == OPEN_LIMIT {
            return Err(too_many("trials are open"));
        }
        let pinned = pins.get_mut(pin).ok_or_else(unpinned)?;
        pinned.trials.insert(id.clone(), Open { workspace, gone });
        Ok(id)
    }

    /// The workspace itself, if `trial` is empty.
    pub fn workspace_or_trial(&self, dir: &Path, trial: &str) -> Result<Arc<Workspace>> {
        let real = self.workspace(dir)?;
        if trial.is_empty() {
            return Ok(real);
        }
        let pins = self.trials.0.lock();
        let open = pins.values().find_map(|it| it.trials.get(trial));
        let found = open.filter(|it| it.workspace.id == real.id);
        found.map(|it| it.workspace.clone()).ok_or(Error::NotFound {
            problem: format!("this workspace has no trial `{trial}`"),
            hint: "a trial ends with the `belayctl eval` that opened it, and with the daemon",
        })
    }

    pub fn close_trial(&self, dir: &Path, trial: &str) -> Result<()> {
        let real = self.workspace(dir)?;
        let open = (self.trials.0.lock().values_mut())
            .filter(|it| it.source.workspace.id == real.id)
            .find_map(|it| it.trials.remove(trial));
        let Some(Open { workspace, gone }) = open else {
            return Ok(());
        };
        drop(workspace);
        match gone.recv_timeout(PATIENCE) {
            Err(mpsc::RecvTimeoutError::Timeout) => Err(Error::usage(
                format!("trial {trial} is still in use"),
                "end its steps; it is deleted after the last",
            )),
            _ => Ok(()),
        }
    }
}

impl Locked<'_> {
    /// The directories that a snapshot lacks and a trial can borrow, and the files that it has to do without.
    pub fn lendable(
        &mut self,
        roots: &Roots,
        snapshot: Id,
    ) -> Result<(Vec<BString>, Vec<BString>)> {
        let (store, mut borrowed, mut lacking) = (self.store(), Vec::new(), Vec::new());
        for path in self.state.survey.skipped(store, snapshot)? {
            match store.lookup(snapshot, path)? {
                Some(entry) if entry.derived && entry.dir().is_some() => {
                    borrowed.push(path.clone());
                }
                Some(entry) if entry.derived || entry.unstored() == Some(Unstored::TooLarge) => {
                    lacking.push(roots.relative(path));
                }
                _ => {}
            }
        }
        Ok((borrowed, lacking))
    }
}

fn unpinned() -> Error {
    Error::NotFound {
        problem: "the snapshot that trials start from is no longer kept".into(),
        hint: "run `belayctl eval` again",
    }
}

fn too_many(what: &str) -> Error {
    Error::usage(
        format!("{OPEN_LIMIT} {what} already"),
        "lower --jobs, or wait for another `belayctl eval` to end",
    )
}
