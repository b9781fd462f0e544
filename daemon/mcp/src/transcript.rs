//! What a trace keeps of a conversation, so that a server can be led through it again.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Hints, json::parse_leniently};

/// The detail of a call's beginning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub name: String,
    /// The sandbox holds only a bridge to it.
    pub remote: bool,
}

/// The detail of a call's end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    /// How many calls the server had been sent before this one.
    pub order: u64,
    /// What passed since the call before it was sent.
    pub before: Vec<Event>,
    pub request: String,
    /// The client's answers while it was open, but for those in a later call's `before`.
    pub during: Vec<Event>,
    /// Some of what came before it was too much to keep.
    pub gap: bool,
    /// `None` if the tool had not been listed.
    pub hints: Option<Hints>,
    /// The members of its definition that had changed since its first use.
    pub changed: Vec<String>,
    /// The server may have been at other work: starting, or on a call that was cancelled.
    pub busy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A request or a notification of the client's, other than a call.
    Sent(String),
    /// The server responded to the request with this [key](crate::Id::key).
    Responded(String),
    /// The client's answer to a request of the server's.
    Answered { question: String, answer: String },
}

/// What a response says, as lines that compare well: text as it is, and JSON, even where it is
/// inside a text, with one value to a line and its keys in order.
pub fn flatten(response: &[u8]) -> Vec<u8> {
    let Some(mut message) = parse_leniently(response) else {
        return response.into();
    };
    let mut body = ["result", "params"]
        .into_iter()
        .find_map(|key| Some(message.get_mut(key)?.take()));
    // Of a task only the outcome counts.
    if let Some(task) = body.take_if(|it| it.get("taskId").is_some() && it.get("status").is_some())
    {
        (body, message) = (task.get("result").cloned(), task);
    }
    let mut lines = String::new();
    if let Some(Value::Object(result)) = &mut body {
        // Neither is for the model, and both are made anew each time.
        result.remove("_meta");
        result.remove("requestState");
    }
    write(&mut lines, "", body.as_ref().unwrap_or(&Value::Null), true);
    write(&mut lines, "error", &message["error"], true);
    lines.into()
}

fn write(lines: &mut String, key: &str, value: &Value, opens_text: bool) {
    match value {
        Value::Null if key.is_empty() || key == "error" => {}
        Value::Object(members) if !members.is_empty() => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            let _ = writeln!(lines, "{key} {{");
            (members.into_iter()).for_each(|(key, member)| write(lines, key, member, opens_text));
            lines.push_str("}\n");
        }
        Value::Array(items) if !items.is_empty() => {
            // A long key is not repeated for every item.
            let key = &key[..key.floor_char_boundary(32)];
            items
                .iter()
                .for_each(|item| write(lines, key, item, opens_text));
        }
        Value::String(text) => {
            let is_json = opens_text && text.trim_start().starts_with(['{', '[']);
            let _ = match is_json.then(|| parse_leniently(text.as_bytes())).flatten() {
                Some(inner) => return write(lines, key, &inner, false),
                None if text.contains('\n') => writeln!(lines, "{key}:\n{text}"),
                None => writeln!(lines, "{key}: {text}"),
            };
        }
        other => {
            let _ = writeln!(lines, "{key} = {other}");
        }
    }
}
