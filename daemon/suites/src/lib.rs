//! Finding a project's test suites, and reading statements about them.
