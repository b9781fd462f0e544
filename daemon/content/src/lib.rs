//! Sanitising, sealing and classifying what a model is about to read.
