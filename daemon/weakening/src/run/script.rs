//! How the JavaScript runners declare tests: jest, vitest, mocha, node:test, ava, tap and playwright.

use super::{Case, Flow, Machine, calls::Call, fold};
use crate::{
    model::{CONTEXT, Condition, State, Timing},
    term::{Kind, Term},
};

const MAX_CONDITIONS: usize = 16;

const TESTS: &[&str] = &["it", "test", "specify", "xit", "xtest", "xspecify", "fit"];
const GROUPS: &[&str] = &[
    "describe",
    "suite",
    "context",
    "xdescribe",
    "xcontext",
    "fdescribe",
];
const SET_UP: &[&str] = &["beforeEach", "beforeAll", "before"];
const TEAR_DOWN: &[&str] = &["afterEach", "afterAll", "after", "teardown"];

/// What the chain before a test's arguments says: `describe.skip.each(table)`.
#[derive(Default)]
struct Declaration<'a> {
    words: Vec<(&'a str, &'a [Term])>,
    /// The runner was chosen by a condition: `(ci ? it.skip : it)(…)`.
    choice: Option<&'a Term>,
}

impl<'a> Declaration<'a> {
    fn of(callee: &'a Term) -> Option<Self> {
        let (mut declaration, mut link, mut arguments) = (Self::default(), callee, &[][..]);
        loop {
            match link.kind {
                Kind::Call => arguments = link.arguments(),
                Kind::Member | Kind::Name => declaration
                    .words
                    .push((&link.text, std::mem::take(&mut arguments))),
                Kind::Unknown if &*link.text == "either" => {
                    declaration.choice = link
                        .kids
                        .iter()
                        .any(|kid| kid.last_name() == "skip" || kid.last_name().starts_with('x'))
                        .then_some(link);
                    link = link
                        .kids
                        .iter()
                        .min_by_key(|kid| (kid.size, kid.text.starts_with('x')))?;
                    continue;
                }
                _ => return None,
            }
            if link.kind == Kind::Name {
                let is_subtest = &*link.text == CONTEXT && declaration.has(&["test"]);
                return (is_subtest
                    || TESTS.contains(&&*link.text)
                    || GROUPS.contains(&&*link.text))
                .then_some(declaration);
            }
            link = link.kid(0);
        }
    }

    fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|(word, _)| words.contains(word))
    }

    fn argument(&self, words: &[&str]) -> Option<&'a Term> {
        self.words
            .iter()
            .find(|(word, _)| words.contains(word))?
            .1
            .first()
    }
}

impl Machine<'_> {
    pub(super) fn script_tests(&mut self) {
        for case in std::mem::take(&mut self.cases) {
            let groups =
                std::iter::successors(Some(case.group), |group| self.groups[*group].parent)
                    .collect::<Vec<_>>();
            let hooks: Vec<_> = groups
                .iter()
                .rev()
                .flat_map(|group| self.groups[*group].set_up.clone())
                .collect();
            let last_hooks: Vec<_> = groups
                .iter()
                .flat_map(|group| self.groups[*group].tear_down.clone())
                .collect();
            self.test(&case, false, |machine| {
                for hook in &hooks {
                    machine.invoke(hook, &[Term::name(CONTEXT)], "");
                }
                machine.end_set_up();
                machine.script_test(&case);
                let (calls, start) = (machine.run.calls.len(), machine.run.checks.len());
                for hook in &last_hooks {
                    machine.invoke(hook, &[Term::name(CONTEXT)], "");
                }
                machine.run.calls.truncate(calls);
                // `done(error)` there only passes on a failure to clean up.
                machine.checks_from(start).iter_mut().for_each(|check| {
                    check.incidental |= check.is_branch;
                    check.is_shared = true;
                });
                machine.resolve_mocked_modules();
            });
        }
    }

    fn script_test(&mut self, case: &Case) {
        let parameters = &case.function.kid(0).kid(0).kids;
        let run = |machine: &mut Self, mut arguments: Vec<Term>| {
            let (waits, planned, enforces) =
                (machine.run.waits, machine.run.planned, machine.run.enforces);
            let context = parameters
                .get(arguments.len())
                .filter(|parameter| parameter.kind == Kind::Name);
            machine.run.waits |= context
                .is_some_and(|name| !matches!(&*name.text, "t" | "ctx" | "context"))
                || parameters.len() > arguments.len() + 1;
            machine.run.enforces |= context.is_some_and(|name| &*name.text == "done");
            arguments.extend([Term::name(CONTEXT), Term::name(CONTEXT)]);
            let start = machine.run.checks.len();
            machine.run.ends_under = None;
            machine.isolated(|machine| drop(machine.invoke(&case.function, &arguments, "")));
            machine.require_conditions(start);
            if case
                .function
                .walk()
                .take(5000)
                .any(|part| part.kind == Kind::Await)
            {
                machine.wait_for(Timing::Loose, start);
            }
            (machine.run.waits, machine.run.planned, machine.run.enforces) =
                (waits, planned, enforces);
        };
        match case.rows.exists() {
            true => self.each(&case.rows, case.function.kid(0).line, run),
            false => run(self, Vec::new()),
        }
    }

    /// The test can end here, under the present conditions.
    pub(super) fn may_end(&mut self) {
        self.spend(self.run.reach.guards.len());
        let held = self.run.reach.guards.iter().map(|it| &it.guard.term);
        match &mut self.run.ends_under {
            Some(known) => known.retain(|term| held.clone().any(|it| it == term)),
            none => *none = Some(held.take(MAX_CONDITIONS).cloned().collect()),
        }
    }

    /// A condition without which `done` is never called cannot let the test pass unchecked.
    fn require_conditions(&mut self, start: usize) {
        let required = self.run.ends_under.take().unwrap_or_default();
        for guard in self
            .checks_from(start)
            .iter_mut()
            .flat_map(|it| &mut it.guards)
        {
            if guard.condition == Condition::Branch && required.contains(&guard.term) {
                guard.condition = Condition::Awaited;
            }
        }
    }

    /// The callbacks so far have had their turn.
    fn wait_for(&mut self, timing: Timing, start: usize) {
        for check in self
            .checks_from(start)
            .iter_mut()
            .filter(|check| check.timing == timing)
        {
            check.timing = Timing::Direct;
        }
    }

    /// Calls `body` with the arguments that each row of a table makes.
    fn each(&mut self, table: &Term, line: u32, mut body: impl FnMut(&mut Self, Vec<Term>)) {
        self.repeat(table, line, |machine, row| {
            let arguments = match row.kind {
                Kind::List => row.kids.to_vec(),
                Kind::Unknown => (0..6)
                    .map(|index| machine.index(&row, &Term::number(index.into())))
                    .collect(),
                _ => vec![row],
            };
            body(machine, arguments);
            Term::absent()
        });
    }

    pub(super) fn script_call(&mut self, call: &Call) -> Option<Term> {
        let (name, first) = (call.name(), call.argument(0));
        let function = call
            .arguments
            .iter()
            .rfind(|argument| argument.kind == Kind::Closure);
        let declaration = Declaration::of(&call.callee);
        let is_runner =
            declaration.is_some() || call.callee.kind == Kind::Name || call.owner() == CONTEXT;
        match (call.owner(), name) {
            ("", "require") if first.kind == Kind::Text => {
                let module = self.module(
                    &first.text,
                    first.text.rsplit('/').next().unwrap_or_default(),
                );
                let exported = self
                    .resolve(&module)
                    .and_then(|scope| self.scopes.own(scope, "default"));
                let function = exported
                    .map(|(_, value)| value.clone())
                    .filter(|value| value.kind == Kind::Closure);
                return Some(self.library(&first.text).or(function).unwrap_or(module));
            }
            (_, "each" | "for") if declaration.is_some() => {
                return Some(Term::call(call.callee.clone(), [self.table(call)]));
            }
            _ if is_runner && SET_UP.contains(&name) && !self.in_test => {
                self.groups[self.group].set_up.extend(function.cloned())
            }
            _ if is_runner && TEAR_DOWN.contains(&name) && !self.in_test => {
                self.groups[self.group].tear_down.extend(function.cloned())
            }
            (_, "step") if declaration.is_some() => {
                return function.map(|function| self.invoke(function, &[], ""));
            }
            (
                _,
                "extend" | "use" | "configure" | "macro" | "skipIf" | "runIf" | "if" | "todoIf",
            ) if declaration.is_some() => {
                return Some(call.term());
            }
            (_, "retryTimes" | "retries") => self.guard(
                &Term::name("retry"),
                Condition::Caught,
                Flow::Skip,
                self.run.site,
            ),
            ("test", "skip" | "fixme" | "fail") if first.kind != Kind::Text => match first.exists()
            {
                true => self.skip_if(&first, call.written.line),
                false => self.skip(),
            },
            _ if declaration.is_some()
                && (function.is_some() || first.kind == Kind::Text)
                && call.callee.kid(0).kind != Kind::Regex =>
            {
                self.declare_test(call, &declaration?, function);
            }
            (CONTEXT | "this", "skip" | "todo") | ("", "pending") => self.skip(),
            ("process", "exit")
                if fold::truth(&first) != Some(true)
                    && first.constant
                    && self.run.callbacks == 0 =>
            {
                self.skip()
            }
            (CONTEXT, "plan") | ("expect", "assertions" | "hasAssertions") => {
                self.run.planned = true;
                self.run.enforces |= name != "plan";
            }
            (CONTEXT, "pass") => self.assert(&Term::boolean(true)),
            (CONTEXT | "assert" | "legacy" | "expect" | "", "fail" | "unreachable") => self.fail(),
            ("", CONTEXT) if first.exists() && first.kind != Kind::Nil => self.fail(),
            ("", CONTEXT)
                if self.run.callbacks == 0 && !self.run.planned && self.run.checks.is_empty() =>
            {
                (self.run.waits, self.run.enforces) = (false, false)
            }
            ("", CONTEXT) if self.run.callbacks == 0 && !self.run.planned => {
                self.wait_for(Timing::Enforced, 0)
            }
            ("", CONTEXT) => {}
            (CONTEXT, "expect") => return Some(Term::apply("expect", &first)),
            _ => return None,
        }
        Some(Term::absent())
    }

    /// The rows of `each([...])`, or of its form as a template with a header.
    fn table(&mut self, call: &Call) -> Term {
        let written = call.written.kid(1);
        if written.kind != Kind::Template {
            return call.argument(0);
        }
        let header = written
            .kids
            .iter()
            .take_while(|piece| piece.kind == Kind::Text)
            .map(|piece| &*piece.text)
            .collect::<String>();
        let names: Vec<_> = header.split('|').map(str::trim).collect();
        let cells: Vec<_> = written
            .kids
            .iter()
            .filter(|piece| piece.kind != Kind::Text)
            .map(|cell| self.eval(cell))
            .collect();
        let entry = |(name, cell): (&&str, &Term)| {
            Term::new(Kind::Pair, "", vec![Term::string(name), cell.clone()])
        };
        Term::list(
            cells
                .chunks(names.len())
                .map(|row| Term::new(Kind::Record, "", names.iter().zip(row).map(entry).collect()))
                .collect(),
        )
    }

    fn declare_test(&mut self, call: &Call, declaration: &Declaration, function: Option<&Term>) {
        let (line, reach) = (call.written.line, self.run.reach.clone());
        let options = call
            .arguments
            .iter()
            .find(|argument| argument.kind == Kind::Record);
        let option = |name| options.and_then(|options| options.field(name));
        if declaration.has(&[
            "skip", "todo", "failing", "fails", "fail", "fixme", "ignore",
        ]) || declaration
            .words
            .iter()
            .any(|(word, _)| word.starts_with('x'))
        {
            self.disable(State::Skipped, line);
        }
        let conditions = [
            declaration.argument(&["skipIf", "todoIf"]),
            option("ignore"),
            option("skip"),
            option("todo"),
            option("fails"),
            declaration.choice,
        ];
        let required = declaration.argument(&["runIf", "if"]).map(fold::not);
        for condition in conditions.into_iter().flatten().chain(&required) {
            self.skip_if(
                &if condition.kind == Kind::Text {
                    Term::boolean(true)
                } else {
                    condition.clone()
                },
                line,
            );
        }
        if option("retry").is_some() {
            self.guard(
                &Term::name("retry"),
                Condition::Caught,
                Flow::Skip,
                (0, line),
            );
        }
        if declaration.has(&["only", "fit", "fdescribe"])
            || option("only").and_then(fold::truth) == Some(true)
        {
            self.suite.focus.push(self.place(line));
        }
        let title = call.argument(0);
        let words = title
            .parts()
            .filter(|part| matches!(part.kind, Kind::Text | Kind::Name))
            .take(8)
            .map(|part| &*part.text);
        let name = if title.kind == Kind::Closure {
            String::new()
        } else {
            words.collect()
        };
        let rows = declaration
            .argument(&["each", "for"])
            .cloned()
            .unwrap_or_else(Term::absent);
        let rows = match rows.kind {
            Kind::List if declaration.has(&["for"]) => Term::list(
                rows.kids
                    .iter()
                    .map(|row| Term::list(vec![row.clone()]))
                    .collect(),
            ),
            _ => rows,
        };
        match function {
            Some(function) if declaration.has(GROUPS) => {
                let enter = |machine: &mut Self, arguments: Vec<Term>| {
                    machine.in_group(&name, |machine| {
                        drop(machine.invoke(function, &arguments, ""))
                    })
                };
                if rows.exists() {
                    self.each(&rows, line, enter)
                } else {
                    enter(self, vec![Term::name(CONTEXT)])
                }
            }
            Some(function) => {
                // ava passes a macro the arguments that follow it.
                let extra: Vec<_> = call
                    .arguments
                    .iter()
                    .skip_while(|argument| *argument != function)
                    .skip(1)
                    .cloned()
                    .collect();
                let is_macro = !extra.is_empty()
                    && function.kid(0).kid(0).kids.len() > extra.len()
                    && !rows.exists();
                let rows = if is_macro {
                    Term::list(vec![Term::list(
                        [vec![Term::name(CONTEXT)], extra].concat(),
                    )])
                } else {
                    rows
                };
                let case = Case {
                    rows,
                    ..self.declare(&name, function.clone())
                };
                if self.in_test {
                    self.script_test(&case)
                } else {
                    self.cases.push(case)
                }
            }
            None => {
                // The body is made by code out of sight.
                if let Some(body) = call
                    .arguments
                    .iter()
                    .skip(1)
                    .find(|body| body.kind == Kind::Call)
                {
                    let check = Term::at(
                        line,
                        Kind::Assert,
                        "",
                        vec![Term::unknown("body", vec![body.clone()])],
                    );
                    let function = Term::at(line, Kind::Function, "", vec![Term::absent(), check]);
                    self.cases
                        .push(self.declare(&name, self.closure(&function)));
                }
            }
        }
        self.run.reach = reach;
    }
}
