//! Variables.

use std::collections::HashMap;

use super::{Machine, has_mark};
use crate::{
    role::Language,
    term::{Kind, Term},
};

const MAX_BASES: usize = 32;

#[derive(Default)]
pub struct Scope {
    parent: Option<usize>,
    file: usize,
    pub variables: HashMap<Box<str>, Term>,
    /// Where else its names come from: base classes, and modules imported whole.
    pub bases: Vec<usize>,
    /// A class's names are not visible inside its methods.
    pub is_class: bool,
    /// Python's `nonlocal` or `global` was declared in it.
    pub shares: bool,
}

#[derive(Default)]
pub struct Scopes {
    all: Vec<Scope>,
    pub current: usize,
    /// Earlier values, for rolling back.
    journal: Vec<(usize, Box<str>, Option<Term>)>,
    /// Changes to scopes from this one on need no rolling back.
    frozen: usize,
}

pub struct Mark(usize, usize);

impl Scopes {
    pub fn create(&mut self, parent: Option<usize>, file: usize) -> usize {
        self.all.push(Scope {
            parent,
            file,
            ..Scope::default()
        });
        self.all.len() - 1
    }

    pub fn child(&mut self, parent: usize) -> usize {
        self.create(Some(parent), self.file(parent))
    }

    pub fn get(&mut self, scope: usize) -> &mut Scope {
        &mut self.all[scope]
    }

    pub fn parent(&self, scope: usize) -> Option<usize> {
        self.all[scope].parent
    }

    pub fn file(&self, scope: usize) -> usize {
        self.all[scope].file
    }

    pub fn set(&mut self, scope: usize, name: &str, value: Term) {
        let old = self.all[scope].variables.insert(name.into(), value);
        if scope < self.frozen {
            self.journal.push((scope, name.into(), old));
        }
    }

    pub fn mark(&mut self) -> Mark {
        Mark(
            self.journal.len(),
            std::mem::replace(&mut self.frozen, self.all.len()),
        )
    }

    pub fn roll_back(&mut self, Mark(length, frozen): Mark) {
        for (scope, name, old) in self.journal.drain(length..).rev() {
            match old {
                Some(old) => self.all[scope].variables.insert(name, old),
                None => self.all[scope].variables.remove(&name),
            };
        }
        self.frozen = frozen;
    }

    /// A scope and its bases, nearest first.
    pub fn lineage(&self, scope: usize) -> Vec<usize> {
        let mut lineage = vec![scope];
        for index in 0..MAX_BASES {
            let Some(&next) = lineage.get(index) else {
                break;
            };
            lineage.extend(self.all[next].bases.iter().take(MAX_BASES));
        }
        lineage
    }

    /// A name of the scope itself or of its bases.
    pub fn own(&self, scope: usize, name: &str) -> Option<(usize, &Term)> {
        let find = |scope: usize| Some((scope, self.all[scope].variables.get(name)?));
        match self.all[scope].bases.is_empty() {
            true => find(scope),
            false => self.lineage(scope).into_iter().find_map(find),
        }
    }

    pub fn find(&self, name: &str) -> Option<(usize, &Term)> {
        let chain = std::iter::successors(Some(self.current), |scope| self.all[*scope].parent);
        let is_visible = |scope: &usize| {
            *scope == self.current || !self.all[*scope].is_class || name.starts_with('.')
        };
        chain
            .filter(is_visible)
            .find_map(|scope| self.own(scope, name))
    }
}

impl Machine<'_> {
    pub(super) fn within<T>(&mut self, scope: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scopes.current, scope);
        let result = body(self);
        self.scopes.current = outer;
        result
    }

    /// Python has no block scopes.
    pub(super) fn in_block<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        if self.language == Language::Python {
            return body(self);
        }
        let scope = self.scopes.child(self.scopes.current);
        self.within(scope, body)
    }

    pub(super) fn lookup(&mut self, name: &str) -> Option<Term> {
        let value = match self.scopes.find(name) {
            Some((_, value)) => value.clone(),
            None if self.language == Language::Go => self.package_member(None, name)?,
            None => return None,
        };
        if value.kind == Kind::Closure {
            self.run.unused.retain(|unused| *unused != value);
        }
        Some(value)
    }

    pub(super) fn closure(&self, function: &Term) -> Term {
        Term::at(
            self.scopes.current as u32,
            Kind::Closure,
            "",
            vec![function.clone()],
        )
    }

    pub(super) fn define(&mut self, name: &str, value: Term) {
        self.scopes.set(self.scopes.current, name, value);
    }

    /// Binds the names in `pattern`. A declaration makes new variables; an assignment finds old ones.
    pub(super) fn bind(&mut self, pattern: &Term, value: Term, declares: bool) {
        self.spend(1);
        match pattern.kind {
            Kind::Name if &*pattern.text == "_" => {}
            Kind::Name | Kind::Named => {
                let is_error = pattern.text.starts_with("err") || pattern.text.ends_with("Err");
                let value = match value.kind {
                    Kind::Call if is_error && self.language == Language::Go => value.member("err"),
                    Kind::Nil if pattern.kind == Kind::Named => self.eval(pattern.kid(0)),
                    _ => value,
                };
                if declares {
                    self.define(&pattern.text, value)
                } else {
                    self.assign(&pattern.text, value)
                }
            }
            Kind::List => {
                for (index, part) in pattern.kids.iter().enumerate() {
                    let is_result =
                        index == 0 || part.text.starts_with("err") || part.text.ends_with("Err");
                    let item = match value.kind {
                        Kind::List if part.kind == Kind::Spread => {
                            Term::list(value.kids.get(index..).unwrap_or_default().to_vec())
                        }
                        // A Go call is the same call whether or not it also returns an error.
                        Kind::Call if self.language == Language::Go && is_result => value.clone(),
                        _ => self.index(&value, &Term::number(index as f64)),
                    };
                    self.bind(part, item, declares);
                }
            }
            Kind::Record => {
                for pair in pattern.kids.iter().filter(|pair| pair.kind == Kind::Pair) {
                    let field = self.member(&value, &pair.kid(0).text);
                    self.bind(pair.kid(1), field, declares);
                }
            }
            Kind::Spread => self.bind(pattern.kid(0), value, declares),
            Kind::Call if pattern.last_name() == "Err" => {
                self.bind(pattern.kid(1), value.member("err"), declares)
            }
            Kind::Call => pattern
                .arguments()
                .iter()
                .for_each(|part| self.bind(part, value.clone(), declares)),
            Kind::Member | Kind::Index => self.store(pattern, value),
            _ => {}
        }
    }

    fn assign(&mut self, name: &str, value: Term) {
        let current = self.scopes.current;
        let is_local = self.language == Language::Python && !self.scopes.get(current).shares;
        let found = self
            .scopes
            .find(name)
            .filter(|(scope, _)| !is_local || *scope == current);
        let Some((scope, old)) = found.map(|(scope, old)| (scope, old.clone())) else {
            return self.define(name, value);
        };
        let value = match old.kind {
            // A callback may set it again at any time.
            _ if old.is(Kind::Unknown, "changed") && value.constant => old,
            _ if self.run.callbacks > 0 && scope != current && value.constant => {
                Term::unknown("changed", vec![old])
            }
            Kind::Module if self.run.uncertain > 0 => old,
            _ if self.run.uncertain > 0 && value.constant && old != value => {
                Term::unknown("either", vec![old, value])
            }
            _ => value,
        };
        self.scopes.set(scope, name, value);
    }

    /// Replaces the value of the variable that `expression` is, or is part of.
    pub(super) fn update(&mut self, expression: &Term, change: impl FnOnce(&Term) -> Option<Term>) {
        let root = if expression.is(Kind::Unary, "&") {
            expression.kid(0)
        } else {
            expression
        };
        if root.kind == Kind::Name
            && let Some((scope, old)) = self.scopes.find(&root.text)
            && let Some(new) = change(old)
        {
            self.scopes.set(scope, &root.text, new);
        }
    }

    /// A named function or class.
    pub(super) fn definition(&mut self, definition: &Term) {
        if definition.kind == Kind::Class {
            return self.class(definition);
        }
        let (name, closure) = (&*definition.text, self.closure(definition));
        let is_source = self.language == Language::Rust
            && !has_mark(definition, "macro")
            && !has_mark(definition, "in tests");
        if is_source {
            return;
        }
        let is_method =
            has_mark(definition, "method") || self.scopes.get(self.scopes.current).is_class;
        if is_method
            && (super::assertions::sounds_like_check(name) || self.language == Language::Go)
        {
            let file = self.files[self.scopes.file(self.scopes.current)].scope;
            let takes_context = definition
                .kid(0)
                .kids
                .iter()
                .any(|parameter| parameter.kind == Kind::Named);
            if takes_context || super::assertions::sounds_like_check(name) {
                self.scopes.set(file, &format!(".{name}"), closure.clone());
            }
        }
        if is_method {
            let class = self
                .scopes
                .own(self.scopes.current, " class")
                .map(|(_, class)| class);
            let owner = class
                .map_or("", |class| {
                    if class.text.is_empty() {
                        class.kid(3).last_name()
                    } else {
                        &class.text
                    }
                })
                .to_owned();
            self.note_method(&owner, &closure);
        }
        if !has_mark(definition, "method") {
            self.define(name, closure.clone());
        }
        let is_registered = definition
            .kid(2)
            .kids
            .iter()
            .any(|mark| !matches!(mark.last_name(), "async" | "wraps" | "in tests" | "macro"));
        match self.in_test {
            true if is_method || is_registered => drop(self.callback(&closure, &Term::absent())),
            true => self
                .run
                .unused
                .extend((self.run.unused.len() < 64).then_some(closure)),
            false => {}
        }
    }

    /// Notes a function of the file being judged, which may turn out to be a test.
    pub(super) fn register(&mut self, name: &str, closure: Term) {
        if !self.in_test && self.scopes.file(self.scopes.current) == 0 {
            self.functions.push(self.declare(name, closure));
        }
    }

    fn class(&mut self, class: &Term) {
        let bases: Vec<_> = class
            .kid(0)
            .kids
            .iter()
            .map(|base| self.eval(base))
            .collect();
        let scope = self.scopes.child(self.scopes.current);
        self.scopes.get(scope).is_class = true;
        self.scopes.get(scope).bases = bases
            .iter()
            .filter(|base| base.kind == Kind::Object)
            .map(|base| base.line as usize)
            .collect();
        let object = Term::at(scope as u32, Kind::Object, &class.text, Vec::new());
        self.scopes.set(scope, " class", class.clone());
        self.scopes.set(scope, " bases", Term::list(bases));
        self.in_group(&class.text, |machine| {
            machine.within(scope, |machine| drop(machine.statements(class.kid(1))))
        });
        self.define(&class.text, object.clone());
        if !self.in_test && self.scopes.file(scope) == 0 && self.language == Language::Python {
            self.cases.push(self.declare(&class.text, object));
        }
    }
}
