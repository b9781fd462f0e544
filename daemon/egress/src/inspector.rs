//! Watching inspected requests from outside this crate.

use http::{HeaderMap, Method, Response, StatusCode};

/// Sees each inspected request that the rules have passed. Credentials are still placeholders.
pub trait Inspector: Send + Sync {
    fn wants(&self, request: &RequestHead) -> Wants;

    /// `body` is decoded. It is `None` if it was not wanted, or is in an encoding that cannot be read.
    /// This may block briefly.
    fn request(&self, request: &RequestHead, body: Option<&[u8]>) -> Result<Watch, Veto>;

    /// Whether the model providers' APIs must be inspected in spite of `inspect_models = false`.
    fn needs_model_hosts(&self) -> bool {
        false
    }

    /// More providers' hosts that must be inspected.
    fn other_model_hosts(&self) -> &[&'static str] {
        &[]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RequestHead<'a> {
    pub host: &'a str,
    pub port: u16,
    pub method: &'a Method,
    /// Decoded, without dot segments, doubled slashes, a final slash or the query.
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub headers: &'a HeaderMap,
    /// It asks for a WebSocket, of which a tap would see nothing.
    pub upgrade: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wants {
    pub body: bool,
    /// Ask the server not to compress its response. Otherwise, with a tap, it may use gzip or deflate.
    pub plain_response: bool,
}

#[derive(Default)]
pub struct Watch {
    pub tap: Option<Box<dyn Tap>>,
    /// Sent, unencoded, in place of the request's body.
    pub body: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Veto {
    pub reason: String,
    /// Sent in place of the usual 403.
    pub response: Option<Response<Vec<u8>>>,
}

/// Is shown a response as it passes, on the threads that carry all traffic.
pub trait Tap: Send {
    fn head(&mut self, status: StatusCode, headers: &HeaderMap);

    fn chunk(&mut self, bytes: &[u8]);

    /// Called exactly once, even if no response came. If `complete`, the client does not yet know that it is.
    fn end(self: Box<Self>, complete: bool);

    /// Called in place of `end` if the server cannot have had the request.
    fn unsent(self: Box<Self>) {
        self.end(false);
    }
}
