//! Asking classifiers, each in a process that lives while it is in use.

mod launch;
mod process;
pub mod wire;

use std::{
    collections::HashMap,
    mem,
    path::PathBuf,
    sync::{Arc, Weak},
    thread,
    time::Instant,
};

pub use launch::Environment;
use launch::Launch;
use parking_lot::Mutex;
use process::Process;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use wire::Failure;

use crate::Classifier;

/// Those that no guard holds.
const MAX_SPARE_SLOTS: usize = 4;
/// A cache holds between this many readings and twice as many.
const GENERATION: usize = 8192;

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Safe,
    ModelExtraction,
    DataExtraction,
    Jailbreak,
    PromptInjection,
}

/// A classifier's answer for the strictest window of a text.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Reading {
    pub class: Class,
    /// How likely a local model thinks it is not safe.
    pub score: Option<f64>,
    pub windows: u32,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::ModelExtraction => "model_extraction",
            Self::DataExtraction => "data_extraction",
            Self::Jailbreak => "jailbreak",
            Self::PromptInjection => "prompt_injection",
        }
    }
}

pub struct Classifiers {
    program: PathBuf,
    /// The most recently used is last.
    slots: Mutex<Vec<Arc<Slot>>>,
}

/// One classifier, its process and its cache.
pub struct Slot {
    launch: Launch,
    cache: Mutex<Cache>,
    process: Mutex<Option<(Process, Instant)>>,
}

#[derive(Default)]
struct Cache {
    identity: String,
    young: HashMap<[u8; 32], Reading>,
    old: HashMap<[u8; 32], Reading>,
}

impl Classifiers {
    /// `program` is `belay-classifier`.
    pub fn new(program: PathBuf) -> Self {
        Self {
            program,
            slots: Mutex::default(),
        }
    }

    pub(crate) fn slot(&self, classifier: &Classifier, caller: &impl Environment) -> Arc<Slot> {
        let launch = Launch::new(&self.program, classifier, caller);
        let mut slots = self.slots.lock();
        let slot = match slots.iter().position(|it| it.launch == launch) {
            Some(index) => slots.remove(index),
            None => Arc::new(Slot {
                launch,
                cache: Mutex::default(),
                process: Mutex::default(),
            }),
        };
        let is_spare = |it: &Arc<Slot>| Arc::strong_count(it) == 1;
        let mut spare = slots.iter().filter(|it| is_spare(it)).count();
        while spare >= MAX_SPARE_SLOTS
            && let Some(oldest) = slots.iter().position(is_spare)
        {
            slots.remove(oldest);
            spare -= 1;
        }
        slots.push(slot.clone());
        slot
    }
}

impl Slot {
    pub fn model(&self) -> &str {
        &self.launch.classifier.model
    }

    /// Failures are not cached. After an `outage`, the process is not asked.
    pub fn read(
        self: &Arc<Self>,
        text: &str,
        outage: Option<&Failure>,
    ) -> Result<Reading, Failure> {
        let hash = Sha256::digest(text).into();
        let cached = || self.cache.lock().get(&hash);
        if let Some(reading) = cached() {
            return Ok(reading);
        }
        outage.cloned().map_or(Ok(()), Err)?;
        let mut held = self.process.lock();
        // Whoever had the process may have been asking the same.
        if let Some(reading) = cached() {
            return Ok(reading);
        }
        let running = (held.take()).and_then(|(mut it, _)| it.is_running().then_some(it));
        let mut process = running.map_or_else(|| self.start(), Ok)?;
        // On this error the process is dropped, since its next line could answer the wrong text.
        let answer = process.ask(text)?;
        *held = Some((process, Instant::now()));
        answer.inspect(|reading| self.cache.lock().put(hash, *reading))
    }

    fn start(self: &Arc<Self>) -> Result<Process, Failure> {
        let (process, identity) = Process::start(&self.launch)?;
        let mut cache = self.cache.lock();
        if cache.identity != identity {
            *cache = Cache {
                identity,
                ..Cache::default()
            };
        }
        let (slot, id) = (Arc::downgrade(self), process.id());
        let watcher = thread::Builder::new().name("classifier".into());
        (watcher.spawn(move || stop_when_idle(&slot, id)))
            .map_err(|error| Failure::new(format!("cannot start a thread: {error}")))?;
        Ok(process)
    }
}

fn stop_when_idle(slot: &Weak<Slot>, id: u32) {
    let time_left = |slot: Arc<Slot>| {
        let mut held = slot.process.lock();
        let (_, used) = held.as_ref().filter(|(process, _)| process.id() == id)?;
        let left = slot.launch.classifier.idle().checked_sub(used.elapsed());
        held.take_if(|_| left.is_none());
        left
    };
    while let Some(left) = slot.upgrade().and_then(time_left) {
        thread::sleep(left);
    }
}

impl Cache {
    fn get(&mut self, hash: &[u8; 32]) -> Option<Reading> {
        let promoted = self.old.remove(hash).inspect(|it| self.put(*hash, *it));
        promoted.or_else(|| self.young.get(hash).copied())
    }

    fn put(&mut self, hash: [u8; 32], reading: Reading) {
        if self.young.len() == GENERATION {
            self.old = mem::take(&mut self.young);
        }
        self.young.insert(hash, reading);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_is_bounded_and_keeps_what_is_in_use() {
        let hash = |number: usize| Sha256::digest(number.to_le_bytes()).into();
        let reading = Reading {
            class: Class::Safe,
            score: None,
            windows: 1,
        };
        let mut cache = Cache::default();
        for number in 0..3 * GENERATION {
            cache.put(hash(number), reading);
            assert!(cache.get(&hash(0)).is_some());
            assert!(cache.young.len() + cache.old.len() <= 2 * GENERATION);
        }
        assert!(cache.get(&hash(1)).is_none());
    }
}
