//! What an agent says it achieved, and checking that by running the project's tests.

mod record;

pub use record::Stated;
