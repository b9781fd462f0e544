//! The headers in which the stateless revision repeats parts of a request's body.

use std::collections::HashMap;

use base64::prelude::*;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

const ANNOTATION: &str = "x-mcp-header";
const MAX_TOOLS: usize = 10_000;
const MAX_PARAMETERS: usize = 64;

/// A header, and the keys that lead to its value among a call's arguments.
type Mirrored = (HeaderName, Vec<String>);

/// The parameters that each listed tool wants in headers.
#[derive(Default)]
pub struct Mirror(HashMap<String, Vec<Mirrored>>);

impl Mirror {
    /// Takes in a page of tools. Removes those whose annotations are invalid, as a client must, and names them.
    pub fn learn(&mut self, tools: &mut Vec<Value>) -> Vec<Value> {
        let mut rejected = Vec::new();
        tools.retain(|tool| {
            let (name, mut found) = (tool["name"].as_str().unwrap_or_default(), Vec::new());
            let is_valid = collect(&tool["inputSchema"], &mut Vec::new(), &mut found);
            self.0.remove(name);
            if !is_valid {
                rejected.push(tool["name"].clone());
            } else if !found.is_empty() && self.0.len() < MAX_TOOLS {
                self.0.insert(name.into(), found);
            }
            is_valid
        });
        rejected
    }

    pub fn headers(&self, request: &Value, version: &str) -> HeaderMap {
        let (method, params) = (
            request["method"].as_str().unwrap_or_default(),
            &request["params"],
        );
        let name = match method {
            "tools/call" | "prompts/get" => params["name"].as_str(),
            "resources/read" => params["uri"].as_str(),
            _ => None,
        };
        let standard = [
            ("mcp-protocol-version", Some(version)),
            ("mcp-method", Some(method)),
            ("mcp-name", name),
        ];
        let mut headers: HeaderMap = (standard.into_iter())
            .filter_map(|(header, text)| Some((HeaderName::from_static(header), encode(text?)?)))
            .collect();
        let mirrored = name
            .filter(|_| method == "tools/call")
            .and_then(|it| self.0.get(it));
        for (header, keys) in mirrored.into_iter().flatten() {
            let value = match keys.iter().fold(&params["arguments"], |it, key| &it[key]) {
                Value::String(text) => encode(text),
                value @ (Value::Bool(_) | Value::Number(_)) => encode(&value.to_string()),
                _ => None,
            };
            headers.extend(value.map(|value| (header.clone(), value)));
        }
        headers
    }
}

/// Whether every annotation in `schema` is valid. The JSON parser bounds the depth.
fn collect(schema: &Value, keys: &mut Vec<String>, found: &mut Vec<Mirrored>) -> bool {
    let mut members = schema.as_object().into_iter().flatten();
    members.all(|(keyword, value)| match keyword.as_str() {
        ANNOTATION => {
            let name = value.as_str().filter(|it| !it.is_empty());
            let header = name.and_then(|it| format!("mcp-param-{it}").parse::<HeaderName>().ok());
            let is_primitive = ["string", "integer", "boolean"]
                .iter()
                .any(|it| schema["type"] == *it);
            let is_new = |header: &HeaderName| found.iter().all(|(other, _)| other != header);
            let fits = is_primitive && !keys.is_empty() && found.len() < MAX_PARAMETERS;
            let header = header.filter(|it| fits && is_new(it));
            header.map(|it| found.push((it, keys.clone()))).is_some()
        }
        "properties" => value
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, schema)| {
                keys.push(key.clone());
                let is_valid = collect(schema, keys, found);
                keys.pop();
                is_valid
            }),
        "const" | "default" | "enum" | "examples" => true,
        _ => !is_annotated(value),
    })
}

fn is_annotated(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_annotated),
        Value::Object(members) => {
            value[ANNOTATION].is_string() || members.values().any(is_annotated)
        }
        _ => false,
    }
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|it| matches!(it, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="));
    match is_plain {
        true => text.parse().ok(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
            .parse()
            .ok(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn annotated_parameters_become_headers_and_invalid_tools_are_dropped() {
        let marked = |kind: &str, name: &str| json!({"type": kind, ANNOTATION: name});
        let tool = |name: &str, properties: Value| json!({"name": name, "inputSchema": {"properties": properties}});
        let mut tools = vec![
            tool(
                "ok",
                json!({"a": marked("string", "A"), "b": {"properties": {"c": marked("integer", "C")}}}),
            ),
            tool("float", json!({"a": marked("number", "A")})),
            tool(
                "twice",
                json!({"a": marked("string", "A"), "b": marked("string", "a")}),
            ),
            tool("listed", json!({"a": {"items": marked("string", "A")}})),
            tool("spaced", json!({"a": marked("string", "A B")})),
        ];
        let mut mirror = Mirror::default();
        assert_eq!(
            mirror.learn(&mut tools),
            ["float", "twice", "listed", "spaced"]
        );
        let params = json!({"name": "ok", "arguments": {"a": "x\ny", "b": {"c": -7}}});
        let headers = mirror.headers(&json!({"method": "tools/call", "params": params}), "v");
        assert_eq!(headers["mcp-name"], "ok");
        assert_eq!(headers["mcp-param-a"], "=?base64?eAp5?=");
        assert_eq!(headers["mcp-param-c"], "-7");
    }
}
