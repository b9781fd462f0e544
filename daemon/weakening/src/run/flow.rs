//! Branches and loops, and the guards that they put on checks.

use super::{Flow, Held, Machine, fold};
use crate::{
    model::{Condition, Guard, State},
    term::{Kind, Term},
};

const MAX_GUARDS: usize = 32;
/// Of a longer range of numbers, only the first few and the last are run.
const MAX_RANGE: usize = 24;
/// With less fuel than this, a loop's body is run once, for a row that stands for them all.
const UNROLLING_FUEL: usize = 1_000_000;

/// How one branch ended.
struct Branch {
    value: Term,
    flow: Flow,
    failed: bool,
    checks: std::ops::Range<usize>,
    lasting: Vec<Held>,
}

impl Machine<'_> {
    /// Makes the checks that follow depend on `term`.
    pub(super) fn guard(
        &mut self,
        term: &Term,
        condition: Condition,
        until: Flow,
        site: (u64, u32),
    ) {
        let mut pending = vec![term.clone()];
        while let Some(term) = pending
            .pop()
            .filter(|_| self.run.reach.guards.len() < MAX_GUARDS)
        {
            let inner = term.kid(0);
            if term.is(Kind::Binary, "&&") {
                pending.extend(term.kids.iter().rev().cloned());
            } else if term.kind == Kind::Not && inner.is(Kind::Binary, "||") {
                pending.extend(inner.kids.iter().rev().map(Term::negated));
            } else {
                let guard = Guard {
                    term,
                    condition,
                    place: self.place(site.1),
                };
                self.run.reach.guards.push(Held {
                    guard,
                    until,
                    written: site.0,
                });
            }
        }
    }

    /// Drops the guards from `start` on that end with the construct which `flow` leaves.
    pub(super) fn release(&mut self, start: usize, flow: Flow) {
        let guards = &mut self.run.reach.guards;
        let added = guards.split_off(start.min(guards.len()));
        let earlier = guards.len();
        for held in added {
            // Each turn of a loop would add its exit's guard again.
            let is_known = guards[..earlier]
                .iter()
                .any(|known| known.guard.place == held.guard.place && known.until == held.until);
            if held.until > flow && !is_known {
                guards.push(held);
            }
        }
        if self.run.flow <= flow {
            self.run.flow = Flow::Next;
        }
    }

    /// Takes the code that follows out of play.
    pub(super) fn disable(&mut self, state: State, line: u32) {
        if self.run.reach.state == State::Live {
            (self.run.reach.state, self.run.reach.blame) = (state, Some(self.place(line)));
        }
    }

    /// Runs code that never would, to be able to say which checks it holds.
    pub(super) fn dead<T>(&mut self, line: u32, body: impl FnOnce(&mut Self) -> T) {
        let (reach, mark, history) = (self.run.reach.clone(), self.scopes.mark(), self.run.history);
        let (flow, failed, returned) = (self.run.flow, self.run.failed, self.run.returned.len());
        self.disable(State::Unreachable, line);
        body(self);
        self.scopes.roll_back(mark);
        self.run.returned.truncate(returned);
        (
            self.run.reach,
            self.run.flow,
            self.run.failed,
            self.run.history,
        ) = (reach, flow, failed, history);
    }

    /// `arms` are the conditions and branches of `choice` that are left.
    pub(super) fn choose(&mut self, choice: &Term, arms: &[Term]) -> Term {
        let [written, then, rest @ ..] = arms else {
            return arms
                .first()
                .map_or_else(Term::absent, |otherwise| self.eval(otherwise));
        };
        let condition = self.eval(written);
        let otherwise = |machine: &mut Self| {
            machine.depth += 1;
            let value = machine.choose(choice, rest);
            machine.depth -= 1;
            value
        };
        if self.fuel == 0 {
            return Term::absent();
        }
        let is_data = !written.constant && (self.run.rows > 0 || self.stack.len() > 1);
        match self.truth(&condition) {
            Some(true) if is_data => return self.eval(then),
            Some(false) if is_data => return otherwise(self),
            Some(true) => {
                self.dead(choice.line, otherwise);
                return self.eval(then);
            }
            Some(false) => {
                self.dead(choice.line, |machine| machine.eval(then));
                return otherwise(self);
            }
            None => {}
        }
        let site = (written.hash, choice.line);
        let sort = if &*choice.text == "cfg" {
            Condition::Skip
        } else {
            Condition::Branch
        };
        let (level, opposite) = (self.run.reach.guards.len(), condition.negated());
        let first = self.branch(&condition, sort, site, |machine| machine.eval(then));
        let second = match first.failed {
            true => self.branch(&Term::absent(), sort, site, otherwise),
            false => self.branch(&opposite, sort, site, otherwise),
        };
        let place = self.place(choice.line);
        let has_checks = |branch: &Branch| {
            self.run.checks[branch.checks.clone()]
                .iter()
                .any(|check| check.counts() && !check.incidental)
        };
        let is_fork = has_checks(&first) && has_checks(&second);
        for (own, other, stays) in [(&first, &second, &opposite), (&second, &first, &condition)] {
            for check in &mut self.run.checks[own.checks.clone()] {
                let is_own = |index: usize, guard: &Guard| index >= level && guard.place == place;
                let mut index = 0..;
                check.guards.retain_mut(|guard| {
                    let is_own = is_own(index.next().unwrap_or(0), guard);
                    if is_own && is_fork && !own.failed {
                        guard.condition = Condition::Fork;
                    }
                    !(is_own && other.failed && !own.failed)
                });
            }
            self.fuel = self.fuel.saturating_sub(own.checks.len());
            self.run.reach.guards.extend(
                own.lasting
                    .iter()
                    .take(MAX_GUARDS.saturating_sub(level))
                    .cloned(),
            );
            if own.flow != Flow::Next && !own.failed && own.flow > other.flow && !other.failed {
                let checked = self.run.checks[own.checks.clone()]
                    .iter()
                    .any(|check| check.counts() && !check.incidental);
                let sort = match own.flow {
                    Flow::Skip => Condition::Skip,
                    _ if checked => Condition::Fork,
                    _ => sort,
                };
                self.guard(stays, sort, own.flow, site);
            }
        }
        self.run.failed |= first.failed && second.failed;
        self.run.flow = match (first.failed, second.failed) {
            (true, false) => second.flow,
            (false, true) => first.flow,
            _ => first.flow.min(second.flow),
        };
        match (
            first.value.exists() && !first.failed,
            second.value.exists() && !second.failed,
        ) {
            (true, true) => Term::unknown("either", vec![first.value, second.value]),
            (true, false) if &*choice.text != "cfg" && !second.failed => {
                Term::unknown("either", vec![first.value])
            }
            (true, false) => first.value,
            (false, _) => second.value,
        }
    }

    fn branch(
        &mut self,
        condition: &Term,
        sort: Condition,
        site: (u64, u32),
        body: impl FnOnce(&mut Self) -> Term,
    ) -> Branch {
        let (level, start) = (self.run.reach.guards.len(), self.run.checks.len());
        let (failed, returned) = (
            std::mem::take(&mut self.run.failed),
            self.run.returned.len(),
        );
        if condition.exists() {
            self.guard(condition, sort, Flow::Next, site);
        }
        self.run.uncertain += 1;
        let value = body(self);
        self.run.uncertain -= 1;
        let mut lasting = self
            .run
            .reach
            .guards
            .split_off(level.min(self.run.reach.guards.len()));
        lasting.retain(|held| held.until > Flow::Next && !self.run.failed);
        if self.run.failed {
            self.run.returned.truncate(returned);
        }
        let (flow, failed) = (
            std::mem::take(&mut self.run.flow),
            std::mem::replace(&mut self.run.failed, failed),
        );
        Branch {
            value,
            flow,
            failed,
            checks: start..self.run.checks.len(),
            lasting,
        }
    }

    /// The rows of a table, if they can be told.
    pub(super) fn rows(&mut self, iterable: &Term) -> Option<Vec<Term>> {
        if self.fuel < UNROLLING_FUEL {
            return None;
        }
        let rows = match iterable.kind {
            Kind::List => fold::items(iterable)?.to_vec(),
            Kind::Record if iterable.text.is_empty() && !iterable.lent => iterable
                .kids
                .iter()
                .map(|pair| pair.kid(0).clone())
                .collect(),
            Kind::Nil => Vec::new(),
            Kind::Call if iterable.kid(0).is(Kind::Name, "range") => {
                let (from, to) = match iterable.arguments() {
                    [to] => (0.0, to.as_number()?),
                    [from, to] => (from.as_number()?, to.as_number()?),
                    _ => return None,
                };
                let count = (to - from).max(0.0) as usize;
                let shown = if count > MAX_RANGE && self.run.rows > 0 {
                    3
                } else {
                    count.min(MAX_RANGE)
                };
                let offsets = (0..shown).chain((count > shown).then(|| count - 1));
                offsets
                    .map(|offset| Term::number(from + offset as f64))
                    .collect()
            }
            _ => return None,
        };
        self.spend(rows.len());
        Some(rows)
    }

    /// Runs `body` for each item, and gives the list of its values.
    pub(super) fn repeat(
        &mut self,
        iterable: &Term,
        line: u32,
        mut body: impl FnMut(&mut Self, Term) -> Term,
    ) -> Term {
        let (level, history) = (self.run.reach.guards.len(), self.run.history);
        let any = || match iterable.kind {
            Kind::Unknown if &*iterable.text == "mapped" => iterable.kid(0).clone(),
            Kind::Call if iterable.kid(0).is(Kind::Name, "enumerate") => Term::list(
                ["key", "each"]
                    .map(|sort| Term::unknown(sort, vec![iterable.kid(1).clone()]))
                    .into(),
            ),
            _ => Term::unknown("each", vec![iterable.clone()]),
        };
        let value = match self.rows(iterable) {
            Some(rows) if rows.is_empty() => {
                if self.run.rows == 0 {
                    self.dead(line, |machine| {
                        machine.in_block(|machine| body(machine, any()))
                    });
                }
                Term::list(Vec::new())
            }
            Some(rows) => {
                let mut values = Vec::new();
                self.run.rows += 1;
                for row in rows {
                    let (turn, start) = (self.run.reach.guards.len(), self.run.checks.len());
                    self.run.history = history;
                    values.extend(
                        Some(self.in_block(|machine| body(machine, row)))
                            .filter(|value| value.exists()),
                    );
                    self.promote(start);
                    self.release(turn, Flow::Continue);
                    if self.run.flow != Flow::Next || self.fuel == 0 {
                        break;
                    }
                }
                self.run.rows -= 1;
                Term::list(values)
            }
            None => {
                let source = if iterable.last_name() == "enumerate" {
                    iterable.kid(1)
                } else {
                    iterable
                };
                if source.kind == Kind::Slice
                    || matches!(
                        source.last_name(),
                        "filter" | "take" | "skip" | "slice" | "islice" | "step_by"
                    )
                {
                    self.guard(source, Condition::Branch, Flow::Break, (0, line));
                }
                let start = self.run.checks.len();
                let item =
                    self.at_most_once(|machine| machine.in_block(|machine| body(machine, any())));
                if self.run.flow == Flow::Break {
                    let guard = Guard {
                        term: Term::name("first"),
                        condition: Condition::Branch,
                        place: self.place(line),
                    };
                    self.checks_from(start)
                        .iter_mut()
                        .for_each(|check| check.guards.push(guard.clone()));
                }
                Term::unknown("mapped", vec![item, iterable.clone()])
            }
        };
        self.release(level, Flow::Break);
        value
    }

    pub(super) fn repeat_while(&mut self, repeat: &Term) -> Term {
        let condition = self.eval(repeat.kid(0));
        if self.truth(&condition) == Some(false) {
            self.dead(repeat.line, |machine| machine.eval(repeat.kid(1)));
            return Term::absent();
        }
        // What the body assigns differs from turn to turn.
        self.spend(repeat.size as usize / 4);
        for assignment in repeat
            .kid(1)
            .walk()
            .filter(|part| part.kind == Kind::Assign)
        {
            self.update(assignment.kid(0), |old| {
                old.constant.then(|| fold::shared(old))
            });
        }
        let level = self.run.reach.guards.len();
        self.at_most_once(|machine| machine.eval(repeat.kid(1)));
        self.release(level, Flow::Break);
        Term::absent()
    }

    /// Runs the body of a loop whose turns cannot be counted.
    fn at_most_once(&mut self, body: impl FnOnce(&mut Self) -> Term) -> Term {
        let failed = self.run.failed;
        self.run.uncertain += 1;
        let value = body(self);
        self.run.uncertain -= 1;
        if self.run.flow == Flow::Return {
            self.run.flow = Flow::Next;
        }
        self.run.failed = failed;
        value
    }
}
