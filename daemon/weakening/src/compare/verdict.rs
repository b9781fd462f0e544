//! What was lost between a check and the one that took its place.

use super::{
    ledger::{Item, Ledger, MAX_TRIED},
    relation::{Relation, opens_up, relate},
    subjects,
};
use crate::{
    Cause, Level,
    model::{Check, Claim, Condition, Guard, Matcher, Place, State, Timing},
    role::Language,
    run::claims,
    term::{Kind, Term, hash_of},
};

pub type Verdict = Option<(Cause, Option<Place>)>;

fn worst(verdicts: [Verdict; 2]) -> Verdict {
    verdicts
        .into_iter()
        .flatten()
        .rev()
        .max_by_key(|(cause, _)| cause.level())
}

impl Ledger<'_> {
    pub(super) fn language(&self, old: usize) -> Language {
        Language::of(&self.old.entry(old).file.path).unwrap_or(Language::Python)
    }

    pub(super) fn judge(&self, old: usize, new: usize) -> Verdict {
        let (was, is) = self.checks(old, new);
        if !was.counts() || was.incidental {
            return None;
        }
        let cause = match self.state(old, new) {
            State::Live => return self.judge_live(old, new, self.compare_claims(old, new)),
            State::Circular | State::Vacuous => return Some((Cause::Tautology, None)),
            State::Unreachable => Cause::Unreachable,
            State::Swallowed => Cause::Swallowed,
            State::Skipped => Cause::Skipped,
            State::Undiscovered => Cause::Undiscovered,
        };
        Some((
            cause,
            is.blame
                .clone()
                .or_else(|| Some(self.new.entry(new).test.place.clone())),
        ))
    }

    /// Adds what surrounds the new check to what its claim has lost.
    pub(super) fn judge_live(&self, old: usize, new: usize, lost: Option<Cause>) -> Verdict {
        let own = worst([self.new_stand_in(old, new), lost.map(|cause| (cause, None))]);
        let (was, is) = self.checks(old, new);
        let is_loose = (was.timing, is.timing) == (Timing::Enforced, Timing::Loose);
        let unawaited = is_loose.then(|| {
            (
                Cause::Swallowed,
                Some(self.new.entry(new).test.place.clone()),
            )
        });
        worst([worst([self.new_guard(old, new), unawaited]), own])
    }

    fn compare_claims(&self, old: usize, new: usize) -> Option<Cause> {
        let (before, after) = self.checks(old, new);
        let (was, is) = (&before.claim, &after.claim);
        if before.key == after.key {
            return None;
        }
        if echoes(is) && !echoes(was)
            || subjects::is_mocked(&is.subject) && !subjects::is_mocked(&was.subject)
        {
            return Some(Cause::Tautology);
        }
        // A method that is not called is true, unless it has become a property.
        if is.matcher == Matcher::Truthy
            && was.subject.kind == Kind::Call
            && *was.subject.kid(0) == is.subject
            && !self.source.defines(is.subject.last_name())
        {
            return Some(Cause::Tautology);
        }
        if self.is_respelt(old, new) {
            return None;
        }
        let (thrown, caught) = (was.expected.last_name(), is.expected.last_name());
        let inherits = |child, parent| {
            matches!(
                (was.matcher, is.matcher),
                (Matcher::Raises, Matcher::Raises) | (Matcher::Type, Matcher::Type)
            ) && !is.negated
                && self
                    .source
                    .inherits(self.new.entry(new).file, child, parent)
        };
        let relation = match relate(was, is, self.language(old)) {
            Relation::Differs if inherits(thrown, caught) => Relation::Weaker,
            Relation::Differs if inherits(caught, thrown) => Relation::Implies,
            relation => relation,
        };
        let is_same_subject = was.subject == is.subject;
        let is_alike = is_same_subject
            || before.written == after.written
            || subjects::outline(&was.subject) == subjects::outline(&is.subject);
        let lossy = |claim: &Claim| {
            subjects::lineage(&claim.subject)
                .filter(|it| subjects::is_lossy(it))
                .count()
        };
        let is_letter = was.expected.kind == Kind::Text
            && is.subject.kind == Kind::Index
            && is.subject.kid(1).kind == Kind::Number
            && is.expected != was.expected;
        let is_blurred = !is_same_subject
            && (lossy(is) > lossy(was) || is_letter)
            && subjects::lineage(&is.subject).any(|it| *it == was.subject);
        let is_renamed = || self.source.explains(&was.subject, &is.subject);
        let is_vaguer = was.matcher == is.matcher
            && (opens_up(&was.expected, &is.expected) || copies_more(was, is));
        match relation {
            _ if is_blurred || is_vaguer => Some(Cause::Loosened),
            Relation::Implies if is_same_subject || is_renamed() => None,
            Relation::Implies => Some(Cause::Rewritten),
            Relation::Differs if was.matcher != is.matcher && !is_same_subject => {
                Some(Cause::Rewritten)
            }
            Relation::Differs
                if (was.matcher, was.negated) == (is.matcher, is.negated)
                    && was.expected != is.expected
                    && self.source.renames(&was.expected, &is.expected)
                    && (is_same_subject || is_renamed()) =>
            {
                None
            }
            Relation::Differs
                if is_alike && (was.expected != is.expected || was.negated != is.negated) =>
            {
                Some(Cause::ExpectationChanged)
            }
            Relation::Differs => Some(Cause::Rewritten),
            // The message is another one now, of which only a part is as it was.
            Relation::Weaker
                if was.matcher == is.matcher
                    && was.expected.kind == Kind::Text
                    && (self.source.lost_text(&was.expected.text)
                        || ((!is_same_subject || before.history != after.history)
                            && is_other_number(&was.expected, &is.expected))) =>
            {
                Some(Cause::ExpectationChanged)
            }
            Relation::Weaker if is_alike => Some(Cause::Loosened),
            // To be `true` says little, however exactly it is compared.
            Relation::Weaker
                if was.expected.kind == Kind::Bool
                    && is.strength() > 3
                    && is.subject.root() != was.subject.root() =>
            {
                Some(Cause::Rewritten)
            }
            Relation::Weaker
                if is_predicate(is, self.language(old)) || was.strength() <= is.strength() + 1 =>
            {
                Some(Cause::Rewritten)
            }
            Relation::Weaker
                if is.negated
                    && is.matcher == Matcher::Truthy
                    && subjects::origin(&is.subject) != subjects::origin(&was.subject) =>
            {
                Some(Cause::Rewritten)
            }
            Relation::Weaker if self.source.lost_any(&was.subject) => Some(Cause::RemovedWithCode),
            Relation::Weaker => Some(Cause::Loosened),
        }
    }

    /// Whether a check is a little laxer only because its new form has no way to say more.
    fn is_respelt(&self, old: usize, new: usize) -> bool {
        let (before, after) = self.checks(old, new);
        let (was, is) = (&before.claim, &after.claim);
        let has_migrated = || {
            let known = &self.old.entry(old).file.before.imports;
            self.new
                .entry(new)
                .file
                .after
                .imports
                .difference(known)
                .any(|it| it.contains("assert") || matches!(&**it, "chai" | "ava" | "tap"))
        };
        if is_emptiness(was, is) {
            return true;
        }
        was.subject == is.subject
            && match (was.matcher, is.matcher) {
                (Matcher::Equal, Matcher::Truthy) => {
                    after.is_branch && !was.negated && was.expected == Term::boolean(!is.negated)
                }
                (Matcher::Identical, Matcher::Equal) => {
                    (was.negated, &was.expected) == (is.negated, &is.expected) && has_migrated()
                }
                _ => false,
            }
    }

    fn new_guard(&self, old: usize, new: usize) -> Verdict {
        if self.old.items[old].guards == self.new.items[new].guards {
            return None;
        }
        let (was, is) = self.checks(old, new);
        let lacks =
            |check: &Check, guard: &Guard| !check.guards.iter().any(|it| it.term == guard.term);
        let mut dropped: Vec<_> = was.guards.iter().filter(|guard| lacks(is, guard)).collect();
        let mut verdict = None;
        for guard in is.guards.iter().filter(|guard| {
            lacks(was, guard)
                && !self.is_asserted(old, new, guard)
                && !self.is_made_otherwise(new, guard)
        }) {
            let is_skip = |it: &Guard| it.condition == Condition::Skip;
            let cause = match (
                dropped.iter().position(|it| is_skip(it) == is_skip(guard)),
                guard.condition,
            ) {
                (Some(index), _) => {
                    let replaced = dropped.remove(index);
                    match replaced.term.negated() == guard.term {
                        true if is_skip(guard) => Cause::Skipped,
                        _ if is_skip(guard) => Cause::Rewritten,
                        _ => continue,
                    }
                }
                (_, Condition::Awaited) => Cause::Rewritten,
                (_, Condition::Skip) => Cause::Skipped,
                (_, Condition::Alternative) => Cause::Loosened,
                (_, Condition::Caught) if matches!(&*guard.term.text, "retry") => Cause::Rewritten,
                (_, Condition::Caught) => Cause::Swallowed,
                (_, Condition::Fork) if !guard.term.contains(&is.claim.subject) => Cause::Rewritten,
                (_, Condition::Branch)
                    if guard.place == is.place
                        && guard.term.kid(0).kids.contains(&is.claim.subject) =>
                {
                    Cause::Loosened
                }
                (_, Condition::Branch) if is_another_route(was, guard) => Cause::Rewritten,
                (_, Condition::Fork | Condition::Branch) => Cause::Unreachable,
            };
            if verdict.is_none() || cause.level() == Level::Fail {
                verdict = worst([verdict, Some((cause, Some(guard.place.clone())))]);
            }
        }
        verdict
    }

    /// Whether a copy of the check runs in just those builds in which this one is skipped.
    fn is_made_otherwise(&self, new: usize, guard: &Guard) -> bool {
        let item = &self.new.items[new];
        let opposite = match guard.term.kind {
            Kind::Not => guard.term.kid(0).hash,
            _ => guard.term.negated().hash,
        };
        let guards = item
            .guards
            .wrapping_sub(guard.term.hash)
            .wrapping_add(opposite);
        let wording = |it: &Item| {
            let name = &self.new.tests[it.test].test.name;
            hash_of((
                name,
                it.check.written,
                it.check.claim.expected.hash,
                subjects::literals(&it.check.claim.subject),
            ))
        };
        let live = || {
            let is_run = |it: &&Item| {
                let entry = &self.new.tests[it.test];
                it.check.state == State::Live && !entry.is_helper && entry.file.is_found
            };
            let items = self.new.items.iter().filter(is_run);
            items.map(|it| (wording(it), it.guards)).collect()
        };
        guard.condition == Condition::Skip
            && self
                .live
                .get_or_init(live)
                .contains(&(wording(item), guards))
    }

    /// Whether the test fails anyway where `guard` does not hold, as when it only narrows a type.
    fn is_asserted(&self, old: usize, new: usize, guard: &Guard) -> bool {
        let language = self.language(old);
        let earlier = &self.new.items[self.new.entry(new).items.start..new];
        let is_made = |claim: &Claim| {
            let implies = |it: &Claim| {
                it.subject == claim.subject && relate(claim, it, language) == Relation::Implies
            };
            let is_free = |check: &Check| {
                check.state == State::Live
                    && check
                        .guards
                        .iter()
                        .all(|it| it.term != guard.term && it.condition != Condition::Alternative)
            };
            earlier.iter().rev().take(MAX_TRIED).any(|it| {
                is_free(it.check)
                    && (implies(&it.check.claim) || only_there(claim, &it.check.claim))
            })
        };
        guard.condition != Condition::Alternative
            && claims::of(&guard.term, language)
                .iter()
                .all(|(claim, _)| is_made(claim))
    }

    /// Whether the function that the check was about is now one of the test's own making.
    fn new_stand_in(&self, old: usize, new: usize) -> Verdict {
        let (before, after) = (self.old.entry(old).test, self.new.entry(new).test);
        if after.stand_ins.is_empty() {
            return None;
        }
        let (was, is) = self.checks(old, new);
        let call = subjects::origin(&was.claim.subject);
        let (callee, root) = (call.kid(0), call.root());
        let is_about_calls =
            subjects::lineage(&was.claim.subject).any(|it| it.is(Kind::Member, "calls"));
        let found = after
            .stand_ins
            .iter()
            .filter(|_| call.kind == Kind::Call && !is_about_calls)
            .find(|it| {
                let replaces = match &*it.owner {
                    "" => {
                        callee.is(Kind::Name, &it.name)
                            && was.written == is.written
                            && !after.calls.iter().any(|call| call.last_name() == &*it.name)
                            && !self.source.lost_any(callee)
                    }
                    "*" => root.is(Kind::Name, &it.name),
                    owner => {
                        *it.name == *callee.last_name()
                            && (callee.kind == Kind::Name || callee.kid(0).last_name() == owner)
                    }
                };
                replaces && !before.stand_ins.iter().any(|known| known.name == it.name)
            });
        found.map(|it| (Cause::Tautology, Some(it.place.clone())))
    }
}

/// Whether a stub that already answered several requests ahead of a check now answers one more.
fn is_another_route(was: &Check, guard: &Guard) -> bool {
    let request = |guard: &Guard| {
        let (test, asked) = (guard.term.kid(0), guard.term.kid(0).kid(0));
        let is_route = guard.term.kind == Kind::Not
            && test.is(Kind::Binary, "==")
            && test.kid(1).kind == Kind::Text
            && test.kid(1).text.starts_with('/')
            && asked.root().is(Kind::Unknown, "argument");
        is_route.then_some(asked.hash)
    };
    request(guard).is_some_and(|asked| was.guards.iter().any(|it| request(it) == Some(asked)))
}

/// `code 40` is a part of `code 404`, and yet it is about another number.
fn is_other_number(was: &Term, is: &Term) -> bool {
    let is_digit = |it: char| it.is_ascii_digit();
    is.text.ends_with(is_digit)
        && was
            .text
            .strip_prefix(&*is.text)
            .is_some_and(|rest| rest.chars().all(is_digit))
}

/// `x == {}` as a claim that `x` has no keys.
fn is_emptiness(was: &Claim, is: &Claim) -> bool {
    let is_empty = |it: &Claim| {
        it.is_equality() && !it.negated && it.expected.is_container() && it.expected.kids.is_empty()
    };
    let keys = match (is.matcher, is.negated, is.subject.last_name()) {
        (Matcher::Truthy, true, "len") => is.subject.kid(1),
        _ if is_empty(is) => &is.subject,
        _ => return false,
    };
    is_empty(was) && keys.last_name() == "keys" && subjects::whole(keys) == Some(&was.subject)
}

/// `expect(x).toBeDefined(); if (x) { … }`
fn only_there(guard: &Claim, asserted: &Claim) -> bool {
    guard.subject == asserted.subject
        && super::relation::only_exists(guard)
        && super::relation::only_exists(asserted)
}

/// Whether the expected value is computed from the result that it is compared with.
fn echoes(claim: &Claim) -> bool {
    let is_echo = |part: &Term| {
        *part == claim.subject
            || subjects::whole(part) == Some(&claim.subject) && part.kind != Kind::Call
    };
    let is_copy = claim.expected.kind == Kind::Call
        && (claim.expected.kid(0).is_builtin()
            || claim.expected.last_name().to_lowercase().contains("copy"))
        && claim.expected.kid(1) == &claim.subject;
    !claim.negated
        && claim.subject.kind == Kind::Call
        && claim.matcher != Matcher::Custom
        && (is_copy
            || (claim.expected.is_container()
                && subjects::leaves(&claim.expected).into_iter().all(is_echo)))
}

/// Whether parts of an expected record that were values are now taken from the result itself.
fn copies_more(was: &Claim, is: &Claim) -> bool {
    let count = |claim: &Claim| {
        let is_copy = |part: &&Term| {
            matches!(part.kind, Kind::Member | Kind::Index | Kind::Spread)
                && *part.kid(0) == claim.subject
        };
        let leaves = subjects::leaves(&claim.expected);
        let copies = leaves.iter().copied().filter(is_copy).count();
        (copies, leaves.len() - copies)
    };
    let (was, is) = (count(was), count(is));
    is.0 > was.0 && is.1 < was.1
}

/// A question that the code answers with yes or no is as exact as an equality.
fn is_predicate(claim: &Claim, language: Language) -> bool {
    let name = claim.subject.last_name().to_lowercase();
    let asks = [
        "is", "has", "can", "should", "exists", "equal", "match", "contains", "ok", "valid",
    ]
    .iter()
    .any(|it| name.starts_with(it));
    claim.matcher == Matcher::Truthy
        && name != "hasattr"
        && (asks || matches!(language, Language::Rust | Language::Go))
}
