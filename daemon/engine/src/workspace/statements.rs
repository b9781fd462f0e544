//! Statements, which are records of a trace but not steps.

use belay_journal::{
    Raw, now_ms,
    record::{Statement, TraceRecord},
};
use belay_snapshot::{Id, Roots};

use super::{History, Locked, new_id};
use crate::error::{Error, Result};

const STATEMENT_LIMIT: usize = 10_000;

impl Locked<'_> {
    /// Appends to the trace named, or to the current one, whose index it returns too.
    pub fn state(
        &mut self,
        trace: &str,
        text: Id,
        (roots, snapshot): (&Roots, Id),
    ) -> Result<(usize, Statement)> {
        let named = self.history().find_trace(trace)?;
        let trace = match named.filter(|_| !trace.is_empty()) {
            Some(index) => index,
            None => self.current_trace()?,
        };
        let history = self.history();
        let chosen = &history.traces[trace];
        let obstacle = if chosen.removed {
            Some("was pruned".into())
        } else if chosen.damage.is_some() || chosen.log.was_disturbed() {
            Some("is damaged".into())
        } else {
            (chosen.statements.len() >= STATEMENT_LIMIT)
                .then(|| format!("already has {STATEMENT_LIMIT} statements"))
        };
        if let Some(obstacle) = obstacle {
            return Err(Error::usage(
                format!("trace {} {obstacle}", chosen.id),
                "start another with `belayctl trace new`",
            ));
        }
        let newest = history.steps.iter().rfind(|step| step.trace == trace);
        let statement = Statement {
            id: new_id(),
            unix_ms: now_ms(),
            text,
            snapshot,
            outside_roots: (roots.iter().skip(1))
                .map(|root| Raw::from_os(&root.dir))
                .collect(),
            after_step: newest.map(|step| step.id.clone()),
        };
        self.append(
            belay_journal::Durability::Synced,
            trace,
            vec![TraceRecord::Statement(statement.clone())],
        )?;
        Ok((trace, statement))
    }
}

impl History {
    /// Oldest first.
    pub fn statements(&self, trace: usize) -> Result<Vec<Statement>> {
        let trace = &self.traces[trace];
        let read = |&offset: &u64| match trace.log.record_at(offset)? {
            TraceRecord::Statement(statement) => Ok(statement),
            _ => Err(belay_journal::Error::Corrupt(trace.log.file().into()).into()),
        };
        let kept = trace.statements.iter().filter(|_| !trace.removed);
        kept.map(read).collect()
    }
}
