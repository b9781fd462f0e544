//! `eval`: one task, many times, on forks of one snapshot.

mod files;
mod screen;
mod trial;

use std::{ffi::OsString, sync::Arc, time::Duration};

use belay_report::{
    Baseline, Report, Task, Trial,
    otlp::{self, Recorded},
};
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use tokio::{sync::watch, task::JoinSet};

use self::trial::Bench;
use super::telemetry;
use crate::{
    context::Context,
    error::{Error, Exit, Result},
    flags::{self, StepFlags},
    out,
    run::{self, Signals},
    text,
};

const MAX_JOBS: i64 = 32;

#[derive(Debug, clap::Args)]
pub struct Eval {
    /// How many trials to run, for each configuration
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 8,
        value_parser = clap::value_parser!(u32).range(1..=i64::from(Baseline::MAX_TRIALS)))]
    trials: u32,
    /// A shell line that exits with 0 if the task is done; it runs on what each trial leaves
    #[arg(long, value_name = "CMD", value_parser = NonEmpty::new())]
    check: String,
    /// End the check after this long, and count it as failed
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = flags::timeout)]
    check_timeout: Duration,
    /// Judge each trial as `verify --tests` does, which runs the original tests on its final code
    #[arg(long)]
    tests: bool,
    /// How many trials to run at once
    #[arg(short, long, value_name = "COUNT", default_value_t = 1,
        value_parser = clap::value_parser!(u32).range(1..=MAX_JOBS))]
    jobs: u32,
    /// Run with your policy on, off, or both ways to compare; the sandbox and the host's rules always hold
    #[arg(long, value_enum, default_value_t = Policy::On)]
    policy: Policy,
    #[command(flatten)]
    files: files::Files,
    /// Send the trials' spans to this OTLP/HTTP address [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", require_equals = true)]
    otlp: Option<Option<String>>,
    /// Pass on what the agent prints, to stderr
    #[arg(short, long, conflicts_with = "quiet")]
    verbose: bool,
    /// Print no line for each trial as it ends
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    preset: run::wrap::Preset,
    #[command(flatten)]
    flags: StepFlags,
    /// The agent and its arguments, as for `wrap`; it gets no stdin
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Policy {
    On,
    Off,
    Both,
}

/// A configuration.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Arm {
    without_policy: bool,
}

impl Arm {
    fn name(self) -> &'static str {
        if self.without_policy {
            "policy off"
        } else {
            "policy on"
        }
    }
}

/// The trials that have ended, and what kept the others from it.
#[derive(Default)]
struct Results {
    task: Task,
    notes: Vec<String>,
    trials: Vec<(Arm, Trial)>,
    /// Kept only for `--otlp`.
    traces: Vec<Recorded>,
    failure: Option<Error>,
}

impl Eval {
    fn arms(&self) -> Vec<Arm> {
        let switches: &[bool] = match self.policy {
            Policy::On => &[false],
            Policy::Off => &[true],
            Policy::Both => &[false, true],
        };
        (switches
            .iter()
            .map(|&without_policy| Arm { without_policy }))
        .collect()
    }
}

pub async fn eval(cx: &mut Context, args: Eval) -> Result<Exit> {
    if args.check.trim().is_empty() {
        return Err(Error::Usage {
            message: "the check is blank, so every trial would pass".into(),
            hint: "give a command, as in --check 'cargo test'",
        });
    }
    let (workspace, arms) = (cx.workspace()?, args.arms());
    let baseline = args.files.prepare(&arms)?;
    let exporter = (args.otlp.as_ref())
        .map(|it| telemetry::required_exporter(it.as_deref()))
        .transpose()?;
    let plain = |command: &[OsString]| {
        Ok::<_, Error>(run::unattended(args.flags.start(&workspace, command)?))
    };
    let agent = args.preset.resident(plain(&args.command)?);
    let check = trial::check(
        plain(&["sh".into(), "-c".into(), args.check.clone().into()])?,
        args.check_timeout,
    );

    let client = cx.connect().await?;
    let pinned = client.pin(&workspace).await?;
    let mut signals = Signals::catch().map_err(Error::io("catch signals"))?;
    let stop = watch::Sender::new(false);
    let bench = Arc::new(Bench {
        client,
        pinned,
        agent,
        check,
        tests: args.tests,
        verbose: args.verbose,
        stop: stop.subscribe(),
        warned: Default::default(),
        at_start: Default::default(),
    });
    let (mut results, mut caught) = (Results::default(), None);
    let interrupt = async {
        caught = Some(signals.fatal().await);
        stop.send_replace(true);
        // A second one does not wait for the forks to be deleted. The daemon goes on with that.
        signals.fatal().await;
    };
    tokio::select! {
        () = run_all(&args, &bench, &stop, &mut results) => {}
        () = interrupt => {}
    }

    let of_arm = |arm: &Arm| {
        let trials = results.trials.iter().filter(|(it, _)| it == arm);
        (
            arm.name().into(),
            trials.map(|(_, it)| it.clone()).collect(),
        )
    };
    let complete = results.trials.len() == args.trials as usize * arms.len();
    let mut report = Report::new(results.task, complete, arms.iter().map(of_arm).collect());
    report.notes.extend(results.notes);
    if let Some(baseline) = baseline.filter(|_| complete) {
        args.files.hold(&mut report, &baseline)?;
    }
    // The trials that did end were paid for.
    if !results.trials.is_empty() {
        let written = args.files.write(&report);
        cx.report(|| serde_json::json!(report), || screen::report(&report))?;
        cx.out.flush()?;
        let spans = || otlp::of_report(&report, &results.traces, telemetry::caller());
        written.and(exporter.map_or(Ok(()), |it| telemetry::send(&it, &spans())))?;
    }
    match (caught, results.failure) {
        (Some(signal), _) => Ok(Exit::signal(signal)),
        (None, Some(error)) => Err(error),
        (None, None) => Ok(Exit::answer(!report.has_regressed())),
    }
}

/// Returns once every fork has been deleted. The first error stops the other trials.
async fn run_all(
    args: &Eval,
    bench: &Arc<Bench>,
    stop: &watch::Sender<bool>,
    results: &mut Results,
) {
    let arms = args.arms();
    results.notes.extend_from_slice(bench.pinned.notes());
    match bench.rehearse(arms[0]).await {
        Ok(Some((check, doubt))) => {
            results.task.check = check;
            results.notes.extend(doubt);
        }
        Ok(None) => return,
        Err(error) => return results.failure = Some(error),
    }
    out::warn(&results.notes);

    // The configurations take turns, so that a change in the provider or the load hits both alike.
    let mut waiting =
        (1..=args.trials).flat_map(|number| arms.iter().map(move |&arm| (arm, number)));
    let mut running = JoinSet::new();
    loop {
        while running.len() < args.jobs as usize
            && !*stop.borrow()
            && let Some((arm, number)) = waiting.next()
        {
            let bench = bench.clone();
            running.spawn(async move { (arm, bench.trial(arm, number).await) });
        }
        let Some(joined) = running.join_next().await else {
            return;
        };
        match joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
            (arm, Ok(Some(ran))) => {
                if !args.quiet {
                    let (of, arm) = (args.trials, (arms.len() > 1).then(|| arm.name()));
                    out::remark(&screen::progress(&ran.trial, of, arm));
                }
                let gaps = ran
                    .trace
                    .judged
                    .iter()
                    .flat_map(|it| &it.verdict.not_covered);
                // Only what the user's own settings have turned off is worth a note.
                for gap in gaps.filter(|it| it.starts_with("weakened tests")) {
                    let note = format!("the verdicts do not cover {}", text::line(gap));
                    if !results.notes.contains(&note) {
                        results.notes.push(note);
                    }
                }
                results.task.agent = ran.agent;
                results
                    .traces
                    .extend(args.otlp.is_some().then_some(ran.trace));
                results.trials.push((arm, ran.trial));
            }
            (_, Ok(None)) => {}
            (_, Err(error)) => {
                results.failure.get_or_insert(error);
                stop.send_replace(true);
            }
        }
    }
}
