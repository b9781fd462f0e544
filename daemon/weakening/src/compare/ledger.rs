//! The checks of both sides, and which of them are still to be accounted for.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet, VecDeque},
    hash::Hash,
    ops::Range,
};

use super::{File, source::Source};
use crate::{
    Cause,
    model::{Check, Matcher, Place, State, Test},
    role::{file_name, is_named_as_test},
    term::hash_of,
};

/// How many candidates are tried for one check, which keeps the comparison linear.
pub const MAX_TRIED: usize = 64;
/// How many of a test's checks are searched for one that covers another.
pub const MAX_SEARCHED: usize = 400;

pub struct Entry<'a> {
    pub test: &'a Test,
    pub file: &'a File,
    pub items: Range<usize>,
    /// For a test of the baseline, what it has become. For a present one, a test that it was.
    pub pair: Option<usize>,
    /// No runner starts it.
    pub is_helper: bool,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub check: &'a Check,
    pub test: usize,
    /// A hash of its guards.
    pub guards: u64,
    pub open: bool,
    /// An earlier check of its test says the same.
    pub is_repeat: bool,
}

#[derive(Default)]
pub struct Half<'a> {
    pub tests: Vec<Entry<'a>>,
    pub items: Vec<Item<'a>>,
}

pub struct Loss {
    pub old: usize,
    pub new: Option<usize>,
    pub cause: Cause,
    /// The line that does the harm, if it is not the new check's own.
    pub blame: Option<Place>,
}

pub struct Ledger<'a> {
    pub old: Half<'a>,
    pub new: Half<'a>,
    pub source: &'a Source<'a>,
    pub losses: Vec<Loss>,
    /// For a test of the baseline, the last test in which one of its checks turned up.
    pub heirs: HashMap<usize, usize>,
    /// The wording and the guards of each present check that can fail.
    pub live: OnceCell<HashSet<(u64, u64)>>,
}

/// Where a check is looked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    OwnTest,
    Anywhere,
}

impl<'a> Half<'a> {
    fn add(&mut self, file: &'a File, tests: &'a [Test], keeps_repeats: bool) {
        // The runner has been told to look for other names than the usual ones.
        let has_own_names = is_named_as_test(file_name(&file.path))
            && file.path.ends_with(".py")
            && file.before.tests.iter().all(|it| it.is_helper)
            && !file.before.tests.is_empty();
        for test in tests {
            let (start, mut seen) = (self.items.len(), HashSet::new());
            for check in &test.checks {
                let guards = check
                    .guards
                    .iter()
                    .fold(0u64, |sum, guard| sum.wrapping_add(guard.term.hash));
                let says = (check.key, check.history, check.state, guards);
                let is_repeat = !seen.insert((says, None)) && check.counts();
                if seen.insert((says, Some(check.written))) || (keeps_repeats && check.counts()) {
                    self.items.push(Item {
                        check,
                        test: self.tests.len(),
                        guards,
                        open: true,
                        is_repeat,
                    });
                }
            }
            let is_helper = test.is_helper && (!has_own_names || test.own_name().starts_with('_'));
            self.tests.push(Entry {
                test,
                file,
                items: start..self.items.len(),
                pair: None,
                is_helper,
            });
        }
    }

    pub fn open(&self) -> Vec<usize> {
        (0..self.items.len())
            .filter(|index| self.items[*index].open)
            .collect()
    }

    pub fn entry(&self, item: usize) -> &Entry<'a> {
        &self.tests[self.items[item].test]
    }
}

impl<'a> Ledger<'a> {
    pub fn new(files: &'a [File], source: &'a Source<'a>) -> Self {
        let (mut old, mut new) = (Half::default(), Half::default());
        for file in files {
            old.add(file, &file.before.tests, false);
            new.add(file, &file.after.tests, true);
        }
        Self {
            old,
            new,
            source,
            losses: Vec::new(),
            heirs: HashMap::new(),
            live: OnceCell::new(),
        }
    }

    pub fn checks(&self, old: usize, new: usize) -> (&'a Check, &'a Check) {
        (self.old.items[old].check, self.new.items[new].check)
    }

    /// The state of a present check, as a stand-in for one of the baseline.
    pub fn state(&self, old: usize, new: usize) -> State {
        let (was, is) = (self.old.entry(old), self.new.entry(new));
        let is_hidden = is.is_helper || (was.file.was_found && !is.file.is_found);
        match self.checks(old, new) {
            _ if is_hidden && !was.is_helper => State::Undiscovered,
            (old, new) if (old.state, new.state) == (State::Circular, State::Circular) => {
                State::Live
            }
            (_, new) => new.state,
        }
    }

    pub fn is_live(&self, old: usize, new: usize) -> bool {
        self.state(old, new) == State::Live
    }

    /// Whether both say something of their own, so that one could take the other's place.
    pub fn can_replace(&self, old: usize, new: usize) -> bool {
        let (was, is) = self.checks(old, new);
        self.is_live(old, new)
            && !was.incidental
            && !is.incidental
            && was.claim.matcher != Matcher::Runs
            && is.claim.matcher != Matcher::Runs
    }

    /// The checks of the test that an old check's test has become.
    pub fn successors(&self, old: usize) -> Range<usize> {
        self.old
            .entry(old)
            .pair
            .map_or(0..0, |pair| self.new.tests[pair].items.clone())
    }

    /// Matches open checks that have the same `key`, one to one and in order.
    pub fn pass<K: Hash>(
        &mut self,
        range: Search,
        key: impl Fn(&Item) -> K,
        accept: impl Fn(&Self, usize, usize) -> bool,
    ) {
        let wanted = self.old.open();
        if wanted.is_empty() {
            return;
        }
        let own = |test: usize| if range == Search::OwnTest { test } else { 0 };
        let mut offered: HashMap<u64, VecDeque<usize>> = HashMap::new();
        for new in self.new.open() {
            let item = &self.new.items[new];
            offered
                .entry(hash_of((own(item.test), key(item))))
                .or_default()
                .push_back(new);
        }
        for old in wanted {
            let test = own(self.old.entry(old).pair.unwrap_or(usize::MAX));
            if let Some(candidates) = offered.get_mut(&hash_of((test, key(&self.old.items[old]))))
                && let Some(index) = candidates
                    .iter()
                    .take(MAX_TRIED)
                    .position(|new| accept(self, old, *new))
                && let Some(new) = candidates.remove(index)
            {
                let loss = self.judge(old, new);
                self.close(old, Some(new), loss);
                self.new.items[new].open = false;
            }
        }
    }

    pub fn close(&mut self, old: usize, new: Option<usize>, loss: Option<(Cause, Option<Place>)>) {
        self.old.items[old].open = false;
        let item = self.old.items[old];
        if let Some(new) = new.filter(|_| {
            !item.check.incidental
                && !item.check.is_shared
                && self.old.tests[item.test].pair.is_none()
        }) {
            self.heirs.insert(item.test, self.new.items[new].test);
        }
        self.losses.extend(loss.map(|(cause, blame)| Loss {
            old,
            new,
            cause,
            blame,
        }));
    }
}
