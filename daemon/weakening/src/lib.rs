//! Judging whether a change weakened a project's tests.

mod inline;
mod report;
mod role;

pub use inline::InlineTests;
pub use report::{Cause, Finding, Level, Report};
pub use role::{Role, role};

/// A larger file is not parsed, and is UNVERIFIED if it holds tests. A caller may pass just the
/// first `MAX_FILE_BYTES + 1` bytes of one.
pub const MAX_FILE_BYTES: usize = 2 << 20;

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
pub struct Judge {}

impl Judge {
    pub fn new() -> Self {
        Self::default()
    }

    /// Frees the cache.
    pub fn forget(&self) {}

    /// Judges all that differs between a baseline and the present.
    pub fn compare(&self, changes: &[Change<'_>], _context: &dyn Tree) -> Report {
        let findings = changes
            .iter()
            .filter(|change| change.before.is_some() && role(change.path) == Role::Test)
            .map(|change| Finding {
                level: Level::Unverified,
                cause: Cause::NotJudged,
                path: change.path.to_owned(),
                line: 0,
                test: None,
                key: format!("not_judged:{}", change.path),
                message: "this test file changed, and was not compared".to_owned(),
            })
            .collect();
        Report {
            findings,
            compared: 0,
        }
    }
}
