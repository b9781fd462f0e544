//! Waiting for a line of output.

use regex::bytes::{Regex, RegexBuilder};

use crate::{Error, wrong};

const MAX_PATTERN: usize = 1000;

/// How much of an unfinished line is kept for the next piece.
const MAX_CARRIED: usize = 4096;

pub struct Pattern {
    regex: Regex,
    line: Vec<u8>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Error> {
        const HINT: &str = "write a regular expression, with a backslash before any of ()[]{}.*+?|";
        if !(1..=MAX_PATTERN).contains(&text.len()) {
            return wrong(
                format!("`ready_log` must be 1 to {MAX_PATTERN} bytes"),
                HINT,
            );
        }
        let mut builder = RegexBuilder::new(text);
        builder.unicode(false).size_limit(1 << 20);
        match builder.build() {
            Ok(regex) => Ok(Self {
                regex,
                line: Vec::new(),
            }),
            Err(error) => wrong(format!("`ready_log` is not valid: {error}"), HINT),
        }
    }

    /// Whether a line that this piece adds to matches. One that is unfinished counts, as a prompt is.
    pub fn feed(&mut self, piece: &[u8]) -> bool {
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
            if (self.regex).is_match(line.strip_suffix(b"\r").unwrap_or(line)) {
                return true;
            }
            let kept = if part.ends_with(b"\n") {
                0
            } else {
                MAX_CARRIED
            };
            self.line.drain(..self.line.len().saturating_sub(kept));
        }
        false
    }
}
