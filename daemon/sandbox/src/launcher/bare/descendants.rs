//! Finding and ending a step's processes among the host's.
//!
//! Only this process's own children, and their groups, are ever signalled. A child's id cannot be
//! reused before it is reaped here, and its group lies in a session that the step made.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpgid, getpgrp, getpid, kill_process,
    kill_process_group, set_child_subreaper, wait, waitid,
};

use crate::launcher::init::any_child;

const CHILDREN: &str = "/proc/thread-self/children";

/// Makes every orphan among this process's descendants its child.
pub(super) fn adopt() -> io::Result<()> {
    set_child_subreaper(Some(getpid()))?;
    if std::fs::read_link("/proc/self")?.as_os_str() != &*getpid().as_raw_nonzero().to_string() {
        return Err(io::Error::other("/proc is another pid namespace's"));
    }
    let listed = std::fs::read(CHILDREN).map(drop);
    listed.map_err(|error| io::Error::other(format!("{CHILDREN}: {error}")))
}

/// Misses a process in a group of its own whose parent still lives.
pub(super) fn signal_all(signal: Signal) {
    let groups = children()
        .into_iter()
        .filter_map(|it| getpgid(Some(it)).ok());
    // The command is in this process's group until it has begun to confine itself. To kill(2),
    // group 1 means every process.
    let groups = groups.filter(|group| *group != getpgrp() && !group.is_init());
    for group in groups.collect::<HashSet<_>>() {
        // It fails only if the group is gone.
        let _ = kill_process_group(group, signal);
    }
}

/// Each death hands the next generation over, so no child means no process.
pub(super) fn end_all() {
    loop {
        loop {
            match wait(WaitOptions::NOHANG | any_child()) {
                Ok(Some(_)) => {}
                Err(Errno::CHILD) => return,
                _ => break,
            }
        }
        signal_all(Signal::KILL);
        for child in children() {
            let _ = kill_process(child, Signal::KILL);
        }
        // Not a blocking wait: the list can miss a child that is being handed over.
        std::thread::sleep(Duration::from_micros(500));
    }
}

/// Misses a process that is being handed over.
pub(super) fn all() -> Vec<u32> {
    let (mut found, mut next) = (vec![std::process::id()], 0);
    while let Some(parent) = found.get(next) {
        let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter();
        for thread in threads.flatten().flatten() {
            let listed = std::fs::read_to_string(thread.path().join("children"));
            let listed = listed.unwrap_or_default();
            found.extend(
                listed
                    .split_whitespace()
                    .filter_map(|it| it.parse::<u32>().ok()),
            );
        }
        next += 1;
    }
    found.split_off(1)
}

fn children() -> Vec<Pid> {
    let peek = WaitIdOptions::EXITED
        | WaitIdOptions::NOHANG
        | WaitIdOptions::NOWAIT
        | WaitIdOptions::from_bits_retain(any_child().bits());
    let listed = std::fs::read_to_string(CHILDREN).unwrap_or_default();
    (listed.split_whitespace())
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .filter(|pid| waitid(WaitId::Pid(*pid), peek).is_ok())
        .collect()
}
