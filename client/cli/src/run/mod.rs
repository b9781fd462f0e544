//! `run`: one step, whose streams, signals and terminal behave as they would without Belay.

mod judgement;
mod output;
mod progress;
mod question;
mod relay;
mod signals;
mod stdin;
mod streams;
pub mod summary;
mod terminal;
pub mod wrap;

use belay_sdk::{
    Workspace,
    v1::{OutputStream, RunFinished, RunStart, Step},
};
use rustix::{fs::Mode, process::umask};

use self::relay::{Ended, Relay};
pub use self::{signals::Signals, streams::Streams, terminal::is_foreground};
use crate::{
    args,
    commands::revert,
    context::Context,
    error::{Error, Exit, Result},
    json,
    prompt::Keyboard,
    ruling,
};

/// How a command's end is told.
pub struct Manner {
    /// No progress bar, and no `summary` unless policy refused the command.
    pub quiet: bool,
    /// For stderr.
    pub summary: fn(&RunFinished, &Streams) -> String,
}

pub async fn run(cx: &mut Context, args: args::Run) -> Result<Exit> {
    let streams = Streams::inspect(cx.json);
    let start = request(&cx.workspace()?, &args, &streams)?;
    let manner = Manner {
        quiet: args.quiet,
        summary: |finished, streams| {
            let summary = |step| summary::summary(step, streams.stderr_is_terminal);
            finished.step.as_ref().map(summary).unwrap_or_default()
        },
    };
    drive(cx, start, &streams, manner).await
}

/// Runs a command or a resident, whose streams, signals and terminal are this process's.
pub async fn drive(
    cx: &mut Context,
    start: RunStart,
    streams: &Streams,
    manner: Manner,
) -> Result<Exit> {
    let is_resident = start.resident.is_some() && !start.dry_run;
    let client = cx.connect().await?;

    // Caught from before the step can start, so that none that is meant for it kills us instead.
    let mut signals = Signals::catch().map_err(Error::io("catch signals"))?;
    let decided = async {
        let can_ask = start.can_ask;
        let mut run = client.run(start).await?;
        if can_ask {
            question::until_decided(&client, &mut run).await?;
        }
        Ok::<_, Error>(run)
    };
    let run = tokio::select! {
        run = decided => run?,
        signal = signals.fatal() => return Ok(Exit::signal(signal)),
    };
    let mut relay = Relay::new(run, signals, streams, manner.quiet)?;
    if is_resident {
        relay.spare_the_screen();
    }
    let finished = match relay.until_finished().await? {
        Ended::Finished(finished) => finished,
        Ended::Abandoned(exit) => return Ok(exit),
    };
    let step = finished.step.as_ref().ok_or(Error::incomplete("step"))?;
    if cx.json {
        let (outputs, truncated) = relay.captured();
        let mut document = json::step_with_output(step, outputs, truncated);
        document["diffs"] = json::list(&finished.diffs, json::file_diff);
        document["rejection"] = (finished.rejection.as_ref())
            .map(|it| {
                let mut object = ruling::to_json(&it.ruling.clone().unwrap_or_default());
                object["undo"] = it.revert.as_ref().map(revert::to_json).into();
                object
            })
            .into();
        document["judgement"] = finished.judgement.as_ref().map(judgement::to_json).into();
        if let Some(resident) = &finished.resident {
            document["resident"] = wrap::to_json(resident);
        }
        relay.print(OutputStream::Stdout, format!("{document}\n").into())?;
    } else {
        let mut remarks = dry_run_diff(&finished, streams);
        if !manner.quiet || ruling::is_refused(step) {
            remarks.extend((manner.summary)(&finished, streams).bytes());
        }
        remarks.extend(
            finished
                .rejection
                .iter()
                .flat_map(|it| summary::rejection(it).into_bytes()),
        );
        let judged = finished.judgement.as_ref();
        remarks.extend(
            judged
                .map_or_else(String::new, |it| judgement::to_text(it, manner.quiet))
                .bytes(),
        );
        relay.print(OutputStream::Stderr, remarks)?;
    }
    let enforced = finished.judgement.as_ref().is_some_and(|it| it.enforced);
    let exit = match enforced || finished.rejection.is_some() {
        true => Exit::REFUSED,
        false => exit(step),
    };
    relay.close(exit).await
}

fn request(workspace: &Workspace, args: &args::Run, streams: &Streams) -> Result<RunStart> {
    Ok(RunStart {
        dry_run: args.dry_run,
        ..with_streams(args.flags.start(workspace, &args.command)?, streams)
    })
}

/// Gives a command this process's umask, and streams like its own.
pub fn with_streams(start: RunStart, streams: &Streams) -> RunStart {
    RunStart {
        can_ask: Keyboard::is_present(),
        terminal: streams.terminal,
        no_stdin: streams.no_stdin,
        merge_output: streams.merged,
        ..unattended(start)
    }
}

/// Gives it only the umask.
pub fn unattended(start: RunStart) -> RunStart {
    RunStart {
        umask: Some(own_umask()),
        ..start
    }
}

/// It can only be read by setting it, so no other thread may be making a file.
// A mode is 16 bits wide on macOS.
#[allow(clippy::useless_conversion)]
pub fn own_umask() -> u32 {
    let mask = umask(Mode::empty());
    umask(mask);
    mask.bits().into()
}

fn dry_run_diff(finished: &RunFinished, streams: &Streams) -> Vec<u8> {
    let patch: Vec<u8> = finished
        .diffs
        .iter()
        .flat_map(|diff| &diff.patch)
        .copied()
        .collect();
    if streams.stderr_is_terminal {
        crate::text::block(patch).into()
    } else {
        patch
    }
}

fn exit(step: &Step) -> Exit {
    step.exit_code
        .and_then(|code| code.try_into().ok())
        .map_or(Exit::FAILED, Exit)
}
