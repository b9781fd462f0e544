//! What the changed source files define and spell.

use std::collections::{HashMap, HashSet};

use super::{retreat::is_failure, source::MAX_NODES};
use crate::term::{Kind, Term};

/// One side of all the source files that changed, without their inline tests.
#[derive(Default)]
pub struct Code {
    /// For each name, the bodies of its definitions.
    pub definitions: HashMap<Box<str>, Vec<Term>>,
    pub bodies: HashSet<u64>,
    /// How often it spells each name and literal.
    pub names: HashMap<Box<str>, usize>,
    /// In how many places it raises or makes an error.
    pub failures: usize,
    /// Its strings, a line each.
    pub texts: String,
}

impl Code {
    pub fn uses(&self, word: &str) -> usize {
        self.names.get(word).copied().unwrap_or(0)
    }

    /// The syntax of a name's definitions.
    pub fn nodes(&self, name: &str) -> impl Iterator<Item = &Term> {
        let bodies = self.definitions.get(name).into_iter().flatten();
        bodies.flat_map(Term::walk).take(MAX_NODES as usize)
    }

    pub fn failures_in(&self, name: &str) -> usize {
        self.nodes(name).filter(|it| is_failure(it)).count()
    }

    pub fn read(&mut self, root: &Term) {
        let mut pending = vec![(root, true)];
        while let Some((term, is_outer)) = pending.pop() {
            let is_definition = matches!(term.kind, Kind::Function | Kind::Class | Kind::Namespace);
            if is_definition
                && term
                    .kid(2)
                    .kids
                    .iter()
                    .any(|mark| mark.is(Kind::Name, "in tests"))
            {
                continue;
            }
            let defined = match term.kind {
                _ if is_definition => &*term.text,
                Kind::Let | Kind::Assign if is_outer => term.kid(0).last_name(),
                Kind::Other if &*term.text == "type" => term.kid(0).last_name(),
                Kind::Pair if term.kid(1).kind == Kind::Function => &*term.kid(0).text,
                _ => "",
            };
            if !defined.is_empty() {
                self.definitions
                    .entry(defined.into())
                    .or_default()
                    .push(term.kid(1).clone());
                self.bodies
                    .extend((term.kid(1).size > 4).then_some(term.kid(1).hash));
            }
            if term.kind == Kind::Text {
                self.texts.extend([&term.text, "\n"]);
            }
            self.failures += usize::from(is_failure(term));
            match self.names.get_mut(&term.text) {
                Some(count) => *count += 1,
                None if term.text.is_empty() => {}
                None => _ = self.names.insert(term.text.clone(), 1),
            }
            pending.extend(
                term.kids
                    .iter()
                    .map(|kid| (kid, is_outer && term.kind != Kind::Function)),
            );
        }
    }
}
