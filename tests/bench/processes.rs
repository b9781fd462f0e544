//! Supervised processes: noticing an exit, idling, and capturing a log.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::Signal;

use crate::{
    fixture,
    footprint::Processes,
    harness::{Sleeper, World, send},
    table::Table,
};

const IDLE: usize = 500;
const EXITS: usize = 41;
const IDLING: Duration = Duration::from_secs(10);
const LOGGED: u64 = 2_000_000_000;

pub fn measure(table: &mut Table) {
    let world = World::within(&fixture::parent());
    capture(&world, table);
    idle(&world, table);
    exits(&world, table);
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
    world.step("true").ok();
    let started = Instant::now();
    let files = " lines".repeat((LOGGED / 10_000_000) as usize);
    start(world, "flood", &format!("cat{files}"));
    world.ctl(&["proc", "wait", "flood"]).ok();
    let rate = LOGGED as f64 / 1e6 / started.elapsed().as_secs_f64();
    let last = world.ctl(&["proc", "logs", "flood", "--tail", "1"]).ok();
    assert_eq!(last, line);
    let work = "Capturing 2 GB of a process's output, in lines of 100 bytes";
    table.bound(work, &format!("{rate:.0} MB/s"), "200 MB/s", rate >= 200.0);
}

fn idle(world: &World, table: &mut Table) {
    for number in 0..IDLE {
        start(world, &format!("idle-{number}"), "sleep 3600");
    }
    sleep(Duration::from_secs(3));
    let daemon = Processes::daemon(world);
    let before = daemon.cpu_ticks();
    sleep(IDLING);
    let ticks = daemon.cpu_ticks() - before;
    let listed = world.json(&["proc", "list"]);
    let running = listed.as_array().unwrap().iter();
    assert_eq!(running.filter(|it| it["state"] == "running").count(), IDLE);
    let (own, others) = Processes::of(world).megabytes();
    table.bound(
        &format!("The daemon with {IDLE} idle processes"),
        &format!("{own:.1} MB RSS; their inits and they take {others:.0} MB PSS"),
        "under 50 MB",
        own < 50.0,
    );
    let figure = format!("{ticks} ticks in {IDLING:?}");
    table.bound("Its CPU meanwhile", &figure, "none", ticks == 0);
}

/// From the kill until a client has the event, by when the new state is on the disk.
fn exits(world: &World, table: &mut Table) {
    let mut watcher = world.belayctl(&["--json", "events"]);
    let mut watcher = watcher.stdout(Stdio::piped()).spawn().unwrap();
    let mut events = BufReader::new(watcher.stdout.take().unwrap()).lines();
    sleep(Duration::from_secs(1));
    let mut times = Vec::new();
    for _ in 0..EXITS {
        let sleeper = Sleeper::new();
        start(world, "victim", &sleeper.command());
        sleeper.wait_until_running(1);
        let pid = sleeper.pids()[0];
        let killed = Instant::now();
        send(pid, Signal::KILL);
        (events.find(|it| it.as_ref().unwrap().contains("process_failed")))
            .expect("an event")
            .unwrap();
        times.push(killed.elapsed());
    }
    watcher.kill().unwrap();
    watcher.wait().unwrap();
    times.sort();
    let [median, slowest] = [EXITS / 2, EXITS - 1].map(|it| times[it].as_secs_f64() * 1e3);
    table.bound(
        "From a process's death to its event, beside those",
        &format!("{median:.2} ms; the slowest of {EXITS} {slowest:.2} ms"),
        "10 ms",
        median <= 10.0,
    );
}
