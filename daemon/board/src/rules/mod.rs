//! The board's rules, as pure functions of a card, a request and the time.
//!
//! Each gives the patches to apply, or refuses. A back end only has to make reading the cards and
//! applying the patches atomic, with a lock or by compare-and-set.

mod admit;
mod edit;
mod lease;
mod patch;
mod search;
pub mod tidy;

pub use admit::{Admission, admit};
pub use edit::{edit, move_to, note};
pub use lease::{claim, fits, is_ready, lapse, record, release, renew};
pub use patch::Patch;
pub use search::Search;

use crate::{Card, CardId};

/// What the rules need to know of other cards.
pub trait View {
    fn card(&self, id: CardId) -> Option<&Card>;
    fn keyed(&self, key: &str) -> Option<CardId>;
    /// The card that is not done and whose title [folds](tidy::folded) to this.
    fn titled(&self, folded: &str) -> Option<CardId>;
    fn cards(&self) -> impl ExactSizeIterator<Item = &Card>;
}
