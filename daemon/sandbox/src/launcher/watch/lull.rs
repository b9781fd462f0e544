//! Keeping a resident's first write after a lull waiting, until the engine has a snapshot.
//!
//! Whatever the user saved during the lull would otherwise be overwritten before it is in one.

use std::io;
use std::mem;
use std::time::{Duration, Instant};

use belay_sys::seccomp::Notification;

use super::Watch;
use super::decode::Call;
use crate::channel::Channel;
use crate::plan::Zone;
use crate::wire::{Event, Intent};

/// No longer than the engine's quiet point takes, so that the write after each of those waits.
const LULL: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(super) struct Lull {
    last_write: Option<Instant>,
    waiting: Vec<(Notification, Call)>,
}

impl Watch<'_> {
    /// If not, the call is taken to go ahead.
    pub(super) fn has_to_wait(&mut self, call: &Call) -> bool {
        let Some(lull) = &mut self.lull else {
            return false;
        };
        let mut paths = call.paths().into_iter().flatten();
        if matches!(call, Call::One(_, Intent::Connect))
            || !paths.any(|path| self.zones.of(path) == Zone::Workspace)
        {
            return false;
        }
        let last_write = lull.last_write.replace(Instant::now());
        !lull.waiting.is_empty() || last_write.is_none_or(|it| it.elapsed() >= LULL)
    }

    pub(super) fn keep_waiting(
        &mut self,
        notification: Notification,
        call: Call,
        engine: &Channel,
    ) -> io::Result<()> {
        let waiting = &mut self.lull.get_or_insert_default().waiting;
        waiting.push((notification, call));
        match waiting.len() {
            1 => engine.send(&Event::Writing, &[]),
            _ => Ok(()),
        }
    }

    /// Takes the engine's word that the waiting calls may go ahead.
    pub fn let_write(&mut self, engine: &Channel) -> io::Result<()> {
        let Some(lull) = &mut self.lull else {
            return Ok(());
        };
        lull.last_write = Some(Instant::now());
        for (notification, call) in mem::take(&mut lull.waiting) {
            self.stir_by_writing();
            self.consider(notification, call)?;
        }
        self.ask(engine)
    }
}
