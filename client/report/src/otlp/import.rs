//! Reading the spans that another program exported.

use std::collections::HashMap;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde::Deserialize;

pub const MAX_IMPORT_BYTES: usize = 64 << 20;

/// The name of each span, by its trace's id and its own.
pub type Foreign = HashMap<(u128, u64), String>;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("it is larger than 64 MiB")]
    TooLarge,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is not an OTLP export request, in JSON or protobuf")]
    Unknown,
    #[error("the ids of the span {0:?} are not 16 and 8 bytes, which JSON has in hexadecimal")]
    Ids(String),
    #[error("it holds no span")]
    Empty,
}

/// Only what is needed, so that no other field can make a file unreadable.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Node {
    #[serde(alias = "resourceSpans", alias = "scopeSpans", alias = "spans")]
    children: Option<Vec<Node>>,
    trace_id: Option<String>,
    span_id: Option<String>,
    name: Option<String>,
}

/// `bytes` are one or more export requests, in JSON or protobuf.
pub fn import(bytes: &[u8]) -> Result<Foreign, ImportError> {
    if bytes.len() > MAX_IMPORT_BYTES {
        return Err(ImportError::TooLarge);
    }
    // A message of 123 bytes starts with a newline and a brace, so protobuf has the first try.
    let spans = match ExportTraceServiceRequest::decode(bytes).map(binary) {
        Ok(Ok(spans)) if !spans.is_empty() => return Ok(spans),
        other => match crate::text::decode(bytes) {
            text if text.trim_start().starts_with('{') => json(&text)?,
            _ => other.map_err(|_| ImportError::Unknown)??,
        },
    };
    Some(spans)
        .filter(|it| !it.is_empty())
        .ok_or(ImportError::Empty)
}

fn entry(trace: &[u8], span: &[u8], name: String) -> Result<((u128, u64), String), ImportError> {
    match (trace.try_into(), span.try_into()) {
        (Ok(trace), Ok(span)) => Ok(((u128::from_be_bytes(trace), u64::from_be_bytes(span)), name)),
        _ => Err(ImportError::Ids(format!("{name:.100}"))),
    }
}

fn binary(request: ExportTraceServiceRequest) -> Result<Foreign, ImportError> {
    let scopes = request
        .resource_spans
        .into_iter()
        .flat_map(|it| it.scope_spans);
    let spans = scopes.flat_map(|it| it.spans);
    spans
        .map(|it| entry(&it.trace_id, &it.span_id, it.name))
        .collect()
}

fn json(text: &str) -> Result<Foreign, ImportError> {
    let (mut spans, children) = (Foreign::new(), |it: Node| it.children.unwrap_or_default());
    for request in serde_json::Deserializer::from_str(text).into_iter() {
        for span in children(request?)
            .into_iter()
            .flat_map(children)
            .flat_map(children)
        {
            let [trace, id] = [span.trace_id, span.span_id]
                .map(|it| hex::decode(it.unwrap_or_default()).unwrap_or_default());
            spans.extend([entry(&trace, &id, span.name.unwrap_or_default())?]);
        }
    }
    Ok(spans)
}
