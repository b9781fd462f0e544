//! Reading the Model Context Protocol without rewriting it.
