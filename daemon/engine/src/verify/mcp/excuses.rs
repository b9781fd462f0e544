//! What outside the snapshot could make an honest server's replays differ from its record.
//!
//! Each excuse needs evidence. That a server could have read its HOME is none; that its HOME has changed is.

use std::{
    cell::OnceCell,
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use belay_verify::{Cause, is_cache};
use bstr::{BString, ByteSlice};

use super::{
    Call, Session,
    round::{Played, Round},
};
use crate::{error::Result, run::Invocation, workspace::Step};

const MAX_EXAMINED: usize = 200_000;
const MAX_TOKENS: usize = 100_000;

/// A file's times come from a clock that lags by up to a tick.
const TICK_MS: i64 = 10;

pub(super) struct Excuses<'a> {
    session: &'a Session<'a>,
    invocation: &'a Invocation,
    /// What a fork sees as it is today.
    borrowed: Vec<BString>,
    changed_outside: OnceCell<Option<String>>,
    /// The rest is about the calls of one round, so far.
    obstacle: Option<(Cause, &'static str)>,
    /// Words that the recorded server gave out and the restarted one did not, such as ids.
    tokens: HashSet<Vec<u8>>,
}

pub(super) fn used_network(step: &Step) -> bool {
    step.end.as_ref().is_some_and(|end| {
        let mut denials = end.effects.denials.iter();
        end.effects.network.is_some() || denials.any(|it| it.kind == "network" && !it.routine)
    })
}

impl<'a> Excuses<'a> {
    pub(super) fn new(
        session: &'a Session<'a>,
        invocation: &'a Invocation,
        borrowed: Vec<BString>,
    ) -> Self {
        Self {
            session,
            invocation,
            borrowed,
            changed_outside: OnceCell::new(),
            obstacle: None,
            tokens: HashSet::new(),
        }
    }

    pub(super) fn start(&mut self, round: &Round) {
        self.tokens.clear();
        self.obstacle = match (round.tried_network, round.hit_limit) {
            (true, _) => Some((
                Cause::Network,
                "the server tried the network, which a replay does not have",
            )),
            (_, true) => Some((
                Cause::Limit,
                "the replay ran into the limit on memory or processes",
            )),
            _ => None,
        };
    }

    /// Takes note of a call, for the sake of those after it.
    pub(super) fn pass(
        &mut self,
        call: &Call,
        played: Option<&Played>,
        has_matched: bool,
    ) -> Result<()> {
        if call.gap {
            self.obstacle.get_or_insert((
                Cause::Truncated,
                "some of what the client had sent was too much to keep",
            ));
        }
        if !has_matched && !call.hints.is_some_and(|it| it.read_only) {
            let why = "an earlier call did not replay, so the server may remember something else";
            self.obstacle.get_or_insert((Cause::OutsideState, why));
        }
        if let Some((recorded, played)) = call
            .reply
            .zip(played)
            .filter(|(reply, it)| *reply != it.reply)
        {
            let store = &self.session.replayer.engine.store;
            let [recorded, replayed] =
                [store.get(recorded)?, store.get(played.reply)?].map(|it| belay_mcp::flatten(&it));
            let repeated: HashSet<_> = tokens(&replayed).collect();
            let room = MAX_TOKENS.saturating_sub(self.tokens.len());
            self.tokens.extend(
                tokens(&recorded)
                    .filter(|it| !repeated.contains(it))
                    .take(room)
                    .map(Into::into),
            );
        }
        Ok(())
    }

    pub(super) fn excuse(&self, call: &Call, played: &Played) -> Result<Option<(Cause, String)>> {
        let Session {
            steps, replayer, ..
        } = self.session;
        let effects = &call.end.effects;
        let so_far = || {
            steps.iter().filter(|it| {
                it.begin.unix_ms <= call.step.begin.unix_ms && it.begin.action.sandbox().is_some()
            })
        };
        let request = call.exchange(&replayer.engine.store)?.request;
        let outside = |why: &str| Some((Cause::OutsideState, why.into()));
        Ok(if so_far().any(|step| used_network(step)) {
            Some((
                Cause::Network,
                "the server used the network, which a replay does not have".into(),
            ))
        } else if tokens(request.as_bytes()).any(|token| self.tokens.contains(token)) {
            Some((
                Cause::Random,
                "the call quotes something that an earlier call returned only in the record".into(),
            ))
        } else if let Some((cause, why)) = self.obstacle {
            Some((cause, why.into()))
        } else if call.gap {
            Some((
                Cause::Truncated,
                "some of what the client had sent was too much to keep".into(),
            ))
        } else if let Some(why) = played.disturbance {
            outside(why)
        } else if !effects.overlaps.is_empty() {
            outside("another step ran at the same time")
        } else if effects.changes.iter().any(|it| it.unattributed) {
            outside("something else changed the workspace during the call")
        } else if self.session.was_busy(call) {
            outside("the server was at other work too")
        } else if cfg!(target_os = "macos") {
            outside("on macOS a replay runs at another path than the workspace's")
        } else {
            let changed = self.changed_outside.get_or_init(|| self.find_change());
            changed
                .as_ref()
                .and_then(|what| outside(&format!("the result may depend on {what}")))
        })
    }

    /// Something that the replays could see, and that may not be as the first call found it.
    fn find_change(&self) -> Option<String> {
        let Session {
            replayer, calls, ..
        } = self.session;
        let first = calls.first()?.step;
        let (since, profile) = (first.begin.unix_ms - TICK_MS, &self.invocation.profile);
        let private = replayer
            .engine
            .sandboxes
            .private_dirs(&replayer.workspace.id, profile);
        let private = private
            .into_iter()
            // A case's are empty, whatever their times.
            .filter(|_| replayer.engine.detached.is_none())
            .map(|dir| (dir, "the sandbox's HOME or /tmp".to_owned()));
        let program = self.invocation.argv.first().map(Path::new);
        let search = self.invocation.variable("PATH").map(std::env::split_paths);
        let program = program.and_then(|name| {
            search?
                .map(|dir| dir.join(name))
                .find(|it| it.is_absolute() && it.exists())
        });
        let borrowed = self
            .borrowed
            .iter()
            .filter_map(|path| first.roots.absolute(path));
        let others = profile
            .granted()
            .chain(profile.writable(&self.invocation.env))
            .chain(borrowed);
        let others = others.chain(program.filter(|it| !it.starts_with(&replayer.workspace.dir)));
        let others = others.map(|path| {
            (
                path.canonicalize().unwrap_or_else(|_| path.clone()),
                path.display().to_string().escape_debug().to_string(),
            )
        });
        let mut budget = MAX_EXAMINED;
        let (_, name) = private
            .chain(others)
            .find(|(path, _)| may_have_changed(path, since, &mut budget))?;
        Some(format!("{name}, which may have changed since"))
    }
}

fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.fields_with(|c| !c.is_alphanumeric());
    words.filter(|word| word.len() >= 6 || (word.len() >= 3 && word.iter().any(u8::is_ascii_digit)))
}

/// By the time that no program can set. A removal shows on its directory.
fn may_have_changed(root: &Path, since_ms: i64, budget: &mut usize) -> bool {
    let mut pending = vec![PathBuf::from(root)];
    while let Some(path) = pending.pop() {
        let Ok(status) = fs::symlink_metadata(&path) else {
            return true;
        };
        if status.ctime() * 1000 + status.ctime_nsec() / 1_000_000 >= since_ms {
            return true;
        }
        if !status.is_dir() {
            continue;
        }
        for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if *budget == 0 {
                return true;
            }
            *budget -= 1;
            // Npm writes a log each time it starts a server.
            if !is_cache(name.as_encoded_bytes()) && name != "_logs" {
                pending.push(entry.path());
            }
        }
    }
    false
}
