//! Supervised processes, without the processes: what defines one, what becomes of it, and its log.

mod entry;
mod life;
pub mod log;
mod order;
mod pattern;
mod port;
pub mod procfile;
pub mod proposal;

pub use entry::{Entry, Recovery, Words, check_name};
pub use life::{Event, Life, State};
pub use order::start_order;
pub use pattern::Pattern;
pub use port::Published;

/// Something that a user wrote is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct Error {
    pub problem: String,
    pub hint: &'static str,
}

fn wrong<T>(problem: impl Into<String>, hint: &'static str) -> Result<T, Error> {
    let problem = problem.into();
    Err(Error { problem, hint })
}
