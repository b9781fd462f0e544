//! Verifying an MCP server's calls. A server remembers, so a trace's calls are replayed together.

mod annotations;
mod excuses;
mod player;
mod round;
mod trial;

use std::collections::{HashMap, HashSet};

use belay_journal::record::{self, Action, End, Ending, Via};
use belay_mcp::{Event, Exchange, Hints, Server};
use belay_snapshot::{Id, Store};
use belay_verify::{Cause, Check, Finding, Status};
use serde::de::DeserializeOwned;

use super::{Coverage, Replayer, obstacle, unverified};
use crate::{
    error::Result,
    mcp::{Pins, describe},
    workspace::Step,
};

/// The calls that reached one server.
struct Session<'a> {
    replayer: &'a Replayer<'a>,
    /// All of its trace's, observed ones too.
    steps: Vec<&'a Step>,
    run: &'a record::Run,
    /// In the order in which they were sent, and with none missing.
    calls: Vec<Call<'a>>,
    answers: Vec<Event>,
    /// Its start and its end aside.
    works_between_calls: bool,
}

struct Call<'a> {
    step: &'a Step,
    end: &'a End,
    /// As the server knows it.
    tool: &'a str,
    order: u64,
    hints: Option<Hints>,
    busy: bool,
    gap: bool,
    detail: Id,
    /// `None` if it has none to compare, and so is not replayed.
    reply: Option<Id>,
}

impl Call<'_> {
    fn exchange(&self, store: &Store) -> Result<Exchange> {
        load(store, self.detail)
    }
}

fn load<T: DeserializeOwned>(store: &Store, id: Id) -> Result<T> {
    let parsed = serde_json::from_slice(&store.get(id)?);
    Ok(parsed.map_err(|_| belay_snapshot::Error::Corrupt(id))?)
}

fn warning(message: String) -> Finding {
    Finding {
        status: Status::Warn,
        ..unverified(Check::Annotation, Cause::DefinitionChanged, message)
    }
}

fn mcp_call(step: &Step) -> Option<&record::Call> {
    match &step.begin.action {
        Action::Call(call) if call.via == Via::Mcp => Some(call),
        _ => None,
    }
}

/// The steps of the traces that have MCP calls.
pub(super) fn of_servers(steps: &[Step]) -> Vec<Step> {
    let traces: HashSet<_> = steps
        .iter()
        .filter(|it| mcp_call(it).is_some())
        .map(|it| &it.trace)
        .collect();
    steps
        .iter()
        .filter(|it| traces.contains(&it.trace))
        .cloned()
        .collect()
}

impl Replayer<'_> {
    /// The findings for each MCP call that has ended, by its step's id.
    pub(super) fn check_mcp(
        &self,
        steps: &[Step],
        coverage: &mut Coverage,
    ) -> HashMap<String, Vec<Finding>> {
        let (mut findings, mut traces) = (HashMap::new(), HashSet::new());
        for first in steps
            .iter()
            .filter(|it| mcp_call(it).is_some() && traces.insert(&it.trace))
        {
            let steps: Vec<&Step> = steps.iter().filter(|it| it.trace == first.trace).collect();
            self.check_server(steps, &mut findings, coverage);
        }
        findings
    }

    fn check_server(
        &self,
        steps: Vec<&Step>,
        findings: &mut HashMap<String, Vec<Finding>>,
        coverage: &mut Coverage,
    ) {
        let store = &*self.engine.store;
        let (mut calls, mut answers, mut flagged) = (Vec::new(), Vec::new(), HashSet::new());
        let (mut server, mut last) = (Server::default(), None);
        for &step in &steps {
            let (Some(call), Some(end)) = (mcp_call(step), &step.end) else {
                continue;
            };
            last = Some((step, &call.resident));
            let found = findings.entry(step.begin.step.clone()).or_default();
            let cannot = |cause, message| unverified(Check::Replay, cause, message);
            // Nothing ran, and replaying it would run what policy refused.
            if step.begin.ruling.is_some_and(|it| !it.admits()) {
                continue;
            }
            let (Some(begun), Some(detail), false) = (call.detail, end.effects.detail, step.pruned)
            else {
                found.push(match step.pruned {
                    true => cannot(Cause::Pruned, "its snapshots were pruned"),
                    false => cannot(Cause::Interrupted, "it was cut off before it finished"),
                });
                continue;
            };
            let exchange: Exchange =
                match load(store, begun).and_then(|it| Ok((it, load(store, detail)?))) {
                    Ok((named, exchange)) => {
                        server = named;
                        exchange
                    }
                    Err(error) => {
                        found.push(obstacle(self.engine, &error));
                        continue;
                    }
                };
            let tool = call
                .tool
                .get("mcp____".len() + server.name.len()..)
                .unwrap_or_default();
            if !exchange.changed.is_empty() {
                flagged.insert(tool);
                found.push(warning(describe(&server.name, tool, &exchange.changed)));
            }
            let reply = end
                .effects
                .reply
                .filter(|id| end.ending != Ending::Interrupted && !store.is_purged(*id));
            match (reply, end.ending) {
                _ if server.remote => {
                    found.push(cannot(Cause::Remote, "its server is remote: the call is not repeated, and its effects are outside Belay's sight"));
                    continue;
                }
                (Some(_), _) => {}
                (None, Ending::Interrupted) => found.push(cannot(
                    Cause::Interrupted,
                    "it was cancelled, or its server ended before it replied",
                )),
                (None, _) if end.effects.reply.is_some() => {
                    found.push(cannot(Cause::Pruned, "its reply was purged"))
                }
                (None, _) => found.push(cannot(Cause::Truncated, "its reply was too long to keep")),
            }
            let Exchange {
                order,
                hints,
                busy,
                gap,
                before,
                during,
                ..
            } = exchange;
            let events = before.into_iter().chain(during);
            answers.extend(events.filter(|it| matches!(it, Event::Answered { .. })));
            calls.push(Call {
                step,
                end,
                tool,
                order,
                hints,
                busy,
                gap,
                detail,
                reply,
            });
        }
        let Some((last, run)) = last else { return };
        // A description does its harm by being listed, whether or not the tool is called.
        let unaccepted = Some(&server.name).filter(|name| !name.is_empty());
        let unaccepted =
            unaccepted.and_then(|name| Pins::of(self.engine, self.workspace).changed(name).ok());
        let uncalled = unaccepted
            .iter()
            .flatten()
            .filter(|it| !flagged.contains(&*it.tool));
        let warnings = uncalled.map(|it| warning(describe(&it.server, &it.tool, &it.members())));
        findings
            .entry(last.begin.step.clone())
            .or_default()
            .extend(warnings);

        calls.sort_by_key(|call| call.order);
        let is_other = |step: &&&Step| mcp_call(step).is_none();
        let since_first: Vec<_> = steps.iter().skip_while(is_other).collect();
        let mut between = since_first.into_iter().rev().skip_while(is_other);
        let works_between_calls =
            between.any(|it| matches!(it.begin.action, Action::Unannounced(_)));
        let session = Session {
            replayer: self,
            steps,
            run,
            calls,
            answers,
            works_between_calls,
        };
        for (call, found) in session.calls.iter().zip(session.check(coverage)) {
            findings
                .entry(call.step.begin.step.clone())
                .or_default()
                .extend(found);
        }
    }
}
