//! `content check`, and how a step shows what the content guard did.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use belay_sdk::v1::{Reading, Screening};
use clap::Subcommand;
use serde_json::{Value, json};

use crate::{
    context::Context,
    error::{Error, Exit, Result},
    flags::StepFlags,
    out, text,
};

const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, Subcommand)]
pub enum Content {
    /// Print what a model would get of a tool's result; exit 1 if it would be withheld
    Check(Box<Check>),
}

#[derive(Debug, clap::Args)]
pub struct Check {
    /// The file that holds the result [default: stdin]
    file: Option<PathBuf>,
    #[command(flatten, next_help_heading = "As for run")]
    flags: StepFlags,
}

pub async fn dispatch(cx: &mut Context, Content::Check(args): Content) -> Result<Exit> {
    let input = read(args.file.as_deref().filter(|it| *it != "-"))?;
    let (client, workspace) = cx.open().await?;
    let setting = args.flags.start(&workspace, &[])?;
    let checked = client.check_content(setting, input).await?;
    out::warn(&checked.warnings);
    let to_json = || {
        let reading = |it: &Reading| json!({"model": it.model, "class": it.class, "score": it.score, "windows": it.windows});
        json!({
            "withheld": checked.withheld,
            "text": checked.text,
            "content": to_json(&checked.screenings),
            "readings": Value::from_iter(checked.readings.iter().map(reading)),
        })
    };
    cx.report(to_json, || {
        let off = "this profile neither sanitises nor classifies; try --profile strict";
        let remarks = (checked.readings.iter().map(reading))
            .chain(checked.screenings.iter().map(phrase))
            .chain((!checked.screening).then(|| off.into()));
        remarks.for_each(|it| out::remark(&format!("belay: {it}\n")));
        let end = if checked.withheld { "\n" } else { "" };
        match io::stdout().is_terminal() {
            true => text::block(&checked.text) + end,
            false => checked.text.clone() + end,
        }
    })?;
    Ok(Exit::answer(!checked.withheld))
}

fn read(file: Option<&Path>) -> Result<String> {
    let (mut bytes, limit) = (Vec::new(), MAX_BYTES as u64 + 1);
    let read = match file {
        Some(path) => File::open(path).and_then(|it| it.take(limit).read_to_end(&mut bytes)),
        None => io::stdin().take(limit).read_to_end(&mut bytes),
    };
    let path = file.unwrap_or("stdin".as_ref()).into();
    read.map_err(|source| Error::Input { path, source })?;
    let input = String::from_utf8_lossy(&bytes);
    if input.len() > MAX_BYTES {
        return Err(Error::Usage {
            message: "the text is larger than 8 MiB".into(),
            hint: "check a part of it",
        });
    }
    Ok(input.into())
}

fn reading(reading: &Reading) -> String {
    let (model, class) = (text::line(&reading.model), text::line(&reading.class));
    let score = (reading.score).map_or(String::new(), |it| format!(", score {it:.4}"));
    let windows = text::count(reading.windows.into(), "window");
    format!("{model}: {class}{score}, {windows}")
}

pub fn phrase(screening: &Screening) -> String {
    let Screening {
        action,
        source,
        detail,
        more,
        ..
    } = screening;
    let place = if source.is_empty() { "" } else { " in " };
    let more = match more {
        0 => String::new(),
        more => format!(", and {more} more like it"),
    };
    text::line(format!("{action}{place}{source}: {detail}{more}"))
}

pub fn to_json(screenings: &[Screening]) -> Value {
    let screening = |it: &Screening| {
        json!({
            "action": it.action,
            "cause": it.cause,
            "source": it.source,
            "detail": it.detail,
            "sha256": it.digest,
            "more": it.more,
        })
    };
    screenings.iter().map(screening).collect()
}
