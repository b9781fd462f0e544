//! A tool call's way to the server: it is decided, waits its turn, and becomes a step.

use std::{
    cell::Cell,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use belay_journal::record::{Ending, Via};
use belay_mcp::{Access, Call, Exchange, Id, Ticket, miscased_argument, policy_name, reply};
use parking_lot::MutexGuard;
use serde_json::json;

use super::link::{Held, Link, Pending, Running, State};
use crate::{
    error::{Error, Result},
    resident::{Decided, Outcome, ToolCall},
    run::Remote,
};

/// With this much waiting, the client's next message is not read.
const MAX_HELD: usize = 256;
const MAX_HELD_BYTES: usize = 64 << 20;

/// Later messages wait this long for a call to be decided, so that they keep their order.
const ORDER_PATIENCE: Duration = Duration::from_millis(250);

/// A call may be waiting for the very one that waits for it. Clients give up after a minute.
const TURN_PATIENCE: Duration = Duration::from_secs(30);

impl Link {
    pub(super) fn hold(self: &Arc<Self>, mut state: MutexGuard<State>, call: Call, line: Vec<u8>) {
        let is_full =
            |state: &mut State| state.held >= MAX_HELD || state.held_bytes > MAX_HELD_BYTES;
        // Nobody is told of the server's end until this thread has returned.
        while is_full(&mut state) && !self.resident.is_over() {
            self.changed.wait_for(&mut state, ORDER_PATIENCE);
        }
        let (id, size, is_stateless) = (call.id.clone(), line.len(), call.is_stateless);
        let (held, ticket) = (Held::default(), state.turns.join());
        let (link, question) = (self.clone(), held.question.clone());
        state.pending.insert(id.clone(), Pending::Held(held));
        state.held += 1;
        state.held_bytes += size;
        let spawned = thread::Builder::new()
            .name("mcp-call".into())
            .spawn(move || {
                let (id, ticket) = (call.id.clone(), Cell::new(ticket));
                let refusal = link
                    .admit(call, line, &question, &ticket)
                    .unwrap_or_else(|error| Some(failure(&error)));
                link.let_go(&id, size, ticket.get(), refusal, is_stateless);
            });
        match spawned {
            Ok(_) => {
                let is_ahead =
                    |state: &mut State| state.held_mut(&id).is_some_and(|it| !it.is_parked);
                self.changed
                    .wait_while_for(&mut state, is_ahead, ORDER_PATIENCE);
            }
            Err(error) => {
                drop(state);
                self.let_go(&id, size, ticket, Some(failure(&error)), is_stateless);
            }
        }
    }

    fn let_go(
        &self,
        id: &Id,
        size: usize,
        ticket: Ticket,
        refusal: Option<String>,
        is_stateless: bool,
    ) {
        if let Some(why) = refusal {
            let held = self.state.lock().pending.remove(id);
            self.leave(ticket);
            let is_wanted = !matches!(held, Some(Pending::Held(held)) if held.is_cancelled);
            let words = self.resident.content.tell(&why);
            self.respond(
                id,
                is_wanted.then(|| reply::tool_error(id, &words, is_stateless)),
            );
        }
        let mut state = self.state.lock();
        state.held -= 1;
        state.held_bytes -= size;
        if state.held == 0 && state.client_left {
            self.resident.close_stdin();
        }
        self.changed.notify_all();
    }

    /// Sends the call to the server, or returns why not.
    fn admit(
        &self,
        call: Call,
        line: Vec<u8>,
        question: &Arc<Remote>,
        ticket: &Cell<Ticket>,
    ) -> Result<Option<String>> {
        let Call {
            id,
            tool,
            arguments,
            is_stateless,
            traceparent,
        } = call;
        let definition = self.state.lock().definitions.get(&tool).cloned();
        if let Some(name) = miscased_argument(&arguments, definition.as_ref()) {
            let name: String = name.chars().take(100).collect();
            return Ok(Some(format!(
                "Belay did not pass this call on: the argument {name:?} differs from another only in letter case. \
                 Spell it as the tool's schema does."
            )));
        }
        let step = ToolCall {
            via: Via::Mcp,
            tool: policy_name(&self.settings.server.name, &tool),
            arguments,
            detail: Some(json!(self.settings.server)),
            cwd: None,
            traceparent: traceparent
                .as_deref()
                .and_then(belay_proto::TraceParent::parse),
        };
        let asked = Cell::new(false);
        let on_ask = || {
            asked.set(true);
            self.step_aside(&id, ticket.get());
        };
        let admitted = match self.resident.decide(step, question, &on_ask)? {
            Decided::Admitted(admitted) => admitted,
            Decided::Refused { reason, .. } => return Ok(Some(reason)),
        };
        if asked.get() {
            ticket.set(self.state.lock().turns.join());
        }
        let mut notes = Vec::from_iter(self.take_turn(&id, &tool, ticket.get())?);
        let changed = self.check_definition(&tool);
        if !changed.is_empty() {
            notes.push(self.flag(&tool, &changed));
        }
        let call = self.resident.open(admitted)?;

        let mut state = self.state.lock();
        if state.server_left || state.held_mut(&id).is_none_or(|it| it.is_cancelled) {
            drop(state);
            self.resident
                .end(call, Outcome::new(Ending::Interrupted, None))?;
            return Err(Error::Cancelled);
        }
        let (before, gap) = state.take_events();
        let exchange = Exchange {
            order: state.sent,
            before,
            request: String::from_utf8_lossy(&line)
                .trim_start_matches('\u{feff}')
                .trim()
                .into(),
            during: Vec::new(),
            gap,
            hints: state.definitions.get(&tool).map(|it| it.hints()),
            changed,
            busy: state.has_abandoned || !state.has_responded,
        };
        let (ticket, access) = (ticket.get(), self.access(&state, &tool));
        state.turns.start(ticket, access);
        (state.sent, state.moved) = (state.sent + 1, Some(Instant::now()));
        let running = Running {
            call,
            tool,
            is_stateless,
            ticket,
            exchange,
            notes,
        };
        state.pending.insert(id, Pending::Running(running.into()));
        self.resident.to_sandbox(line);
        Ok(None)
    }

    /// A call that waits for a person holds nobody up.
    fn step_aside(&self, id: &Id, ticket: Ticket) {
        let mut state = self.state.lock();
        state.turns.leave(ticket);
        let is_unwanted = state.client_left || state.server_left;
        if let Some(held) = state.held_mut(id) {
            (held.is_asking, held.is_parked) = (true, true);
            if is_unwanted {
                held.question.cancel();
            }
        }
        self.changed.notify_all();
    }

    fn access(&self, state: &State, tool: &str) -> Access {
        let only_reads = state
            .definitions
            .get(tool)
            .is_some_and(|it| it.hints().read_only);
        match only_reads || !self.settings.takes_turns {
            true => Access::Shared,
            false => Access::Alone,
        }
    }

    /// Returns a note if it goes out of turn.
    fn take_turn(&self, id: &Id, tool: &str, ticket: Ticket) -> Result<Option<String>> {
        let (mut state, came) = (self.state.lock(), Instant::now());
        loop {
            if state.server_left || state.held_mut(id).is_none_or(|it| it.is_cancelled) {
                return Err(Error::Cancelled);
            }
            if state.turns.may_start(ticket, self.access(&state, tool)) {
                return Ok(None);
            }
            if let Some(held) = state.held_mut(id).filter(|it| !it.is_parked) {
                held.is_parked = true;
                self.changed.notify_all();
            }
            let deadline = state.moved.map_or(came, |moved| moved.max(came)) + TURN_PATIENCE;
            if !state.turns.is_next(ticket) {
                self.changed.wait(&mut state);
            } else if Instant::now() < deadline {
                self.changed.wait_until(&mut state, deadline);
            } else {
                state.turns.stop_waiting();
                return Ok(Some(
                    "it went out of turn, after waiting 30 s for an earlier request".into(),
                ));
            }
        }
    }

    /// Ends a call's step. Returns what Belay has to tell the model in the place of its result.
    pub(super) fn finish(
        &self,
        running: Running,
        ending: Ending,
        reply: Option<&[u8]>,
    ) -> Option<String> {
        let Running {
            call,
            ticket,
            mut exchange,
            notes,
            ..
        } = running;
        exchange.during = self.state.lock().take_answers();
        let detail = json!(exchange).to_string();
        let outcome = Outcome {
            detail: Some(detail.as_bytes()),
            notes,
            ..Outcome::new(ending, reply)
        };
        let ended = self.resident.end(call, outcome);
        self.leave(ticket);
        match ended {
            Ok(ended) => ended.objection,
            Err(error) => {
                self.resident
                    .warn(format!("a call could not be recorded: {error}"));
                Some(format!(
                    "The call ran, but Belay could not record it: {error}"
                ))
            }
        }
    }
}

fn failure(error: &dyn std::error::Error) -> String {
    format!("Belay did not pass this call on: {error}")
}
