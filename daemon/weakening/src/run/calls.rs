//! Calls: into the tests' own functions, and out to code that is not in sight.

use super::{Flow, Machine, fold, has_mark};
use crate::{
    model::{CONTEXT, Claim, Matcher, State, Timing},
    role::Language,
    term::{Kind, Term, hash_of, keyword},
};

const MAX_NESTED_CALLS: usize = 24;

/// A call whose parts have been evaluated.
pub struct Call<'a> {
    pub written: &'a Term,
    pub callee: Term,
    /// Absent unless a method is called.
    pub receiver: Term,
    pub arguments: Vec<Term>,
    pub is_statement: bool,
    /// How many checks there were before any part of it was evaluated.
    pub start: usize,
}

impl Call<'_> {
    pub fn name(&self) -> &str {
        match self.callee.kind {
            Kind::Name | Kind::Member | Kind::Object | Kind::Module => &self.callee.text,
            _ => "",
        }
    }

    /// The name of the module or object whose function is called.
    pub fn owner(&self) -> &str {
        if self.callee.kind == Kind::Member {
            self.callee.kid(0).last_name()
        } else {
            ""
        }
    }

    pub fn argument(&self, index: usize) -> Term {
        self.arguments
            .get(index)
            .cloned()
            .unwrap_or_else(Term::absent)
    }

    pub fn term(&self) -> Term {
        Term::call(self.callee.clone(), self.arguments.iter().cloned())
    }
}

impl Machine<'_> {
    pub(super) fn call(&mut self, written: &Term, is_statement: bool) -> Term {
        let (start, target) = (self.run.checks.len(), written.kid(0));
        let (receiver, mut callee) = match target.kind {
            Kind::Member => {
                let receiver = self.eval(target.kid(0));
                let callee = match self.member(&receiver, &target.text) {
                    // Neither the zero of a field that is not there, nor a length, is a method.
                    field if field.is_scalar() || &*target.text == "length" => {
                        receiver.member(&target.text)
                    }
                    method => method,
                };
                (receiver, callee)
            }
            _ => (Term::absent(), self.eval(target)),
        };
        let mut arguments = self.eval_all(written.arguments());
        self.run.site = (written.hash, written.line);
        self.run.statement = Some(written.clone());
        let is_method = callee.kind == Kind::Member
            && !matches!(
                &*receiver.root().text,
                CONTEXT | "assert" | "require" | "expect"
            );
        let method = is_method
            .then(|| {
                self.lookup(&format!(".{}", callee.text))
                    .or_else(|| self.own_method(&receiver, &callee.text))
            })
            .flatten()
            .filter(|_| receiver.kind != Kind::Object);
        let passes_self =
            method.is_some() || (receiver.is(Kind::Object, "self") && callee.kind == Kind::Closure);
        callee = method.unwrap_or(callee);
        if callee.kind == Kind::Closure {
            if passes_self && !self.is_script() && !has_mark(callee.kid(0), "staticmethod") {
                arguments.insert(0, receiver);
            }
            return self.enter(&callee, &arguments, written);
        }
        let receiver = if callee.kind == Kind::Member {
            receiver
        } else {
            Term::absent()
        };
        let call = Call {
            written,
            callee,
            receiver,
            arguments,
            is_statement,
            start,
        };
        let known = match self.language {
            Language::Python => self.python_call(&call),
            Language::Rust => self.rust_call(&call),
            Language::Go => self.go_call(&call),
            _ => self.script_call(&call),
        };
        known
            .or_else(|| self.assertion(&call))
            .or_else(|| self.builtin(&call))
            .unwrap_or_else(|| self.opaque(call))
    }

    fn enter(&mut self, callee: &Term, arguments: &[Term], written: &Term) -> Term {
        let (function, start, name) = (callee.kid(0), self.run.checks.len(), written.last_name());
        let value = match has_mark(function, "macro") {
            true => self.expand(callee, arguments),
            false => self.invoke(callee, arguments, name),
        };
        if self.run.checks.len() == start {
            self.stand_in(name, "", self.place_in(callee.line as usize, function.line));
        } else if has_mark(function, "async")
            && (!self.is_script()
                || function
                    .walk()
                    .take(500)
                    .any(|part| part.kind == Kind::Await))
        {
            self.checks_from(start)
                .iter_mut()
                .for_each(|check| check.pending = true);
        }
        value
    }

    /// Runs one of the tests' own functions. `name` stands for it if its result cannot be told.
    pub(super) fn invoke(&mut self, closure: &Term, arguments: &[Term], name: &str) -> Term {
        let function = closure.kid(0);
        let unknown = || Term::call(Term::name(name), arguments.iter().cloned());
        if closure.kind != Kind::Closure
            || self.stack.len() > MAX_NESTED_CALLS
            || self.stack.contains(&function.hash)
        {
            return unknown();
        }
        self.reached.insert(function.hash);
        self.stack.push(function.hash);
        let scope = self.scopes.child(closure.line as usize);
        let value = self.within(scope, |machine| {
            machine.pass(&function.kid(0).kids, arguments);
            machine.returning(|machine| {
                machine.eval(function.kid(1));
                Term::absent()
            })
        });
        self.stack.pop();
        if value.is(Kind::Unknown, "results") && !name.is_empty() {
            unknown()
        } else {
            value
        }
    }

    /// Runs code that a `return` ends, and gives what it returns.
    pub(super) fn returning(&mut self, body: impl FnOnce(&mut Self) -> Term) -> Term {
        let (level, outer) = (
            self.run.reach.guards.len(),
            std::mem::take(&mut self.run.returned),
        );
        let frame = std::mem::replace(&mut self.run.frame, level);
        let last = body(self);
        self.run.frame = frame;
        self.release(level, Flow::Return);
        let returned = std::mem::replace(&mut self.run.returned, outer);
        let mut results: Vec<_> = returned.iter().map(|(value, _)| value.clone()).collect();
        results.dedup();
        match results.len() {
            0 => last,
            1 => results.remove(0),
            _ => self
                .answer(&returned)
                .unwrap_or_else(|| Term::unknown("results", results)),
        }
    }

    fn pass(&mut self, parameters: &[Term], arguments: &[Term]) {
        self.spend(parameters.len() * arguments.len() / 4);
        let mut positional = arguments
            .iter()
            .filter(|argument| argument.kind != Kind::Named)
            .cloned();
        for parameter in parameters {
            let given = match parameter.kind {
                Kind::Spread if &*parameter.text == "**" => {
                    let is_extra = |named: &&Term| {
                        named.kind == Kind::Named
                            && !parameters
                                .iter()
                                .any(|parameter| parameter.text == named.text)
                    };
                    let as_pair = |named: &Term| {
                        Term::new(
                            Kind::Pair,
                            "",
                            vec![Term::string(&named.text), named.kid(0).clone()],
                        )
                    };
                    Some(Term::new(
                        Kind::Record,
                        "",
                        arguments.iter().filter(is_extra).map(as_pair).collect(),
                    ))
                }
                Kind::Spread => Some(Term::list(positional.by_ref().collect())),
                _ => keyword(arguments, &parameter.text)
                    .cloned()
                    .or_else(|| positional.next()),
            };
            let value = match given {
                _ if parameter.kid(0).is(Kind::Name, CONTEXT) => parameter.kid(0).clone(),
                Some(given) => given,
                // `must(open())` is given both of the call's results.
                None if self.language == Language::Go && parameter.text.starts_with("err") => {
                    arguments
                        .first()
                        .map_or_else(Term::nil, |it| it.member("err"))
                }
                None if parameter.kind == Kind::Named => self.eval(parameter.kid(0)),
                None => Term::leaf(Kind::Nil, "undefined"),
            };
            match parameter.kind {
                Kind::Name | Kind::Named => self.define(&parameter.text, value),
                _ => self.bind(parameter, value, true),
            }
        }
    }

    /// Runs a function without knowing its arguments. They come from `caller`, if it exists.
    pub(super) fn invoke_blind(&mut self, closure: &Term, caller: &Term) -> Term {
        let is_promise = caller.kind == Kind::Unknown && matches!(&*caller.text, "then" | "catch");
        let argument = |(index, parameter): (usize, &Term)| match &*parameter.text {
            "t" | "done" if self.is_script() => Term::name(CONTEXT),
            "self" if self.language == Language::Python => self.instance(closure.line as usize),
            name if name.starts_with("err") && is_promise => caller.kid(0).member("err"),
            name if name.starts_with("err") && caller.exists() => caller.member("err"),
            _ if is_promise && index == 0 && &*caller.text == "then" => caller.kid(0).clone(),
            _ if is_promise && index == 0 => caller.kid(0).member("err"),
            _ => Term::unknown("argument", vec![caller.clone(), Term::number(index as f64)]),
        };
        let arguments: Vec<_> = closure
            .kid(0)
            .kid(0)
            .kids
            .iter()
            .enumerate()
            .map(argument)
            .collect();
        self.invoke(closure, &arguments, "")
    }

    /// Runs a function that code out of sight may call at any time, or never.
    pub(super) fn callback(&mut self, closure: &Term, caller: &Term) -> Term {
        let floor = std::mem::replace(&mut self.run.floor, self.run.reach.guards.len());
        let (flow, failed, site) = (self.run.flow, self.run.failed, self.run.site);
        self.run.history = hash_of((self.run.history, caller.hash));
        self.run.epoch += 1;
        self.run.callbacks += 1;
        self.run.uncertain += 1;
        let value = self.invoke_blind(closure, caller);
        self.run.uncertain -= 1;
        self.run.callbacks -= 1;
        (
            self.run.floor,
            self.run.flow,
            self.run.failed,
            self.run.site,
        ) = (floor, flow, failed, site);
        Term::unknown("function", vec![value])
    }

    /// Replaces the functions in an argument by what they return.
    fn hand_over(&mut self, argument: &Term, caller: &Term, depth: usize) -> Term {
        match argument.kind {
            Kind::Closure => self.callback(argument, caller),
            Kind::List | Kind::Record | Kind::Pair | Kind::Named
                if !argument.constant
                    && depth < 6
                    && argument.parts().any(|part| part.kind == Kind::Closure) =>
            {
                self.spend(argument.kids.len());
                argument.with_kids(
                    argument
                        .kids
                        .iter()
                        .map(|kid| self.hand_over(kid, caller, depth + 1))
                        .collect(),
                )
            }
            _ => argument.clone(),
        }
    }

    pub(super) fn opaque(&mut self, mut call: Call) -> Term {
        if call.callee.kind == Kind::Object {
            if self.always_equal(&call.callee) {
                return fold::wildcard();
            }
            let class = self
                .scopes
                .own(call.callee.line as usize, " class")
                .map(|(_, class)| class.clone());
            if let Some(class) = class.filter(|class| class.kid(0).kids.is_empty()) {
                self.stand_in(
                    &class.text,
                    "*",
                    self.place_in(call.callee.line as usize, class.line),
                );
            }
            call.callee = Term::name(&call.callee.text);
        } else if call.callee.kind == Kind::Module {
            call.callee = Term::name(&call.callee.kid(0).text);
        }
        self.note_mock(&call);
        let is_data = |argument: &&Term| argument.kind != Kind::Closure;
        let caller = match call.name() {
            name @ ("then" | "catch") => Term::unknown(name, vec![call.receiver.clone()]),
            _ => Term::call(
                call.callee.clone(),
                call.arguments.iter().filter(is_data).cloned(),
            ),
        };
        let lenders = call
            .written
            .arguments()
            .iter()
            .chain([call.written.kid(0).kid(0)]);
        for (index, lender) in lenders.enumerate() {
            let is_row = self.run.rows > 0 && index < call.written.arguments().len();
            let lender = if lender.kind == Kind::Named {
                lender.kid(0)
            } else {
                lender
            };
            self.update(lender, |old| {
                (old.is_container() && !old.lent && !(is_row && old.kind == Kind::Record))
                    .then(|| old.lend())
            });
        }
        let own = self.run.checks.len();
        call.arguments = std::mem::take(&mut call.arguments)
            .iter()
            .map(|argument| self.hand_over(argument, &caller, 0))
            .collect();
        self.defer(&call, own);
        // `.catch(done)` fails the test with the error.
        if call.name() == "catch" && call.argument(0).is(Kind::Name, CONTEXT) {
            let error = Claim::unary(&call.receiver.member("err"), Matcher::Truthy);
            self.claim(Claim {
                negated: true,
                ..error
            })
            .incidental = true;
        }
        let term = call.term();
        self.run.written.clear();
        // A handler that gives a value stands in for the promise that failed.
        if call.name() == "catch"
            && self.is_script()
            && term.kid(1).is(Kind::Unknown, "function")
            && term.kid(1).kid(0).constant
            && term.kid(1).kid(0).exists()
        {
            return Term::unknown("either", vec![call.receiver, term.kid(1).kid(0).clone()]);
        }
        if self.run.reach.state != State::Unreachable
            && !call.callee.is_builtin()
            && &*term.root().text != CONTEXT
        {
            self.run.calls.push(term.clone());
        }
        term
    }

    /// Notes which of a call's checks run later, where the test may not be waiting for them.
    fn defer(&mut self, call: &Call, own: usize) {
        let line = call.written.line;
        match call.name() {
            "Thread" | "Timer" if self.language == Language::Python => self.swallow(own, line),
            "catch"
                if self.is_script() && self.run.checks.len() == own && !rethrows(call.written) =>
            {
                self.swallow(call.start, line)
            }
            "allSettled" => self.swallow(call.start, line),
            "all" if self.is_script() => {}
            "Promise" | "block_on" | "run" | "run_until_complete" | "all" => {
                self.checks_from(call.start).iter_mut().for_each(|check| {
                    check.pending &= call.name() == "Promise";
                    check.timing = Timing::Direct;
                });
            }
            "then" | "catch" | "finally" | "setTimeout" | "setImmediate" | "nextTick"
            | "queueMicrotask" | "waitFor"
                if self.is_script() =>
            {
                self.checks_from(own)
                    .iter_mut()
                    .for_each(|check| check.pending = true);
            }
            "spawn" if call.callee.kind == Kind::Name => self
                .checks_from(own)
                .iter_mut()
                .for_each(|check| check.pending = true),
            _ => {}
        }
    }
}

fn rethrows(call: &Term) -> bool {
    let handler = call.kid(1);
    handler.kind != Kind::Function
        || handler.parts().any(|part| {
            part.kind == Kind::Throw
                || matches!(&*part.text, "reject" | "fail" | "exit")
                || (part.kind == Kind::Call
                    && part.last_name() == "done"
                    && !part.arguments().is_empty())
        })
        || handler.kid(1).kid(0).kind == Kind::Name
}
