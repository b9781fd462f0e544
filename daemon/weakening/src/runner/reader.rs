//! Follows scripts, tasks and configuration, on one side of the change, to the runs that they start.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use serde_json::Value;

use super::{data, files::Files, run::Run};
use crate::world::Side;

/// Of tasks and scripts that call one another.
const MAX_DEPTH: usize = 12;
/// Shell statements and kilobytes of text, for one side of one comparison.
const FUEL: usize = 200_000;

/// What a command starts with.
#[derive(Clone, Default)]
pub struct Context {
    pub directory: String,
    pub variables: BTreeMap<String, String>,
    pub arguments: Vec<String>,
    pub errexit: bool,
    pub pipefail: bool,
    /// In CI, a variable that nothing here sets may be set all the same.
    pub hosted: bool,
}

impl Context {
    /// For a new process, which inherits the variables alone.
    pub fn child(&self, directory: &str, arguments: &[String]) -> Self {
        Self {
            directory: directory.to_owned(),
            variables: self.variables.clone(),
            arguments: arguments.to_vec(),
            ..Self::default()
        }
    }

    pub fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }
}

pub struct Reader<'a> {
    pub files: &'a Files<'a>,
    pub side: Side,
    /// The files that were asked for, whether or not they are there.
    pub consulted: BTreeSet<String>,
    /// Commands that may run tests in a way that is not understood.
    pub opaque: BTreeSet<String>,
    fuel: usize,
    depth: usize,
    values: HashMap<String, Option<Rc<Value>>>,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a Files<'a>, side: Side) -> Self {
        let (consulted, opaque, values) = Default::default();
        Self {
            files,
            side,
            consulted,
            opaque,
            fuel: FUEL,
            depth: 0,
            values,
        }
    }

    /// Whether there was that much left.
    pub fn spend(&mut self, fuel: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(fuel);
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.fuel == 0
    }

    pub fn text(&mut self, path: &str) -> Option<Rc<str>> {
        self.consulted.insert(path.to_owned());
        self.files
            .world
            .text(self.side, path)
            .filter(|text| self.spend(1 + text.len() / 256))
    }

    pub fn value(&mut self, path: &str) -> Option<Rc<Value>> {
        self.consulted.insert(path.to_owned());
        let read = || data::read(self.files.world, self.side, path).map(Rc::new);
        self.values
            .entry(path.to_owned())
            .or_insert_with(read)
            .clone()
    }

    pub fn nested(&mut self, follow: impl FnOnce(&mut Self) -> Vec<Run>) -> Vec<Run> {
        if self.depth >= MAX_DEPTH || !self.spend(10) {
            return self.give_up("tasks that call one another too deeply");
        }
        self.depth += 1;
        let runs = follow(self);
        self.depth -= 1;
        self.spend(runs.len());
        runs
    }

    pub fn give_up(&mut self, what: &str) -> Vec<Run> {
        self.opaque.insert(what.to_owned());
        Vec::new()
    }
}
