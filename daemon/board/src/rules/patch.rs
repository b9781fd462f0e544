//! One change to one field of a card.

use serde::{Deserialize, Serialize};

use crate::{Actor, Card, CardId, Claim, Event, Gate, Happened, List, Note, Work, limits};

/// The order of the variants is the board file's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Patch {
    Title(String),
    Body(String),
    List(List),
    Labels(Vec<String>),
    Priority(i32),
    Assignee(Option<String>),
    Dependencies(Vec<CardId>),
    Gates(Vec<Gate>),
    FollowUps(u32),
    Attempts(u32),
    Claim(Option<Claim>),
    Work(Box<Work>),
    Note(Note),
    Event(Event),
    NoNotes,
}

impl Patch {
    pub(super) fn event(at: i64, by: &Actor, what: Happened) -> Self {
        Self::Event(Event {
            at,
            by: by.clone(),
            what,
        })
    }

    pub fn apply(self, card: &mut Card) {
        match self {
            Self::Title(title) => card.title = title,
            Self::Body(body) => card.body = body,
            Self::List(list) => card.list = list,
            Self::Labels(labels) => card.labels = labels,
            Self::Priority(priority) => card.priority = priority,
            Self::Assignee(assignee) => card.assignee = assignee,
            Self::Dependencies(dependencies) => card.dependencies = dependencies,
            Self::Gates(gates) => card.gates = gates,
            Self::FollowUps(follow_ups) => card.follow_ups = follow_ups,
            Self::Attempts(attempts) => card.attempts = attempts,
            Self::Claim(claim) => card.claim = claim,
            Self::Work(work) => card.work = Some(work),
            Self::Note(note) => card.notes.push(note),
            Self::NoNotes => card.notes.clear(),
            Self::Event(event) => {
                if card.history.len() >= limits::HISTORY {
                    card.history.remove(1);
                }
                card.history.push(event);
            }
        }
    }
}
