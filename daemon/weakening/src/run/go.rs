//! How `go test` finds and runs tests.

use super::{Case, Flow, Machine, calls::Call, fold, has_mark};
use crate::{
    model::{CONTEXT, Claim, Condition, Matcher, State},
    role::file_name,
    term::{Kind, Term},
};

const PLATFORMS: &[&str] = &[
    "aix",
    "android",
    "darwin",
    "dragonfly",
    "freebsd",
    "illumos",
    "ios",
    "js",
    "linux",
    "netbsd",
    "openbsd",
    "plan9",
    "solaris",
    "wasip1",
    "windows",
    "386",
    "amd64",
    "arm",
    "arm64",
    "mips",
    "ppc64",
    "riscv64",
    "s390x",
    "wasm",
];

const GINKGO: &[&str] = &["Describe", "Context", "When", "It", "Specify"];

impl Machine<'_> {
    pub(super) fn go_tests(&mut self, functions: &[Case]) {
        self.build_constraints();
        for case in functions {
            let function = case.function.kid(0);
            let is_test = ["Test", "Fuzz", "Example"].iter().any(|prefix| {
                case.name
                    .strip_prefix(prefix)
                    .is_some_and(|rest| !rest.starts_with(char::is_lowercase))
            });
            if is_test && case.name != "TestMain" && self.files[0].path.ends_with("_test.go") {
                self.test(case, false, |machine| {
                    let receiver = if has_mark(function, "method") {
                        "require"
                    } else {
                        CONTEXT
                    };
                    let hooks = functions.iter().filter(|it| {
                        receiver == "require" && matches!(&*it.name, "SetupSuite" | "SetupTest")
                    });
                    for hook in hooks {
                        machine.invoke(&hook.function, &[Term::name(receiver)], "");
                    }
                    machine.end_set_up();
                    machine.invoke(&case.function, &[Term::name(receiver)], "");
                });
            }
        }
    }

    fn build_constraints(&mut self) {
        let path = self.files[0].path.clone();
        let text = self.world.text(self.side, &path).unwrap_or_default();
        let header = text
            .lines()
            .take_while(|line| !line.starts_with("package "))
            .zip(1..);
        let tags = |prefix| {
            header
                .clone()
                .find_map(|(line, number)| Some((line.strip_prefix(prefix)?, number)))
        };
        if let Some((expression, line)) = tags("//go:build ").or_else(|| tags("// +build ")) {
            for tag in expression
                .split(['&', ','])
                .map(str::trim)
                .filter(|tag| !tag.is_empty())
            {
                match tag {
                    "ignore" => self.disable(State::Undiscovered, line),
                    _ => {
                        let holds = tag.strip_prefix('!').filter(|_| !tag.contains('|'));
                        let holds = holds.map_or(Term::name(tag), |it| Term::name(it).negated());
                        self.guard(&holds, Condition::Skip, Flow::Skip, (0, line));
                    }
                }
            }
        }
        let stem = file_name(&path).trim_end_matches("_test.go");
        if let Some((_, platform)) = stem
            .rsplit_once('_')
            .filter(|(_, last)| PLATFORMS.contains(last))
        {
            self.guard(&Term::name(platform), Condition::Skip, Flow::Skip, (0, 0));
        }
    }

    pub(super) fn go_call(&mut self, call: &Call) -> Option<Term> {
        let function = call
            .arguments
            .last()
            .filter(|last| last.kind == Kind::Closure);
        match (call.owner(), call.name()) {
            (CONTEXT, "Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow")
            | ("assert" | "require", "Fail" | "Failf" | "FailNow" | "FailNowf") => self.fail(),
            ("", "panic") if self.run.callbacks == 0 && self.stack.len() == 1 => self.fail(),
            ("", "panic")
                if self.run.callbacks == 0 && self.run.reach.guards.len() > self.run.frame =>
            {
                self.fail();
                self.checks_from(call.start)
                    .iter_mut()
                    .for_each(|check| check.incidental = true);
            }
            ("" | "log", "Fatal" | "Fatalf" | "Fatalln")
                if call.written.kid(0).kid(0).is(Kind::Name, "log") =>
            {
                self.fail()
            }
            ("", "Skip") if !self.in_test && !self.stack.is_empty() => self.skip(),
            ("", name)
                if function.is_some()
                    && !self.in_test
                    && GINKGO
                        .iter()
                        .any(|it| name.trim_start_matches(['X', 'P', 'F']) == *it) =>
            {
                if name.starts_with('F') {
                    self.suite.focus.push(self.place(call.written.line));
                }
                self.isolated(|machine| {
                    if name.starts_with(['X', 'P'])
                        || call.arguments.iter().any(|it| it.is(Kind::Name, "Pending"))
                    {
                        machine.disable(State::Skipped, call.written.line);
                    }
                    function.map(|function| machine.invoke(function, &[], ""));
                });
            }
            (CONTEXT, "Skip" | "Skipf" | "SkipNow") | ("runtime", "Goexit") => self.skip(),
            ("os" | "syscall", "Exit") if fold::truth(&call.argument(0)) == Some(false) => {
                self.skip()
            }
            (CONTEXT | "require", "Run") if function.is_some() => {
                self.isolated(|machine| {
                    drop(machine.invoke(&call.argument(1), &[Term::name(CONTEXT)], ""))
                });
            }
            (CONTEXT, "Add") => drop(self.claim(Claim::unary(
                &Term::list(call.arguments.clone()),
                Matcher::Runs,
            ))),
            // By custom it is given both of a call's results, and panics at an error.
            (_, "Must") if call.arguments.len() == 1 && call.argument(0).kind == Kind::Call => {
                self.claim(Claim::unary(&call.argument(0), Matcher::Succeeds));
                return Some(call.argument(0));
            }
            (CONTEXT, "Log" | "Logf" | "Helper" | "Parallel") => {}
            ("require", "T") => return Some(Term::name(CONTEXT)),
            ("require", "Require" | "Assert") if call.arguments.is_empty() => {
                return Some(Term::name("require"));
            }
            ("assert" | "require", "New") => return Some(Term::name("require")),
            ("", "New") if call.written.kid(0).kid(0).is(Kind::Name, "is") => {
                return Some(Term::name("require"));
            }
            _ => return None,
        }
        Some(Term::absent())
    }
}
