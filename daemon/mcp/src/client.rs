//! A client's messages. One that could be read in two ways does not reach the server.

use serde_json::{Map, Value, value::RawValue};

use crate::{
    Id,
    json::{Members, fold, mend, parse_strictly},
    lines::Line,
    outline::Outline,
};

const MAX_BATCH: usize = 1000;
const MAX_TOOL_NAME: usize = 256;

/// Present in every request of the stateless revisions, and in none of the others.
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

#[derive(Debug, PartialEq)]
pub enum FromClient {
    /// A blank line, or text in which no reader could find a message.
    Noise,
    One(Message),
    /// Each message, with its own text.
    Batch(Vec<(String, Message)>),
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Call(Call),
    Request {
        id: Id,
        method: String,
        params: Value,
    },
    Cancel(Id),
    Notification,
    /// To a request of the server's. Those have ids of their own, which may equal the client's.
    Answer(Option<Id>),
    Refused(Refusal),
}

#[derive(Debug, PartialEq)]
pub struct Call {
    pub id: Id,
    pub tool: String,
    /// An object.
    pub arguments: Value,
    pub is_stateless: bool,
    /// From `_meta`, unchecked.
    pub traceparent: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Of the request, if it seems to be one.
    pub id: Option<Id>,
    pub why: &'static str,
}

pub fn read_client(line: &Line) -> FromClient {
    let line = match line {
        Line::Whole(line) => line,
        Line::TooLong { outline } => {
            return FromClient::One(refuse(outline, "it is longer than 32 MiB"));
        }
    };
    if memchr::memchr(b'{', line).is_none() {
        return FromClient::Noise;
    }
    read_text(line).unwrap_or_else(|why| FromClient::One(refuse(line, why)))
}

fn read_text(line: &[u8]) -> Result<FromClient, &'static str> {
    // Python's SDK also ends a line at a carriage return, and would find a message within this one.
    if memchr::memchr(b'\r', line.trim_ascii()).is_some() {
        return Err("it has a carriage return in it, where some readers end a message");
    }
    let text = mend(str::from_utf8(line).map_err(|_| "it is not UTF-8")?);
    let one = |text: &str, value| {
        classify(text, value).unwrap_or_else(|why| refuse(text.as_bytes(), why))
    };
    match parse_strictly(&text)? {
        Value::Array(items) if items.len() > MAX_BATCH => Err("it is a batch of more than 1,000"),
        Value::Array(items) => {
            let texts: Vec<&RawValue> =
                serde_json::from_str(&text).map_err(|_| "it is not JSON")?;
            let messages = texts.into_iter().map(RawValue::get).zip(items);
            let messages = messages.map(|(text, item)| (text.into(), one(text, item)));
            Ok(FromClient::Batch(messages.collect()))
        }
        value => Ok(FromClient::One(one(&text, value))),
    }
}

fn refuse(text: &[u8], why: &'static str) -> Message {
    let outline = Outline::of(text);
    let outline = String::from_utf8_lossy(&outline);
    let request = Members::of(outline.trim_start_matches('\u{feff}'))
        .filter(|it| it.raw("result").is_none() && it.raw("error").is_none());
    let id = request.and_then(|it| Id::read(it.raw("id")?));
    Message::Refused(Refusal { id, why })
}

fn classify(text: &str, value: Value) -> Result<Message, &'static str> {
    let Value::Object(mut message) = value else {
        return Err("it is not an object");
    };
    check_spelling(&message, &["id", "method", "params"])?;
    let id = Members::of(text).and_then(|it| Id::read(it.raw("id")?));
    let method = match message.remove("method") {
        None => return Ok(Message::Answer(id)),
        Some(Value::String(method)) => method,
        Some(_) => return Err("its method is not a string"),
    };
    let params = message.remove("params").unwrap_or_default();
    Ok(match (method.as_str(), id) {
        ("tools/call", Some(id)) => Message::Call(call(id, params)?),
        ("tools/call", None) => return Err("a tools/call needs an id, a string or a number"),
        (method, _) if fold(method) == "toolscall" => {
            return Err("its method could be taken for tools/call");
        }
        (_, Some(id)) => Message::Request { id, method, params },
        ("notifications/cancelled", None) => {
            Id::of(&params["requestId"]).map_or(Message::Notification, Message::Cancel)
        }
        (_, None) => Message::Notification,
    })
}

fn call(id: Id, params: Value) -> Result<Call, &'static str> {
    let Value::Object(mut params) = params else {
        return Err("its params are not an object");
    };
    check_spelling(&params, &["name", "arguments"])?;
    let tool = match params.remove("name") {
        Some(Value::String(name)) if is_tool_name(&name) => name,
        _ => {
            return Err(
                "a tool's name is 1 to 256 bytes, without control characters or spaces at its ends",
            );
        }
    };
    let arguments = match params.remove("arguments") {
        None | Some(Value::Null) => Map::new(),
        Some(Value::Object(arguments)) => arguments,
        Some(_) => return Err("its arguments are not an object"),
    };
    let meta = params.get("_meta");
    Ok(Call {
        id,
        tool,
        arguments: arguments.into(),
        traceparent: meta.and_then(|meta| Some(meta.get("traceparent")?.as_str()?.into())),
        is_stateless: meta.is_some_and(|meta| meta.get(VERSION_KEY).is_some()),
    })
}

fn is_tool_name(name: &str) -> bool {
    (1..=MAX_TOOL_NAME).contains(&name.len())
        && name.trim() == name
        && !name.contains(|c: char| c.is_control() || "\u{feff}\u{fffd}".contains(c))
}

fn check_spelling(object: &Map<String, Value>, keys: &[&str]) -> Result<(), &'static str> {
    let is_twin = |key: &String| {
        // JavaScript that copies an object takes that key's members for the object's own.
        key == "__proto__" || (!keys.contains(&&**key) && keys.contains(&&*fold(key)))
    };
    match object.keys().any(is_twin) {
        true => Err("it has a key that some readers take for one of the protocol's"),
        false => Ok(()),
    }
}
