//! Finding every text in a server's message that a model may read, and putting a screen before it.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

use crate::json::{mend, parse_leniently, parse_strictly};

/// Judges texts together. It returns for each what is to stand in its place, or a notice for them all.
pub type Screen<'a> = &'a dyn Fn(&[&str]) -> Result<Vec<Option<String>>, String>;

/// The protocol's own words, and tokens that a client sends back as they are.
#[rustfmt::skip]
const OPAQUE: &[&str] = &[
    "type", "resultType", "protocolVersion", "requestState", "nextCursor", "taskId", "progressToken", "requestId",
];

/// Beneath these, keys are the server's own words too, and none has a meaning to the protocol.
const FREE_FORM: &[&str] = &[
    "structuredContent",
    "inputSchema",
    "outputSchema",
    "requestedSchema",
    "data",
];

#[derive(Debug, PartialEq, Eq)]
pub enum Screening {
    Unchanged,
    Rewritten(String),
    /// The notice.
    Withheld(String),
    /// A client might find in it a message that the screen cannot.
    Unreadable,
}

/// `message` is one message, and not a batch.
pub fn screen(message: &[u8], screen: Screen) -> Screening {
    if memchr::memchr(b'{', message).is_none() {
        return Screening::Unchanged;
    }
    let strict = (str::from_utf8(message).ok())
        .filter(|text| !text.trim().contains('\r'))
        .and_then(|text| parse_strictly(&mend(text)).ok());
    // What readers could differ on is written anew, as it was screened.
    let mut changed = strict.is_none();
    let Some(Value::Object(mut members)) = strict.or_else(|| parse_leniently(message)) else {
        return Screening::Unreadable;
    };
    for (key, body) in &mut members {
        if matches!(key.as_str(), "jsonrpc" | "id" | "method") {
            continue;
        }
        // One poisoned description does not take a server's other tools with it.
        let mut tools = body
            .get_mut("tools")
            .filter(|it| key == "result" && it.is_array())
            .map(Value::take);
        if let Some(Value::Array(tools)) = &mut tools {
            tools.retain_mut(|tool| {
                let screened = screen_value(tool, screen);
                changed |= screened != Ok(false);
                screened.is_ok()
            });
        }
        match screen_value(body, screen) {
            Ok(rewritten) => changed |= rewritten,
            // An error in answer to `initialize` would end the connection.
            Err(notice) if body.get("instructions").is_some() => {
                body["instructions"].take();
                if screen_value(body, screen).is_err() {
                    return Screening::Withheld(notice);
                }
                (body["instructions"], changed) = (notice.into(), true);
            }
            Err(notice) => return Screening::Withheld(notice),
        }
        if let Some(tools) = tools {
            body["tools"] = tools;
        }
    }
    match changed {
        true => Screening::Rewritten(Value::Object(members).to_string()),
        false => Screening::Unchanged,
    }
}

/// Whether it was changed.
fn screen_value(value: &mut Value, screen: Screen) -> Result<bool, String> {
    let mut texts = Vec::new();
    visit(value, false, &mut |text| {
        texts.push(text.to_owned());
        None
    });
    if texts.is_empty() {
        return Ok(false);
    }
    let replacements = screen(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
    let changed = replacements.iter().any(Option::is_some);
    if changed {
        let mut replacements = replacements.into_iter();
        visit(value, false, &mut |_| replacements.next().flatten());
    }
    Ok(changed)
}

/// Its depth is bounded by the parser's.
fn visit(value: &mut Value, is_free: bool, each: &mut dyn FnMut(&str) -> Option<String>) {
    match value {
        Value::String(text) => {
            if let Some(new) = each(text) {
                *text = new;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, is_free, each)),
        Value::Object(members) if is_free => {
            for (key, mut member) in std::mem::take(members) {
                let key = each(&key).unwrap_or(key);
                visit(&mut member, true, each);
                members.insert(key, member);
            }
        }
        Value::Object(members) => {
            let kind = members.get("type").and_then(Value::as_str);
            let is_media = matches!(kind, Some("image" | "audio"));
            for (key, member) in members {
                match (key.as_str(), member) {
                    ("data", Value::String(_)) if is_media => {}
                    (key, Value::String(_)) if OPAQUE.contains(&key) => {}
                    ("blob", Value::String(blob)) => visit_blob(blob, each),
                    (key, member) => visit(member, FREE_FORM.contains(&key), each),
                }
            }
        }
        _ => {}
    }
}

/// A client may decode a resource that holds text, whatever type it is said to be.
fn visit_blob(blob: &mut String, each: &mut dyn FnMut(&str) -> Option<String>) {
    let new = match BASE64.decode(&*blob).map(String::from_utf8) {
        Ok(Ok(text)) if !text.contains('\0') => each(&text).map(|text| BASE64.encode(text)),
        Ok(_) => None,
        Err(_) => each(blob),
    };
    if let Some(new) = new {
        *blob = new;
    }
}
