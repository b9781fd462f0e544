//! `mcp`. The daemon reads the protocol, so the proxy's client only relays bytes.

use std::ffi::OsString;

use belay_sdk::v1::{ChangedTool, Ending, McpOptions, RunFinished, RunStart, run_start::Resident};
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use serde_json::json;

use super::mcp_own;
use crate::{
    context::Context,
    describe,
    error::{Error, Exit, Result},
    flags::StepFlags,
    json,
    run::{self, Manner, Streams},
    text,
};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Mcp {
    #[command(subcommand)]
    own: Option<Own>,
    /// The SERVER of mcp__SERVER__TOOL in rules [default: its package or program, such as `git` for mcp-server-git]
    #[arg(long, value_parser = NonEmpty::new())]
    name: Option<String>,
    /// Let calls that may write run together. Their changes may then be impossible to tell apart
    #[arg(long)]
    parallel: bool,
    #[command(flatten)]
    flags: StepFlags,
    #[command(flatten)]
    remote: mcp_own::remote::Flags,
    /// Print no summary and no progress bar
    #[arg(short, long)]
    quiet: bool,
    /// The server and its arguments; flags after the program are its own
    #[arg(
        required_unless_present = "url",
        trailing_var_arg = true,
        value_name = "SERVER"
    )]
    command: Vec<OsString>,
}

#[derive(Debug, clap::Subcommand)]
enum Own {
    /// Show the tools whose definitions have changed since their first use
    Changes {
        /// A server's name [default: every server]
        #[arg(value_parser = NonEmpty::new())]
        server: Option<String>,
    },
    /// Trust a server's changed tools as they are now
    Accept {
        /// The server's name
        #[arg(value_parser = NonEmpty::new())]
        server: String,
        /// Only this tool
        #[arg(value_parser = NonEmpty::new())]
        tool: Option<String>,
    },
    #[command(flatten)]
    Tools(mcp_own::Command),
}

impl Mcp {
    /// Whether its exit code is a server's.
    pub fn is_proxy(&self) -> bool {
        self.own.is_none()
    }
}

pub async fn dispatch(cx: &mut Context, args: Mcp) -> Result<Exit> {
    match args.own {
        None => proxy(cx, args).await,
        Some(Own::Tools(command)) => mcp_own::dispatch(cx, command).await,
        Some(Own::Changes { server }) => {
            let (client, workspace) = cx.open().await?;
            let tools = client.changed_tools(&workspace, server.as_deref()).await?;
            report(cx, &tools.collect().await?, "has changed")
        }
        Some(Own::Accept { server, tool }) => {
            let (client, workspace) = cx.open().await?;
            let tools = client
                .accept_changed_tools(&workspace, &server, tool.as_deref())
                .await?;
            report(cx, &tools.collect().await?, "is accepted")
        }
    }
}

async fn proxy(cx: &mut Context, args: Mcp) -> Result<Exit> {
    if cx.json {
        return Err(Error::Usage {
            message: "the proxy's stdout is the server's, so it has no --json".into(),
            hint: "use `belayctl log --json` for its steps",
        });
    }
    if mcp_own::wrapped::is_wrapped() {
        return Err(mcp_own::wrapped::start(&args.command, &args.flags));
    }
    // Any terminal is the client's, to draw on and to read from.
    let streams = Streams {
        terminal: None,
        screen: None,
        merged: false,
        stderr_is_terminal: false,
        ..Streams::inspect(false)
    };
    let mut start = args.flags.start(&cx.workspace()?, &args.command)?;
    args.remote.apply(&mut start)?;
    let start = RunStart {
        can_ask: false,
        resident: Some(Resident::Mcp(McpOptions {
            name: args.name.unwrap_or_default(),
            parallel: args.parallel,
            remote: args.remote.url.is_some(),
        })),
        ..run::with_streams(start, &streams)
    };
    let manner = Manner {
        quiet: args.quiet,
        summary,
    };
    run::drive(cx, start, &streams, manner).await
}

/// For the client's log: only what would explain a server that did not work.
fn summary(finished: &RunFinished, _: &Streams) -> String {
    match &finished.step {
        Some(step) if finished.resident.is_none() || step.ending() == Ending::NotStarted => {
            run::summary::summary(step, false)
        }
        Some(step) => {
            let denials = step.denials.iter().filter(|it| !it.routine).take(10);
            denials
                .map(|it| format!("belay: {}\n", describe::denial(it)))
                .collect()
        }
        None => String::new(),
    }
}

fn report(cx: &mut Context, tools: &[ChangedTool], what: &str) -> Result<Exit> {
    let to_json = |it: &ChangedTool| json!({"server": it.server, "tool": it.tool, "members": it.members, "patch": it.patch});
    let to_text = |it: &ChangedTool| {
        let heading = format!(
            "{} of {} {what}: {}",
            it.tool,
            it.server,
            it.members.join(", ")
        );
        format!("{}\n{}", text::line(heading), text::block(&it.patch))
    };
    cx.report(
        || json::list(tools, to_json),
        || match tools {
            [] => "No tool has changed since its first use.\n".into(),
            tools => tools.iter().map(to_text).collect(),
        },
    )?;
    Ok(Exit::SUCCESS)
}
