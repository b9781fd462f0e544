//! `mcp serve`.

use belay_mcp_client::serve::{self, Access, Options};
use belay_sdk::v1::RunFinished;
use bytesize::ByteSize;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use rustix::stdio;

use crate::{
    context::Context,
    error::{Error, Exit, Result},
    flags::StepFlags,
    out::{self, Blocking},
    run::{own_umask, summary},
    text,
};

#[derive(Debug, clap::Args)]
pub struct Serve {
    #[command(flatten)]
    flags: StepFlags,
    /// Offer only the tools that cannot write
    #[arg(long)]
    read_only: bool,
    /// Let shell calls overlap other calls
    #[arg(long)]
    parallel: bool,
    /// Return only the head and tail of longer output, from 1kB to 1MiB
    #[arg(long, value_name = "SIZE", default_value = "24kB", value_parser = size)]
    max_output: u64,
    /// The most background processes that the workspace's agents may have running; 0 for no such tools
    #[arg(long, value_name = "N", default_value = "8", value_parser = clap::value_parser!(u32).range(..=100))]
    max_processes: u32,
    /// Also let the model note this card of the board, and file follow-ups to it
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    card: Option<String>,
    /// For `mcp uninstall`: what stood in the client's file before
    #[arg(long, hide = true)]
    was: Option<String>,
}

pub async fn serve(cx: &mut Context, args: Serve) -> Result<Exit> {
    let workspace = cx.workspace()?;
    let mut start = args.flags.start(&workspace, &[])?;
    start.umask = Some(own_umask());
    let board = if super::wrapped::has_desk() {
        Access::Desk
    } else {
        // Wrong flags fail the start, where the user sees it, and not each call.
        let client = cx.connect().await?;
        client.tell(start.clone(), "").await?;
        match &args.card {
            Some(id) => Access::Card(client.card(&workspace, id).await?.id),
            None => Access::Search,
        }
    };
    cx.warn_of_version_mismatch();
    let options = Options {
        workspace,
        start,
        read_only: args.read_only,
        parallel: args.parallel,
        max_output: args.max_output,
        max_processes: args.max_processes,
        board,
        summary: words,
        warn: |warning| out::remark(&text::warning(warning)),
    };
    let served = serve::serve(options, Box::new(Blocking(stdio::stdout()))).await;
    served.map(|()| Exit::SUCCESS).map_err(Error::Output)
}

fn words(finished: &RunFinished) -> String {
    let step = finished.step.iter().map(|it| summary::summary(it, false));
    step.chain(finished.rejection.iter().map(summary::rejection))
        .collect()
}

fn size(text: &str) -> Result<u64, String> {
    match text.parse::<ByteSize>()?.as_u64() {
        bytes @ 1000..=0x10_0000 => Ok(bytes),
        _ => Err("it must be from 1kB to 1MiB".into()),
    }
}
