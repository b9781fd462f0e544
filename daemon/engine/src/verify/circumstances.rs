//! What a step could reach and its replay cannot, which may be why they differ.

use belay_journal::record::End;
use belay_verify::Context;
use bstr::BString;

use super::replay::Replayer;
use crate::{engine::Actor, error::Result, run::Invocation, workspace::Step};

impl Replayer<'_> {
    /// `borrowed` are the paths that a fork takes from today's workspace.
    pub(super) fn circumstances(
        &self,
        step: &Step,
        end: &End,
        invocation: &Invocation,
        borrowed: &[BString],
    ) -> Result<Context> {
        let borrowed = borrowed
            .iter()
            .filter(|path| !belay_verify::is_cache(path))
            .take(3)
            .map(|path| format!("{}, as it was then", step.roots.relative(path)));
        let granted = invocation
            .profile
            .granted()
            .take(3)
            .map(|path| path.display().to_string());
        Ok(Context {
            tried_network: end.effects.network.is_some()
                || (end.effects.denials.iter()).any(|it| it.kind == "network" && !it.routine),
            outside_state: (self.processes_beside(step, end)?.into_iter())
                .chain(granted)
                .chain(borrowed)
                .chain(["what earlier steps left in /tmp or HOME".into()])
                .collect(),
            overlapped: !end.effects.overlaps.is_empty(),
        })
    }

    /// The first few supervised processes that ran while the step did. A replay cannot reach them.
    fn processes_beside(&self, step: &Step, end: &End) -> Result<Vec<String>> {
        let began = step.begin.unix_ms;
        let ended = began + (end.duration_us / 1000) as i64;
        let locked = (self.workspace).lock(self.engine, Actor::daemon())?;
        let beside = locked.history().traces.iter().filter(|it| {
            it.background
                && it.unix_ms <= ended
                && it.resident_ended_ms.is_none_or(|at| at >= began)
        });
        let names = beside.map(|it| format!("`{}`, which was running", it.name));
        Ok(names.take(3).collect())
    }
}
