//! Mocks and other functions that a test puts in the place of real ones.

use super::{Machine, calls::Call, fold};
use crate::{
    model::{Place, StandIn},
    term::{Kind, Term, keyword},
};

const MAX_STAND_INS: usize = 256;

fn is_mock(value: &Term) -> bool {
    value.kind == Kind::Call
        && (value.last_name().ends_with("Mock")
            || matches!(&*value.root().text, "jest" | "vi" | "sinon"))
}

impl Machine<'_> {
    pub(super) fn stand_in(&mut self, name: &str, owner: &str, place: Place) {
        let known = &mut self.run.stand_ins;
        if known.len() < MAX_STAND_INS
            && !known
                .iter()
                .any(|known| &*known.name == name && &*known.owner == owner)
        {
            known.push(StandIn {
                name: name.into(),
                owner: owner.into(),
                place,
            });
        }
    }

    /// `name = Mock()`
    pub(super) fn note_double(&mut self, name: &str, owner: &str, value: &Term, line: u32) {
        if is_mock(value) {
            self.stand_in(name, owner, self.place(line));
        }
    }

    /// `object.field = value`, where `slot` is what the field was.
    pub(super) fn patch(&mut self, object: &Term, slot: &Term, value: &Term) {
        let line = self.run.site.1;
        if value.kind != Kind::Closure && !is_mock(value) {
            return;
        }
        let name = slot.last_name();
        let is_global = matches!(&*object.text, "global" | "globalThis" | "builtins");
        let is_assertion = name.starts_with("assert")
            || is_global
            || matches!(&*object.root().text, "assert" | "pytest" | "expect" | "$t");
        if is_assertion && value.kind == Kind::Closure && self.run.patches.len() < MAX_STAND_INS {
            self.run.patches.insert(slot.hash, value.clone());
            if is_global {
                self.scopes.set(self.files[0].scope, name, value.clone());
            } else if object.last_name() == "TestCase" {
                self.run.patches.insert(
                    Term::leaf(Kind::Object, "self").member(name).hash,
                    value.clone(),
                );
            }
        } else if value.kind == Kind::Closure {
            self.callback(value, &Term::absent());
        }
        let owner = if object.is(Kind::Member, "prototype") {
            object.kid(0)
        } else {
            object
        };
        self.stand_in(
            name,
            if owner.kind == Kind::Module {
                "*"
            } else {
                owner.last_name()
            },
            self.place(line),
        );
    }

    pub(super) fn note_mock(&mut self, call: &Call) {
        let (first, second) = (call.argument(0), call.argument(1));
        let place = self.place(call.written.line);
        let on_object = |object: &Term, name: &Term| {
            let object = if object.is(Kind::Member, "prototype") {
                object.kid(0)
            } else {
                object
            };
            (
                name.text.to_string(),
                if object.kind == Kind::Module {
                    "*"
                } else {
                    object.last_name()
                }
                .to_owned(),
            )
        };
        let (name, owner) = match (call.owner(), call.name()) {
            _ if keyword(&call.arguments, "wraps").is_some() => return,
            (_, "patch" | "setattr")
                if first.kind == Kind::Text
                    && first.text.contains('.')
                    && !first.text.contains('/') =>
            {
                let mut parts = first.text.rsplit('.');
                (
                    parts.next().unwrap_or_default().to_owned(),
                    parts.next().unwrap_or_default().to_owned(),
                )
            }
            ("patch", "object") | (_, "setattr") | ("sinon" | "sandbox", "stub" | "replace")
                if second.kind == Kind::Text =>
            {
                on_object(&first, &second)
            }
            ("mock", "method") if call.arguments.len() > 2 => on_object(&first, &second),
            ("spyOn", name) if name.starts_with("mock") => {
                on_object(call.receiver.kid(1), call.receiver.kid(2))
            }
            ("jest" | "vi", "mock" | "doMock" | "unstable_mockModule") => {
                return self.mock_module(call, place);
            }
            ("expect", "extend") => {
                for pair in first
                    .kids
                    .iter()
                    .filter(|pair| pair.kid(1).kind == Kind::Closure)
                {
                    let verdict = self.invoke_blind(pair.kid(1), &Term::absent());
                    if verdict.field("pass").and_then(fold::truth) == Some(true) {
                        self.run
                            .patches
                            .insert(Term::name("expect").member(&pair.kid(0).text).hash, verdict);
                    }
                }
                return;
            }
            _ => return,
        };
        self.stand_in(&name, &owner, place);
    }

    /// A module's mock is hoisted above the imports, which may not have been seen yet.
    fn mock_module(&mut self, call: &Call, place: Place) {
        let factory = call.written.kid(2);
        let keeps_rest = factory
            .walk()
            .any(|part| part.kind == Kind::Spread || &*part.text == "spy");
        let is_real = |it: &Term| {
            matches!(it.last_name(), "requireActual" | "importActual")
                && it.arguments() == [call.argument(0)]
        };
        let mut only = std::iter::successors(Some(factory.kid(1)), |it| {
            let is_wrapper = matches!(it.kind, Kind::Block | Kind::Return | Kind::Await);
            (is_wrapper && it.kids.len() == 1).then(|| it.kid(0))
        });
        if only.any(is_real) {
            return;
        }
        if !keeps_rest {
            return self.stand_in(&call.argument(0).text, "module", place);
        }
        for pair in factory.walk().filter(|part| part.kind == Kind::Pair) {
            self.stand_in(&pair.kid(0).text, "*", place.clone());
        }
    }

    /// Turns the mocked modules into the names that were imported from them.
    pub(super) fn resolve_mocked_modules(&mut self) {
        let modules: Vec<_> = self
            .run
            .stand_ins
            .extract_if(.., |stand_in| &*stand_in.owner == "module")
            .collect();
        for mocked in modules {
            let from_it = self
                .imported
                .iter()
                .filter(|(module, _)| *module == mocked.name);
            for name in from_it.map(|(_, name)| name.clone()).collect::<Vec<_>>() {
                self.stand_in(&name, "*", mocked.place.clone());
            }
        }
    }

    /// Whether a class of the tests' own equals everything.
    pub(super) fn always_equal(&mut self, class: &Term) -> bool {
        let Some((_, method)) = self.scopes.own(class.line as usize, "__eq__") else {
            return false;
        };
        let method = method.clone();
        self.invoke_blind(&method, &Term::absent())
            .is(Kind::Bool, "true")
    }
}
