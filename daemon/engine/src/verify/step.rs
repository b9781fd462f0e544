//! How a step is checked, or why it cannot be.

use belay_journal::record::{Action, Ending, Kind, Stream, Via};
use belay_snapshot::Entry;
use belay_verify::{Cause, Check, Finding, Status};

use super::{Coverage, Replayer, is_unannounced_change, unverified};
use crate::{error::Result, revert, workspace::Step};

impl Replayer<'_> {
    pub(super) fn check(&self, step: &Step, coverage: &mut Coverage) -> Result<Vec<Finding>> {
        let cannot = |cause, message| Ok(vec![unverified(Check::Replay, cause, message)]);
        let Some(end) = &step.end else {
            return cannot(Cause::Running, "it has not finished");
        };
        let stdin = end
            .effects
            .streams
            .iter()
            .find(|it| it.stream == Stream::Stdin);
        match (&step.begin.action, end.ending) {
            _ if step.begin.kind == Kind::Observed && !is_unannounced_change(step) => {
                Ok(Vec::new())
            }
            // Nothing ran, and replaying it would run what policy refused.
            (Action::Run(_) | Action::Call(_), _)
                if step.begin.ruling.is_some_and(|it| !it.admits()) =>
            {
                Ok(Vec::new())
            }
            _ if step.pruned => cannot(Cause::Pruned, "its snapshots were pruned"),
            (_, Ending::Interrupted) => {
                cannot(Cause::Interrupted, "it was cut off before it finished")
            }
            (_, Ending::TimedOut) => cannot(
                Cause::Timeout,
                "it ran into its time limit, so it has no result to compare",
            ),
            _ if (end.effects.usage.as_ref()).is_some_and(|it| it.ended_by.is_some()) => cannot(
                Cause::Limit,
                "its limit on memory or processes ended it, so it has no result to compare",
            ),
            (_, Ending::NotStarted(125)) => cannot(
                Cause::ReplayFailed,
                "its sandbox could not be built, so it never ran",
            ),
            _ if end.effects.disturbed => cannot(
                Cause::Interrupted,
                "it was signalled, or lost its reader, at a moment that cannot be repeated",
            ),
            _ if stdin.is_some_and(|it| it.truncated.is_some()) => {
                cannot(Cause::Truncated, "its input was too long to keep")
            }
            (Action::Run(run), _) if stdin.is_some() && run.terminal.is_some_and(|it| it.stdin) => {
                cannot(Cause::Interactive, "somebody typed into it")
            }
            (Action::Run(run), _) => self.replay(step, run, end, coverage),
            (Action::Call(call), _) if call.via == Via::Hook => {
                self.check_hooked(step, call, end, coverage)
            }
            (Action::Call(_), _) => {
                cannot(Cause::ReplayFailed, "calls of this kind cannot be replayed")
            }
            (Action::Unannounced(_), _) => Ok(vec![Finding {
                status: Status::Warn,
                ..unverified(
                    Check::Replay,
                    Cause::Unannounced,
                    "no call announced these changes, so there is nothing to replay",
                )
            }]),
            (_, ending) => {
                let mut findings = Vec::new();
                if let Some(path) =
                    revert::unmet(&self.engine.store, step, Entry::same_but_for_owner)?.first()
                {
                    let message = format!(
                        "{} is not as it set out to leave it",
                        step.roots.relative(path)
                    );
                    findings.push(unverified(Check::Revert, Cause::Partial, message));
                } else if ending != Ending::Exited(0) {
                    let finding = unverified(
                        Check::Revert,
                        Cause::Partial,
                        "it could not put everything back, and said so",
                    );
                    findings.push(Finding {
                        status: Status::Warn,
                        ..finding
                    });
                }
                Ok(findings)
            }
        }
    }
}
