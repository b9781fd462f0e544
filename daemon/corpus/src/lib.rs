//! Self-contained cases of agents' failures, and their labels.
