//! `telemetry`: traces and verdicts as OpenTelemetry spans.

mod correlate;

use std::{env, path::PathBuf};

use belay_report::otlp::{self, Exporter, Judged, Recorded, SendError, Spans};
use belay_sdk::{
    Responses, TraceParent,
    v1::{VerifyResponse, verify_response::Response},
};
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use serde_json::json;

use crate::{
    args::WhichTrace,
    context::Context,
    error::{Error, Exit, Result},
    out, text,
};

#[derive(Debug, clap::Subcommand)]
pub enum Telemetry {
    /// Send a trace and its verdict to a collector, as identifiers only; with no endpoint, print them
    Export {
        #[command(flatten)]
        which: Which,
        /// The collector's OTLP/HTTP address [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
        #[arg(long, value_name = "URL", value_parser = NonEmpty::new())]
        endpoint: Option<String>,
        /// Print OTLP's JSON, even if the environment names an endpoint
        #[arg(long, conflicts_with = "endpoint")]
        print: bool,
    },
    /// Match another program's spans with the steps that ran under them, and their verdicts
    #[command(visible_alias = "correlate")]
    Import {
        /// OTLP, as JSON, JSON Lines or protobuf; `-` for stdin
        file: PathBuf,
        #[command(flatten)]
        which: Which,
    },
}

#[derive(Debug, clap::Args)]
pub struct Which {
    #[command(flatten)]
    trace: WhichTrace,
    /// Leave out the verdicts, and so replay nothing
    #[arg(long)]
    no_verify: bool,
}

pub async fn dispatch(cx: &mut Context, command: Telemetry) -> Result<Exit> {
    let (which, exporter) = match command {
        Telemetry::Import { file, which } => return correlate::import(cx, &file, which).await,
        Telemetry::Export {
            which, print: true, ..
        } => (which, None),
        Telemetry::Export {
            which, endpoint, ..
        } => (which, exporter(endpoint.as_deref())?),
    };
    let spans = which.read(cx).await?.spans(caller());
    let Some(exporter) = exporter else {
        cx.out.write(otlp::to_json(&service(), &spans))?;
        return Ok(Exit::SUCCESS);
    };
    send(&exporter, &spans)?;
    let trace = spans
        .last()
        .map(|it| hex::encode(&it.trace_id))
        .unwrap_or_default();
    cx.report(
        || json!({"spans": spans.len(), "trace_id": trace}),
        || {
            let (count, host) = (
                text::count(spans.len() as u64, "span"),
                text::line(exporter.host()),
            );
            format!("sent {count} to {host}; the trace's own is in {trace}\n")
        },
    )?;
    Ok(Exit::SUCCESS)
}

impl Which {
    async fn read(&self, cx: &mut Context) -> Result<Recorded> {
        let (client, workspace) = cx.open().await?;
        let steps = client
            .steps(&workspace, self.trace.trace.as_deref())
            .await?;
        let steps = steps.collect().await?;
        let id = steps
            .first()
            .map(|it| it.trace.clone())
            .ok_or(Error::Usage {
                message: "the trace has no steps".into(),
                hint: "`belayctl trace list` lists the others",
            })?;
        let judged = match self.no_verify {
            true => None,
            false => Some(judged(client.verify(&workspace, Some(&id)).await?).await?),
        };
        Ok(Recorded { id, steps, judged })
    }
}

pub async fn judged(mut responses: Responses<VerifyResponse, Response>) -> Result<Judged> {
    let mut judged = Judged::default();
    loop {
        match responses
            .next()
            .await?
            .ok_or(Error::incomplete("verdict"))?
        {
            Response::Started(_) => {}
            Response::Step(mut it) => drop(
                judged
                    .steps
                    .insert(it.step.take().unwrap_or_default().id, it),
            ),
            Response::Verdict(verdict) => return Ok(Judged { verdict, ..judged }),
        }
    }
}

/// The span that this process runs under.
pub fn caller() -> Option<TraceParent> {
    TraceParent::parse(&env::var(TraceParent::VARIABLE).ok()?)
}

fn service() -> String {
    let named = env::var("OTEL_SERVICE_NAME")
        .ok()
        .filter(|it| !it.is_empty());
    named.unwrap_or_else(|| "belay".into())
}

fn exporter(endpoint: Option<&str>) -> Result<Option<Exporter>> {
    Exporter::new(endpoint, &|name| env::var(name).ok()).map_err(error)
}

pub fn required_exporter(endpoint: Option<&str>) -> Result<Exporter> {
    exporter(endpoint)?.ok_or(Error::Usage {
        message: "no endpoint is given, and OTEL_EXPORTER_OTLP_ENDPOINT is not set".into(),
        hint: "join the collector's address to the flag, as in --otlp=http://localhost:4318",
    })
}

pub fn send(exporter: &Exporter, spans: &Spans) -> Result<()> {
    let warnings = exporter.send(&service(), spans).map_err(error)?;
    out::warn(&Vec::from_iter(
        warnings
            .iter()
            .map(|it| format!("the collector says: {}", text::line(it))),
    ));
    Ok(())
}

fn error(error: SendError) -> Error {
    match error {
        SendError::Setting(problem) => Error::Usage {
            message: problem.into(),
            hint: "docs/telemetry.md lists the settings; an endpoint looks like http://localhost:4318",
        },
        failed => {
            Error::io("export the spans")(std::io::Error::other(text::line(failed.to_string())))
        }
    }
}
