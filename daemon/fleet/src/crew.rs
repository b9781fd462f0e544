//! A set of workers that start together.

use crate::Profile;

/// Ready to start: each member has an agent or a scanner, and a pass budget.
#[derive(Clone, Debug, PartialEq)]
pub struct Crew {
    pub name: String,
    pub members: Vec<Member>,
    /// The most members that work at once.
    pub max_workers: Option<u32>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// As in `delivery-builder-1`.
    pub name: String,
    pub profile: Profile,
}
