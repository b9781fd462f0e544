//! Statistics and reports of repeated trials, and OTLP export.
