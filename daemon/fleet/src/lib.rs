//! Worker profiles and crews, what their agents are asked and answer, and scanners' findings.
//! Nothing here writes a file or starts a process.

pub mod answer;
pub mod crew;
pub mod finding;
pub mod profile;

pub use crew::{Crew, Member};
pub use finding::{Finding, Scan};
pub use profile::{Profile, Role, Success};
