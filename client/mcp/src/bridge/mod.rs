//! `belay-mcp-bridge URL [HEADER]…`: a stdio server that stands for a streamable HTTP one.
//!
//! `belayctl mcp --url` runs it in the sandbox. It never sees a key: the proxy adds those.

mod endpoint;
mod exchange;
mod mirror;
mod replies;
pub mod sse;
mod transport;

use std::{
    cell::RefCell,
    collections::HashMap,
    env,
    io::{self, Write},
    process::{self, ExitCode},
    rc::Rc,
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde_json::Value;
use tokio::{
    sync::Mutex,
    task::{AbortHandle, JoinSet, LocalSet},
    time::timeout,
};

pub use self::endpoint::Endpoint;
use self::{exchange::Session, mirror::Mirror, transport::Transport};
use crate::{
    lines::{self, Line},
    rpc,
};

const MAX_MESSAGE: usize = 32 << 20;
const MAX_REQUESTS: usize = 64;
/// For the messages that later ones wait behind, and for open requests once stdin has ended.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("the connection failed, and the request may or may not have been carried out: {0}")]
    Http(#[from] hyper::Error),
    #[error(
        "it ended its reply without an answer, and may or may not have carried out the request"
    )]
    Unanswered,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("it sent a message of over 32 MiB")]
    TooLong,
    #[error(
        "it redirects in a way that is not followed; give --url the address that it redirects to"
    )]
    Redirect,
    #[error(
        "it answered {0}; give it a valid key with --header, since Belay does not log in by OAuth"
    )]
    Unauthorised(StatusCode),
    #[error("it answered {0}")]
    Status(StatusCode),
    #[error("{0}")]
    Proxy(String),
}

struct Bridge {
    transport: Transport,
    session: RefCell<Session>,
    /// Held while an expired session is replaced.
    renewal: Mutex<()>,
    mirror: RefCell<Mirror>,
    /// Reads the stream of messages that belong to no request.
    listener: RefCell<JoinSet<()>>,
}

#[derive(Clone)]
struct Message {
    json: Rc<Value>,
    bytes: Bytes,
}

impl Message {
    /// Its id, if it is a request.
    fn awaited(&self) -> Option<&Value> {
        self.json.get("method").and(self.json.get("id"))
    }
}

impl From<Value> for Message {
    fn from(json: Value) -> Self {
        Self {
            bytes: json.to_string().into(),
            json: json.into(),
        }
    }
}

/// Reads `Name: value`. The error does not quote it.
pub fn header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let parse =
        |(name, value): (&str, &str)| Some((name.trim().parse().ok()?, value.trim().parse().ok()?));
    (text.split_once(':').and_then(parse)).ok_or("a header is one line, written as `Name: value`")
}

pub fn main() -> ExitCode {
    let run = || -> Result<(), Box<dyn std::error::Error>> {
        let mut words = env::args_os()
            .skip(1)
            .map(|it| it.to_string_lossy().into_owned());
        let endpoint = words
            .next()
            .ok_or("`belayctl mcp --url` runs this program")?
            .parse()?;
        let headers: Result<HeaderMap, _> = words.map(|it| header(&it)).collect();
        let bridge = Rc::new(Bridge {
            transport: Transport::new(endpoint, headers?),
            session: RefCell::default(),
            renewal: Mutex::default(),
            mirror: RefCell::default(),
            listener: RefCell::default(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        LocalSet::new().block_on(&runtime, bridge.relay());
        Ok(())
    };
    run().map_or_else(
        |error| {
            remark(&error.to_string());
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

impl Bridge {
    async fn relay(self: Rc<Self>) {
        let (mut lines, mut requests) = (lines::from_stdin(MAX_MESSAGE), JoinSet::new());
        let mut open: HashMap<String, (AbortHandle, bool)> = HashMap::new();
        while let Some(line) = lines.recv().await {
            while requests.try_join_next().is_some() {}
            open.retain(|_, (task, _)| !task.is_finished());
            for message in messages(line) {
                if let Some(id) = rpc::cancelled(&message.json)
                    && let Some((task, is_stateless)) = open.remove(&id.to_string())
                {
                    // In the stateless revision, closing the connection says it all.
                    task.abort();
                    if is_stateless {
                        continue;
                    }
                }
                match message
                    .awaited()
                    .filter(|_| message.json["method"] != "initialize")
                {
                    Some(id) if open.len() >= MAX_REQUESTS => {
                        let why = "64 requests are open already";
                        print(rpc::error(id, rpc::INTERNAL_ERROR, why).to_string().into());
                    }
                    Some(id) => {
                        let is_stateless = rpc::stateless_version(&message.json).is_some();
                        let (key, bridge) = (id.to_string(), self.clone());
                        let task = requests.spawn_local(async move {
                            bridge.report(&message, bridge.forward(&message).await);
                        });
                        open.insert(key, (task, is_stateless));
                    }
                    // Separate connections keep no order, and the handshake needs one.
                    None => {
                        let sent = timeout(PATIENCE, self.forward(&message)).await;
                        self.report(&message, sent.unwrap_or(Err(Error::TimedOut)));
                    }
                }
            }
        }
        // `join_all` would panic at a request that was cancelled.
        let finish = async { while requests.join_next().await.is_some() {} };
        let _ = timeout(PATIENCE, finish).await;
        self.end_session().await;
    }

    /// Every request gets an answer, so that its client does not wait for ever.
    fn report(&self, message: &Message, outcome: Result<Option<Vec<u8>>, Error>) {
        match outcome {
            Ok(answer) => answer.into_iter().for_each(print),
            Err(error) => {
                let why = format!(
                    "the MCP server at {}: {error}",
                    self.transport.endpoint.address()
                );
                match message.awaited() {
                    Some(id) => print(rpc::error(id, rpc::INTERNAL_ERROR, &why).to_string().into()),
                    None => remark(&why),
                }
            }
        }
    }
}

fn messages(line: Line) -> Vec<Message> {
    let (code, why) = match line {
        Line::TooLong => (rpc::INVALID_REQUEST, "a message is at most 32 MiB"),
        Line::Whole(bytes) => match serde_json::from_slice(&bytes) {
            Ok(Value::Array(batch)) => return batch.into_iter().map(Message::from).collect(),
            Ok(json) => {
                let (json, bytes) = (Rc::new(json), bytes.into());
                return vec![Message { json, bytes }];
            }
            Err(_) => (rpc::PARSE_ERROR, "the line is not JSON"),
        },
    };
    print(rpc::error(&Value::Null, code, why).to_string().into());
    Vec::new()
}

/// Blocks the whole bridge while the client is slow, which keeps the server from filling memory.
fn print(mut json: Vec<u8>) {
    // In JSON a line break can only be white space.
    json.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    json.push(b'\n');
    if io::stdout().write_all(&json).is_err() {
        process::exit(1);
    }
}

fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "belay: {text}");
}
