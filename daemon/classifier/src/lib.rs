//! A local text classifier, in a process of its own.
