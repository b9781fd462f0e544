//! Claims: who may take a card, and what its holder may do.

use std::{iter, time::Duration};

use super::{Patch, View, tidy};
use crate::{
    Actor, Card, Claim, Error, Filter, Happened, List, Note, Outcome, Release, Result, Work, limits,
};

/// Whether the card waits for a worker and for nothing else.
pub fn is_ready(card: &Card, view: &impl View) -> bool {
    let is_done = |id: &_| view.card(*id).is_some_and(|card| card.list == List::Done);
    matches!(card.list, List::Backlog | List::Review) && card.dependencies.iter().all(is_done)
}

/// Whether a [tidied](tidy::filter) filter takes the card once it is ready.
pub fn fits(card: &Card, filter: &Filter) -> bool {
    let labels_fit = match card.labels.is_empty() {
        _ if filter.labels.is_empty() && !filter.unlabelled => true,
        true => filter.unlabelled,
        false => card
            .labels
            .iter()
            .any(|label| filter.labels.contains(label)),
    };
    // The assignee is who does the card. Someone else reviews it.
    let assignee = card
        .assignee
        .as_ref()
        .filter(|_| card.list == List::Backlog);
    let mut names = iter::once(&filter.worker).chain(&filter.aliases);
    card.list == filter.from
        && labels_fit
        && assignee
            .is_none_or(|assignee| names.any(|name| tidy::folded(name) == tidy::folded(assignee)))
        && (!filter.with_work || card.has_work())
        && filter.card.is_none_or(|id| id == card.id)
}

/// For a card that is ready and fits.
pub fn claim(card: &Card, filter: &Filter, token: u64, now: i64) -> Vec<Patch> {
    let lease_ms = filter.lease.as_millis() as u32;
    let claim = Claim {
        worker: filter.worker.clone(),
        token,
        from: card.list,
        lease_ms,
        expires: now + i64::from(lease_ms),
    };
    vec![
        Patch::List(List::InProgress),
        Patch::Claim(Some(claim)),
        Patch::event(
            now,
            &Actor::worker(&filter.worker),
            Happened::Claimed { from: card.list },
        ),
    ]
}

pub fn renew(card: &Card, token: u64, lease: Option<Duration>, now: i64) -> Result<Vec<Patch>> {
    let lease_ms = lease.map(tidy::lease).transpose()?;
    let mut claim = held(card, token, now)?.clone();
    claim.lease_ms = lease_ms.unwrap_or(claim.lease_ms);
    claim.expires = now + i64::from(claim.lease_ms);
    Ok(vec![Patch::Claim(Some(claim))])
}

pub fn record(card: &Card, token: u64, work: Work, now: i64) -> Result<Vec<Patch>> {
    let by = Actor::worker(&held(card, token, now)?.worker);
    Ok(vec![
        Patch::Work(tidy::work(work)?),
        Patch::event(now, &by, Happened::Recorded),
    ])
}

pub fn release(card: &Card, token: u64, release: Release, now: i64) -> Result<Vec<Patch>> {
    if release.outcome == Outcome::To(List::InProgress) {
        return Err(Error::Invalid(
            "a card is released to backlog, review, blocked or done; to keep it, renew the lease"
                .into(),
        ));
    }
    let claim = held(card, token, now)?;
    let by = Actor::worker(&claim.worker);
    let mut patches = vec![Patch::Claim(None)];
    patches.extend(release.work.map(tidy::work).transpose()?.map(Patch::Work));

    let text = tidy::prose(&tidy::clipped(
        &release.note.unwrap_or_default(),
        limits::NOTE,
    ));
    if !text.is_empty() {
        let note = Note {
            at: now,
            by: by.clone(),
            text,
        };
        if tidy::weight(card.notes.iter().chain([&note])) > limits::ALL_NOTES {
            return Err(Error::Limit(format!(
                "card {} has no room for another note; release it without one",
                card.id
            )));
        }
        patches.push(Patch::Note(note));
    }

    let (to, counts) = match release.outcome {
        Outcome::To(list) => (list, false),
        Outcome::Returned => (claim.from, false),
        Outcome::Failed => (claim.from, true),
        Outcome::Rejected => (List::Backlog, true),
    };
    if counts {
        let (to, attempt) = after_attempt(card, to);
        let what = Happened::Failed { to, attempt };
        patches.extend([
            Patch::List(to),
            Patch::Attempts(attempt),
            Patch::event(now, &by, what),
        ]);
    } else {
        patches.extend([
            Patch::List(to),
            Patch::event(now, &by, Happened::Released { to }),
        ]);
    }
    Ok(patches)
}

/// Nothing, unless the card's lease has run out.
pub fn lapse(card: &Card, now: i64) -> Vec<Patch> {
    let Some(claim) = card.claim.as_ref().filter(|claim| claim.expires <= now) else {
        return Vec::new();
    };
    let (to, attempt) = after_attempt(card, claim.from);
    let what = Happened::Lapsed {
        worker: claim.worker.clone(),
        to,
        attempt,
    };
    vec![
        Patch::Claim(None),
        Patch::List(to),
        Patch::Attempts(attempt),
        Patch::event(now, &Actor::Belay, what),
    ]
}

fn after_attempt(card: &Card, back_to: List) -> (List, u32) {
    match card.attempts.saturating_add(1) {
        attempt @ limits::ATTEMPTS.. => (List::Blocked, attempt),
        attempt => (back_to, attempt),
    }
}

/// The fence that every write of a holder passes.
fn held(card: &Card, token: u64, now: i64) -> Result<&Claim> {
    let why = match &card.claim {
        Some(claim) if claim.token != token => {
            format!("{} holds it under another token", claim.worker)
        }
        Some(claim) if claim.expires > now => return Ok(claim),
        Some(_) => "the lease has run out".into(),
        None => {
            let ending = card
                .history
                .iter()
                .rev()
                .find_map(|event| match event.what {
                    Happened::Lapsed { .. } => Some("its last lease lapsed"),
                    Happened::Moved {
                        revoked: Some(_), ..
                    } => Some("a move revoked its last claim"),
                    Happened::Released { .. } | Happened::Failed { .. } => Some("it was released"),
                    _ => None,
                });
            format!(
                "{}, and it is in {}",
                ending.unwrap_or("nobody holds it"),
                card.list
            )
        }
    };
    Err(Error::LostClaim {
        card: card.id,
        token,
        why,
    })
}
