//! The server's messages. A call's response goes on only once its step is on record.

use std::mem;

use belay_journal::record::Ending;
use belay_mcp::{Event, FromServer, Id, Line, Response, Task, TaskState, read_server, reply};

use super::{
    link::{Link, MAX_PENDING, Pending, Purpose, Running},
    screening::Passage,
};

/// A question is kept to find its answer by in a replay, for which its method will do.
const MAX_QUESTION: usize = 16 << 10;

impl Link {
    pub(super) fn server_said(&self, line: Line) {
        let (line, is_whole) = match line {
            Line::Whole(line) => (line, true),
            Line::TooLong { outline } => {
                self.resident
                    .warn("the server wrote a line of more than 32 MiB, which was dropped".into());
                (outline, false)
            }
        };
        let messages = read_server(&line);
        let is_array = line.trim_ascii_start().starts_with(b"[");
        let mut passages = Vec::new();
        for (own, message) in messages {
            let text = own.as_ref().map_or(&line[..], String::as_bytes);
            let id = match &message {
                FromServer::Response(response) => Some(response.id.clone()),
                _ => None,
            };
            let passage = self.server_message(message, is_whole.then_some(text));
            passages.push((id, own, passage));
        }
        let is_batched = |id: &Id| self.state.lock().batched.contains_key(id);
        let is_untouched = passages.iter().all(|(id, own, passage)| {
            // What was left out of a batch as of no interest has not been screened.
            let is_screened = own.is_none() || !self.resident.content.is_screening();
            *passage == Passage::Unchanged && is_screened && !id.as_ref().is_some_and(is_batched)
        });
        if is_untouched
            && is_whole
            && !(is_array && passages.is_empty() && self.resident.content.is_screening())
        {
            return self.write(&line);
        }
        for (id, own, passage) in passages {
            let text = match passage {
                Passage::Unchanged => {
                    own.unwrap_or_else(|| String::from_utf8_lossy(&line).trim().into())
                }
                Passage::Replaced(text) => text,
                Passage::Dropped => continue,
            };
            match id {
                Some(id) => self.respond(&id, Some(text)),
                None => self.write((text + "\n").as_bytes()),
            }
        }
    }

    /// `text` is `None` if it was too long to keep.
    fn server_message(&self, message: FromServer, text: Option<&[u8]>) -> Passage {
        match message {
            FromServer::Response(response) => self.response(response, text),
            FromServer::Request { id, method } => {
                let passage = self.screen_request(&id, &method, text);
                let mut state = self.state.lock();
                let is_new =
                    !state.questions.contains_key(&id) && state.questions.len() < MAX_PENDING;
                if is_new && method != "ping" && passage != Passage::Dropped {
                    let text = text.filter(|text| text.len() <= MAX_QUESTION);
                    let question = text.map_or_else(
                        || serde_json::json!({"method": &method[..method.floor_char_boundary(200)]}).to_string(),
                        |text| String::from_utf8_lossy(text).trim().into(),
                    );
                    let ticket = state.turns.question();
                    state.questions.insert(id, (ticket, question));
                }
                passage
            }
            FromServer::Cancel(id) => {
                let question = self.state.lock().questions.remove(&id);
                question
                    .into_iter()
                    .for_each(|(ticket, _)| self.leave(ticket));
                self.screen_other(text)
            }
            FromServer::Task(task) => {
                let passage = self.screen_other(text);
                match self.task_moved(&task, text) {
                    Some(_) => Passage::Dropped,
                    None => passage,
                }
            }
            FromServer::Other => self.screen_other(text),
        }
    }

    fn response(&self, Response { id, is_error, task }: Response, text: Option<&[u8]>) -> Passage {
        let mut state = self.state.lock();
        // The server has not been sent that call. It would be answering for policy.
        if state.held_mut(&id).is_some() {
            return Passage::Dropped;
        }
        state.has_responded = true;
        let pending = state.pending.remove(&id);
        self.changed.notify_all();
        let (purpose, ticket) = match pending {
            Some(Pending::Running(running)) => {
                let task = task.filter(|it| !state.tasks.contains_key(&it.id));
                drop(state);
                return self.call_returned(&id, running, is_error, task, text);
            }
            Some(Pending::Request { purpose, ticket }) => (purpose, ticket),
            Some(Pending::Held(_)) | None => (Purpose::Other, None),
        };
        if let Purpose::TaskResult(task) = &purpose
            && let Some(running) = state.tasks.remove(task)
        {
            drop(state);
            return self.call_returned(&id, running, is_error, None, text);
        }
        if matches!(purpose, Purpose::ListTools | Purpose::Replayed) {
            state.record(Event::Responded(id.key().into()));
        }
        drop(state);
        if purpose == Purpose::ListTools {
            text.inspect(|text| self.listed(text));
        }
        let passage = self.screen_response(&id, text);
        let objection = task.and_then(|task| self.task_moved(&task, text));
        ticket.into_iter().for_each(|ticket| self.leave(ticket));
        objection.map_or(passage, |words| {
            let words = self.resident.content.tell(&words);
            Passage::Replaced(reply::error(Some(&id), reply::INTERNAL_ERROR, &words))
        })
    }

    fn call_returned(
        &self,
        id: &Id,
        mut running: Box<Running>,
        is_error: bool,
        task: Option<Task>,
        text: Option<&[u8]>,
    ) -> Passage {
        let is_stateless = running.is_stateless;
        let passage = self.screen_result(id, &running, text);
        // Its work goes on, and so does its step, but nobody is to wait for a turn that long.
        if let Some(task) =
            task.filter(|it| !matches!(it.state, TaskState::Done { .. } | TaskState::Stopped))
        {
            let ticket = running.ticket;
            self.state.lock().tasks.insert(task.id, running);
            self.leave(ticket);
            return passage;
        }
        let ending = match text {
            Some(_) => Ending::Exited(is_error.into()),
            None => {
                running
                    .notes
                    .push("its reply was longer than 32 MiB, and was dropped".into());
                Ending::Exited(1)
            }
        };
        match self.finish(*running, ending, text.map(<[u8]>::trim_ascii)) {
            Some(objection) => {
                let words = self.resident.content.tell(&objection);
                let result = match &passage {
                    Passage::Replaced(screened) => Some(screened.as_bytes()),
                    _ => text,
                };
                let amended = result.and_then(|result| reply::amend(id, result, &words));
                Passage::Replaced(
                    amended.unwrap_or_else(|| reply::tool_error(id, &words, is_stateless)),
                )
            }
            None => passage,
        }
    }

    /// Ends the step of a task that is over. Returns any objection to it.
    fn task_moved(&self, task: &Task, text: Option<&[u8]>) -> Option<String> {
        let ending = match task.state {
            TaskState::Done { is_error } => Ending::Exited(is_error.into()),
            TaskState::Stopped => Ending::Interrupted,
            TaskState::Working | TaskState::NeedsInput | TaskState::Ready => return None,
        };
        let mut state = self.state.lock();
        let running = state.tasks.remove(&task.id)?;
        state.has_abandoned |= ending == Ending::Interrupted;
        drop(state);
        self.finish(*running, ending, text.map(<[u8]>::trim_ascii))
    }

    pub(super) fn server_left(&self) {
        let mut state = self.state.lock();
        state.server_left = true;
        for pending in state.pending.values() {
            if let Pending::Held(held) = pending {
                held.question.cancel();
            }
        }
        self.changed.notify_all();
        self.changed.wait_while(&mut state, |state| state.held > 0);
        let (pending, tasks) = (mem::take(&mut state.pending), mem::take(&mut state.tasks));
        let (is_awaited, never_spoke) = (!state.client_left, !state.has_responded);
        drop(state);
        let was_asked = !pending.is_empty();
        let calls = pending
            .into_iter()
            .filter_map(|(id, pending)| match pending {
                Pending::Running(running) => Some((Some(id), running)),
                _ => None,
            });
        let mut calls: Vec<_> = calls
            .chain(tasks.into_values().map(|it| (None, it)))
            .collect();
        calls.sort_by_key(|(_, running)| running.exchange.order);
        for (id, mut running) in calls {
            running
                .notes
                .push("the server ended before it replied".into());
            self.finish(*running, Ending::Interrupted, None);
            if let Some(id) = id.filter(|_| is_awaited) {
                let why = "Belay: the server ended before it replied";
                self.respond(
                    &id,
                    Some(reply::error(Some(&id), reply::INTERNAL_ERROR, why)),
                );
            }
        }
        let batches = mem::take(&mut self.state.lock().batched);
        batches.into_values().for_each(|batch| self.release(batch));
        if never_spoke && (is_awaited || was_asked) {
            self.settings
                .advice
                .iter()
                .for_each(|it| self.resident.warn(it.clone()));
        }
    }
}
