//! The belayctl command line.

mod args;
mod changes;
mod commands;
mod context;
mod error;
mod flags;
mod json;
mod limits;
mod models;
mod network;
mod out;
mod prompt;
#[cfg(test)]
mod reference;
mod ruling;
mod run;
mod shortcut;

use std::{mem::ManuallyDrop, process::ExitCode};

use belay_text::{self as text, describe};
use tokio::runtime::Runtime;

use crate::{
    args::{Args, Command},
    context::Context,
    error::{Error, Exit, Result},
};

/// The commands and their flags, for what describes or checks them.
pub fn grammar() -> clap::Command {
    <Args as clap::CommandFactory>::command()
}

/// Runs `belayctl` with this process's arguments.
pub fn main() -> ExitCode {
    let Args { global, command } = Args::read();
    let is_run = matches!(
        command,
        Command::Run(_) | Command::Wrap(_) | Command::Acp(_)
    ) || matches!(&command, Command::Mcp(it) if it.is_proxy());
    let mut context = Context::new(global);
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::io("start the async runtime"))
        .and_then(|runtime| execute(runtime, &mut context, command))
        .and_then(|exit| context.out.flush().map(|()| exit));
    let exit = outcome.unwrap_or_else(|error| {
        // What was printed before the failure still counts; a second failure would add nothing.
        let _ = context.out.flush();
        if error.is_broken_pipe() {
            return Exit::BROKEN_PIPE;
        }
        if !error.explains_version_mismatch() {
            context.warn_of_version_mismatch();
        }
        out::remark(&error.render());
        // Any lower code could be mistaken for the command's own.
        if is_run { Exit::FAILED } else { error.exit() }
    });
    ExitCode::from(exit.0)
}

fn execute(runtime: Runtime, cx: &mut Context, command: Command) -> Result<Exit> {
    match command {
        // A step touches neither the stack of all the commands' futures nor their destructors.
        Command::Run(args) if cx.host().is_none() => {
            let exit = ManuallyDrop::new(runtime).block_on(run::run(cx, *args))?;
            cx.warn_of_version_mismatch();
            Ok(exit)
        }
        command => dispatch(&runtime, cx, command),
    }
}

#[inline(never)]
fn dispatch(runtime: &Runtime, cx: &mut Context, command: Command) -> Result<Exit> {
    runtime.block_on(commands::dispatch(cx, command))
}
