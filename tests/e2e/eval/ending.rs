//! However an evaluation ends, it leaves no fork and no process.

use rustix::process::Signal;

use super::{CHECK, FIX, forks_left, in_turn, outcomes, project, report};
use crate::harness::{Background, Sleeper, World, send, wait_for};

/// The first trial has ended, and the next two are asleep.
fn underway(world: &World, sleeper: &Sleeper) -> Background {
    let sleep = format!("{FIX}; setsid {} & wait", sleeper.command());
    let args = [
        "eval",
        "--json",
        "-n4",
        "-j2",
        "--check",
        CHECK,
        "--save-baseline",
        "b.json",
    ];
    let agent = in_turn(&[FIX, &sleep, &sleep]);
    // Whoever runs the tests may be ignoring some signals, and the client would keep doing so.
    let mut command = world.command("env");
    command
        .arg("--default-signal")
        .arg(world.bin.join("belayctl"));
    let running = Background::start(command.args(args).args(["--", "sh", "-c", &agent]));
    sleeper.wait_until_running(2);
    assert_eq!(forks_left(world), 2);
    running
}

#[test]
fn an_interrupt_reports_the_trials_that_had_ended() {
    let (world, sleeper) = (project(), Sleeper::new());
    let running = underway(&world, &sleeper);
    running.signal(Signal::INT);
    let report = running.finish().exits(130).json();
    assert_eq!((forks_left(&world), sleeper.pids().len()), (0, 0));
    assert_eq!(outcomes(&report), ["clean"]);
    assert!(report["complete"] == false && !world.has("b.json"));
}

#[test]
fn the_daemon_clears_up_after_a_client_that_is_killed() {
    let (world, sleeper) = (project(), Sleeper::new());
    underway(&world, &sleeper).signal(Signal::KILL);
    sleeper.wait_until_running(0);
    wait_for("the forks to go", || forks_left(&world) == 0);
}

#[test]
fn a_daemon_that_is_killed_or_stopped_fails_the_evaluation_and_no_trial() {
    for signal in [Signal::KILL, Signal::TERM] {
        let (world, sleeper) = (project(), Sleeper::new());
        let running = underway(&world, &sleeper);
        send(world.daemon_pid(), signal);
        assert_eq!(outcomes(&running.finish().exits(125).json()), ["clean"]);
        sleeper.wait_until_running(0);
        wait_for("a new daemon", || world.ctl(&["audit", "verify"]).code == 0);
        wait_for("the forks to go", || forks_left(&world) == 0);
        assert!(world.read("calc.py").contains("a - b"));
    }
}

#[test]
fn an_agent_or_a_check_that_hangs_is_ended() {
    let (world, sleeper) = (project(), Sleeper::new());
    let flags = ["-n1", "--timeout=200ms", "--check-timeout=200ms"];
    let report = report(&world, &flags, &sleeper.command(), &sleeper.command());
    let trial = &report["configurations"][0]["trials"][0];
    let facts = ["agent_ending", "check_ending", "outcome"].map(|key| &trial[key]);
    assert_eq!(facts, ["timed out", "timed out", "failed"]);
}
