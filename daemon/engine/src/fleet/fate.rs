//! How a claim ends.

use belay_board::{List, Outcome};

use super::streak::Sign;
use crate::error::Error;

/// What becomes of a card.
pub(super) struct Fate {
    pub outcome: Outcome,
    pub reason: String,
    pub sign: Sign,
    /// The worker did its job.
    pub succeeded: bool,
}

impl Fate {
    pub fn success(outcome: Outcome, reason: String) -> Self {
        Self {
            succeeded: true,
            ..Self::new(outcome, Sign::Sound, reason)
        }
    }

    pub fn blocked(sign: Sign, reason: String) -> Self {
        Self::new(Outcome::To(List::Blocked), sign, reason)
    }

    /// The agent did not get to work.
    pub fn failed(reason: String) -> Self {
        Self::new(Outcome::Failed, Sign::Failed, reason)
    }

    pub fn new(outcome: Outcome, sign: Sign, reason: String) -> Self {
        Self {
            outcome,
            reason,
            sign,
            succeeded: false,
        }
    }
}

/// Why a job ends before its last line.
pub(super) enum Halt {
    Fate(Fate),
    Error(Error),
}

impl From<Fate> for Halt {
    fn from(fate: Fate) -> Self {
        Self::Fate(fate)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Halt {
    /// For an error that another attempt would meet again.
    pub fn lasting(error: Error) -> Self {
        match error {
            Error::Cancelled | Error::Stopping | Error::Busy => error.into(),
            _ => Fate::blocked(Sign::Blocked, error.explained()).into(),
        }
    }
}
