//! What an agent says it achieved, and checking that by running the project's tests.

mod branch;
mod check;
mod exam;
mod record;
mod sitting;
mod states;
mod traces;
mod trust;

pub use check::Checked;
pub use exam::{Exam, Selection, Subject, SuiteRun};
pub use record::{Stated, TEXT_LIMIT};
pub use states::relative;
pub use traces::{Options, Span};
