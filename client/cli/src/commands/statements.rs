//! `statement`, and statements as other commands show them.

use std::io::{self, Read};

use belay_sdk::{
    Client, Workspace,
    v1::{Statement, Step},
};
use serde_json::{Value, json};

use crate::{
    context::Context,
    error::{Error, Exit, Result},
    json, text,
};

/// More than the daemon takes, so that it is the one to refuse.
const STDIN_LIMIT: u64 = 512 << 10;

#[derive(Debug, clap::Args)]
pub struct Record {
    /// The agent's own words, or `-` to read them from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The trace that it is about [default: the current one]
    #[arg(long)]
    trace: Option<String>,
}

pub async fn record(cx: &mut Context, args: Record) -> Result<Exit> {
    let mut words = args.text;
    if words == "-" {
        let mut bytes = Vec::new();
        (io::stdin().take(STDIN_LIMIT).read_to_end(&mut bytes)).map_err(Error::io("read stdin"))?;
        words = String::from_utf8_lossy(&bytes).into();
    }
    let (client, workspace) = cx.open().await?;
    let trace = args.trace.as_deref();
    let statement = client.record_statement(&workspace, trace, &words).await?;
    cx.report(|| to_json(&statement), || text::line(&statement.id) + "\n")?;
    Ok(Exit::SUCCESS)
}

/// A trace's statements, oldest first. A daemon of an earlier release has none.
pub async fn of_trace(
    client: &Client,
    workspace: &Workspace,
    trace: Option<&str>,
) -> Result<Vec<Statement>> {
    let mut responses = match client.statements(workspace, trace).await {
        Err(belay_sdk::Error::Unsupported(_)) => return Ok(Vec::new()),
        other => other?,
    };
    let mut statements = Vec::new();
    while let Some(statement) = responses.next().await? {
        statements.push(statement);
    }
    Ok(statements)
}

/// Takes those that were made after this step and before the next; with no step, before the first.
pub fn take_after(statements: &mut Vec<Statement>, step: &str) -> Vec<Statement> {
    let count = statements
        .iter()
        .take_while(|it| it.after_step == step)
        .count();
    statements.drain(..count).collect()
}

/// Its start, on one line.
pub fn excerpt(statement: &Statement, width: usize) -> String {
    let words = Vec::from_iter(statement.text.split_whitespace().take(width));
    match statement.purged {
        true => "(purged)".into(),
        false => format!("\"{}\"", text::clip(&text::line(words.join(" ")), width)),
    }
}

pub fn log_line(statement: &Statement) -> String {
    let (id, time) = (text::line(&statement.id), text::time(statement.unix_ms));
    format!(
        "{id}  {time}  {:<11}  {}\n",
        "statement",
        excerpt(statement, 58)
    )
}

pub fn to_json(statement: &Statement) -> Value {
    json!({
        "id": statement.id,
        "trace": statement.trace,
        "unix_ms": statement.unix_ms,
        "text": statement.text,
        "purged": statement.purged,
        "after_step": statement.after_step,
        "says": statement.says,
    })
}

/// A step as `log` and `trace export` give it, with the statements that were made around it.
pub fn with_step(step: &Step, made: &[Statement]) -> Value {
    let mut object = json::step(step);
    object["statements"] = json::list(made, to_json);
    object
}
