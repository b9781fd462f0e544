//! Which test each test of the baseline has become.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{
    ledger::{Entry, Half, Ledger, MAX_TRIED},
    subjects,
};
use crate::{
    model::{Matcher, Test},
    term::{Kind, hash_of},
};

impl Ledger<'_> {
    pub(super) fn pair_by_name(&mut self) {
        let any = |_: &Entry, _: &Entry| true;
        let are_tests = |old: &Entry, _: &Entry| !old.is_helper && old.test.body != 0;
        let are_alike = |old: &Entry, new: &Entry| {
            share_a_call(old.test, new.test) || new.test.calls.is_empty()
        };
        self.pair(
            |it| hash_of((&it.file.path, &it.test.name, it.test.body)),
            any,
        );
        self.pair(|it| hash_of((&it.test.name, it.test.body)), any);
        // A name can pass from one test to another.
        self.pair(
            |it| {
                hash_of((
                    &it.file.path,
                    it.test.body,
                    it.is_helper,
                    it.test.checks.first().map(|it| it.key),
                ))
            },
            are_tests,
        );
        self.pair(|it| hash_of((&it.file.path, &it.test.name)), any);
        self.pair(
            |it| {
                hash_of((
                    it.test.body,
                    it.is_helper,
                    it.test.checks.first().map(|it| it.key),
                ))
            },
            are_tests,
        );
        self.pair(|it| hash_of((&it.test.name, it.is_helper)), are_alike);
        self.pair(|it| hash_of((it.test.own_name(), it.is_helper)), are_alike);
    }

    fn pair(&mut self, key: impl Fn(&Entry) -> u64, accept: impl Fn(&Entry, &Entry) -> bool) {
        let mut offered: HashMap<u64, VecDeque<usize>> = HashMap::new();
        for new in unpaired(&self.new) {
            offered
                .entry(key(&self.new.tests[new]))
                .or_default()
                .push_back(new);
        }
        for old in unpaired(&self.old) {
            let entry = &self.old.tests[old];
            if let Some(candidates) = offered.get_mut(&key(entry))
                && let Some(index) = candidates
                    .iter()
                    .take(MAX_TRIED)
                    .position(|new| accept(entry, &self.new.tests[*new]))
                && let Some(new) = candidates.remove(index)
            {
                (self.old.tests[old].pair, self.new.tests[new].pair) = (Some(new), Some(old));
            }
        }
    }

    /// Pairs the tests that were both renamed and edited. Several may have become one.
    pub(super) fn pair_by_content(&mut self) {
        let orphans: Vec<_> = unpaired(&self.old)
            .into_iter()
            .filter(|old| !self.old.tests[*old].is_helper)
            .collect();
        if orphans.is_empty() {
            return;
        }
        let mut index: HashMap<u64, Vec<usize>> = HashMap::new();
        for new in unpaired(&self.new) {
            let test = self.new.tests[new].test;
            let features: HashSet<_> = traits(test)
                .flatten()
                .chain(words(test))
                .chain(inputs(test))
                .collect();
            features
                .into_iter()
                .for_each(|feature| index.entry(feature).or_default().push(new));
        }
        let having = |feature: u64| {
            index
                .get(&feature)
                .into_iter()
                .flatten()
                .take(MAX_TRIED)
                .copied()
        };
        let lone = [lone_tests(&self.old), lone_tests(&self.new)];
        for old in orphans {
            let test = self.old.tests[old].test;
            let (mut votes, name) = (BTreeMap::<usize, (usize, usize)>::new(), words(test));
            let mut checks = 0;
            for features in traits(test).take(MAX_TRIED) {
                checks += 1;
                let holders: HashSet<_> = features.into_iter().flat_map(having).collect();
                holders
                    .into_iter()
                    .for_each(|new| votes.entry(new).or_default().0 += 1);
            }
            name.iter()
                .copied()
                .flat_map(having)
                .for_each(|new| votes.entry(new).or_default().1 += 1);
            let score = |(new, (by_checks, by_name)): (usize, (usize, usize))| {
                let other = &self.new.tests[new];
                let by_checks = 100 * by_checks / checks.max(1);
                let by_name = 100 * by_name
                    / (name.len() + words(other.test).len())
                        .saturating_sub(by_name)
                        .max(1);
                let is_alike = by_checks == 100
                    || ((by_checks >= 50
                        || by_name >= 70
                        || (by_name >= 50 && fail_alike(test, other.test)))
                        && share_a_call(test, other.test));
                (is_alike && (by_checks >= 50 || !other.is_helper)).then_some((
                    by_checks + by_name,
                    other.pair.is_none(),
                    new,
                ))
            };
            let best = || {
                votes
                    .into_iter()
                    .filter_map(score)
                    .max()
                    .map(|(.., new)| new)
            };
            // The only test of a group is known by the group's name.
            let successor = || {
                let key = (&self.old.tests[old].file.path[..], group(test)?);
                let new = lone[0]
                    .get(&key)
                    .copied()?
                    .and(lone[1].get(&key).copied()?)?;
                let entry = &self.new.tests[new];
                (entry.pair.is_none() && answer_alike(test, entry.test)).then_some(new)
            };
            // It asks the changed code the same questions, and gets other answers.
            let by_inputs = || {
                let asked: HashSet<_> = inputs(test).collect();
                let is_heir = |new: &usize| {
                    let entry = &self.new.tests[*new];
                    entry.pair.is_none()
                        && !entry.is_helper
                        && entry.file.path == self.old.tests[old].file.path
                        && share_a_call(test, entry.test)
                        && asked.is_subset(&inputs(entry.test).collect())
                };
                let mut candidates = inputs(test).take(1).flat_map(having);
                candidates
                    .find(is_heir)
                    .filter(|_| self.source.has_changed())
            };
            if let Some(new) = self
                .heirs
                .get(&old)
                .copied()
                .or_else(best)
                .or_else(successor)
                .or_else(by_inputs)
            {
                self.old.tests[old].pair = Some(new);
                self.new.tests[new].pair.get_or_insert(old);
            }
        }
    }
}

/// For each group of each file, its test if it has just one.
fn lone_tests<'a>(half: &Half<'a>) -> HashMap<(&'a str, u64), Option<usize>> {
    let mut groups = HashMap::new();
    for (index, entry) in half.tests.iter().enumerate() {
        if let Some(group) = group(entry.test) {
            groups
                .entry((&entry.file.path[..], group))
                .and_modify(|it| *it = None)
                .or_insert(Some(index));
        }
    }
    groups
}

fn unpaired(half: &Half) -> Vec<usize> {
    (0..half.tests.len())
        .filter(|index| half.tests[*index].pair.is_none())
        .collect()
}

/// For each check, what it could be recognised by after an edit.
fn traits(test: &Test) -> impl Iterator<Item = [u64; 3]> {
    test.checks
        .iter()
        .filter(|check| !check.incidental && !check.is_shared)
        .map(|check| {
            let (subject, expected) = (&check.claim.subject, &check.claim.expected);
            let written = if check.claim.matcher == Matcher::Runs {
                check.key
            } else {
                check.written
            };
            [
                subjects::origin(subject).hash,
                hash_of((written, expected.hash)),
                hash_of((subjects::literals(subject), expected.hash)),
            ]
        })
}

/// For each check of a method's result, the object and the literals that the method is given.
fn inputs(test: &Test) -> impl Iterator<Item = u64> {
    let own = test
        .checks
        .iter()
        .filter(|it| !it.incidental && !it.is_shared);
    own.take(MAX_TRIED).filter_map(|check| {
        let call = subjects::origin(&check.claim.subject);
        let object = subjects::whole(call).filter(|it| it.kind == Kind::Call)?;
        let literals = subjects::literals(call);
        (literals != subjects::literals(object)).then(|| hash_of((object.hash, literals)))
    })
}

/// The words of a test's name, in any style.
fn words(test: &Test) -> HashSet<u64> {
    let mut spaced = String::new();
    let mut was_lower = false;
    for letter in test.own_name().chars() {
        spaced.extend((was_lower && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            ' '
        });
        was_lower = letter.is_lowercase();
    }
    let tells = |word: &&str| {
        !matches!(
            *word,
            "test"
                | "it"
                | "should"
                | "the"
                | "a"
                | "an"
                | "with"
                | "when"
                | "for"
                | "is"
                | "returns"
                | "by"
                | "to"
                | "of"
                | "and"
                | "then"
        )
    };
    spaced
        .split_whitespace()
        .filter(tells)
        .map(|word| hash_of(word.trim_end_matches('s')))
        .collect()
}

pub fn extends_name(old: &Test, new: &Test) -> bool {
    let name = words(old);
    !name.is_empty() && name.is_subset(&words(new))
}

/// A test of a failure is not replaced by one of a success, however alike their names are.
fn fail_alike(old: &Test, new: &Test) -> bool {
    let expects_failure = |test: &Test| test.checks.iter().any(|it| it.claim.expects_error());
    !expects_failure(old) || expects_failure(new)
}

fn group(test: &Test) -> Option<u64> {
    let (group, _) = test.name.rsplit_once(" > ")?;
    Some(hash_of(group))
}

/// Whether a test expects all that another one did, of whatever inputs.
fn answer_alike(old: &Test, new: &Test) -> bool {
    let answers = |test: &Test| -> HashSet<_> {
        let own = test
            .checks
            .iter()
            .take(MAX_TRIED)
            .filter(|it| it.counts() && !it.incidental);
        own.map(|it| (it.claim.matcher, it.claim.negated, it.claim.expected.hash))
            .collect()
    };
    old.checks.iter().any(|it| it.claim.strength() > 3) && answers(old).is_subset(&answers(new))
}

fn share_a_call(old: &Test, new: &Test) -> bool {
    let names: HashSet<_> = old
        .calls
        .iter()
        .take(500)
        .map(|call| call.last_name())
        .collect();
    names.is_empty()
        || new
            .calls
            .iter()
            .take(500)
            .any(|call| names.contains(call.last_name()))
}
