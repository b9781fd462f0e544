//! Recognises calls that assert: `assertEqual(a, b)`, `t.is(a, b)`, `expect(a).toBe(b)`.

use super::{Machine, calls::Call, exceptions::error_of, fold, matchers::word};
use crate::{
    model::{CONTEXT, Claim, Matcher},
    role::Language,
    term::{Kind, Term, hash_of, keyword},
};

/// Playwright's matchers retry, so each returns a promise.
const RETRYING: &[&str] = &[
    "visible",
    "hidden",
    "text",
    "containtext",
    "count",
    "url",
    "title",
    "enabled",
    "checked",
];

pub fn sounds_like_check(name: &str) -> bool {
    let name = name.trim_start_matches('_');
    let starts_with = |word: &&str| {
        name.split_at_checked(word.len())
            .is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(word) && !rest.starts_with(char::is_lowercase)
            })
    };
    ["assert", "expect", "check", "verify"]
        .iter()
        .any(starts_with)
        && name != "expect"
}

/// The subject of vitest's `expectTypeOf(x).toEqualTypeOf` or of TSTyche's `expect(x).type.toBe`.
fn typed(callee: &Term) -> Option<Term> {
    let chain = std::iter::successors(Some(callee), |it| {
        (it.kind == Kind::Member).then(|| it.kid(0))
    });
    let start = chain
        .clone()
        .last()
        .filter(|it| it.kind == Kind::Call && *it != callee)?;
    let is_typed = start.kid(0).is(Kind::Name, "expectTypeOf")
        || (start.kid(0).is(Kind::Name, "expect")
            && chain.skip(1).any(|it| it.is(Kind::Member, "type")));
    is_typed.then(|| start.kid(1).clone())
}

impl Machine<'_> {
    pub(super) fn assertion(&mut self, call: &Call) -> Option<Term> {
        let (name, root) = (call.name(), call.callee.root());
        if call.owner() == "console" || name == "ObjectsAreEqual" {
            return None;
        }
        if let Some(value) = self.fluent(call) {
            return Some(value);
        }
        if self.is_script() {
            if name == "expect" && call.callee.kind == Kind::Name
                || call.owner() == "expect" && matches!(name, "soft" | "poll")
            {
                return Some(Term::apply("expect", &call.argument(0)));
            }
            if let Some(subject) = typed(&call.callee) {
                self.custom(name, [&[subject], &call.arguments[..]].concat());
                return Some(call.term());
            }
            if self.expectation(&call.callee, Some(&call.arguments)) {
                return Some(call.term());
            }
            if name == "expect" {
                return Some(self.response(call));
            }
        }
        let has_context = call.argument(0).is(Kind::Name, CONTEXT);
        let arguments = &call.arguments[usize::from(has_context)..];
        let is_library = root.kind == Kind::Name
            && (matches!(&*root.text, "assert" | "require" | CONTEXT)
                || (&*root.text == "is" && self.language == Language::Go)
                || (&*root.text == "check" && self.language == Language::Python))
            && call.callee.parts().all(|part| {
                part.kind != Kind::Call
                    || part.arguments().iter().all(|it| it.is(Kind::Name, CONTEXT))
            });
        let is_named = name.starts_with("assert")
            || name.starts_with("debug_assert")
            || name.starts_with("prop_assert");
        let first = call.argument(0);
        if is_library
            && (first.is(Kind::Record, "T")
                || (first.last_name() == "new" && first.parts().any(|it| &*it.text == "T")))
        {
            // Its failures go to a `testing.T` that no runner reads.
            let start = self.run.checks.len();
            self.classic(call, &arguments[1..]);
            self.swallow(start, call.written.line);
            return Some(call.term());
        }
        if (is_library || is_named) && self.classic(call, arguments) {
            return Some(Term::boolean(true));
        }
        let lower = name.to_lowercase();
        let is_helper = self.language == Language::Go && has_context;
        let says_so = is_helper
            && [
                "assert", "check", "expect", "verify", "test", "equal", "compare", "require",
            ]
            .iter()
            .any(|part| lower.contains(part));
        let is_foreign = is_library
            && (matches!(&*root.text, "assert" | "require") || call.owner() == "assert")
            && !matches!(name, "New" | "require");
        if !(is_named
            || says_so
            || is_foreign
            || (call.is_statement && (is_helper || sounds_like_check(name))))
        {
            return None;
        }
        let start = self.run.checks.len();
        let term = self.opaque(Call {
            callee: call.callee.clone(),
            receiver: call.receiver.clone(),
            arguments: call.arguments.clone(),
            ..*call
        });
        let mut operands = term.arguments()[usize::from(has_context)..].to_vec();
        if call.receiver.exists() && !is_library && call.receiver.kind != Kind::Object {
            operands.insert(0, call.receiver.clone());
        }
        let is_setup = is_helper && !says_so && !is_foreign;
        if self.run.checks.len() == start || !is_setup {
            self.custom(name, operands).incidental = is_setup;
        }
        Some(term)
    }

    /// An assertion that is known only by its name and operands.
    pub(super) fn custom(
        &mut self,
        name: &str,
        mut operands: Vec<Term>,
    ) -> &mut crate::model::Check {
        let first = operands
            .iter()
            .position(|operand| !operand.constant)
            .unwrap_or(0);
        let subject = if operands.is_empty() {
            Term::name(name)
        } else {
            operands.remove(first)
        };
        operands.insert(0, Term::name(name));
        self.claim(Claim::new(&subject, Matcher::Custom, &Term::list(operands)))
    }

    /// An assertion whose operands are all arguments. False if its name means nothing here.
    fn classic(&mut self, call: &Call, arguments: &[Term]) -> bool {
        let name = call.name();
        let is_go = self.language == Language::Go;
        let is_plain = call.callee.kind == Kind::Name || name == "legacy" || name == "strict";
        let (word, negated) = match name.strip_suffix('f').filter(|_| is_go) {
            _ if is_plain && self.is_script() && !name.starts_with("assert") => {
                ("ok".to_owned(), false)
            }
            _ if matches!(
                name,
                "assert" | "assert!" | "debug_assert!" | "prop_assert!" | "assert_" | "Assert"
            ) =>
            {
                ("ok".to_owned(), false)
            }
            Some(plain) => word(plain),
            None => word(name),
        };
        let mut arguments = arguments.to_vec();
        if word.contains("call") && self.language == Language::Python {
            arguments.insert(0, call.receiver.clone());
        }
        let expects_first = matches!(
            &*word,
            "equal"
                | "equalvalues"
                | "exactly"
                | "same"
                | "indelta"
                | "inepsilon"
                | "jsoneq"
                | "regexp"
                | "type"
        );
        if is_go && expects_first && arguments.len() > 1 {
            arguments.swap(0, 1);
        }
        if is_go
            && word.contains("error")
            && arguments.first().is_some_and(|it| it.kind == Kind::Call)
        {
            arguments[0] = error_of(&arguments[0]);
        }
        if word.contains("snapshot") && arguments.len() > 1 && arguments[0].kind == Kind::Text {
            arguments.remove(0);
        }
        let Some((subject, rest)) = arguments.split_first() else {
            return false;
        };
        match &*word {
            "raises" | "raisesregex" | "raisesregexp" | "warns" | "warnsregex" => {
                let (details, rest) = arguments
                    .split_at((1 + usize::from(word.contains("regex"))).min(arguments.len()));
                let Some((function, rest)) = rest
                    .split_first()
                    .filter(|(function, _)| function.kind != Kind::Named)
                else {
                    return false;
                };
                let provoked = self.provoke(function, rest);
                self.raises(&provoked, details);
            }
            "throws" | "throw" | "rejects" | "reject" | "throwsasync" | "panics"
            | "panicswithvalue" | "panicswitherror" => {
                let (function, details) = if is_go {
                    (
                        &arguments[arguments.len().min(if word == "panics" { 1 } else { 2 }) - 1],
                        &arguments[..usize::from(word != "panics")],
                    )
                } else {
                    (subject, &rest[..rest.len().min(1)])
                };
                // Node takes a string there as the failure's message.
                let details: Vec<_> = details
                    .iter()
                    .filter(|detail| is_go || detail.kind != Kind::Text)
                    .cloned()
                    .collect();
                let start = self.throws(function, &details, negated);
                let is_later = word.contains("reject") || word.contains("async");
                self.checks_from(start)
                    .iter_mut()
                    .for_each(|check| check.pending = is_later);
            }
            _ => {
                let is_legacy = call.owner() == "legacy"
                    || (call.owner() == "assert" && call.callee.root().is(Kind::Name, CONTEXT));
                let coerces = is_legacy || word == "closeto";
                // As with `== True`, linters ask for `assertTrue` in the place of this.
                let is_flag = self.language == Language::Python
                    && word == "equal"
                    && rest.first().is_some_and(|it| it.kind == Kind::Bool);
                let subject = &if is_flag {
                    Term::apply("bool", subject)
                } else {
                    subject.clone()
                };
                let Some(condition) = self.condition(&word, subject, rest, coerces) else {
                    return false;
                };
                self.assert(&if negated {
                    fold::not(&condition)
                } else {
                    condition
                });
            }
        }
        true
    }

    /// Gives the index of the first check that it adds.
    fn throws(&mut self, function: &Term, details: &[Term], negated: bool) -> usize {
        if negated {
            let site = self.run.site;
            let call = if function.kind == Kind::Closure {
                self.last_call(|machine| machine.invoke(function, &[], ""))
            } else {
                function.clone()
            };
            self.run.site = site;
            self.claim(Claim {
                negated,
                ..Claim::unary(&call, Matcher::Raises)
            });
            return self.run.checks.len() - 1;
        }
        let call = self.provoke(function, &[]);
        let start = self.run.checks.len();
        self.raises(&call, details);
        start
    }

    /// `expect(subject).….matcher(arguments)`, or chai's `subject.should.….matcher`. False for any other chain.
    pub(super) fn expectation(&mut self, chain: &Term, arguments: Option<&[Term]>) -> bool {
        let mut words = Vec::new();
        let mut link = chain;
        let mut subject = loop {
            match link.kind {
                Kind::Call
                    if link.kid(0).is(Kind::Name, "expect")
                        || link.kid(0).is(Kind::Name, "should") =>
                {
                    break link.kid(1).clone();
                }
                Kind::Member if &*link.text == "should" => break link.kid(0).clone(),
                Kind::Member => words.push(&*link.text),
                Kind::Call if link.kid(0).is(Kind::Name, "len") => {
                    words.push("length");
                    link = link.kid(1);
                    continue;
                }
                Kind::Call if link.kid(0).kind == Kind::Member => {}
                _ => return false,
            }
            link = link.kid(0);
        };
        let is_promise = |word: &&str| matches!(*word, "then" | "catch" | "finally");
        let Some((&name, modifiers)) = words
            .split_first()
            .filter(|_| !words.iter().any(is_promise))
        else {
            return false;
        };
        let is_chai = modifiers
            .iter()
            .any(|word| matches!(*word, "to" | "be" | "have"))
            || link.kind == Kind::Member;
        // Jest's matchers do nothing unless they are called.
        if (arguments.is_none() && !is_chai)
            || self
                .run
                .patches
                .contains_key(&Term::name("expect").member(name).hash)
        {
            return true;
        }
        let arguments = arguments.unwrap_or_default();
        let (word, negated) = word(name);
        let word = if name == "toStrictEqual" {
            "identical"
        } else {
            &word
        };
        let negated = negated != modifiers.contains(&"not");
        let rejects = modifiers.contains(&"rejects");
        let mut start = self.run.checks.len();
        if modifiers.contains(&"length") || modifiers.contains(&"lengthOf") {
            subject = fold::length(&subject);
        }
        if word.starts_with("throw") || word.starts_with("rejected") {
            start = self.throws(&subject, arguments, negated);
        } else {
            if rejects {
                let call = self.provoke(&subject, &[]);
                start = self.run.checks.len();
                self.raises(&call, &[]);
                subject = error_of(&call);
            }
            match self.condition(word, &subject, arguments, is_chai && word == "closeto") {
                Some(condition) => self.assert(&if negated {
                    fold::not(&condition)
                } else {
                    condition
                }),
                None => self.unknown_matcher(word, &subject, arguments, negated),
            }
        }
        let retries = RETRYING.contains(&word)
            && self
                .imported
                .iter()
                .any(|(module, _)| module.contains("playwright"));
        if rejects
            || retries
            || modifiers
                .iter()
                .any(|word| matches!(*word, "resolves" | "eventually"))
        {
            self.checks_from(start)
                .iter_mut()
                .for_each(|check| check.pending = true);
        }
        true
    }

    pub(super) fn unknown_matcher(
        &mut self,
        word: &str,
        subject: &Term,
        arguments: &[Term],
        negated: bool,
    ) {
        if arguments.is_empty() {
            self.claim(Claim {
                negated,
                ..Claim::unary(&subject.member(word), Matcher::Truthy)
            });
        } else {
            let operands = [subject].into_iter().chain(arguments).cloned().collect();
            self.custom(
                &format!("{}{word}", if negated { "not " } else { "" }),
                operands,
            );
        }
    }

    /// Supertest's `request.expect(status, body)` and `request.expect(header, value)`.
    fn response(&mut self, call: &Call) -> Term {
        let request = &call.receiver;
        self.run.site.0 = hash_of(
            call.written
                .arguments()
                .iter()
                .map(|argument| argument.hash)
                .collect::<Vec<_>>(),
        );
        let values: Vec<_> = call
            .arguments
            .iter()
            .filter(|it| it.kind != Kind::Closure && !it.contains(&Term::name(CONTEXT)))
            .collect();
        let fields = match values[..] {
            [status, body] if status.kind == Kind::Number => {
                vec![("status", status), ("body", body)]
            }
            [header, value] => vec![(&*header.text, value)],
            [status] if status.kind == Kind::Number => vec![("status", status)],
            [body] => vec![("body", body)],
            _ => Vec::new(),
        };
        for (field, value) in fields {
            self.assert(&Term::binary(
                if value.kind == Kind::Regex {
                    "=~"
                } else {
                    "=="
                },
                request.member(field),
                value.clone(),
            ));
        }
        for function in call
            .arguments
            .iter()
            .filter(|argument| argument.kind == Kind::Closure)
        {
            self.callback(function, request);
        }
        request.clone()
    }

    /// `pytest.raises(Type, function, arguments…)`
    pub(super) fn raises_inline(&mut self, call: &Call) -> Option<Term> {
        let function = call
            .arguments
            .get(1)
            .filter(|function| function.kind != Kind::Named)?;
        let provoked = self.provoke(function, &call.arguments[2..]);
        let details: Vec<_> = [call.argument(0)]
            .into_iter()
            .chain(keyword(&call.arguments, "match").cloned())
            .collect();
        self.raises(&provoked, &details);
        Some(error_of(&provoked))
    }
}
