//! `fleet crews` and `fleet show`.

use std::io::{self, IsTerminal};

use belay_sdk::{Client, Workspace, v1::CrewDefinition};
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use serde_json::{Value, json};

use super::show::columns;
use crate::{
    context::Context,
    error::{Error, Exit, Result},
    json, out, text,
};

#[derive(Debug, clap::Args)]
pub struct Show {
    /// A crew or a worker profile
    #[arg(value_parser = NonEmpty::new())]
    name: String,
    /// Print the shipped one, even if another replaces it
    #[arg(long)]
    builtin: bool,
}

pub async fn list(cx: &mut Context, client: &Client, workspace: &Workspace) -> Result<Exit> {
    let all = client.crews(workspace, "").await?;
    let row = |it: &CrewDefinition| {
        let about = match &*it.state {
            "overridden" => "(overridden)".into(),
            "untrusted" => "(NOT IN FORCE until trusted)".into(),
            _ if !it.problem.is_empty() => format!("CANNOT BE USED: {}", it.problem),
            _ => it.description.clone(),
        };
        [it.kind.clone(), it.name.clone(), it.origin.clone(), about]
    };
    cx.report(
        || json::list(&all, to_json),
        || columns(all.iter().map(row)),
    )?;
    Ok(Exit::SUCCESS)
}

pub async fn show(
    cx: &mut Context,
    client: &Client,
    workspace: &Workspace,
    args: Show,
) -> Result<Exit> {
    let all = client.crews(workspace, &args.name).await?;
    // `fleet show builder > workers/builder.md` has made that file, empty, before it is read here.
    let is_new = |it: &CrewDefinition| it.text.is_empty() && all.last() != Some(it);
    let mut wanted = all
        .iter()
        .filter(|it| !is_new(it) && (!args.builtin || it.origin == "builtin"));
    let found = wanted.next().ok_or_else(|| Error::Usage {
        message: format!("no crew or profile {:?} is shipped", args.name),
        hint: "`belayctl fleet crews` lists them",
    })?;
    let with_text = || {
        let mut object = to_json(found);
        object["text"] = found.text.as_str().into();
        object
    };
    cx.report(with_text, || match io::stdout().is_terminal() {
        true => text::block(&found.text),
        false => found.text.clone(),
    })?;
    if found.state == "untrusted" {
        out::warn(&["it is not in force until you trust it; see `belayctl trust`".into()]);
    } else if !found.problem.is_empty() {
        out::warn(std::slice::from_ref(&found.problem));
    }
    Ok(Exit::SUCCESS)
}

fn to_json(it: &CrewDefinition) -> Value {
    let object = json!({
        "kind": it.kind,
        "name": it.name,
        "origin": it.origin,
        "state": it.state,
        "description": it.description,
        "problem": it.problem,
    });
    json::with_bytes(object, "file", &it.file)
}
