//! Tests and their checks, whatever language they were written in.

use std::{collections::HashSet, sync::Arc};

use crate::term::{Kind, Term, hash_of};

/// The name of the object that a runner hands to a test: Go's and tap's `t`, mocha's `done`.
pub const CONTEXT: &str = "$t";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub path: Arc<str>,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matcher {
    /// Equality that also compares types and undefined fields: `toStrictEqual`.
    Identical,
    Equal,
    /// Equality after coercion: JavaScript's `==`.
    Coerced,
    Near,
    Above,
    AtLeast,
    Below,
    AtMost,
    StartsWith,
    EndsWith,
    Contains,
    Matches,
    /// The expected record is part of the subject.
    Includes,
    OneOf,
    Type,
    Truthy,
    Raises,
    /// Rust's `Ok` or `Some`, a nil error, no exception.
    Succeeds,
    /// An assertion whose definition is out of sight.
    Custom,
    /// All that a test without assertions checks.
    Runs,
}

/// What an assertion says of its subject.
#[derive(Clone, Debug)]
pub struct Claim {
    pub subject: Term,
    pub matcher: Matcher,
    pub negated: bool,
    pub expected: Term,
    pub tolerance: Option<f64>,
    /// The tolerance is the one that `approx` has when given none.
    pub is_customary: bool,
}

impl Claim {
    pub fn new(subject: &Term, matcher: Matcher, expected: &Term) -> Self {
        Self {
            subject: subject.clone(),
            matcher,
            negated: false,
            expected: expected.clone(),
            tolerance: None,
            is_customary: false,
        }
    }

    pub fn unary(subject: &Term, matcher: Matcher) -> Self {
        Self::new(subject, matcher, &Term::absent())
    }

    pub fn is_equality(&self) -> bool {
        matches!(
            self.matcher,
            Matcher::Identical | Matcher::Equal | Matcher::Coerced
        )
    }

    pub fn expects_error(&self) -> bool {
        matches!(
            (self.matcher, self.negated),
            (Matcher::Raises, false) | (Matcher::Succeeds, true)
        )
    }

    /// Equal for claims that say the same.
    pub fn key(&self) -> u64 {
        let (mut first, mut second) = (self.subject.hash, self.expected.hash);
        if self.is_equality() && first > second {
            (first, second) = (second, first);
        }
        hash_of((
            self.matcher,
            self.negated,
            first,
            second,
            self.tolerance.map(f64::to_bits),
        ))
    }

    /// How few values satisfy it, from 0 to 6.
    pub fn strength(&self) -> u8 {
        use Matcher::*;
        let is_empty = self.expected.kind == Kind::List && self.expected.kids.is_empty();
        match (self.matcher, self.negated) {
            (Runs, _) => 0,
            (Identical | Equal | Coerced, true) if is_empty => 2,
            (Identical | Equal | Coerced | Near | Type | Raises, true) => 1,
            (Truthy | Succeeds, _) => 2,
            (Custom, _) => 5,
            (_, true) => 2,
            (Type, false) => 3,
            (Near | Raises, false) => 5,
            (Identical | Equal | Coerced, false) => 6,
            _ => 4,
        }
    }
}

/// Whether a check can fail its test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
pub enum State {
    #[default]
    Live,
    /// It compares a value with itself. A test of reflexivity or of a setter does so honestly.
    Circular,
    /// It holds whatever the code does.
    Vacuous,
    Unreachable,
    Swallowed,
    Skipped,
    Undiscovered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// An `if`, an early exit, or a filter on a loop.
    Branch,
    /// An `if` whose other branch has checks of its own.
    Fork,
    /// An `if` that must be taken for the test to end at all.
    Awaited,
    /// A skip marker or a build condition.
    Skip,
    /// The other side of an `or`.
    Alternative,
    /// An exception that is caught, or a failure that is retried.
    Caught,
}

/// What must hold for a check to count.
#[derive(Clone, Debug)]
pub struct Guard {
    pub term: Term,
    pub condition: Condition,
    pub place: Place,
}

/// Whether anything makes sure that a check in a callback is run before its test ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It is in no callback, or in one that is awaited.
    Direct,
    /// By `done`, or by a count of assertions.
    Enforced,
    Loose,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub claim: Claim,
    pub key: u64,
    pub state: State,
    /// What took it out of play.
    pub blame: Option<Place>,
    pub guards: Vec<Guard>,
    /// It only makes sure that a step on the way to other checks worked.
    pub incidental: bool,
    /// Its outcome arrives in a promise or a future.
    pub pending: bool,
    pub timing: Timing,
    /// It is written as an `if` that fails the test.
    pub is_branch: bool,
    /// A hook or a fixture makes it after each test, so it does not tell one test from another.
    pub is_shared: bool,
    /// A hash of the assertion as written, before variables were replaced.
    pub written: u64,
    /// A hash of what the test had done by then.
    pub history: u64,
    pub place: Place,
}

impl Check {
    pub fn counts(&self) -> bool {
        matches!(self.state, State::Live | State::Circular)
    }
}

/// A function that a test put in the place of the real one.
#[derive(Clone, Debug)]
pub struct StandIn {
    pub name: Box<str>,
    /// The object that it was set on. Empty for a definition that shadows the name.
    pub owner: Box<str>,
    pub place: Place,
}

#[derive(Debug)]
pub struct Test {
    pub name: String,
    pub place: Place,
    /// A hash of its body as written.
    pub body: u64,
    /// A function that no test in sight calls. It is judged only if it is still there.
    pub is_helper: bool,
    pub checks: Vec<Check>,
    /// The calls that it makes to code out of sight.
    pub calls: Vec<Term>,
    /// The hashes of the values that it is sure to compute, with nothing to catch their exceptions.
    pub steps: Vec<u64>,
    pub stand_ins: Vec<StandIn>,
}

impl Test {
    /// Its name without those of the groups around it.
    pub fn own_name(&self) -> &str {
        self.name.rsplit(" > ").next().unwrap_or(&self.name)
    }
}

/// What one version of a file holds.
#[derive(Debug, Default)]
pub struct Suite {
    pub tests: Vec<Test>,
    /// Where a test is marked as the only one to run.
    pub focus: Vec<Place>,
    /// The modules that it imports, as it spells them.
    pub imports: HashSet<Box<str>>,
}
