//! Finding an answer among whatever else an agent prints.

use serde_json::{Deserializer, Value};

use super::{Error, MAX_BYTES, refuse};

/// How often an agent may have put its message in a JSON string, as `--output-format json` does.
const MAX_NESTING: usize = 2;

type Found = Option<Result<Value, Error>>;

/// The last JSON object that has the nonce.
pub(super) fn last(output: &str, nonce: &str) -> Result<Value, Error> {
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_BYTES))..];
    let found = (!nonce.is_empty()).then(|| in_text(tail, nonce, MAX_NESTING));
    (found.flatten()).unwrap_or_else(|| refuse("it has no JSON object with this pass's nonce"))
}

/// serde_json gives up at a depth of 128, so no byte is read more often than that.
fn in_text(text: &str, nonce: &str, nesting: usize) -> Found {
    let (mut found, mut found_end, mut at) = (None, 0, 0);
    let last_nonce = text.rfind(nonce)?;
    while let Some(start) = text[at..]
        .find('{')
        .map(|it| at + it)
        .filter(|it| *it < last_nonce)
    {
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
        // Most braces of prose and code stop here, before an error is made for them.
        let opens_object = text[start + 1..].trim_start().starts_with('"');
        at = start + 1;
        if opens_object && let Some(Ok(value)) = values.next() {
            at = start + values.byte_offset();
            if let Some(answer) = in_value(value, nonce, nesting) {
                (found, found_end) = (Some(answer), at);
            }
        }
    }
    // An agent that changed its mind and then slipped must not be held to its first answer.
    let rest = &text[found_end..];
    let is_value = |(at, _)| {
        let before: &str = &rest[..at];
        let before = before.strip_suffix(['"', '\'', '“']).map(str::trim_end);
        before.is_some_and(|it| it.ends_with(':'))
    };
    match rest.match_indices(nonce).any(is_value) {
        true => Some(refuse("the last object with the nonce is not valid JSON")),
        false => found,
    }
}

fn in_value(value: Value, nonce: &str, nesting: usize) -> Found {
    let inner = |value| in_value(value, nonce, nesting);
    match value {
        Value::Object(_) if field(&value, "nonce") == nonce => Some(Ok(value)),
        Value::Object(fields) => fields.into_values().rev().find_map(inner),
        Value::Array(items) => items.into_iter().rev().find_map(inner),
        Value::String(text) => in_text(&text, nonce, nesting.checked_sub(1)?),
        _ => None,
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
