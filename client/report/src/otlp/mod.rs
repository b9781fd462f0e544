//! Traces and verdicts as OpenTelemetry spans, and other programs' spans beside them.
//!
//! What is exported is identifiers, enums and numbers: never a command, a path, a host or a message.

mod import;
mod send;
mod span;
mod steps;
mod trials;

pub use import::{Foreign, ImportError, MAX_IMPORT_BYTES, import};
pub use send::{Exporter, SendError};
pub use span::{Spans, to_json};
pub use steps::{Judged, Recorded, caller};
pub use trials::of_report;
