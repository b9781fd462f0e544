//! Who did something, and where a card came from. The daemon says both; no request does.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::CardId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Person {
        uid: u32,
    },
    Worker {
        name: String,
    },
    /// The agent that a worker runs, or one behind `mcp serve`.
    Agent {
        worker: String,
    },
    /// Whoever an imported file names, on its word alone.
    Imported {
        name: String,
    },
    Belay,
}

impl Actor {
    pub fn worker(name: impl Into<String>) -> Self {
        Self::Worker { name: name.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Person {
        uid: u32,
    },
    Import {
        uid: u32,
    },
    /// A follow-up of `parent`.
    Agent {
        worker: String,
        trace: String,
        parent: CardId,
    },
    /// `parent` is the request that was split, if there was one.
    Scout {
        worker: String,
        parent: Option<CardId>,
    },
    Scanner {
        worker: String,
        scanner: String,
    },
}

impl Origin {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Person { .. } => "person",
            Self::Import { .. } => "import",
            Self::Agent { .. } => "agent",
            Self::Scout { .. } => "scout",
            Self::Scanner { .. } => "scanner",
        }
    }

    pub fn parent(&self) -> Option<CardId> {
        match self {
            Self::Agent { parent, .. } => Some(*parent),
            Self::Scout { parent, .. } => *parent,
            _ => None,
        }
    }

    pub fn actor(&self) -> Actor {
        match self {
            Self::Person { uid } | Self::Import { uid } => Actor::Person { uid: *uid },
            Self::Agent { worker, .. } => Actor::Agent {
                worker: worker.clone(),
            },
            Self::Scout { worker, .. } | Self::Scanner { worker, .. } => Actor::worker(worker),
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Person { uid } => write!(f, "user {uid}"),
            Self::Worker { name } => write!(f, "worker {name}"),
            Self::Agent { worker } if worker.is_empty() => write!(f, "an agent"),
            Self::Agent { worker } => write!(f, "agent of {worker}"),
            Self::Imported { name } if name.is_empty() => write!(f, "(imported)"),
            Self::Imported { name } => write!(f, "{name} (imported)"),
            Self::Belay => write!(f, "belay"),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Person { .. } | Self::Agent { .. } => self.actor().fmt(f)?,
            Self::Import { uid } => write!(f, "import by user {uid}")?,
            Self::Scout { worker, .. } => write!(f, "scout {worker}")?,
            Self::Scanner { scanner, .. } => write!(f, "scanner {scanner}")?,
        }
        (self.parent()).map_or(Ok(()), |parent| write!(f, ", from card {parent}"))
    }
}
