//! The cards in memory, and indexes with which no write or claim looks through them all.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    iter, mem,
    ops::Bound,
    sync::Arc,
};

use crate::{
    Card, CardId, Counts, Error, Filter, List, Result,
    error::quoted,
    rules::{self, View, tidy},
};

/// A card's number in the order of adding. That is its age, whatever the clock said.
pub(super) type Slot = u32;

/// Lower is claimed first.
pub(super) type Rank = (Reverse<i32>, Slot);
pub(super) const FIRST: Rank = (Reverse(i32::MAX), 0);
const LAST: Rank = (Reverse(i32::MIN), Slot::MAX);

#[derive(Default)]
pub(super) struct Cards {
    slots: Vec<Arc<Card>>,
    ids: BTreeMap<CardId, Slot>,
    open_titles: HashMap<String, CardId>,
    keys: HashMap<String, CardId>,
    listed: BTreeSet<(List, Rank)>,
    counts: Counts,
    leases: BTreeSet<(i64, Slot)>,
    dependents: BTreeSet<(CardId, Slot)>,
    /// Ready cards, under the hash of each [`Queue`] that they stand in.
    queues: BTreeSet<(u64, Rank)>,
    hasher: RandomState,
    /// A card has become ready since this was last cleared.
    pub stirred: bool,
}

/// Ready cards that are alike to every filter. A claim compares the heads of a few queues, so it
/// never passes over cards that do not fit.
#[derive(Hash)]
struct Queue<'a> {
    list: List,
    has_work: bool,
    assignee: Option<&'a str>,
    /// `None` for every card, and empty for those without a label.
    label: Option<&'a str>,
}

impl Cards {
    pub fn slot(&self, id: CardId) -> Result<Slot> {
        self.ids.get(&id).copied().ok_or_else(|| Error::missing(id))
    }

    pub fn at(&self, slot: Slot) -> &Arc<Card> {
        &self.slots[slot as usize]
    }

    pub fn all(&self) -> Vec<Arc<Card>> {
        self.slots.clone()
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    pub fn resolve(&self, prefix: &str) -> Result<CardId> {
        let mut ids = self.ids.range(CardId::starting_with(prefix)?);
        match (ids.next(), ids.next()) {
            (Some((id, _)), None) => Ok(*id),
            (None, _) => Err(Error::no_card(prefix)),
            _ => Err(Error::Ambiguous(quoted(prefix))),
        }
    }

    pub fn listed(&self, list: List, from: Bound<Rank>) -> impl Iterator<Item = Rank> {
        let range = (from.map(|rank| (list, rank)), Bound::Included((list, LAST)));
        self.listed.range(range).map(|&(_, rank)| rank)
    }

    /// When each lease ends, soonest first.
    pub fn leases(&self) -> impl Iterator<Item = (i64, Slot)> {
        self.leases.iter().copied()
    }

    pub fn pick(&self, filter: &Filter) -> Option<Slot> {
        let fits = |slot: Slot| rules::fits(self.at(slot), filter);
        if let Some(id) = filter.card {
            let slot = self.slot(id).ok()?;
            return (fits(slot) && rules::is_ready(self.at(slot), self)).then_some(slot);
        }
        let mut labels: Vec<_> = filter.labels.iter().map(|label| Some(&**label)).collect();
        labels.extend(filter.unlabelled.then_some(Some("")));
        labels.extend(labels.is_empty().then_some(None));
        let names = iter::once(&filter.worker).chain(&filter.aliases);
        let mut best = None;
        for assignee in names.map(|name| Some(tidy::folded(name))).chain([None]) {
            for has_work in [true, false]
                .into_iter()
                .filter(|has| *has || !filter.with_work)
            {
                for &label in &labels {
                    let (list, assignee) = (filter.from, assignee.as_deref());
                    let queue = self.hasher.hash_one(Queue {
                        list,
                        has_work,
                        assignee,
                        label,
                    });
                    let mut ranks = self.queues.range((queue, FIRST)..=(queue, LAST));
                    // The first fits, unless two queues share a hash.
                    let head = ranks.find(|(_, (_, slot))| fits(*slot));
                    best = best.into_iter().chain(head.map(|&(_, rank)| rank)).min();
                }
            }
        }
        best.map(|(_, slot)| slot)
    }

    pub fn push(&mut self, card: Arc<Card>) -> Slot {
        let (slot, id, is_done) = (self.slots.len() as Slot, card.id, card.list == List::Done);
        self.ids.insert(id, slot);
        self.slots.push(card);
        self.index(slot, true);
        if is_done {
            self.requeue_dependents(id);
        }
        slot
    }

    /// Takes back the last `push`.
    pub fn pop(&mut self) {
        self.index(self.slots.len() as Slot - 1, false);
        if let Some(card) = self.slots.pop() {
            self.ids.remove(&card.id);
            self.requeue_dependents(card.id);
        }
    }

    /// Gives the card as it was.
    pub fn replace(&mut self, slot: Slot, card: Arc<Card>) -> Arc<Card> {
        let is_done = card.list == List::Done;
        self.index(slot, false);
        let old = mem::replace(&mut self.slots[slot as usize], card);
        self.index(slot, true);
        if is_done != (old.list == List::Done) {
            self.requeue_dependents(old.id);
        }
        old
    }

    /// Enters a card in the indexes, or takes it out.
    fn index(&mut self, slot: Slot, enter: bool) {
        let card = self.at(slot).clone();
        let name = |names: &mut HashMap<_, _>, name| match enter {
            true => names.insert(name, card.id),
            false => names.remove(&name),
        };
        if card.list != List::Done {
            name(&mut self.open_titles, tidy::folded(&card.title));
        }
        if let Some(key) = &card.key {
            name(&mut self.keys, key.clone());
        }
        if let Some(claim) = &card.claim {
            toggle(&mut self.leases, (claim.expires, slot), enter);
        }
        for &dependency in &card.dependencies {
            toggle(&mut self.dependents, (dependency, slot), enter);
        }
        toggle(
            &mut self.listed,
            (card.list, (Reverse(card.priority), slot)),
            enter,
        );
        let count = &mut self.counts.0[card.list as usize];
        *count = if enter { *count + 1 } else { *count - 1 };
        self.queue(slot, enter);
    }

    fn queue(&mut self, slot: Slot, if_ready: bool) {
        let card = &self.slots[slot as usize];
        if !matches!(card.list, List::Backlog | List::Review) {
            return;
        }
        let enter = if_ready && rules::is_ready(card, self);
        let assignee = card
            .assignee
            .as_deref()
            .filter(|_| card.list == List::Backlog);
        let assignee = assignee.map(tidy::folded);
        let labels = card.labels.iter().map(String::as_str);
        let labels = labels.chain(card.labels.is_empty().then_some(""));
        for label in labels.map(Some).chain([None]) {
            let (list, has_work, assignee) = (card.list, card.has_work(), assignee.as_deref());
            let queue = self.hasher.hash_one(Queue {
                list,
                has_work,
                assignee,
                label,
            });
            toggle(
                &mut self.queues,
                (queue, (Reverse(card.priority), slot)),
                enter,
            );
        }
        self.stirred |= enter;
    }

    fn requeue_dependents(&mut self, id: CardId) {
        let dependents = self.dependents.range((id, 0)..=(id, Slot::MAX));
        for slot in dependents.map(|&(_, slot)| slot).collect::<Vec<_>>() {
            self.queue(slot, true);
        }
    }
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    match present {
        true => set.insert(item),
        false => set.remove(&item),
    };
}

impl View for Cards {
    fn card(&self, id: CardId) -> Option<&Card> {
        self.ids.get(&id).map(|&slot| &**self.at(slot))
    }

    fn keyed(&self, key: &str) -> Option<CardId> {
        self.keys.get(key).copied()
    }

    fn titled(&self, folded: &str) -> Option<CardId> {
        self.open_titles.get(folded).copied()
    }

    fn cards(&self) -> impl ExactSizeIterator<Item = &Card> {
        self.slots.iter().map(|card| &**card)
    }
}
