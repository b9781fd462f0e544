//! Playing the client's part to a restarted server.

use std::{
    collections::{HashMap, HashSet},
    sync::mpsc::{Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use belay_mcp::{
    Event, Exchange, FromServer, Hints, Id, Line, Response, TaskState, definitions,
    parse_leniently, read_server, reply,
};
use belay_sandbox::Control;
use serde_json::{Value, json};

/// For a server to start, and for any request but a call.
const PATIENCE: Duration = Duration::from_secs(60);

/// For a request of the server's that the record has at this point, and for a list that it lacks.
const SHORT_PATIENCE: Duration = Duration::from_secs(5);

/// Nothing says when a server has digested an answer, as it had in the record by the next call.
const DIGESTING: Duration = Duration::from_millis(100);
const POLLING: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Silent,
    Ended,
}

pub(super) struct Answer {
    question: Value,
    answer: Value,
    is_used: bool,
}

impl Answer {
    pub(super) fn of(event: &Event) -> Option<Self> {
        let Event::Answered { question, answer } = event else {
            return None;
        };
        Some(Self {
            question: parse_leniently(question.as_bytes())?,
            answer: parse_leniently(answer.as_bytes())?,
            is_used: false,
        })
    }
}

pub(super) struct Player {
    control: Control,
    lines: Receiver<Line>,
    answers: Vec<Answer>,
    /// How many answers the record has up to this point, and how many were given.
    due: usize,
    given: usize,
    /// The keys of requests that await a response, and the responses to calls and to our own.
    open: HashSet<String>,
    responses: HashMap<String, (Response, Vec<u8>)>,
    own_requests: u64,
    /// What stands in this run for each `requestState` of the record.
    states: HashMap<String, Value>,
    /// The server asked for something that it did not in the record.
    pub(super) improvised: bool,
    pub(super) has_responded: bool,
}

impl Player {
    pub(super) fn new(control: Control, lines: Receiver<Line>, answers: Vec<Answer>) -> Self {
        Self {
            control,
            lines,
            answers,
            due: 0,
            given: 0,
            open: HashSet::new(),
            responses: HashMap::new(),
            own_requests: 0,
            states: HashMap::new(),
            improvised: false,
            has_responded: false,
        }
    }

    /// Goes through what came before a call.
    pub(super) fn lead_up(&mut self, exchange: &Exchange) -> Result<(), Stop> {
        for event in &exchange.before {
            match event {
                Event::Sent(text) => {
                    let message = parse_leniently(text.as_bytes()).unwrap_or_default();
                    if message["method"] != "tasks/update" {
                        self.open
                            .extend(Id::of(&message["id"]).map(|id| id.key().into()));
                        self.send(text);
                    }
                }
                Event::Responded(key) => self.wait(PATIENCE, |it| !it.open.contains(key))?,
                Event::Answered { .. } => {
                    self.due += 1;
                    let was_early = self.given >= self.due;
                    if self.wait(SHORT_PATIENCE, |it| it.given >= it.due) == Err(Stop::Silent) {
                        self.due = self.given;
                    } else if !was_early || exchange.order == 0 {
                        thread::sleep(DIGESTING);
                    }
                }
            }
        }
        self.responses.clear();
        Ok(())
    }

    /// Returns the response, and whether it is an error. `recorded` is the record's.
    pub(super) fn call(
        &mut self,
        exchange: &Exchange,
        recorded: &[u8],
        patience: Duration,
    ) -> Result<(Vec<u8>, bool), Stop> {
        let mut request = parse_leniently(exchange.request.as_bytes()).unwrap_or_default();
        let state = request["params"]["requestState"].as_str();
        let text = match state.and_then(|state| self.states.get(state)) {
            Some(state) => {
                request["params"]["requestState"] = state.clone();
                &request.to_string()
            }
            None => &exchange.request,
        };
        let deadline = Instant::now() + patience;
        let (mut response, mut text) = self.request(&request["id"], text, patience)?;
        self.due += exchange.during.len();
        let mut is_error = response.is_error;
        while let Some(task) = response.task.take() {
            let method = match task.state {
                TaskState::Done { is_error: failed } => {
                    is_error = failed;
                    break;
                }
                TaskState::Stopped => break,
                // Only the stateless revision has a status that holds the result.
                _ if stateless_meta(&request).is_some() => "tasks/get",
                _ => "tasks/result",
            };
            let left = deadline
                .checked_duration_since(Instant::now())
                .ok_or(Stop::Silent)?;
            if task.state == TaskState::NeedsInput && method == "tasks/get" {
                self.improvised = true;
                break;
            }
            thread::sleep(POLLING);
            (response, text) = self.ask(method, json!({"taskId": task.id}), &request, left)?;
            is_error = response.is_error;
        }
        if let Some((old, new)) = request_state(recorded).zip(request_state(&text)) {
            self.states.insert(old, new.into());
        }
        Ok((text, is_error))
    }

    /// What the tools say of themselves. `like` is a request whose era to speak in.
    pub(super) fn hints(&mut self, like: &str) -> Result<HashMap<String, Hints>, Stop> {
        let like = parse_leniently(like.as_bytes()).unwrap_or_default();
        let (mut hints, mut params) = (HashMap::new(), json!({}));
        for _ in 0..100 {
            let (_, page) = self.ask("tools/list", params, &like, SHORT_PATIENCE)?;
            let page = parse_leniently(&page).unwrap_or_default();
            hints.extend(definitions(&page).map(|(tool, it)| (tool.into(), it.hints())));
            match &page["result"]["nextCursor"] {
                Value::Null => break,
                cursor => params = json!({"cursor": cursor}),
            }
        }
        Ok(hints)
    }

    fn ask(
        &mut self,
        method: &str,
        mut params: Value,
        like: &Value,
        patience: Duration,
    ) -> Result<(Response, Vec<u8>), Stop> {
        self.own_requests += 1;
        let id = json!(format!("belay-{}", self.own_requests));
        if let Some(meta) = stateless_meta(like) {
            params["_meta"] = meta.clone();
        }
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.request(&id, &request.to_string(), patience)
    }

    fn request(
        &mut self,
        id: &Value,
        text: &str,
        patience: Duration,
    ) -> Result<(Response, Vec<u8>), Stop> {
        let key = Id::of(id).ok_or(Stop::Silent)?.key().to_owned();
        self.open.insert(key.clone());
        self.send(text);
        self.wait(patience, |it| !it.open.contains(&key))?;
        self.responses.remove(&key).ok_or(Stop::Silent)
    }

    fn send(&self, text: &str) {
        self.control.stdin(format!("{text}\n").into());
    }

    fn wait(&mut self, patience: Duration, is_done: impl Fn(&Self) -> bool) -> Result<(), Stop> {
        let deadline = Instant::now() + patience;
        while !is_done(self) {
            let left = deadline
                .checked_duration_since(Instant::now())
                .ok_or(Stop::Silent)?;
            match self.lines.recv_timeout(left) {
                Ok(Line::Whole(line) | Line::TooLong { outline: line }) => self.hear(&line),
                Err(RecvTimeoutError::Timeout) => return Err(Stop::Silent),
                Err(RecvTimeoutError::Disconnected) => return Err(Stop::Ended),
            }
        }
        Ok(())
    }

    fn hear(&mut self, line: &[u8]) {
        for (own, message) in read_server(line) {
            let text = own.as_ref().map_or(line.trim_ascii(), String::as_bytes);
            match message {
                FromServer::Response(response) if self.open.remove(response.id.key()) => {
                    self.has_responded = true;
                    self.responses
                        .insert(response.id.key().into(), (response, text.into()));
                }
                FromServer::Request { id, method } => {
                    let answer = self.answer(&id, &method, text);
                    self.send(&answer);
                }
                _ => {}
            }
        }
    }

    /// The recorded answer to the same question, or failing that to the next of its kind.
    fn answer(&mut self, id: &Id, method: &str, question: &[u8]) -> String {
        if method == "ping" {
            return reply::response(Some(id), "result", &json!({}));
        }
        let question = parse_leniently(question).unwrap_or_default();
        let candidates = self
            .answers
            .iter_mut()
            .filter(|it| it.question["method"] == method);
        let best =
            candidates.min_by_key(|it| (it.is_used, it.question["params"] != question["params"]));
        let Some(best) = best else {
            self.improvised = true;
            return reply::error(
                Some(id),
                reply::METHOD_NOT_FOUND,
                "the record has no answer to this",
            );
        };
        self.improvised |= best.is_used && method != "roots/list";
        best.is_used = true;
        self.given += 1;
        let key = if best.answer.get("result").is_some() {
            "result"
        } else {
            "error"
        };
        reply::response(Some(id), key, &best.answer[key])
    }
}

fn stateless_meta(request: &Value) -> Option<&Value> {
    let meta = &request["params"]["_meta"];
    meta.get(belay_mcp::VERSION_KEY).map(|_| meta)
}

fn request_state(response: &[u8]) -> Option<String> {
    bstr::ByteSlice::find(response, "requestState")?;
    Some(
        parse_leniently(response)?["result"]["requestState"]
            .as_str()?
            .into(),
    )
}
