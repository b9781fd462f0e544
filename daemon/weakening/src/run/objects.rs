//! The tests' own types: rows of tables, and harnesses with methods that assert.

use super::{Machine, assertions::sounds_like_check, calls::Call, has_mark};
use crate::{
    model::CONTEXT,
    role::Language,
    term::{Kind, Term, keyword, positional},
};

/// How many nodes of a method are searched for an assertion.
const MAX_SEARCHED: usize = 2000;

/// An object of which nothing is known but these fields.
pub fn with_fields<'a>(fields: impl IntoIterator<Item = (&'a str, Term)>) -> Term {
    let pair = |(name, value)| Term::new(Kind::Pair, "", vec![Term::string(name), value]);
    Term::unknown("fields", fields.into_iter().map(pair).collect())
}

fn asserts(function: &Term) -> bool {
    function
        .walk()
        .take(MAX_SEARCHED)
        .any(|part| match part.kind {
            Kind::Assert => true,
            Kind::Call => {
                let (callee, owner) = (part.kid(0), part.kid(0).kid(0));
                sounds_like_check(callee.last_name())
                    || callee.is(Kind::Name, "expect")
                    || matches!(owner.last_name(), "assert" | "require")
                    || (matches!(owner.last_name(), "t" | "tb")
                        && ["Error", "Fa"].iter().any(|it| callee.text.starts_with(it)))
            }
            _ => false,
        })
}

impl Machine<'_> {
    pub(super) fn note_method(&mut self, owner: &str, closure: &Term) {
        let function = closure.kid(0);
        if asserts(function) {
            for owner in [owner, ""] {
                self.methods
                    .insert((owner.into(), function.text.clone()), closure.clone());
            }
        }
    }

    /// The method that asserts, if `receiver` is of one of the tests' own types.
    pub(super) fn own_method(&self, receiver: &Term, name: &str) -> Option<Term> {
        let root = receiver.root();
        let owner = match root.kind {
            Kind::Record
                if root == receiver
                    && matches!(&*root.text, "" | "Self")
                    && !self.is_script()
                    && self.language != Language::Python =>
            {
                ""
            }
            Kind::Name if receiver.kind == Kind::Call => &root.text,
            Kind::Record if root == receiver && !root.text.is_empty() => &root.text,
            _ => return None,
        };
        self.methods.get(&(owner.into(), name.into())).cloned()
    }

    /// An instance of a Python dataclass or named tuple.
    pub(super) fn row(&mut self, call: &Call) -> Option<Term> {
        let declared: Vec<(String, Term)> = match call.callee.kind {
            Kind::Call if call.callee.last_name() == "namedtuple" => {
                let names = call
                    .callee
                    .kid(2)
                    .parts()
                    .flat_map(|it| it.text.split([' ', ',']));
                names
                    .filter(|it| !it.is_empty())
                    .map(|it| (it.to_owned(), Term::absent()))
                    .collect()
            }
            Kind::Object => {
                let (_, class) = self.scopes.own(call.callee.line as usize, " class")?;
                let is_tuple = class
                    .kid(0)
                    .kids
                    .iter()
                    .any(|it| it.last_name() == "NamedTuple");
                let members = &class.kid(1).kids;
                if !(is_tuple || has_mark(class, "dataclass"))
                    || members.iter().any(|it| it.kind == Kind::Function)
                {
                    return None;
                }
                let fields = members.iter().filter(|it| it.kind == Kind::Assign);
                fields
                    .map(|it| (it.kid(0).text.to_string(), it.kid(1).clone()))
                    .collect()
            }
            _ => return None,
        };
        self.spend(declared.len() * call.arguments.len());
        let fields = declared.iter().enumerate().map(|(index, (name, default))| {
            let given = keyword(&call.arguments, name).or(positional(&call.arguments, index));
            (
                name.as_str(),
                given.cloned().unwrap_or_else(|| self.eval(default)),
            )
        });
        Some(with_fields(fields))
    }

    /// Keeps what a hook sets on the object that it shares with its tests. False for other objects.
    pub(super) fn share(&mut self, object: &Term, field: &str, value: &Term) -> bool {
        let is_shared = match self.language {
            Language::Go => object.is(Kind::Name, "require"),
            _ => object.is(Kind::Name, "this") || *object == Term::name(CONTEXT).member("context"),
        } && value.kind != Kind::Closure
            && !value.constant
            && !value.is_container();
        if is_shared && self.run.patches.len() < 256 {
            self.run
                .patches
                .insert(object.member(field).hash, value.clone());
        }
        is_shared
    }
}
