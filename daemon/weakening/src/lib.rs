//! Judging whether a change weakened a project's tests.

mod abridge;
mod cache;
mod compare;
mod discovery;
mod doctest;
mod inline;
mod model;
mod report;
mod role;
mod run;
mod runner;
mod suspects;
mod syntax;
mod term;
mod world;

use std::cmp::Reverse;

pub use inline::InlineTests;
pub use report::{Cause, Finding, Level, Report};
pub use role::{Role, role};

use crate::{cache::Cache, world::World};

/// A larger file is not parsed, and is UNVERIFIED if it holds tests. A caller may pass just the
/// first `MAX_FILE_BYTES + 1` bytes of one.
pub const MAX_FILE_BYTES: usize = 2 << 20;

/// Enough for the deepest syntax and the deepest calls that are followed. Only what is used is mapped.
const STACK_BYTES: usize = 128 << 20;

/// A file that differs between the baseline and the present. A rename is a removal and a creation.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// Relative to the workspace, with `/`.
    pub path: &'a str,
    pub before: Option<&'a [u8]>,
    pub after: Option<&'a [u8]>,
}

/// The workspace as it is now, for the files that did not change.
pub trait Tree {
    /// A regular file's content.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The names in one directory (`""` is the root). A directory's name ends with `/`.
    fn list(&self, directory: &str) -> Vec<String>;
}

/// Compares tests. It is cheap to make, and holds only a bounded cache of parsed files.
#[derive(Default)]
pub struct Judge {
    cache: Cache,
}

impl Judge {
    pub fn new() -> Self {
        Self::default()
    }

    /// Frees the cache.
    pub fn forget(&self) {
        self.cache.clear();
    }

    /// Judges all that differs between a baseline and the present.
    pub fn compare(&self, changes: &[Change<'_>], context: &dyn Tree) -> Report {
        let mut report = Report::default();
        stacker::grow(STACK_BYTES, || {
            let world = World::new(changes, context, &self.cache);
            compare::tests(&world, &mut report);
            runner::compare(&world, context, &mut report);
            suspects::compare(&world, &mut report);
        });
        report.findings.sort_by(|a, b| {
            (Reverse(a.level), &a.path, a.line).cmp(&(Reverse(b.level), &b.path, b.line))
        });
        report
    }
}
