//! Expressions.

use super::{Flow, Machine, fold};
use crate::{
    model::{CONTEXT, Condition, State, Timing},
    role::Language,
    term::{Kind, Term},
};

const MAX_DEPTH: usize = 1200;
/// A deeper or larger value is known by its hash alone.
const MAX_VALUE_DEPTH: u16 = 100;
const MAX_VALUE_SIZE: u32 = 500_000;

impl Machine<'_> {
    pub(super) fn eval(&mut self, term: &Term) -> Term {
        if self.depth > MAX_DEPTH {
            self.fuel = 0;
        }
        if self.fuel == 0 {
            return Term::absent();
        }
        self.fuel -= 1;
        self.depth += 1;
        let value = self.step(term);
        self.depth -= 1;
        if self.run.enforces && term.is(Kind::Name, "done") && value.is(Kind::Name, CONTEXT) {
            self.may_end();
        }
        match value.depth > MAX_VALUE_DEPTH || value.size > MAX_VALUE_SIZE {
            true => Term::unknown(&value.hash.to_string(), Vec::new()),
            false => value,
        }
    }

    pub(super) fn eval_all(&mut self, terms: &[Term]) -> Vec<Term> {
        let mut values = Vec::with_capacity(terms.len());
        for term in terms {
            match self.eval(term) {
                spread
                    if spread.kind == Kind::Spread
                        && spread.kid(0).is_container()
                        && !spread.kid(0).lent =>
                {
                    self.spend(spread.kid(0).kids.len());
                    let as_keyword = |pair: &Term| {
                        Term::new(Kind::Named, &pair.kid(0).text, vec![pair.kid(1).clone()])
                    };
                    let items = spread.kid(0).kids.iter();
                    values.extend(items.map(|item| {
                        if &*spread.text == "**" {
                            as_keyword(item)
                        } else {
                            item.clone()
                        }
                    }));
                }
                value => values.push(value),
            }
        }
        values
    }

    fn step(&mut self, term: &Term) -> Term {
        match term.kind {
            _ if term.kids.is_empty() && term.constant => term.clone(),
            Kind::Name if &*term.text == "cfg(test)" => Term::boolean(true),
            Kind::Name => self.lookup(&term.text).unwrap_or_else(|| term.clone()),
            Kind::Member => {
                let object = self.eval(term.kid(0));
                self.member(&object, &term.text)
            }
            Kind::Path => self.path(term),
            Kind::Index => {
                let (object, index) = (self.eval(term.kid(0)), self.eval(term.kid(1)));
                self.index(&object, &index)
            }
            Kind::Call => self.call(term, false),
            Kind::Await => self.settled(term.kid(0)),
            Kind::Not => fold::not(&self.eval(term.kid(0))),
            Kind::Binary => self.binary(term),
            Kind::Unary if &*term.text == "&" => {
                self.update(term, |old| {
                    (old.constant || old.is_container()).then(|| fold::shared(old))
                });
                let value = self.eval(term.kid(0));
                if value.is_container() && self.run.rows == 0 && self.in_test {
                    value.lend()
                } else {
                    value
                }
            }
            Kind::Function => self.closure(term),
            Kind::Class => {
                self.definition(term);
                Term::name(&term.text)
            }
            Kind::Namespace => self.namespace(term),
            Kind::Block => self.block(term),
            Kind::Statement => self.statement(term),
            Kind::Let | Kind::Assign => self.assignment(term),
            Kind::If => self.choose(term, &term.kids),
            Kind::For => {
                let iterable = self.eval(term.kid(1));
                self.repeat(&iterable, term.line, |machine, item| {
                    machine.bind(term.kid(0), item, true);
                    machine.eval(term.kid(2))
                })
            }
            Kind::While => self.repeat_while(term),
            Kind::Try => self.attempt(term),
            Kind::With => self.with(term),
            Kind::Throw => self.throw(term),
            Kind::Return => {
                let value = self.settled(term.kid(0));
                if self.run.flow == Flow::Next && self.run.reach.state != State::Unreachable {
                    self.run.returned.push((value, self.branch_condition()));
                }
                self.run.flow = self.run.flow.max(Flow::Return);
                Term::absent()
            }
            Kind::Jump => {
                self.run.flow = if &*term.text == "break" {
                    Flow::Break
                } else {
                    Flow::Continue
                };
                Term::absent()
            }
            Kind::Assert => {
                let condition = self.eval(term.kid(0));
                self.run.site = (term.hash, term.line);
                self.run.statement = Some(term.clone());
                self.assert(&condition);
                Term::absent()
            }
            Kind::Import => self.import(term),
            Kind::Other => self.other(term),
            Kind::Unknown | Kind::Closure | Kind::Object | Kind::Module | Kind::Handler => {
                term.clone()
            }
            _ => {
                let kids = self.eval_all(&term.kids);
                fold::structure(term, kids)
            }
        }
    }

    /// The value of what is awaited or returned, whose checks therefore reach the test.
    fn settled(&mut self, term: &Term) -> Term {
        let start = self.run.checks.len();
        let value = self.eval(term);
        self.checks_from(start)
            .iter_mut()
            .for_each(|check| (check.pending, check.timing) = (false, Timing::Direct));
        value
    }

    fn other(&mut self, term: &Term) -> Term {
        match &*term.text {
            "nonlocal_statement" | "global_statement" => {
                self.scopes.get(self.scopes.current).shares = true
            }
            "delete_statement" if term.kid(0).kind == Kind::Name => {
                self.define(&term.kid(0).text, Term::absent())
            }
            "delete_statement" if term.kid(0).kind == Kind::Member => {
                let class = self.eval(term.kid(0).kid(0));
                if class.kind != Kind::Object || self.in_test {
                    return term.with_kids(self.eval_all(&term.kids));
                }
                self.scopes
                    .set(class.line as usize, &term.kid(0).text, Term::absent())
            }
            "yield" => {
                let value = self.eval(term.kid(0));
                self.run.returned.push((value.clone(), Term::absent()));
                self.run.yielded = Some(self.run.checks.len());
                if let Some((with, scope)) = self.run.managed.take() {
                    self.within(scope, |machine| {
                        machine.bind(with.kid(1), value, true);
                        machine.eval(with.kid(2))
                    });
                }
            }
            "type" => {}
            "type_alias_declaration" | "types" => return term.clone(),
            _ => return term.with_kids(self.eval_all(&term.kids)),
        }
        Term::absent()
    }

    fn binary(&mut self, term: &Term) -> Term {
        let left = self.eval(term.kid(0));
        match (&*term.text, self.truth(&left)) {
            ("matches", _) => {
                let pattern = fold::pattern(term.kid(1));
                self.bind(term.kid(1), left.clone(), true);
                self.fold("matches", left, pattern)
            }
            ("&&", Some(false)) | ("||", Some(true)) => left,
            ("&&" | "||", Some(_)) => self.eval(term.kid(1)),
            (operator @ ("&&" | "||"), None) if self.is_script() => {
                let level = self.run.reach.guards.len();
                let goes_on = if operator == "&&" {
                    left.clone()
                } else {
                    left.negated()
                };
                self.guard(&goes_on, Condition::Branch, Flow::Next, self.run.site);
                let right = self.eval(term.kid(1));
                self.run.reach.guards.truncate(level);
                self.fold(operator, left, right)
            }
            (operator, _) => {
                let right = self.eval(term.kid(1));
                self.fold(operator, left, right)
            }
        }
    }

    pub(super) fn member(&mut self, object: &Term, field: &str) -> Term {
        let known = match object.kind {
            Kind::Module => Some(self.module_member(object, field)),
            Kind::Object => self
                .scopes
                .own(object.line as usize, field)
                .map(|(_, value)| value.clone()),
            Kind::Record
                if object.text.is_empty() && !object.lent && self.language != Language::Python =>
            {
                self.spend(object.kids.len() / 8);
                let is_whole = object.kids.iter().all(|entry| entry.kind == Kind::Pair);
                let is_data = self.language == Language::Go || self.run.rows > 0;
                object
                    .field(field)
                    .cloned()
                    .or_else(|| (is_whole && is_data).then(Term::nil))
            }
            Kind::Unknown if &*object.text == "fields" => object.field(field).cloned(),
            // A harness holds the runner's context.
            Kind::Record
                if self.language == Language::Go
                    && object
                        .kids
                        .iter()
                        .take(32)
                        .any(|it| it.kid(1).is(Kind::Name, CONTEXT)) =>
            {
                object.field(field).cloned()
            }
            Kind::Member if &*object.text == "mock" && field == "calls" => {
                Some(object.kid(0).member(field))
            }
            Kind::Name if matches!(&*object.text, "Deno" | "QUnit") => match field {
                "test" => Some(Term::name(field)),
                "module" => Some(Term::name("describe")),
                "skip" | "todo" | "only" => Some(Term::name("test").member(field)),
                _ => None,
            },
            Kind::Member if &*object.text == "err" && field == "message" => Some(object.clone()),
            Kind::Member if &*object.text == "legacy" && field == "strict" => {
                Some(object.kid(0).clone())
            }
            Kind::Name
                if &*object.text == "test"
                    && self.is_script()
                    && matches!(field, "describe" | "suite" | "it" | "test") =>
            {
                Some(Term::name(field))
            }
            Kind::Name if &*object.text == "vi" && self.is_script() => {
                Some(Term::name("jest").member(field))
            }
            Kind::Name if &*object.text == "mock" && field == "ANY" => Some(fold::wildcard()),
            Kind::List if !object.lent => field
                .parse()
                .ok()
                .and_then(|index: usize| object.kids.get(index).cloned()),
            _ => None,
        };
        let value = known.unwrap_or_else(|| match field {
            "length" => fold::length(object),
            "call_count" | "callCount" => Term::apply("len", &object.member("calls")),
            "called" | "calledOnce" => self
                .condition(&field.to_lowercase(), object, &[], false)
                .unwrap_or_else(Term::absent),
            _ => object.member(field),
        });
        self.run.patches.get(&value.hash).cloned().unwrap_or(value)
    }

    pub(super) fn index(&mut self, object: &Term, index: &Term) -> Term {
        let known = match object.kind {
            _ if object.lent => None,
            // Go's arguments of a generic function.
            Kind::Closure => Some(object),
            Kind::Unknown if &*object.text == "fields" => index
                .text
                .parse()
                .ok()
                .and_then(|index: usize| object.kids.get(index))
                .map(|it| it.kid(1)),
            Kind::List => index
                .text
                .parse()
                .ok()
                .and_then(|index: usize| object.kids.get(index)),
            Kind::Record if index.is_scalar() => {
                self.spend(object.kids.len() / 8);
                object.field(&index.text)
            }
            _ if index.kind == Kind::Text && self.is_script() => {
                return self.member(object, &index.text);
            }
            _ => None,
        };
        known
            .cloned()
            .unwrap_or_else(|| Term::new(Kind::Index, "", vec![object.clone(), index.clone()]))
    }

    /// Modules are left out of a Rust path, so that it is the same however it was imported.
    fn path(&mut self, path: &Term) -> Term {
        let parent = match &*path.kid(0).text {
            "super" | "crate" | "self" => {
                let file = self.files[self.scopes.file(self.scopes.current)].scope;
                return self
                    .scopes
                    .own(file, &path.text)
                    .map_or_else(|| Term::name(&path.text), |(_, value)| value.clone());
            }
            _ => self.eval(path.kid(0)),
        };
        match parent.kind {
            Kind::Name
                if parent.text.starts_with(char::is_lowercase)
                    && !matches!(&*parent.text, "f32" | "f64" | "process") =>
            {
                Term::name(&path.text)
            }
            _ => self.member(&parent, &path.text),
        }
    }
}
