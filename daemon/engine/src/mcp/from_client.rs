//! The client's messages. All but tool calls go straight on.

use std::{sync::Arc, thread, time::Duration};

use belay_journal::record::Ending;
use belay_mcp::{Access, Event, FromClient, Id, Line, Message, Refusal, read_client, reply};
use serde_json::Value;

use super::link::{Batch, Link, MAX_PENDING, Pending, Purpose, State};

/// A cancelled call keeps its step and its turn this long, for the server to stop in.
const CANCEL_GRACE: Duration = Duration::from_millis(500);

impl Link {
    pub(super) fn client_said(self: &Arc<Self>, line: Line) {
        let read = read_client(&line);
        let line = match line {
            Line::Whole(line) => line,
            Line::TooLong { .. } => Vec::new(),
        };
        match read {
            FromClient::Noise => self.resident.to_sandbox(line),
            FromClient::One(message) => self.client_message(message, line, None),
            FromClient::Batch(messages) if self.may_pass_whole(&messages) => {
                let mut state = self.state.lock();
                for (text, message) in messages {
                    state.note(message, &text);
                }
                self.resident.to_sandbox(line);
                self.changed.notify_all();
            }
            FromClient::Batch(messages) => {
                let batch = Batch::default();
                for (text, message) in messages {
                    self.client_message(message, (text + "\n").into(), Some(&batch));
                }
                self.release(batch);
            }
        }
    }

    /// The server's stdin is closed once the calls that came before have reached it.
    pub(super) fn client_left(&self) {
        let mut state = self.state.lock();
        state.client_left = true;
        for pending in state.pending.values() {
            match pending {
                Pending::Held(held) if held.is_asking => held.question.cancel(),
                _ => {}
            }
        }
        if state.held == 0 {
            self.resident.close_stdin();
        }
    }

    fn may_pass_whole(&self, messages: &[(String, Message)]) -> bool {
        let state = self.state.lock();
        messages.iter().all(|(_, message)| match message {
            Message::Call(_) | Message::Refused(_) | Message::Cancel(_) => false,
            message => state.clash(message).is_none(),
        })
    }

    fn client_message(self: &Arc<Self>, message: Message, line: Vec<u8>, batch: Option<&Batch>) {
        let mut state = self.state.lock();
        let message = state.clash(&message).map_or(message, Message::Refused);
        let id = match &message {
            Message::Call(call) => Some(&call.id),
            Message::Request { id, .. } => Some(id),
            _ => None,
        };
        if let Some((id, batch)) = id.zip(batch) {
            state.batched.insert(id.clone(), batch.clone());
        }
        match message {
            Message::Refused(Refusal { id, why }) => {
                drop(state);
                let why = format!("a message was not passed to the server: {why}");
                let error = reply::error(
                    id.as_ref(),
                    reply::INVALID_REQUEST,
                    &format!("Belay: {why}"),
                );
                self.resident.warn(why);
                match batch {
                    Some(batch) => batch.lock().push(error),
                    None => self.write((error + "\n").as_bytes()),
                }
            }
            Message::Call(call) => self.hold(state, call, line),
            Message::Cancel(id) => {
                match state.pending.get_mut(&id) {
                    Some(Pending::Held(held)) => {
                        held.is_cancelled = true;
                        held.question.cancel();
                        self.changed.notify_all();
                        return;
                    }
                    Some(_) => self.give_up_later(id),
                    None => {}
                }
                self.resident.to_sandbox(line);
            }
            message => {
                state.note(message, &String::from_utf8_lossy(&line));
                self.resident.to_sandbox(line);
                self.changed.notify_all();
            }
        }
    }

    /// A server need not respond to what was cancelled.
    fn give_up_later(self: &Arc<Self>, id: Id) {
        let link = self.clone();
        // Without the thread, the request is given up when the server ends.
        let _ = thread::Builder::new().spawn(move || {
            let mut state = link.state.lock();
            let is_open = |state: &mut State| state.pending.contains_key(&id);
            let waited = link
                .changed
                .wait_while_for(&mut state, is_open, CANCEL_GRACE);
            let Some(pending) = waited
                .timed_out()
                .then(|| state.pending.remove(&id))
                .flatten()
            else {
                return;
            };
            state.has_abandoned |= matches!(pending, Pending::Running(_));
            drop(state);
            match pending {
                Pending::Running(mut running) => {
                    running.notes.push("the client cancelled it".into());
                    link.finish(*running, Ending::Interrupted, None);
                }
                Pending::Request { ticket, .. } => ticket.into_iter().for_each(|it| link.leave(it)),
                Pending::Held(_) => {}
            }
            link.respond(&id, None);
        });
    }
}

impl State {
    /// With one id for two requests, a call could be recorded with the other's response.
    fn clash(&self, message: &Message) -> Option<Refusal> {
        let (id, is_call) = match message {
            Message::Call(call) => (&call.id, true),
            Message::Request { id, .. } => (id, false),
            _ => return None,
        };
        let why = match self.pending.get(id) {
            Some(Pending::Request { .. }) if !is_call => return None,
            Some(_) => "its id is that of a request that is still open",
            None if self.pending.len() + self.tasks.len() >= MAX_PENDING => {
                "10,000 requests are open already"
            }
            None => return None,
        };
        let id = Some(id.clone());
        Some(Refusal { id, why })
    }

    fn note(&mut self, message: Message, text: &str) {
        let text = || text.trim_start_matches('\u{feff}').trim().to_owned();
        match message {
            Message::Request { id, method, params } => {
                let purpose = purpose(&method, &params);
                if matches!(purpose, Purpose::Replayed | Purpose::ListTools)
                    || method == "tasks/update"
                {
                    self.record(Event::Sent(text()));
                }
                // What a server does as it starts is no call's, and a call's turn hangs on its annotations.
                let ticket =
                    matches!(&*method, "initialize" | "tools/list").then(|| self.turns.join());
                ticket.inspect(|it| self.turns.start(*it, Access::Alone));
                let earlier = self
                    .pending
                    .insert(id, Pending::Request { purpose, ticket });
                if let Some(Pending::Request {
                    ticket: Some(ticket),
                    ..
                }) = earlier
                {
                    self.turns.leave(ticket);
                }
            }
            Message::Notification => self.record(Event::Sent(text())),
            Message::Answer(id) => {
                if let Some((ticket, question)) = id.and_then(|id| self.questions.remove(&id)) {
                    self.turns.leave(ticket);
                    let answer = text();
                    self.record(Event::Answered { question, answer });
                }
            }
            Message::Call(_) | Message::Cancel(_) | Message::Refused(_) => {}
        }
    }
}

fn purpose(method: &str, params: &Value) -> Purpose {
    match (method, params["taskId"].as_str()) {
        ("tools/list", _) => Purpose::ListTools,
        ("tasks/result", Some(task)) => Purpose::TaskResult(task.into()),
        _ if method == "ping" || method.starts_with("tasks/") => Purpose::Other,
        _ => Purpose::Replayed,
    }
}
