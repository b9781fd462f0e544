//! The errors that the source has lost and gained.

use std::collections::HashSet;

use super::{
    source::{MIN_LETTERS, Source},
    subjects,
};
use crate::{
    model::Claim,
    term::{Kind, Term},
};

/// An error that says nothing of why a call was refused.
fn is_generic(error: &str) -> bool {
    matches!(
        error,
        "" | "Error" | "Exception" | "BaseException" | "NotImplementedError"
    )
}

impl Source<'_> {
    /// Whether the source raises or makes errors in fewer places.
    pub fn has_fewer_failures(&self) -> bool {
        let [before, after] = self.sides();
        after.failures < before.failures
    }

    /// Whether a check expects an error that went nowhere else from the function, its object's class, or a function that it calls.
    pub fn lost_refusal(&self, claim: &Claim) -> bool {
        let subject = &claim.subject;
        claim.expects_error()
            && self.has_fewer_failures()
            && self.once(("refusal", subjects::outline(subject)), || {
                let [before, after] = self.sides();
                let is_call = |it: &&Term| it.kind == Kind::Call;
                let objects = subjects::lineage(subject).filter(is_call);
                let callees = before.nodes(subject.last_name()).filter(is_call);
                let names: HashSet<_> = [subject]
                    .into_iter()
                    .chain(objects)
                    .chain(callees)
                    .take(200)
                    .map(Term::last_name)
                    .collect();
                names
                    .into_iter()
                    .any(|name| after.failures_in(name) < before.failures_in(name))
            })
    }

    /// Whether a function, or one that it calls, makes an error in more places.
    pub fn gained_refusal(&self, name: &str) -> bool {
        self.once(("gained", name), || {
            let [before, after] = self.sides();
            let callees = after.nodes(name).filter(|it| it.kind == Kind::Call);
            let names: HashSet<_> = callees
                .take(200)
                .map(Term::last_name)
                .chain([name])
                .collect();
            after.failures > before.failures
                && names
                    .iter()
                    .any(|it| after.failures_in(it) > before.failures_in(it))
        })
    }

    /// Whether a function raises an error of this type itself, and does so on other conditions than it did.
    pub fn refuses_anew(&self, call: &Term, error: &Term) -> bool {
        let (name, error) = (call.last_name(), error.last_name());
        !is_generic(error)
            && self.once(("anew", name, error), || {
                let [before, after] = self.sides().each_ref().map(|code| {
                    let raises =
                        |it: &Term| it.kind == Kind::Throw && it.kid(0).last_name() == error;
                    let forks = code
                        .nodes(name)
                        .filter(|it| it.kind == Kind::If && it.parts().any(raises));
                    forks.map(|it| it.kid(0).hash).collect::<Vec<_>>()
                });
                !after.is_empty() && before != after
            })
    }

    /// Whether the source raises an error of this type or with this message more often than it did.
    pub fn gained_error(&self, detail: &Term) -> bool {
        self.once(("d_error", detail.hash), || {
            let [before, after] = self.sides();
            match detail.kind {
                Kind::Text => {
                    let text = &*detail.text;
                    text.len() >= 2 * MIN_LETTERS
                        && after.texts.contains(text)
                        && !before.texts.contains(text)
                }
                _ => {
                    let name = detail.last_name();
                    !is_generic(name)
                        && after.failures > before.failures
                        && after.uses(name) > before.uses(name)
                }
            }
        })
    }
}
