//! Judging whether a change weakened a project's tests.
