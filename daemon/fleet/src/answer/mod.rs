//! What a reviewer's or a scout's agent answers.

mod find;
mod review;
mod split;

use std::hash::{BuildHasher, RandomState};

pub use review::review;
pub use split::split;

pub const MAX_CLAUSES: usize = 12;

/// How much of the end of an agent's output is searched.
pub const MAX_BYTES: usize = 256 << 10;

/// Why an answer is refused. It quotes nothing of the answer, so it can go in the next prompt.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn refuse<T>(why: impl Into<String>) -> Result<T, Error> {
    Err(Error(why.into()))
}

/// Made for each pass, so that no file or card that the agent quotes can hold an answer.
pub fn nonce() -> String {
    format!("{:016x}", RandomState::new().hash_one(0))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    /// Never true if a decision failed.
    pub approved: bool,
    /// Never empty unless approved.
    pub notes: String,
    /// One for each manual gate, in the card's order.
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub passed: bool,
    pub reason: String,
}

/// A request, split. Every card covers a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    pub clauses: Vec<Clause>,
    pub cards: Vec<Draft>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub text: String,
    pub cover: Cover,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cover {
    /// An index into `Split::cards`.
    Card(usize),
    /// Why no card covers it.
    Gap(String),
}

/// A card that is yet to be filed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft {
    pub title: String,
    pub body: String,
    /// Each is `SUITE` or `SUITE::TEST` for a detected suite, or `manual:TEXT`.
    pub gates: Vec<String>,
    /// The indices of earlier cards that it depends on.
    pub after: Vec<usize>,
}
