//! One restart of a recorded server on a fork, and its calls in their order.

use std::{
    collections::HashMap,
    path::Path,
    sync::mpsc::{SyncSender, sync_channel},
    thread,
    time::{Duration, Instant},
};

use belay_journal::now_ms;
use belay_mcp::{Hints, Line, Lines};
use belay_sandbox::{Observer, Running, Stream};
use belay_snapshot::Id;

use super::{
    Call, Session,
    player::{Answer, Player, Stop},
};
use crate::{
    error::Result,
    fork::{Forks, Job, Layering, LiveFork},
    git_files,
    verify::replay::{EXTRA_TIME, TIME_FACTOR},
};

const STDERR_KEPT: usize = 2048;

#[derive(Default)]
pub(super) struct Round {
    /// By the call's index. One that was passed over or never reached is missing.
    pub(super) played: HashMap<usize, Played>,
    /// Asked for only if the record lacks some.
    pub(super) hints: HashMap<String, Hints>,
    pub(super) stop: Option<Stop>,
    pub(super) stderr: Vec<u8>,
    pub(super) tried_network: bool,
    pub(super) hit_limit: bool,
}

pub(super) struct Played {
    pub(super) reply: Id,
    pub(super) is_error: bool,
    pub(super) after: Id,
    pub(super) started_unix_ms: i64,
    pub(super) duration_ms: u64,
    /// Something that was done to this server by now, and not to the recorded one.
    pub(super) disturbance: Option<&'static str>,
}

impl Session<'_> {
    /// Plays the first `count` calls.
    pub(super) fn play(&self, forks: &mut Forks, job: &Job<'_>, count: usize) -> Result<Round> {
        let forked = forks.run(
            job,
            Layering::Plain,
            None,
            &mut |running: Running, fork: &LiveFork| {
                let control = running.control();
                self.replayer.remote.attach(control.clone());
                let (sender, lines) = sync_channel(16);
                let mut listener = Listener {
                    lines: Lines::default(),
                    sender,
                    stderr: Vec::new(),
                };
                thread::scope(|scope| {
                    let waiting = scope.spawn(move || {
                        let outcome = running.wait(&mut listener);
                        listener
                            .lines
                            .finish()
                            .into_iter()
                            .for_each(|line| drop(listener.sender.send(line)));
                        (outcome, listener.stderr)
                    });
                    let answers = self.answers.iter().filter_map(Answer::of).collect();
                    let round = self.lead(
                        Player::new(control.clone(), lines, answers),
                        fork,
                        job.snapshot,
                        count,
                    );
                    control.kill();
                    let (outcome, stderr) = waiting
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                    let outcome = outcome?;
                    let tried_network = outcome
                        .denials
                        .iter()
                        .any(|it| it.kind == belay_sandbox::DenialKind::Network && !it.routine);
                    let hit_limit = outcome.usage.obstacle().is_some();
                    Ok(round.map(|round| Round {
                        stderr,
                        tried_network,
                        hit_limit,
                        ..round
                    }))
                })
            },
        )?;
        self.replayer.remote.check()?;
        forked.result
    }

    fn lead(&self, mut player: Player, fork: &LiveFork, start: Id, count: usize) -> Result<Round> {
        let store = &self.replayer.engine.store;
        let (mut round, mut disturbance, mut last) = (Round::default(), None, start);
        let lacks_hints = self.calls.iter().any(|call| call.hints.is_none());
        for (index, call) in self.calls.iter().enumerate().take(count) {
            let exchange = call.exchange(store)?;
            if let Err(stop) = player.lead_up(&exchange) {
                round.stop = Some(stop);
                return Ok(round);
            }
            // It also tells when the server has started, so that its start is not taken for this call.
            if index == 0 && (lacks_hints || !player.has_responded) {
                round.hints = player.hints(&exchange.request).unwrap_or_default();
            }
            let Some(reply) = call.reply else { continue };
            // A server that was told nothing has done nothing.
            let previous = index.checked_sub(1).and_then(|it| round.played.get(&it));
            let previous = previous.filter(|_| exchange.before.is_empty() && !self.was_busy(call));
            let now = previous.map_or_else(|| fork.snapshot(), |it| Ok(it.after))?;
            let before = call.step.begin.before;
            if self.replaces_own_file(last, now, before)? {
                disturbance =
                    Some("a file that the server wrote had to be replaced by the recorded one");
            }
            fork.advance(now, before)?;
            last = before;
            let (started, started_unix_ms) = (Instant::now(), now_ms());
            let (reply, is_error) = match player.call(&exchange, &store.get(reply)?, patience(call))
            {
                Ok(response) => response,
                Err(stop) => {
                    round.stop = Some(stop);
                    return Ok(round);
                }
            };
            if player.improvised {
                disturbance = Some(
                    "the server asked the client for something that the record has no answer to",
                );
            }
            let played = Played {
                duration_ms: started.elapsed().as_millis() as u64,
                reply: store.put(&reply)?,
                after: fork.snapshot()?,
                is_error,
                started_unix_ms,
                disturbance,
            };
            round.played.insert(index, played);
        }
        Ok(round)
    }

    /// The server may hold such a file open, or remember what is in it. Git's are made to be replaced.
    fn replaces_own_file(&self, last: Id, now: Id, next: Id) -> Result<bool> {
        let store = &self.replayer.engine.store;
        for change in store.diff(last, now)? {
            let is_ours = !change.is_derived()
                && !git_files::is_gits(&change.path)
                && !belay_verify::is_cache(&change.path);
            if let Some(written) = change.new.filter(|new| is_ours && new.file().is_some())
                && store
                    .lookup(next, &change.path)?
                    .is_some_and(|it| it.body != written.body)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn patience(call: &Call) -> Duration {
    Duration::from_micros(call.end.duration_us) * TIME_FACTOR + EXTRA_TIME
}

struct Listener {
    lines: Lines,
    sender: SyncSender<Line>,
    stderr: Vec<u8>,
}

impl Observer for Listener {
    fn output(&mut self, stream: Stream, data: &[u8]) {
        if stream == Stream::Stdout {
            // Once the player has gone, nobody wants them.
            return self
                .lines
                .push(data)
                .into_iter()
                .for_each(|line| drop(self.sender.send(line)));
        }
        self.stderr.extend(data);
        self.stderr
            .drain(..self.stderr.len().saturating_sub(STDERR_KEPT));
    }

    fn stdin_ready(&mut self) {}

    /// A fork's files are its own.
    fn unlink_shared(&mut self, _: &Path) -> bool {
        false
    }
}
