//! Looks for each check of the baseline: first as it was, then in ever less likely forms.

use std::collections::{HashMap, HashSet};

use super::{
    ledger::{
        Item, Ledger, MAX_TRIED,
        Search::{Anywhere, OwnTest},
    },
    pairing,
    relation::{Relation, admits, only_exists, relate},
    subjects,
};
use crate::{
    Cause, Level,
    model::{Claim, Matcher, State, Test},
    role::Language,
    term::{Kind, Term, hash_of},
};

/// How many of a test's checks are searched for one that covers another.
const MAX_SEARCHED: usize = 400;
/// How many nodes of a table are searched for the values of a row.
const MAX_DATA: usize = 5000;

impl Ledger<'_> {
    pub(super) fn match_checks(&mut self) {
        self.pair_by_name();
        self.match_unchanged();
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
        self.excuse_reworked();
    }

    /// A test that was written anew, with exact checks of its own, need not have as many as before.
    fn excuse_reworked(&mut self) {
        #[derive(Default)]
        struct Tally {
            added: HashSet<u64>,
            removed: HashSet<u64>,
            has_failed: bool,
        }
        let mut tallies: HashMap<usize, Tally> = HashMap::new();
        for loss in &self.losses {
            let Item {
                check: was, test, ..
            } = self.old.items[loss.old];
            let tally = tallies.entry(test).or_default();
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
        for loss in self
            .losses
            .iter_mut()
            .filter(|loss| loss.cause == Cause::AssertionRemoved)
        {
            let tally = &tallies[&self.old.items[loss.old].test];
            if !tally.has_failed && tally.removed.len() <= tally.added.len() {
                loss.cause = Cause::Rewritten;
            }
        }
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
        self.pass(OwnTest, says, Self::can_replace);
        self.match_strongest(|it| subjects::outline(&it.check.claim.subject));
        self.match_strongest(|_| 0);
        self.match_data();
        self.match_runs();
        self.pass(
            OwnTest,
            |_| (),
            |ledger, old, new| {
                let (was, is) = ledger.checks(old, new);
                !was.incidental
                    && !is.incidental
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

    /// Checks that follow from another one, which can cover several: the fields of a record that
    /// is now compared whole, or `is not None` beside an equality.
    fn match_covered(&mut self) {
        let mut everywhere = HashMap::new();
        let mut used = Vec::new();
        for old in self.old.open() {
            let was = self.old.items[old];
            let covers = |new: usize| Some((self.covers(old, new)?, new));
            if let Some((lost, new)) = self
                .successors(old)
                .take(MAX_SEARCHED)
                .filter_map(covers)
                .min_by_key(|(lost, _)| lost.is_some())
            {
                let loss = self
                    .judge_live(old, new, lost)
                    .filter(|_| !was.check.incidental);
                self.close(old, Some(new), loss);
                used.push(new);
                continue;
            }
            // It was a duplicate, and its twin is still there.
            if everywhere.is_empty() {
                let identity = |(index, it): (usize, &Item)| {
                    (
                        (
                            &self.new.tests[it.test].file.path[..],
                            it.check.key,
                            it.check.history,
                            it.guards,
                        ),
                        index,
                    )
                };
                everywhere = self.new.items.iter().enumerate().map(identity).collect();
            }
            let entry = self.old.entry(old);
            let is_kept = entry
                .pair
                .is_some_and(|pair| self.new.tests[pair].pair == Some(was.test));
            let twin = everywhere
                .get(&(
                    &entry.file.path[..],
                    was.check.key,
                    was.check.history,
                    was.guards,
                ))
                .copied();
            if let Some(twin) = twin.filter(|twin| {
                !is_kept && self.is_live(old, *twin) && was.check.claim.matcher != Matcher::Runs
            }) {
                let is_copy =
                    was.check.incidental || entry.test.body == self.new.entry(twin).test.body;
                self.close(old, None, (!is_copy).then_some((Cause::Rewritten, None)));
            }
        }
        used.into_iter()
            .for_each(|new| self.new.items[new].open = false);
    }

    /// `Some(None)` if nothing is lost.
    fn covers(&self, old: usize, new: usize) -> Option<Option<Cause>> {
        let (before, after) = self.checks(old, new);
        let (was, is) = (&before.claim, &after.claim);
        let is_fresh = self.new.items[new].open;
        let only_fails = !was.expected.exists()
            && matches!(
                (was.matcher, was.negated),
                (Matcher::Raises, false) | (Matcher::Succeeds, true)
            );
        let is_lasting = only_fails
            || (only_exists(was) && (was.matcher != Matcher::Truthy || was.subject != is.subject));
        let is_merged = self.new.entry(new).pair != Some(self.old.items[old].test);
        if !self.is_live(old, new)
            || is.matcher == Matcher::Runs
            || !(is_fresh
                || is_merged
                || (before.key != after.key && (before.history == after.history || is_lasting)))
        {
            return None;
        }
        if was.subject == is.subject {
            let is_implied = relate(was, is, self.language(old)) == Relation::Implies;
            if !is_implied
                && is_fresh
                && was.strength() <= 4
                && !is.negated
                && (is.matcher == Matcher::Custom || is.is_equality())
                && was.matcher != Matcher::Succeeds
            {
                return Some(Some(Cause::Rewritten));
            }
            return (is_implied
                && (is_fresh || self.old.items[old].guards == self.new.items[new].guards))
                .then_some(None);
        }
        if is.is_equality()
            && !is.negated
            && subjects::itemised(&is.subject, &is.expected)
                .iter()
                .any(|(part, value)| *part == was.subject && admits(was, value))
        {
            return Some(None);
        }
        // The arguments of a mock's call were looked at one by one.
        let is_record = |it: &Term| {
            *it == is.subject
                || (it.is(Kind::Member, "call_args") && it.kid(0) == is.subject.kid(0))
        };
        if is.subject.is(Kind::Member, "calls")
            && is.matcher == Matcher::Contains
            && !is.negated
            && was.is_equality()
            && was.subject.last_name() != "len"
            && subjects::lineage(&was.subject).any(is_record)
            && is.expected.contains(&was.expected)
        {
            return Some(None);
        }
        // Looking into a value shows that it is there, and looking at an error that there was one.
        if let Some(part) =
            subjects::lineage(&is.subject).find(|part| subjects::whole(part) == Some(&was.subject))
        {
            let fails = was.matcher == Matcher::Succeeds && was.negated;
            let is_unchecked = self.language(old) == Language::Go
                || (was.matcher == Matcher::Truthy && was.subject.is(Kind::Member, "err"));
            let is_shown = if part.is(Kind::Member, "err") {
                fails && !is.negated
            } else {
                only_exists(was) && !is_unchecked && is.strength() > 3
            };
            return is_shown.then_some(None);
        }
        let is_inside = subjects::lineage(&was.subject).any(|it| *it == is.subject);
        let is_whole = !is.negated
            && (is.is_equality() || matches!(is.matcher, Matcher::Includes | Matcher::Custom));
        if is.matcher == Matcher::Custom
            && is_fresh
            && !after.incidental
            && is.expected.contains(subjects::origin(&was.subject))
        {
            return Some(Some(Cause::Rewritten));
        }
        if !is_inside
            || !is_whole
            || after.incidental
            || subjects::lineage(&was.subject)
                .any(|it| it.is(Kind::Member, "err") && subjects::whole(it) == Some(&is.subject))
        {
            return None;
        }
        match subjects::project(&was.subject, &is.subject, &is.expected) {
            Some(value) if admits(was, &value) => Some(None),
            _ if !is_fresh => None,
            Some(value) if super::relation::wildcards(&value) > 0 => Some(Some(Cause::Loosened)),
            Some(_) => Some(Some(Cause::ExpectationChanged)),
            None if is.matcher == Matcher::Includes => None,
            None if was.strength() <= 3 || is.expected.contains(&was.expected) => Some(None),
            None => Some(Some(Cause::Rewritten)),
        }
    }

    /// A record or a list that was compared whole, and is now looked at piece by piece.
    fn match_parts(&mut self) {
        let mut used = Vec::new();
        for old in self.old.open() {
            let was = &self.old.items[old].check.claim;
            let leaves = subjects::leaves(&was.expected);
            if was.negated
                || !(was.is_equality() || was.matcher == Matcher::Includes)
                || leaves.first().is_none_or(|it| **it == was.expected)
            {
                continue;
            }
            let looks_inside = |new: &usize| {
                let is = &self.new.items[*new].check.claim;
                let is_piece = is.subject != was.subject || is.matcher == Matcher::Contains;
                self.new.items[*new].open
                    && self.can_replace(old, *new)
                    && is_piece
                    && subjects::lineage(&is.subject).any(|it| *it == was.subject)
            };
            let parts: Vec<_> = self
                .successors(old)
                .take(MAX_SEARCHED)
                .filter(looks_inside)
                .collect();
            let Some(&first) = parts.first() else {
                continue;
            };
            let claims = || parts.iter().map(|new| &self.new.items[*new].check.claim);
            let keeps_all = |it: &&Claim| {
                !subjects::lineage(&it.subject)
                    .take_while(|it| **it != was.subject)
                    .any(subjects::is_lossy)
            };
            let exact = claims()
                .filter(|it| it.matcher == Matcher::Truthy || (!it.negated && it.is_equality()))
                .filter(keeps_all);
            let pinned: Vec<_> = exact
                .flat_map(|it| subjects::leaves(&it.expected))
                .map(|it| it.hash)
                .collect();
            let known: HashSet<_> = pinned.iter().collect();
            let is_counted = claims().any(|it| it.subject.last_name() == "len" && it.is_equality());
            let lost = match leaves
                .iter()
                .all(|leaf| known.contains(&leaf.hash) || leaf.kind == Kind::Bool)
                && pinned.len() >= leaves.len()
            {
                true => None,
                // A loop compares the two, item by item.
                false
                    if claims().any(|it| {
                        it.is_equality()
                            && it.expected.kind == Kind::Index
                            && *it.expected.kid(0) == was.expected
                    }) =>
                {
                    None
                }
                false if pinned.len() >= leaves.len() => Some(Cause::ExpectationChanged),
                false
                    if is_counted
                        && claims()
                            .filter(|it| it.matcher == Matcher::Contains)
                            .count()
                            >= was.expected.kids.len() =>
                {
                    Some(Cause::Rewritten)
                }
                false
                    if claims().any(|it| {
                        it.matcher == Matcher::Custom
                            || it.is_equality()
                                && it.expected.kind == Kind::Text
                                && it.subject.kind == Kind::Call
                                && keeps_all(&it)
                    }) =>
                {
                    Some(Cause::Rewritten)
                }
                false => Some(Cause::Loosened),
            };
            let loss = self.judge_live(old, first, lost);
            self.close(old, Some(first), loss);
            used.extend(parts);
        }
        used.into_iter()
            .for_each(|new| self.new.items[new].open = false);
    }

    /// Rows that are now made by code, or read from a file.
    fn match_open_tables(&mut self) {
        let has_rows = |it: &Item| {
            [&it.check.claim.subject, &it.check.claim.expected]
                .iter()
                .any(|term| term.parts().any(|part| part.is(Kind::Unknown, "each")))
        };
        let mut tables = HashMap::new();
        for old in self.old.open() {
            let (was, pair) = (self.old.items[old], self.old.entry(old).pair);
            // Several tests may have become a new one, which reads what to expect as well.
            let candidates = if pair.is_some() {
                self.successors(old)
            } else {
                0..self.new.items.len()
            };
            let is_table = |new: &usize| {
                let is = &self.new.items[*new];
                is.open
                    && has_rows(is)
                    && (pair.is_some()
                        || (self.new.entry(*new).pair.is_none()
                            && !is.check.claim.expected.constant))
            };
            let open = || {
                candidates
                    .filter(is_table)
                    .take(MAX_TRIED)
                    .collect::<Vec<_>>()
            };
            let is_alike = |new: &usize| {
                let is = self.new.items[*new].check;
                self.can_replace(old, *new)
                    && is.claim.matcher == was.check.claim.matcher
                    && subjects::origin(&is.claim.subject).last_name()
                        == subjects::origin(&was.check.claim.subject).last_name()
            };
            if let Some(new) = tables
                .entry(pair)
                .or_insert_with(open)
                .iter()
                .copied()
                .find(is_alike)
                .filter(|_| !has_rows(&was))
            {
                let loss = self.judge_live(old, new, Some(Cause::Rewritten));
                self.close(old, Some(new), loss);
            }
        }
    }

    /// Rows of a table that is built in a way that is not followed, which still holds their values.
    fn match_data(&mut self) {
        let is_data =
            |part: &&Term| part.is_scalar() || matches!(part.kind, Kind::Name | Kind::Member);
        let words = |term: &Term| {
            term.walk()
                .take(MAX_DATA)
                .filter(is_data)
                .map(|it| hash_of(&it.text))
                .collect::<Vec<_>>()
        };
        let is_table = |new: &usize| {
            let claim = &self.new.items[*new].check.claim;
            claim.expected.exists() && !claim.expected.constant && claim.subject.size > 8
        };
        let tables: Vec<(usize, HashSet<u64>)> = self
            .new
            .open()
            .into_iter()
            .filter(is_table)
            .take(MAX_TRIED)
            .map(|new| {
                let claim = &self.new.items[new].check.claim;
                (
                    new,
                    [&claim.subject, &claim.expected]
                        .into_iter()
                        .flat_map(words)
                        .collect(),
                )
            })
            .collect();
        for old in self.old.open() {
            let was = &self.old.items[old].check.claim;
            if tables.is_empty() || !was.expected.constant || !was.expected.exists() {
                continue;
            }
            let wanted = [words(&was.subject), words(&was.expected)].concat();
            let holds = |(new, known): &&(usize, HashSet<u64>)| {
                let is = &self.new.items[*new].check.claim;
                self.can_replace(old, *new)
                    && is.strength() >= was.strength()
                    && is.expected.parts().any(|it| it.text == was.expected.text)
                    && wanted.iter().all(|it| known.contains(it))
            };
            if let Some(&(new, _)) = tables.iter().find(holds) {
                let loss = self.judge_live(old, new, Some(Cause::Rewritten));
                self.close(old, Some(new), loss);
            }
        }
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

    fn cause_of_absence(&self, old: usize) -> Option<Cause> {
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
        match entry.pair {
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
}
