//! How pytest and unittest find and run tests.

use std::collections::{BTreeMap, HashMap};

use super::{Case, Flow, Machine, calls::Call, fold, has_mark};
use crate::{
    discovery,
    model::{Condition, State},
    term::{Kind, Term, keyword, positional},
    world::{ancestors, join},
};

/// The values of some parameters for one run of a test, and the marks of that run.
#[derive(Clone, Default)]
struct Row {
    values: Vec<(String, Term)>,
    marks: Vec<(Term, u32)>,
}

/// Where fixtures come from, nearest first.
struct Fixtures {
    scopes: Vec<usize>,
    automatic: Vec<Box<str>>,
    /// Those that are asked for by another name than their function's.
    renamed: HashMap<Box<str>, Term>,
}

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

    fn fixtures(&mut self, scopes: Vec<usize>) -> Fixtures {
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

    /// The ways in which a unittest class keeps a method from running.
    fn python_class(&mut self, class: usize, method: &Term) {
        let is_plain = self.scopes.own(class, " bases").is_some_and(|(_, bases)| {
            bases.kids.len() == 1 && bases.kid(0) == &Term::name("unittest").member("TestCase")
        });
        if is_plain && method.kid(2).kids.len() == 1 && has_mark(method, "async") {
            self.disable(State::Swallowed, method.line);
        }
        for (scope, name, needs) in [
            (class, "run", ["super", "run"]),
            (self.files[0].scope, "load_tests", ["tests", "loader"]),
        ] {
            let Some((_, hook)) = self
                .scopes
                .own(scope, name)
                .filter(|(_, it)| is_plain && it.kind == Kind::Closure)
            else {
                continue;
            };
            let hook = hook.kid(0).clone();
            if !hook.kid(1).walk().take(1000).any(|it| {
                needs.iter().any(|word| it.text.contains(word)) && &*it.text != "unittest"
            }) {
                self.disable(State::Undiscovered, hook.line);
            }
        }
    }

    /// A test's own marks, then its class's and its module's, each with its line.
    fn python_marks(&mut self, function: &Term, class: Option<usize>) -> Vec<(Term, u32)> {
        let mut written: Vec<_> = function
            .kid(0)
            .kid(2)
            .kids
            .iter()
            .map(|mark| (mark.clone(), function.line as usize))
            .collect();
        let mut marks = Vec::new();
        // `test_a = skip(test_a)`
        let rebound = self
            .scopes
            .own(self.files[0].scope, &function.kid(0).text)
            .filter(|(_, it)| it.kind == Kind::Call && class.is_none());
        marks.extend(rebound.map(|(_, it)| (it.kid(0).clone(), function.kid(0).line)));
        for scope in class.into_iter().chain([self.files[0].scope]) {
            let own = |name| self.scopes.own(scope, name).map(|(_, value)| value.clone());
            written.extend(
                own(" class")
                    .iter()
                    .flat_map(|class| class.kid(2).kids.iter().map(|mark| (mark.clone(), scope))),
            );
            let assigned = || {
                let text = self
                    .world
                    .text(self.side, &self.files[0].path)
                    .filter(|_| own("pytestmark").is_some())?;
                Some(
                    text.lines()
                        .take(500)
                        .position(|it| it.starts_with("pytestmark"))? as u32
                        + 1,
                )
            };
            let line = own(" class")
                .map(|class| class.line)
                .or_else(assigned)
                .unwrap_or(function.kid(0).line);
            marks.extend(
                own("pytestmark")
                    .iter()
                    .flat_map(listed)
                    .map(|mark| (mark, line)),
            );
            if own("__test__").as_ref().and_then(fold::truth) == Some(false) {
                self.disable(State::Undiscovered, line);
            }
        }
        let evaluate = |(mark, scope): (Term, usize)| {
            (self.within(scope, |machine| machine.eval(&mark)), mark.line)
        };
        written.into_iter().map(evaluate).chain(marks).collect()
    }

    fn python_mark(&mut self, mark: &Term, line: u32) {
        let condition = positional(mark.arguments(), 0).or(keyword(mark.arguments(), "condition"));
        match (mark.last_name(), condition) {
            ("skipif" | "skipIf" | "xfail", Some(condition)) => self.skip_if(condition, line),
            ("skipUnless", Some(condition)) => self.skip_if(&fold::not(condition), line),
            ("skip" | "skipif" | "xfail" | "expectedFailure", _) => {
                self.disable(State::Skipped, line)
            }
            ("flaky" | "retry", _) => self.guard(
                &Term::name("retry"),
                Condition::Caught,
                Flow::Skip,
                (0, line),
            ),
            ("parametrize" | "usefixtures" | "asyncio" | "anyio" | "filterwarnings", _) => {}
            (name, _)
                if mark.root().is(Kind::Name, "pytest")
                    && discovery::deselects(self.world, self.side, &self.files[0].path, name) =>
            {
                self.guard(&Term::name(name), Condition::Skip, Flow::Skip, (0, line));
            }
            _ if mark.is(Kind::Unknown, "either")
                && mark
                    .kids
                    .iter()
                    .any(|mark| matches!(mark.last_name(), "skip" | "xfail")) =>
            {
                self.skip_if(mark, line)
            }
            _ => {}
        }
    }

    /// Every row so far with every row of one more table.
    fn multiply(&mut self, rows: &[Row], names: &Term, table: &Term, line: u32) -> Vec<Row> {
        let names: Vec<_> = listed(names)
            .iter()
            .flat_map(|names| {
                names
                    .text
                    .split(',')
                    .map(|name| name.trim().to_owned())
                    .collect::<Vec<_>>()
            })
            .filter(|name| !name.is_empty())
            .collect();
        let any = || vec![Term::unknown("each", vec![table.clone()])];
        let mut items = self
            .rows(table)
            .filter(|items| items.len() * rows.len() <= 5000)
            .unwrap_or_else(any);
        if items.is_empty() {
            self.disable(State::Unreachable, line);
            items = any();
        } else if table.kind == Kind::Slice {
            self.guard(table, Condition::Branch, Flow::Skip, (0, line));
        }
        let mut product = Vec::new();
        for (row, item) in rows
            .iter()
            .flat_map(|row| items.iter().map(move |item| (row, item)))
        {
            let (mut row, mut item) = (row.clone(), item.clone());
            if item.kind == Kind::Call && item.last_name() == "param" {
                row.marks.extend(
                    keyword(item.arguments(), "marks")
                        .into_iter()
                        .flat_map(listed)
                        .map(|mark| (mark, line.max(item.line))),
                );
                let values = item
                    .arguments()
                    .iter()
                    .filter(|value| value.kind != Kind::Named)
                    .cloned()
                    .collect();
                item = if names.len() == 1 {
                    item.kid(1).clone()
                } else {
                    Term::list(values)
                };
            } else if let Some((mark, values)) = marked_row(&item) {
                row.marks.push((mark, line.max(item.line)));
                item = values;
            }
            for (index, name) in names.iter().enumerate() {
                row.values.push((
                    name.clone(),
                    if names.len() == 1 {
                        item.clone()
                    } else {
                        self.index(&item, &Term::number(index as f64))
                    },
                ));
            }
            self.spend(row.values.len() + 1);
            product.push(row);
            if self.fuel == 0 {
                break;
            }
        }
        product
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

    fn fixture_arguments(&mut self, closure: &Term, own: &str, fixtures: &Fixtures) -> Vec<Term> {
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

    fn find_fixture(&self, name: &str, fixtures: &Fixtures) -> Option<Term> {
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

    fn fixture(&mut self, name: &str, fixtures: &Fixtures) -> Term {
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

/// The fixtures that a test gets without naming them as parameters.
fn implicit_fixtures<'a>(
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

fn fixture_mark(value: &Term) -> Option<&Term> {
    let marks = value
        .kid(0)
        .kid(2)
        .kids
        .iter()
        .filter(|_| value.kind == Kind::Closure);
    marks.into_iter().find(|mark| mark.last_name() == "fixture")
}

/// A list's items, or the one thing given in its place.
fn listed(value: &Term) -> Vec<Term> {
    if value.kind == Kind::List {
        value.kids.to_vec()
    } else {
        vec![value.clone()]
    }
}

/// Before pytest 4 a row was marked by calling the mark with it: `mark.skipif(old)((1, 2))`.
fn marked_row(item: &Term) -> Option<(Term, Term)> {
    let (values, options) = item.arguments().split_last()?;
    let mark = item.kid(0);
    let name = if mark.kind == Kind::Call {
        mark.kid(0)
    } else {
        mark
    };
    let is_mark = name.kind == Kind::Member && name.kid(0).last_name() == "mark";
    (is_mark && options.is_empty()).then(|| (mark.clone(), values.clone()))
}
