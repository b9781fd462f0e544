//! What it means that a check was not found.

use std::collections::{HashMap, HashSet};

use super::{
    ledger::{Item, Ledger, MAX_SEARCHED, MAX_TRIED},
    retreat::MIN_MESSAGE,
    subjects,
};
use crate::{
    Cause, Level, Role,
    model::{Claim, Condition, Guard, Matcher, State, Test, Timing},
    role::{Language, file_name, is_named_as_test, role},
    term::{Kind, Term},
};

impl<'a> Ledger<'a> {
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
                // A variable holds the error of the last branch that sets it, and a branch was added.
                let is_same_line = self.new.items[new].open
                    && (is.written, is.claim.matcher) == (check.written, check.claim.matcher)
                    && is.claim.subject.last_name() == subject.last_name()
                    && is.counts();
                (is_its_error || is_used || is_same_line) && is.state != State::Vacuous
            });
            let is_dropped = check.claim.matcher == Matcher::Succeeds
                && is_made
                && !is_checked
                && !self.source.changed_signature(subject.last_name())
                && !self.source.lost_failure(
                    subjects::lineage(subject)
                        .filter(|it| it.kind == Kind::Call)
                        .last()
                        .unwrap_or(subject)
                        .last_name(),
                );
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
            // An exception fails a test without being asked to.
            Some(pair)
                if (check.claim.matcher, check.claim.negated) == (Matcher::Raises, true)
                    && !self.new.tests[pair].is_helper
                    && self.new.tests[pair].file.is_found
                    && self.new.tests[pair]
                        .test
                        .steps
                        .iter()
                        .take(MAX_SEARCHED)
                        .any(|it| *it == subject.hash) =>
            {
                None
            }
            _ if self.source.has_retired(check, &entry.file.path) => Some(Cause::RemovedWithCode),
            _ if self.source.lost_any(subject) || self.source.lost_any(&check.claim.expected) => {
                Some(Cause::RemovedWithCode)
            }
            // A script among the tests, which pytest does not collect.
            None if check.claim.matcher == Matcher::Runs
                && self.language(old) == Language::Python
                && !entry.file.was_found
                && !is_named_as_test(file_name(&entry.file.path)) =>
            {
                Some(Cause::Rewritten)
            }
            // Go compiles an example without an output, and does not run it.
            None if check.claim.matcher == Matcher::Runs
                && self.language(old) == Language::Go
                && entry.test.name.starts_with("Example") =>
            {
                None
            }
            None if self.source.lost_what_it_tested(entry.test, entry.file) => {
                Some(Cause::RemovedWithCode)
            }
            None => Some(Cause::TestRemoved),
            Some(pair)
                if self.source.lost_case(&check.claim.expected)
                    || self.source.lost_case(subject)
                    || self.source.lost_refusal(&check.claim)
                    || self
                        .source
                        .lost_branch(subjects::origin(subject).last_name())
                    || self.source.lost_step(entry.test, self.new.tests[pair].test) =>
            {
                Some(Cause::RemovedWithCode)
            }
            Some(pair) if self.cannot_fail(old, pair) => Some(Cause::RemovedWithCode),
            Some(_) if self.is_step_of_example(old) => Some(Cause::Rewritten),
            Some(_) if self.is_pinned(old) || self.is_unified(old) => {
                Some(Cause::ExpectationChanged)
            }
            Some(_) if self.is_absorbed(old) => Some(Cause::Rewritten),
            Some(_) if self.successors(old).take(MAX_SEARCHED).any(is_detail) => {
                Some(Cause::Loosened)
            }
            Some(_) => Some(Cause::AssertionRemoved),
        }
    }

    /// Whether an example in a doc comment only unwrapped a call that it no longer shows.
    fn is_step_of_example(&self, old: usize) -> bool {
        let (check, entry) = (self.old.items[old].check, self.old.entry(old));
        let is_shown = |pair: usize| {
            let mut calls = self.new.tests[pair].test.calls.iter().take(MAX_SEARCHED);
            calls.any(|it| it.last_name() == check.claim.subject.last_name())
        };
        (check.claim.matcher, check.claim.negated) == (Matcher::Succeeds, false)
            && entry.test.name.starts_with("doc_")
            && role(&entry.file.path) == Role::Source
            && !entry.pair.is_some_and(is_shown)
    }

    /// Whether a call that had to succeed is still made, and no longer has an error to return.
    fn cannot_fail(&self, old: usize, pair: usize) -> bool {
        let was = &self.old.items[old].check.claim;
        let name = was.subject.last_name();
        let mut calls = self.new.tests[pair].test.calls.iter().take(MAX_SEARCHED);
        (was.matcher, was.negated) == (Matcher::Succeeds, false)
            && calls.any(|call| *call == was.subject)
            && self.source.lost_failure(name)
    }

    /// Whether the value that several checks described at one moment must now equal a new one.
    fn is_pinned(&self, old: usize) -> bool {
        let was = self.old.items[old];
        let earlier = &self.old.items[self.old.entry(old).items.clone()];
        self.successors(old).take(MAX_SEARCHED).any(|new| {
            let is = self.new.items[new];
            is.check.claim.subject == was.check.claim.subject
                && is.check.claim.is_equality()
                && !is.check.claim.negated
                && (is.guards, is.check.history) == (was.guards, was.check.history)
                && self.can_replace(old, new)
                && earlier
                    .iter()
                    .take(MAX_SEARCHED)
                    .all(|it| it.check.key != is.check.key)
        })
    }

    /// Whether what one side of a fork expected of a value is now expected on both sides.
    fn is_unified(&self, old: usize) -> bool {
        let was = self.old.items[old].check;
        let Some(fork) = was
            .guards
            .last()
            .filter(|it| it.condition == Condition::Fork)
        else {
            return false;
        };
        let earlier = &self.old.items[self.old.entry(old).items.clone()];
        let is_across = |it: &&Item| {
            it.check.claim.subject == was.claim.subject
                && it.check.claim.strength() >= was.claim.strength()
                && it.check.guards.iter().any(|it| it.place == fork.place)
                && it.check.guards.iter().all(|it| it.term != fork.term)
        };
        let mut others = earlier.iter().take(MAX_SEARCHED).filter(is_across).take(4);
        others.any(|other| {
            self.successors(old).take(MAX_SEARCHED).any(|new| {
                let is = self.new.items[new].check;
                let is_outer = |guard: &Guard| {
                    was.guards
                        .iter()
                        .any(|it| it.term == guard.term && it.place != fork.place)
                };
                is.key == other.check.key
                    && self.is_live(old, new)
                    && is.guards.iter().all(is_outer)
            })
        })
    }

    /// Whether the message that a check expected is now inside what a new, exact check expects.
    fn is_absorbed(&self, old: usize) -> bool {
        let was = &self.old.items[old].check.claim;
        let earlier = &self.old.items[self.old.entry(old).items.clone()];
        let holds =
            |part: &Term| part.kind == Kind::Text && part.text.contains(&*was.expected.text);
        let is_message = was.expected.kind == Kind::Text && was.expected.text.len() >= MIN_MESSAGE;
        let is_gathered =
            |is: &Claim| is.strength() >= was.strength() && is.expected.is_container();
        let is_thrown = |is: &Claim| {
            was.subject.is(Kind::Member, "message")
                && is.subject.is(Kind::Member, "err")
                && (is.matcher, is.negated) == (Matcher::Matches, false)
        };
        is_message
            && !was.negated
            && self.successors(old).take(MAX_SEARCHED).any(|new| {
                let is = self.new.items[new];
                self.can_replace(old, new)
                    && is.guards == self.old.items[old].guards
                    && (is_gathered(&is.check.claim) || is_thrown(&is.check.claim))
                    && is.check.claim.expected.parts().any(holds)
                    && earlier
                        .iter()
                        .take(MAX_SEARCHED)
                        .all(|it| it.check.key != is.check.key)
            })
    }

    /// What was checked of a result has no place once the source refuses the call, and the test says so.
    pub(super) fn excuse_refused(&mut self) {
        let mut refused: HashMap<usize, Vec<&Term>> = HashMap::new();
        let mut losses = std::mem::take(&mut self.losses);
        for loss in losses
            .iter_mut()
            .filter(|it| matches!(it.cause, Cause::Loosened | Cause::AssertionRemoved))
        {
            let was = &self.old.items[loss.old].check.claim;
            let calls = refused
                .entry(self.old.items[loss.old].test)
                .or_insert_with(|| self.newly_refused(loss.old));
            let is_result = |call: &&Term| {
                was.subject.contains(call)
                    || subjects::whole(call)
                        .is_some_and(|it| it.kind == Kind::Call && was.subject.contains(it))
            };
            let is_of_error = was.matcher == Matcher::Raises
                || subjects::lineage(&was.subject).any(|it| it.is(Kind::Member, "err"));
            // The test now ends at a step that it used to take on its way.
            let ends_there = |call: &&Term| {
                let mut steps = self.old.entry(loss.old).test.calls.iter().take(MAX_TRIED);
                let mut rest = self
                    .successors(loss.old)
                    .take(MAX_TRIED)
                    .map(|new| self.new.items[new].check);
                steps.any(|it| it.last_name() == call.last_name())
                    && rest
                        .all(|it| it.incidental || it.is_shared || it.claim.subject.contains(call))
            };
            if !is_of_error && (calls.iter().any(is_result) || calls.iter().any(ends_there)) {
                loss.cause = Cause::ExpectationChanged;
            }
        }
        self.losses = losses;
    }

    /// The calls of which a test now expects an error that the source has gained.
    fn newly_refused(&self, old: usize) -> Vec<&'a Term> {
        let earlier = &self.old.items[self.old.entry(old).items.clone()];
        let is_new = |new: &usize| {
            let key = self.new.items[*new].check.key;
            earlier
                .iter()
                .take(MAX_SEARCHED)
                .all(|it| it.check.key != key)
        };
        let live = self
            .successors(old)
            .take(MAX_TRIED)
            .filter(|new| self.is_live(old, *new) && is_new(new));
        live.filter_map(|new| self.refusal(new)).collect()
    }

    /// The call of which a check expects an error that the source has gained.
    pub(super) fn refusal(&self, new: usize) -> Option<&'a Term> {
        let is = &self.new.items[new].check.claim;
        let call = match is.matcher {
            // An error that is returned is no crash, and has no type to be known by.
            Matcher::Succeeds if is.negated && is.subject.kind == Kind::Call => {
                return self
                    .source
                    .gained_refusal(is.subject.last_name())
                    .then_some(&is.subject);
            }
            Matcher::Raises => &is.subject,
            _ => subjects::lineage(&is.subject)
                .find(|it| it.is(Kind::Member, "err"))?
                .kid(0),
        };
        let is_meant = || {
            self.source.gained_error(&is.expected) || self.source.refuses_anew(call, &is.expected)
        };
        (!is.negated && is_meant()).then_some(call)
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
