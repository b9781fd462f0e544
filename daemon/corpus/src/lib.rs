//! Self-contained cases of agents' failures, and their labels.
//!
//! A [`Case`] is one file. Its [`Head`] has what people say of it and the verdict on record; its
//! [`Body`] has a trace with all that the trace names. A [`Packer`] takes a body out of a store, and
//! [`Body::unpack`] puts it in another. Whatever is read is checked, since it may be anybody's.

mod body;
mod check;
mod compressed;
mod dotenv;
mod error;
mod file;
mod grade;
mod head;
mod pack;
mod purge;
mod records;
mod scrub;
mod shelf;
pub mod suggest;
mod unpack;

pub use body::{Body, Item, Kind, Node, StandIn};
pub use check::{MAX_BYTES, MAX_RECORDS};
pub use error::{Error, Result};
pub use file::Case;
pub use grade::{Outcome, Score, outcome};
pub use head::{Finding, Head, Label, Status, Truth, Verdict, check_name};
pub use pack::Packer;
pub use records::each_object;
pub use shelf::Shelf;
pub use unpack::Unpacked;
