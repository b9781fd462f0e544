//! `telemetry import`. Steps and spans are matched by id alone, never by time or name.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::Path,
};

use belay_report::otlp::{self, Foreign, MAX_IMPORT_BYTES};
use belay_sdk::{TraceParent, v1::Step};
use serde_json::{Value, json};

use super::Which;
use crate::{
    commands::verify,
    context::Context,
    describe,
    error::{Error, Exit, Result},
    text,
};

struct Row<'a> {
    step: &'a Step,
    caller: Option<TraceParent>,
    /// The name of that span, if the file has it.
    span: Option<&'a String>,
    status: Option<&'static str>,
}

pub async fn import(cx: &mut Context, file: &Path, which: Which) -> Result<Exit> {
    let spans = read(file)?;
    let trace = which.read(cx).await?;
    let rows = Vec::from_iter(trace.steps.iter().map(|step| {
        let (caller, verdict) = (
            otlp::caller(step),
            trace.judged.as_ref().and_then(|it| it.steps.get(&step.id)),
        );
        Row {
            step,
            caller,
            span: caller.and_then(|it| spans.get(&(it.trace, it.span))),
            status: verdict.map(|it| verify::name(it.status())),
        }
    }));
    let matched = Vec::from_iter(
        rows.iter()
            .filter(|it| it.span.is_some())
            .filter_map(|it| it.caller),
    );
    let used = HashSet::<_>::from_iter(matched.iter().map(|it| (it.trace, it.span))).len();
    let status = trace
        .judged
        .as_ref()
        .map(|it| verify::name(it.verdict.status()));
    cx.report(
        || {
            json!({
                "trace": trace.id,
                "status": status,
                "matched": matched.len(),
                "spans": spans.len(),
                "spans_without_steps": spans.len() - used,
                "steps": crate::json::list(&rows, Row::to_json),
            })
        },
        || {
            format!(
                "{}{} of {} matched, under {used} of the file's {}{}\n",
                String::from_iter(rows.iter().map(Row::line)),
                matched.len(),
                text::count(rows.len() as u64, "step"),
                text::count(spans.len() as u64, "span"),
                status.map_or_else(String::new, |it| format!("; the trace's verdict is {it}"))
            )
        },
    )?;
    Ok(Exit::answer(!matched.is_empty()))
}

fn read(path: &Path) -> Result<Foreign> {
    let (mut bytes, limit) = (Vec::new(), MAX_IMPORT_BYTES as u64 + 1);
    let read = match path.as_os_str() == "-" {
        true => io::stdin().take(limit).read_to_end(&mut bytes),
        false => File::open(path).and_then(|it| it.take(limit).read_to_end(&mut bytes)),
    };
    read.map_err(|source| Error::Input {
        path: path.into(),
        source,
    })?;
    otlp::import(&bytes).map_err(|error| Error::Usage {
        message: format!("cannot import {}: {error}", path.display()),
        hint: "give OTLP traces, as a collector's `file` exporter writes them",
    })
}

impl Row<'_> {
    fn to_json(&self) -> Value {
        let span = self.caller.zip(self.span).map(|(caller, name)| {
            json!({
                "trace_id": format!("{:032x}", caller.trace),
                "span_id": format!("{:016x}", caller.span),
                "name": name,
            })
        });
        json!({
            "id": self.step.id,
            "status": self.status,
            "traceparent": self.caller.map(|it| it.to_string()),
            "span": span,
        })
    }

    fn line(&self) -> String {
        let span = match (self.caller, self.span) {
            (None, _) => "no traceparent".into(),
            (Some(caller), None) => format!("span {:016x}, which is not in the file", caller.span),
            (Some(caller), Some(name)) => format!(
                "span {:016x} {}",
                caller.span,
                text::clip(&text::line(name), 60)
            ),
        };
        let status = self.status.map_or_else(String::new, |it| format!("  {it}"));
        format!("{}{status}\n  {span}\n", describe::reference(self.step))
    }
}
