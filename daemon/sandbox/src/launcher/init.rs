//! Pid 1 of a step. When it exits, the kernel kills whatever is left in the sandbox.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use belay_sys::process::{self, Namespaces};
use belay_sys::seccomp::Listener;
use belay_sys::signal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, wait};

use super::base::Stage;
use super::confine::confine;
use super::guards::{self, Zones};
use super::insulation::Refresher;
use super::outlet::{self, Outlet, Resolver};
use super::root::Root;
use super::watch::{Farewell, Resident, Watch};
use super::{child, terminal};
use crate::Ending;
use crate::channel::Channel;
use crate::plan::Plan;
use crate::wire::{Doing, Event, Failure, Go, Order, Request};

/// Between TERM and KILL, when time is up.
const GRACE: Duration = Duration::from_secs(1);

/// Taking the namespaces apart would hold up the engine and the client, which often share init's CPU.
const LINGER: Duration = Duration::from_millis(3);

pub(super) struct Child {
    pub pid: Pid,
    pub channel: Channel,
    /// Readable when any process of the step has ended.
    exits: OwnedFd,
}

impl Child {
    /// Call it while the child still waits for its command, so that nothing of the step's runs unlimited.
    pub fn join(&self, cgroups: Vec<OwnedFd>) -> Result<(), Failure> {
        for procs in cgroups {
            let pid = self.pid.as_raw_nonzero().to_string();
            rustix::io::write(procs, pid.as_bytes()).doing("joining the step's cgroup")?;
        }
        Ok(())
    }
}

pub(super) fn main(plan: &Plan, stage: &Stage, engine: &Channel) -> bool {
    match run(plan, stage, engine) {
        Ok(Some((finished, farewell))) => {
            let sent = engine.send(&finished, &[]).is_ok();
            match farewell {
                Some(farewell) => farewell.send(),
                // A fork's layers are about to be removed, so its mounts have to go at once.
                None if plan.own_network => {}
                None => std::thread::sleep(LINGER),
            }
            sent
        }
        Ok(None) => true,
        Err(failure) => engine.send(&Event::Failed(failure), &[]).is_ok(),
    }
}

/// `None` if the sandbox was never used.
fn run(
    plan: &Plan,
    stage: &Stage,
    engine: &Channel,
) -> Result<Option<(Event, Option<Farewell>)>, Failure> {
    process::set_batch(false);
    if plan.own_network {
        outlet::raise_loopback().doing("raising the loopback")?;
    }
    let resolver = Resolver::bind().doing("starting the name server")?;
    // Exiting closes its descriptors, and then the engine is no longer waiting.
    let root = ManuallyDrop::new(Root::enter(plan, stage, &resolver)?);
    let (child, listener) = spawn(&|| confine(&root, plan.landlock_abi))?;
    let mut zones = Zones::new(plan, &root);

    // A spare waits here.
    let Some((request, mut fds)) = engine.receive::<Request>().doing("reading the request")? else {
        return Ok(None);
    };
    let broker = request.way_out.as_ref().and_then(|_| fds.pop());
    if broker.is_some() && listener.is_none() {
        let cause = "its connections cannot be watched here, so it cannot be given the network";
        return Err(Failure::Setup(cause.into()));
    }
    root.refresh(stage).doing("checking the mounts")?;
    let linked = guards::apply(&root, &request.guarded, &mut zones)?;
    let resident =
        (request.resident).then(|| Resident::new(Some((&root, &request.guarded)), processes));
    let (resident, reporter) = resident.transpose().doing("making a socket")?.unzip();
    let Some((Go, cgroups)) = engine.receive().doing("awaiting the engine")? else {
        return Ok(None);
    };
    child.join(cgroups)?;
    let terminal = request.command.stdio.terminal.as_ref().map(terminal::open);
    // `inner` stays open here: with nobody on that side, the engine would take the output for ended,
    // though the step can still open /dev/tty.
    let (outer, inner) = terminal.transpose().doing("opening a terminal")?.unzip();
    // The engine hears first: it tries again after a failure, so none may follow the exec.
    let shared: Vec<_> = (outer.iter().chain(reporter.iter().flatten()))
        .map(AsFd::as_fd)
        .collect();
    engine
        .send(&Event::Started, &shared)
        .doing("answering the engine")?;
    let streams: Vec<_> = fds.iter().chain(&inner).map(AsFd::as_fd).collect();
    child
        .channel
        .send(&request.command, &streams)
        .doing("passing on the command")?;
    drop((fds, outer, reporter));

    let mut watch = Watch::new(listener, zones, linked, resident, plan.landlock_abi);
    watch.refresher = root.refresher();
    let loopback = request.way_out.clone().unwrap_or_default();
    watch.connect_through(Outlet::new(resolver, broker.map(Channel::from), loopback));
    let ending = supervise(&child, engine, &mut watch, request.timeout, signal_all);
    end_all();
    let ending = ending.doing("supervising the step")?;
    let not_started = child
        .channel
        .receive()
        .doing("reading why the command failed")?;
    let (mut report, farewell) = watch.finish(&ending);
    report.notes.extend_from_slice(&root.notes);
    (report.largest_process, report.cpu_time) =
        belay_sys::usage::of_children().doing("measuring the step")?;
    let ending = not_started.map_or(ending, |(ending, _)| ending);
    Ok(Some((Event::Finished(ending, report), farewell)))
}

/// All in this pid namespace but init.
fn processes() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|&id| id != 1).collect()
}

pub(super) fn spawn(confine: child::Confine) -> Result<(Child, Option<Listener>), Failure> {
    signal::reap_automatically(false);
    let exits = signal::watch_children().doing("watching for exits")?;
    let (channel, theirs) = Channel::pair().doing("making a socket")?;
    let Some(pid) = process::fork(Namespaces::empty()).doing("forking")? else {
        drop(channel);
        process::finish(|| child::main(confine, &theirs).is_ok());
    };
    drop(theirs);
    let answer = channel.receive::<Result<(), Failure>>();
    let answer = answer.and_then(|answer| answer.ok_or(io::ErrorKind::UnexpectedEof.into()));
    let (confined, mut fds) = answer.doing("confining the command")?;
    confined?;
    Ok((
        Child {
            pid,
            channel,
            exits,
        },
        fds.pop().map(Listener::new),
    ))
}

/// Returns when the command has ended, or must be ended.
pub(super) fn supervise(
    child: &Child,
    engine: &Channel,
    watch: &mut Watch,
    timeout: Option<Duration>,
    signal_all: fn(Signal),
) -> io::Result<Ending> {
    let mut deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (mut timed_out, mut grace) = (false, GRACE);
    let mut unexecuted = watch.resident_sources()[0].map(|_| child.channel.as_fd());
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            if timed_out {
                return Ok(Ending::TimedOut);
            }
            signal_all(Signal::TERM);
            signal_all(Signal::CONT);
            (timed_out, deadline) = (true, Instant::now().checked_add(grace));
            continue;
        }
        let refresh = watch.refresher.as_mut().map(Refresher::tick);
        let left = left.into_iter().chain(refresh).min();
        let [calls, lookups, answers] = watch.sources();
        let [queries, mounts] = watch.resident_sources();
        let sources = [
            Some(child.exits.as_fd()),
            Some(engine.as_fd()),
            calls,
            lookups,
            answers,
            queries,
            unexecuted,
        ];
        let mut fds: Vec<_> = (sources.into_iter().flatten())
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .chain(mounts.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::PRI)))
            .collect();
        match poll(
            &mut fds,
            left.and_then(|left| Timespec::try_from(left).ok()).as_ref(),
        ) {
            Err(Errno::INTR) => continue,
            other => other?,
        };
        let mut ready = fds.iter().map(PollFd::revents);
        let [exited, ordered, called, looked_up, answered, queried, tried] =
            sources.map(|fd| fd.and_then(|_| ready.next()).unwrap_or(PollFlags::empty()));

        // Before any write call, which could otherwise get at a file whose guard has come off.
        if ready.next().is_some_and(|events| !events.is_empty()) {
            watch.mend_guards();
        }
        if !queried.is_empty() {
            watch.answer();
        }
        if !looked_up.is_empty() {
            watch.resolve();
        }
        if !answered.is_empty() {
            watch.hear()?;
        }
        if called.contains(PollFlags::IN) {
            watch.serve(engine)?;
        } else if !called.is_empty() {
            watch.stop_listening();
        }
        // The exec closes the child's end. If it fails, the reason is there to be read first.
        if let Some(channel) = unexecuted.take_if(|_| !tried.is_empty())
            && matches!(recv(channel, &mut [0], RecvFlags::PEEK), Ok((_, 0)))
        {
            // If the engine has hung up, that is seen below.
            let _ = engine.send(&Event::Executed, &[]);
        }
        if !exited.is_empty() {
            let (status, none_left) = reap(child)?;
            match status {
                // The others have had TERM too, and get the rest of the grace to act on it.
                _ if timed_out && none_left => return Ok(Ending::TimedOut),
                Some(status) if !timed_out => return Ok(ending(status)),
                _ => {}
            }
        }
        if !ordered.is_empty() {
            match engine.receive()? {
                // The group may be gone, or the number not a signal's.
                Some((Order::Signal(number), _)) => drop(signal::send_to_group(child.pid, number)),
                Some((Order::Stop(_), _)) if timed_out => {}
                Some((Order::Stop(given), _)) => (deadline, grace) = (Some(Instant::now()), given),
                Some((Order::Write, _)) => watch.let_write(engine)?,
                Some((Order::Unlinked { path, private }, _)) => {
                    watch.unlinked(&path, private, engine)?
                }
                None => return Ok(Ending::Killed),
            }
        }
    }
}

/// Returns the command's status if it is among the dead, and whether no process is left.
fn reap(child: &Child) -> io::Result<(Option<WaitStatus>, bool)> {
    rustix::io::read(&child.exits, &mut [0; 128])?;
    let mut command = None;
    loop {
        match wait(WaitOptions::NOHANG | any_child()) {
            Ok(Some((pid, status))) if pid == child.pid => command = Some(status),
            Ok(Some(_)) => {}
            Ok(None) => return Ok((command, false)),
            Err(Errno::CHILD) => return Ok((command, true)),
            Err(error) => return Err(error.into()),
        }
        // A process can make its parent its tracer, and then reports stops as well as deaths.
        command = command.filter(|status| !status.stopped());
    }
}

fn ending(status: WaitStatus) -> Ending {
    match status.terminating_signal() {
        Some(signal) => Ending::Signaled(signal),
        None => Ending::Exited(status.exit_status().unwrap_or_default()),
    }
}

/// Every orphan in the namespace becomes init's child, so no child means no process.
fn end_all() {
    signal_all(Signal::KILL);
    while wait(any_child()).err() != Some(Errno::CHILD) {}
}

/// Includes those cloned to exit without a signal.
pub(super) fn any_child() -> WaitOptions {
    WaitOptions::from_bits_retain(libc::__WALL as u32)
}

fn signal_all(signal: Signal) {
    // kill(-1) means every process in sight, which is the step's only for pid 1 of its namespace.
    assert!(rustix::process::getpid().is_init());
    // It fails only if there is none.
    let _ = rustix::process::kill_process_group(Pid::INIT, signal);
}
