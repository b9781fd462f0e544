//! How pytest and unittest find and run tests.

mod fixtures;
mod marks;
mod rows;

use std::collections::{BTreeMap, HashMap};

use fixtures::{Fixtures, fixture_mark, implicit_fixtures};
use rows::Row;

use super::{Case, Flow, Machine, calls::Call, fold, has_mark};
use crate::{
    model::{Condition, State},
    term::{Kind, Term, keyword, positional},
    world::{ancestors, join},
};

impl Machine<'_> {
    pub(super) fn python_tests(&mut self, functions: &[Case]) {
        let (path, home) = (self.files[0].path.clone(), self.files[0].scope);
        let mut scopes = vec![home];
        scopes.extend(
            ancestors(&path).filter_map(|directory| self.load(&join(directory, "conftest.py"))),
        );
        let fixtures = self.fixtures(scopes.clone());
        let is_current = |machine: &Self, name: &str, value: &Term| {
            machine.scopes.own(home, name).is_some_and(|(_, bound)| {
                bound == value || matches!(bound.kind, Kind::Call | Kind::Unknown)
            })
        };
        for case in functions
            .iter()
            .filter(|case| case.name.starts_with("test") && case.group == 0)
        {
            if is_current(self, &case.name, &case.function) {
                self.python_test(case, None, &fixtures);
            }
        }
        let declared: HashMap<_, _> = functions
            .iter()
            .map(|case| ((case.function.hash, case.function.line), case))
            .collect();
        for class in std::mem::take(&mut self.cases) {
            let scope = class.function.line as usize;
            let is_replaced = class.group == 0
                && self
                    .scopes
                    .own(home, &class.name)
                    .is_none_or(|(_, bound)| bound.line != class.function.line);
            if is_replaced || !self.is_collected(&class.function) {
                continue;
            }
            let mut methods = BTreeMap::new();
            for scope in self.scopes.lineage(scope).into_iter().rev() {
                let variables = self
                    .scopes
                    .get(scope)
                    .variables
                    .iter()
                    .filter(|(name, _)| name.starts_with("test"));
                methods.extend(variables.map(|(name, value)| (name.clone(), value.clone())));
            }
            let mut methods: Vec<_> = methods
                .into_iter()
                .filter(|(_, method)| method.kind == Kind::Closure)
                .collect();
            methods.sort_by_key(|(_, method)| method.kid(0).line);
            let fixtures = self.fixtures([&[scope], &scopes[..]].concat());
            for (name, function) in methods {
                let own = declared
                    .get(&(function.hash, function.line))
                    .filter(|_| function.line as usize == scope);
                let reach = own.map_or(&class.reach, |own| &own.reach).clone();
                let case = Case {
                    name: format!("{} > {name}", class.name),
                    function,
                    rows: Term::absent(),
                    reach,
                    group: 0,
                };
                self.python_test(&case, Some(scope), &fixtures);
            }
        }
    }

    fn is_collected(&self, class: &Term) -> bool {
        let scope = class.line as usize;
        let bases = self
            .scopes
            .lineage(scope)
            .into_iter()
            .filter_map(|scope| self.scopes.own(scope, " bases"));
        let is_case = bases
            .flat_map(|(_, bases)| &bases.kids)
            .any(|base| base.kind != Kind::Object && base.last_name().contains("Test"));
        is_case || (class.text.starts_with("Test") && self.scopes.own(scope, "__init__").is_none())
    }

    pub(super) fn instance(&mut self, class: usize) -> Term {
        let scope = self.scopes.child(class);
        if self.scopes.get(class).is_class {
            self.scopes.get(scope).bases.push(class);
        }
        Term::at(scope as u32, Kind::Object, "self", Vec::new())
    }

    fn python_test(&mut self, case: &Case, class: Option<usize>, fixtures: &Fixtures) {
        let function = case.function.kid(0);
        if fixture_mark(&case.function).is_some() {
            return;
        }
        self.test(case, false, |machine| {
            let marks = machine.python_marks(&case.function, class);
            let awaits = function.walk().any(|part| part.kind == Kind::Await);
            if marks.len() == 1 && has_mark(function, "async") && !awaits && class.is_none() {
                machine.guard(
                    &Term::name("async"),
                    Condition::Skip,
                    Flow::Skip,
                    (0, function.line),
                );
            }
            if let Some(class) = class {
                machine.python_class(class, function);
            }
            let mut rows = vec![Row::default()];
            for (mark, line) in &marks {
                machine.python_mark(mark, *line);
                if mark.last_name() == "expand" {
                    let names = function
                        .kid(0)
                        .kids
                        .iter()
                        .map(|it| Term::string(&it.text))
                        .filter(|it| &*it.text != "self");
                    rows = machine.multiply(
                        &rows,
                        &Term::list(names.chain([Term::string("_")]).collect()),
                        mark.kid(1),
                        *line,
                    );
                } else if mark.last_name() == "parametrize" {
                    rows = machine.multiply(
                        &rows,
                        mark.kid(1),
                        keyword(mark.arguments(), "argvalues").unwrap_or(mark.kid(2)),
                        *line,
                    );
                }
            }
            let parameters = function.kid(0).kids.iter().map(|it| &*it.text);
            let mut asked: Vec<_> = parameters.collect();
            for name in implicit_fixtures(&marks, fixtures).take(64) {
                if !asked.contains(&name) {
                    asked.push(name);
                }
            }
            for name in asked {
                let fixture = machine.find_fixture(name, fixtures);
                if let Some((fixture, values)) = fixture
                    .as_ref()
                    .and_then(|it| Some((it, keyword(fixture_mark(it)?.arguments(), "params")?)))
                {
                    let values =
                        machine.within(fixture.line as usize, |machine| machine.eval(values));
                    rows = machine.multiply(
                        &rows,
                        &Term::string(&format!("{name}.param")),
                        &values,
                        function.line,
                    );
                }
            }
            let has_rows = usize::from(!rows[0].values.is_empty());
            machine.run.rows += has_rows;
            for row in rows {
                machine.isolated(|machine| machine.python_row(case, class, &marks, row, fixtures));
            }
            machine.run.rows -= has_rows;
        });
    }

    fn python_row(
        &mut self,
        case: &Case,
        class: Option<usize>,
        marks: &[(Term, u32)],
        row: Row,
        fixtures: &Fixtures,
    ) {
        row.marks
            .iter()
            .for_each(|(mark, line)| self.python_mark(mark, *line));
        self.run.fixtures = row
            .values
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect();
        if let Some(class) = class {
            let instance = self.instance(class);
            self.run.fixtures.insert("self".into(), instance.clone());
            for name in [
                "setUpClass",
                "setup_class",
                "setUp",
                "asyncSetUp",
                "setup_method",
                "setup",
            ] {
                let method = self
                    .scopes
                    .own(class, name)
                    .map(|(_, method)| method.clone());
                method.map(|method| self.invoke(&method, std::slice::from_ref(&instance), ""));
            }
        }
        for name in ["setUpModule", "setup_module", "setup_function"] {
            self.lookup(name)
                .map(|function| self.invoke_blind(&function, &Term::absent()));
        }
        for name in implicit_fixtures(marks, fixtures) {
            self.fixture(name, fixtures);
        }
        let arguments = self.fixture_arguments(&case.function, "", fixtures);
        let mut function = case.function.clone();
        for (decorator, _) in marks
            .iter()
            .rev()
            .filter(|(mark, _)| mark.kind == Kind::Closure)
        {
            function = Some(self.invoke(decorator, std::slice::from_ref(&function), ""))
                .filter(|it| it.kind == Kind::Closure)
                .unwrap_or(function);
        }
        if self.run.flow == Flow::Skip {
            (self.run.flow, self.run.reach.state) = (Flow::Next, State::Skipped);
        }
        self.reached.insert(case.function.kid(0).hash);
        self.invoke(&function, &arguments, "");
        self.resolve_mocked_modules();
    }

    pub(super) fn python_call(&mut self, call: &Call) -> Option<Term> {
        match (call.owner(), call.name()) {
            ("pytest", "skip" | "xfail" | "exit") | (_, "skipTest") => self.skip(),
            ("sys" | "os" | "", "exit" | "_exit" | "quit")
                if self.run.callbacks == 0
                    && fold::truth(&call.argument(0)) != Some(true)
                    && call.argument(0).constant =>
            {
                self.skip()
            }
            ("pytest" | "self", "fail") => self.fail(),
            ("request" | "node", "applymarker" | "add_marker") => {
                self.python_mark(&call.argument(0), call.written.line)
            }
            ("", "assume") => self.guard(
                &call.argument(0),
                Condition::Branch,
                Flow::Return,
                self.run.site,
            ),
            ("pytest", "importorskip") => {
                // A module cannot be imported without its package.
                let module = call.argument(0);
                let package = module
                    .text
                    .split_once('.')
                    .filter(|_| module.kind == Kind::Text);
                for needed in package
                    .map(|(it, _)| Term::string(it))
                    .iter()
                    .chain([&module])
                {
                    if self
                        .run
                        .reach
                        .guards
                        .iter()
                        .all(|it| it.guard.term != *needed)
                    {
                        self.guard(needed, Condition::Skip, Flow::Skip, self.run.site);
                    }
                }
                return Some(self.module(&call.argument(0).text, &call.argument(0).text));
            }
            ("pytest", "raises" | "warns") => {
                return self.raises_inline(call).or_else(|| Some(call.term()));
            }
            (_, name)
                if (name.starts_with("assertRaises") || name.starts_with("assertWarns"))
                    && positional(&call.arguments, 1 + usize::from(name.contains("Regex")))
                        .is_none() =>
            {
                return Some(call.term());
            }
            _ => return self.row(call),
        }
        Some(Term::absent())
    }
}

/// A list's items, or the one thing given in its place.
fn listed(value: &Term) -> Vec<Term> {
    if value.kind == Kind::List {
        value.kids.to_vec()
    } else {
        vec![value.clone()]
    }
}
