//! Splices of a document's text. Each removal takes out just what its insertion put in.

use std::ops::Range;

use serde_json::Value;

use super::document::{Document, Kind, Member, Node, Syntax};

/// No indentation is longer, and looking further back would make a one-line file cost its square.
const MAX_INDENT: usize = 256;

pub struct Edits<'a> {
    pub document: &'a Document,
    pub newline: &'static str,
    splices: Vec<(Range<usize>, String)>,
}

/// A string that both JSON and TOML read as `text`.
pub fn quote(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

pub fn quote_all(words: &[String]) -> String {
    words
        .iter()
        .map(|it| quote(it))
        .collect::<Vec<_>>()
        .join(", ")
}

impl<'a> Edits<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self {
            document,
            newline: if document.text.contains("\r\n") {
                "\r\n"
            } else {
                "\n"
            },
            splices: Vec::new(),
        }
    }

    pub fn replace(&mut self, span: &Range<usize>, text: impl Into<String>) {
        self.splices.push((span.clone(), text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(&(at..at), text);
    }

    /// Gives a string another value, and keeps its kind of quotes. `word` needs no escapes.
    pub fn reword(&mut self, span: &Range<usize>, word: &str) {
        let old = &self.document.text[span.clone()];
        let quotes = &old[..old.len() - old.trim_start_matches(['"', '\'']).len()];
        self.replace(span, format!("{quotes}{word}{quotes}"));
    }

    pub fn pair(&self, key: &str, value: &str) -> String {
        match self.document.syntax {
            Syntax::Json => format!("\"{key}\": {value}"),
            Syntax::Toml => format!("{key} = {value}"),
        }
    }

    /// What stands before a position on its line.
    fn lead(&self, at: usize) -> Option<&'a str> {
        let text = &self.document.text[..at];
        let length = text
            .bytes()
            .rev()
            .take(MAX_INDENT)
            .position(|it| it == b'\n');
        let start = length
            .map(|it| at - it)
            .or((at < MAX_INDENT).then_some(0))?;
        Some(text[start..].trim_start_matches('\u{feff}'))
    }

    /// The line break and indentation before a position that starts a line, else a space.
    fn gap_before(&self, at: usize) -> String {
        let indent = self.lead(at).filter(|it| it.trim().is_empty());
        indent.map_or(" ".into(), |it| format!("{}{it}", self.newline))
    }

    pub fn line_end(&self, from: usize) -> usize {
        let text = &self.document.text;
        text[from..]
            .find(['\r', '\n'])
            .map_or(text.len(), |it| from + it)
    }

    /// `None` for a table with no members.
    pub fn add_member(&mut self, table: &Node, after: Option<&Member>, pair: &str) {
        match (&table.kind, after) {
            (_, None) => self.insert(table.span.start + 1, pair),
            // What leads the line may be a dotted key, which the new line needs too.
            (Kind::Section(_), Some(after)) => {
                let lead = self.lead(after.key_span.start).unwrap_or_default();
                let line = format!("{}{lead}{pair}", self.newline);
                self.insert(self.line_end(after.value.span.end), line);
            }
            (_, Some(after)) => {
                let gap = self.gap_before(after.key_span.start);
                self.insert(after.value.span.end, format!(",{gap}{pair}"));
            }
        }
    }

    pub fn remove_member(&mut self, table: &Node, member: &Member) {
        let (text, members) = (&self.document.text, table.members());
        let (start, end) = (member.key_span.start, member.value.span.end);
        if let Kind::Section(_) = table.kind {
            let line = text[..start].rfind('\n').unwrap_or(0);
            return self.replace(&(line - usize::from(text[..line].ends_with('\r'))..end), "");
        }
        let at = members.iter().position(|it| it.key_span == member.key_span);
        let before = at.and_then(|at| members[..at].last());
        let comma = before.and_then(|it| self.comma_after(it.value.span.end));
        match comma.or_else(|| self.comma_after(end)) {
            Some(comma) if comma < start && text[comma + 1..start].trim().is_empty() => {
                self.replace(&(comma..end), "");
            }
            comma => {
                self.replace(&(start..end), "");
                comma.inspect(|&it| self.replace(&(it..it + 1), ""));
            }
        }
    }

    /// Past white space and comments.
    fn comma_after(&self, from: usize) -> Option<usize> {
        let text = &self.document.text;
        let mut rest = text[from..].trim_start();
        while rest.starts_with(['/', '#']) {
            let end = if rest.starts_with("/*") { "*/" } else { "\n" };
            rest = rest.split_once(end)?.1.trim_start();
        }
        rest.starts_with(',').then(|| text.len() - rest.len())
    }

    /// `items` is text, with its commas.
    pub fn prepend(&mut self, list: &Node, items: &str) {
        match list.items().first().map(|it| it.span.start) {
            Some(first) => self.insert(first, format!("{items},{}", self.gap_before(first))),
            None => self.insert(list.span.start + 1, items),
        }
    }

    /// Removes the first `count` items, of which there is at least one.
    pub fn behead(&mut self, list: &Node, count: usize) {
        let (items, last) = (list.items(), list.items()[count - 1].span.end);
        let past_comma = || self.comma_after(last).map_or(last, |it| it + 1);
        let end = items.get(count).map_or_else(past_comma, |it| it.span.start);
        self.replace(&(items[0].span.start..end), "");
    }

    pub fn apply(mut self) -> Result<Document, String> {
        const ODD: &str =
            "its servers are laid out in a way that cannot be rewritten; change them by hand";
        let Document { text, syntax, .. } = self.document;
        self.splices.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut new, mut done) = (String::new(), 0);
        for (span, replacement) in &self.splices {
            new.extend([text.get(done..span.start).ok_or(ODD)?, replacement]);
            done = span.end;
        }
        Document::parse(&(new + &text[done..]), *syntax).map_err(|_| ODD.into())
    }
}
