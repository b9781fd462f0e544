//! What a reviewer's or a scout's agent answers.

pub const MAX_CLAUSES: usize = 12;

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
