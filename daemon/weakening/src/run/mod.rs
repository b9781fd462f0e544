//! Runs a file's tests symbolically, to learn what each of them checks.
//!
//! Variables are replaced by their values, the tests' own helpers are entered, and loops over
//! literal tables are unrolled. The code under test is never entered: a call to it stays a call.
//! Two tests that check the same things so come out the same, however they are written.

mod answers;
mod assertions;
mod builtins;
mod calls;
mod checks;
pub mod claims;
mod doubles;
mod eval;
mod exceptions;
mod flow;
mod fluent;
mod fold;
mod go;
mod imports;
mod matchers;
mod objects;
mod python;
mod rust;
mod scope;
mod script;
mod statements;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use self::scope::Scopes;
use crate::{
    model::{Check, Guard, Place, StandIn, State, Suite, Test},
    role::{Language, Role, file_name, is_named_as_test, role},
    syntax::Unreadable,
    term::{Kind, Term},
    world::{Side, World},
};

/// Steps for one file.
const FILE_FUEL: usize = 4_000_000;

/// How a statement ended. A later one leaves more behind it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    #[default]
    Next,
    Continue,
    Break,
    Return,
    Skip,
}

/// A guard in force, until the construct that `until` leaves has ended.
#[derive(Clone)]
struct Held {
    guard: Guard,
    until: Flow,
    written: u64,
}

/// Whether the code at hand runs.
#[derive(Clone, Default)]
struct Reach {
    state: State,
    blame: Option<Place>,
    guards: Vec<Held>,
}

/// All that is known in the course of one test.
#[derive(Clone, Default)]
struct Run {
    checks: Vec<Check>,
    reach: Reach,
    flow: Flow,
    /// The present branch fails the test whenever it is taken.
    failed: bool,
    /// What the function at hand returns, each value with the condition of its branch.
    returned: Vec<(Term, Term)>,
    /// Guards below this belong to the callers of the function at hand.
    frame: usize,
    /// How many checks there were when a fixture last yielded.
    yielded: Option<usize>,
    /// A `with` statement and its scope, whose body runs when its manager yields.
    managed: Option<(Term, usize)>,
    /// Guards below this belong to the code that handed over the present callback.
    floor: usize,
    /// How many branches, loops and callbacks around the code may or may not run.
    uncertain: usize,
    callbacks: usize,
    /// How many rows of tables are being run.
    rows: usize,
    /// The runner waits for the test's callbacks, or counts its assertions.
    waits: bool,
    planned: bool,
    /// The runner is sure to notice a callback that was not run.
    enforces: bool,
    /// The conditions that held wherever the test has mentioned `done`, if it has.
    ends_under: Option<Vec<Term>>,
    /// The assertion at hand: its hash as written, and its line.
    site: (u64, u32),
    /// The call or the `assert` at hand, as written.
    statement: Option<Term>,
    calls: Vec<Term>,
    steps: Vec<u64>,
    history: u64,
    /// How many statements with effects have run, and how many had when each value was first kept.
    epoch: u32,
    kept: HashMap<u64, u32>,
    /// Fields set since code out of sight last ran.
    written: Vec<(Term, Term)>,
    /// Functions set on objects out of sight, by the hash of the member.
    patches: HashMap<u64, Term>,
    stand_ins: Vec<StandIn>,
    /// Local functions that nothing has mentioned yet.
    unused: Vec<Term>,
    fixtures: HashMap<Box<str>, Term>,
}

/// A test that has been declared, and runs once its file has been read to the end.
struct Case {
    name: String,
    function: Term,
    rows: Term,
    reach: Reach,
    group: usize,
}

/// A `describe` or a module.
#[derive(Default)]
struct Group {
    name: String,
    parent: Option<usize>,
    set_up: Vec<Term>,
    tear_down: Vec<Term>,
}

struct File {
    path: Arc<str>,
    scope: usize,
}

struct Machine<'w> {
    world: &'w World<'w>,
    side: Side,
    language: Language,
    files: Vec<File>,
    scopes: Scopes,
    run: Run,
    in_test: bool,
    fuel: usize,
    depth: usize,
    /// The functions being run, and all that ever were.
    stack: Vec<u64>,
    reached: HashSet<u64>,
    /// Every named function outside a test, with its full name.
    functions: Vec<Case>,
    cases: Vec<Case>,
    groups: Vec<Group>,
    group: usize,
    /// The imported names, by module.
    imported: Vec<(Box<str>, Box<str>)>,
    /// For each Go package, the file that declares each name.
    packages: HashMap<String, HashMap<Box<str>, Arc<str>>>,
    /// The methods of the tests' own types that assert, by type and name.
    methods: HashMap<(Box<str>, Box<str>), Term>,
    suite: Suite,
}

/// The tests of one version of a file.
pub fn suite<'w>(world: &'w World<'w>, side: Side, path: &str) -> Result<Suite, Unreadable> {
    let (Some(language), Some(syntax)) = (Language::of(path), world.syntax(side, path)) else {
        return Ok(Suite::default());
    };
    suite_of(world, side, path, language, &syntax?.root)
}

/// The tests in `root`, which stands for the file at `path`.
pub fn suite_of<'w>(
    world: &'w World<'w>,
    side: Side,
    path: &str,
    language: Language,
    root: &Term,
) -> Result<Suite, Unreadable> {
    let fuel = world.fuel.get().min(FILE_FUEL);
    let mut machine = Machine {
        world,
        side,
        language,
        files: Vec::new(),
        scopes: Scopes::default(),
        run: Run::default(),
        in_test: false,
        fuel,
        depth: 0,
        stack: Vec::new(),
        reached: HashSet::new(),
        functions: Vec::new(),
        cases: Vec::new(),
        groups: vec![Group::default()],
        group: 0,
        imported: Vec::new(),
        packages: HashMap::new(),
        methods: HashMap::new(),
        suite: Suite::default(),
    };
    machine.run_file(path, root);
    world.fuel.set(world.fuel.get() - (fuel - machine.fuel));
    machine.suite.imports = machine
        .imported
        .into_iter()
        .map(|(module, _)| module)
        .collect();
    if machine.fuel == 0 {
        Err(Unreadable::TooSlow)
    } else {
        Ok(machine.suite)
    }
}

impl Machine<'_> {
    fn run_file(&mut self, path: &str, root: &Term) {
        self.scopes.current = self.enter_file(path, root);
        if self.run.flow == Flow::Skip {
            self.run.reach.state = State::Skipped;
        }
        let (mut checks, calls) = (
            std::mem::take(&mut self.run.checks),
            std::mem::take(&mut self.run.calls),
        );
        // What is asserted of a type holds wherever in the file it stands.
        for check in checks.iter_mut().filter(|_| path.contains("test-d")) {
            check.history = 0;
        }
        let is_run = self.language != Language::Python || is_named_as_test(file_name(path));
        if role(path) == Role::Test && is_run && checks.iter().any(|check| !check.incidental) {
            let (name, place) = ("(top level)".to_owned(), checks[0].place.clone());
            self.suite.tests.push(Test {
                steps: Vec::new(),
                name,
                place,
                body: 0,
                is_helper: false,
                checks,
                calls,
                stand_ins: Vec::new(),
            });
        }
        (self.run.flow, self.run.history) = (Flow::Next, 0);
        self.run.kept = HashMap::new();
        self.run.unused.clear();
        let functions = std::mem::take(&mut self.functions);
        match self.language {
            Language::Python => self.python_tests(&functions),
            Language::Rust => self.rust_tests(&functions),
            Language::Go => self.go_tests(&functions),
            _ => self.script_tests(),
        }
        for case in &functions {
            let function = case.function.kid(0);
            if !self.reached.contains(&function.hash) && !function.text.ends_with('!') {
                self.test(case, true, |machine| {
                    drop(machine.invoke_blind(&case.function, &Term::absent()))
                });
            }
        }
    }

    /// Runs one test, and then undoes what it did to the variables around it.
    fn test(&mut self, case: &Case, is_helper: bool, body: impl FnOnce(&mut Self)) {
        self.spend(self.run.stand_ins.len() + self.run.patches.len() + 1);
        let (outside, mark) = (self.run.clone(), self.scopes.mark());
        let function = case.function.kid(0);
        let place = match case.function.kind {
            Kind::Closure => self.place_in(case.function.line as usize, function.line),
            _ => self.place_in(self.files[0].scope, case.function.line),
        };
        self.run.reach = case.reach.clone();
        if outside.reach.state != State::Live {
            (self.run.reach.state, self.run.reach.blame) =
                (outside.reach.state, outside.reach.blame.clone());
        }
        let lasting = outside
            .reach
            .guards
            .iter()
            .filter(|held| held.until == Flow::Skip);
        let inherited = lasting.filter(|held| {
            !case
                .reach
                .guards
                .iter()
                .any(|own| own.guard.place == held.guard.place)
        });
        self.run.reach.guards.extend(inherited.cloned());
        self.run.floor = self.run.reach.guards.len();
        self.run.site = (0, place.line);
        self.in_test = true;
        self.isolated(body);
        self.run.reach.state = State::Unreachable;
        for function in std::mem::take(&mut self.run.unused) {
            self.run.reach.blame =
                Some(self.place_in(function.line as usize, function.kid(0).line));
            self.invoke_blind(&function, &Term::absent());
        }
        self.in_test = false;
        self.scopes.roll_back(mark);
        let Run {
            checks,
            calls,
            steps,
            stand_ins,
            ..
        } = std::mem::replace(&mut self.run, outside);
        let (name, body) = (case.name.clone(), function.kid(1).hash);
        self.suite.tests.push(Test {
            name,
            place,
            body,
            is_helper,
            checks,
            calls,
            steps,
            stand_ins,
        });
    }

    /// Runs a test, a subtest or one row of a test. Nothing that ends it goes further.
    fn isolated(&mut self, body: impl FnOnce(&mut Self)) {
        let (reach, history, start) = (
            self.run.reach.clone(),
            self.run.history,
            self.run.checks.len(),
        );
        let calls = self.run.calls.len();
        body(self);
        self.conclude(start, calls);
        (
            self.run.reach,
            self.run.history,
            self.run.flow,
            self.run.failed,
        ) = (reach, history, Flow::Next, false);
    }

    fn declare(&self, name: &str, function: Term) -> Case {
        let name = match self.groups[self.group].name.as_str() {
            "" => name.to_owned(),
            group => format!("{group} > {name}"),
        };
        let name = name.chars().take(300).collect();
        Case {
            name,
            function,
            rows: Term::absent(),
            reach: self.run.reach.clone(),
            group: self.group,
        }
    }

    fn in_group(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        let name = self.declare(name, Term::absent()).name;
        self.groups.push(Group {
            name,
            parent: Some(self.group),
            ..Group::default()
        });
        let outer = std::mem::replace(&mut self.group, self.groups.len() - 1);
        let reach = self.run.reach.clone();
        body(self);
        (self.group, self.run.reach, self.run.flow) = (outer, reach, Flow::Next);
    }

    fn spend(&mut self, steps: usize) {
        self.fuel = self.fuel.saturating_sub(steps);
    }

    fn place(&self, line: u32) -> Place {
        self.place_in(self.scopes.current, line)
    }

    fn place_in(&self, scope: usize, line: u32) -> Place {
        Place {
            path: self.files[self.scopes.file(scope)].path.clone(),
            line,
        }
    }

    fn is_script(&self) -> bool {
        self.language.is_script()
    }
}

fn has_mark(definition: &Term, name: &str) -> bool {
    definition
        .kid(2)
        .kids
        .iter()
        .any(|mark| mark.last_name() == name)
}
