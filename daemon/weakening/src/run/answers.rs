//! Verdicts that a test works out before it asserts them: a helper's answer, a list of failures.

use super::{Flow, Machine, fold};
use crate::{
    model::Condition,
    role::Language,
    term::{Kind, Term},
};

const MAX_BRANCHES: usize = 40;

impl Machine<'_> {
    /// What must hold for the function at hand to get here, other than not having left earlier.
    pub(super) fn branch_condition(&self) -> Term {
        let own = self.run.reach.guards.iter().skip(self.run.frame);
        own.filter(|held| held.until == Flow::Next && held.guard.condition == Condition::Branch)
            .map(|held| held.guard.term.clone())
            .reduce(|all, one| Term::binary("&&", all, one))
            .unwrap_or_else(|| Term::boolean(true))
    }

    /// The results of a function that looks for reasons to answer no, or with an error, as one value.
    pub(super) fn answer(&mut self, results: &[(Term, Term)]) -> Option<Term> {
        let ((last, _), earlier) = results
            .split_last()
            .filter(|_| results.len() <= MAX_BRANCHES)?;
        let is_error = self.language == Language::Go && last.kind == Kind::Nil;
        let mut answer = if is_error {
            Term::boolean(true)
        } else {
            last.clone()
        };
        for (value, condition) in earlier.iter().rev() {
            let says_no = match is_error {
                true => value.kind == Kind::Call && fold::truth(value)?,
                false => value.is(Kind::Bool, "false"),
            };
            if !says_no || condition.constant {
                return None;
            }
            answer = self.fold("&&", fold::not(condition), answer);
        }
        Some(if is_error {
            Term::unknown("unless", vec![answer])
        } else {
            answer
        })
    }

    /// `if wrong: failures.append(…)`. The list is then known by what would put something in it.
    pub(super) fn gather(&mut self, variable: &Term, list: &Term) -> Option<Term> {
        let is_empty = list.kind == Kind::List && list.kids.is_empty() && !list.lent;
        let condition = self.branch_condition();
        if !(is_empty || list.is(Kind::Unknown, "gathered"))
            || condition.constant
            || self.run.callbacks > 0
        {
            return None;
        }
        self.spend(list.kids.len());
        let conditions = list.kids.iter().cloned().chain([condition]).collect();
        self.update(variable, |_| Some(Term::unknown("gathered", conditions)));
        Some(Term::absent())
    }
}
