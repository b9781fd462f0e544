//! Removing what a model reads and a person does not see.
//!
//! Whether a character stays depends only on what was kept before it and on a visible character after
//! it, so a second pass changes nothing.

mod escape;
mod hidden;

use std::{borrow::Cow, fmt};

pub(crate) use hidden::is_hidden;

use crate::delimiter;

const IN_PLACE_OF_A_DELIMITER: &str = "(imitated delimiter)";

/// How many of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Removed {
    /// Terminal escapes and control characters.
    pub escapes: usize,
    pub bidi: usize,
    pub invisible: usize,
    pub delimiters: usize,
}

/// Adds what it removes to `removed`.
pub fn sanitise<'a>(text: &'a str, removed: &mut Removed) -> Cow<'a, str> {
    let visible = visible(text, removed);
    let (mut clean, mut from) = (String::new(), 0);
    for found in delimiter::find(&visible) {
        clean.extend([&visible[from..found.range.start], IN_PLACE_OF_A_DELIMITER]);
        from = found.range.end;
        removed.delimiters += 1;
    }
    match from {
        0 => visible,
        _ => (clean + &visible[from..]).into(),
    }
}

fn visible<'a>(text: &'a str, removed: &mut Removed) -> Cow<'a, str> {
    let is_plain =
        |c: char| !is_hidden(c) && (!c.is_control() || matches!(c, '\t' | '\n' | '\x0c'));
    let (mut kept, mut rest, before) = (String::new(), text, *removed);
    while let Some((at, c)) = rest.char_indices().find(|&(_, c)| !is_plain(c)) {
        kept += &rest[..at];
        rest = &rest[at..];
        let length = if c == '\r' {
            let after = rest.trim_start_matches('\r');
            let returns = &rest[..rest.len() - after.len()];
            if after.is_empty() || after.starts_with('\n') {
                kept += returns;
            } else {
                // On a terminal, what follows would cover the line.
                kept.push('\n');
                removed.escapes += 1;
            }
            returns.len()
        } else if c.is_control() {
            // It parts names, as in the output of `find -print0`.
            kept.extend((c == '\0').then_some(' '));
            removed.escapes += 1;
            escape::length(rest)
        } else if let Some(length) = hidden::honest_length(&kept, rest) {
            kept += &rest[..length];
            length
        } else {
            match hidden::is_bidi(c) {
                true => removed.bidi += 1,
                false => removed.invisible += 1,
            }
            c.len_utf8()
        };
        rest = &rest[length..];
    }
    match *removed == before {
        true => text.into(),
        false => (kept + rest).into(),
    }
}

impl Removed {
    /// Each kind that was found, the most telling first: its identifier, its name and how many.
    pub(crate) fn kinds(self) -> impl Iterator<Item = (&'static str, &'static str, usize)> {
        [
            ("delimiter", "imitated delimiter", self.delimiters),
            ("invisible", "invisible character", self.invisible),
            ("bidi", "bidi control", self.bidi),
            ("escape", "terminal escape", self.escapes),
        ]
        .into_iter()
        .filter(|&(.., count)| count > 0)
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (_, name, count)) in self.kinds().enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            let plural = if count == 1 { "" } else { "s" };
            write!(f, "{comma}{count} {name}{plural}")?;
        }
        Ok(())
    }
}
