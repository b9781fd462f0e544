//! The content guard of a step or a resident, and the record of what it did.

mod doctor;
mod inspect;

use std::{collections::HashSet, env, ffi::OsStr, mem, path::Path, sync::Arc};

use belay_content::{Action, Classifiers, Environment, Finding, Guard, Outcome, Screened, Shared};
use belay_egress::Caller;
use belay_journal::record::Screening;
pub use inspect::Guarded;
use parking_lot::Mutex;

use crate::{
    engine::{Actor, Engine},
    run::{Invocation, Request, caller},
    workspace::{Step, Workspace},
};

/// For one step. Past it, only the first of each kind is added.
const MAX_LISTED: usize = 100;
const MAX_REMEMBERED: usize = 20_000;
const MAX_SOURCE: usize = 200;

pub struct ContentGuard {
    guard: Guard,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    screenings: Vec<Screening>,
    /// Every request to a model repeats the conversation so far, and what it repeats is not news.
    in_requests: HashSet<(Action, &'static str, [u8; 32])>,
}

struct Callers(Caller);

impl Environment for Callers {
    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.0.var(name)
    }

    fn can_write(&self, path: &Path) -> bool {
        self.0.can_write(path)
    }
}

pub fn shared(state_dir: &Path) -> Arc<Shared> {
    // Without it, each classifier fails, and says which program is missing.
    let daemon = env::current_exe().unwrap_or_else(|_| "/belayd".into());
    let classifiers = Classifiers::new(daemon.with_file_name("belay-classifier"));
    Shared::new(state_dir.join("seal.key"), classifiers)
}

impl Engine {
    /// The guard that `invocation`'s profile asks for. It starts nothing until it is used.
    pub fn content(
        &self,
        request: &Request,
        invocation: &Invocation,
        workspace: &Path,
    ) -> Arc<ContentGuard> {
        let environment = || Callers(caller(request, invocation, workspace));
        Arc::new(ContentGuard {
            guard: (self.guards).guard(invocation.profile.content(), environment),
            seen: Mutex::default(),
        })
    }

    /// One event for each kind of thing that was done in a step.
    pub fn audit_content(&self, workspace: &Workspace, actor: Actor, step: &Step) {
        let mut kinds = HashSet::new();
        let screenings = step.end.iter().flat_map(|end| &end.effects.content);
        for screening in screenings.filter(|it| kinds.insert((&it.action, &it.cause))) {
            let name = format!("content_{}", screening.action);
            let mut event = workspace.event(actor, &name, &step.trace, &step.begin.step);
            event.outcome.clone_from(&screening.cause);
            self.audit_or_log(event, Some(workspace.dir.clone()));
        }
    }
}

impl ContentGuard {
    /// Whether a tool's result can come out other than it went in.
    pub fn is_screening(&self) -> bool {
        self.guard.is_screening()
    }

    /// Belay's own words to a model, sealed if the profile seals.
    pub fn tell(&self, text: &str) -> String {
        self.guard.tell(text)
    }

    /// For a result of several texts: each that was sanitised, or the notice that replaces them all.
    /// `source` tells the user whose result it was. With a classifier, this can block for a long time.
    pub fn screen_parts(
        &self,
        source: &str,
        parts: &[&str],
    ) -> Result<Vec<Option<String>>, String> {
        self.examine(source, parts).parts
    }

    /// What a model would get of a tool's result in a request, and why.
    pub fn try_on(&self, text: &str) -> (String, Outcome) {
        let stripped = self.guard.strip(text).map(|(kept, finding)| {
            self.seen.lock().add("", &finding);
            kept
        });
        let text = stripped.unwrap_or_else(|| text.into());
        let outcome = self.examine("", &[&text]);
        match outcome.screened() {
            Screened::Unchanged => (text, outcome),
            Screened::Sanitised(other) | Screened::Withheld(other) => (other, outcome),
        }
    }

    fn examine(&self, source: &str, parts: &[&str]) -> Outcome {
        let outcome = self.guard.screen(parts);
        for finding in &outcome.findings {
            self.seen.lock().add(source, finding);
        }
        outcome
    }

    fn found_in_request(&self, host: &str, findings: &[Finding]) {
        let mut seen = self.seen.lock();
        for finding in findings {
            if seen.in_requests.len() == MAX_REMEMBERED {
                seen.in_requests.clear();
            }
            if (seen.in_requests).insert((finding.action, finding.cause, finding.sha256)) {
                seen.add(&format!("a request to {host}"), finding);
            }
        }
    }

    /// What it has done since the last time, for a step's record.
    pub fn take(&self) -> Vec<Screening> {
        mem::take(&mut self.seen.lock().screenings)
    }
}

impl Seen {
    fn add(&mut self, source: &str, finding: &Finding) {
        let is_full = self.screenings.len() >= MAX_LISTED;
        let is_alike = |it: &&mut Screening| it.cause == finding.cause;
        match self.screenings.iter_mut().rfind(is_alike) {
            Some(alike) if is_full => alike.more += 1,
            _ => self.screenings.push(Screening {
                action: finding.action.name().into(),
                cause: finding.cause.into(),
                source: source[..source.floor_char_boundary(MAX_SOURCE)].into(),
                detail: finding.detail.clone(),
                sha256: hex::encode(finding.sha256),
                more: 0,
            }),
        }
    }
}
