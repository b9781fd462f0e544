//! What runs of a commit came to. Every pass of every card on one base asks the same of it.

use std::{collections::VecDeque, sync::Arc};

use belay_fleet::Scan;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::Bench;
use crate::statement::SuiteRun;

/// Of each kind.
const KEPT: usize = 32;

#[derive(Default)]
pub struct KnownRuns {
    pub(super) suites: Recent<Arc<SuiteRun>>,
    pub(super) scans: Recent<Arc<Scan>>,
    /// The commits that a scout has filed for.
    pub(super) surveys: Recent<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key([u8; 32]);

impl Key {
    pub fn of(parts: impl std::fmt::Debug) -> Self {
        Self(Sha256::digest(format!("{parts:?}")).into())
    }
}

impl Bench<'_> {
    /// For a run of `what` on the base.
    pub(super) fn key(&self, what: impl std::fmt::Debug) -> Key {
        Key::of((&self.site.real.id, self.base, self.exam.conditions(), what))
    }
}

/// The least recently used first.
pub(super) struct Recent<T>(Mutex<VecDeque<(Key, T)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Recent<T> {
    pub fn get(&self, key: Key) -> Option<T> {
        let value = self.take(key)?;
        self.put(key, value.clone());
        Some(value)
    }

    pub fn take(&self, key: Key) -> Option<T> {
        let mut all = self.0.lock();
        let at = all.iter().position(|it| it.0 == key)?;
        all.remove(at).map(|it| it.1)
    }

    pub fn put(&self, key: Key, value: T) {
        let mut all = self.0.lock();
        all.retain(|it| it.0 != key);
        if all.len() == KEPT {
            all.pop_front();
        }
        all.push_back((key, value));
    }
}
