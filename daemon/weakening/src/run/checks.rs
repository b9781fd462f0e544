//! Recording checks, failures and skips.

use super::{Flow, Machine, claims};
use crate::{
    model::{Check, Claim, Condition, Guard, Matcher, State, Timing},
    role::Language,
    term::{Kind, Term, hash_of},
};

impl Machine<'_> {
    pub(super) fn checks_from(&mut self, start: usize) -> &mut [Check] {
        self.spend(self.run.checks.len().saturating_sub(start) / 4);
        self.run.checks.get_mut(start..).unwrap_or_default()
    }

    /// The test fails unless `condition` holds.
    pub(super) fn assert(&mut self, condition: &Term) {
        if condition.is(Kind::Bool, "false") {
            // `assert 1 + 1 == 3` says as little about the code as `assert 1 + 1 == 2`.
            if self.run.statement.as_ref().is_some_and(compares_literals) {
                return self.assert(&Term::boolean(true));
            }
            let start = self.run.checks.len();
            self.fail();
            // Either the test fails here, or code out of sight has changed what looks constant.
            let is_unexplained = self.run.reach.guards.len() <= self.run.floor;
            self.checks_from(start)
                .iter_mut()
                .for_each(|check| check.incidental &= !is_unexplained);
            return;
        }
        for (claim, alternatives) in claims::of(condition, self.language) {
            if claim.subject.is(Kind::Unknown, "unwound") && claim.matcher == Matcher::Succeeds {
                self.unwound(&claim.subject, claim.negated);
                continue;
            }
            let place = self.place(self.run.site.1);
            let guard = |term| Guard {
                term,
                condition: Condition::Alternative,
                place: place.clone(),
            };
            self.claim(claim)
                .guards
                .extend(alternatives.into_iter().map(guard));
        }
    }

    pub(super) fn claim(&mut self, claim: Claim) -> &mut Check {
        self.spend(20 + self.run.reach.guards.len());
        let state = match self.run.reach.state {
            State::Live if claims::is_vacuous(&claim) => State::Vacuous,
            State::Live if self.is_circular(&claim) => State::Circular,
            state => state,
        };
        let incidental = match claim.matcher {
            Matcher::Succeeds => !claim.negated && self.language == Language::Go,
            Matcher::Raises => {
                claim.negated
                    && !claim.expected.exists()
                    && self.language != Language::Go
                    && !self.is_script()
            }
            _ => false,
        };
        self.run.checks.push(Check {
            key: claim.key(),
            state,
            blame: self.run.reach.blame.clone(),
            guards: self
                .run
                .reach
                .guards
                .iter()
                .map(|held| held.guard.clone())
                .collect(),
            incidental,
            pending: false,
            timing: match self.run.callbacks {
                0 => Timing::Direct,
                _ if self.run.enforces => Timing::Enforced,
                _ if self.run.waits || self.run.planned => Timing::Direct,
                _ => Timing::Loose,
            },
            is_branch: false,
            is_shared: false,
            written: hash_of((self.run.site.0, claim.matcher, claim.negated)),
            history: self.run.history,
            place: self.place(self.run.site.1),
            claim,
        });
        let last = self.run.checks.len() - 1;
        &mut self.run.checks[last]
    }

    fn is_circular(&self, claim: &Claim) -> bool {
        let (subject, expected) = (&claim.subject, &claim.expected);
        if claim.negated || !expected.exists() {
            return false;
        }
        // `before = count(); act(); assert count() == before` compares two moments.
        let has_aged = || {
            self.run
                .kept
                .get(&subject.hash)
                .is_some_and(|epoch| *epoch < self.run.epoch)
        };
        let is_recomputed = || {
            subject.kind != Kind::Call
                || self
                    .run
                    .calls
                    .iter()
                    .rev()
                    .take(200)
                    .filter(|call| *call == subject)
                    .count()
                    != 1
        };
        // Two objects that were made alike need not have stayed alike.
        let is_twin = |made: &Term| {
            self.run
                .kept
                .get(&made.hash)
                .is_some_and(|epoch| *epoch < self.run.epoch)
                && self
                    .run
                    .calls
                    .iter()
                    .rev()
                    .take(200)
                    .filter(|call| *call == made)
                    .count()
                    > 1
        };
        let is_fallback = subject.is(Kind::Unknown, "either")
            || subject.is(Kind::Binary, "||")
            || matches!(subject.last_name(), "unwrap_or" | "get");
        let compared = if claim.matcher == Matcher::Custom {
            expected.kid(1)
        } else {
            expected
        };
        (subject == compared && !(has_aged() && is_recomputed()) && !subject.parts().any(is_twin))
            || (claim.matcher == Matcher::OneOf && expected.kids.contains(subject))
            || (is_fallback
                && subject.kids.len() > 1 + usize::from(subject.last_name() == "get")
                && subject.kids.last() == Some(expected))
            || self
                .run
                .written
                .iter()
                .any(|(slot, value)| slot == subject && value == expected)
    }

    /// The test fails if it gets here, so it checks that the innermost condition is false.
    pub(super) fn fail(&mut self) {
        self.run.failed = true;
        let own = self.run.reach.guards.len() > self.run.floor;
        let is_branch = |held: &mut super::Held| own && held.guard.condition != Condition::Skip;
        match self.run.reach.guards.pop_if(is_branch) {
            Some(held) => {
                self.run.site = (held.written, held.guard.place.line);
                self.run.statement = None;
                let start = self.run.checks.len();
                self.assert(&held.guard.term.negated());
                self.checks_from(start)
                    .iter_mut()
                    .for_each(|check| check.is_branch = true);
                self.run.reach.guards.push(held);
            }
            None => {
                let here = Term::unknown("reached", Vec::new());
                self.claim(Claim {
                    negated: true,
                    ..Claim::unary(&here, Matcher::Truthy)
                })
                .incidental = true;
            }
        }
    }

    /// What the hooks before a test checked is not what the test is about.
    pub(super) fn end_set_up(&mut self) {
        self.checks_from(0)
            .iter_mut()
            .for_each(|check| check.incidental = true);
        if std::mem::take(&mut self.run.flow) == Flow::Skip {
            self.run.reach.state = State::Skipped;
        }
    }

    /// Ends the test without failing it.
    pub(super) fn skip(&mut self) {
        self.run.flow = Flow::Skip;
        if self.run.reach.state == State::Live {
            self.run.reach.blame = Some(self.place(self.run.site.1));
        }
    }

    /// A marker that skips the test if `condition` holds.
    pub(super) fn skip_if(&mut self, condition: &Term, line: u32) {
        match self
            .truth(condition)
            .filter(|_| condition.kind != Kind::Text)
        {
            Some(true) => self.disable(State::Skipped, line),
            Some(false) => {}
            None => self.guard(&condition.negated(), Condition::Skip, Flow::Skip, (0, line)),
        }
    }

    /// The failures of the checks from `start` on go nowhere.
    pub(super) fn swallow(&mut self, start: usize, line: u32) {
        let place = self.place(line);
        for check in self
            .checks_from(start)
            .iter_mut()
            .filter(|check| check.counts())
        {
            (check.state, check.blame) = (State::Swallowed, Some(place.clone()));
        }
    }

    /// `let _ = value` drops a future or a thread with the checks in it.
    pub(super) fn discard(&mut self, start: usize, line: u32) {
        let place = self.place(line);
        for check in self
            .checks_from(start)
            .iter_mut()
            .filter(|check| check.pending)
        {
            (check.state, check.blame) = (State::Swallowed, Some(place.clone()));
        }
    }

    /// The checks from `start` on count only if nothing is caught.
    pub(super) fn excuse(&mut self, start: usize, caught: &Term, line: u32) {
        let guard = Guard {
            term: caught.clone(),
            condition: Condition::Caught,
            place: self.place(line),
        };
        self.checks_from(start)
            .iter_mut()
            .for_each(|check| check.guards.push(guard.clone()));
    }

    /// A step that nothing builds on is what the test is about.
    pub(super) fn promote(&mut self, start: usize) {
        const CHORES: &[&str] = &[
            "close", "remove", "join", "send", "flush", "shutdown", "write", "create", "mkdir",
            "set", "stop", "wait", "lock",
        ];
        let checks = self.checks_from(start);
        let is_step = |check: &Check| check.incidental && check.claim.matcher == Matcher::Succeeds;
        let is_chore = |check: &Check| {
            let name = check.claim.subject.last_name().to_lowercase();
            CHORES.iter().any(|chore| name.starts_with(chore))
        };
        let Some(last) = checks
            .last()
            .filter(|last| is_step(last) && !is_chore(last))
        else {
            return;
        };
        let name = last.claim.subject.last_name().to_owned();
        for check in checks
            .iter_mut()
            .filter(|check| is_step(check) && check.claim.subject.last_name() == name)
        {
            check.incidental = false;
        }
    }

    /// Ends a test or a row. One without assertions still checks that its code runs.
    pub(super) fn conclude(&mut self, start: usize, calls: usize) {
        self.promote(start);
        let says_something = |check: &Check| !check.incidental && check.state != State::Vacuous;
        if !self.checks_from(start).iter().any(says_something)
            && let Some(call) = self.run.calls.get(calls..).and_then(<[_]>::last).cloned()
        {
            if self.run.flow == Flow::Skip {
                self.run.reach.state = State::Skipped;
            }
            self.run.site.0 = 0;
            let home = self.files[0].scope;
            self.within(home, |machine| {
                machine.claim(Claim::unary(&call, Matcher::Runs));
            });
        }
    }
}

fn compares_literals(assertion: &Term) -> bool {
    let chain = std::iter::successors(Some(assertion), |it| {
        matches!(it.kind, Kind::Call | Kind::Member).then(|| it.kid(0))
    });
    let mut operands = chain.flat_map(|it| {
        if it.kind == Kind::Assert {
            &it.kids
        } else {
            it.arguments()
        }
    });
    let is_value = |it: &Term| !matches!(it.kind, Kind::Bool | Kind::Text);
    operands.clone().all(|it| it.constant) && operands.any(is_value)
}
