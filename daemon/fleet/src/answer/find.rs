//! Finding an answer among whatever else an agent prints.

use serde::Deserialize;
use serde_json::{Deserializer, Value};

use super::{Error, MAX_BYTES, refuse};

/// How often an agent may have put its message in a JSON string, as `--output-format json` does.
const MAX_NESTING: usize = 2;
const MAX_WASTED: usize = 4 * MAX_BYTES;

type Found = Option<Result<Value, Error>>;

/// The last JSON object that has the nonce.
pub(super) fn last(output: &str, nonce: &str) -> Result<Value, Error> {
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_BYTES))..];
    let mut search = Search { nonce, wasted: 0 };
    let found = (!nonce.is_empty()).then(|| search.in_text(tail, MAX_NESTING));
    (found.flatten()).unwrap_or_else(|| refuse("it has no JSON object with this pass's nonce"))
}

struct Search<'a> {
    nonce: &'a str,
    /// Bytes that were read as JSON and were not. Each brace among them is tried again.
    wasted: usize,
}

impl Search<'_> {
    fn in_text(&mut self, text: &str, nesting: usize) -> Found {
        let (mut found, mut found_end, mut at) = (None, 0, 0);
        let before_nonce = &text[..text.rfind(self.nonce)?];
        while let Some(start) = before_nonce
            .get(at..)
            .and_then(|it| Some(at + it.find('{')?))
        {
            at = start + 1;
            // Most braces of prose and code stop here, before an error is made for them.
            if !text[at..].trim_start().starts_with('"') {
                continue;
            }
            let mut unread = &text.as_bytes()[start..];
            let value = Value::deserialize(&mut Deserializer::from_reader(&mut unread));
            let end = text.len() - unread.len();
            match value {
                Ok(value) => {
                    at = end;
                    if let Some(answer) = self.in_value(value, nesting) {
                        (found, found_end) = (Some(answer), end);
                    }
                }
                Err(_) if self.wasted > MAX_WASTED => {
                    return Some(refuse("it comes after too much broken JSON"));
                }
                Err(_) => self.wasted += end - start,
            }
        }
        // An agent that changed its mind and then slipped must not be held to its first answer.
        let rest = &text[found_end..];
        let is_value = |(at, _)| {
            let before: &str = &rest[..at];
            let before = before.strip_suffix(['"', '\'', '“']).map(str::trim_end);
            before.is_some_and(|it| it.ends_with(':'))
        };
        match rest.match_indices(self.nonce).any(is_value) {
            true => Some(refuse("the last object with the nonce is not valid JSON")),
            false => found,
        }
    }

    fn in_value(&mut self, value: Value, nesting: usize) -> Found {
        match value {
            Value::Object(_) if field(&value, "nonce") == self.nonce => Some(Ok(value)),
            Value::Object(fields) => {
                (fields.into_values().rev()).find_map(|it| self.in_value(it, nesting))
            }
            Value::Array(items) => {
                (items.into_iter().rev()).find_map(|it| self.in_value(it, nesting))
            }
            Value::String(text) => self.in_text(&text, nesting.checked_sub(1)?),
            _ => None,
        }
    }
}

/// In any letter case. Null if there is none.
pub(super) fn field<'a>(object: &'a Value, key: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    (fields.find(|(name, _)| name.eq_ignore_ascii_case(key))).map_or(&Value::Null, |it| it.1)
}

/// Empty if there is none. A list of texts is taken for lines.
pub(super) fn text(object: &Value, key: &str) -> Result<String, Error> {
    let lines = match field(object, key) {
        Value::Null => Some(Vec::new()),
        Value::Array(lines) => lines.iter().map(Value::as_str).collect(),
        other => other.as_str().map(|it| vec![it]),
    };
    lines.map_or_else(
        || refuse(format!("`{key}` has to be text")),
        |it| Ok(it.join("\n").trim().into()),
    )
}

/// Empty if there is none.
pub(super) fn list<'a>(object: &'a Value, key: &str) -> Result<&'a [Value], Error> {
    match field(object, key) {
        Value::Null => Ok(&[]),
        Value::Array(items) => Ok(items),
        _ => refuse(format!("`{key}` has to be a list")),
    }
}

/// For a number from 1 to `count`.
pub(super) fn index(number: &Value, count: usize) -> Option<usize> {
    let number = (number.as_u64()).or_else(|| number.as_str()?.trim().parse().ok())?;
    usize::try_from(number)
        .ok()?
        .checked_sub(1)
        .filter(|it| *it < count)
}
