//! What each coding agent needs to run wrapped, and what its hooks mean.
