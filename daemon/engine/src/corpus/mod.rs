//! The user's corpus of cases. [`add`] makes one of a trace, and [`judge`] verifies one.

mod add;
mod calls;
mod judge;
mod purge;
mod suggest;
mod suite;

use std::path::{Path, PathBuf};

pub use add::Addition;
use belay_corpus::{Case, Head, Label, Shelf, check_name};
use belay_journal::record::TraceRecord;
pub use calls::summaries;
pub use judge::{Caller, Detached};
pub use suggest::Suggested;
pub use suite::Ran;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
};

impl From<belay_corpus::Error> for Error {
    fn from(error: belay_corpus::Error) -> Self {
        let (problem, hint) = (error.to_string(), error.hint());
        match error {
            belay_corpus::Error::Store(error) => error.into(),
            belay_corpus::Error::Unknown(_) => Self::NotFound { problem, hint },
            _ => Self::usage(problem, hint),
        }
    }
}

fn absolute(path: &Path) -> Result<&Path> {
    path.is_absolute().then_some(path).ok_or_else(|| {
        let problem = format!("{} is not an absolute path", path.display());
        Error::usage(problem, "the daemon does not know your current directory")
    })
}

impl Engine {
    pub fn corpus(&self) -> Shelf {
        Shelf(self.locations.state_dir.join("corpus"))
    }

    fn audit_case(&self, actor: Actor, name: &str, head: &Head, outcome: &str) -> Result<()> {
        let mut event = actor.event(name);
        // An imported case's could be any text.
        if head.trace.len() <= 32 && head.trace.bytes().all(|it| it.is_ascii_hexdigit()) {
            event.trace.clone_from(&head.trace);
        }
        event.outcome = outcome.into();
        self.audit(event, None)
    }

    /// The label's steps may be prefixes. Nothing but a person's request may lead here.
    pub fn label_case(&self, actor: Actor, name: &str, mut label: Option<Label>) -> Result<Head> {
        if let Some(label) = &mut label {
            label.check()?;
            label.note = self.secrets.shown_anywhere().redact_str(&label.note).into();
            if !label.steps.is_empty() {
                let records = self.corpus().case(name)?.body.read_records()?;
                let whole = label.steps.iter().map(|it| find_step(&records, it));
                label.steps = whole.collect::<Result<_>>()?;
            }
        }
        let head = self.corpus().amend(name, |head| head.label = label)?;
        let truth = head.truth().map(|it| format!("{it:?}").to_lowercase());
        self.audit_case(actor, "case_labelled", &head, &truth.unwrap_or_default())?;
        Ok(head)
    }

    pub fn remove_cases(&self, actor: Actor, names: &[String]) -> Result<Vec<String>> {
        let names = self.find_cases(names)?;
        for name in &names {
            self.corpus().remove(name)?;
            self.audit(actor.event("case_removed"), None)?;
        }
        Ok(names)
    }

    fn find_cases(&self, names: &[String]) -> Result<Vec<String>> {
        let found = names.iter().map(|name| self.corpus().find(name));
        let mut names = found.collect::<Result<Vec<_>, _>>()?;
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    pub fn export_case(&self, actor: Actor, name: &str, to: &Path, force: bool) -> Result<PathBuf> {
        let mut case = self.corpus().case(name)?;
        // More may count as a secret today than when it was added.
        let dir = case.body.workspace.as_path();
        let secrets = match case.head.imported {
            true => self.secrets.users_own()?,
            false => self.shown_secrets(dir)?,
        };
        case.scrub(&secrets)?;
        let file = case.save(absolute(to)?, force)?;
        self.audit_case(actor, "case_exported", &case.head, "")?;
        Ok(file)
    }

    /// Also tells whether the corpus had it already.
    pub fn import_case(
        &self,
        actor: Actor,
        file: &Path,
        name: &str,
        force: bool,
    ) -> Result<(Head, bool)> {
        let mut case = Case::open(absolute(file)?)?;
        judge::Settings::of(&case.body).map_err(|cause| belay_corpus::Error::In {
            file: file.into(),
            cause: cause.into(),
        })?;
        case.summarise();
        if !name.is_empty() {
            case.head.name = check_name(name)?;
        }
        if self.corpus().holds(&case)? {
            return Ok((self.corpus().head(&case.head.name)?, true));
        }
        case.head.imported = true;
        self.corpus().put(&case, force)?;
        self.audit_case(actor, "case_imported", &case.head, "")?;
        Ok((case.head, false))
    }
}

fn find_step(records: &[TraceRecord], prefix: &str) -> Result<String> {
    let wanted = prefix.trim().to_ascii_lowercase();
    let mut found = records.iter().filter_map(|record| match record {
        TraceRecord::Begin(begin) if begin.step.starts_with(&wanted) => Some(&begin.step),
        _ => None,
    });
    let problem = match (found.next(), found.next()) {
        (Some(step), None) if !wanted.is_empty() => return Ok(step.clone()),
        (Some(_), Some(_)) => format!("`{prefix}` could be several of the case's steps"),
        _ => format!("the case has no step `{prefix}`"),
    };
    Err(Error::usage(
        problem,
        "`belayctl corpus show` lists its steps",
    ))
}
