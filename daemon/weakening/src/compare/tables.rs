//! Checks that have become rows of a table that cannot be unrolled.

use std::collections::{HashMap, HashSet};

use super::{
    ledger::{Item, Ledger, MAX_TRIED},
    subjects,
};
use crate::{
    Cause,
    term::{Kind, Term, hash_of},
};

/// How many nodes of a table are searched for the values of a row.
const MAX_DATA: usize = 5000;

impl Ledger<'_> {
    /// Rows that are now made by code, or read from a file.
    pub(super) fn match_open_tables(&mut self) {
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
    pub(super) fn match_data(&mut self) {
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
}
