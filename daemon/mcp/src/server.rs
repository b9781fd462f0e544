//! A server's messages, looked into only as far as it takes to route them.

use serde_json::value::RawValue;

use crate::{Id, json::Members, outline::Outline};

#[derive(Debug, PartialEq)]
pub enum FromServer {
    Response(Response),
    Request {
        id: Id,
        method: String,
    },
    /// It takes back a request of its own.
    Cancel(Id),
    Task(Task),
    /// Any other notification, or something that is no message at all.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Response {
    pub id: Id,
    /// A JSON-RPC error, or a result with `isError`.
    pub is_error: bool,
    /// The task that it starts or describes.
    pub task: Option<Task>,
}

/// A call that goes on after its response.
#[derive(Debug, PartialEq)]
pub struct Task {
    pub id: String,
    pub state: TaskState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Working,
    NeedsInput,
    /// The result has yet to be fetched with `tasks/result`, as in the revision of 2025-11-25.
    Ready,
    /// This message holds its result or its error.
    Done {
        is_error: bool,
    },
    /// It was cancelled, or failed and says no more.
    Stopped,
}

/// The messages of a line: one, or those of a batch. Each comes with its own text, if in a batch.
pub fn read_server(line: &[u8]) -> Vec<(Option<String>, FromServer)> {
    read(&String::from_utf8_lossy(line))
        // Python writes NaN, which is not JSON, and its own client reads it.
        .or_else(|| read(&String::from_utf8_lossy(&Outline::of(line))))
        .unwrap_or_else(|| vec![(None, FromServer::Other)])
}

fn read(text: &str) -> Option<Vec<(Option<String>, FromServer)>> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if !text.starts_with('[') {
        return Some(vec![(None, classify(&Members::of(text)?))]);
    }
    let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
    let messages = items.into_iter().filter_map(|item| {
        let message = classify(&Members::of(item.get())?);
        (message != FromServer::Other).then(|| (Some(item.get().into()), message))
    });
    Some(messages.collect())
}

fn classify(message: &Members) -> FromServer {
    let id = message.raw("id").and_then(Id::read);
    let params = || message.get::<Members>("params");
    let known = match (message.get::<String>("method"), id) {
        (Some(method), Some(id)) => Some(FromServer::Request { id, method }),
        (Some(method), None) if method == "notifications/cancelled" => {
            (params().and_then(|it| Id::read(it.raw("requestId")?))).map(FromServer::Cancel)
        }
        (Some(method), None) if method.starts_with("notifications/tasks") => {
            params().and_then(|it| task(&it)).map(FromServer::Task)
        }
        (None, Some(id)) => {
            let result = message.get::<Members>("result").unwrap_or_default();
            Some(FromServer::Response(Response {
                id,
                is_error: message.raw("error").is_some() || result.get("isError") == Some(true),
                task: task(&result).or_else(|| task(&result.get("task")?)),
            }))
        }
        (_, None) => None,
    };
    known.unwrap_or(FromServer::Other)
}

fn task(object: &Members) -> Option<Task> {
    let id = object
        .get::<String>("taskId")
        .filter(|id| id.len() <= 1024)?;
    let state = match (
        &*object.get::<String>("status")?,
        object.get::<Members>("result"),
    ) {
        ("completed", Some(result)) => TaskState::Done {
            is_error: result.get("isError") == Some(true),
        },
        ("completed", None) => TaskState::Ready,
        ("failed", _) if object.raw("error").is_some() => TaskState::Done { is_error: true },
        ("failed" | "cancelled", _) => TaskState::Stopped,
        ("input_required", _) => TaskState::NeedsInput,
        _ => TaskState::Working,
    };
    Some(Task { id, state })
}
