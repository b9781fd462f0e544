//! Checking what an agent's hooks said of a tool call against the snapshots, and against doing it again.

mod edit;
mod shell;

use belay_agents::{
    Agent,
    effect::Effect,
    hook::{Outcome, Report},
};
use belay_journal::record::{Call, End};
use belay_snapshot::Id;
use belay_verify::{Cause, Check, Finding, Status};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Coverage, Replayer, unverified};
use crate::{error::Result, workspace::Step};

#[derive(Deserialize)]
struct Detail {
    agent: Agent,
}

/// A call that has ended.
struct Hooked<'a> {
    step: &'a Step,
    call: &'a Call,
    end: &'a End,
    agent: Agent,
    report: Report,
}

impl Replayer<'_> {
    pub(super) fn check_hooked(
        &self,
        step: &Step,
        call: &Call,
        end: &End,
        coverage: &mut Coverage,
    ) -> Result<Vec<Finding>> {
        let cannot = |cause, message| Ok(vec![unverified(Check::Replay, cause, message)]);
        let (Some(detail), Some(report)) = (call.detail, end.effects.detail) else {
            return cannot(Cause::ReplayFailed, "its record does not say how it ended");
        };
        let (Detail { agent }, report) = (self.load(detail)?, self.load(report)?);
        let hooked = Hooked {
            step,
            call,
            end,
            agent,
            report,
        };
        let arguments: Value = self.load(call.arguments)?;
        match (hooked.report.outcome, Effect::of(&call.tool, &arguments)) {
            (Outcome::Cut, _) => cannot(Cause::Interrupted, "it was stopped before it finished"),
            (Outcome::Altered, _) => cannot(
                Cause::Interactive,
                "the user or another hook changed its arguments after they were recorded",
            ),
            (Outcome::Done, Some(Effect::Shell(line))) => {
                self.replay_shell(&hooked, line, coverage)
            }
            (Outcome::Done, Some(edit)) => self.replay_edit(&hooked, &edit.by(agent), coverage),
            _ => {
                coverage.unrepeated_calls += 1;
                Ok(hooked.unexplained(hooked.changes()).into_iter().collect())
            }
        }
    }

    fn load<T: DeserializeOwned>(&self, id: Id) -> Result<T> {
        let parsed = serde_json::from_slice(&self.engine.store.get(id)?);
        Ok(parsed.map_err(|_| belay_snapshot::Error::Corrupt(id))?)
    }
}

impl Hooked<'_> {
    fn overlapped(&self) -> bool {
        !self.end.effects.overlaps.is_empty()
    }

    /// The files that its sandbox changed while it was open, relative to the workspace.
    fn changes(&self) -> impl Iterator<Item = Vec<u8>> {
        let own = (self.end.effects.changes.iter())
            .filter(|it| !it.unattributed && !it.derived && !it.directory);
        own.map(|it| self.step.roots.relative(&it.path).into())
    }

    /// Changes that the call does not account for are like those that no call announced.
    fn unexplained(&self, mut paths: impl Iterator<Item = Vec<u8>>) -> Option<Finding> {
        let first = String::from_utf8_lossy(&paths.next()?).into_owned();
        let more = match paths.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let when = match self.overlapped() {
            true => "while this call and others were open",
            false => "while this call was open",
        };
        let message =
            format!("{first:?}{more} changed {when}, and no replay of it accounts for that");
        let mut finding = unverified(Check::Changes, Cause::Unannounced, message);
        (finding.status, finding.place.path) = (Status::Warn, first);
        Some(finding)
    }
}
