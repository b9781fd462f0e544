//! Finding a request's answer in what a server replies.

use http::StatusCode;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::{
    Error, MAX_MESSAGE, Message, print,
    sse::{Cursor, Parser},
    transport::Reply,
};
use crate::rpc;

#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<IgnoredAny>,
    error: Option<Fault>,
}

#[derive(Deserialize)]
struct Fault {
    code: Option<i64>,
}

/// Reads a stream until it gives the awaited answer, ends or breaks.
pub async fn read(
    mut reply: Reply,
    cursor: &mut Cursor,
    awaited: Option<&Value>,
) -> Result<Option<Vec<u8>>, Error> {
    let mut parser = Parser::new(cursor.clone(), MAX_MESSAGE);
    while let Some(piece) = reply.piece().await {
        for event in parser.push(&piece).map_err(|_| Error::TooLong)? {
            if let Some(answer) = sort(&event, awaited) {
                return Ok(Some(answer));
            }
        }
    }
    *cursor = parser.cursor;
    Ok(None)
}

/// Returns the awaited answer if `body` holds it, and prints its other messages.
pub fn sort(body: &[u8], awaited: Option<&Value>) -> Option<Vec<u8>> {
    let parts: Vec<&RawValue> = match body.trim_ascii_start().starts_with(b"[") {
        true => serde_json::from_slice(body).ok()?,
        false => vec![serde_json::from_slice(body).ok()?],
    };
    let mut answer = None;
    for part in parts {
        match serde_json::from_str::<Envelope>(part.get()) {
            Ok(it) if it.method.is_none() && awaited.is_some() && it.id.as_ref() == awaited => {
                answer = Some(part.get().into());
            }
            Ok(it) if it.method.is_some() || it.id.is_some() => print(part.get().into()),
            _ => {}
        }
    }
    answer
}

/// The server's own JSON-RPC error, by which a client tells the eras apart, under the request's id.
pub async fn refusal(message: &Message, mut reply: Reply) -> Result<Vec<u8>, Error> {
    let status = reply.status();
    if let Some(why) = reply.header("belay-refusal") {
        return Err(Error::Proxy(why.into()));
    }
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        return Err(Error::Unauthorised(status));
    }
    let error = &parse(reply.whole().await.ok().as_deref())["error"];
    match message.awaited() {
        Some(id) if error["code"].is_i64() && error["message"].is_string() => {
            Ok(json!({"jsonrpc": "2.0", "id": id, "error": error})
                .to_string()
                .into())
        }
        _ => Err(Error::Status(status)),
    }
}

pub fn is_mismatch(answer: &[u8]) -> bool {
    let fault = serde_json::from_slice::<Envelope>(answer)
        .ok()
        .and_then(|it| it.error);
    fault.is_some_and(|it| it.code == Some(rpc::HEADER_MISMATCH))
}

pub fn parse(json: Option<&[u8]>) -> Value {
    json.and_then(|it| serde_json::from_slice(it).ok())
        .unwrap_or_default()
}
