//! `proc`: supervised processes.

pub mod logs;
pub mod show;
mod start;

use std::{path::PathBuf, time::Duration};

use belay_sdk::{
    Client, Workspace,
    v1::{Process, ProcessState},
};
use serde_json::json;

use crate::{
    context::Context,
    error::{Error, Exit, Result},
    json, out, text,
};

const TIMED_OUT: Exit = Exit(124);

#[derive(Debug, clap::Subcommand)]
pub enum Proc {
    /// Start a command, or the library's entry of this name, and keep it running
    Start(Box<start::Start>),
    /// Start the library's enabled entries
    Up(start::Wait),
    /// List the workspace's processes
    List,
    /// Print a process's output
    Logs(logs::Logs),
    /// Send TERM to all of a process, and KILL to what is left after its grace period
    Stop {
        /// The process
        name: String,
    },
    /// Stop a process and start it again, with all its restarts left
    Restart {
        /// The process
        name: String,
        #[command(flatten)]
        wait: start::Wait,
    },
    /// Wait until a process has ended for good. Exits 0 if it exited with 0, else 1
    Wait {
        /// The process
        name: String,
        /// Only wait until it is ready
        #[arg(long)]
        ready: bool,
        /// Give up after this long, and exit 124
        #[arg(long, value_name = "DURATION", value_parser = belay_common::parse_duration)]
        timeout: Option<Duration>,
    },
    /// Forget a process that has ended, and erase its log
    Rm {
        /// The process
        name: String,
    },
    /// List the [[process]] entries for the workspace
    Library,
    /// Add a Procfile's entries to .belay.toml
    Import {
        /// The file [default: Procfile in the workspace]
        file: Option<PathBuf>,
    },
}

pub async fn dispatch(cx: &mut Context, command: Proc) -> Result<Exit> {
    if cfg!(not(target_os = "linux")) {
        return Err(Error::Usage {
            message: "supervised processes need Linux, where none can outlive the daemon".into(),
            hint: "keep `belayctl run` going in another terminal",
        });
    }
    let (client, workspace) = open(cx).await?;
    match command {
        Proc::Start(args) => return start::start(cx, &client, &workspace, *args).await,
        Proc::Up(wait) => return start::up(cx, &client, &workspace, wait).await,
        Proc::Restart { name, wait } => {
            return start::restart(cx, &client, &workspace, name, wait).await;
        }
        Proc::Logs(args) => logs::print(cx, &client, &workspace, args).await?,
        Proc::List => {
            let all = client.processes(&workspace, "").await?;
            cx.report(|| json::list(&all, show::to_json), || show::table(&all))?;
        }
        Proc::Stop { name } => report(cx, &client.stop_process(&workspace, &name, "").await?)?,
        Proc::Wait {
            name,
            ready,
            timeout,
        } => {
            let waiting = client.wait_process(&workspace, &name, ready);
            let Ok(process) = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), waiting).await
            else {
                out::remark(&format!(
                    "belay: gave up waiting for {}\n",
                    text::line(name)
                ));
                return Ok(TIMED_OUT);
            };
            let process = process?;
            report(cx, &process)?;
            return Ok(Exit::answer(has_succeeded(&process)));
        }
        Proc::Rm { name } => {
            client.remove_process(&workspace, &name).await?;
            cx.report(|| json!({"name": name}), String::new)?;
        }
        Proc::Library => {
            let all = client.library(&workspace).await?;
            cx.report(
                || json::list(&all, show::entry_json),
                || show::library(&all),
            )?;
        }
        Proc::Import { file } => {
            let file = file.map_or_else(
                || Ok(workspace.path().join("Procfile")),
                std::path::absolute,
            );
            let file = file.map_err(Error::io("resolve the Procfile's path"))?;
            let it = client.import_procfile(&workspace, &file).await?;
            let lines = |label, names: &[String]| {
                String::from_iter(
                    names
                        .iter()
                        .map(|it| format!("{label} {}\n", text::line(it))),
                )
            };
            cx.report(
                || json!({"added": it.added, "kept": it.kept}),
                || lines("added", &it.added) + &lines("kept ", &it.kept),
            )?;
            if !it.added.is_empty() {
                out::remark(
                    "belay: they can run once you have reviewed .belay.toml with `belayctl trust`\n",
                );
            }
        }
    }
    Ok(Exit::SUCCESS)
}

/// A process can outlast its workspace, and still has to be stopped.
async fn open(cx: &mut Context) -> Result<(Client, Workspace)> {
    if let Some(former) = cx.former_workspace() {
        let client = cx.connect().await?;
        if !client.processes(&former, "").await?.is_empty() {
            return Ok((client, former));
        }
    }
    cx.open().await
}

fn report(cx: &mut Context, process: &Process) -> Result<()> {
    let rows = std::slice::from_ref(process);
    cx.report(|| show::to_json(process), || show::table(rows))
}

fn has_succeeded(process: &Process) -> bool {
    process.ready || process.state() == ProcessState::Exited
}
