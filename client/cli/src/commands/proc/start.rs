//! `proc start`, `proc restart` and `proc up`.

use std::{ffi::OsString, time::Duration};

use belay_common::parse_duration;
use belay_sdk::{
    Client, Workspace,
    v1::{
        Process, ProcessState, RunStart, StartProcessRequest, Supervision,
        start_process_response::Response,
    },
};
use bytesize::ByteSize;

use super::{has_succeeded, report, show};
use crate::{
    context::Context,
    error::{Error, Exit, Result},
    flags::StepFlags,
    json, out,
    prompt::{self, Keyboard},
    run::{own_umask, summary},
    text,
};

#[derive(Debug, clap::Args)]
pub struct Wait {
    /// Return only when it is ready, and exit 1 if it fails first
    #[arg(long)]
    wait: bool,
}

#[derive(Debug, clap::Args)]
pub struct Start {
    /// What to call it
    name: String,
    #[command(flatten)]
    wait: Wait,
    /// Open a port of the workspace's loopback on the host's; a HOST_PORT of 0 is any that is free
    #[arg(long, value_name = "[HOST_PORT:]PORT")]
    publish: Vec<String>,
    /// Start another process first, and wait until it is ready
    #[arg(long, value_name = "NAME")]
    after: Vec<String>,
    /// It is ready once this port takes a connection
    #[arg(long, value_name = "PORT")]
    ready_port: Option<u16>,
    /// It is ready once a line of its output matches
    #[arg(long, value_name = "REGEX")]
    ready_log: Option<String>,
    /// It is ready once this shell line succeeds, read-only
    #[arg(long, value_name = "LINE")]
    ready_command: Option<String>,
    /// It is a job, and ready once it has exited with 0
    #[arg(long)]
    ready_on_exit: bool,
    /// It has failed if it is not ready by then [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    ready_timeout: Option<Duration>,
    /// It is alive while this port takes a connection
    #[arg(long, value_name = "PORT")]
    live_port: Option<u16>,
    /// It is alive while this shell line succeeds, read-only
    #[arg(long, value_name = "LINE")]
    live_command: Option<String>,
    /// The time between checks for liveness [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    live_every: Option<Duration>,
    /// It has failed when this many of them fail in a row [default: 3]
    #[arg(long, value_name = "N")]
    live_failures: Option<u32>,
    /// Give up after this many restarts with no stretch of health between [default: 3]
    #[arg(long, value_name = "N")]
    max_restarts: Option<u32>,
    /// The pause before the first restart, which then doubles [default: 500ms]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    backoff: Option<Duration>,
    /// The stretch of health that earns all restarts back [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    healthy_after: Option<Duration>,
    /// Before each restart, let the program under [recovery] propose other arguments
    #[arg(long)]
    recover: bool,
    /// The time between TERM and KILL [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,
    /// The most disk that its log takes, from 64kB to 1GB [default: 10MB]
    #[arg(long, value_name = "SIZE")]
    log_size: Option<ByteSize>,
    #[command(flatten)]
    flags: StepFlags,
    /// The command [default: the library's entry, or else what last had this name]
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub async fn start(
    cx: &mut Context,
    client: &Client,
    workspace: &Workspace,
    args: Start,
) -> Result<Exit> {
    let ms = |it: Option<Duration>| it.map(|it| it.as_millis().try_into().unwrap_or(u64::MAX));
    let supervision = Supervision {
        publish: args.publish,
        after: args.after,
        ready_port: args.ready_port.map(u32::from),
        ready_log: args.ready_log,
        ready_command: args.ready_command,
        ready_on_exit: args.ready_on_exit,
        ready_timeout_ms: ms(args.ready_timeout),
        live_port: args.live_port.map(u32::from),
        live_command: args.live_command,
        live_every_ms: ms(args.live_every),
        live_failures: args.live_failures,
        max_restarts: args.max_restarts,
        backoff_ms: ms(args.backoff),
        healthy_after_ms: ms(args.healthy_after),
        recover: args.recover,
        grace_ms: ms(args.grace),
        log_size: args.log_size.map(|it| it.as_u64()),
    };
    let request = StartProcessRequest {
        supervision: Some(supervision),
        ..request(args.name, args.flags.start(workspace, &args.command)?)
    };
    let launched = launch(client, request).await?;
    let (process, exit) = outcome(client, workspace, launched, &args.wait).await?;
    report(cx, &process).map(|()| exit)
}

pub async fn restart(
    cx: &mut Context,
    client: &Client,
    workspace: &Workspace,
    name: String,
    wait: Wait,
) -> Result<Exit> {
    let request = StartProcessRequest {
        restart: true,
        ..request(name, workspace.command([""; 0]))
    };
    let launched = launch(client, request).await?;
    let (process, exit) = outcome(client, workspace, launched, &wait).await?;
    report(cx, &process).map(|()| exit)
}

pub async fn up(
    cx: &mut Context,
    client: &Client,
    workspace: &Workspace,
    wait: Wait,
) -> Result<Exit> {
    let mut enabled = client.library(workspace).await?;
    enabled.retain(|it| it.enabled);
    if enabled.is_empty() {
        out::remark("belay: no [[process]] for this workspace has `enabled = true`\n");
    }
    let (mut launched, mut worst) = (Vec::new(), 0);
    for entry in enabled {
        let request = request(entry.name, workspace.command([""; 0]));
        // One that is untrusted or wrong is no reason to leave the others down.
        match launch(client, request).await {
            Ok(it) => launched.push(it),
            Err(error) if error.exit() == Exit::USAGE => {
                out::remark(&error.render());
                worst = Exit::USAGE.0;
            }
            Err(error) => return Err(error),
        }
    }
    // Only now, since one may need another to become ready.
    let mut processes = Vec::new();
    for it in launched {
        let (process, exit) = outcome(client, workspace, it, &wait).await?;
        worst = worst.max(exit.0);
        processes.push(process);
    }
    cx.report(
        || json::list(&processes, show::to_json),
        || show::table(&processes),
    )?;
    Ok(Exit(worst))
}

fn request(name: String, start: RunStart) -> StartProcessRequest {
    let start = RunStart {
        can_ask: Keyboard::is_present(),
        umask: Some(own_umask()),
        ..start
    };
    StartProcessRequest {
        start: Some(start),
        name,
        ..Default::default()
    }
}

/// With the code to exit with if it does not run.
async fn launch(client: &Client, request: StartProcessRequest) -> Result<(Process, Exit)> {
    let can_ask = request.start.as_ref().is_some_and(|it| it.can_ask);
    let (mut responses, mut failure) = (client.start_process(request).await?, Exit::NEGATIVE);
    let mut next = responses.next().await?;
    loop {
        match next.ok_or(Error::incomplete("process"))? {
            Response::Process(process) => return Ok((process, failure)),
            Response::Warning(warning) => out::remark(&text::warning(&warning)),
            Response::Question(approval) if can_ask => {
                next = prompt::ask_until(client, &approval, responses.next()).await?;
                continue;
            }
            Response::Question(approval) => out::remark(&prompt::waiting(&approval)),
            Response::Refused(step) => {
                out::remark(&summary::summary(&step, false));
                failure = Exit::REFUSED;
            }
            _ => {}
        }
        next = responses.next().await?;
    }
}

async fn outcome(
    client: &Client,
    workspace: &Workspace,
    (mut process, failure): (Process, Exit),
    wait: &Wait,
) -> Result<(Process, Exit)> {
    if wait.wait {
        process = client.wait_process(workspace, &process.name, true).await?;
    }
    if has_succeeded(&process) || process.state() == ProcessState::Running {
        return Ok((process, Exit::SUCCESS));
    }
    let name = text::line(&process.name);
    out::remark(&format!(
        "belay: {name} is not running; see `belayctl proc logs {name}`\n"
    ));
    Ok((process, failure))
}
