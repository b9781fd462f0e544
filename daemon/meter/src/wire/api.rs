//! Which requests reach a model, and how each provider words a refusal.

use percent_encoding::percent_decode_str;
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Call(Api),
    /// The path is one that other services have too. It is a call if the body names a model.
    Perhaps(Api),
    /// It has a model work where the usage cannot be seen. The text says how.
    Unmetered(Api, &'static str),
}

impl Endpoint {
    /// Only the end of the path counts, since gateways put their own before it. `upgrade` is whether
    /// the request asks to leave HTTP.
    pub fn of(method: &str, target: &str, upgrade: bool) -> Option<Self> {
        // Every spelling that a lenient server might route to the same place.
        let path = target.split(['?', '#']).next().unwrap_or_default();
        let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        let mut parts = Vec::new();
        for part in path.split(['/', '\\']) {
            match part.split(';').next().unwrap_or_default() {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        if upgrade {
            let reaches = |part: &&str| matches!(*part, "responses" | "realtime" | "live");
            return (parts.iter().any(reaches))
                .then_some(Self::Unmetered(Api::Responses, "a WebSocket"));
        }
        if !method.eq_ignore_ascii_case("POST") {
            return None;
        }
        Some(match parts[..] {
            [.., "chat" | "v1", "completions"] => Self::Call(Api::Chat),
            // Gemini's tokens divide as those of Chat do.
            [.., last] if last.ends_with(":generatecontent") => Self::Call(Api::Chat),
            [.., last] if last.ends_with(":streamgeneratecontent") => Self::Call(Api::Chat),
            [.., "completions"] => Self::Perhaps(Api::Chat),
            [.., "v1", "responses"] | [.., "responses", "compact"] => Self::Call(Api::Responses),
            [.., "responses"] => Self::Perhaps(Api::Responses),
            [.., "v1", "messages"] => Self::Call(Api::Messages),
            [.., "messages"] => Self::Perhaps(Api::Messages),
            [.., "messages", "batches"] => Self::Unmetered(Api::Messages, "a batch"),
            [.., "v1" | "openai", "batches"] => Self::Unmetered(Api::Chat, "a batch"),
            [.., "realtime", "calls"] => Self::Unmetered(Api::Responses, "a realtime call"),
            _ => return None,
        })
    }
}

impl Api {
    /// The official SDKs retry 408, 409, 429 and 5xx. Agents take 401 and 403 for a bad key.
    pub const REFUSAL_STATUS: u16 = 402;
    pub const REFUSAL_HEADERS: [(&str, &str); 2] = [
        ("content-type", "application/json"),
        ("x-should-retry", "false"),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "openai_chat",
            Self::Responses => "openai_responses",
            Self::Messages => "anthropic_messages",
        }
    }

    /// The body with which the provider itself would say that the money has run out.
    pub fn refusal(self, message: &str) -> String {
        match self {
            Self::Chat | Self::Responses => json!({"error": {
                "message": message,
                "type": "insufficient_quota",
                "param": null,
                "code": "insufficient_quota",
            }}),
            Self::Messages => json!({
                "type": "error",
                "error": {"type": "billing_error", "message": message},
                "request_id": null,
            }),
        }
        .to_string()
    }
}
