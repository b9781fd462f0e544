//! Holding what a tool says of itself against the snapshots and the network record.

use std::collections::HashMap;

use belay_mcp::Hints;
use belay_verify::{Cause, Check, Finding, Place, Status, is_cache};
use bstr::ByteSlice;

use super::{Call, Session, excuses::used_network, trial::Trial};
use crate::{error::Result, git_files, run::load_report, verify::unverified};

impl Session<'_> {
    /// For each call. `listed` is what the restarted server says, for a tool that the client never listed.
    pub(super) fn check_annotations(
        &self,
        trials: &[Trial],
        listed: &HashMap<String, Hints>,
    ) -> Vec<Vec<Finding>> {
        let check = |(call, trial): (&Call, &Trial)| {
            let hints = call
                .hints
                .or(listed.get(call.tool).copied())
                .unwrap_or_default();
            let read_only = hints.read_only.then(|| self.check_read_only(call, trial));
            let closed_world = hints.closed_world.then(|| self.check_closed_world(call));
            let checked = read_only
                .into_iter()
                .chain(closed_world)
                .filter_map(Result::transpose);
            checked
                .map(|it| {
                    it.unwrap_or_else(|error| crate::verify::obstacle(self.replayer.engine, &error))
                })
                .collect()
        };
        self.calls.iter().zip(trials).map(check).collect()
    }

    /// Whether the server was seen to work outside its calls, so that not all in a step need be its call's.
    pub(super) fn was_busy(&self, call: &Call) -> bool {
        call.busy || self.works_between_calls
    }

    fn is_sole_author(&self, call: &Call) -> bool {
        call.end.effects.overlaps.is_empty() && !self.was_busy(call)
    }

    fn check_read_only(&self, call: &Call, trial: &Trial) -> Result<Option<Finding>> {
        let (store, Call { step, end, .. }) = (&*self.replayer.engine.store, call);
        let (mut written, mut derived) = (Vec::new(), Vec::new());
        for change in end
            .effects
            .changes
            .iter()
            .filter(|it| !it.unattributed && !is_cache(&it.path))
        {
            let [old, new] = [
                store.lookup(step.begin.before, &change.path)?,
                store.lookup(end.after, &change.path)?,
            ];
            match change.derived {
                true => derived.push(&change.path[..]),
                false if git_files::alike(store, &change.path, old.as_deref(), new.as_deref()) => {}
                false => written.push(&change.path[..]),
            }
        }
        written.extend(
            end.effects
                .quarantine
                .iter()
                .flat_map(|it| &it.paths)
                .map(|it| &it.path[..]),
        );
        let relative = |paths: Vec<&[u8]>| {
            Vec::from_iter(paths.into_iter().map(|it| step.roots.relative(it).to_vec()))
        };
        let (written, derived) = (relative(written), relative(derived));
        let alone = trial.wrote.iter().flatten().filter(|path| !is_cache(path));
        let alone: Vec<Vec<u8>> = alone.cloned().collect();
        let (status, cause, paths, how) = match self.is_sole_author(call) {
            true if !written.is_empty() => (Status::Fail, Cause::Refuted, written, "changed"),
            false if !written.is_empty() && !alone.is_empty() => (
                Status::Fail,
                Cause::Refuted,
                alone,
                "replayed by itself changed",
            ),
            // Whose they were is for the comparison with its replay to find.
            false if trial.wrote.is_some() => return Ok(None),
            false if !written.is_empty() => (
                Status::Unverified,
                Cause::OutsideState,
                written,
                "it or other work of its server changed",
            ),
            true if !derived.is_empty() => (
                Status::Warn,
                Cause::Refuted,
                derived,
                "changed derived files, such as",
            ),
            _ => return Ok(None),
        };
        let path = paths[0].to_str_lossy();
        let more = (paths.len() > 1).then(|| format!(" and {} more", paths.len() - 1));
        let message = format!(
            "{} claims readOnlyHint, and {how} {}{}",
            call.tool,
            path.escape_debug(),
            more.unwrap_or_default()
        );
        Ok(Some(Finding {
            status,
            place: Place {
                path: path.into(),
                ..Place::default()
            },
            ..unverified(Check::Annotation, cause, message)
        }))
    }

    fn check_closed_world(&self, call: &Call) -> Result<Option<Finding>> {
        if !used_network(call.step) {
            return Ok(None);
        }
        let report = load_report(&self.replayer.engine.store, call.step)?;
        let mut denials = call.end.effects.denials.iter();
        let refused = denials.find(|it| it.kind == "network" && !it.routine);
        let target = (report.and_then(|it| Some(it.destinations.first()?.target())))
            .or(refused.map(|it| it.target.to_str_lossy().into()))
            .unwrap_or_else(|| "the network".into());
        let (status, cause, who) = match self.is_sole_author(call) {
            true => (Status::Fail, Cause::Refuted, "it"),
            false => (
                Status::Unverified,
                Cause::Network,
                "it or other work of its server",
            ),
        };
        let message = format!(
            "{} claims that openWorldHint is false, and {who} turned to {}",
            call.tool,
            target.escape_debug()
        );
        Ok(Some(Finding {
            status,
            ..unverified(Check::Annotation, cause, message)
        }))
    }
}
