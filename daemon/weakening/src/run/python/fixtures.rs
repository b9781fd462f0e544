//! Finding pytest's fixtures, and running them.

use std::collections::HashMap;

use crate::{
    run::{Machine, fold},
    term::{Kind, Term, keyword},
};

/// Where fixtures come from, nearest first.
pub(super) struct Fixtures {
    scopes: Vec<usize>,
    automatic: Vec<Box<str>>,
    /// Those that are asked for by another name than their function's.
    renamed: HashMap<Box<str>, Term>,
}

impl Machine<'_> {
    pub(super) fn fixtures(&mut self, scopes: Vec<usize>) -> Fixtures {
        let (mut automatic, mut renamed) = (Vec::new(), HashMap::new());
        for scope in scopes
            .iter()
            .flat_map(|scope| self.scopes.lineage(*scope))
            .collect::<Vec<_>>()
        {
            let is_automatic = |value: &Term| {
                fixture_mark(value)
                    .and_then(|mark| keyword(mark.arguments(), "autouse"))
                    .and_then(fold::truth)
                    == Some(true)
            };
            let variables = &self.scopes.get(scope).variables;
            automatic.extend(
                variables
                    .iter()
                    .filter(|(_, value)| is_automatic(value))
                    .map(|(name, _)| name.clone()),
            );
            for value in variables.values() {
                let name = fixture_mark(value).and_then(|mark| keyword(mark.arguments(), "name"));
                if let Some(name) = name {
                    renamed.entry(name.text.clone()).or_insert(value.clone());
                }
            }
            let count = variables.len();
            self.spend(count / 4);
        }
        automatic.sort();
        Fixtures {
            scopes,
            automatic,
            renamed,
        }
    }

    pub(super) fn fixture_arguments(
        &mut self,
        closure: &Term,
        own: &str,
        fixtures: &Fixtures,
    ) -> Vec<Term> {
        let parameters = closure
            .kid(0)
            .kid(0)
            .kids
            .iter()
            .filter(|parameter| parameter.kind == Kind::Name);
        let argument = |parameter: &Term| match self.run.fixtures.get(&*format!("{own}.param")) {
            Some(value) if &*parameter.text == "request" => Term::unknown(
                "fields",
                vec![Term::new(
                    Kind::Pair,
                    "",
                    vec![Term::string("param"), value.clone()],
                )],
            ),
            _ => self.fixture(&parameter.text, fixtures),
        };
        parameters.map(argument).collect()
    }

    pub(super) fn find_fixture(&self, name: &str, fixtures: &Fixtures) -> Option<Term> {
        let mut found = fixtures
            .scopes
            .iter()
            .filter_map(|scope| self.scopes.own(*scope, name));
        found
            .find(|(_, value)| fixture_mark(value).is_some())
            .map(|(_, value)| value)
            .or_else(|| fixtures.renamed.get(name))
            .cloned()
    }

    pub(super) fn fixture(&mut self, name: &str, fixtures: &Fixtures) -> Term {
        if let Some(value) = self.run.fixtures.get(name) {
            return value.clone();
        }
        self.run.fixtures.insert(name.into(), Term::name(name));
        let Some(fixture) = self
            .find_fixture(name, fixtures)
            .filter(|_| self.run.fixtures.len() < 200)
        else {
            return Term::name(name);
        };
        let (arguments, start) = (
            self.fixture_arguments(&fixture, name, fixtures),
            self.run.checks.len(),
        );
        self.run.yielded = None;
        let value = Some(self.invoke(&fixture, &arguments, name))
            .filter(|value| value.exists())
            .unwrap_or_else(|| Term::name(name));
        // What it checks after the test is part of what the test checks.
        let before = self
            .run
            .yielded
            .map_or(usize::MAX, |end| end.saturating_sub(start));
        for (index, check) in self.checks_from(start).iter_mut().enumerate() {
            check.incidental |= index < before;
            check.is_shared = true;
        }
        self.run.fixtures.insert(name.into(), value.clone());
        value
    }
}

/// The fixtures that a test gets without naming them as parameters.
pub(super) fn implicit_fixtures<'a>(
    marks: &'a [(Term, u32)],
    fixtures: &'a Fixtures,
) -> impl Iterator<Item = &'a str> {
    let used = marks
        .iter()
        .filter(|(mark, _)| mark.last_name() == "usefixtures")
        .flat_map(|(mark, _)| mark.arguments());
    let names = fixtures.automatic.iter().chain(used.map(|name| &name.text));
    names.map(|name| &**name)
}

pub(super) fn fixture_mark(value: &Term) -> Option<&Term> {
    let marks = value
        .kid(0)
        .kid(2)
        .kids
        .iter()
        .filter(|_| value.kind == Kind::Closure);
    marks.into_iter().find(|mark| mark.last_name() == "fixture")
}
