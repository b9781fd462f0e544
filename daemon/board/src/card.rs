//! A card. Times are milliseconds since 1970.
//!
//! These types are stored with postcard, so the order of their fields and variants is the board
//! file's format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Actor, CardId, Gate, GateResult, List, Origin};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub id: CardId,
    pub title: String,
    pub body: String,
    pub list: List,
    /// In lower case.
    pub labels: Vec<String>,
    /// Higher is claimed first.
    pub priority: i32,
    /// The only worker that may claim it from the backlog.
    pub assignee: Option<String>,
    /// Cards that have to be done before this one is claimed.
    pub dependencies: Vec<CardId>,
    pub gates: Vec<Gate>,
    /// No two cards ever have the same key, done or not.
    pub key: Option<String>,
    pub origin: Origin,
    /// How many follow-ups lie between this card and one that no agent filed.
    pub hops: u32,
    /// How many follow-ups were filed from this card.
    pub follow_ups: u32,
    pub created: i64,
    /// Claims that lapsed or failed since it was last unblocked.
    pub attempts: u32,
    pub claim: Option<Claim>,
    pub work: Option<Box<Work>>,
    pub notes: Vec<Note>,
    pub history: Vec<Event>,
}

/// A worker's hold on a card, which is in progress for as long as it lasts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub worker: String,
    /// Higher than that of any earlier claim on the card.
    pub token: u64,
    /// Where the card goes back to.
    pub from: List,
    pub lease_ms: u32,
    pub expires: i64,
}

/// What has been made for a card. Only the holder of a claim writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub branch: String,
    pub base: String,
    /// Empty until something is committed.
    pub head: String,
    pub worktree: Option<String>,
    pub traces: Vec<String>,
    pub results: Vec<GateResult>,
    pub pull_request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub at: i64,
    pub by: Actor,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub at: i64,
    pub by: Actor,
    pub what: Happened,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Happened {
    Added {
        to: List,
    },
    Edited {
        fields: Vec<String>,
    },
    /// `revoked` is the worker that lost its claim.
    Moved {
        from: List,
        to: List,
        revoked: Option<String>,
    },
    Noted,
    Claimed {
        from: List,
    },
    Recorded,
    Released {
        to: List,
    },
    Failed {
        to: List,
        attempt: u32,
    },
    Lapsed {
        worker: String,
        to: List,
        attempt: u32,
    },
    FollowedUp {
        card: CardId,
    },
}

impl Card {
    /// When it last changed, renewals aside.
    pub fn updated(&self) -> i64 {
        self.history.last().map_or(self.created, |event| event.at)
    }

    /// Whether there is a commit to review.
    pub fn has_work(&self) -> bool {
        self.work.as_ref().is_some_and(|work| !work.head.is_empty())
    }
}

impl Happened {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Added { .. } => "added",
            Self::Edited { .. } => "edited",
            Self::Moved { .. } => "moved",
            Self::Noted => "noted",
            Self::Claimed { .. } => "claimed",
            Self::Recorded => "recorded",
            Self::Released { .. } => "released",
            Self::Failed { .. } => "failed",
            Self::Lapsed { .. } => "lapsed",
            Self::FollowedUp { .. } => "followed_up",
        }
    }
}

impl fmt::Display for Happened {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Added { to } => write!(f, "added to {to}"),
            Self::Edited { fields } => write!(f, "edited {}", fields.join(", ")),
            Self::Moved { from, to, revoked } => {
                write!(f, "moved from {from} to {to}")?;
                (revoked.iter()).try_for_each(|worker| write!(f, ", revoking {worker}'s claim"))
            }
            Self::Noted => write!(f, "noted"),
            Self::Claimed { from } => write!(f, "claimed from {from}"),
            Self::Recorded => write!(f, "recorded work"),
            Self::Released { to } => write!(f, "released to {to}"),
            Self::Failed { to, attempt } => write!(f, "attempt {attempt} failed; now in {to}"),
            Self::Lapsed {
                worker,
                to,
                attempt,
            } => {
                write!(
                    f,
                    "{worker}'s lease lapsed on attempt {attempt}; now in {to}"
                )
            }
            Self::FollowedUp { card } => write!(f, "filed follow-up {card}"),
        }
    }
}
