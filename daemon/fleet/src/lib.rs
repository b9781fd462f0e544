//! Worker profiles and crews, what their agents are asked and answer, and scanners' findings.
//! Nothing here writes a file or starts a process.

pub mod answer;
pub mod catalog;
pub mod crew;
pub mod finding;
mod muster;
pub mod profile;
pub mod prompt;
pub mod rescan;
pub mod sarif;
mod schedule;
mod settings;
pub mod shelf;
mod text;
pub mod vex;
mod written;

pub use catalog::Catalog;
pub use crew::{Crew, Member};
pub use finding::{Finding, Scan};
pub use muster::Start;
pub use profile::{Invocation, Profile, Role, Success};
pub use schedule::Schedule;
pub use settings::{Forge, Settings, Table};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] belay_settings::Error),
    #[error("{problem}")]
    Usage { problem: String, hint: String },
}

impl Error {
    fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage {
            problem: problem.into(),
            hint: hint.into(),
        }
    }

    pub fn hint(&self) -> Option<String> {
        match self {
            Self::File(error) => error.hint(),
            Self::Usage { hint, .. } => Some(hint.clone()),
        }
    }
}
