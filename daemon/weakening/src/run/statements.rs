//! Blocks, assignments and expressions whose value is dropped.

use super::{Flow, Machine, fold, has_mark};
use crate::{
    model::State,
    role::Language,
    term::{Kind, Term, hash_of},
};

impl Machine<'_> {
    pub(super) fn statement(&mut self, statement: &Term) -> Term {
        let (expression, start) = (statement.kid(0), self.run.checks.len());
        let value = match expression.kind {
            Kind::Call => self.call(expression, true),
            _ => self.eval(expression),
        };
        if value.kind == Kind::Member && self.is_script() {
            self.run.site = (statement.hash, statement.line);
            self.expectation(&value, None);
        }
        if statement.text.is_empty() {
            self.note_step(&value);
        }
        let is_lost = match &*statement.text {
            "go" => !expression
                .walk()
                .take(2000)
                .any(|part| matches!(&*part.text, "Done" | "close" | "send_statement")),
            "defer" => {
                self.recovers(expression, start);
                false
            }
            _ => false,
        };
        let (place, waits) = (
            self.place(statement.line),
            self.run.waits || self.run.planned || expression.last_name() == "push",
        );
        for check in self.checks_from(start) {
            if (is_lost || (check.pending && !waits)) && check.counts() {
                (check.state, check.blame) = (State::Swallowed, Some(place.clone()));
            }
        }
        let is_logging = matches!(
            value.last_name(),
            "print" | "log" | "Log" | "Logf" | "println!" | "Println" | "Helper"
        );
        if matches!(value.kind, Kind::Call | Kind::Other) && !is_logging {
            self.run.epoch += 1;
            self.run.history = hash_of((self.run.history, value.hash));
        }
        Term::absent()
    }

    /// Notes a value whose exception would fail the test.
    fn note_step(&mut self, value: &Term) {
        let reach = &self.run.reach;
        if self.in_test
            && reach.state == State::Live
            && reach.guards.is_empty()
            && self.run.uncertain + self.run.callbacks == 0
        {
            self.run.steps.push(value.hash);
        }
    }

    pub(super) fn assignment(&mut self, term: &Term) -> Term {
        let (pattern, start) = (term.kid(0), self.run.checks.len());
        let mut value = match term.kid(1) {
            value if value.exists() => self.eval(value),
            _ if term.kind == Kind::Assign => return Term::absent(),
            _ => Term::unknown("unset", Vec::new()),
        };
        if &*term.text == "mut" && value.constant && value.kind != Kind::Number {
            value = fold::shared(&value);
        }
        if pattern.is(Kind::Name, "_") {
            self.discard(start, term.line);
        }
        if !value.constant && !value.is_container() {
            self.run.history = hash_of((self.run.history, value.hash));
            self.note_step(&value);
            self.run.kept.entry(value.hash).or_insert(self.run.epoch);
        }
        if pattern.kind == Kind::Name {
            self.note_double(&pattern.text, "*", &value, term.line);
            if value.kind == Kind::Closure
                && self.in_test
                && term.kind == Kind::Let
                && self.run.unused.len() < 64
            {
                self.run.unused.push(value.clone());
            } else if value.kind == Kind::Closure && self.stack.is_empty() {
                self.register(&pattern.text, value.clone());
            }
        }
        self.run.site.1 = term.line;
        self.bind(pattern, value.clone(), term.kind == Kind::Let);
        value
    }

    /// `object.field = value` or `object[key] = value`
    pub(super) fn store(&mut self, target: &Term, value: Term) {
        let object = self.eval(target.kid(0));
        if object.kind == Kind::Object && target.kind == Kind::Member {
            return self.scopes.set(object.line as usize, &target.text, value);
        }
        if object.kind == Kind::Closure && &*target.text == "__test__" {
            return self.update(target.kid(0), |_| Some(Term::absent()));
        }
        if target.kid(0).is(Kind::Name, "exports") || target.kid(0).is(Kind::Member, "exports") {
            return self.define(&target.text, value);
        }
        if target.is(Kind::Member, "exports") {
            value
                .kids
                .iter()
                .filter(|pair| pair.kind == Kind::Pair)
                .for_each(|pair| self.define(&pair.kid(0).text, pair.kid(1).clone()));
            return self.define("default", value);
        }
        if target.kind == Kind::Member && self.share(&object, &target.text, &value) {
            return;
        }
        if object.is(Kind::Member, "modules") && object.kid(0).is(Kind::Name, "sys") {
            return self.stand_in(&target.kid(1).text, "module", self.place(self.run.site.1));
        }
        // A row is given the result as the value to expect.
        if self.run.rows > 0
            && object.is(Kind::Record, "")
            && !value.constant
            && object.field(&target.text).is_some_and(|it| it.constant)
        {
            let pair = Term::new(Kind::Pair, "", vec![Term::string(&target.text), value]);
            let entries = object
                .kids
                .iter()
                .filter(|it| it.kid(0) != pair.kid(0))
                .chain([&pair])
                .cloned()
                .collect();
            return self.update(target.kid(0), |_| Some(object.with_kids(entries)));
        }
        let slot = match target.kind {
            Kind::Member => self.member(&object, &target.text),
            _ => Term::new(
                Kind::Index,
                "",
                vec![object.clone(), self.eval(target.kid(1))],
            ),
        };
        self.note_step(&object);
        self.run.history = hash_of((self.run.history, slot.hash, value.hash));
        self.run.epoch += 1;
        self.update(target.root(), |old| old.is_container().then(|| old.lend()));
        if target.kind == Kind::Member {
            self.patch(&object, &slot, &value);
        }
        if self.run.written.len() < 16 {
            self.run.written.push((slot, value));
        }
    }

    /// Runs a block's statements in the present scope. Its value is the last one's.
    pub(super) fn statements(&mut self, block: &Term) -> Term {
        let is_definition =
            |statement: &Term| statement.kind == Kind::Function && !statement.text.is_empty();
        let hoists = self.language != Language::Python;
        let is_early = |statement: &Term| match statement.kind {
            Kind::Let => &*statement.text == "item",
            _ => hoists && is_definition(statement),
        };
        for statement in block.kids.iter().filter(|statement| is_early(statement)) {
            if statement.kind == Kind::Let {
                drop(self.eval(statement))
            } else {
                self.definition(statement)
            }
        }
        let mut value = Term::absent();
        let mut exit = None;
        for (index, statement) in block.kids.iter().enumerate() {
            if self.run.flow != Flow::Next {
                let last = &block.kids[index.saturating_sub(1)];
                // A row that takes another way through the loop leaves nothing dead behind it.
                if self.run.flow != Flow::Skip && self.run.rows > 0 && last.kind == Kind::If {
                    break;
                }
                let flow = std::mem::take(&mut self.run.flow);
                exit.get_or_insert((
                    flow,
                    self.run.reach.state,
                    self.run.reach.blame.clone(),
                    self.run.returned.len(),
                ));
                self.disable(
                    if flow == Flow::Skip {
                        State::Skipped
                    } else {
                        State::Unreachable
                    },
                    last.line,
                );
            }
            if is_definition(statement) {
                if !hoists {
                    self.definition(statement);
                }
                if self.language != Language::Rust || has_mark(statement, "in tests") {
                    let name = statement
                        .text
                        .starts_with('$')
                        .then(|| self.macro_variable(&statement.text))
                        .flatten();
                    self.register(
                        name.as_ref().map_or(&statement.text, |name| &name.text),
                        self.closure(statement),
                    );
                }
            } else if !is_early(statement) {
                value = self.eval(statement);
            }
        }
        if let Some((flow, state, blame, returned)) = exit {
            (self.run.flow, self.run.reach.state) = (flow, state);
            if flow != Flow::Skip {
                self.run.reach.blame = blame;
            }
            self.run.returned.truncate(returned);
        }
        value
    }

    /// The name that a macro was given for a function that it defines.
    fn macro_variable(&mut self, name: &str) -> Option<Term> {
        let outer = self.scopes.parent(self.scopes.current)?;
        self.within(outer, |machine| machine.lookup(name))
            .filter(|value| value.kind == Kind::Name)
    }

    pub(super) fn block(&mut self, block: &Term) -> Term {
        match &*block.text {
            "flat" => self.statements(block),
            "async" => {
                let start = self.run.checks.len();
                let value =
                    self.in_block(|machine| machine.returning(|machine| machine.statements(block)));
                self.checks_from(start)
                    .iter_mut()
                    .for_each(|check| check.pending = true);
                value
            }
            _ => self.in_block(|machine| machine.statements(block)),
        }
    }
}
