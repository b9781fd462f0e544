//! `mcp`.

use super::mcp_own;
use crate::{
    context::Context,
    error::{Exit, Result},
};

#[derive(Debug, clap::Args)]
pub struct Mcp {
    #[command(subcommand)]
    own: mcp_own::Command,
}

pub async fn dispatch(cx: &mut Context, args: Mcp) -> Result<Exit> {
    mcp_own::dispatch(cx, args.own).await
}
