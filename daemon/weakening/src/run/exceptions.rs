//! Code that expects, catches or raises an exception.

use super::{Flow, Machine, has_mark, objects::with_fields};
use crate::{
    model::{Claim, Condition, Matcher, State},
    role::Language,
    term::{Kind, Term, hash_of, keyword},
};

/// Whether catching `types` also catches a failed assertion.
fn catches_assertions(types: &Term) -> bool {
    !types.exists()
        || types.parts().any(|part| {
            matches!(
                part.last_name(),
                "AssertionError" | "Exception" | "BaseException" | "failureException"
            )
        })
}

/// Whether code that is expected to raise sees to it itself.
fn ends_by_throwing(body: &Term) -> bool {
    body.kids.last().is_some_and(|it| it.kind == Kind::Throw)
}

fn is_assertion(statement: &Term) -> bool {
    statement.kind == Kind::Assert
        || (statement.kind == Kind::Statement && statement.kid(0).last_name().starts_with("assert"))
}

/// The exception that `call` raises.
pub fn error_of(call: &Term) -> Term {
    call.member("err")
}

impl Machine<'_> {
    /// Runs `body`, and gives the last call that it makes: the one that is meant to raise.
    pub(super) fn last_call(&mut self, body: impl FnOnce(&mut Self) -> Term) -> Term {
        let calls = self.run.calls.len();
        let value = body(self);
        let last = self.run.calls.get(calls..).and_then(<[_]>::last);
        match last {
            _ if value.exists() && !value.constant => value,
            Some(call) => call.clone(),
            None if self.run.failed || self.run.flow != Flow::Next => Term::nil(),
            None => Term::unknown("code", Vec::new()),
        }
    }

    /// `details` are what the exception must be: types, messages, patterns, records or validators.
    pub(super) fn raises(&mut self, call: &Term, details: &[Term]) {
        let (error, site) = (error_of(call), self.run.site);
        // `new TypeError("no")` and `{ name, message }` each give a type and a message.
        let parts = |detail: &Term| match detail.kind {
            Kind::Call
                if self.is_script()
                    && detail.last_name().ends_with("Error")
                    && detail.arguments().len() == 1 =>
            {
                vec![detail.kid(0).clone(), detail.kid(1).clone()]
            }
            Kind::Record
                if detail
                    .kids
                    .iter()
                    .all(|it| matches!(&*it.kid(0).text, "name" | "message" | "instanceOf")) =>
            {
                let part = |it: &Term| match it.kid(1) {
                    name if &*it.kid(0).text == "name" && name.kind == Kind::Text => {
                        Term::name(&name.text)
                    }
                    other => other.clone(),
                };
                detail.kids.iter().map(part).collect()
            }
            _ => vec![detail.clone()],
        };
        let details: Vec<_> = details.iter().flat_map(parts).collect();
        let is_type = |detail: &&Term| {
            !detail.is_scalar()
                && !matches!(
                    detail.kind,
                    Kind::Record
                        | Kind::Closure
                        | Kind::Named
                        | Kind::Template
                        | Kind::Call
                        | Kind::Binary
                )
        };
        let types = details
            .iter()
            .find(is_type)
            .cloned()
            .unwrap_or_else(Term::absent);
        match call.constant {
            true => self.assert(&Term::boolean(true)),
            false => drop(self.claim(Claim::new(call, Matcher::Raises, &types))),
        }
        for detail in details.iter().filter(|detail| **detail != types) {
            self.run.site = site;
            match detail.kind {
                Kind::Closure => {
                    let verdict = self.invoke(detail, std::slice::from_ref(&error), "");
                    self.run.site = site;
                    if verdict.exists() && !verdict.constant {
                        self.assert(&verdict);
                    }
                }
                Kind::Record => {
                    self.assert(&Term::binary("includes", error.clone(), detail.clone()))
                }
                Kind::Nil | Kind::Named | Kind::Absent => {}
                _ => self.assert(&Term::binary("=~", error.clone(), detail.clone())),
            }
        }
    }

    /// The call that a function given to `throws` makes, whose own assertions count for nothing.
    pub(super) fn provoke(&mut self, function: &Term, arguments: &[Term]) -> Term {
        let (start, site) = (self.run.checks.len(), self.run.site);
        let call = match function.kind {
            Kind::Closure => {
                self.run.callbacks += 1;
                let call = self.last_call(|machine| machine.invoke(function, arguments, ""));
                self.run.callbacks -= 1;
                if ends_by_throwing(function.kid(0).kid(1)) {
                    Term::nil()
                } else {
                    call
                }
            }
            Kind::Call if arguments.is_empty() => function.clone(),
            _ => Term::call(function.clone(), arguments.iter().cloned()),
        };
        self.run.site = site;
        self.swallow(start, site.1);
        call
    }

    pub(super) fn with(&mut self, with: &Term) -> Term {
        let callee = with.kid(0).kid(0);
        let helper = match callee.kind {
            Kind::Name => self.lookup(&callee.text),
            Kind::Member if callee.kid(0).kind == Kind::Name => Some(self.eval(callee)),
            _ => None,
        };
        let is_own = helper.is_some_and(|it| {
            ["contextmanager", "asynccontextmanager"]
                .iter()
                .any(|mark| has_mark(it.kid(0), mark))
        });
        let outer = std::mem::replace(
            &mut self.run.managed,
            is_own.then(|| (with.clone(), self.scopes.current)),
        );
        let entered = self.run.checks.len();
        let manager = self.eval(with.kid(0));
        if std::mem::replace(&mut self.run.managed, outer).is_none() && is_own {
            // `async with` awaits its manager.
            self.checks_from(entered)
                .iter_mut()
                .for_each(|check| check.pending = false);
            return Term::absent();
        }
        let (name, arguments, start) = (
            manager.last_name(),
            manager.arguments(),
            self.run.checks.len(),
        );
        let expects = matches!(name, "raises" | "warns" | "deprecated_call")
            || name.starts_with("assertRaises")
            || name.starts_with("assertWarns");
        // `pytest.warns(None)` only records.
        if expects && manager.kind == Kind::Call && manager.kid(1).kind != Kind::Nil {
            let failed = std::mem::take(&mut self.run.failed);
            let is_warning = name.to_lowercase().contains("warn") || name == "deprecated_call";
            // What is asserted after the call that raises is never reached.
            let statements = &with.kid(2).kids;
            let end = statements
                .iter()
                .rposition(|it| !is_assertion(it))
                .filter(|_| !is_warning && with.kid(2).kind == Kind::Block)
                .map_or(statements.len(), |last| last + 1);
            let body = &with.kid(2).with_kids(statements[..end].to_vec());
            let calls = self.run.calls.len();
            let mut call = self.last_call(|machine| machine.eval(body));
            if self.run.calls.len() == calls && !call.constant {
                // An operator or an attribute raises.
                let last = body.kids.last().map_or(body, |last| last.kid(0));
                call = if matches!(
                    last.kind,
                    Kind::Member | Kind::Index | Kind::Binary | Kind::Unary
                ) {
                    self.eval(last)
                } else {
                    Term::unknown("code", vec![last.clone()])
                };
            }
            if ends_by_throwing(body) {
                call = Term::nil();
            }
            self.dead(with.line, |machine| machine.eval_all(&statements[end..]));
            if !is_warning && catches_assertions(manager.kid(1)) {
                self.swallow(start, with.line);
            }
            if is_warning && call.is(Kind::Unknown, "code") {
                call = Term::unknown("code", Vec::new());
            }
            if self.run.flow == Flow::Return && !is_warning {
                self.run.flow = Flow::Next;
            }
            self.run.failed = failed;
            self.run.site = (with.kid(0).hash, with.line);
            let details: Vec<_> = arguments
                .iter()
                .chain(keyword(arguments, "match"))
                .cloned()
                .collect();
            self.raises(&call, &details);
            let info = with_fields(["value", "exception"].map(|field| (field, error_of(&call))));
            self.bind(with.kid(1), info, true);
            return Term::absent();
        }
        let is_plain = matches!(name, "nullcontext" | "does_not_raise");
        self.bind(
            with.kid(1),
            if is_plain { manager.kid(1) } else { &manager }.clone(),
            true,
        );
        self.run.history = hash_of((self.run.history, manager.hash));
        if name == "subTest" {
            self.isolated(|machine| drop(machine.eval(with.kid(2))));
            return Term::absent();
        }
        self.eval(with.kid(2));
        if name == "suppress" {
            match arguments.iter().any(catches_assertions) {
                true => self.swallow(start, with.line),
                false => self.excuse(start, &manager, with.line),
            }
        }
        Term::absent()
    }

    pub(super) fn attempt(&mut self, attempt: &Term) -> Term {
        let (start, failed) = (self.run.checks.len(), std::mem::take(&mut self.run.failed));
        let steps = self.run.steps.len();
        let call = self.last_call(|machine| {
            machine.eval(attempt.kid(0));
            Term::absent()
        });
        self.run.steps.truncate(steps);
        let tried = self.run.checks.len();
        if self.run.flow == Flow::Next {
            self.eval(attempt.kid(1));
        }
        let must_raise = std::mem::take(&mut self.run.failed);
        for check in self
            .checks_from(start)
            .iter_mut()
            .filter(|check| check.claim.subject.is(Kind::Unknown, "reached"))
        {
            check.incidental = true;
        }
        let mut flow = if must_raise {
            Flow::Next
        } else {
            self.run.flow
        };
        for handler in attempt.kids.iter().skip(3) {
            self.run.flow = Flow::Next;
            let types = self.eval(handler.kid(0));
            let raised = Term::unknown("raised", vec![call.clone(), types.clone()]);
            let (level, site) = (
                self.run.reach.guards.len(),
                (handler.kid(0).hash, handler.line),
            );
            let own = self.run.checks.len();
            let expects = must_raise || (self.run.planned && tried == start);
            if !expects {
                self.guard(&raised, Condition::Branch, Flow::Next, site);
            }
            self.run.uncertain += 1;
            self.in_block(|machine| {
                machine.bind(handler.kid(1), error_of(&call), true);
                machine.eval(handler.kid(2))
            });
            self.run.uncertain -= 1;
            self.run.reach.guards.truncate(level);
            let passes_on = std::mem::take(&mut self.run.failed) || forwards(handler);
            if expects && !passes_on {
                self.run.site = site;
                self.claim(Claim::new(&call, Matcher::Raises, &types));
            } else if !passes_on {
                let handled = self.run.checks.split_off(if catches_assertions(&types) {
                    tried
                } else {
                    own
                });
                match catches_assertions(&types) {
                    true => self.swallow(start, handler.line),
                    false => self.excuse(start, &raised.negated(), handler.line),
                }
                self.run.checks.extend(handled);
                if self.run.flow != Flow::Next {
                    let sort = if self.run.flow == Flow::Skip {
                        Condition::Skip
                    } else {
                        Condition::Branch
                    };
                    self.guard(&raised.negated(), sort, self.run.flow, site);
                }
            }
            if !passes_on {
                flow = flow.min(self.run.flow);
            }
        }
        self.run.flow = Flow::Next;
        let before_finally = self.run.checks.len();
        self.eval(attempt.kid(2));
        if self.run.flow == Flow::Return {
            let last = self.run.checks.split_off(before_finally);
            self.swallow(start, attempt.kid(2).line);
            self.run.checks.extend(last);
        }
        (self.run.flow, self.run.failed) = (self.run.flow.max(flow), failed);
        Term::absent()
    }

    pub(super) fn throw(&mut self, throw: &Term) -> Term {
        let calls = self.run.calls.len();
        let error = self.eval(throw.kid(0));
        self.run.calls.truncate(calls);
        self.run.site = (throw.hash, throw.line);
        match error.last_name() {
            "SkipTest" | "Skipped" | "SystemExit" => self.skip(),
            // What a callback throws is input for the code under test.
            name if self.run.callbacks > 0 && name != "AssertionError" => {
                self.run.flow = Flow::Return
            }
            _ => {
                self.fail();
                self.run.flow = Flow::Return;
            }
        }
        Term::absent()
    }

    /// A test looks at what Rust's `catch_unwind` gave it.
    pub(super) fn unwound(&mut self, outcome: &Term, must_panic: bool) {
        if must_panic {
            return self.raises(outcome.kid(0), &[]);
        }
        let place = self.place(outcome.line);
        for check in self.checks_from(0) {
            if check.state == State::Swallowed && check.blame.as_ref() == Some(&place) {
                (check.state, check.blame) = (State::Live, None);
            }
        }
    }

    /// A deferred `recover()` that checks nothing lets a Go test pass by panicking.
    pub(super) fn recovers(&mut self, deferred: &Term, start: usize) {
        let recovers = self.language == Language::Go
            && deferred
                .walk()
                .take(200)
                .any(|part| part.is(Kind::Name, "recover"));
        if recovers && self.run.checks.len() == start {
            self.guard(
                &Term::name("recover"),
                Condition::Caught,
                Flow::Return,
                (0, deferred.line),
            );
        }
    }
}

/// Whether a handler gives its exception to something that may fail the test later.
fn forwards(handler: &Term) -> bool {
    let is_forward = |part: &Term| {
        part.kind == Kind::Call
            && matches!(
                part.last_name(),
                "append" | "push" | "reject" | "next" | "callback" | "cb" | "put"
            )
            && part
                .arguments()
                .iter()
                .any(|argument| handler.kid(1).exists() && argument.contains(handler.kid(1)))
    };
    handler.kid(2).parts().any(is_forward)
}
