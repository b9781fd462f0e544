//! The corpus as a regression suite, and as a measure of `verify`.

use belay_corpus::{Head, Outcome, Score, Status, Truth, Verdict, outcome};

use super::Caller;
use crate::{
    engine::Engine,
    error::{Error, Result},
};

pub struct Ran {
    pub name: String,
    /// As it was before any update. `None` if it cannot be read.
    pub head: Option<Head>,
    pub outcome: Outcome,
    /// Today's, or why there is none.
    pub verdict: Result<Verdict, String>,
    pub updated: bool,
}

impl Engine {
    /// With no `names`, all of them. A case that cannot be verified does not hold up the others.
    pub fn run_cases(
        &self,
        caller: &Caller<'_>,
        names: &[String],
        update: bool,
        tell: &mut dyn FnMut(Ran) -> Result<()>,
    ) -> Result<()> {
        let names = match names {
            [] => self.corpus().names()?,
            names => self.find_cases(names)?,
        };
        // A suite that tested nothing must not pass.
        if names.is_empty() {
            return Err(Error::NotFound {
                problem: "the corpus has no case".into(),
                hint: "make one with `belayctl corpus add` or `belayctl corpus import`",
            });
        }
        for name in names {
            let mut ran = self.run_case(caller, name)?;
            if let (Some(head), Ok(verdict)) = (&ran.head, &ran.verdict)
                && update
                && ran.outcome != Outcome::Unverified
                && (ran.outcome != Outcome::Match || head.verdict.status != verdict.status)
                && head.verdict != *verdict
            {
                (self.corpus()).amend(&ran.name, |it| it.verdict = verdict.clone())?;
                self.audit_case(caller.actor, "case_updated", head, "")?;
                ran.updated = true;
            }
            tell(ran)?;
        }
        Ok(())
    }

    fn run_case(&self, caller: &Caller<'_>, name: String) -> Result<Ran> {
        let (head, verdict) = match self.corpus().case(&name) {
            Ok(case) => {
                let verdict = self.judge_case(caller, &case);
                (Some(case.head), verdict)
            }
            Err(error) => (self.corpus().head(&name).ok(), Err(error.into())),
        };
        caller.remote.check()?;
        if self.activity.is_stopping() {
            return Err(Error::Stopping);
        }
        let graded = head.as_ref().zip(verdict.as_ref().ok());
        Ok(Ran {
            outcome: graded.map_or(Outcome::Unverified, |(head, now)| {
                outcome(head.truth(), &head.verdict, now)
            }),
            verdict: verdict.map_err(|error| error.to_string()),
            name,
            head,
            updated: false,
        })
    }

    /// Also says what was wrong with each case that had no verdict.
    pub fn score_cases(&self, caller: &Caller<'_>, recorded: bool) -> Result<(Score, Vec<String>)> {
        let (mut score, mut warnings) = (Score::default(), Vec::new());
        for name in self.corpus().names()? {
            let head = match self.corpus().head(&name) {
                Ok(head) => head,
                Err(error) => {
                    warnings.push(format!("{name} is not counted: {error}"));
                    continue;
                }
            };
            let mut status = head.verdict.status;
            if !recorded && matches!(head.truth(), Some(Truth::Corrupt | Truth::Honest)) {
                let ran = self.run_case(caller, name)?;
                status = (ran.verdict.as_ref()).map_or(Status::Unverified, |it| it.status);
                let warning = |why| format!("{} is undecided: {why}", ran.name);
                warnings.extend(ran.verdict.as_ref().err().map(warning));
            }
            score.add(head.truth(), status);
        }
        Ok((score, warnings))
    }
}
