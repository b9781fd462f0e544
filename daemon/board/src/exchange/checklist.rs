//! Reading Markdown checklists.
//!
//! It goes by lines and indents, since people write `-[] this` and `☐ that`, which a CommonMark
//! parser would pass over in silence.

use super::{
    fields::{self, Field},
    invalid,
    row::{self, Row, Rows},
    write::HEADING,
};
use crate::{List, Result, limits};

/// The bullets beneath an item that are its fields rather than its body.
const FIELDS: [&str; 7] = [
    "id",
    "key",
    "labels",
    "priority",
    "assignee",
    "gate",
    "depends on",
];

#[derive(Default)]
struct Reader<'a> {
    rows: Vec<(Row, Vec<&'a str>)>,
    /// The items that the line is beneath: indent and row.
    open: Vec<(usize, usize)>,
    /// The headings that it is beneath: level, and the list that each names.
    headings: Vec<(usize, Option<List>)>,
    /// What ends the code block or comment that it is in.
    closer: Option<&'a str>,
    /// Bullets with no box and no item above: how many, and the line of the first.
    bare: (usize, usize),
}

pub(super) fn is_item(line: &str) -> bool {
    item(line.trim_start()).is_some()
}

pub(super) fn read(text: &str, rows: &mut Rows) -> Result<()> {
    let (mut reader, mut opened) = (Reader::default(), 0);
    for (line, number) in text.lines().zip(1..) {
        opened = if reader.closer.is_none() {
            number
        } else {
            opened
        };
        reader.line(line, number)?;
    }
    if reader.rows.is_empty() && text.trim() != HEADING {
        return Err(invalid(
            "it has no checklist; write each card as - [ ] TITLE",
        ));
    }
    if reader.closer.is_some() {
        rows.warn(format!(
            "line {opened}: this code block or comment is never closed, so no item follows it"
        ));
    }
    if let (count @ 1.., first) = reader.bare {
        rows.warn(format!(
            "line {first}: a bullet with no [ ] is not a card ({count} in all)"
        ));
    }
    reader.rows.into_iter().try_for_each(|(mut row, lines)| {
        row.set((Field::Body, 0), &body(&lines));
        rows.push(row)
    })
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &'a str, number: usize) -> Result<()> {
        let text = line.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
        let margin = line[..line.len() - text.len()].chars();
        let indent = margin.map(|c| if c == '\t' { 4 } else { 1 }).sum();
        if let Some(closer) = self.closer {
            match closer {
                "-->" if line.contains(closer) => self.closer = None,
                "-->" => {}
                fence => {
                    let ends = text.starts_with(fence)
                        && text.trim_end().trim_start_matches(&fence[..1]).is_empty();
                    self.closer = self.closer.filter(|_| !ends);
                    return self.keep(line);
                }
            }
            return Ok(());
        }
        if text.is_empty() {
            return self.keep(line);
        }
        if text.starts_with("<!--") {
            self.closer = (!text.contains("-->")).then_some("-->");
            return Ok(());
        }
        while self.open.pop_if(|(above, _)| *above >= indent).is_some() {}
        match (item(text), self.open.last()) {
            (Some((_, "")), _) => {}
            (Some((ticked, title)), _) => self.item(ticked, title, indent, number)?,
            (None, Some(&(_, row))) => match field(text) {
                Some((column, value)) => self.rows[row].0.set(column, &unescaped(value)),
                None => {
                    self.closer = fence(text);
                    self.keep(line)?;
                }
            },
            (None, None) => {
                self.closer = fence(text);
                self.outside(text, number);
            }
        }
        Ok(())
    }

    fn item(
        &mut self,
        ticked: Option<List>,
        title: &str,
        indent: usize,
        number: usize,
    ) -> Result<()> {
        if self.rows.len() == limits::BATCH {
            return Err(row::too_many());
        }
        let mut row = Row::at(format!("line {number}"));
        let list = ticked.or_else(|| self.headings.iter().rev().find_map(|(_, list)| *list));
        row.set((Field::Title, 0), &unescaped(title));
        row.set((Field::List, 0), list.unwrap_or_default().name());
        row.parent = self.open.last().map(|(_, parent)| *parent);
        self.open.push((indent, self.rows.len()));
        self.rows.push((row, Vec::new()));
        Ok(())
    }

    fn keep(&mut self, line: &'a str) -> Result<()> {
        let Some((row, lines)) = self.open.last().map(|&(_, row)| &mut self.rows[row]) else {
            return Ok(());
        };
        if !lines.is_empty() || !line.trim().is_empty() {
            lines.push(line);
        }
        match lines.len() > 2 * limits::BODY {
            true => Err(invalid(format!(
                "{}: its body is too long; shorten it",
                row.place
            ))),
            false => Ok(()),
        }
    }

    fn outside(&mut self, text: &str, number: usize) {
        let level = text.len() - text.trim_start_matches('#').len();
        let is_bullet = after_bullet(text).is_some_and(|rest| rest.starts_with(' '));
        // `Done`, `Done:` and `**Done**` on a line of their own head a list too.
        let list = fields::list(text).filter(|_| !is_bullet);
        if level > 0 || list.is_some() {
            let level = if level > 0 { level } else { 7 };
            self.headings.retain(|(above, _)| *above < level.min(7));
            self.headings.push((level.min(7), list));
        } else if is_bullet {
            self.bare = (
                self.bare.0 + 1,
                if self.bare.0 == 0 {
                    number
                } else {
                    self.bare.1
                },
            );
        } else if text.trim_end().ends_with([':', '*']) {
            self.headings.pop_if(|(level, _)| *level == 7);
        }
    }
}

fn after_bullet(text: &str) -> Option<&str> {
    let number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    match number.len() < text.len() {
        true => number.strip_prefix(['.', ')']),
        false => text.strip_prefix(['-', '*', '+', '•', '–', '—']),
    }
}

/// The list that an item's box puts it in, if any, and its title.
fn item(text: &str) -> Option<(Option<List>, &str)> {
    let bullet = after_bullet(text);
    let text = bullet.unwrap_or(text).trim_start();
    if let Some(title) = text.strip_prefix('☐') {
        return Some((None, title.trim()));
    }
    if let Some(title) = text.strip_prefix(['☑', '☒']) {
        return Some((
            Some(List::Done),
            title.trim_start_matches('\u{fe0f}').trim(),
        ));
    }
    let (mark, title) = text.strip_prefix('[')?.split_once(']')?;
    let list = match mark.trim() {
        "" => None,
        "x" | "X" | "✓" | "✔" | "-" | "~" => Some(List::Done),
        "/" => Some(List::InProgress),
        _ => return None,
    };
    // `[x](…)` is a link, and `[]` alone is JSON.
    let is_other =
        title.starts_with(['(', '[', ':']) || (bullet.is_none() && title.trim().is_empty());
    (!is_other).then_some((list, title.trim()))
}

fn field(text: &str) -> Option<(fields::Column, &str)> {
    let (name, value) = after_bullet(text)?.split_once(':')?;
    let is_field = FIELDS
        .iter()
        .any(|field| field.eq_ignore_ascii_case(name.trim()));
    Some((fields::column(name).filter(|_| is_field)?, value))
}

fn fence(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (run, info) = text.split_at(text.len() - text.trim_start_matches(mark).len());
    (run.len() >= 3 && !info.contains('`')).then_some(run)
}

/// Without the indent that its lines share, and without the block that an export puts round it.
fn body(lines: &[&str]) -> String {
    let used = lines
        .iter()
        .rposition(|line| !line.trim().is_empty())
        .map_or(0, |last| last + 1);
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let written = lines.iter().filter(|line| !line.trim().is_empty());
    let shared = written.map(|line| margin(line)).min().unwrap_or(0);
    let lines: Vec<_> = lines[..used]
        .iter()
        .map(|line| &line[shared.min(margin(line))..])
        .collect();
    match &lines[..] {
        [first, inner @ .., last]
            if fence(last) == Some(last.trim_end())
                && first.trim_end().strip_suffix("text") == Some(last.trim_end())
                && !inner.contains(last) =>
        {
            inner.join("\n")
        }
        _ => lines.join("\n"),
    }
}

/// Drops the backslash before punctuation, outside code spans.
fn unescaped(text: &str) -> String {
    let (mut plain, mut in_code) = (String::new(), false);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        in_code ^= c == '`';
        let escaped = chars.next_if(|next| c == '\\' && !in_code && next.is_ascii_punctuation());
        plain.push(escaped.unwrap_or(c));
    }
    plain
}
