//! Libraries that assert in a chain of calls: assertpy, hamcrest, gomega, quicktest, cypress and assert_cmd.

use super::{Machine, calls::Call, exceptions::error_of, fold, matchers::word};
use crate::{
    role::Language,
    term::{Kind, Term},
};

/// The value that a chain is about, if `link` is part of one that `start` began.
fn subject<'a>(link: &'a Term, start: &str) -> Option<&'a Term> {
    link.is(Kind::Unknown, start).then(|| link.kid(0))
}

impl Machine<'_> {
    pub(super) fn fluent(&mut self, call: &Call) -> Option<Term> {
        let (name, first, count) = (call.name(), call.argument(0), call.arguments.len());
        let that = subject(&call.receiver, "that");
        match (self.language, name, that) {
            (Language::Python, "assert_that", None) if count == 1 && !call.is_statement => {}
            (Language::Go, "Expect" | "Ω" | "Eventually" | "Consistently", None)
                if count > 0
                    && !call.is_statement
                    && !call.arguments.iter().any(|it| it.kind == Kind::Closure) => {}
            (Language::Rust, "assert", None)
                if count == 0 && call.receiver.exists() && !call.is_statement =>
            {
                return Some(Term::unknown("that", vec![call.receiver.clone()]));
            }
            (Language::Python, "assert_that", None) if call.argument(1).kind == Kind::Call => {
                self.satisfies(&first, &call.argument(1), false);
                return Some(Term::absent());
            }
            (Language::Go, "Assert" | "Check", None)
                if matches!(call.argument(1).kind, Kind::Name | Kind::Member)
                    && call.receiver.kind == Kind::Call
                    && call.written.kid(2).kind == Kind::Member
                    && count < 4
                    && !first.is(Kind::Name, crate::model::CONTEXT) =>
            {
                self.is(&first, &call.argument(1).text, &call.arguments[2..], false);
                return Some(Term::absent());
            }
            (Language::Python, _, Some(that)) => {
                self.is(that, name, &call.arguments, false);
                return Some(call.receiver.clone());
            }
            (Language::Go, _, Some(that)) => {
                if name.starts_with("To") || name.starts_with("Should") || name == "NotTo" {
                    self.satisfies(that, &first, name.contains("Not"));
                }
                return Some(call.receiver.clone());
            }
            (Language::Rust, _, Some(that)) => {
                self.outcome(that, name, &first)?;
                return Some(call.receiver.clone());
            }
            (_, "should" | "and", None)
                if call.receiver.root().is(Kind::Name, "cy") && first.kind == Kind::Text =>
            {
                let (modifiers, last) = first.text.rsplit_once('.').unwrap_or(("", &first.text));
                self.is(
                    &call.receiver,
                    last,
                    &call.arguments[1..],
                    modifiers.contains("not"),
                );
                return Some(call.receiver.clone());
            }
            _ => return None,
        }
        Some(Term::unknown("that", vec![first]))
    }

    /// A matcher that is a value: `Equal(2)`, `Not(BeNil())`, `is_(equal_to(2))`.
    fn satisfies(&mut self, subject: &Term, matcher: &Term, negated: bool) {
        match matcher.last_name() {
            name @ ("Not" | "not_" | "is_not" | "is_") if matcher.kid(1).kind == Kind::Call => {
                self.satisfies(subject, matcher.kid(1), negated != (name != "is_"))
            }
            name @ ("HaveOccurred" | "Succeed") => {
                let error = if subject.kind == Kind::Call {
                    error_of(subject)
                } else {
                    subject.clone()
                };
                self.is(&error, "error", &[], negated != (name == "Succeed"))
            }
            name => self.is(subject, name, matcher.arguments(), negated),
        }
    }

    fn is(&mut self, subject: &Term, name: &str, arguments: &[Term], negated: bool) {
        let (word, is_negative) = word(name);
        let negated = negated != is_negative;
        match self.condition(&word, subject, arguments, false) {
            Some(condition) => self.assert(&if negated {
                fold::not(&condition)
            } else {
                condition
            }),
            None => self.unknown_matcher(&word, subject, arguments, negated),
        }
    }

    /// What assert_cmd says of a program's run.
    fn outcome(&mut self, run: &Term, name: &str, expected: &Term) -> Option<()> {
        let part = run.member(name);
        match (name, expected.last_name()) {
            ("success" | "failure", _) => {
                self.is(&run.member("code"), "zero", &[], name == "failure")
            }
            (
                "code" | "stdout" | "stderr",
                "contains" | "is_empty" | "is_match" | "starts_with" | "ends_with" | "eq" | "not",
            ) if expected.kind == Kind::Call => {
                let negated = expected.last_name() == "not";
                self.satisfies(
                    &part,
                    if negated {
                        expected.kid(0).kid(0)
                    } else {
                        expected
                    },
                    negated,
                )
            }
            ("code" | "stdout" | "stderr" | "stdout_eq" | "stderr_eq", _) => {
                self.is(&part, "equal", std::slice::from_ref(expected), false)
            }
            _ => return None,
        }
        Some(())
    }
}
