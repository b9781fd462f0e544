//! `trace new`, `trace list` and `trace export`.

use belay_sdk::v1::Trace;
use serde_json::json;

use super::statements;
use crate::{
    context::Context,
    error::{Error, Exit, Result},
    json, text,
};

pub async fn new(cx: &mut Context, name: Option<&str>) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let trace = client.new_trace(&workspace, name).await?;
    cx.report(|| json::trace(&trace), || text::line(&trace.id) + "\n")?;
    Ok(Exit::SUCCESS)
}

pub async fn list(cx: &mut Context) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let traces = client.traces(&workspace).await?;
    cx.report(
        || json::list(&traces, json::trace),
        || traces.iter().map(line).collect(),
    )?;
    Ok(Exit::SUCCESS)
}

pub async fn export(cx: &mut Context, wanted: Option<&str>) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let mut pending = statements::of_trace(&client, &workspace, wanted).await?;
    let mut steps = client.steps_with_replies(&workspace, wanted).await?;
    let mut next = steps.next().await?;
    let traces = client.traces(&workspace).await?;
    // A step says which trace the daemon chose. Only an empty trace has to be looked up here.
    let trace = traces.iter().rfind(|trace| match (&next, wanted) {
        (Some(step), _) => trace.id == step.trace,
        (None, Some(wanted)) => {
            trace.steps == 0 && (trace.name == wanted || trace.id.starts_with(wanted))
        }
        (None, None) => true,
    });
    let trace = trace.ok_or_else(|| Error::Usage {
        message: format!("{} has no such trace", workspace.path().display()),
        hint: "`belayctl run` starts one, and `belayctl trace list` lists them",
    })?;
    let mut header =
        json!({"magic": "belay-trace-export", "version": 1, "trace": json::trace(trace)});
    let mut made = statements::take_after(&mut pending, "");
    if next.is_none() {
        header["statements"] = json::list(&made, statements::to_json);
    }
    cx.out.json(&header)?;
    while let Some(step) = next {
        made.extend(statements::take_after(&mut pending, &step.id));
        cx.out
            .json(&statements::with_step(&step, &std::mem::take(&mut made)))?;
        next = steps.next().await?;
    }
    Ok(Exit::SUCCESS)
}

fn line(trace: &Trace) -> String {
    let line = format!(
        "{} {}  {}  {:>10}  {}{}",
        if trace.current { '*' } else { ' ' },
        text::line(&trace.id),
        text::time(trace.started_unix_ms),
        text::count(trace.steps, "step"),
        text::line(&trace.name),
        if trace.live { " (running)" } else { "" },
    );
    format!("{}\n", line.trim_end())
}
