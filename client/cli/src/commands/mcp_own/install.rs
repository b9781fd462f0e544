//! `mcp install` and `mcp uninstall`.

use std::{
    env,
    path::{Path, PathBuf},
};

use belay_mcp_client::install::{self, CLIENTS, Client, Difference, Plan, Request, Start, Target};
use clap::{Parser, builder::PossibleValuesParser};
use serde_json::{Value, json};

use crate::{
    context::Context,
    error::{Error, Exit, Result},
    flags::StepFlags,
    json,
    out::remark,
    prompt::Keyboard,
    text,
};

#[derive(Debug, clap::Args)]
pub struct Which {
    /// The client whose configuration to change
    #[arg(required_unless_present = "file", ignore_case = true,
          value_parser = PossibleValuesParser::new(CLIENTS.iter().map(|it| it.name)))]
    client: Option<String>,
    /// Change the workspace's configuration [default: your own]
    #[arg(long, conflicts_with = "file")]
    project: bool,
    /// Change this file
    #[arg(long)]
    file: Option<PathBuf>,
    /// Change only this server
    #[arg(long, value_name = "NAME")]
    server: Vec<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Debug, clap::Args)]
pub struct Install {
    #[command(flatten)]
    which: Which,
    /// Also add Belay's own tools, as the server `belay`
    #[arg(long)]
    serve: bool,
    /// Flags of `run` for the servers, in place of those that they have
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(Parser)]
#[command(name = "belayctl mcp install CLIENT --", no_binary_name = true)]
struct Passed {
    #[command(flatten)]
    flags: StepFlags,
}

pub async fn install(cx: &mut Context, args: Install) -> Result<Exit> {
    Passed::try_parse_from(&args.flags).unwrap_or_else(|error| error.exit());
    let which = &args.which;
    let start = which.client().map_or(Start::Anywhere, |it| it.start);
    let request = Request {
        servers: which.server.clone(),
        serve: args.serve || which.server.iter().any(|it| it == "belay"),
        program: program(which.project)?,
        workspace: match start {
            _ if cx.names_workspace() => Some(fixed_workspace(cx)?),
            Start::Anywhere => Some(fixed_workspace(cx)?),
            Start::ByVariable => Some("${workspaceFolder}".into()),
            Start::InProject => None,
        },
        renew: !args.flags.is_empty() || cx.names_workspace(),
        flags: args.flags,
        is_reverse: false,
    };
    rewrite(cx, which, &request).await
}

pub async fn uninstall(cx: &mut Context, which: Which) -> Result<Exit> {
    let request = Request {
        is_reverse: true,
        servers: which.server.clone(),
        ..Request::default()
    };
    rewrite(cx, &which, &request).await
}

async fn rewrite(cx: &mut Context, which: &Which, request: &Request) -> Result<Exit> {
    let target = Target::new(which.path(cx)?, which.client());
    if !request.serve && !request.is_reverse && target.path.symlink_metadata().is_err() {
        let message = format!("there is no {}", target.path.display());
        return Err(usage(
            message,
            "name the file with --project or --file, or start one with --serve",
        ));
    }
    let plan = Plan::new(&target, request).map_err(failure)?;
    if let Some(name) =
        (which.server.iter()).find(|it| !plan.servers.contains(it) && *it != "belay")
    {
        let known = text::some_of(plan.servers.iter().cloned(), 20);
        return Err(usage(
            format!("there is no server `{name}` among: {known}"),
            "correct --server",
        ));
    }
    let (shown, is_pending) = (
        to_text(&plan),
        !plan.differences.is_empty() && !which.dry_run,
    );
    if !cx.json {
        cx.out.write(&shown)?;
        cx.out.flush()?;
    } else if is_pending && !which.yes {
        remark(&shown);
    }
    let is_written = is_pending && (which.yes || confirm().await?);
    if is_written {
        plan.apply(&target, request).map_err(failure)?;
        remark("belay: written; restart the client\n");
        if !request.is_reverse {
            remark(
                "belay: a local server now sees only its workspace, and has no network; to grant more, add\n  \
                 `--server NAME -- --allow-net HOST --allow-read PATH` to this command\n",
            );
        }
    }
    if cx.json {
        cx.out.json(&to_json(&plan, is_written))?;
    }
    Ok(Exit::answer(is_written || !is_pending))
}

async fn confirm() -> Result<bool> {
    let keyboard = (Keyboard::is_present().then(Keyboard::open).flatten()).ok_or_else(|| {
        usage(
            "there is no terminal to ask at, so nothing was changed".into(),
            "add --yes",
        )
    })?;
    let answer = keyboard.prompt("Write this? [y]es or [N]o: ").await;
    Ok(matches!(answer.as_deref(), Some("y" | "yes")))
}

impl Which {
    fn client(&self) -> Option<&'static Client> {
        let name = self.client.as_deref()?;
        CLIENTS.iter().find(|it| it.name.eq_ignore_ascii_case(name))
    }

    fn path(&self, cx: &Context) -> Result<PathBuf> {
        let lacking = |what: &str| usage(what.into(), "name the file with --file");
        match (&self.file, self.client()) {
            (None, Some(client)) if self.project => (client.project_file(cx.workspace()?.path()))
                .ok_or_else(|| lacking("this client has no configuration for a project")),
            (None, Some(client)) => {
                let home = env::home_dir().ok_or_else(|| lacking("HOME is not set"))?;
                Ok(client.user_file(&home))
            }
            (file, _) => file.clone().ok_or_else(|| lacking("no client is named")),
        }
    }
}

/// A desktop program has no shell's PATH, but a project's file is shared with other machines.
fn program(is_shared: bool) -> Result<String> {
    let own = env::current_exe().map_err(Error::io("find belayctl"))?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&path).map(|dir| dir.join("belayctl"));
    // A link on PATH outlives an upgrade, where the place that it leads to may not.
    match candidates.find(|it| it.is_absolute() && it.canonicalize().is_ok_and(|it| it == own)) {
        Some(_) if is_shared => Ok("belayctl".into()),
        found => utf8(&found.unwrap_or(own)),
    }
}

fn fixed_workspace(cx: &Context) -> Result<String> {
    let workspace = cx.workspace()?;
    let home = env::home_dir().and_then(|it| it.canonicalize().ok());
    if workspace.path().parent().is_none()
        || home.is_some_and(|it| it.starts_with(workspace.path()))
    {
        let message = format!(
            "the servers need a workspace, and {} cannot be one",
            workspace.path().display()
        );
        return Err(usage(
            message,
            "run this in the project's directory, or name it with --workspace",
        ));
    }
    utf8(workspace.path())
}

fn utf8(path: &Path) -> Result<String> {
    let message = format!(
        "{} is not UTF-8, so no configuration can name it",
        path.display()
    );
    (path.to_str().map(String::from)).ok_or_else(|| usage(message, "rename it"))
}

fn to_text(plan: &Plan) -> String {
    let mut lines = vec![plan.path.display().to_string()];
    for Difference {
        server,
        project,
        removed,
        added,
    } in &plan.differences
    {
        let place = project.as_ref().map(|it| format!(" (in {it})"));
        lines.push(format!("  {server}{}", place.unwrap_or_default()));
        lines.extend(removed.iter().map(|it| format!("  - {it}")));
        lines.extend(added.iter().map(|it| format!("  + {it}")));
    }
    lines.extend((plan.remarks.iter()).map(|it| format!("  {}: {}", it.server, it.text)));
    lines.extend(
        plan.differences
            .is_empty()
            .then(|| "  nothing to change".into()),
    );
    lines.iter().map(|it| text::line(it) + "\n").collect()
}

fn to_json(plan: &Plan, is_written: bool) -> Value {
    let change = |it: &Difference| json!({"server": it.server, "project": it.project, "removed": it.removed, "added": it.added});
    json!({
        "file": plan.path.to_string_lossy(),
        "changes": json::list(&plan.differences, change),
        "remarks": json::list(&plan.remarks, |it| json!({"server": it.server, "message": it.text})),
        "written": is_written,
    })
}

fn failure(error: install::Error) -> Error {
    match error {
        install::Error::Io {
            action,
            path,
            source,
        } => Error::File {
            action,
            path,
            source,
        },
        content => usage(
            content.to_string(),
            "nothing was changed; put that right, and try again",
        ),
    }
}

fn usage(message: String, hint: &'static str) -> Error {
    Error::Usage { message, hint }
}
