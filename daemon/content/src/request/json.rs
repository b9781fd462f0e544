//! JSON as a flat list of values that know where they stand, so that one can be replaced and the rest left alone.

use std::{borrow::Cow, iter, ops::Range};

use serde::de::IgnoredAny;

const MAX_VALUES: usize = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it is not JSON in UTF-8")]
    NotJson,
    #[error("it has more than 2,000,000 values")]
    TooLarge,
}

/// Values are known by their index, in the order of the text. The root is 0, and a key is a value too.
pub struct Document<'a> {
    source: &'a str,
    values: Vec<Value>,
}

struct Value {
    start: u32,
    end: u32,
    /// The first value that is not inside it.
    after: u32,
}

impl<'a> Document<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Unreadable> {
        u32::try_from(body.len()).map_err(|_| Unreadable::TooLarge)?;
        let source = str::from_utf8(body).map_err(|_| Unreadable::NotJson)?;
        let json = source.strip_prefix('\u{feff}').unwrap_or(source);
        // It does not recurse, and it accepts the lone surrogates that JavaScript leaves when it cuts text.
        serde_json::from_str::<IgnoredAny>(json).map_err(|_| Unreadable::NotJson)?;
        let (mut values, mut open) = (Vec::<Value>::new(), Vec::<usize>::new());
        let mut at = source.len() - json.len();
        while let Some(&first) = body.get(at) {
            let start = at;
            at += 1;
            match first {
                b'"' => at = end_of_string(body, at),
                b'[' | b'{' => open.push(values.len()),
                b']' | b'}' => {
                    let (index, after) = (open.pop().ok_or(Unreadable::NotJson)?, values.len());
                    (values[index].end, values[index].after) = (at as u32, after as u32);
                    continue;
                }
                b',' | b':' | ..=b' ' => continue,
                _ => at += (body[at..].iter().take_while(|c| !b",]} \t\r\n".contains(c))).count(),
            }
            if values.len() == MAX_VALUES {
                return Err(Unreadable::TooLarge);
            }
            values.push(Value {
                start: start as u32,
                end: at as u32,
                after: values.len() as u32 + 1,
            });
        }
        Ok(Self { source, values })
    }

    pub fn source(&self) -> &'a str {
        self.source
    }

    pub fn span(&self, index: usize) -> Range<usize> {
        self.values[index].start as usize..self.values[index].end as usize
    }

    pub fn after(&self, index: usize) -> usize {
        self.values[index].after as usize
    }

    fn first(&self, index: usize) -> u8 {
        self.source.as_bytes()[self.values[index].start as usize]
    }

    pub fn is_string(&self, index: usize) -> bool {
        self.first(index) == b'"'
    }

    pub fn is_array(&self, index: usize) -> bool {
        self.first(index) == b'['
    }

    /// Empty if it is not a string.
    pub fn text(&self, index: usize) -> Cow<'a, str> {
        let span = self.span(index);
        match self.is_string(index) {
            true => unescape(&self.source[span.start + 1..span.end - 1]),
            false => "".into(),
        }
    }

    /// Every string in a value, keys included.
    pub fn strings(&self, index: usize) -> impl Iterator<Item = usize> {
        (index..self.after(index)).filter(|&it| self.is_string(it))
    }

    fn children(&self, index: usize, of: u8) -> impl Iterator<Item = usize> {
        let is_inside = move |child: &usize| self.first(index) == of && *child < self.after(index);
        let next = move |child: &usize| Some(self.after(*child)).filter(is_inside);
        iter::successors(Some(index + 1).filter(is_inside), next)
    }

    /// None if it is not an array.
    pub fn items(&self, index: usize) -> impl Iterator<Item = usize> {
        self.children(index, b'[')
    }

    /// None if it is not an object.
    pub fn members(&self, index: usize) -> impl Iterator<Item = (Cow<'a, str>, usize)> {
        (self.children(index, b'{').step_by(2)).map(|key| (self.text(key), key + 1))
    }

    /// Servers differ in which of two equal keys they read, so any counts.
    pub fn has(&self, index: usize, key: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
        (self.members(index)).any(|(name, value)| name == key && is_wanted(&self.text(value)))
    }
}

fn end_of_string(body: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr2(b'"', b'\\', &body[at..]) {
        at += found + 1;
        if body[at - 1] == b'"' {
            break;
        }
        at += 1;
    }
    at
}

/// The inside of a JSON string. A lone surrogate becomes U+FFFD, and what is no escape stays as it is.
pub fn unescape(mut rest: &str) -> Cow<'_, str> {
    let mut text = String::new();
    while let Some(at) = rest.find('\\') {
        text += &rest[..at];
        let (c, length) = escape(&rest[at..]).unwrap_or(('\\', 1));
        text.push(c);
        rest = &rest[at + length..];
    }
    match text.is_empty() {
        true => rest.into(),
        false => (text + rest).into(),
    }
}

fn escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let c = match text.as_bytes().get(1)? {
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        &c @ (b'"' | b'\\' | b'/') => c.into(),
        _ => {
            let decoded = char::decode_utf16(iter::once(unit(0)?).chain(unit(6))).next()?;
            let c = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, 6 * c.len_utf16()));
        }
    };
    Some((c, 2))
}
