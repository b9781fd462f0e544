//! Turning drafts into cards: duplicates, dependencies and the bounds on follow-ups.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
    mem,
};

use super::{Patch, View, tidy};
use crate::{
    Actor, Card, CardId, Dependency, Draft, Error, Event, Happened, List, Origin, Past, Result,
    error::quoted, limits,
};

/// What adding some drafts comes to.
#[derive(Debug)]
pub struct Admission {
    /// Each draft's card, and whether it is new.
    pub answers: Vec<(CardId, bool)>,
    pub cards: Vec<Card>,
    /// For the card that the new ones follow up.
    pub parent: Option<(CardId, Vec<Patch>)>,
}

/// `drafts` are [tidied](tidy::draft). `random` gives the bits of new ids.
pub fn admit(
    mut drafts: Vec<Draft>,
    origin: &Origin,
    view: &impl View,
    now: i64,
    random: impl FnMut() -> u64,
) -> Result<Admission> {
    let parent = origin
        .parent()
        .map(|id| view.card(id).ok_or_else(|| Error::missing(id)));
    let (parent, follows) = (parent.transpose()?, matches!(origin, Origin::Agent { .. }));
    drafts
        .iter_mut()
        .for_each(|draft| confine(draft, origin, now));
    let answers = identify(&drafts, origin, view, random);

    let mut cards = Vec::new();
    for (index, mut draft) in drafts.into_iter().enumerate() {
        let (id, true) = answers[index] else { continue };
        let mut dependencies = Vec::new();
        for dependency in mem::take(&mut draft.dependencies) {
            let on = match dependency {
                Dependency::Card(on) => view.card(on).ok_or_else(|| Error::missing(on))?.id,
                Dependency::Draft(other) => match answers.get(other) {
                    // It waits for its own duplicate.
                    Some(&(on, false)) if on == id => continue,
                    Some(&(on, _)) => on,
                    None => {
                        return Err(Error::Invalid(format!(
                            "there is no draft {other} to depend on"
                        )));
                    }
                },
            };
            dependencies.extend((!dependencies.contains(&on)).then_some(on));
        }
        let hops = parent.map_or(0, |parent| parent.hops + u32::from(follows));
        cards.push(Card {
            dependencies,
            hops,
            ..card(id, draft, origin, now)
        });
    }
    if view.cards().len() + cards.len() > limits::CARDS {
        return Err(Error::Limit(format!(
            "a board holds at most {} cards; export the open ones to a new board",
            limits::CARDS
        )));
    }
    no_cycle(&cards)?;
    let parent = match parent.filter(|_| follows && !cards.is_empty()) {
        Some(parent) => Some((parent.id, follow_up(parent, &cards, &origin.actor(), now)?)),
        None => None,
    };
    Ok(Admission {
        answers,
        cards,
        parent,
    })
}

/// Takes out what this origin has no say in.
fn confine(draft: &mut Draft, origin: &Origin, now: i64) {
    if !matches!(origin, Origin::Import { .. }) {
        draft.past = Past::default();
    }
    for note in &mut draft.past.notes {
        note.at = if note.at == 0 { now } else { note.at };
        if !matches!(note.by, Actor::Imported { .. }) {
            note.by = Actor::Imported {
                name: note.by.to_string(),
            };
        }
    }
    // With a key, an agent could keep a scout or a scanner from ever filing something.
    if matches!(origin, Origin::Agent { .. }) {
        (draft.list, draft.key) = (List::Review, None);
    }
}

/// Finds each draft among the cards and the drafts before it, or gives it an id.
fn identify(
    drafts: &[Draft],
    origin: &Origin,
    view: &impl View,
    mut random: impl FnMut() -> u64,
) -> Vec<(CardId, bool)> {
    let (mut ids, mut keys) = (HashSet::new(), HashMap::new());
    let (mut open, mut done) = (HashMap::new(), HashMap::new());
    let done_before = LazyCell::new(|| {
        let cards = view.cards().filter(|card| card.list == List::Done);
        cards
            .map(|card| (tidy::folded(&card.title), card.id))
            .collect::<HashMap<_, _>>()
    });
    let answer = |draft: &Draft| {
        let (title, is_done) = (tidy::folded(&draft.title), draft.list == List::Done);
        let by_id = || {
            draft
                .past
                .id
                .filter(|id| view.card(*id).is_some() || ids.contains(id))
        };
        let by_key = || {
            let key = draft.key.as_ref()?;
            view.keyed(key).or_else(|| keys.get(key).copied())
        };
        let by_title = || match origin {
            // Done cards may share a title, and their ids tell them apart.
            _ if is_done && draft.past.id.is_some() => None,
            // Importing a file again adds none of its ticked items again.
            Origin::Import { .. } if is_done => (done
                .get(&title)
                .or_else(|| done_before.get(&title))
                .copied())
            .or_else(|| view.titled(&title)),
            _ => view.titled(&title).or_else(|| open.get(&title).copied()),
        };
        if let Some(known) = by_id().or_else(by_key).or_else(by_title) {
            return (known, false);
        }
        let mut id = draft.past.id.unwrap_or_else(|| CardId::from_bits(random()));
        while view.card(id).is_some() || !ids.insert(id) {
            id = CardId::from_bits(random());
        }
        keys.extend(draft.key.clone().map(|key| (key, id)));
        if is_done { &mut done } else { &mut open }.insert(title, id);
        (id, true)
    };
    drafts.iter().map(answer).collect()
}

fn card(id: CardId, draft: Draft, origin: &Origin, now: i64) -> Card {
    Card {
        id,
        title: draft.title,
        body: draft.body,
        list: draft.list,
        labels: draft.labels,
        priority: draft.priority,
        assignee: draft.assignee,
        dependencies: Vec::new(),
        gates: draft.gates,
        key: draft.key,
        origin: origin.clone(),
        hops: 0,
        follow_ups: 0,
        created: draft.past.created.unwrap_or(now),
        attempts: 0,
        claim: None,
        work: None,
        notes: draft.past.notes,
        history: vec![Event {
            at: now,
            by: origin.actor(),
            what: Happened::Added { to: draft.list },
        }],
    }
}

/// No older card depends on a new one, so a cycle would lie among the new.
fn no_cycle(cards: &[Card]) -> Result<()> {
    let dependent = cards.iter().filter(|card| !card.dependencies.is_empty());
    let mut unseen: HashMap<_, _> = dependent.map(|card| (card.id, card)).collect();
    let mut on_path = HashMap::new();
    for start in cards {
        let mut path = Vec::new();
        let mut next = Some(start.id);
        while let Some(id) = next {
            if let Some(title) = on_path.get(&id).copied() {
                return Err(Error::Refused(format!(
                    "the card {} would depend on itself; remove a dependency from the cycle",
                    quoted(title)
                )));
            }
            if let Some(card) = unseen.remove(&id) {
                on_path.insert(id, card.title.as_str());
                path.push((id, card.dependencies.iter()));
            }
            next = None;
            while let (None, Some((id, rest))) = (next, path.last_mut()) {
                next = rest.next().copied();
                if next.is_none() {
                    on_path.remove(id);
                    path.pop();
                }
            }
        }
    }
    Ok(())
}

fn follow_up(parent: &Card, cards: &[Card], by: &Actor, now: i64) -> Result<Vec<Patch>> {
    let (id, filed) = (parent.id, parent.follow_ups + cards.len() as u32);
    if parent.hops >= limits::HOPS {
        return Err(Error::Limit(format!(
            "card {id} ends a chain of {} follow-ups, the longest allowed; leave a note instead",
            limits::HOPS
        )));
    }
    if filed > limits::FOLLOW_UPS {
        return Err(Error::Limit(format!(
            "a card has at most {} follow-ups, and {id} has {}; leave a note instead",
            limits::FOLLOW_UPS,
            parent.follow_ups
        )));
    }
    let events = cards
        .iter()
        .map(|card| Patch::event(now, by, Happened::FollowedUp { card: card.id }));
    Ok(events.chain([Patch::FollowUps(filed)]).collect())
}
