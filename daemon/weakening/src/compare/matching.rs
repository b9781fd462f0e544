//! Looks for each check of the baseline: first as it was, then in ever less likely forms.

use super::{
    ledger::{
        Item, Ledger, MAX_SEARCHED,
        Search::{Anywhere, OwnTest},
    },
    pairing,
    relation::{Relation, relate},
    subjects,
};
use crate::{
    Cause,
    model::{Matcher, State},
    term::{Term, hash_of},
};

impl Ledger<'_> {
    pub(super) fn match_checks(&mut self) {
        self.pair_by_name();
        self.match_unchanged();
        // Objects that were made alike are one subject, of which different things were expected.
        self.pass(
            OwnTest,
            |it| {
                (
                    it.check.claim.subject.hash,
                    it.check.claim.matcher,
                    it.check.history,
                )
            },
            |ledger, old, new| {
                let (was, is) = ledger.checks(old, new);
                let is_exact = was.claim.matcher == Matcher::Truthy
                    || (was.claim.is_equality() && !was.claim.negated && !is.claim.negated);
                is_exact
                    && was.key != is.key
                    && ledger.new.items[new].is_repeat
                    && ledger.can_replace(old, new)
            },
        );
        // Saying a thing twice replaces nothing.
        self.new
            .items
            .iter_mut()
            .for_each(|item| item.open &= !item.is_repeat);
        self.pair_by_content();
        self.match_edited();
        self.match_replaced();
        for old in self.old.open() {
            let cause = self.cause_of_absence(old);
            self.close(old, None, cause.map(|cause| (cause, None)));
        }
        self.excuse_refused();
        self.excuse_forbidden();
        self.excuse_accepted();
        self.excuse_reversed();
        self.excuse_reworked();
    }

    fn match_unchanged(&mut self) {
        let as_it_was = |ledger: &Self, old, new| {
            ledger.state(old, new) == ledger.checks(old, new).0.state || ledger.is_live(old, new)
        };
        self.pass(
            OwnTest,
            |it| (it.check.key, it.guards, it.check.history),
            as_it_was,
        );
        self.pass(OwnTest, |it| (it.check.key, it.guards), as_it_was);
        // What could not fail before is not missed, and neither is a helper that is gone.
        self.pass(
            OwnTest,
            |it| (it.check.written, it.check.state),
            |ledger, old, _| !ledger.old.items[old].check.counts(),
        );
        for old in self.old.open() {
            let entry = self.old.entry(old);
            let check = self.old.items[old].check;
            let is_chore = check.claim.matcher == Matcher::Runs
                || (check.claim.matcher == Matcher::Succeeds && !check.claim.negated);
            self.old.items[old].open =
                check.counts() && (!entry.is_helper || (entry.pair.is_some() && !is_chore));
        }
        self.pass(
            Anywhere,
            |it| (it.check.key, it.guards, it.check.history),
            Self::is_live,
        );
        self.pass(OwnTest, |it| it.check.key, Self::is_live);
        self.pass(OwnTest, |it| it.check.key, |_, _, _| true);
        self.pass(Anywhere, |it| (it.check.key, it.guards), Self::is_live);
        self.pass(Anywhere, |it| it.check.key, Self::is_live);
        self.pass(
            Anywhere,
            |it| it.check.key,
            |ledger, old, _| ledger.old.entry(old).pair.is_none(),
        );
    }

    fn match_edited(&mut self) {
        let subject = |it: &Item| it.check.claim.subject.hash;
        let implies = |ledger: &Self, old, new| {
            let (was, is) = ledger.checks(old, new);
            ledger.is_live(old, new)
                && relate(&was.claim, &is.claim, ledger.language(old)) == Relation::Implies
        };
        self.pass(OwnTest, subject, implies);
        self.pass(
            OwnTest,
            |it| (subject(it), it.check.written),
            Self::can_replace,
        );
        self.pass(
            OwnTest,
            |it| {
                (
                    it.check.written,
                    it.check.claim.expected.hash,
                    subjects::literals(&it.check.claim.subject),
                )
            },
            Self::is_live,
        );
        self.pass(Anywhere, |it| (subject(it), it.check.history), implies);
        self.match_covered();
        self.pass(
            OwnTest,
            |it| (subject(it), it.check.claim.matcher, it.check.claim.negated),
            Self::can_replace,
        );
        self.match_parts();
        self.pass(
            OwnTest,
            |it| (it.check.written, it.check.claim.expected.hash),
            Self::can_replace,
        );
        self.match_strongest(|it| it.check.claim.subject.hash);
        self.pass(
            Anywhere,
            |it| (subject(it), it.check.history),
            |ledger, old, new| ledger.can_replace(old, new) && ledger.new.entry(new).pair.is_none(),
        );
    }

    fn match_replaced(&mut self) {
        let says = |it: &Item| {
            (
                it.check.claim.matcher,
                it.check.claim.negated,
                it.check.claim.expected.hash,
            )
        };
        let literals = |it: &Item| subjects::literals(&it.check.claim.subject);
        self.pass(OwnTest, |it| (says(it), literals(it)), Self::can_replace);
        self.pass(
            Anywhere,
            |it| (says(it), literals(it)),
            |ledger, old, new| {
                let (was, is) = ledger.checks(old, new);
                ledger.can_replace(old, new)
                    && (was.written == is.written
                        || ledger
                            .source
                            .explains(&was.claim.subject, &is.claim.subject))
            },
        );
        self.match_open_tables();
        // A test was split, and each part sets the scene in its own way.
        self.pass(
            Anywhere,
            |it| (says(it), it.check.written),
            |ledger, old, new| {
                let (was, is) = (ledger.old.entry(old), ledger.new.entry(new));
                ledger.can_replace(old, new)
                    && was.pair.is_some()
                    && is.pair.is_none()
                    && pairing::extends_name(was.test, is.test)
            },
        );
        self.pass(OwnTest, |it| it.check.written, Self::can_replace);
        self.pass(
            OwnTest,
            |it| it.check.written,
            |ledger, old, new| !ledger.is_live(old, new),
        );
        // That a call succeeds was all that the test said, and is now a step towards more.
        self.pass(
            OwnTest,
            |it| {
                (
                    says(it),
                    it.check.written,
                    hash_of(it.check.claim.subject.last_name()),
                )
            },
            |ledger, old, new| {
                let (was, is) = ledger.checks(old, new);
                was.claim.matcher == Matcher::Succeeds
                    && !was.incidental
                    && is.incidental
                    && ledger.is_live(old, new)
            },
        );
        self.pass(OwnTest, says, Self::can_replace);
        self.match_strongest(|it| subjects::outline(&it.check.claim.subject));
        self.match_strongest(|_| 0);
        self.match_data();
        // A test became a part of another one.
        self.pass(
            Anywhere,
            |it| (it.check.claim.subject.hash, it.check.claim.matcher),
            |ledger, old, new| {
                let (was, is) = (ledger.old.entry(old), ledger.new.entry(new));
                let subject = &ledger.old.items[old].check.claim.subject;
                ledger.can_replace(old, new)
                    && was.pair.is_none()
                    && was.file.path == is.file.path
                    && subjects::origin(subject)
                        .arguments()
                        .iter()
                        .any(|it| it.constant)
            },
        );
        // An input moved from the cases that are refused to those that give a value.
        self.pass(
            Anywhere,
            |it| subjects::origin(&it.check.claim.subject).hash,
            |ledger, old, new| {
                let (was, is) = ledger.checks(old, new);
                let has_input = |it: &Term| {
                    it.arguments()
                        .iter()
                        .any(|it| it.parts().any(Term::is_scalar))
                };
                ledger.can_replace(old, new)
                    && was.claim.expects_error()
                    && is.claim.is_equality()
                    && !is.claim.negated
                    && subjects::lineage(&is.claim.subject).any(|it| *it == was.claim.subject)
                    && subjects::lineage(&was.claim.subject).any(has_input)
            },
        );
        self.match_runs();
        self.pass(
            OwnTest,
            |_| (),
            |ledger, old, new| {
                let (was, is) = ledger.checks(old, new);
                !was.incidental
                    && !is.incidental
                    && was.is_shared == is.is_shared
                    && !ledger.is_live(old, new)
                    && (is.claim.matcher != Matcher::Runs || is.state == State::Skipped)
            },
        );
    }

    /// Gives each check one that is as strong, if there is one, before any gets a weaker.
    fn match_strongest(&mut self, key: impl Fn(&Item) -> u64) {
        self.pass(
            OwnTest,
            |it| (key(it), it.check.claim.matcher, it.check.claim.negated),
            Self::can_replace,
        );
        self.pass(OwnTest, &key, |ledger, old, new| {
            let (was, is) = ledger.checks(old, new);
            ledger.can_replace(old, new) && is.claim.strength() >= was.claim.strength()
        });
        self.pass(OwnTest, &key, Self::can_replace);
    }

    /// A test that only ran some code is kept by any that runs it still.
    fn match_runs(&mut self) {
        for old in self.old.open() {
            let was = &self.old.items[old].check.claim;
            let Some(pair) = self
                .old
                .entry(old)
                .pair
                .filter(|_| was.matcher == Matcher::Runs)
            else {
                continue;
            };
            let candidates = || {
                self.successors(old)
                    .take(MAX_SEARCHED)
                    .filter(|new| self.is_live(old, *new))
            };
            let is_one_of_several = self.old.entry(old).items.len() > self.successors(old).len()
                && candidates().any(|new| {
                    !self.new.items[new].open
                        && self.new.items[new].check.claim.matcher == Matcher::Runs
                });
            let calls = &self.new.tests[pair].test.calls;
            let is_run = calls
                .iter()
                .take(MAX_SEARCHED)
                .any(|call| *call == was.subject);
            if let Some(new) = candidates()
                .min_by_key(|new| self.new.items[*new].check.guards.len())
                .filter(|_| is_run || !is_one_of_several)
            {
                let is_called = is_run
                    || calls
                        .iter()
                        .take(MAX_SEARCHED)
                        .any(|call| call.last_name() == was.subject.last_name());
                let loss = self.judge_live(
                    old,
                    new,
                    (!is_called
                        && !candidates().any(|new| self.new.items[new].check.claim.strength() > 3))
                    .then_some(Cause::Rewritten),
                );
                self.close(old, Some(new), loss);
            }
        }
    }
}
