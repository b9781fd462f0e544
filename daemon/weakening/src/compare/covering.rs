//! Checks that have been merged into one, or split into several.

use std::collections::{HashMap, HashSet};

use super::{
    ledger::{Item, Ledger, MAX_SEARCHED},
    relation::{Relation, admits, only_exists, relate},
    subjects,
};
use crate::{
    Cause,
    model::{Claim, Matcher},
    role::Language,
    term::{Kind, Term},
};

impl Ledger<'_> {
    /// Checks that follow from another one, which can cover several: the fields of a record that
    /// is now compared whole, or `is not None` beside an equality.
    pub(super) fn match_covered(&mut self) {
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
                let is_copy = self.new.items[*twin].test != entry.pair.unwrap_or(usize::MAX)
                    && entry.test.body == self.new.entry(*twin).test.body;
                (!is_kept || is_copy)
                    && self.is_live(old, *twin)
                    && was.check.claim.matcher != Matcher::Runs
            }) {
                let is_copy =
                    was.check.incidental || entry.test.body == self.new.entry(twin).test.body;
                self.close(old, None, (!is_copy).then_some((Cause::Rewritten, None)));
            }
        }
        // One that covers another is still the successor of the check that had its subject.
        let identity = |it: &Item| (it.check.claim.subject.hash, it.check.claim.matcher);
        let waiting = self.old.open().into_iter();
        let waiting: HashSet<_> = waiting
            .map(|old| (self.old.entry(old).pair, identity(&self.old.items[old])))
            .collect();
        for new in used {
            let item = &mut self.new.items[new];
            item.open &= waiting.contains(&(Some(item.test), identity(item)));
        }
    }

    /// `Some(None)` if nothing is lost.
    fn covers(&self, old: usize, new: usize) -> Option<Option<Cause>> {
        let (before, after) = self.checks(old, new);
        let (was, is) = (&before.claim, &after.claim);
        let is_fresh = self.new.items[new].open;
        let only_fails = !was.expected.exists() && was.expects_error();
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
        // `errors.Is` needs no type assertion first.
        let cast = was.subject.kid(0);
        if was.matcher == Matcher::Truthy
            && cast.is(Kind::Other, "type_assertion_expression")
            && *cast.kid(0) == is.subject
            && is.is_equality()
            && !is.negated
            && is.expected.kind != Kind::Nil
        {
            return Some(Some(Cause::Rewritten));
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
    pub(super) fn match_parts(&mut self) {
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
            // A comparison with another call's result stands for none of the literal's pieces.
            let is_piece = |new: &usize| {
                let expected = &self.new.items[*new].check.claim.expected;
                expected.kind != Kind::Call || expected.constant || was.expected.contains(expected)
            };
            used.extend(
                parts
                    .into_iter()
                    .filter(|new| *new == first || is_piece(new)),
            );
        }
        used.into_iter()
            .for_each(|new| self.new.items[new].open = false);
    }
}
