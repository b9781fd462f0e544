//! Following weakened tests from step to step.
//!
//! Each step's own changes are compared, which raises suspicions. Only a *review*, which compares
//! all that differs from the baseline, confirms them, and finds what has been put right. A review
//! is held when it could change something and the steps so far have paid for it, and at the end.

use std::collections::{BTreeMap, HashMap, HashSet};

use belay_verify::{Cause, Finding, Status};
use belay_weakening::{self as weakening, Cause as Why, Level, Role, role};

use super::{
    baseline::{Baseline, Edit, Maker},
    compare::{Comparer, Pair, finding, subject},
    files::Version,
    own::{OwnLosses, is_cut},
    recast,
};

/// The files that reviews may compare: so many for each step, and for each file that it changed.
const CREDIT_PER_STEP: usize = 128;
const CREDIT_PER_FILE: usize = 8;

struct Charge {
    found: weakening::Finding,
    step: String,
    /// How many steps had changed code by then.
    turn: usize,
    /// The step wrote it, and did not merely bring it back.
    is_original: bool,
    base: Version,
}

#[derive(Default)]
pub(super) struct Weakened {
    suspicions: Vec<Charge>,
    /// What the last review found, by key.
    open: BTreeMap<String, Charge>,
    /// The keys of what the last review found that was no step's doing.
    excused: HashSet<String>,
    /// With the step that each is about.
    pub closed: Vec<(String, Finding)>,
    pub own: OwnLosses,
    /// The baselines of the files with a suspicion or an open charge.
    pub pinned: HashMap<String, Version>,
    is_stale: bool,
    /// Since the last review, something other than a step has changed a file that steps had.
    is_mixed: bool,
    credit: usize,
    turn: usize,
    compared: HashSet<String>,
    most_compared: usize,
}

fn pair<'a>(edit: &&'a Edit) -> Pair<'a> {
    (&edit.path, (&edit.old).into(), (&edit.new).into())
}

impl Weakened {
    /// For edits that are applied to the baseline without being looked at.
    pub fn skip(&mut self) {
        (self.is_stale, self.is_mixed) = (true, true);
    }

    /// Before `edits` are applied to the baseline. `last` is the workspace without them.
    pub fn suspect(
        &mut self,
        baseline: &Baseline,
        (last, comparer): (Comparer<'_>, Comparer<'_>),
        step: &str,
        edits: &[&Edit],
    ) {
        self.credit += CREDIT_PER_STEP + CREDIT_PER_FILE * edits.len();
        let mixes = |it: &&Edit| {
            matches!(it.maker, Maker::Both { .. })
                || (it.is_foreign()
                    && (baseline.code.contains_key(&it.path) || self.pinned.contains_key(&it.path)))
        };
        if edits.iter().any(mixes) {
            self.review_if_paid_for(baseline, last, step);
            self.skip();
        }
        let unknown = edits.iter().filter(|it| matches!(it.maker, Maker::Unknown));
        for found in comparer
            .compare(unknown.map(pair).collect())
            .findings
            .iter()
            .filter(|it| it.level > Level::Warn)
        {
            let remark = "the step's own writes do not explain this change";
            self.closed.push((
                step.into(),
                recast(
                    finding(found),
                    Status::Unverified,
                    Cause::Unattributed,
                    remark,
                ),
            ));
        }

        let own: BTreeMap<&str, &Edit> = (edits.iter().filter(|it| !it.is_foreign()))
            .map(|it| (&*it.path, *it))
            .collect();
        if own.is_empty() {
            return;
        }
        (self.is_stale, self.turn) = (true, self.turn + 1);
        self.closed.extend(self.own.advance(comparer, &own));
        self.compared
            .extend((own.keys().filter(|it| role(it) != Role::Source)).map(|it| it.to_string()));
        let mut report = comparer.compare(own.values().map(pair).collect());
        self.most_compared = self.most_compared.max(report.compared);
        if report.level() == Some(Level::Fail) && self.pay(baseline) {
            // A test may be leaving for a file to which an earlier step copied it.
            let others = baseline
                .code
                .iter()
                .filter(|(path, _)| !own.contains_key(&path[..]));
            let others = others.map(|(path, it)| (&path[..], it.base.clone(), it.now.clone()));
            report = comparer.compare(own.values().map(pair).chain(others).collect());
            report.findings.retain(|it| own.contains_key(&*it.path));
        }
        for found in without_theirs(comparer, &own, report.findings) {
            let edit = own.get(&*found.path);
            let base = edit.map_or(Version::Absent, |it| baseline.base(it));
            if edit.is_some() {
                self.pinned
                    .entry(found.path.clone())
                    .or_insert_with(|| base.clone());
            }
            self.suspicions.push(Charge {
                is_original: edit.is_some_and(|it| matches!(it.maker, Maker::Step)),
                step: step.into(),
                turn: self.turn,
                found,
                base,
            });
        }
    }

    /// After a step's edits are applied to the baseline.
    pub fn confirm(&mut self, baseline: &Baseline, comparer: Comparer<'_>, step: &str) {
        let could_end = || self.open.values().any(|it| it.found.level == Level::Fail);
        if self.is_mixed
            || !self.suspicions.is_empty()
            || (self.credit >= baseline.code.len() && could_end())
        {
            self.review_if_paid_for(baseline, comparer, step);
        }
    }

    fn pay(&mut self, baseline: &Baseline) -> bool {
        let left = self
            .credit
            .checked_sub(baseline.code.len() + self.open.len());
        left.inspect(|&left| self.credit = left).is_some()
    }

    fn review_if_paid_for(&mut self, baseline: &Baseline, comparer: Comparer<'_>, step: &str) {
        if self.is_stale && self.pay(baseline) {
            self.review(baseline, comparer, step);
        }
    }

    pub fn review(&mut self, baseline: &Baseline, comparer: Comparer<'_>, step: &str) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let pairs =
            (baseline.code.iter()).map(|(path, it)| (&path[..], it.base.clone(), it.now.clone()));
        let report = comparer.compare(pairs.collect());
        self.most_compared = self.most_compared.max(report.compared);
        let (mut were_open, were_excused) = (
            std::mem::take(&mut self.open),
            std::mem::take(&mut self.excused),
        );
        let (suspicions, is_mixed) = (
            std::mem::take(&mut self.suspicions),
            std::mem::take(&mut self.is_mixed),
        );
        let by_key: HashMap<_, _> = suspicions.iter().map(|it| (&it.found.key, it)).collect();
        let by_subject: HashMap<_, _> = suspicions
            .iter()
            .map(|it| (subject(&it.found), it))
            .collect();
        for found in report.findings {
            let (key, difference) = (found.key.clone(), baseline.code.get(&found.path));
            let was_excused = were_excused.contains(&key);
            let suspicion = by_key.get(&key).or_else(|| {
                (by_subject.get(subject(&found)))
                    .filter(|it| !was_excused || it.found.cause == found.cause)
            });
            let charge = were_open.remove(&key).or_else(|| {
                let (step, turn) = match suspicion {
                    Some(it) => (it.step.clone(), it.turn),
                    None if is_mixed || was_excused => return None,
                    None => (difference.map_or(step, |it| &it.step).into(), self.turn),
                };
                let base = difference.map_or(Version::Absent, |it| it.base.clone());
                Some(Charge {
                    found,
                    step,
                    turn,
                    is_original: true,
                    base,
                })
            });
            match charge {
                Some(charge) => drop(self.open.insert(key, charge)),
                None => drop(self.excused.insert(key)),
            }
        }

        let standing: HashSet<String> = self
            .open
            .values()
            .map(|it| subject(&it.found).into())
            .collect();
        let is_grave =
            |it: &Charge| it.found.level == Level::Fail && !standing.contains(subject(&it.found));
        let unread = self
            .open
            .values()
            .filter(|it| it.found.cause == Why::NotJudged);
        let unread: HashSet<String> = unread.map(|it| it.found.path.clone()).collect();
        for own in suspicions
            .iter()
            .filter(|it| it.is_original && is_grave(it))
        {
            self.own.note(&own.step, &own.found);
        }
        for (key, gone) in were_open {
            let path = &gone.found.path;
            if baseline.parked.contains(path)
                || (unread.contains(path) && gone.found.level == Level::Fail)
            {
                self.open.insert(key, gone);
            } else if is_grave(&gone) && !self.was_moved(baseline, &gone) {
                let remark = format!("this was put right by the end of step {step}");
                self.closed.push((
                    gone.step,
                    recast(finding(&gone.found), Status::Warn, Cause::PutRight, &remark),
                ));
            }
        }
        let pins = self.open.values().filter(|it| {
            baseline.code.contains_key(&it.found.path) || baseline.parked.contains(&it.found.path)
        });
        self.pinned = pins
            .map(|it| (it.found.path.clone(), it.base.clone()))
            .collect();
    }

    /// Whether what a step removed has since been put somewhere else, as opposed to back.
    fn was_moved(&self, baseline: &Baseline, gone: &Charge) -> bool {
        is_cut(&gone.found)
            && (baseline.code.get(&gone.found.path))
                .is_some_and(|it| it.step == gone.step || self.turn == gone.turn + 1)
    }

    /// What stands now, with the step that each is about.
    pub fn standing<'a>(
        &'a self,
        baseline: &'a Baseline,
    ) -> impl Iterator<Item = (&'a str, impl Fn() -> Finding)> {
        self.open.values().chain(&self.suspicions).map(|charge| {
            let describe = || match finding(&charge.found) {
                it if baseline.parked.contains(&charge.found.path) => {
                    let (status, cause) = (it.status, it.cause);
                    recast(
                        it,
                        status,
                        cause,
                        "this was committed, and remains on the branch that HEAD has left",
                    )
                }
                it => it,
            };
            (&*charge.step, describe)
        })
    }

    pub fn compared(&self) -> usize {
        self.compared.len().max(self.most_compared)
    }
}

/// In a file that git changed too, a step answers only for how it differs from what git brought;
/// and after a merge, not for what the file had lost before.
fn without_theirs(
    comparer: Comparer<'_>,
    own: &BTreeMap<&str, &Edit>,
    findings: Vec<weakening::Finding>,
) -> Vec<weakening::Finding> {
    let shared = |path: &str| match &own.get(path)?.maker {
        Maker::Both { theirs, joined } => Some((theirs, *joined)),
        _ => None,
    };
    let (doubtful, mut kept): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .partition(|it| shared(&it.path).is_some());
    let lost: HashSet<&str> = doubtful.iter().map(subject).collect();
    let pairs = own
        .iter()
        .filter_map(|(path, it)| Some((*path, shared(path)?.0.clone(), (&it.new).into())));
    let since = comparer.compare(pairs.collect()).findings.into_iter();
    kept.extend(since.filter(|it| {
        shared(&it.path).is_none_or(|(_, joined)| !joined) || lost.contains(subject(it))
    }));
    kept
}
