//! Sending one message and getting its answer, across sessions and broken streams.

use std::{rc::Rc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::{Value, json};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    Bridge, Error, Message, remark,
    replies::{is_mismatch, parse, read, refusal, sort},
    sse::Cursor,
    transport::Reply,
};
use crate::rpc;

const SESSION: &str = "mcp-session-id";
const USUAL_RETRY: Duration = Duration::from_secs(1);
const LEAST_RETRY: Duration = Duration::from_millis(50);
const MOST_BACKOFF: Duration = Duration::from_secs(30);
/// Attempts in a row to resume an answer's stream.
const MAX_FAILURES: u32 = 3;
const MAX_PAGES: usize = 100;

/// What a handshake settled.
#[derive(Default)]
pub struct Session {
    id: Option<HeaderValue>,
    version: Option<HeaderValue>,
    initialize: Option<Message>,
}

impl Bridge {
    /// Prints whatever the server sends first, and returns the answer if `message` is a request.
    pub(super) async fn forward(
        self: &Rc<Self>,
        message: &Message,
    ) -> Result<Option<Vec<u8>>, Error> {
        let is_stateless = rpc::stateless_version(&message.json).is_some();
        let method = message.json["method"].as_str().unwrap_or_default();
        if method == "initialize" {
            return self.initialize(message).await;
        }
        drop(self.renewal.lock().await);
        let session = self.session.borrow().id.clone().filter(|_| !is_stateless);
        let mut reply = self.post(message).await?;
        // A message is sent again only after the server has said that it did not act on it.
        if reply.status() == StatusCode::NOT_FOUND
            && session.is_some()
            && message.awaited().is_some()
        {
            self.renew(session).await?;
            reply = self.post(message).await?;
        }
        let was_rejected = reply.status() == StatusCode::BAD_REQUEST;
        let mut answer = self.answer(message, reply).await?;
        match method {
            "notifications/initialized" => self.start_listening(),
            "tools/list" if is_stateless => answer = answer.map(|it| self.learn_tools(it)),
            "tools/call"
                if is_stateless && was_rejected && answer.as_deref().is_some_and(is_mismatch) =>
            {
                self.list_tools(message).await?;
                answer = self.answer(message, self.post(message).await?).await?;
            }
            _ => {}
        }
        Ok(answer)
    }

    async fn initialize(&self, message: &Message) -> Result<Option<Vec<u8>>, Error> {
        let reply = self.post(message).await?;
        if reply.status().is_success() {
            self.session.replace(Session {
                id: reply.header(SESSION).and_then(|it| it.parse().ok()),
                version: None,
                initialize: Some(message.clone()),
            });
        }
        let answer = self.answer(message, reply).await?;
        if let Some(version) = parse(answer.as_deref())["result"]["protocolVersion"].as_str() {
            self.session.borrow_mut().version = version.parse().ok();
        }
        Ok(answer)
    }

    /// A stdio client cannot be told to shake hands again, so its handshake is repeated for it.
    async fn renew(self: &Rc<Self>, expired: Option<HeaderValue>) -> Result<(), Error> {
        let _alone = self.renewal.lock().await;
        let initialize = self.session.borrow().initialize.clone();
        let Some(initialize) = initialize.filter(|_| self.session.borrow().id == expired) else {
            return Ok(());
        };
        remark("the server ended its session, so a new one is started");
        self.initialize(&initialize).await?;
        let done = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.post(&done.into()).await?;
        self.start_listening();
        Ok(())
    }

    pub(super) async fn end_session(&self) {
        self.listener.take().abort_all();
        if self.session.borrow().id.is_some() {
            let ending =
                (self.transport).send(Method::DELETE, self.session_headers(), Bytes::new());
            let _ = timeout(Duration::from_secs(2), ending).await;
        }
    }

    fn session_headers(&self) -> HeaderMap {
        let (session, mut headers) = (self.session.borrow(), HeaderMap::new());
        for (name, value) in [
            (SESSION, &session.id),
            ("mcp-protocol-version", &session.version),
        ] {
            value.clone().map(|value| headers.insert(name, value));
        }
        headers
    }

    async fn post(&self, message: &Message) -> Result<Reply, Error> {
        let mut headers = match rpc::stateless_version(&message.json) {
            Some(version) => self.mirror.borrow().headers(&message.json, version),
            None if message.json["method"] == "initialize" => HeaderMap::new(),
            None => self.session_headers(),
        };
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(header::ACCEPT, accepted);
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
        (self
            .transport
            .send(Method::POST, headers, message.bytes.clone()))
        .await
    }

    async fn get(&self, cursor: &Cursor) -> Result<Reply, Error> {
        let mut headers = self.session_headers();
        headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("text/event-stream"),
        );
        if let Some(id) = HeaderValue::from_bytes(&cursor.last_id)
            .ok()
            .filter(|it| !it.is_empty())
        {
            headers.insert("last-event-id", id);
        }
        let reply = self
            .transport
            .send(Method::GET, headers, Bytes::new())
            .await?;
        match reply.status().is_success() && reply.is_stream() {
            true => Ok(reply),
            false => Err(Error::Status(reply.status())),
        }
    }

    async fn answer(&self, message: &Message, mut reply: Reply) -> Result<Option<Vec<u8>>, Error> {
        if !reply.status().is_success() {
            return refusal(message, reply).await.map(Some);
        }
        let Some(id) = message.awaited() else {
            return Ok(None);
        };
        if !reply.is_stream() {
            let answer = sort(&reply.whole().await?, Some(id));
            return answer.map(Some).ok_or(Error::Unanswered);
        }
        let (mut cursor, mut failures, mut reply) = (Cursor::default(), 0, Ok(reply));
        loop {
            match reply {
                Ok(reply) => match read(reply, &mut cursor, Some(id)).await? {
                    None => failures = 0,
                    answer => return Ok(answer),
                },
                Err(_) => failures += 1,
            }
            let is_stateless = rpc::stateless_version(&message.json).is_some();
            if is_stateless || cursor.last_id.is_empty() || failures == MAX_FAILURES {
                return Err(Error::Unanswered);
            }
            sleep(pause(&cursor, failures)).await;
            reply = self.get(&cursor).await;
        }
    }

    fn start_listening(self: &Rc<Self>) {
        let (bridge, mut listener) = (self.clone(), JoinSet::new());
        listener.spawn_local(async move {
            let (mut cursor, mut failures) = (Cursor::default(), 0);
            loop {
                match bridge.get(&cursor).await {
                    Ok(reply) => {
                        failures = 0;
                        if let Err(error) = read(reply, &mut cursor, None).await {
                            remark(&format!("the server's stream was dropped: {error}"));
                            cursor.last_id.clear();
                        }
                    }
                    // It has no such stream. A conflict is our own last one, not yet seen to be closed.
                    Err(Error::Status(it)) if it.as_u16() < 500 && it != StatusCode::CONFLICT => {
                        return;
                    }
                    Err(_) => failures += 1,
                }
                sleep(pause(&cursor, failures)).await;
            }
        });
        self.listener.replace(listener);
    }

    fn learn_tools(&self, answer: Vec<u8>) -> Vec<u8> {
        let mut json = parse(Some(&answer));
        let tools = json
            .pointer_mut("/result/tools")
            .and_then(Value::as_array_mut);
        let rejected = tools
            .map(|it| self.mirror.borrow_mut().learn(it))
            .unwrap_or_default();
        for name in &rejected {
            remark(&format!(
                "the tool {name} is left out: its x-mcp-header is invalid"
            ));
        }
        match rejected.is_empty() {
            true => answer,
            false => json.to_string().into(),
        }
    }

    /// For a client that calls a tool from a list that it has cached.
    async fn list_tools(&self, call: &Message) -> Result<(), Error> {
        let mut params = json!({"_meta": call.json["params"]["_meta"]});
        for _ in 0..MAX_PAGES {
            let request =
                json!({"jsonrpc": "2.0", "id": "belay", "method": "tools/list", "params": params});
            let request = Message::from(request);
            let answer = self.answer(&request, self.post(&request).await?).await?;
            let page = parse(answer.map(|it| self.learn_tools(it)).as_deref());
            match page["result"]["nextCursor"].as_str() {
                Some(cursor) => params["cursor"] = cursor.into(),
                None => break,
            }
        }
        Ok(())
    }
}

fn pause(cursor: &Cursor, failures: u32) -> Duration {
    let backoff = (USUAL_RETRY * failures).min(MOST_BACKOFF);
    (cursor.retry.unwrap_or(USUAL_RETRY).max(LEAST_RETRY)).max(backoff)
}
