//! Cutting a stream into lines, in bounded memory.

use std::mem;

use crate::outline::Outline;

/// The official TypeScript SDK stops at 10 MiB.
pub const MAX_LINE: usize = 32 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// With its line break, if it had one.
    Whole(Vec<u8>),
    /// All that was kept is its id and method, and the shape around them.
    TooLong { outline: Vec<u8> },
}

pub struct Lines {
    limit: usize,
    partial: Vec<u8>,
    overlong: Option<Outline>,
}

impl Default for Lines {
    fn default() -> Self {
        Self::with_limit(MAX_LINE)
    }
}

impl Lines {
    pub fn with_limit(limit: usize) -> Self {
        Self {
            limit,
            partial: Vec::new(),
            overlong: None,
        }
    }

    /// The lines that `data` completes.
    pub fn push(&mut self, mut data: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        while let Some(at) = memchr::memchr(b'\n', data) {
            let (end, rest) = data.split_at(at + 1);
            self.extend(end);
            lines.extend(self.finish());
            data = rest;
        }
        self.extend(data);
        lines
    }

    /// What follows the last line break.
    pub fn finish(&mut self) -> Option<Line> {
        match self.overlong.take() {
            Some(outline) => Some(Line::TooLong {
                outline: outline.finish(),
            }),
            None if self.partial.is_empty() => None,
            None => Some(Line::Whole(mem::take(&mut self.partial))),
        }
    }

    fn extend(&mut self, data: &[u8]) {
        if self.overlong.is_none() && self.partial.len() + data.len() <= self.limit {
            return self.partial.extend_from_slice(data);
        }
        let outline = self.overlong.get_or_insert_default();
        outline.push(&mem::take(&mut self.partial));
        outline.push(data);
    }
}
