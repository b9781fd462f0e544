//! How Rust's test harness, rstest, test-case and proptest find and run tests.

use super::{Case, Flow, Machine, calls::Call, fold, has_mark};
use crate::{
    model::{Claim, Condition, Matcher, State},
    role::{Role, directory, role},
    term::{Kind, Term, keyword},
    world::join,
};

/// Macros that check nothing.
const INERT: &[&str] = &[
    "print",
    "println",
    "eprint",
    "eprintln",
    "format",
    "format_args",
    "write",
    "writeln",
    "dbg",
    "trace",
    "debug",
    "info",
    "warn",
    "error",
    "log",
    "pin",
    "pin_mut",
    "select",
    "join",
    "try_join",
    "thread_local",
    "lazy_static",
    "include",
    "compile_error",
];

impl Machine<'_> {
    pub(super) fn rust_tests(&mut self, functions: &[Case]) {
        let is_test = |mark: &Term| {
            let name = mark.last_name();
            mark.kind == Kind::Call
                && (name.ends_with("test")
                    || matches!(name, "test_case" | "quickcheck" | "test_matrix"))
        };
        self.run.reach.guards.clear();
        for case in functions
            .iter()
            .filter(|case| case.function.kid(0).kid(2).kids.iter().any(is_test))
        {
            self.test(case, false, |machine| machine.rust_test(case));
        }
        for case in std::mem::take(&mut self.cases) {
            self.test(&case, false, |machine| machine.unexpanded(&case.rows));
        }
    }

    fn rust_test(&mut self, case: &Case) {
        let (function, scope) = (case.function.kid(0), case.function.line as usize);
        let mut rows = Vec::new();
        let mut axes = Vec::new();
        let mut panics = None;
        for mark in function
            .kid(2)
            .kids
            .iter()
            .filter(|mark| mark.kind == Kind::Call)
        {
            let arguments = self.within(scope, |machine| machine.eval_all(mark.arguments()));
            let first = arguments.first().cloned().unwrap_or_else(Term::absent);
            match mark.last_name() {
                "ignore" => self.disable(State::Skipped, mark.line),
                "skipif" => self.skip_if(&first, mark.line),
                "cfg" | "test" if first.exists() => self.skip_if(&fold::not(&first), mark.line),
                "should_panic" => {
                    panics = Some((
                        mark,
                        mark.kid(1).walk().find(|part| part.kind == Kind::Text),
                    ))
                }
                "case" | "test_case" => rows.push(arguments),
                "parametrize" => axes.push(Term::new(
                    Kind::Named,
                    &first.text,
                    vec![arguments[1].clone()],
                )),
                _ => {}
            }
        }
        if rows.is_empty() {
            rows.push(Vec::new());
        }
        for axis in axes {
            let with = |row: &Vec<Term>, value: &Term| {
                row.iter()
                    .cloned()
                    .chain([axis.with_kids(vec![value.clone()])])
                    .collect::<Vec<_>>()
            };
            rows = rows
                .iter()
                .flat_map(|row| axis.kid(0).kids.iter().map(|value| with(row, value)))
                .take(2000)
                .collect();
        }
        let has_rows = usize::from(rows.iter().any(|row| !row.is_empty()));
        self.run.rows += has_rows;
        for row in rows {
            self.isolated(|machine| {
                let start = machine.run.checks.len();
                let mut given = row
                    .iter()
                    .filter(|value| value.kind != Kind::Named)
                    .cloned();
                let mut argument = |parameter: &Term| {
                    keyword(&row, &parameter.text)
                        .cloned()
                        .or_else(|| given.next())
                        .unwrap_or_else(|| {
                            let fixture =
                                machine.within(scope, |machine| machine.lookup(&parameter.text));
                            fixture.map_or_else(
                                || parameter.clone(),
                                |fixture| machine.invoke_blind(&fixture, &Term::absent()),
                            )
                        })
                };
                let arguments: Vec<_> = function.kid(0).kids.iter().map(&mut argument).collect();
                let mut result = Term::absent();
                let call = machine.last_call(|machine| {
                    result = machine.invoke(&case.function, &arguments, "");
                    Term::absent()
                });
                machine.run.site = (0, function.line);
                if let Some(expected) = given
                    .next()
                    .filter(|_| result.exists() && has_mark(function, "test_case"))
                {
                    machine.assert(&Term::binary("==", result, expected));
                }
                if let Some((mark, message)) = panics {
                    let place = machine.place(mark.line);
                    for check in machine.checks_from(start) {
                        (check.state, check.blame) = (State::Skipped, Some(place.clone()));
                    }
                    machine.run.site = (mark.hash, mark.line);
                    let last = function.kid(1).kid(0).kids.last();
                    let panics_itself = last.is_some_and(|it| {
                        [it, it.kid(0)].iter().any(|it| it.last_name() == "panic!")
                    }) && message.is_none_or(|text| {
                        last.is_some_and(|it| {
                            it.parts()
                                .any(|it| it.kind == Kind::Text && it.text.contains(&*text.text))
                        })
                    });
                    let call = if panics_itself { Term::nil() } else { call };
                    machine.raises(&call, &Vec::from_iter(message.cloned()));
                }
            });
        }
        self.run.rows -= has_rows;
    }

    pub(super) fn namespace(&mut self, module: &Term) -> Term {
        let scope = self.scopes.child(self.scopes.current);
        self.in_group(&module.text, |machine| {
            for mark in module
                .kid(2)
                .kids
                .iter()
                .filter(|mark| mark.last_name() == "cfg")
            {
                let condition = machine.eval(mark.kid(1));
                machine.skip_if(&fold::not(&condition), mark.line);
            }
            match module.kid(1).exists() {
                true => drop(machine.within(scope, |machine| machine.statements(module.kid(1)))),
                false => machine.declared_module(module),
            }
        });
        let value = match module.kid(1).exists() {
            true => Term::at(scope as u32, Kind::Object, &module.text, Vec::new()),
            false => self.module(&module.text, &module.text),
        };
        if has_mark(module, "in tests") {
            self.define(&module.text, value);
        }
        Term::absent()
    }

    /// `mod name;` is all that makes the tests in its file run, so it counts as a test itself.
    fn declared_module(&mut self, module: &Term) {
        let own = self.files[0].path.clone();
        if self.scopes.file(self.scopes.current) != 0
            || (role(&own) == Role::Source && !has_mark(module, "in tests"))
        {
            return;
        }
        let stems =
            [own.trim_end_matches(".rs"), directory(&own)].map(|base| join(base, &module.text));
        let mut paths = stems
            .iter()
            .flat_map(|stem| [format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        let has_tests = |path: &String| {
            self.world
                .text(crate::world::Side::After, path)
                .is_some_and(|text| text.contains("test]"))
        };
        if let Some(path) = paths.find(has_tests).filter(|path| {
            self.world
                .change(path)
                .is_none_or(|change| change.before.is_some())
        }) {
            let rows = Term::at(
                module.line,
                Kind::Call,
                "",
                vec![Term::name("mod"), Term::string(&path)],
            );
            let name = format!("mod {}", module.text);
            self.cases.push(Case {
                name,
                rows: rows.clone(),
                ..self.declare("", rows)
            });
        }
    }

    /// A macro that is defined out of sight, with its arguments evaluated.
    fn unexpanded(&mut self, call: &Term) {
        let start = self.run.checks.len();
        for function in call
            .arguments()
            .iter()
            .filter(|argument| argument.kind == Kind::Closure)
        {
            self.invoke_blind(function, &Term::absent());
        }
        if self.run.checks.len() == start {
            self.run.site = (call.hash, call.line);
            let is_title = |argument: &&Term| {
                self.stack.is_empty()
                    && argument.kind == Kind::Name
                    && *argument == call.kid(1)
                    && call.kids.len() > 2
            };
            let operands = call
                .arguments()
                .iter()
                .filter(|argument| !is_title(argument))
                .cloned()
                .collect();
            self.custom(call.last_name(), operands);
        }
    }

    /// Runs the first rule of one of the tests' own macros that takes as many arguments.
    pub(super) fn expand(&mut self, definition: &Term, arguments: &[Term]) -> Term {
        let shape = |rule: &Term| {
            (
                rule.kid(0).kids.len(),
                rule.kid(2).kid(0).as_number().unwrap_or(0.0) as usize,
            )
        };
        let rules = &definition.kid(0).kid(1).kids;
        let exact = rules.iter().find(|rule| shape(rule).0 == arguments.len());
        let Some(rule) = exact
            .or_else(|| rules.iter().find(|rule| shape(rule).1 > 0))
            .or(rules.first())
        else {
            return Term::call(
                Term::name(&definition.kid(0).text),
                arguments.iter().cloned(),
            );
        };
        let (count, repeated) = shape(rule);
        let (fixed, rest) = arguments.split_at(count.saturating_sub(repeated).min(arguments.len()));
        let turns: Vec<_> = if repeated > 0 && !rest.is_empty() {
            rest.chunks(repeated).collect()
        } else {
            vec![&[]]
        };
        let body = Term::at(rule.line, Kind::Return, "", vec![rule.kid(1).clone()]);
        let function = Term::at(
            definition.line,
            Kind::Closure,
            "",
            vec![rule.with_kids(vec![rule.kid(0).clone(), body])],
        );
        let mut values: Vec<_> = turns
            .iter()
            .map(|turn| self.invoke(&function, &[fixed, turn].concat(), ""))
            .collect();
        if values.len() == 1 && !values[0].constant {
            values.remove(0)
        } else {
            Term::call(
                Term::name(&definition.kid(0).text),
                arguments.iter().cloned(),
            )
        }
    }

    pub(super) fn rust_call(&mut self, call: &Call) -> Option<Term> {
        let (name, receiver) = (call.name(), &call.receiver);
        let succeeds = || Term::new(Kind::Unary, "succeeds", vec![receiver.clone()]);
        match name {
            "panic!" | "unreachable!" | "todo!" | "unimplemented!" | "bail!" => self.fail(),
            "resume_unwind" => self.fail(),
            "catch_unwind" => {
                let called = self.provoke(&call.argument(0), &[]);
                return Some(Term::at(
                    self.run.site.1,
                    Kind::Unknown,
                    "unwound",
                    vec![called],
                ));
            }
            "include_str!" | "include_bytes!" if call.argument(0).kind == Kind::Text => {
                let path = join(directory(&self.place(0).path), &call.argument(0).text);
                return Some(Term::apply("include", &Term::string(&path)));
            }
            "unwrap" | "expect" if receiver.is(Kind::Unknown, "unwound") => {
                self.unwound(receiver, false)
            }
            "ensure!" => self.assert(&call.argument(0)),
            "exit"
                if call.owner() == "process" && fold::truth(&call.argument(0)) == Some(false) =>
            {
                self.skip()
            }
            "prop_assume!" => self.guard(
                &call.argument(0),
                Condition::Branch,
                Flow::Return,
                self.run.site,
            ),
            "unwrap" | "expect" if receiver.exists() => {
                if matches!(receiver.last_name(), "Some" | "Ok") {
                    return Some(receiver.kid(1).clone());
                }
                self.checks_from(call.start)
                    .iter_mut()
                    .for_each(|check| check.pending = false);
                self.claim(Claim::unary(receiver, Matcher::Succeeds))
                    .incidental = true;
                return Some(receiver.clone());
            }
            "unwrap_err" | "expect_err" if receiver.exists() => {
                self.assert(&succeeds().negated());
                return Some(receiver.member("err"));
            }
            "err" if receiver.exists() && call.arguments.is_empty() => {
                return Some(receiver.member("err"));
            }
            "is_ok" | "is_some" if receiver.exists() => return Some(succeeds()),
            "is_err" | "is_none" if receiver.exists() => return Some(succeeds().negated()),
            _ if !name.ends_with('!')
                || name.contains("assert")
                || INERT.contains(&name.trim_end_matches('!')) =>
            {
                return None;
            }
            _ if self.in_test && call.is_statement => self.unexpanded(&Term::at(
                call.written.line,
                Kind::Call,
                "",
                call.term().kids.to_vec(),
            )),
            _ if !self.in_test
                && call.argument(0).kind == Kind::Name
                && call.arguments.len() > 1
                && self.scopes.file(self.scopes.current) == 0 =>
            {
                let rows = Term::at(call.written.line, Kind::Call, "", call.term().kids.to_vec());
                self.cases.push(Case {
                    rows: rows.clone(),
                    ..self.declare(&call.argument(0).text, rows)
                });
            }
            _ => return None,
        }
        Some(Term::absent())
    }
}
