//! Where each provider's API has the results of tools. They are known by their shape, since gateways mix the APIs.

use super::json::Document;

/// The keys that lead to a conversation's turns. Nothing else is entered, so a tool's schema or
/// arguments are never taken for a result.
const LISTS: [&str; 6] = [
    "messages", "content", "input", "contents", "parts", "requests",
];
const WRAPPERS: [&str; 6] = [
    "request",
    "params",
    "contents",
    "parts",
    "generateContentRequest",
    "generate_content_request",
];
/// In a result's parts, these say how to read it.
const STRUCTURE: [&str; 4] = ["type", "media_type", "cache_control", "citations"];
/// Parts that hold no text.
const MEDIA: [&str; 11] = [
    "base64",
    "computer_screenshot",
    "encrypted_content",
    "file",
    "image",
    "image_url",
    "input_audio",
    "input_file",
    "input_image",
    "tool_reference",
    "url",
];

/// What can stand in for a result.
#[derive(Clone, Copy)]
pub enum Shape {
    /// A string or a list of parts: a string.
    Parts,
    /// Gemini's, which is any object.
    Object,
    /// Only the same fields.
    Fields,
}

pub struct ToolResult {
    pub value: usize,
    pub shape: Shape,
    pub texts: Vec<usize>,
}

/// Both are in the order of the text.
#[derive(Default)]
pub struct Survey {
    pub results: Vec<ToolResult>,
    /// A model's reasoning, which its provider refuses if a byte of it differs.
    pub signed: Vec<usize>,
}

pub fn survey(document: &Document) -> Survey {
    let (mut survey, mut pending) = (Survey::default(), vec![0]);
    while let Some(index) = pending.pop() {
        pending.extend(document.items(index));
        let typed = |is_wanted: fn(&str) -> bool| document.has(index, "type", is_wanted);
        if typed(|it| it == "thinking") && document.has(index, "signature", |it| !it.is_empty()) {
            survey.signed.push(index);
            continue;
        }
        // Anthropic's Messages, and OpenAI's Chat Completions.
        let in_content = typed(|it| matches!(it, "tool_result" | "mcp_tool_result"))
            || document.has(index, "role", |it| matches!(it, "tool" | "function"));
        // OpenAI's Responses.
        let in_output = typed(|it| it.ends_with("_call_output"));
        let has_fields = typed(|it| it == "shell_call_output");
        let mut add = |value, shape| {
            let texts = match shape {
                Shape::Object => document.strings(value).collect(),
                Shape::Parts | Shape::Fields => texts(document, value),
            };
            (survey.results).push(ToolResult {
                value,
                shape,
                texts,
            });
        };
        for (key, value) in document.members(index) {
            match &*key {
                "content" if in_content => add(value, Shape::Parts),
                "output" if has_fields => add(value, Shape::Fields),
                "output" if in_output => add(value, Shape::Parts),
                "functionResponse" | "function_response" => {
                    let responses = document.members(value).filter(|(key, _)| key == "response");
                    responses.for_each(|(_, value)| add(value, Shape::Object));
                }
                key if LISTS.contains(&key) && document.is_array(value) => pending.push(value),
                key if WRAPPERS.contains(&key) => pending.push(value),
                _ => {}
            }
        }
    }
    survey.results.sort_by_key(|it| it.value);
    survey.signed.sort_unstable();
    survey
}

fn texts(document: &Document, value: usize) -> Vec<usize> {
    let (mut texts, mut pending) = (Vec::new(), vec![value]);
    while let Some(index) = pending.pop() {
        if document.is_string(index) {
            texts.push(index);
        } else if !document.has(index, "type", |it| MEDIA.contains(&it)) {
            let members = document.members(index);
            let read = members.filter(|(key, _)| !STRUCTURE.contains(&&**key));
            pending.extend(document.items(index).chain(read.map(|(_, value)| value)));
        }
    }
    texts.sort_unstable();
    texts
}
