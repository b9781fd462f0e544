//! `policy check`.

use belay_sdk::v1::{ToolCall, check_policy_request::Call};
use clap::{ArgGroup, Subcommand, builder::NonEmptyStringValueParser as NonEmpty};

use super::scenarios;
use crate::{
    context::Context,
    error::{Error, Exit, Result},
    flags::StepFlags,
    out, ruling,
};

#[derive(Debug, Subcommand)]
pub enum Policy {
    /// Say what policy would decide about a shell line or a tool call; nothing is run
    Check(Box<Check>),
    /// Decide the calls in scenario files, and report false accepts and false rejects
    Test(Box<scenarios::Test>),
    /// Propose Cedar rules from denials and cases labelled corrupt, and try them on the history; none is applied
    Suggest,
}

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("call").required(true).args(["shell", "tool"])))]
pub struct Check {
    /// A shell line
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    shell: Option<String>,
    /// A tool's name, such as Edit or mcp__SERVER__TOOL
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    tool: Option<String>,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", conflicts_with = "shell")]
    args: Option<String>,
    /// Who calls the tool, for business rules [default: the configured actor]
    #[arg(long, value_name = "ID", conflicts_with = "shell")]
    actor: Option<String>,
    /// Context for business rules, as a JSON object
    #[arg(long, value_name = "JSON", conflicts_with = "shell")]
    context: Option<String>,
    #[command(flatten, next_help_heading = "As for run")]
    flags: StepFlags,
}

pub async fn dispatch(cx: &mut Context, command: Policy) -> Result<Exit> {
    match command {
        Policy::Check(args) => check(cx, *args).await,
        Policy::Suggest => super::suggest::suggest(cx).await,
        Policy::Test(args) => scenarios::test(cx, *args).await,
    }
}

async fn check(cx: &mut Context, args: Check) -> Result<Exit> {
    let (client, workspace) = cx.open().await?;
    let call = match args.shell {
        Some(line) => Call::Shell(line),
        None => Call::Tool(ToolCall {
            name: args.tool.unwrap_or_default(),
            arguments_json: args.args.unwrap_or_default(),
            actor: args.actor.unwrap_or_default(),
            context_json: args.context.unwrap_or_default(),
        }),
    };
    let checked = client
        .check_policy(args.flags.start(&workspace, &[])?, call)
        .await?;
    out::warn(&checked.warnings);
    let ruling = checked.ruling.ok_or(Error::incomplete("ruling"))?;
    cx.report(
        || ruling::to_json(&ruling),
        || {
            let lines: String = ruling::lines(&ruling)
                .map(|line| format!("  {line}\n"))
                .collect();
            format!("{}\n{lines}", ruling::decision(ruling.decision()))
        },
    )?;
    Ok(Exit::SUCCESS)
}
