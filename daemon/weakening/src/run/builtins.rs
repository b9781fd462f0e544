//! The parts of the standard libraries that build tables, walk them and compare values.

use super::{Machine, calls::Call, fold, has_mark};
use crate::{
    role::Language,
    term::{Kind, Term, keyword, positional},
};

pub fn approx(expected: Term, relative: Option<Term>, absolute: Option<Term>) -> Term {
    let named =
        |name, value: Option<Term>| value.map(|value| Term::new(Kind::Named, name, vec![value]));
    Term::call(
        Term::name("approx"),
        [
            Some(expected),
            named("rel", relative),
            named("abs", absolute),
        ]
        .into_iter()
        .flatten(),
    )
}

impl Machine<'_> {
    pub(super) fn builtin(&mut self, call: &Call) -> Option<Term> {
        let is_library = matches!(
            call.owner(),
            "Object"
                | "Array"
                | "Math"
                | "math"
                | "reflect"
                | "strings"
                | "bytes"
                | "errors"
                | "cmp"
                | "slices"
                | "maps"
                | "re"
                | "pytest"
                | "np"
                | "numpy"
                | "String"
                | "Vec"
                | "expect"
                | "itertools"
                | "Promise"
                | "torch"
                | "assert"
        );
        match call.callee.kind {
            Kind::Name => self.function(call),
            Kind::Member if is_library && call.callee.kid(0).kind == Kind::Name => {
                self.function(call)
            }
            Kind::Member if call.receiver.exists() => self.method(call),
            _ => None,
        }
    }

    fn function(&mut self, call: &Call) -> Option<Term> {
        let (first, second) = (call.argument(0), call.argument(1));
        let is_python = self.language == Language::Python;
        Some(match (call.owner(), call.name()) {
            ("", "len") => fold::length(&first),
            ("", "enumerate") => self.enumerate(&first),
            ("", "append")
                if fold::items(&first).is_some() && !first.lent && self.run.uncertain == 0 =>
            {
                self.spend(first.kids.len());
                Term::list(
                    first
                        .kids
                        .iter()
                        .chain(&call.arguments[1..])
                        .cloned()
                        .collect(),
                )
            }
            ("", "zip") if positional(&call.arguments, 2).is_none() => self.zip(&first, &second)?,
            ("", "list" | "tuple" | "iter") if is_python && first.kind == Kind::List => first,
            ("", "list" | "dict" | "set") if is_python && !first.exists() => Term::list(Vec::new()),
            ("", "dict") if is_python && call.arguments.iter().all(|it| it.kind == Kind::Named) => {
                let pair = |it: &Term| {
                    Term::new(
                        Kind::Pair,
                        "",
                        vec![Term::string(&it.text), it.kid(0).clone()],
                    )
                };
                Term::new(Kind::Record, "", call.arguments.iter().map(pair).collect())
            }
            ("", "getattr") if second.kind == Kind::Text => {
                let field = self.member(&first, &second.text);
                match call.arguments.get(2) {
                    Some(default) if default.kind != Kind::Nil => {
                        Term::unknown("either", vec![field, default.clone()])
                    }
                    _ => field,
                }
            }
            ("", "Map") if self.is_script() && !self.in_test && first.kind == Kind::List => first,
            ("Object", "freeze") | ("", "AssertUnwindSafe") => first,
            ("Promise", "all") if first.kind == Kind::List && !first.lent => first,
            ("errors", "As") => {
                let error = if first.kind == Kind::Call {
                    first.member("err")
                } else {
                    first
                };
                Term::binary("instanceof", error, second)
            }
            ("assert", "ObjectsAreEqual") => self.fold("==", first, second),
            ("", "isinstance") => Term::binary("instanceof", first, second),
            ("", "all" | "any" | "range" | "abs" | "sorted") => call.term(),
            ("", "str" | "String" | "string")
                if first.is(Kind::Member, "err") || first.kind == Kind::Text =>
            {
                first
            }
            ("String" | "Vec", "from") => first,
            ("Vec", "new") => Term::list(Vec::new()),
            ("Array", "isArray") => Term::binary("instanceof", first, Term::name("Array")),
            ("Object", "entries" | "keys" | "values") | ("", "keys") => {
                self.view(&first, call.name())?
            }
            ("Math" | "math", "abs" | "Abs" | "fabs") => Term::apply("abs", &first),
            ("pytest", "approx") => {
                Term::call(Term::name("approx"), call.arguments.iter().cloned())
            }
            ("pytest", "param") => {
                Term::at(call.written.line, Kind::Call, "", call.term().kids.to_vec())
            }
            ("expect", "anything") => fold::wildcard(),
            ("math" | "np" | "numpy" | "torch", "isclose" | "allclose") => {
                let given = |names: [&str; 2]| {
                    names
                        .iter()
                        .find_map(|name| keyword(&call.arguments, name))
                        .cloned()
                };
                let relative = given(["rel_tol", "rtol"]).unwrap_or_else(|| Term::number(1e-9));
                Term::binary(
                    "==",
                    first,
                    approx(second, Some(relative), given(["abs_tol", "atol"])),
                )
            }
            ("errors", "Is") if first.kind == Kind::Call => {
                self.fold("==", first.member("err"), second)
            }
            ("reflect", "DeepEqual")
            | ("bytes" | "cmp" | "slices" | "maps", "Equal")
            | ("errors", "Is") => self.fold("==", first, second),
            ("strings" | "bytes" | "slices", "Contains") => Term::binary("in", second, first),
            ("strings" | "bytes", "HasPrefix") => Term::binary("starts", first, second),
            ("strings" | "bytes", "HasSuffix") => Term::binary("ends", first, second),
            ("re", "search" | "match" | "fullmatch") => Term::binary("=~", second, first),
            _ => return None,
        })
    }

    fn method(&mut self, call: &Call) -> Option<Term> {
        let (receiver, first) = (call.receiver.clone(), call.argument(0));
        let is_rust = self.language == Language::Rust;
        let is_table = fold::items(&receiver).is_some() && !receiver.lent;
        Some(match (call.name(), call.arguments.len()) {
            ("len", 0) => fold::length(&receiver),
            ("is_empty", 0) => self.fold("==", fold::length(&receiver), Term::number(0.0)),
            ("abs", 0) => Term::apply("abs", &receiver),
            ("Error", 0) if receiver.is(Kind::Member, "err") => receiver,
            ("append" | "push", 1) if self.run.uncertain > 0 => {
                self.gather(call.written.kid(0).kid(0), &receiver)?
            }
            (
                "iter" | "into_iter" | "clone" | "cloned" | "copied" | "to_string" | "to_owned"
                | "into" | "as_str" | "as_ref" | "as_slice" | "as_deref" | "ok" | "to_vec"
                | "collect",
                0,
            ) if is_rust => receiver,
            ("enumerate", 0) => self.enumerate(&receiver),
            ("zip", 1) => self.zip(&receiver, &first)?,
            ("entries", 0) if is_table && !receiver.kids.iter().all(|it| it.kind == Kind::List) => {
                self.enumerate(&receiver)
            }
            // A literal of bytes is read as its text.
            ("encode", 0 | 1)
                if self.language == Language::Python
                    && receiver.kind == Kind::Text
                    && receiver.text.is_ascii()
                    && matches!(&*first.text, "" | "ascii" | "utf8" | "utf-8") =>
            {
                receiver
            }
            ("issubset", 1) => self.fold("<=", receiver, Term::apply("set", &first)),
            ("issuperset", 1) => self.fold("<=", first, receiver),
            ("count", 0) if is_rust => fold::length(&receiver),
            ("contains", 1)
                if receiver.kid(0).is(Kind::Name, "range")
                    && is_rust
                    && receiver.kid(2).exists() =>
            {
                Term::binary(
                    "&&",
                    Term::binary("<=", receiver.kid(1).clone(), first.clone()),
                    Term::binary("<", first, receiver.kid(2).clone()),
                )
            }
            ("hasOwnProperty", 1) if first.kind == Kind::Text => {
                fold::has_field(&receiver, &first.text)
            }
            ("calledWith" | "calledOnceWith", _) => self.condition(
                &call.name().to_lowercase(),
                &receiver,
                &call.arguments,
                false,
            )?,
            ("match", 1) if receiver.is(Kind::Unknown, "fields") => {
                self.assert(&Term::binary("=~", receiver.field("value")?.clone(), first));
                Term::absent()
            }
            ("map", 1) if is_table && first.kind == Kind::Name => {
                self.spend(receiver.kids.len());
                let results: Vec<_> = receiver
                    .kids
                    .iter()
                    .map(|it| Term::call(first.clone(), [it.clone()]))
                    .collect();
                self.run.calls.extend_from_slice(&results);
                Term::list(results)
            }
            ("items" | "keys" | "values", 0) => self.view(&receiver, call.name())?,
            ("contains" | "includes", 1) => Term::binary("in", first, receiver),
            ("startswith" | "startsWith" | "starts_with", 1) => {
                Term::binary("starts", receiver, first)
            }
            ("endswith" | "endsWith" | "ends_with", 1) => Term::binary("ends", receiver, first),
            ("test", 1) if receiver.kind == Kind::Regex => Term::binary("=~", first, receiver),
            ("slice", 1 | 2) if is_table => fold::slice(&receiver, &first, &call.argument(1)),
            ("take", 1) if is_table || first.as_number() == Some(0.0) => {
                fold::slice(&receiver, &Term::absent(), &first)
            }
            ("skip", 1) if is_table => fold::slice(&receiver, &first, &Term::absent()),
            ("concat", 1) if is_table => self.fold("+", receiver, first),
            ("append" | "push", 1) if is_table && self.run.uncertain == 0 => {
                self.spend(receiver.kids.len());
                let longer = Term::list(receiver.kids.iter().cloned().chain([first]).collect());
                self.update(call.written.kid(0).kid(0), |_| Some(longer));
                Term::absent()
            }
            ("clear" | "pop" | "shift" | "splice" | "remove" | "retain" | "truncate", _)
                if receiver.kind == Kind::List =>
            {
                self.update(call.written.kid(0).kid(0), |old| {
                    Some(Term::unknown("changed", vec![old.clone()]))
                });
                return None;
            }
            ("forEach" | "for_each" | "map" | "every" | "all" | "some" | "any" | "filter", 1)
                if first.kind == Kind::Closure =>
            {
                self.traverse(call)?
            }
            _ => return None,
        })
    }

    fn traverse(&mut self, call: &Call) -> Option<Term> {
        let (function, start) = (call.argument(0), self.run.checks.len());
        if call.name() == "filter" {
            let mut kept = Vec::new();
            for item in fold::items(&call.receiver)? {
                let verdict = self.invoke(&function, std::slice::from_ref(item), "");
                kept.extend(self.truth(&verdict)?.then(|| item.clone()));
            }
            return Some(Term::list(kept));
        }
        let mut index = 0.0;
        let is_known = fold::items(&call.receiver).is_some();
        let values = self.repeat(&call.receiver, call.written.line, |machine, item| {
            let position = if is_known {
                Term::number(index)
            } else {
                Term::unknown("key", Vec::new())
            };
            index += 1.0;
            machine.invoke(&function, &[item, position], "")
        });
        let is_lazy = self.language == Language::Rust && call.name() == "map" && call.is_statement;
        if is_lazy || (call.name() == "forEach" && has_mark(function.kid(0), "async")) {
            self.swallow(start, call.written.line);
        }
        if self.is_script() && call.name() == "map" && has_mark(function.kid(0), "async") {
            self.checks_from(start)
                .iter_mut()
                .for_each(|check| check.pending = true);
        }
        Some(match call.name() {
            "every" | "all" => Term::apply("all", &values),
            "some" | "any" => Term::apply("any", &values),
            _ => values,
        })
    }

    fn zip(&mut self, left: &Term, right: &Term) -> Option<Term> {
        let (left, right) = (fold::items(left)?, fold::items(right)?);
        self.spend(left.len());
        let row = |(left, right): (&Term, &Term)| Term::list(vec![left.clone(), right.clone()]);
        Some(Term::list(left.iter().zip(right).map(row).collect()))
    }

    fn enumerate(&mut self, iterable: &Term) -> Term {
        let numbered =
            |(index, item): (usize, Term)| Term::list(vec![Term::number(index as f64), item]);
        let rows = match iterable.kind {
            Kind::Record => {
                return self
                    .view(iterable, "entries")
                    .unwrap_or_else(|| Term::apply("enumerate", iterable));
            }
            Kind::Number => self.rows(&Term::apply("range", iterable)),
            _ => self.rows(iterable),
        };
        rows.map_or_else(
            || Term::apply("enumerate", iterable),
            |rows| Term::list(rows.into_iter().enumerate().map(numbered).collect()),
        )
    }

    /// The keys, values or entries of a literal map.
    fn view(&mut self, record: &Term, which: &str) -> Option<Term> {
        let is_known = record.kind == Kind::Record
            && record.text.is_empty()
            && !(record.lent && record.kids.is_empty());
        let pick = |pair: &Term| match which {
            "keys" => pair.kid(0).clone(),
            "values" => pair.kid(1).clone(),
            _ => Term::list(pair.kids.to_vec()),
        };
        self.spend(record.kids.len());
        is_known.then(|| Term::list(record.kids.iter().map(pick).collect()))
    }
}
