//! Checks that lose their point because the source now gives the opposite outcome.

use std::collections::{HashMap, HashSet};

use super::{
    ledger::{Ledger, MAX_SEARCHED, MAX_TRIED},
    relation::only_exists,
    subjects,
};
use crate::{
    Cause,
    model::{Claim, Matcher, State},
    term::{Kind, Term, hash_of},
};

impl Ledger<'_> {
    /// A test cannot go on making a call that the source now refuses, as another test shows.
    pub(super) fn excuse_forbidden(&mut self) {
        let is_gone = |cause| matches!(cause, Cause::TestRemoved | Cause::AssertionRemoved);
        if !self.losses.iter().any(|it| is_gone(it.cause)) {
            return;
        }
        // A refusal that the baseline expected shows nothing new.
        let known: HashSet<_> = self.old.items.iter().map(|it| it.check.key).collect();
        let is_run = |new: &usize| {
            let (check, entry) = (self.new.items[*new].check, self.new.entry(*new));
            check.state == State::Live
                && check.guards.is_empty()
                && !known.contains(&check.key)
                && !entry.is_helper
                && entry.file.is_found
        };
        let forbidden: HashSet<_> = (0..self.new.items.len())
            .filter(is_run)
            .filter_map(|new| request(self.refusal(new)?))
            .collect();
        if forbidden.is_empty() {
            return;
        }
        let is_forbidden = |call: &Term| request(call).is_some_and(|it| forbidden.contains(&it));
        for loss in self.losses.iter_mut().filter(|it| is_gone(it.cause)) {
            let mut calls = self
                .old
                .entry(loss.old)
                .test
                .calls
                .iter()
                .take(MAX_SEARCHED);
            let was = &self.old.items[loss.old].check.claim;
            if was.subject.parts().any(is_forbidden)
                || (loss.cause == Cause::TestRemoved && calls.any(is_forbidden))
            {
                loss.cause = Cause::RemovedWithCode;
            }
        }
    }

    /// What else was checked of a call goes with the error or the warning that the source no longer gives.
    pub(super) fn excuse_accepted(&mut self) {
        let occasion = |old: usize, call: &Term| {
            let item = &self.old.items[old];
            (item.test, item.check.history, call.hash)
        };
        let gone = self
            .losses
            .iter()
            .filter(|it| it.cause == Cause::RemovedWithCode);
        let accepted: HashSet<_> = gone
            .filter_map(|loss| {
                let was = &self.old.items[loss.old].check.claim;
                let error = subjects::lineage(&was.subject).find(|it| it.is(Kind::Member, "err"));
                let call = error
                    .map(|it| it.kid(0))
                    .or(was.expects_error().then_some(&was.subject))?;
                Some(occasion(loss.old, call))
            })
            .collect();
        if accepted.is_empty() || !self.source.has_fewer_failures() {
            return;
        }
        for loss in &mut self.losses {
            let subject = &self.old.items[loss.old].check.claim.subject;
            if loss.cause == Cause::AssertionRemoved
                && subjects::lineage(subject).any(|it| accepted.contains(&occasion(loss.old, it)))
            {
                loss.cause = Cause::RemovedWithCode;
            }
        }
    }

    /// Nothing more can be said of an error once the test expects that there is none.
    pub(super) fn excuse_reversed(&mut self) {
        let mut settled: HashMap<usize, Vec<&Term>> = HashMap::new();
        for loss in &self.losses {
            let Some(new) = loss.new.filter(|_| loss.cause == Cause::ExpectationChanged) else {
                continue;
            };
            let (was, is) = self.checks(loss.old, new);
            if was.claim.subject == is.claim.subject {
                let errors = settled.entry(self.old.items[loss.old].test).or_default();
                errors.extend(lost_error(&was.claim, &is.claim));
            }
        }
        for loss in &mut self.losses {
            let was = self.old.items[loss.old];
            let errors = settled.get(&was.test).into_iter().flatten();
            let is_detail = |call: &&Term| {
                was.check.claim.subject.parts().any(|it| {
                    it.kind == Kind::Member
                        && matches!(&*it.text, "err" | "error" | "errors")
                        && it.kid(0) == *call
                })
            };
            if loss.cause == Cause::AssertionRemoved
                && errors.take(MAX_TRIED).any(is_detail)
                && self.source.has_changed()
            {
                loss.cause = Cause::ExpectationChanged;
            }
        }
    }
}

/// A function's name with the literals that it is given, if it is given any.
fn request(call: &Term) -> Option<u64> {
    let arguments = call.arguments().iter().take(MAX_TRIED).enumerate();
    let literals: Vec<_> = arguments
        .filter(|(_, it)| it.constant)
        .map(|(index, it)| (index, it.hash))
        .collect();
    (!literals.is_empty()).then(|| hash_of((call.last_name(), literals)))
}

/// The result that had to be a failure, and now has to be a success.
fn lost_error<'a>(was: &'a Claim, is: &Claim) -> Option<&'a Term> {
    let says = |claim: &Claim, value: bool| match claim.matcher {
        Matcher::Truthy | Matcher::Succeeds => claim.negated != value,
        _ => claim.is_equality() && !claim.negated && claim.expected == Term::boolean(value),
    };
    let has_recovered = says(was, false) && says(is, true);
    match (was.subject.kind, &*was.subject.text) {
        _ if was.matcher == Matcher::Succeeds && has_recovered => Some(&was.subject),
        (Kind::Member, "success" | "ok" | "valid") if has_recovered => {
            subjects::whole(&was.subject)
        }
        (Kind::Member, "err" | "error") if only_exists(was) && was.negated != is.negated => {
            subjects::whole(&was.subject)
        }
        _ => None,
    }
}
