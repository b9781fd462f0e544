//! `suites`, and runs of suites as `verify` shows them.

use belay_sdk::v1::{RunSuitesRequest, Suite, SuiteRun};
use serde_json::{Value, json};

use crate::{
    context::Context,
    error::{Exit, Result},
    json,
    out::remark,
    text,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: crate::args::WhichTrace,
    /// Run them on a fork of the trace's final state
    #[arg(long)]
    run: bool,
    /// Run only the suite of this name
    #[arg(long, value_name = "NAME", requires = "run")]
    suite: Option<String>,
    /// Run only the test of this name
    #[arg(long, value_name = "NAME", requires = "run")]
    test: Option<String>,
}

pub async fn suites(cx: &mut Context, args: Args) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let suites = client
        .suites(&workspace, args.which.trace.as_deref())
        .await?;
    if suites.is_empty() {
        remark("belay: no suite was found; name one under [[tests.suite]] in .belay.toml\n");
    }
    if !args.run {
        let width = suites
            .iter()
            .map(|it| it.name.chars().count())
            .max()
            .unwrap_or(0);
        let line = |it: &Suite| {
            text::line(format!(
                "{:<width$}  {}  (from {})",
                it.name, it.command, it.source
            )) + "\n"
        };
        cx.report(
            || json::list(&suites, to_json),
            || suites.iter().map(line).collect(),
        )?;
        return Ok(Exit::SUCCESS);
    }
    let request = RunSuitesRequest {
        workspace: workspace.bytes(),
        trace: args.which.trace.unwrap_or_default(),
        environment: belay_sdk::environment(),
        suite: args.suite.unwrap_or_default(),
        test: args.test.unwrap_or_default(),
    };
    let (mut responses, mut runs) = (client.run_suites(request).await?, Vec::new());
    while let Some(run) = responses.next().await? {
        runs.push(run);
    }
    cx.report(
        || json::list(&runs, run_json),
        || runs.iter().map(in_full).collect(),
    )?;
    let any = |words: &[&str]| runs.iter().any(|run| words.contains(&&*run.result));
    Ok(match any(&["failed"]) {
        false if runs.is_empty() || any(&["not_run", "uncounted"]) => Exit::UNVERIFIED,
        failed => Exit::answer(!failed && any(&["passed"])),
    })
}

fn to_json(suite: &Suite) -> Value {
    json!({"name": suite.name, "dir": suite.dir, "command": suite.command, "source": suite.source})
}

pub fn run_json(run: &SuiteRun) -> Value {
    json!({
        "suite": run.suite.as_ref().map(to_json),
        "state": run.state,
        "result": run.result,
        "reason": run.reason,
        "passed": run.passed,
        "failed": run.failed,
        "skipped": run.skipped,
        "failed_tests": run.failed_tests,
        "duration_us": run.duration_us,
        "output": run.output,
    })
}

/// As in `pytest: 3 passed, 1 skipped in 0.4s`.
pub fn summary(run: &SuiteRun) -> String {
    let counts = [
        (run.passed, "passed"),
        (run.failed, "failed"),
        (run.skipped, "skipped"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let mut counts =
        Vec::from_iter(counts.map(|(count, word)| format!("{count} {word}"))).join(", ");
    if counts.is_empty() {
        counts = run.result.replace('_', " ");
    }
    let name = run.suite.as_ref().map_or("", |suite| &suite.name);
    text::line(format!(
        "{name}: {counts} in {}",
        text::duration(run.duration_us)
    ))
}

fn in_full(run: &SuiteRun) -> String {
    let details = run.output.lines().chain(run.reason.lines());
    let details: String = details
        .map(|line| format!("  {}\n", text::block(line)))
        .collect();
    format!("{}\n{details}", summary(run))
}
