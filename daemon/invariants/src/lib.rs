//! The user's invariants: how they are written, how layers of settings combine, and which changes
//! break them. Nothing here reads a file or knows of snapshots.

mod breach;
mod globs;
mod inline;
mod kinds;
mod table;
mod terms;

pub use breach::{Breach, Edit, How, Side};
pub use globs::Globs;
pub use table::{Flags, Invariant, Mode, Preset, Switch, WeakeningTable};
pub use terms::{Held, Source, Terms, Weakening};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is not a preset; the presets are {all}", all = Preset::names())]
    UnknownPreset(String),
    #[error("the preset {0} needs paths, as in `paths = [\"src\"]` or `--invariant {0}=src`")]
    NeedsPaths(&'static str),
    #[error("the preset {0} is not about files, so it takes no paths")]
    TakesNoPaths(&'static str),
    #[error("`{pattern}` is not a pattern for paths in the workspace: {problem}")]
    Pattern { pattern: String, problem: String },
    #[error("{what} is limited to {limit}")]
    TooMuch { what: &'static str, limit: String },
}
