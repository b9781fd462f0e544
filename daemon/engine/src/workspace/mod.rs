//! A workspace's state, and the pipeline that every step goes through.

mod changes;
mod history;
mod pipeline;
mod place;
mod registry;
mod statements;
mod survey;
mod traces;

use std::{fs, path::PathBuf, sync::Arc};

use belay_journal::{Event, Log, Stored, record::TraceRecord};
use belay_snapshot::{Id, Store, Tracker};
pub use changes::{Attribution, change};
pub use history::{History, Step, Summary, Trace, Verb};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard, RwLockReadGuard};
pub use pipeline::{Finish, beginning};
pub use place::{check_fit_for_steps, resolve};
pub use registry::{Registry, id_of};
pub use survey::Survey;

use crate::{
    engine::{Actor, Engine},
    error::Result,
    fork::Forks,
};

pub struct Workspace {
    pub id: String,
    pub dir: PathBuf,
    /// Where its log and traces are.
    state_dir: PathBuf,
    pub forks: Mutex<Forks>,
    state: Mutex<Option<State>>,
}

pub struct State {
    pub history: History,
    /// Made by the first snapshot.
    pub tracker: Option<Tracker>,
    pub survey: Survey,
    /// The workspace when no step was last running, which is what a step's files are judged against.
    /// Its own before-snapshot could hold what another step, still running, has planted.
    pub trusted: Option<Id>,
}

/// Only through this can a workspace be snapshotted or its history changed.
pub struct Locked<'a> {
    pub engine: &'a Engine,
    pub workspace: &'a Workspace,
    pub actor: Actor,
    pub state: MappedMutexGuard<'a, State>,
    _no_sweep: Option<RwLockReadGuard<'a, ()>>,
}

impl Workspace {
    fn new(engine: &Engine, id: String, dir: PathBuf) -> Arc<Self> {
        let state = &engine.locations.state_dir;
        Arc::new(Self {
            state_dir: state.join("workspaces").join(&id),
            forks: Mutex::new(Forks::new(
                engine.store.clone(),
                state.join("forks").join(&id),
            )),
            state: Mutex::default(),
            id,
            dir,
        })
    }

    pub fn lock<'a>(&'a self, engine: &'a Engine, actor: Actor) -> Result<Locked<'a>> {
        let no_sweep = Some(engine.writers.read());
        Ok(Locked {
            _no_sweep: no_sweep,
            ..self.lock_for_sweep(engine, actor)?
        })
    }

    /// For the one who has shut all other writers out.
    pub fn lock_for_sweep<'a>(&'a self, engine: &'a Engine, actor: Actor) -> Result<Locked<'a>> {
        let mut state = self.state.lock();
        let loaded = match state.take() {
            Some(loaded) => loaded,
            None => State {
                history: History::load(&self.state_dir)?,
                tracker: None,
                survey: Survey::default(),
                trusted: None,
            },
        };
        let state = MutexGuard::map(state, |state| state.insert(loaded));
        Ok(Locked {
            engine,
            workspace: self,
            actor,
            state,
            _no_sweep: None,
        })
    }

    /// Whether its newest trace ends in the middle of a step. This reads far less than [`Workspace::lock`].
    pub fn seems_interrupted(&self) -> bool {
        let traces = fs::read_dir(self.state_dir.join("traces"))
            .into_iter()
            .flatten()
            .flatten();
        let newest = traces.max_by_key(|trace| trace.metadata().and_then(|it| it.modified()).ok());
        newest.is_some_and(|trace| {
            matches!(
                Log::last_short_record(&trace.path()),
                Some(TraceRecord::Begin(_))
            )
        })
    }

    pub fn event(&self, actor: Actor, name: &str, trace: &str, step: &str) -> Event {
        Event {
            workspace: self.id.clone(),
            trace: trace.into(),
            step: step.into(),
            ..actor.event(name)
        }
    }

    /// Commits records with their audit events, and tells the clients that watch.
    fn append<R: Stored>(
        &self,
        engine: &Engine,
        log: &mut Log<R>,
        entries: &[(R, Event)],
    ) -> Result<Vec<u64>> {
        let offsets = engine.journal.append(log, entries)?;
        for (_, event) in entries {
            engine.announce(event.clone(), Some(self.dir.clone()));
        }
        Ok(offsets)
    }
}

impl<'a> Locked<'a> {
    pub fn store(&self) -> &'a Store {
        &self.engine.store
    }

    pub fn history(&self) -> &History {
        &self.state.history
    }
}

/// 48 random bits: short enough to type, and too many to collide within one workspace.
pub fn new_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:012x}", RandomState::new().hash_one(0) >> 16)
}
