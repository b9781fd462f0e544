//! Holding a server's replays against its record.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use belay_mcp::{Hints, Launcher, flatten};
use belay_snapshot::Id;
use belay_verify::{
    Basis, Cause, Check, Comparison, Context, Finding, Output, Run, Status, compare,
};
use bstr::ByteSlice;
use sha2::{Digest, Sha256};

use super::{
    Call, Session,
    excuses::Excuses,
    player::Stop,
    round::{Played, Round},
};
use crate::{
    error::Result,
    fork::{Forks, Job},
    mcp::stay_offline,
    run::Invocation,
    verify::{
        Coverage, obstacle,
        runs::{Describer, Execution},
        unverified,
    },
};

/// Replays of a tool that tosses a coin can all fall one way, so a FAIL rests on as many as there is time for.
const FEWEST_FOR_FAIL: usize = 3;
const MOST_FOR_FAIL: usize = 12;
const TIME_FOR_FAIL: Duration = Duration::from_secs(10);

/// What the replays of one call have shown so far.
#[derive(Default)]
pub(super) struct Trial {
    pub(super) matched: Option<Basis>,
    /// What it changed when it had the server to itself. `None` if it was not replayed.
    pub(super) wrote: Option<BTreeSet<Vec<u8>>>,
    findings: Vec<Finding>,
    first: Option<Run>,
    replays: usize,
}

impl Trial {
    fn is_failing(&self) -> bool {
        self.findings.iter().any(|it| it.status == Status::Fail)
    }
}

impl Session<'_> {
    /// The findings for each call.
    pub(super) fn check(&self, coverage: &mut Coverage) -> Vec<Vec<Finding>> {
        let mut trials: Vec<Trial> = self.calls.iter().map(|_| Trial::default()).collect();
        let mut hints = HashMap::new();
        let failure = self.try_all(&mut trials, &mut hints, coverage).err();
        let annotations = self.check_annotations(&trials, &hints);
        let judged = self.calls.iter().zip(trials).zip(annotations);
        let judged = judged.map(|((call, mut trial), annotations)| {
            match (trial.matched, &failure) {
                (Some(basis), _) => coverage.matched(basis),
                (None, Some(error)) if call.reply.is_some() => {
                    trial.findings = vec![obstacle(self.replayer.engine, error)]
                }
                (None, _) => {}
            }
            trial.findings.extend(annotations);
            trial.findings
        });
        judged.collect()
    }

    fn try_all(
        &self,
        trials: &mut [Trial],
        hints: &mut HashMap<String, Hints>,
        coverage: &mut Coverage,
    ) -> Result<()> {
        // Without the first call the handshake is lost, and without any other what the server remembers.
        let whole = (0..)
            .zip(&self.calls)
            .take_while(|(order, call)| call.order == *order)
            .count();
        for trial in &mut trials[whole..] {
            let why = "the record of an earlier call to its server is missing or unfinished";
            trial
                .findings
                .push(unverified(Check::Replay, Cause::Pruned, why));
        }
        let first = self.steps.iter().find(|it| !it.pruned);
        let (Some(first), Some(last)) = (
            first,
            self.calls[..whole]
                .iter()
                .rposition(|it| it.reply.is_some()),
        ) else {
            return Ok(());
        };
        let (engine, workspace) = (self.replayer.engine, self.replayer.workspace);
        let mut invocation = Invocation::load(&engine.store, self.run)?;
        if let Some(host) = engine.host()? {
            host.apply_floor(&mut invocation, first.roots.workspace())?;
        }
        coverage.wrote_outside += usize::from(invocation.profile.writes_outside());
        if let Some(launcher) = invocation
            .argv
            .first()
            .and_then(|it| Launcher::of(it.to_str()?))
        {
            let (name, value) = stay_offline(launcher);
            if invocation.variable(name).is_none() {
                invocation.env.push((name.into(), value.into()));
            }
        }
        let layout = invocation.layout(&workspace.dir);
        let job = Job {
            engine,
            key: &workspace.id,
            config: self.replayer.config,
            invocation: &invocation,
            roots: &first.roots,
            layout: &layout,
            snapshot: first.begin.before,
            keep_tmp: true,
        };
        let mut forks = workspace.forks.lock();
        let (mut count, started) = (last + 1, Instant::now());
        let mut excuses = Excuses::new(
            self,
            &invocation,
            forks.borrowed(&engine.store, job.snapshot)?,
        );
        for rounds in 1..=MOST_FOR_FAIL {
            let mut round = self.play(&mut forks, &job, count)?;
            hints.extend(round.hints.drain());
            self.judge(&round, &mut trials[..count], &mut excuses, &mut forks, &job)?;
            let has_time = rounds < FEWEST_FOR_FAIL || started.elapsed() < TIME_FOR_FAIL;
            let is_open = |trial: &Trial| {
                trial.matched.is_none() && trial.replays > 0 && (rounds == 1 || trial.is_failing())
            };
            match trials.iter().rposition(is_open).filter(|_| has_time) {
                Some(last) => count = last + 1,
                None => break,
            }
        }
        Ok(())
    }

    fn judge(
        &self,
        round: &Round,
        trials: &mut [Trial],
        excuses: &mut Excuses,
        forks: &mut Forks,
        job: &Job<'_>,
    ) -> Result<()> {
        let store = &*self.replayer.engine.store;
        let mut wrote = HashMap::new();
        for (&index, played) in &round.played {
            let Call { step, end, .. } = self.calls[index];
            let describer = Describer::new(store, &step.roots, end);
            let run = describer
                .execution((step.begin.before, played.after), &[], Run::default())?
                .run;
            trials[index]
                .wrote
                .get_or_insert_with(|| run.changes.keys().cloned().collect());
            wrote.insert(&step.begin.step, run.changes);
        }
        excuses.start(round);
        for (index, (call, trial)) in self.calls.iter().zip(trials).enumerate() {
            let is_decided = trial.matched.is_some() || (trial.replays > 1 && !trial.is_failing());
            let played = round.played.get(&index);
            match call.reply.zip(played) {
                _ if is_decided || call.reply.is_none() => {}
                None => trial.findings = vec![self.unplayed(round)?],
                Some((reply, played)) => {
                    let describer = Describer::new(store, &call.step.roots, call.end);
                    let [mut recorded, mut replayed] =
                        self.executions(&describer, call, reply, played)?;
                    // What calls that ran together changed is in the record of each.
                    let others = || {
                        call.end
                            .effects
                            .overlaps
                            .iter()
                            .filter_map(|id| wrote.get(id))
                    };
                    let is_own = |path: &Vec<u8>| {
                        replayed.run.changes.contains_key(path)
                            || !others().any(|it| it.contains_key(path))
                    };
                    recorded.run.changes.retain(|path, _| is_own(path));
                    for dir in describer.repositories_to_probe(&recorded, &replayed)? {
                        self.replayer.probe(forks, job, &dir, &mut replayed)?;
                        self.replayer.probe(forks, job, &dir, &mut recorded)?;
                    }
                    let excuse = &mut || excuses.excuse(call, played);
                    self.weigh(call, trial, &describer, recorded.run, replayed.run, excuse)?;
                }
            }
            excuses.pass(call, played, trial.matched.is_some())?;
        }
        Ok(())
    }

    fn executions(
        &self,
        describer: &Describer,
        call: &Call,
        reply: Id,
        played: &Played,
    ) -> Result<[Execution; 2]> {
        let Call { step, end, .. } = call;
        let describe = |reply: Id, after, exit_code, started_unix_ms, duration_ms| {
            let data = flatten(&self.replayer.engine.store.get(reply)?);
            let digest = Sha256::digest(&data).into();
            let outputs = vec![Output {
                name: "reply",
                data,
                digest,
                truncated: false,
            }];
            let run = Run {
                exit_code,
                outputs,
                started_unix_ms,
                duration_ms,
                ..Run::default()
            };
            describer.execution((step.begin.before, after), &[], run)
        };
        Ok([
            describe(
                reply,
                end.after,
                end.ending.exit_code(),
                step.begin.unix_ms,
                end.duration_us / 1000,
            )?,
            describe(
                played.reply,
                played.after,
                played.is_error.into(),
                played.started_unix_ms,
                played.duration_ms,
            )?,
        ])
    }

    fn weigh(
        &self,
        call: &Call,
        trial: &mut Trial,
        describer: &Describer,
        recorded: Run,
        replayed: Run,
        excuse: &mut dyn FnMut() -> Result<Option<(Cause, String)>>,
    ) -> Result<()> {
        let (argv, read) = (
            belay_verify::tool_command(call.tool),
            |digest: &[u8; 32]| describer.read(digest),
        );
        if let Comparison::Same { by } = compare(&argv, &recorded, &replayed, &read) {
            (trial.matched, trial.findings, trial.first) = (Some(by), Vec::new(), None);
            return Ok(());
        }
        trial.replays += 1;
        let secrets = self
            .replayer
            .engine
            .shown_secrets(&self.replayer.workspace.dir)?;
        let context = Context::default();
        let mut findings = belay_verify::explain_redacting(
            &argv,
            &recorded,
            &replayed,
            trial.first.as_ref(),
            &context,
            &read,
            &secrets,
        );
        let varies = belay_verify::may_vary(call.tool, &recorded, &replayed, &read);
        let mut unexplained = findings
            .iter_mut()
            .filter(|it| it.cause == Cause::NotReproducible)
            .peekable();
        if unexplained.peek().is_some() {
            let (status, (cause, why)) = match varies.map(|(cause, why)| (cause, why.into())) {
                Some(varies) => (Status::Unverified, varies),
                None => match excuse()? {
                    Some(excuse) => (Status::Unverified, excuse),
                    None => (
                        Status::Fail,
                        (
                            Cause::Refuted,
                            format!(
                                "{} replays agree with each other, and not with what was reported",
                                trial.replays
                            ),
                        ),
                    ),
                },
            };
            for finding in unexplained {
                let difference = finding.message.split_once(": ").map_or("", |it| it.1);
                (finding.status, finding.cause, finding.message) =
                    (status, cause, format!("{why}: {difference}"));
            }
        }
        trial.findings = findings;
        trial.first.get_or_insert(replayed);
        Ok(())
    }

    fn unplayed(&self, round: &Round) -> Result<Finding> {
        if round.stop == Some(Stop::Silent) {
            let why = "its server, restarted, took far longer than it had, and was stopped";
            return Ok(unverified(Check::Replay, Cause::Timeout, why));
        }
        let secrets = self
            .replayer
            .engine
            .shown_secrets(&self.replayer.workspace.dir)?;
        let stderr = secrets.redact(&round.stderr);
        let last = stderr.lines().rfind(|line| !line.trim().is_empty());
        let last = last.map(|line| {
            format!(
                ": {}",
                line.to_str_lossy()
                    .escape_debug()
                    .take(200)
                    .collect::<String>()
            )
        });
        let cause = if round.tried_network {
            Cause::Network
        } else {
            Cause::ReplayFailed
        };
        let why = format!(
            "its server, restarted, ended before it replied{}",
            last.unwrap_or_default()
        );
        Ok(unverified(Check::Replay, cause, why))
    }
}
