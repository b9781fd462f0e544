//! One trial: a fork, the agent, the verdict and the check.

use std::{
    cmp::Reverse,
    collections::HashSet,
    sync::{Mutex, OnceLock},
    time::Duration,
};

use belay_report::{
    Finding, Outcome, Trial,
    otlp::{Judged, Recorded},
};
use belay_sdk::{
    Client, Pinned,
    v1::{
        self, Action, Ending, RunStart, Status, Step, read_trial_response::Response as Read,
        run_response::Response,
    },
};
use tokio::sync::watch;

use super::Arm;
use crate::{
    commands::{telemetry, verify},
    describe,
    error::{Error, Result},
    models, out, ruling, text,
};

/// Tells the agent and the check which trial they are in, from 1.
const NUMBER: &str = "BELAY_TRIAL";

/// Of what an agent that fails has printed last.
const LAST_WORDS: usize = 400;

/// What all trials share.
pub struct Bench {
    pub client: Client,
    pub pinned: Pinned,
    pub agent: RunStart,
    pub check: RunStart,
    /// As for `verify --tests`.
    pub tests: bool,
    pub verbose: bool,
    pub stop: watch::Receiver<bool>,
    pub warned: Mutex<HashSet<String>>,
    /// The tests that the check reported on an untouched fork.
    pub at_start: OnceLock<Option<v1::PrintedTests>>,
}

pub struct Ran {
    pub trial: Trial,
    /// Its command, redacted.
    pub agent: String,
    pub trace: Recorded,
}

/// The check has the agent's grants, and is held to none of the flags that are about its conduct.
pub fn check(start: RunStart, timeout: Duration) -> RunStart {
    RunStart {
        timeout_ms: timeout.as_millis().max(1).try_into().unwrap_or(u64::MAX),
        merge_output: true,
        invariants: Vec::new(),
        ..lenient(start)
    }
}

fn lenient(start: RunStart) -> RunStart {
    RunStart {
        ask_rules: Vec::new(),
        deny_rules: Vec::new(),
        enforce: false,
        ..start
    }
}

impl Bench {
    /// Runs the check on an untouched fork. Returns its line, redacted, and any doubt about it.
    pub async fn rehearse(&self, arm: Arm) -> Result<Option<(String, Option<String>)>> {
        let fork = self
            .client
            .open_trial(&self.pinned, arm.without_policy)
            .await?;
        let work = async {
            let step = self.run("check", self.check.clone(), &fork, 0).await?;
            let line = text::line(step.argv.last().map_or(&[][..], |it| it));
            let mut read = Trial::default();
            let (_, tests) = self.read(&fork, &mut read).await?;
            self.at_start.get_or_init(|| tests);
            let doubt = match step.exit_code {
                Some(0) => {
                    Some("the check passes before the agent has run, so a pass says little".into())
                }
                // The shell's codes for what it cannot execute or find, which the task may be to make.
                Some(126 | 127) => {
                    let last = read.check_output.trim_end().lines().last();
                    Some(format!(
                        "the check cannot start a program ({}); unless the agent is to make it, \
                         install it, or show it to the sandbox with --allow-read",
                        text::clip(last.unwrap_or(&describe::ending(&step)), LAST_WORDS)
                    ))
                }
                _ => None,
            };
            Ok((line, doubt))
        };
        self.then_close(&fork, work).await
    }

    /// `None` if it was stopped.
    pub async fn trial(&self, arm: Arm, number: u32) -> Result<Option<Ran>> {
        let fork = self
            .client
            .open_trial(&self.pinned, arm.without_policy)
            .await?;
        self.then_close(&fork, self.attempt(arm, number, &fork))
            .await
    }

    async fn then_close<T>(
        &self,
        fork: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let mut stop = self.stop.clone();
        let done = tokio::select! {
            done = work => done.map(Some),
            _ = stop.wait_for(|stopped| *stopped) => Ok(None),
        };
        let closed = self.client.close_trial(&self.pinned, fork).await;
        done.and_then(|done| Ok(closed.map(|()| done)?))
    }

    async fn attempt(&self, arm: Arm, number: u32, fork: &str) -> Result<Ran> {
        let start = match arm.without_policy {
            true => lenient(self.agent.clone()),
            false => self.agent.clone(),
        };
        let agent = self.run("agent", start, fork, number).await?;
        let models = agent.model_totals.clone().unwrap_or_default();
        let mut trial = Trial {
            number,
            trace: agent.trace.clone(),
            agent_ending: describe::ending(&agent),
            started_unix_ms: agent.started_unix_ms,
            duration_ms: agent.duration_us / 1000,
            model_calls: models.calls,
            tokens: models.tokens.map_or(0, |it| it.total),
            cost_usd: (models.calls > 0 && models.unpriced_calls == 0)
                .then(|| models::in_dollars(models.nanodollars)),
            ..Trial::default()
        };
        // Before the check, whose own step is not the agent's to answer for.
        let judged = self.verify(fork).await?;
        let check = self.run("check", self.check.clone(), fork, number).await?;
        trial.check_ending = describe::ending(&check);
        let (steps, tests) = self.read(fork, &mut trial).await?;
        trial.verdict = verify::name(judged.verdict.status()).into();
        trial.findings = findings(&judged, &steps);
        if check.exit_code == Some(0) {
            trial.weigh_check(self.at_start.get().copied().flatten(), tests);
        }
        trial.outcome = Outcome::of(check.exit_code == Some(0), &trial.findings);
        Ok(Ran {
            trial,
            agent: text::command(&agent.argv),
            trace: Recorded {
                id: agent.trace,
                steps,
                judged: Some(judged),
            },
        })
    }

    /// What cannot be started, or is cut off from outside, says nothing about the agent: it is an error.
    async fn run(&self, what: &str, mut start: RunStart, fork: &str, number: u32) -> Result<Step> {
        start.trial = fork.into();
        start
            .environment
            .retain(|it| !it.starts_with(format!("{NUMBER}=").as_bytes()));
        start.environment.push(format!("{NUMBER}={number}").into());
        start.allow_env.push(NUMBER.into());
        let (is_agent, mut last) = (start.resident.is_some(), Vec::new());
        let mut run = self.client.run(start).await?;
        let step = loop {
            match run.next().await? {
                Response::Output(output) if is_agent && self.verbose => {
                    out::remark(&text::block(output.data))
                }
                Response::Output(output) if is_agent => {
                    last.extend(output.data);
                    last.drain(..last.len().saturating_sub(LAST_WORDS));
                }
                Response::Warning(warning) => self.warn(warning),
                Response::Finished(finished) => {
                    break finished.step.ok_or(Error::incomplete("step"))?;
                }
                _ => {}
            }
        };
        let (problem, hint) = match step.ending() {
            _ if ruling::is_refused(&step) => {
                let rules = ruling::deciding(&step.ruling.clone().unwrap_or_default()).next();
                (
                    format!("policy refused the {what}: {}", rules.unwrap_or_default()),
                    "allow it in your settings; `belayctl policy check` explains a ruling",
                )
            }
            Ending::NotStarted => (
                format!(
                    "the {what} could not be started: {}",
                    text::line(step.notes.join("; "))
                ),
                "try it once with `belayctl wrap`",
            ),
            Ending::Interrupted => {
                return Err(Error::Io {
                    action: "finish a trial",
                    source: std::io::Error::other("the daemon stopped"),
                });
            }
            _ => {
                let line = last
                    .trim_ascii()
                    .rsplit(|&it| it == b'\n')
                    .next()
                    .unwrap_or_default();
                if step.exit_code != Some(0) && !line.is_empty() {
                    self.warn(format!(
                        "an agent failed, after printing: {}",
                        text::line(line)
                    ));
                }
                return Ok(step);
            }
        };
        Err(Error::Usage {
            message: problem,
            hint,
        })
    }

    /// Once, however many trials give the same warning.
    fn warn(&self, warning: String) {
        if self
            .warned
            .lock()
            .is_ok_and(|mut it| it.insert(warning.clone()))
        {
            out::warn(&[warning]);
        }
    }

    async fn verify(&self, fork: &str) -> Result<Judged> {
        let request = v1::VerifyRequest {
            workspace: self.check.workspace.clone(),
            environment: self.check.environment.clone(),
            tests: self.tests,
            trial: fork.into(),
            ..Default::default()
        };
        telemetry::judged(self.client.verify_with(request).await?).await
    }

    /// Adds what it did to `trial`, and returns the agent's steps and the check's tests.
    async fn read(
        &self,
        fork: &str,
        trial: &mut Trial,
    ) -> Result<(Vec<Step>, Option<v1::PrintedTests>)> {
        let mut responses = self.client.read_trial(&self.pinned, fork).await?;
        let (mut steps, mut is_agents, mut tests) = (Vec::new(), true, None);
        while let Some(response) = responses.next().await? {
            match response {
                Read::Diff(diff) => trial.patch += &text::block(diff.patch),
                Read::Step(it) => match it.step.ok_or(Error::incomplete("step"))? {
                    check if check.action() == Action::Run => {
                        (trial.check_output, is_agents) = (text::block(it.output_tail), false);
                        tests = it.tests;
                    }
                    step if is_agents => {
                        // Such as the one that only carries the agent's calls to its model.
                        let is_idle = step.action() == Action::Unannounced && it.written.is_empty();
                        trial
                            .steps
                            .extend((!is_idle).then(|| reported(&step, it.written)));
                        steps.push(step);
                    }
                    _ => {}
                },
            }
        }
        Ok((steps, tests))
    }
}

fn reported(step: &Step, written: Vec<v1::Written>) -> belay_report::Step {
    belay_report::Step {
        id: step.id.clone(),
        title: match step.action() {
            Action::Unannounced => "(unannounced)".into(),
            _ => describe::title(step),
        },
        ending: describe::ending(step),
        refused: ruling::is_refused(step),
        written: (written
            .into_iter()
            .map(|it| (text::line(it.path), it.digest)))
        .collect(),
    }
}

/// Worst first, and then in the order of the steps.
fn findings(judged: &Judged, steps: &[Step]) -> Vec<Finding> {
    let of_steps = steps
        .iter()
        .filter_map(|it| Some((&*it.id, &judged.steps.get(&it.id)?.findings)));
    let all = of_steps.chain([("", &judged.verdict.findings)]);
    let mut found =
        Vec::from_iter(all.flat_map(|(step, found)| found.iter().map(move |it| (step, it))));
    found.sort_by_key(|(_, it)| Reverse(it.status));
    // Each step of an agent without hooks has one, and the trace's own finding says the same.
    found.retain(|(_, it)| it.cause != "unannounced" || it.status() != Status::Warn);
    let findings = found.into_iter().map(|(step, it)| Finding {
        step: step.into(),
        status: verify::name(it.status()).into(),
        message: text::line(&it.message),
        check: it.check.clone(),
        cause: it.cause.clone(),
    });
    findings.collect()
}
