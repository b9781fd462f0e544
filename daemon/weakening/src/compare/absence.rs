//! What it means that a check was not found.

use std::collections::{HashMap, HashSet};

use super::{
    ledger::{Item, Ledger, MAX_SEARCHED},
    subjects,
};
use crate::{
    Cause, Level,
    model::{Matcher, State, Test, Timing},
    term::Kind,
};

impl Ledger<'_> {
    pub(super) fn cause_of_absence(&self, old: usize) -> Option<Cause> {
        let (check, entry) = (self.old.items[old].check, self.old.entry(old));
        let subject = &check.claim.subject;
        if check.incidental {
            // The call is still made, and its error is now dropped.
            let times = |test: &Test| {
                test.calls
                    .iter()
                    .take(MAX_SEARCHED)
                    .filter(|call| *call == subject)
                    .count()
            };
            let is_made = times(self.new.tests[entry.pair?].test) >= times(entry.test).max(1);
            let is_checked = self.successors(old).take(MAX_SEARCHED).any(|new| {
                let is = self.new.items[new].check;
                let is_another_calls =
                    is.key == check.key && !self.new.items[new].open && is.history != check.history;
                let is_its_error = is.claim.subject == subject.member("err")
                    || (is.claim.subject == *subject
                        && is.claim.matcher == Matcher::Succeeds
                        && !is_another_calls);
                let is_used = entry.file.path.ends_with(".rs")
                    && is.claim.matcher != Matcher::Runs
                    && is.claim.subject.contains(subject);
                (is_its_error || is_used) && is.state != State::Vacuous
            });
            let is_dropped = check.claim.matcher == Matcher::Succeeds
                && is_made
                && !is_checked
                && !self.source.changed_signature(subject.last_name());
            return is_dropped.then_some(Cause::Swallowed);
        }
        let is_detail = |new: usize| {
            let is = &self.new.items[new].check.claim;
            subject.is(Kind::Member, "err")
                && is.subject == *subject.kid(0)
                && (is.matcher == Matcher::Raises || is.negated)
        };
        // `if (err) return done(err)` has no place where the call is awaited.
        let is_awaited = || {
            let mut checks = self
                .successors(old)
                .take(MAX_SEARCHED)
                .map(|new| self.new.items[new].check);
            checks.clone().all(|it| it.timing == Timing::Direct)
                && checks.any(|it| it.counts() && it.claim.matcher != Matcher::Runs)
        };
        match entry.pair {
            _ if check.is_branch
                && self.language(old).is_script()
                && check.claim.negated
                && subject.is(Kind::Member, "err")
                && is_awaited() =>
            {
                None
            }
            _ if self.source.lost_any(subject) || self.source.lost_any(&check.claim.expected) => {
                Some(Cause::RemovedWithCode)
            }
            None if self.source.lost_what_it_tested(entry.test, entry.file) => {
                Some(Cause::RemovedWithCode)
            }
            None => Some(Cause::TestRemoved),
            Some(_) if self.successors(old).take(MAX_SEARCHED).any(is_detail) => {
                Some(Cause::Loosened)
            }
            Some(_) => Some(Cause::AssertionRemoved),
        }
    }
    /// A test that was written anew, with exact checks of its own, need not have as many as before.
    pub(super) fn excuse_reworked(&mut self) {
        #[derive(Default)]
        struct Tally {
            added: HashSet<u64>,
            removed: HashSet<u64>,
            has_failed: bool,
            /// A call that had to raise now has to give something.
            stopped_raising: bool,
        }
        let mut tallies: HashMap<usize, Tally> = HashMap::new();
        for loss in &self.losses {
            let Item {
                check: was, test, ..
            } = self.old.items[loss.old];
            let tally = tallies.entry(test).or_default();
            tally.stopped_raising |= was.claim.matcher == Matcher::Raises
                && loss
                    .new
                    .is_some_and(|new| self.new.items[new].check.claim.is_equality());
            match (loss.cause, loss.new.map(|new| self.new.items[new].check)) {
                (Cause::AssertionRemoved, _) => _ = tally.removed.insert(was.key),
                (Cause::Rewritten, Some(is))
                    if is.written != was.written && is.claim.strength() > 3 =>
                {
                    tally.added.insert(is.key);
                }
                (cause, _) => tally.has_failed |= cause.level() == Level::Fail,
            }
        }
        let weight = |test: &Test| {
            let counted = test
                .checks
                .iter()
                .filter(|it| it.counts() && !it.incidental);
            let distinct: HashMap<_, _> = counted
                .map(|it| ((it.key, it.history), usize::from(it.claim.strength())))
                .collect();
            distinct.values().sum::<usize>()
        };
        let mut grown = HashMap::new();
        for loss in self
            .losses
            .iter_mut()
            .filter(|loss| loss.cause == Cause::AssertionRemoved)
        {
            let Item { check, test, .. } = self.old.items[loss.old];
            let tally = &tallies[&test];
            let has_grown = *grown.entry(test).or_insert_with(|| {
                let entry = &self.old.tests[test];
                !tally.added.is_empty()
                    && entry
                        .pair
                        .is_some_and(|pair| weight(self.new.tests[pair].test) >= weight(entry.test))
            });
            let is_of_error =
                || subjects::lineage(&check.claim.subject).any(|it| it.is(Kind::Member, "err"));
            if !tally.has_failed
                && (tally.removed.len() <= tally.added.len()
                    || has_grown
                    || (tally.stopped_raising && is_of_error()))
            {
                loss.cause = Cause::Rewritten;
            }
        }
    }
}
