//! The calls that block: for a card, for a lapse, for a change.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{FileBoard, state::Waiter};
use crate::{Bell, Card, Changes, Filter, Result, Wait, rules::tidy};

impl FileBoard {
    pub(super) fn await_card(&self, filter: &Filter, wait: &Wait) -> Result<Option<Arc<Card>>> {
        let waiter = Arc::new(Waiter {
            filter: tidy::filter(filter)?,
            bell: Arc::default(),
            handed: OnceLock::new(),
        });
        let mut queued = false;
        let at_once = self.write(|state| {
            filter.card.map(|id| state.cards.slot(id)).transpose()?;
            if wait.is_cancelled() {
                return Ok(None);
            }
            let card = state.claim(&waiter.filter);
            queued = card.is_none() && !wait.is_over();
            state.waiters.extend(queued.then(|| waiter.clone()));
            Ok(card)
        });
        if !queued {
            return at_once;
        }
        while at_once.is_ok() && waiter.handed.get().is_none() && !wait.is_over() {
            wait.sleep(&waiter.bell);
        }
        let mut state = self.state.lock();
        match waiter.handed.get().cloned() {
            Some((card, ticket)) => self.durable(&mut state, Some(ticket)).map(|()| Some(card)),
            None => {
                state.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
                at_once
            }
        }
    }

    pub(super) fn await_lapses(&self, wait: &Wait) -> Result<()> {
        let bell = Arc::<Bell>::default();
        loop {
            self.write(|_| Ok(()))?;
            if wait.is_over() {
                return Ok(());
            }
            let mut state = self.state.lock();
            let soonest = state.cards.leases().next().map(|(expires, _)| expires);
            state
                .timers
                .push((soonest.unwrap_or(i64::MAX), bell.clone()));
            let left = soonest.map(|expires| state.until(expires, (self.options.clock)()));
            drop(state);
            wait.limited(left.unwrap_or(Duration::MAX)).sleep(&bell);
            (self.state.lock().timers).retain(|(_, other)| !Arc::ptr_eq(other, &bell));
        }
    }

    pub(super) fn await_changes(&self, after: Option<u64>, wait: &Wait) -> Result<Changes> {
        let after = self.read(|state| Ok(after.unwrap_or(state.counters.seq)))?;
        let bell = Arc::<Bell>::default();
        loop {
            let mut state = self.state.lock();
            state
                .feed
                .watchers
                .retain(|other| !Arc::ptr_eq(other, &bell));
            let found = state.feed.after(after);
            if found.missed || !found.changes.is_empty() || wait.is_over() {
                return Ok(found);
            }
            state.feed.watchers.push(bell.clone());
            drop(state);
            wait.sleep(&bell);
        }
    }
}
