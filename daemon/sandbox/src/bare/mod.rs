//! Steps without namespaces, confined by Landlock and seccomp alone.
//!
//! The usual plan of mounts is drawn, and then read as a list of rules. Nothing can be shown in
//! another's place, so variables lead tools to the private directories.

mod home;
mod rules;
mod settings;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use crate::base::{Started, go};
use crate::channel::Channel;
use crate::network::open_files;
use crate::path::RawPath;
use crate::plan::Zone;
use crate::view::Layout;
use crate::wire::{Request, VERSION};
use crate::{Error, Spec};

pub(crate) const PROFILE: &str = "no-namespaces";

/// Below this Landlock ABI a step could truncate any file of its user's.
const TRUNCATE_ABI: u8 = 3;
const SIGNAL_ABI: u8 = 6;

/// What the engine tells a supervisor first. From there on they talk as engine and init do.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Fence {
    pub version: u32,
    pub landlock_abi: u8,
    pub open_files: Option<u64>,
    /// Canonical host paths, each granted with all that is beneath it.
    pub rules: Vec<(RawPath, Zone)>,
}

pub(crate) fn start(
    spec: &Spec,
    launcher: &Path,
    store: &Path,
    layout: &Layout,
    mut request: Request,
    pipes: &[BorrowedFd],
    cgroups: &[BorrowedFd],
) -> Result<Started, Error> {
    let landlock_abi = layout.plan.landlock_abi;
    if landlock_abi < TRUNCATE_ABI {
        return Err(Error::NeedsNamespaces {
            what: format!("Landlock ABI {landlock_abi} cannot keep files from being truncated"),
            hint: "use Linux 6.2 or later",
        });
    }
    if let Some(path) = spec.hide.first() {
        return Err(Error::NeedsNamespaces {
            what: format!("{} cannot be hidden in the workspace", path.display()),
            hint: "move it out of the workspace",
        });
    }
    let mut rules = rules::from_layout(layout)?;
    let home = home::furnish(spec, store, &layout.plan)?;
    rules.extend(home.rules);
    request.command.env = home.env;
    if !rules.iter().any(|(_, zone)| *zone == Zone::Workspace) {
        request.guarded.linked.clear();
    }
    let fence = Fence {
        version: VERSION,
        landlock_abi,
        open_files: open_files::usual(),
        rules: (rules.into_iter().map(|(path, zone)| (path.into(), zone))).collect(),
    };

    let supervisor = spawn(launcher).map_err(|source| Error::Launcher {
        path: launcher.into(),
        source,
    })?;
    // A supervisor that has failed is gone, and has left its reason for `go` to read.
    let _ = (supervisor.send(&fence, &[])).and_then(|()| supervisor.send(&request, pipes));
    go(supervisor, cgroups)
}

/// The note that every such step carries.
pub(crate) fn lacks(landlock_abi: u8) -> String {
    let signals = match landlock_abi < SIGNAL_ABI {
        true => {
            "; it can signal your other processes, and outlive the step by killing its supervisor"
        }
        false => "",
    };
    format!(
        "without namespaces, a step can see host files' names and race to change their modes, times \
         and attributes; protected files are writable until it ends; it has no /tmp, /proc or \
         loopback, refused connections are not listed, and a replay needs namespaces{signals}"
    )
}

fn spawn(launcher: &Path) -> io::Result<Channel> {
    let (channel, theirs) = Channel::pair()?;
    let mut child = Command::new(launcher)
        .arg("bare")
        .env_clear()
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    std::thread::Builder::new().spawn(move || child.wait())?;
    Ok(channel)
}
