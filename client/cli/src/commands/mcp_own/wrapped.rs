//! `mcp` as a wrapped agent starts it, from the entries that `mcp install` wrote.
//!
//! There is no daemon to reach from there, and no sandbox can be built inside another. But the
//! server is confined with the agent, whose hooks make each of its calls a step.

use std::{
    ffi::OsString,
    os::unix::{fs::FileTypeExt, process::CommandExt},
    path::Path,
    process::Command,
};

use crate::{error::Error, flags::StepFlags};

/// Only the sandbox of an agent with hooks has it.
const HOOKS: &str = "/.belay/trace.sock";

pub fn is_wrapped() -> bool {
    (Path::new(HOOKS).metadata()).is_ok_and(|it| it.file_type().is_socket())
}

/// Whether this is the sandbox of an agent that has a card.
pub fn has_desk() -> bool {
    Path::new(belay_sdk::DESK_SOCKET).exists()
}

/// Becomes the server, or says why not. `command` is empty for an HTTP server.
pub fn start(command: &[OsString], flags: &StepFlags) -> Error {
    match command.split_first() {
        None => Error::Usage {
            message: "a wrapped agent cannot use the bridge to an HTTP server".into(),
            hint: "reverse this entry with `belayctl mcp uninstall --server NAME`, and give `wrap` its host with --allow-net",
        },
        Some(_) if flags.restrict() => Error::Usage {
            message: "this server's own profile, limits, rules and invariants cannot be kept inside a wrapped agent, so it was not started".into(),
            hint: "move those flags from its entry to `belayctl wrap`",
        },
        Some((program, arguments)) => {
            Error::file("start", program.as_ref())(Command::new(program).args(arguments).exec())
        }
    }
}

pub fn cannot_serve() -> Error {
    Error::Usage {
        message: "a wrapped agent cannot use `mcp serve`".into(),
        hint: "it needs none: its own shell is sandboxed and recorded already",
    }
}
