//! What a resident did in one stretch of time, until a step takes it.

use std::{
    collections::BTreeSet,
    time::{Instant, SystemTime},
};

use belay_journal::{
    Raw,
    record::{Denial, Effects, Screening},
};
use belay_snapshot::Store;
use bstr::{BStr, BString};

use crate::{error::Result, run::Traffic};

const DENIAL_LIMIT: usize = 1000;
const NOTE_LIMIT: usize = 100;

/// Its write calls, in tree paths.
#[derive(Clone, Default)]
pub(super) struct Writes {
    pub paths: BTreeSet<BString>,
    /// Some went unrecorded.
    pub incomplete: bool,
    /// Nobody else can write its files, so every change is its own.
    pub is_alone: bool,
    /// When it made the first, to whatever path.
    pub since: Option<SystemTime>,
}

impl Writes {
    pub fn add(&mut self, other: &Self) {
        self.paths.extend(other.paths.iter().cloned());
        self.incomplete |= other.incomplete;
        self.since = self.since.into_iter().chain(other.since).min();
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.incomplete && !self.is_alone && self.since.is_none()
    }

    pub fn explains(&self, tree_path: &[u8]) -> bool {
        self.incomplete || self.is_alone || self.paths.contains(BStr::new(tree_path))
    }

    pub fn list(&self) -> Vec<BString> {
        self.paths.iter().cloned().collect()
    }
}

/// All that no snapshot shows.
#[derive(Default)]
pub(super) struct Doings {
    denials: Vec<Denial>,
    notes: Vec<String>,
    traffic: Traffic,
    content: Vec<Screening>,
    /// When it first held something that is worth a step.
    pub since: Option<Instant>,
}

impl Doings {
    pub fn add(
        &mut self,
        denials: Vec<Denial>,
        notes: Vec<String>,
        traffic: Traffic,
        content: Vec<Screening>,
    ) {
        if denials.iter().any(|it| !it.routine) || !traffic.is_empty() || !content.is_empty() {
            self.since.get_or_insert_with(Instant::now);
        }
        for denial in denials {
            let is_known = |it: &Denial| it.target == denial.target && it.kind == denial.kind;
            if self.denials.len() < DENIAL_LIMIT && !self.denials.iter().any(is_known) {
                self.denials.push(denial);
            }
        }
        for note in notes {
            if self.notes.len() < NOTE_LIMIT && !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self.traffic.absorb(traffic);
        self.content.extend(content);
    }

    /// The paths and hosts at which something was refused, but for what tools try routinely.
    pub fn refused(&self) -> impl Iterator<Item = Raw> {
        let denials = self.denials.iter().filter(|it| !it.routine);
        (denials.map(|it| it.target.clone())).chain(self.traffic.refused())
    }

    pub fn record(self, store: &Store, effects: &mut Effects) -> Result<()> {
        effects.denials.extend(self.denials);
        effects.notes.extend(self.notes);
        effects.content = self.content;
        self.traffic.record(store, effects)
    }
}
