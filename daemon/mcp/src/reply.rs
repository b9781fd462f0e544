//! The messages that Belay makes up. None ends in a line break.

use serde_json::{Value, json};

use crate::{Id, parse_leniently};

pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INTERNAL_ERROR: i32 = -32603;

pub fn response(id: Option<&Id>, key: &str, body: &Value) -> String {
    let id = id.map_or("null", Id::json);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{body}}}"#)
}

pub fn error(id: Option<&Id>, code: i32, message: &str) -> String {
    response(id, "error", &json!({"code": code, "message": message}))
}

/// A failure that the model gets to read, which a JSON-RPC error may not be.
pub fn tool_error(id: &Id, text: &str, is_stateless: bool) -> String {
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    if is_stateless {
        result["resultType"] = "complete".into();
    }
    response(Some(id), "result", &result)
}

/// A tool's result as a failure, with `text` ahead of its content. `None` if it has no content.
pub fn amend(id: &Id, original: &[u8], text: &str) -> Option<String> {
    let mut result = parse_leniently(original)?.get_mut("result")?.take();
    let content = result.get_mut("content")?.as_array_mut()?;
    content.insert(0, json!({"type": "text", "text": text}));
    result["isError"] = true.into();
    // Some clients show the model nothing else if there is this.
    result.as_object_mut()?.remove("structuredContent");
    Some(response(Some(id), "result", &result))
}
