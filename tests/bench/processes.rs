//! Supervised processes: noticing an exit, idling, and capturing a log.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::{
    events::Events,
    fixture::Fixture,
    footprint::Processes,
    harness::{Sleeper, World, send},
    table::{Table, time},
    timing::median,
};

const IDLE: usize = 500;
const EXITS: usize = 41;
const LOGGED: u64 = 2_000_000_000;

pub fn measure(table: &mut Table) {
    let world = &Fixture::new(0).world;
    capture(world, table);
    idle(world, table);
    exits(world, table);
}

fn start(world: &World, name: &str, command: &str) {
    let mut args = vec!["proc", "start", name, "--max-restarts", "0", "--"];
    args.extend(command.split(' '));
    world.ctl(&args).ok();
}

/// From the start until all is in the log. `cat` of a file that is cached costs next to nothing itself.
fn capture(world: &World, table: &mut Table) {
    let line = format!("{}\n", "x".repeat(99));
    world.write("lines", line.repeat(100_000));
    world.write("last", "the end\n");
    world.step("true").ok();
    let started = Instant::now();
    let files = " lines".repeat((LOGGED / 10_000_000) as usize);
    start(world, "flood", &format!("cat{files} last"));
    world.ctl(&["proc", "wait", "flood"]).ok();
    let rate = LOGGED as f64 / 1e6 / started.elapsed().as_secs_f64();
    let last = world.ctl(&["proc", "logs", "flood", "--tail", "1"]).ok();
    assert_eq!(last, "the end\n");
    let work = "Capturing 2 GB of a process's output, in lines of 100 bytes";
    table.bound(work, &format!("{rate:.0} MB/s"), "200 MB/s", rate >= 200.0);
}

fn idle(world: &World, table: &mut Table) {
    for number in 0..IDLE {
        start(world, &format!("idle-{number}"), "sleep 3600");
    }
    let processes = Processes::settled(world);
    let (own, others) = processes.megabytes();
    table.bound(
        &format!("The daemon with {IDLE} idle processes"),
        &format!("{own:.1} MB RSS; their inits and they take {others:.0} MB PSS"),
        "under 50 MB",
        own < 50.0,
    );
    processes.daemon().report_idling(table, "Its CPU meanwhile");
    let listed = world.json(&["proc", "list"]);
    let running = listed.as_array().unwrap().iter();
    assert_eq!(running.filter(|it| it["state"] == "running").count(), IDLE);
}

/// From the kill until a client has the event, by when the new state is on the disk.
fn exits(world: &World, table: &mut Table) {
    let mut events = Events::follow(world);
    let mut times = Vec::new();
    for _ in 0..EXITS {
        let sleeper = Sleeper::new();
        start(world, "victim", &sleeper.command());
        sleeper.wait_until_running(1);
        let pid = sleeper.pids()[0];
        let killed = Instant::now();
        send(pid, Signal::KILL);
        events.wait_for("process_failed");
        times.push(killed.elapsed());
    }
    let (slowest, typical) = (*times.iter().max().unwrap(), median(times));
    table.bound(
        "From a process's death to its event, beside those",
        &format!(
            "{}; the slowest of {EXITS}, {}",
            time(typical),
            time(slowest)
        ),
        "under 10 ms",
        typical < Duration::from_millis(10),
    );
}
