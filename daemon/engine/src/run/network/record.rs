//! The proxy's report, as part of a step's record.

use belay_egress::{Destination, Kind, Refusal, Report};
use belay_journal::{
    Raw,
    record::{self, Denial, Effects, Ending, ModelCall},
};
use belay_snapshot::Store;

use crate::{
    engine::{Actor, Engine},
    error::Result,
    workspace::{Step, Workspace},
};

/// The report has the others.
const MAX_DENIALS: usize = 100;
const MAX_FAILURES: usize = 5;

/// What a sandbox did on the network in some stretch of time.
#[derive(Default)]
pub struct Traffic {
    pub(super) report: Report,
    pub(super) model_calls: Vec<ModelCall>,
    /// The budgets'.
    pub(super) denials: Vec<Denial>,
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        self.report == Report::default() && self.model_calls.is_empty() && self.denials.is_empty()
    }

    /// The destinations at which something was refused.
    pub fn refused(&self) -> impl Iterator<Item = Raw> {
        let refused = (self.report.destinations.iter()).filter(|it| !it.refusals.is_empty());
        refused.map(|it| Raw::from_os(it.target()))
    }

    pub fn absorb(&mut self, later: Self) {
        self.report.absorb(later.report);
        self.model_calls.extend(later.model_calls);
        for new in later.denials {
            if !(self.denials.iter()).any(|it| it.target == new.target && it.remedy == new.remedy) {
                self.denials.push(new);
            }
        }
    }

    pub fn record(self, store: &Store, effects: &mut Effects) -> Result<()> {
        let mut report = self.report;
        effects.model_calls = self.model_calls;
        effects.denials.extend(self.denials);
        drop_first_tries(&mut report);
        if report.destinations.is_empty() && report.omitted == 0 {
            return Ok(());
        }
        let (mut denials, mut failures) = (Vec::<Denial>::new(), Vec::new());
        for destination in &report.destinations {
            let (target, first) = (destination.target(), denials.len());
            for refusal in destination.refusals.iter().map(|it| &it.refusal) {
                let remedy = remedy(refusal);
                let is_new = denials[first..].iter().all(|it| it.remedy != remedy);
                match refusal.kind {
                    // Whoever inspects records its own refusals.
                    Kind::Closed | Kind::Inspector => {}
                    kind if kind.is_failure() => failures.push(remedy),
                    _ if is_new && denials.len() < MAX_DENIALS => denials.push(Denial {
                        kind: "network".into(),
                        target: Raw::from_os(&target),
                        remedy,
                        routine: false,
                    }),
                    _ => {}
                }
            }
        }
        effects.denials.extend(denials);
        effects
            .notes
            .extend(failures.into_iter().take(MAX_FAILURES));
        if report.omitted > 0 {
            let count = report.omitted;
            let note = format!("{count} of its connections and requests are not listed");
            effects.notes.push(note);
        }
        let json = serde_json::to_vec(&report).expect("a report has only text and numbers");
        effects.network = Some(record::Network {
            report: store.put(&json)?,
            reached: report.omitted > 0 || report.destinations.iter().any(Destination::was_reached),
        });
        Ok(())
    }
}

impl Engine {
    /// One event for a step, however much was refused, and without saying what.
    pub(in crate::run) fn audit_refusals(&self, actor: Actor, workspace: &Workspace, step: &Step) {
        let mut denials = step.end.iter().flat_map(|end| &end.effects.denials);
        if !denials.any(|it| it.kind == "network" && !it.routine) {
            return;
        }
        let event = workspace.event(actor, "network_refused", &step.trace, &step.begin.step);
        // The step is on record already, and its client must still learn how it ended.
        self.audit_or_log(event, Some(workspace.dir.clone()));
    }
}

/// A client tries both addresses of `localhost`, and the one that was no use is not worth a word.
fn drop_first_tries(report: &mut Report) {
    let is_local = |it: &Destination| matches!(&*it.host, "127.0.0.1" | "::1");
    let was_used = |it: &Destination| it.was_reached() || it.inspected;
    let used = report
        .destinations
        .iter()
        .filter(|it| is_local(it) && was_used(it));
    let ports: Vec<_> = used.map(|it| it.port).collect();
    (report.destinations).retain(|it| !is_local(it) || was_used(it) || !ports.contains(&it.port));
}

fn remedy(refusal: &Refusal) -> String {
    match (refusal.kind, &refusal.remedy) {
        (Kind::NotGranted, Some(remedy)) => remedy.clone(),
        (_, Some(remedy)) => format!("{}; {remedy}", refusal.reason),
        (_, None) => refusal.reason.clone(),
    }
}

/// `None` if the proxy saw nothing of the step, or its report was pruned or purged.
pub fn load_report(store: &Store, step: &Step) -> Result<Option<Report>> {
    let network = step
        .end
        .as_ref()
        .and_then(|end| end.effects.network.as_ref());
    let Some(id) = (network.map(|it| it.report)).filter(|id| !step.pruned && !store.is_purged(*id))
    else {
        return Ok(None);
    };
    let parsed = serde_json::from_slice(&store.get(id)?);
    Ok(parsed.map_err(|_| belay_snapshot::Error::Corrupt(id))?)
}

/// Whether a step reached a server, or may have before a crash took its report.
pub fn was_in_touch(step: &Step) -> bool {
    let (Some(run), Some(end)) = (step.begin.action.sandbox(), &step.end) else {
        return false;
    };
    let unseen = run.online && end.ending == Ending::Interrupted && end.effects.usage.is_none();
    end.effects.network.as_ref().map_or(unseen, |it| it.reached)
}
