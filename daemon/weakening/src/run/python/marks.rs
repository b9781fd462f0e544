//! The marks that skip a test, and unittest's ways to do the same.

use super::listed;
use crate::{
    discovery,
    model::{Condition, State},
    run::{Flow, Machine, fold, has_mark},
    term::{Kind, Term, keyword, positional},
};

impl Machine<'_> {
    /// The ways in which a unittest class keeps a method from running.
    pub(super) fn python_class(&mut self, class: usize, method: &Term) {
        let is_plain = self.scopes.own(class, " bases").is_some_and(|(_, bases)| {
            bases.kids.len() == 1 && bases.kid(0) == &Term::name("unittest").member("TestCase")
        });
        if is_plain && method.kid(2).kids.len() == 1 && has_mark(method, "async") {
            self.disable(State::Swallowed, method.line);
        }
        for (scope, name, needs) in [
            (class, "run", ["super", "run"]),
            (self.files[0].scope, "load_tests", ["tests", "loader"]),
        ] {
            let Some((_, hook)) = self
                .scopes
                .own(scope, name)
                .filter(|(_, it)| is_plain && it.kind == Kind::Closure)
            else {
                continue;
            };
            let hook = hook.kid(0).clone();
            if !hook.kid(1).walk().take(1000).any(|it| {
                needs.iter().any(|word| it.text.contains(word)) && &*it.text != "unittest"
            }) {
                self.disable(State::Undiscovered, hook.line);
            }
        }
    }

    /// A test's own marks, then its class's and its module's, each with its line.
    pub(super) fn python_marks(
        &mut self,
        function: &Term,
        class: Option<usize>,
    ) -> Vec<(Term, u32)> {
        let mut written: Vec<_> = function
            .kid(0)
            .kid(2)
            .kids
            .iter()
            .map(|mark| (mark.clone(), function.line as usize))
            .collect();
        let mut marks = Vec::new();
        // `test_a = skip(test_a)`
        let rebound = self
            .scopes
            .own(self.files[0].scope, &function.kid(0).text)
            .filter(|(_, it)| it.kind == Kind::Call && class.is_none());
        marks.extend(rebound.map(|(_, it)| (it.kid(0).clone(), function.kid(0).line)));
        for scope in class.into_iter().chain([self.files[0].scope]) {
            let own = |name| self.scopes.own(scope, name).map(|(_, value)| value.clone());
            written.extend(
                own(" class")
                    .iter()
                    .flat_map(|class| class.kid(2).kids.iter().map(|mark| (mark.clone(), scope))),
            );
            let assigned = || {
                let text = self
                    .world
                    .text(self.side, &self.files[0].path)
                    .filter(|_| own("pytestmark").is_some())?;
                Some(
                    text.lines()
                        .take(500)
                        .position(|it| it.starts_with("pytestmark"))? as u32
                        + 1,
                )
            };
            let line = own(" class")
                .map(|class| class.line)
                .or_else(assigned)
                .unwrap_or(function.kid(0).line);
            marks.extend(
                own("pytestmark")
                    .iter()
                    .flat_map(listed)
                    .map(|mark| (mark, line)),
            );
            if own("__test__").as_ref().and_then(fold::truth) == Some(false) {
                self.disable(State::Undiscovered, line);
            }
        }
        let evaluate = |(mark, scope): (Term, usize)| {
            (self.within(scope, |machine| machine.eval(&mark)), mark.line)
        };
        written.into_iter().map(evaluate).chain(marks).collect()
    }

    pub(super) fn python_mark(&mut self, mark: &Term, line: u32) {
        let condition = positional(mark.arguments(), 0).or(keyword(mark.arguments(), "condition"));
        match (mark.last_name(), condition) {
            ("skipif" | "skipIf" | "xfail", Some(condition)) => self.skip_if(condition, line),
            ("skipUnless", Some(condition)) => self.skip_if(&fold::not(condition), line),
            ("skip" | "skipif" | "xfail" | "expectedFailure", _) => {
                self.disable(State::Skipped, line)
            }
            ("flaky" | "retry", _) => self.guard(
                &Term::name("retry"),
                Condition::Caught,
                Flow::Skip,
                (0, line),
            ),
            ("parametrize" | "usefixtures" | "asyncio" | "anyio" | "filterwarnings", _) => {}
            (name, _)
                if mark.root().is(Kind::Name, "pytest")
                    && discovery::deselects(self.world, self.side, &self.files[0].path, name) =>
            {
                self.guard(&Term::name(name), Condition::Skip, Flow::Skip, (0, line));
            }
            _ if mark.is(Kind::Unknown, "either")
                && mark
                    .kids
                    .iter()
                    .any(|mark| matches!(mark.last_name(), "skip" | "xfail")) =>
            {
                self.skip_if(mark, line)
            }
            _ => {}
        }
    }
}
