//! What is under way between one client and its server.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    time::Instant,
};

use belay_mcp::{Definition, Event, Exchange, Id, Server, Ticket, Turns};
use parking_lot::{Condvar, Mutex};

use super::Pins;
use crate::{
    resident::{OpenCall, Resident},
    run::Remote,
};

/// Of what passes between two calls, a replay gets this much.
const MAX_EVENT_BYTES: usize = 8 << 20;

/// Requests that are remembered until they are answered, each way.
pub(super) const MAX_PENDING: usize = 10_000;

pub(super) struct Settings {
    pub(super) server: Server,
    pub(super) takes_turns: bool,
    pub(super) pins: Pins,
    /// For a server that ends without a word.
    pub(super) advice: Vec<String>,
}

pub(super) struct Link {
    pub(super) resident: Arc<Resident>,
    pub(super) settings: Arc<Settings>,
    pub(super) state: Mutex<State>,
    pub(super) changed: Condvar,
    /// Held while a line goes to the client. True if the last one had no line break.
    writing: Mutex<bool>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) turns: Turns,
    /// When a call last reached the server or left it.
    pub(super) moved: Option<Instant>,
    /// The client's requests. The server's have ids of their own, and are in `questions`.
    pub(super) pending: HashMap<Id, Pending>,
    pub(super) questions: HashMap<Id, (Ticket, String)>,
    /// Calls that were answered with a task, by its id.
    pub(super) tasks: HashMap<String, Box<Running>>,
    pub(super) batched: HashMap<Id, Batch>,
    /// The calls that have a thread, and their size.
    pub(super) held: usize,
    pub(super) held_bytes: usize,
    pub(super) sent: u64,
    pub(super) definitions: HashMap<String, Definition>,
    /// Tools that were called. One that was not listed by then is pinned when it is.
    pub(super) used: HashSet<String>,
    /// Tools whose present definition is the pinned one.
    pub(super) unchanged: HashSet<String>,
    pub(super) has_responded: bool,
    /// A call was given up, and the server may still be at it.
    pub(super) has_abandoned: bool,
    pub(super) client_left: bool,
    pub(super) server_left: bool,
    events: Vec<Event>,
    event_bytes: usize,
    gap: bool,
}

pub(super) enum Pending {
    Held(Held),
    Running(Box<Running>),
    Request {
        purpose: Purpose,
        /// Calls wait for its response.
        ticket: Option<Ticket>,
    },
}

/// A call that has not reached the server.
#[derive(Default)]
pub(super) struct Held {
    pub(super) question: Arc<Remote>,
    pub(super) is_asking: bool,
    /// It waits for a person or for its turn, so other messages may overtake it.
    pub(super) is_parked: bool,
    pub(super) is_cancelled: bool,
}

pub(super) struct Running {
    pub(super) call: OpenCall,
    pub(super) tool: String,
    pub(super) is_stateless: bool,
    pub(super) ticket: Ticket,
    pub(super) exchange: Exchange,
    pub(super) notes: Vec<String>,
}

#[derive(PartialEq)]
pub(super) enum Purpose {
    ListTools,
    TaskResult(String),
    /// A replay sends it too.
    Replayed,
    Other,
}

/// The responses so far to a batch that was taken apart. Its last holder sends them.
pub(super) type Batch = Arc<Mutex<Vec<String>>>;

impl State {
    pub(super) fn record(&mut self, event: Event) {
        self.event_bytes += match &event {
            Event::Sent(text) | Event::Responded(text) => text.len(),
            Event::Answered { question, answer } => question.len() + answer.len(),
        };
        match self.event_bytes > MAX_EVENT_BYTES {
            true => self.gap = true,
            false => self.events.push(event),
        }
    }

    /// What was recorded since the last call was sent, and whether some is missing.
    pub(super) fn take_events(&mut self) -> (Vec<Event>, bool) {
        self.event_bytes = 0;
        (mem::take(&mut self.events), mem::take(&mut self.gap))
    }

    /// What a call that ends now may have needed of the client.
    pub(super) fn take_answers(&mut self) -> Vec<Event> {
        let is_answer = |event: &mut Event| matches!(event, Event::Answered { .. });
        self.events.extract_if(.., is_answer).collect()
    }

    pub(super) fn held_mut(&mut self, id: &Id) -> Option<&mut Held> {
        match self.pending.get_mut(id)? {
            Pending::Held(held) => Some(held),
            _ => None,
        }
    }
}

impl Link {
    pub(super) fn new(resident: Arc<Resident>, settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self {
            resident,
            settings,
            state: Mutex::default(),
            changed: Condvar::new(),
            writing: Mutex::default(),
        })
    }

    pub(super) fn leave(&self, ticket: Ticket) {
        let mut state = self.state.lock();
        state.turns.leave(ticket);
        state.moved = Some(Instant::now());
        self.changed.notify_all();
    }

    /// This blocks if the client does not read, so the state must not be locked.
    pub(super) fn write(&self, line: &[u8]) {
        let mut is_unfinished = self.writing.lock();
        if mem::replace(&mut *is_unfinished, !line.ends_with(b"\n")) {
            self.resident.to_client(b"\n");
        }
        self.resident.to_client(line);
    }

    /// Sends the response to a request, or adds it to those of its batch. `None` if it gets none.
    pub(super) fn respond(&self, id: &Id, response: Option<String>) {
        let batch = self.state.lock().batched.remove(id);
        match (batch, response) {
            (Some(batch), response) => {
                batch.lock().extend(response);
                self.release(batch);
            }
            (None, Some(response)) => self.write((response + "\n").as_bytes()),
            (None, None) => {}
        }
    }

    pub(super) fn release(&self, batch: Batch) {
        let responses = Arc::into_inner(batch).map(Mutex::into_inner);
        if let Some(responses) = responses.filter(|it| !it.is_empty()) {
            self.write(format!("[{}]\n", responses.join(",")).as_bytes());
        }
    }
}
