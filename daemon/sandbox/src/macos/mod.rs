//! The macOS back end: each step is `sandbox-exec`, in a session of its own.
//!
//! It has the public types of the Linux one, whose comments give the contracts. `docs/macos.md`
//! says where it falls short of them.

mod control;
mod doctor;
mod group;
pub mod launcher;
mod reporter;
mod running;
mod sandboxes;
mod spawn;

pub use control::Control;
pub use doctor::doctor;
pub use reporter::Reporter;
pub use running::Running;
pub use sandboxes::Sandboxes;
pub(crate) use spawn::pipe;

/// The note that every step carries.
const LACKS: &str = "on macOS, a step can see host files' names and sizes; a process that leaves \
    its group outlives the step, still confined; it has no /tmp, loopback or warm caches; and its \
    writes and refusals are not listed";
