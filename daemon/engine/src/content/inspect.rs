//! The content guard as the proxy sees it.

use std::sync::Arc;

use belay_content::{Action, Finding};
use belay_egress::{Inspector, RequestHead, Veto, Wants, Watch};
use belay_meter::Endpoint;
use http::{Method, Response, StatusCode, header::CONTENT_LENGTH};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::ContentGuard;

/// How the paths end of Gemini's calls, and of Anthropic's models on Vertex.
const CALLS: [&str; 4] = [
    ":generatecontent",
    ":streamgeneratecontent",
    ":rawpredict",
    ":streamrawpredict",
];

/// The Gemini API, and where Gemini CLI and Codex go with a login in place of a key.
const HOSTS: [&str; 3] = [
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "chatgpt.com",
];
const SOCKET: Kind = Kind::Opaque("it is a WebSocket");
/// The most that the proxy holds of a body. A provider takes a larger batch.
const MAX_BATCH: u64 = 64 << 20;

/// Guards each request to a model, and shows `inner` what is left of it.
pub struct Guarded<I> {
    pub guard: Arc<ContentGuard>,
    pub inner: I,
}

#[derive(PartialEq)]
enum Kind {
    Model,
    /// The path is one that other services have too.
    Perhaps,
    /// It goes to a model, and cannot be read for this reason.
    Opaque(&'static str),
}

impl<I> Guarded<I> {
    fn kind(&self, head: &RequestHead) -> Option<Kind> {
        let settings = self.guard.guard.settings();
        if !settings.seals() && !settings.sanitises() {
            return None;
        }
        let path = head.path.to_lowercase();
        if head.method == Method::POST && CALLS.iter().any(|it| path.ends_with(it)) {
            return Some(Kind::Model);
        }
        match Endpoint::of(head.method.as_str(), head.path, head.upgrade) {
            Some(Endpoint::Call(_)) => Some(Kind::Model),
            Some(Endpoint::Perhaps(_)) => Some(Kind::Perhaps),
            Some(Endpoint::Unmetered(..)) if head.upgrade => Some(SOCKET),
            Some(Endpoint::Unmetered(..)) if length(head) > Some(MAX_BATCH) => {
                Some(Kind::Opaque("it is a batch of over 64 MiB"))
            }
            Some(Endpoint::Unmetered(..)) => Some(Kind::Perhaps),
            None => (head.upgrade && path.contains("bidigeneratecontent")).then_some(SOCKET),
        }
    }

    /// The body to send, if it differs.
    fn guard(&self, head: &RequestHead, body: Option<&[u8]>) -> Result<Option<Vec<u8>>, Veto> {
        let Some(kind) = self.kind(head) else {
            return Ok(None);
        };
        if let Kind::Opaque(why) = kind {
            return self.unreadable(head, why).map(|()| None);
        }
        let why = match body.map(|body| self.guard.guard.rewrite(body)) {
            Some(Ok(rewritten)) => {
                self.guard.found_in_request(head.host, &rewritten.findings);
                return Ok(rewritten.body);
            }
            Some(Err(_)) if kind == Kind::Perhaps && !body.is_some_and(names_a_model) => {
                return Ok(None);
            }
            Some(Err(why)) => why.to_string(),
            None => "its Content-Encoding is not readable gzip or deflate".into(),
        };
        self.unreadable(head, &why).map(|()| None)
    }

    /// Sealing alone is on by default, and does not stop a client from working.
    fn unreadable(&self, head: &RequestHead, why: &str) -> Result<(), Veto> {
        let refuses = self.guard.is_screening();
        let finding = Finding {
            action: if refuses {
                Action::Withheld
            } else {
                Action::Unchecked
            },
            cause: "unreadable_request",
            detail: format!("it cannot be read, as {why}"),
            sha256: Sha256::digest(why).into(),
        };
        self.guard.found_in_request(head.host, &[finding]);
        if !refuses {
            return Ok(());
        }
        let reason = format!("the content guard cannot read this request: {why}");
        let error = json!({"type": "error", "error": {
            "type": "invalid_request_error",
            "message": format!("Belay refused this call: {reason}"),
        }});
        let response = Response::builder().status(StatusCode::BAD_REQUEST);
        let response = response.header("content-type", "application/json");
        let response = response.body(error.to_string().into_bytes()).ok();
        Err(Veto { reason, response })
    }
}

fn length(head: &RequestHead) -> Option<u64> {
    head.headers
        .get(CONTENT_LENGTH)?
        .to_str()
        .ok()?
        .parse()
        .ok()
}

fn names_a_model(body: &[u8]) -> bool {
    bstr::ByteSlice::contains_str(body, "\"model\"")
}

impl<I: Inspector> Inspector for Guarded<I> {
    fn needs_model_hosts(&self) -> bool {
        self.guard.is_screening() || self.inner.needs_model_hosts()
    }

    fn other_model_hosts(&self) -> &[&'static str] {
        if self.guard.is_screening() {
            &HOSTS
        } else {
            &[]
        }
    }

    fn wants(&self, head: &RequestHead) -> Wants {
        let mut wants = self.inner.wants(head);
        wants.body |= matches!(self.kind(head), Some(Kind::Model | Kind::Perhaps));
        wants
    }

    fn request(&self, head: &RequestHead, body: Option<&[u8]>) -> Result<Watch, Veto> {
        let rewritten = self.guard(head, body)?;
        let mut watch = self.inner.request(head, rewritten.as_deref().or(body))?;
        watch.body = watch.body.or(rewritten);
        Ok(watch)
    }
}
