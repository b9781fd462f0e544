//! Snapshot, begin, finish: the parts of a step that do not depend on what it does.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use belay_git::Layout;
use belay_journal::{
    Raw, now_ms,
    record::{Action, Begin, Effects, End, Ending, Kind, TraceRecord},
};
use belay_snapshot::{Id, Progress, Roots, Time, Tracker};
use bstr::BString;

use super::{Attribution, Locked, Step, Verb, new_id};
use crate::{
    config::Config,
    error::{Error, Result},
    guard::Guard,
    run::Invocation,
};

/// How a step went.
pub struct Finish<'a> {
    pub ending: Ending,
    pub duration: Duration,
    pub attribution: Attribution<'a>,
    /// What it must not have left behind, if it ran in a sandbox.
    pub guard: Option<&'a Guard>,
    /// All but what the snapshots tell.
    pub effects: Effects,
}

impl Locked<'_> {
    /// The workspace's roots as they are now. They stay as they are while a step runs.
    pub fn roots(&self, layout: &Layout) -> Roots {
        match &self.state.tracker {
            Some(tracker) if !self.history().running.is_empty() => tracker.roots().clone(),
            _ => Roots::new(self.workspace.dir.clone(), layout.outside_root.clone()),
        }
    }

    /// The snapshot that a step starts from. `suspect` paths are examined whatever the change queue says.
    pub fn snapshot_before(
        &mut self,
        config: &Config,
        roots: &Roots,
        suspect: &[BString],
        progress: &Progress,
    ) -> Result<Id> {
        self.close_interrupted(config, progress)?;
        let snapshot = self.tracker(config, roots).snapshot(suspect, progress)?;
        if progress.over_budget.load(Relaxed) {
            self.state.tracker = None;
            return Err(Error::usage(
                format!(
                    "the workspace does not fit in the snapshot quota of {}, so nothing was run",
                    belay_settings::Size(config.quota)
                ),
                "in the [snapshot] table of config.toml, raise `quota` or list large paths under `exclude`",
            ));
        }
        Ok(snapshot)
    }

    fn tracker(&mut self, config: &Config, roots: &Roots) -> &mut Tracker {
        let state = &mut *self.state;
        let tracker = state.tracker.get_or_insert_with(|| {
            let last = state
                .history
                .last_ended
                .filter(|&index| !state.history.steps[index].pruned);
            let last = last
                .map(|index| &state.history.steps[index])
                .and_then(|step| {
                    Some((
                        step.after?,
                        Time {
                            seconds: step.unix_ms / 1000,
                            nanos: 0,
                        },
                    ))
                });
            Tracker::new(
                self.engine.store.clone(),
                roots.clone(),
                config.rules.clone(),
                last,
            )
        });
        tracker.configure(roots, &config.rules);
        tracker
    }

    /// Makes the step's beginning, and its before-snapshot, durable. The step may run once this returns.
    pub fn begin(&mut self, begin: Begin) -> Result<(usize, Step)> {
        let trace = self.current_trace()?;
        self.begin_in(trace, begin)
    }

    pub fn begin_in(&mut self, trace: usize, begin: Begin) -> Result<(usize, Step)> {
        let mut records = self.observe(trace, &begin)?;
        records.push(TraceRecord::Begin(begin.clone()));
        self.append(trace, records)?;

        let index = self.history().steps.len() - 1;
        if self.history().running.is_empty() {
            self.state.trusted = Some(begin.before);
        }
        self.state.history.running.insert(index);
        Ok((
            index,
            Step::new(
                &self.workspace.dir,
                &self.history().traces[trace].id,
                begin,
                None,
            ),
        ))
    }

    /// What changed since the trace's last step ended, as a step of its own.
    fn observe(&mut self, trace: usize, next: &Begin) -> Result<Vec<TraceRecord>> {
        let (store, history) = (self.store(), self.history());
        let last = history
            .last_ended
            .filter(|&last| !history.steps[last].pruned && history.running.is_empty());
        let last = last
            .map(|last| &history.steps[last])
            .filter(|last| last.trace == trace);
        let Some(before) = last
            .and_then(|last| last.after)
            .filter(|&after| after != next.before)
        else {
            return Ok(Vec::new());
        };
        let mut effects = Effects::default();
        self.state.survey.describe(
            store,
            (before, next.before),
            &Attribution::UNKNOWN,
            &mut effects,
        )?;
        if effects.changes.is_empty() {
            return Ok(Vec::new());
        }
        let step = new_id();
        let begin = Begin {
            step: step.clone(),
            kind: Kind::Observed,
            action: Action::Edit,
            before,
            ruling: None,
            ..next.clone()
        };
        let end = End {
            step,
            duration_us: 0,
            after: next.before,
            ending: Ending::Exited(0),
            effects,
        };
        Ok(vec![TraceRecord::Begin(begin), TraceRecord::End(end)])
    }

    /// Snapshots what the step left, and makes its end durable. If this fails, the next step closes
    /// this one as interrupted.
    pub fn finish(
        &mut self,
        config: &Config,
        index: usize,
        mut step: Step,
        finish: Finish<'_>,
    ) -> Result<Step> {
        let Finish {
            ending,
            duration,
            attribution,
            guard,
            mut effects,
        } = finish;
        self.abandon(index);
        let progress = Progress::default();
        let tracker = self.tracker(config, &step.roots);
        effects
            .intended
            .inspect(|&intended| tracker.expect(intended));
        let mut after = tracker.snapshot(attribution.written, &progress)?;
        if progress.over_budget.load(Relaxed) {
            effects.notes.push(
                "it wrote more than the snapshot quota, so some files are known by name only"
                    .into(),
            );
        }
        if let Some(guard) = guard {
            let trusted = self.state.trusted.unwrap_or(step.begin.before);
            let moved = guard.enforce(
                self.store(),
                (trusted, after),
                attribution.explains,
                &mut effects,
            )?;
            if !moved.is_empty() {
                after = self
                    .tracker(config, &step.roots)
                    .snapshot(&moved, &progress)?;
            }
        }
        let store = self.store();
        self.state.survey.describe(
            store,
            (step.begin.before, after),
            &attribution,
            &mut effects,
        )?;
        effects.overlaps = self.overlaps(index);

        let end = End {
            step: step.begin.step.clone(),
            duration_us: duration.as_micros() as u64,
            after,
            ending,
            effects,
        };
        self.append(
            self.history().steps[index].trace,
            vec![TraceRecord::End(end.clone())],
        )?;
        step.end = Some(end);
        Ok(step)
    }

    /// Leaves a step that cannot be finished now to be closed as interrupted.
    pub fn abandon(&mut self, index: usize) {
        self.state.history.running.remove(&index);
    }

    /// The steps that began after this one, and those that were running when it began.
    fn overlaps(&self, index: usize) -> Vec<String> {
        const LIMIT: usize = 100;
        let history = self.history();
        let overlapping = history.steps[index]
            .began_during
            .iter()
            .copied()
            .chain(index + 1..history.steps.len());
        overlapping
            .take(LIMIT)
            .map(|other| history.steps[other].id.clone())
            .collect()
    }

    /// Whether a crash or a failed write left a step without an end.
    pub fn has_interrupted(&self) -> bool {
        self.interrupted().is_some()
    }

    fn interrupted(&self) -> Option<usize> {
        let history = self.history();
        let mut abandoned = history.open.difference(&history.running).copied();
        abandoned.find(|&index| history.traces[history.steps[index].trace].damage.is_none())
    }

    /// Gives such steps an end. Whatever has changed since they began counts as theirs.
    pub fn close_interrupted(&mut self, config: &Config, progress: &Progress) -> Result<()> {
        while let Some(index) = self.interrupted() {
            let step = self.history().read(&self.workspace.dir, index)?;
            let (store, roots) = (self.store(), &step.roots);
            self.state.trusted.get_or_insert(step.begin.before);
            self.tracker(config, roots).snapshot(&[], progress)?;
            let guard = match &step.begin.action {
                Action::Run(run) => {
                    let (profile, layout) = (
                        Invocation::profile(store, run)?,
                        Layout::discover(roots.workspace(), None),
                    );
                    Some(Guard::new(
                        store,
                        &mut self.state.survey,
                        step.begin.before,
                        roots,
                        &layout,
                        &profile,
                    )?)
                }
                _ => None,
            };
            let note = "it was cut off, so its changes include any that were made before Belay next looked";
            let finish = Finish {
                ending: Ending::Interrupted,
                duration: Duration::ZERO,
                attribution: Attribution::UNKNOWN,
                guard: guard.as_ref(),
                effects: Effects {
                    notes: vec![note.into()],
                    ..Effects::default()
                },
            };
            self.finish(config, index, step, finish)?;
        }
        Ok(())
    }

    pub(super) fn append(&mut self, trace: usize, records: Vec<TraceRecord>) -> Result<()> {
        let (workspace, history) = (self.workspace, &mut self.state.history);
        let audited = |record: TraceRecord| {
            let (name, step, outcome) = match &record {
                TraceRecord::Begin(begin) => (
                    "step_started",
                    &begin.step,
                    Verb::of(&begin.action).0.name(),
                ),
                TraceRecord::End(end) => ("step_finished", &end.step, outcome(end.ending)),
                TraceRecord::Statement(it) => ("step_statement", &it.id, String::new()),
            };
            let mut event = workspace.event(self.actor, name, &history.traces[trace].id, step);
            event.outcome = outcome;
            (record, event)
        };
        let entries: Vec<_> = records.into_iter().map(audited).collect();
        let offsets = workspace.append(self.engine, &mut history.traces[trace].log, &entries)?;
        for (offset, (record, _)) in offsets.into_iter().zip(&entries) {
            history.note(trace, offset, record);
        }
        Ok(())
    }
}

pub fn beginning(step: String, action: Action, roots: &Roots, before: Id) -> Begin {
    Begin {
        step,
        kind: Kind::Executed,
        action,
        unix_ms: now_ms(),
        before,
        outside_roots: roots
            .iter()
            .skip(1)
            .map(|root| Raw::from_os(&root.dir))
            .collect(),
        ruling: None,
    }
}

fn outcome(ending: Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exited:{code}"),
        Ending::Signaled(signal) => format!("signaled:{signal}"),
        Ending::TimedOut => "timed_out".into(),
        Ending::Interrupted => "interrupted".into(),
        Ending::NotStarted(_) => "not_started".into(),
    }
}
