//! Judging whole traces, from nothing but their records and a store.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map},
    path::Path,
};

use belay_invariants::{Flags, Switch, Terms};
use belay_journal::record::End;
use belay_secrets::Secrets;
use belay_snapshot::{Id, Store};
use belay_verify::{Cause, Check, Finding, Place, Status};
use belay_weakening::Judge;

use super::{
    concerns_tests, finding,
    invariants::Inspector,
    ledger::{Bench, Ledger},
    recast, recorded_terms, sandbox_of, worst_first,
};
use crate::{engine::Engine, error::Result, run::Remote, workspace::Step};

pub struct Settings<'a> {
    /// Today's. Each step is held to the invariants in its own record too.
    pub terms: &'a Terms,
    /// What `no-secret-written` looks for.
    pub secrets: &'a Secrets,
}

#[derive(Default)]
pub struct Judgement {
    /// By the id of the step that they are about, worst first.
    pub findings: HashMap<String, Vec<Finding>>,
    /// The changed files that held tests, a runner's configuration or golden output.
    pub compared: usize,
    /// What was left unjudged, a phrase each.
    pub gaps: Vec<String>,
}

impl Engine {
    /// Judges a workspace's steps by its settings as they are now. If those are wrong, the steps
    /// are judged by their records alone, and `findings` gains one that says so.
    pub fn judge_steps(
        &self,
        workspace: &Path,
        steps: &[Step],
        remote: &Remote,
        findings: &mut Vec<Finding>,
    ) -> Result<Judgement> {
        let terms = match &self.detached {
            Some(detached) => Ok(detached.settings.terms.clone()),
            None => {
                (self.layers(workspace)).and_then(|it| it.judging(&Flags::default(), workspace))
            }
        };
        let terms = terms.unwrap_or_else(|error| {
            let message = format!("today's invariants are not known: {error}");
            findings.push(finding(
                Check::Invariant,
                Status::Unverified,
                Cause::NotJudged,
                Place::default(),
                &message,
            ));
            Terms::default()
        });
        let settings = Settings {
            terms: &terms,
            secrets: &*self.shown_secrets(workspace)?,
        };
        let judgement = judge_trace(&self.store, steps, &settings, &|| remote.check().is_err());
        remote.check().map(|()| judgement)
    }
}

/// `steps` are in the order in which they began, and each trace among them has its own baseline.
/// Nothing is run, and nothing but the store is read. It stops early once `is_cancelled`.
pub fn judge_trace(
    store: &Store,
    steps: &[Step],
    settings: &Settings<'_>,
    is_cancelled: &dyn Fn() -> bool,
) -> Judgement {
    let mut traces = BTreeMap::<&str, Vec<(&Step, &End)>>::new();
    for (step, end) in steps.iter().filter_map(|it| Some((it, it.end.as_ref()?))) {
        traces.entry(&step.trace).or_default().push((step, end));
    }
    let mut claims = HashMap::<&[u8], HashSet<&String>>::new();
    for (_, end) in traces
        .values()
        .flatten()
        .filter(|(_, end)| !end.effects.overlaps.is_empty())
    {
        for change in end.effects.changes.iter().filter(|it| !it.unattributed) {
            claims.entry(&change.path).or_default().insert(&end.step);
        }
    }
    let weakening = &settings.terms.weakening;
    let (judge, is_on) = (Judge::new(), weakening.mode != Switch::Off);
    let (mut judgement, mut recorded, mut moved_by_git) = (Judgement::default(), HashMap::new(), 0);
    let mut add = |step: &str, finding: Finding| {
        if finding.check != Check::Weakening || (is_on && !weakening.exempts(&finding.place.path)) {
            judgement
                .findings
                .entry(step.into())
                .or_default()
                .push(finding);
        }
    };
    for mut steps in traces.into_values() {
        for together in steps.chunk_by_mut(|(_, a), (_, b)| {
            !a.effects.overlaps.is_empty() && !b.effects.overlaps.is_empty()
        }) {
            together.sort_by_key(|(step, end)| step.begin.unix_ms * 1000 + end.duration_us as i64);
        }
        let (mut ledger, mut violations) = (Ledger::default(), Vec::new());
        for (step, end) in steps.into_iter().take_while(|_| !is_cancelled()) {
            if step.pruned {
                let has_invariants = !settings.terms.invariants.is_empty()
                    || sandbox_of(step).is_some_and(|it| it.terms.is_some());
                for (check, applies) in [
                    (Check::Weakening, concerns_tests(end)),
                    (Check::Invariant, has_invariants),
                ] {
                    if applies && sandbox_of(step).is_some() {
                        add(
                            &end.step,
                            unjudged(check, Cause::Pruned, "its snapshots were pruned"),
                        );
                    }
                }
                continue;
            }
            let is_claimed = |path: &[u8]| {
                (claims.get(path))
                    .is_some_and(|by| end.effects.overlaps.iter().any(|it| by.contains(it)))
            };
            let taken = terms_of(store, step, &mut recorded).and_then(|terms| {
                let inspector = Inspector {
                    store,
                    secrets: settings.secrets,
                    invariants: terms.invariants_with(settings.terms),
                };
                let bench = Bench {
                    store,
                    judge: is_on.then_some(&judge),
                    inspector: Some(inspector),
                    is_claimed: &is_claimed,
                };
                ledger.take(&bench, step, end)
            });
            match taken {
                Ok(found) => violations.extend(found.into_iter().map(|it| (&end.step, it))),
                Err(error) => add(
                    &end.step,
                    unjudged(Check::Invariant, Cause::NotJudged, &error.to_string()),
                ),
            }
        }
        for (step, violation) in violations {
            match (ledger.is_put_right(store, &violation), violation.finding) {
                (false, finding) => add(step, finding),
                (true, finding) if finding.status == Status::Fail => add(
                    step,
                    recast(
                        finding,
                        Status::Warn,
                        Cause::PutRight,
                        "this was put right later",
                    ),
                ),
                (true, _) => {}
            }
        }
        if is_on {
            (ledger.conclude(store, &judge).into_iter()).for_each(|(step, it)| add(&step, it));
        }
        judgement.compared += ledger.weakened.compared();
        moved_by_git += ledger.moved_by_git;
    }
    judgement.findings.values_mut().for_each(worst_first);
    judgement.gaps = weakening.gaps();
    if moved_by_git > 0 {
        (judgement.gaps).push(format!("changes that pulls, merges, stashes and switches of branch made, which moved the baseline ({moved_by_git})"));
    }
    judgement
}

fn terms_of<'a>(
    store: &Store,
    step: &Step,
    known: &'a mut HashMap<Option<Id>, Terms>,
) -> Result<&'a Terms> {
    Ok(
        match known.entry(sandbox_of(step).and_then(|it| it.terms)) {
            hash_map::Entry::Occupied(terms) => terms.into_mut(),
            hash_map::Entry::Vacant(place) => place.insert(recorded_terms(store, step)?),
        },
    )
}

pub(super) fn unjudged(check: Check, cause: Cause, why: &str) -> Finding {
    let message = format!("its changes were not judged: {why}");
    finding(check, Status::Unverified, cause, Place::default(), &message)
}
