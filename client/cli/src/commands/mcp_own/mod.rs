//! What `belayctl mcp` does beside relaying: its own tools, HTTP servers, and clients' settings.

pub mod install;
pub mod remote;
pub mod serve;
pub mod wrapped;

use crate::{
    context::Context,
    error::{Exit, Result},
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Offer an MCP client a sandboxed shell and read-only utilities, each call a step
    Serve(Box<serve::Serve>),
    /// Put Belay in front of the servers in a client's configuration
    Install(install::Install),
    /// Reverse `install`
    Uninstall(install::Which),
}

pub async fn dispatch(cx: &mut Context, command: Command) -> Result<Exit> {
    match command {
        Command::Serve(_) if wrapped::is_wrapped() && !wrapped::has_desk() => {
            Err(wrapped::cannot_serve())
        }
        Command::Serve(args) => serve::serve(cx, *args).await,
        Command::Install(args) => install::install(cx, args).await,
        Command::Uninstall(which) => install::uninstall(cx, which).await,
    }
}
