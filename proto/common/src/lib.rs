//! Small functions that the clients and the daemon both need. This crate depends on no other of ours.

pub mod file;
mod json;
pub mod python;
mod text;
mod time;
mod turns;

pub use json::without_lone_surrogates;
pub use text::{count, fence, listed, some_of, variant};
pub use time::{now_ms, parse_duration};
pub use turns::{Turn, Turns};
