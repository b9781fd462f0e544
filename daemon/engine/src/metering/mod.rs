//! Metering a step's calls to models, and holding them to the budgets.

mod admit;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod allowance;
mod call;
mod inspect;

use std::{
    mem,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

pub use allowance::Allowance;
use belay_journal::{Event, Raw, now_ms, record::Denial};
use belay_meter::{Calls, Ledger, ModelCall, Terms};
use belay_secrets::Secrets;
use parking_lot::Mutex;
use tokio::sync::broadcast;

use crate::{
    engine::{Actor, Engine, Notice},
    error::{Error, Result},
    run::Warner,
    workspace::Workspace,
};

const DENIALS_LISTED: usize = 20;

/// The user's ledger, which is read when it is first needed.
pub struct Books {
    path: PathBuf,
    ledger: Mutex<Option<Ledger>>,
}

impl Books {
    pub fn new(state_dir: &Path) -> Arc<Self> {
        Arc::new(Self {
            path: state_dir.join("usage.jsonl"),
            ledger: Mutex::default(),
        })
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> Result<T> {
        let mut slot = self.ledger.lock();
        let ledger = match &mut *slot {
            Some(ledger) => ledger,
            none => none.insert(Ledger::open(self.path.clone())?),
        };
        Ok(work(ledger))
    }
}

/// One step's meter. The proxy shows it each request that it inspects.
#[derive(Clone)]
pub struct Meter(Arc<Shared>);

struct Shared {
    books: Arc<Books>,
    terms: Terms,
    allowance: Option<Arc<Allowance>>,
    secrets: Arc<Secrets>,
    /// Names the workspace, the trace and the step, once that has begun.
    subject: OnceLock<Notice>,
    notices: broadcast::Sender<Notice>,
    warner: Warner,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    calls: Calls,
    denials: Vec<Denial>,
    /// Warnings that the client had no room for.
    untold: Vec<String>,
    ledger_failed: bool,
}

impl Meter {
    pub fn new(
        engine: &Engine,
        terms: Terms,
        allowance: Option<Arc<Allowance>>,
        secrets: Arc<Secrets>,
        warner: Warner,
    ) -> Self {
        Self(Arc::new(Shared {
            books: engine.books.clone(),
            terms,
            allowance,
            secrets,
            subject: OnceLock::new(),
            notices: engine.notices.clone(),
            warner,
            seen: Mutex::default(),
        }))
    }

    /// For before the step's sandbox starts. Its trace is not known sooner.
    pub fn charge_to(&self, workspace: &Workspace, trace: &str, step: &str) {
        self.0.subject.get_or_init(|| Notice {
            event: workspace.event(Actor::daemon(), "", trace, step),
            workspace: Some(workspace.dir.clone()),
        });
    }

    fn subject(&self) -> &Notice {
        (self.0.subject.get()).expect("a step has begun before it can connect")
    }

    /// Takes the calls that have ended so far, and the refusals.
    pub fn take(&self, warn: &mut dyn FnMut(String)) -> (Vec<ModelCall>, Vec<Denial>) {
        let seen = mem::take(&mut *self.0.seen.lock());
        let calls = seen.calls.into_list();
        seen.untold.into_iter().for_each(&mut *warn);
        if !calls.is_empty()
            && let Ok(Some(file)) = self.0.books.with(|ledger| ledger.file())
            && let Err(error) = file.sync_data()
        {
            warn(format!("cannot sync the ledger of model calls: {error}"));
        }
        (calls, seen.denials)
    }

    fn warn(&self, warning: String) {
        self.announce("budget_warning", &warning);
        if !(self.0.warner)(&warning) {
            self.0.seen.lock().untold.push(warning);
        }
    }

    fn ledger_failed(&self, error: &Error) {
        if !mem::replace(&mut self.0.seen.lock().ledger_failed, true) {
            self.warn(format!(
                "model calls may be missing from the totals: {error}"
            ));
        }
    }

    /// An agent that keeps trying is refused each time, and recorded once.
    fn deny(&self, target: &str, remedy: &str) {
        let denials = &mut self.0.seen.lock().denials;
        let is_known = |it: &Denial| *it.target == *target.as_bytes() && it.remedy == remedy;
        if denials.len() < DENIALS_LISTED && !denials.iter().any(is_known) {
            self.announce("budget_stop", remedy);
            denials.push(Denial {
                kind: "budget".into(),
                target: Raw::from_os(target),
                remedy: remedy.into(),
                routine: false,
            });
        }
    }

    fn announce(&self, name: &str, detail: &str) {
        let Notice { event, workspace } = self.subject().clone();
        let event = Event {
            event: name.into(),
            unix_ms: now_ms(),
            outcome: detail.into(),
            ..event
        };
        // It fails only if nobody is watching.
        let _ = self.0.notices.send(Notice { event, workspace });
    }
}
