//! Reads server-sent events from pieces of any size.

use std::{mem, time::Duration};

const MAX_ID: usize = 4096;

#[derive(Debug, PartialEq)]
pub struct TooLong;

/// What a client carries from one connection of a stream to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cursor {
    pub last_id: Vec<u8>,
    pub retry: Option<Duration>,
}

pub struct Parser {
    pub cursor: Cursor,
    limit: usize,
    line: Vec<u8>,
    data: Vec<u8>,
    /// It reaches the cursor only with the end of its event, or a resumed stream would skip that event.
    id: Vec<u8>,
    is_other_type: bool,
    follows_cr: bool,
    is_first_line: bool,
}

impl Parser {
    pub fn new(cursor: Cursor, limit: usize) -> Self {
        Self {
            id: cursor.last_id.clone(),
            cursor,
            limit,
            line: Vec::new(),
            data: Vec::new(),
            is_other_type: false,
            follows_cr: false,
            is_first_line: true,
        }
    }

    /// The data of each `message` event that `piece` completes, unless it is blank.
    pub fn push(&mut self, piece: &[u8]) -> Result<Vec<Vec<u8>>, TooLong> {
        let mut events = Vec::new();
        for part in piece.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if mem::replace(&mut self.follows_cr, part.ends_with(b"\r")) && part == b"\n" {
                continue;
            }
            let text = part.strip_suffix(b"\n").or(part.strip_suffix(b"\r"));
            self.line.extend_from_slice(text.unwrap_or(part));
            if self.line.len() + self.data.len() > self.limit {
                return Err(TooLong);
            }
            if text.is_some() {
                events.extend(self.end_line());
            }
        }
        Ok(events)
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let whole = mem::take(&mut self.line);
        let mut line = &whole[..];
        if mem::take(&mut self.is_first_line) {
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.is_empty() {
            self.cursor.last_id.clone_from(&self.id);
            let (mut data, is_other) = (
                mem::take(&mut self.data),
                mem::take(&mut self.is_other_type),
            );
            data.pop();
            return (!is_other && !data.trim_ascii().is_empty()).then_some(data);
        }
        let mut halves = line.splitn(2, |&byte| byte == b':');
        let (field, value) = (halves.next()?, halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"event" => self.is_other_type = !matches!(value, b"" | b"message"),
            b"id" if value.len() <= MAX_ID && !value.contains(&0) => self.id = value.into(),
            b"retry" => {
                let milliseconds = str::from_utf8(value).ok()?.parse().ok()?;
                self.cursor.retry = Some(Duration::from_millis(milliseconds));
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STREAM: &str = "\u{feff}id: 1\ndata:\nretry: 250\n\n: hello\nevent: ping\ndata: x\n\n\
                          data: {\"é\":\ndata:1}\nid: 2\n\nid: 3\ndata: cut off\n";

    proptest! {
        #[test]
        fn neither_pieces_nor_line_endings_matter(size in 1usize..40, ending in "\n|\r|\r\n") {
            let (stream, mut parser) = (STREAM.replace('\n', &ending), Parser::new(Cursor::default(), 99));
            let pieces = stream.as_bytes().chunks(size);
            let events: Vec<_> = pieces.flat_map(|it| parser.push(it).unwrap()).collect();
            prop_assert_eq!(events, ["{\"é\":\n1}".as_bytes()]);
            let retry = Some(Duration::from_millis(250));
            prop_assert_eq!(parser.cursor, Cursor { last_id: "2".into(), retry });
        }
    }

    #[test]
    fn an_event_cannot_outgrow_the_limit_by_lines() {
        let mut parser = Parser::new(Cursor::default(), 99);
        assert_eq!(parser.push(&b"data: 1\n".repeat(60)), Err(TooLong));
    }
}
