//! The `belayd` process: starting, serving, stopping.

mod files;
mod incoming;
#[cfg(target_os = "macos")]
mod launchd;
#[cfg(target_os = "linux")]
mod monitored;
mod reflection;
mod serve;
mod watch;

use std::{
    env,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    thread,
};

#[cfg(target_os = "linux")]
use belay_monitor::{Link, systemd as manager};
use belay_proto::{Locations, SYSTEM_DIRS};
use belay_snapshot::Progress;
use clap::Parser;
pub use files::bind;
use incoming::Source;
#[cfg(target_os = "macos")]
use launchd as manager;
#[cfg(target_os = "linux")]
pub use monitored::monitored;

use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
};

/// Above the size of a step's buffers, so that those are reused.
const HEAP_SLACK: u32 = 1 << 20;

/// The last event of a daemon that stops gracefully.
pub const STOPPED: &str = "daemon_stopped";

#[cfg(target_os = "linux")]
const ACTIVATION: &str = "$LISTEN_FDS";
#[cfg(target_os = "macos")]
const ACTIVATION: &str = "launchd's socket";

const ALREADY_RUNNING: u8 = 3;
const FAILED: u8 = 125;

/// The Belay daemon. `belayctl` starts it when needed.
#[derive(Parser)]
#[command(
    name = "belayd",
    version,
    after_help = "For the system service, see `belayd --monitor --help`."
)]
struct Arguments {
    /// Where the socket and everything stored go [default: $BELAY_HOME, else $XDG_STATE_HOME/belay]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Where config.toml and profiles/ are [default: $BELAY_HOME, else $XDG_CONFIG_HOME/belay]
    #[arg(long, value_name = "DIR")]
    config_dir: Option<PathBuf>,
    /// Leave the caller's session, and once listening send stderr to belayd.log in the state directory
    #[arg(long)]
    on_demand: bool,
    /// Check the stored files instead of serving, and print the result as JSON. `belayctl fsck` runs this
    #[arg(long, conflicts_with = "on_demand")]
    fsck: bool,
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    manager::init_logging_through(crate::secrets::log::Redacting);
    match run(arguments) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("belayd: {error}");
            error.hint().inspect(|hint| eprintln!("hint: {hint}"));
            ExitCode::from(if matches!(error, Error::Usage { .. }) {
                2
            } else {
                FAILED
            })
        }
    }
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    // A client's own LISTEN_FDS says nothing about the daemon that it starts.
    let activated = match arguments.on_demand || arguments.fsck {
        true => None,
        false => manager::activated_socket().map_err(Error::io("use", ACTIVATION))?,
    };
    if arguments.on_demand {
        // A pipe that the first client inherited would otherwise stay open as long as the daemon runs.
        belay_sys::inherited::close_inherited().map_err(Error::io("list", "/proc/self/fd"))?;
        let _ = rustix::process::setsid();
    }
    #[cfg(target_os = "macos")]
    launchd::raise_descriptor_limit();
    // Traces and snapshots hold raw data.
    rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    let locations = files::locations(arguments.state_dir, arguments.config_dir)?;
    if !files::lock(&locations)? {
        eprintln!(
            "belayd: another daemon is already using {}",
            locations.state_dir.display()
        );
        eprintln!("hint: use that one, or stop it with `belayctl daemon stop`");
        return Ok(ALREADY_RUNNING.into());
    }
    if arguments.fsck {
        let report = crate::fsck::check(&locations.state_dir);
        println!("{}", serde_json::json!(report));
        return Ok(u8::from(!report.ok).into());
    }
    let socket = (activated.as_ref())
        .and_then(|listener| Some(listener.local_addr().ok()?.as_pathname()?.into()))
        .unwrap_or_else(|| locations.socket());
    let sandbox = sandbox_options(&locations, &socket)?;
    let engine = open(
        locations.clone(),
        sandbox,
        socket,
        #[cfg(target_os = "linux")]
        None,
    )?;
    let source = match activated {
        Some(listener) => Source::Activated(listener),
        None => Source::Bound(files::listen(&locations)?),
    };
    serve::serve(&engine, source, || {
        if arguments.on_demand {
            files::log_to_file(&locations)
        } else {
            Ok(())
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn open(
    locations: Locations,
    sandbox: belay_sandbox::Options,
    socket: PathBuf,
    #[cfg(target_os = "linux")] monitor: Option<Arc<Link>>,
) -> Result<Arc<Engine>> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    belay_sys::heap::bound(cores.try_into().unwrap_or(u16::MAX), HEAP_SLACK);
    let engine = Arc::new(Engine::open(
        locations,
        sandbox,
        socket,
        #[cfg(target_os = "linux")]
        monitor,
    )?);
    if let Err(error) = engine.audit_cut_off_changes() {
        tracing::error!("cannot audit the boards' last changes: {error}");
    }
    // Without this the daemon still answers, so that the log can be examined. No step runs, though.
    engine.audit_or_log(Actor::daemon().event("daemon_started"), None);
    let recovering = engine.clone();
    thread::spawn(move || recover(&recovering));
    Ok(engine)
}

fn sandbox_options(locations: &Locations, socket: &Path) -> Result<belay_sandbox::Options> {
    let landlock_abi = env::var_os("BELAY_LANDLOCK_ABI").map(|value| {
        let abi = value.to_str().and_then(|value| value.parse().ok());
        abi.ok_or_else(|| {
            Error::usage(
                "BELAY_LANDLOCK_ABI is not a number",
                "set it to the highest Landlock ABI to use, or unset it",
            )
        })
    });
    let mut hidden = vec![locations.state_dir.clone(), locations.config_dir.clone()];
    // Through the system service, a step could ask for a looser sandbox than its own.
    hidden.extend(SYSTEM_DIRS.map(PathBuf::from));
    if !hidden.iter().any(|dir| socket.starts_with(dir)) {
        hidden.push(socket.into());
    }
    Ok(belay_sandbox::Options {
        launcher: env::current_exe()
            .map_err(Error::io("read", "/proc/self/exe"))?
            .with_file_name("belay-launcher"),
        dir: locations.state_dir.join("sandboxes"),
        hidden,
        landlock_abi: landlock_abi.transpose()?,
    })
}

/// Closes the steps that a crash cut off, without waiting for their workspaces to be used: until
/// then, nothing has judged what they left.
fn recover(engine: &Engine) {
    let failed =
        |error: &Error| tracing::error!("cannot close the steps that were interrupted: {error}");
    let all = engine
        .all_workspaces()
        .inspect_err(failed)
        .unwrap_or_default();
    for workspace in all.iter().filter(|it| it.seems_interrupted()) {
        let closed = workspace
            .lock(engine, Actor::daemon())
            .and_then(|mut locked| {
                locked.close_interrupted(&*engine.config()?, &Progress::default())
            });
        closed.unwrap_or_else(|error| failed(&error));
    }
}
