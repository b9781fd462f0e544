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

use belay_sdk::{
    Workspace,
    v1::{OutputStream, RunFinished, RunStart, Step},
};
use rustix::{fs::Mode, process::umask};

pub use self::terminal::is_foreground;
use self::{
    relay::{Ended, Relay},
    signals::Signals,
    streams::Streams,
};
use crate::{
    args,
    commands::revert,
    context::Context,
    error::{Error, Exit, Result},
    json,
    prompt::Keyboard,
    ruling,
};

pub async fn run(cx: &mut Context, args: args::Run) -> Result<Exit> {
    let workspace = cx.workspace()?;
    let streams = Streams::inspect(cx.json);
    let start = request(&workspace, &args, &streams)?;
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
    let mut relay = Relay::new(run, signals, &streams, args.quiet)?;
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
        relay.print(OutputStream::Stdout, format!("{document}\n").into())?;
    } else {
        let mut remarks = dry_run_diff(&finished, &streams);
        if !args.quiet || ruling::is_refused(step) {
            remarks.extend(summary::summary(step, streams.stderr_is_terminal).bytes());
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
                .map_or_else(String::new, |it| judgement::to_text(it, args.quiet))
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
    // The mask can only be read by setting it. No other thread exists yet.
    let mask = umask(Mode::empty());
    umask(mask);
    Ok(RunStart {
        dry_run: args.dry_run,
        can_ask: Keyboard::is_present(),
        // A mode is 16 bits wide on macOS.
        #[allow(clippy::useless_conversion)]
        umask: Some(mask.bits().into()),
        terminal: streams.terminal,
        no_stdin: streams.no_stdin,
        merge_output: streams.merged,
        ..args.flags.start(workspace, &args.command)?
    })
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
