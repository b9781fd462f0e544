//! Putting cards on a board for a scout or a scanner.

use belay_board::{Added, limits};
use belay_secrets::Secrets;

use super::sheet::line;

#[derive(Default)]
pub struct Filed {
    /// The ids of the cards that are new.
    pub created: Vec<String>,
    /// For the worker's log. Empty if there was nothing to do.
    pub summary: String,
}

impl Filed {
    pub(super) fn new(added: &[Added], summary: impl FnOnce(usize) -> String) -> Self {
        let new = added.iter().filter(|it| it.created);
        let created = Vec::from_iter(new.map(|it| it.card.id.to_string()));
        Self {
            summary: summary(created.len()),
            created,
        }
    }
}

/// Somebody else's text, as a card's title.
pub(super) fn title(secrets: &Secrets, text: &str) -> String {
    let whole = line(secrets, text);
    whole.chars().take(limits::TITLE).collect()
}

pub fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}
