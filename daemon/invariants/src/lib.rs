//! The user's invariants over what steps change.
