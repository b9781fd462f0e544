//! `belay-launcher bare`: does init's work for one step that has no namespaces.

mod confine;
mod descendants;
mod filter;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use belay_sys::{process, signal};
use rustix::process::{DumpableBehavior, set_dumpable_behavior, setsid};

use super::guards::Zones;
use super::watch::{Farewell, Resident, Watch};
use super::{init, mounts, terminal};
use crate::Ending;
use crate::bare::Fence;
use crate::channel::Channel;
use crate::network::open_files;
use crate::plan::Zone;
use crate::wire::{Doing, Event, Failure, Go, Order, Report, Request, VERSION};

pub(super) fn main() -> ExitCode {
    let serve = || {
        let engine = Channel::from(io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        let (last, farewell) = run(&engine).unwrap_or_else(|it| (Event::Failed(it), None));
        // However it went, and before the engine takes its snapshot.
        descendants::end_all();
        engine.send(&last, &[])?;
        farewell.into_iter().for_each(Farewell::send);
        Ok::<_, io::Error>(())
    };
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn run(engine: &Channel) -> Result<(Event, Option<Farewell>), Failure> {
    let (mut fence, _) = expect::<Fence>(engine).doing("reading the rules")?;
    if fence.version != VERSION {
        let cause = "belay-launcher is from another version; run `belayctl daemon stop`";
        return Err(Failure::Setup(cause.into()));
    }
    process::close_all_on_exec().doing("closing descriptors")?;
    signal::restore_defaults();
    open_files::set(fence.open_files);
    setsid().doing("leaving the daemon's session")?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable).doing("refusing debuggers")?;
    descendants::adopt().doing("keeping track of the step's processes")?;

    let (request, fds) = expect::<Request>(engine).doing("reading the request")?;
    let terminal = request.command.stdio.terminal.as_ref().map(terminal::open);
    let (outer, inner) = terminal.transpose().doing("opening a terminal")?.unzip();
    if let Some(inner) = &inner {
        let name = std::fs::read_link(mounts::name_of(inner)).doing("naming the terminal")?;
        fence.rules.push((name.into(), Zone::Device));
    }
    let (child, listener) = init::spawn(&|| confine::confine(&fence))?;
    let (Go, cgroups) = expect(engine).doing("awaiting the engine")?;
    child.join(cgroups)?;
    let resident = request
        .resident
        .then(|| Resident::new(None, descendants::all));
    let (resident, reporter) = resident.transpose().doing("making a socket")?.unzip();
    let shared: Vec<_> = (outer.iter().chain(reporter.iter().flatten()))
        .map(AsFd::as_fd)
        .collect();
    (engine.send(&Event::Started, &shared)).doing("answering the engine")?;
    drop((outer, reporter));

    let mut signals = Vec::new();
    if let Some(ending) =
        unlink_all(engine, &request, &mut signals).doing("copying linked files")?
    {
        return Ok((Event::Finished(ending, Report::default()), None));
    }
    let streams: Vec<_> = fds.iter().chain(&inner).map(AsFd::as_fd).collect();
    (child.channel.send(&request.command, &streams)).doing("passing on the command")?;
    drop(fds);
    for number in signals {
        // The number need not be a signal's.
        let _ = signal::send_to_group(child.pid, number);
    }

    let zones = Zones::of_rules(&fence.rules);
    let mut watch = Watch::new(listener, zones, Vec::new(), resident, fence.landlock_abi);
    watch.refuse_stray_metadata();
    let signal_all = descendants::signal_all;
    let ending = init::supervise(&child, engine, &mut watch, request.timeout, signal_all);
    descendants::end_all();
    let ending = ending.doing("supervising the step")?;
    let not_started = (child.channel.receive()).doing("reading why the command failed")?;
    let ending = not_started.map_or(ending, |(ending, _)| ending);
    let (mut report, farewell) = watch.finish(&ending);
    (report.largest_process, report.cpu_time) =
        belay_sys::usage::of_children().doing("measuring the step")?;
    Ok((Event::Finished(ending, report), farewell))
}

/// No mount can guard a file that is hard-linked to the outside, so each becomes a private copy
/// before the command starts. Returns how the step ends if it must not start.
fn unlink_all(
    engine: &Channel,
    request: &Request,
    signals: &mut Vec<i32>,
) -> io::Result<Option<Ending>> {
    for path in &request.guarded.linked {
        engine.send(&Event::Unlink(path.clone()), &[])?;
        loop {
            match engine.receive()? {
                Some((Order::Signal(number), _)) => signals.push(number),
                Some((Order::Write, _)) => {}
                Some((Order::Unlinked { private: true, .. }, _)) => break,
                Some((Order::Unlinked { .. }, _)) => {
                    let message = format!(
                        "nothing was run: {} is hard-linked to the outside; replace it by a copy",
                        path.display()
                    );
                    return Ok(Some(Ending::NotStarted { code: 125, message }));
                }
                Some((Order::Stop(_), _)) | None => return Ok(Some(Ending::Killed)),
            }
        }
    }
    Ok(None)
}

fn expect<T: serde::de::DeserializeOwned>(
    engine: &Channel,
) -> io::Result<(T, Vec<std::os::fd::OwnedFd>)> {
    engine.receive()?.ok_or(io::ErrorKind::UnexpectedEof.into())
}
