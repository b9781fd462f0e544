//! What one comparison leaves for the next. Each step of a trace is compared with the same
//! baseline, so most files come up again unchanged.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, Hash, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    syntax::{Syntax, Unreadable},
    world::{Side, World},
};

/// A node takes about 100 bytes.
const MAX_NODES: usize = 25_000;
const MAX_SETTLED: usize = 1000;
const MAX_CONSULTED: usize = 64;

#[derive(Default)]
pub struct Cache {
    /// Keyed at random, so that no file can be written to collide with another.
    hasher: RandomState,
    /// Most recently used last.
    parsed: Mutex<VecDeque<(u64, Arc<Syntax>)>>,
    /// For each question that found nothing, the other files that it read, and their hash.
    settled: Mutex<HashMap<u64, (Vec<String>, u64)>>,
}

impl Cache {
    pub fn clear(&self) {
        *self.parsed.lock() = VecDeque::new();
        *self.settled.lock() = HashMap::new();
    }

    pub fn syntax(
        &self,
        content: impl Hash,
        parse: impl FnOnce() -> Result<Syntax, Unreadable>,
    ) -> Result<Arc<Syntax>, Unreadable> {
        let key = self.hasher.hash_one(content);
        let known = {
            let mut parsed = self.parsed.lock();
            parsed
                .iter()
                .position(|(known, _)| *known == key)
                .and_then(|index| parsed.remove(index))
        };
        let syntax = match known {
            Some((_, syntax)) => syntax,
            None => Arc::new(parse()?),
        };
        let nodes = |syntax: &Syntax| syntax.root.size as usize + 50;
        if nodes(&syntax) <= MAX_NODES {
            let mut parsed = self.parsed.lock();
            parsed.push_back((key, syntax.clone()));
            while parsed
                .iter()
                .map(|(_, syntax)| nodes(syntax))
                .sum::<usize>()
                > MAX_NODES
            {
                parsed.pop_front();
            }
        }
        Ok(syntax)
    }

    /// Whether `question` found nothing in this change to `path` before, with all else that it read the same.
    pub fn is_settled(&self, world: &World, question: &str, path: &str) -> bool {
        let known = self
            .settled
            .lock()
            .get(&self.key(world, question, path))
            .cloned();
        known.is_some_and(|(consulted, hash)| self.digest(world, &consulted) == hash)
    }

    pub fn settle(&self, world: &World, question: &str, path: &str, consulted: Vec<String>) {
        if consulted.len() > MAX_CONSULTED {
            return;
        }
        let (key, hash) = (
            self.key(world, question, path),
            self.digest(world, &consulted),
        );
        let mut settled = self.settled.lock();
        if settled.len() >= MAX_SETTLED {
            settled.clear();
        }
        settled.insert(key, (consulted, hash));
    }

    fn key(&self, world: &World, question: &str, path: &str) -> u64 {
        self.hasher.hash_one((
            question,
            path,
            world.text(Side::Before, path),
            world.text(Side::After, path),
        ))
    }

    fn digest(&self, world: &World, paths: &[String]) -> u64 {
        let state = |path: &String| {
            [Side::Before, Side::After].map(|side| match path.strip_suffix('/') {
                Some(directory) => (None, world.files_in(side, directory)),
                None => (world.text(side, path), Vec::new()),
            })
        };
        self.hasher
            .hash_one(paths.iter().map(state).collect::<Vec<_>>())
    }
}
