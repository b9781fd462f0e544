//! A daemon that stops, or is killed.

use std::fs;

use rustix::process::Signal;

use super::*;
use crate::harness::{Background, Sleeper, is_alive, send};

fn kill_daemon(world: &World) {
    let pid = world.daemon_pid();
    send(pid, Signal::KILL);
    wait_for("the daemon to die", || !is_alive(pid));
}

#[test]
fn what_should_run_comes_back_once_and_nothing_else_does() {
    let (mut world, sleeper) = (World::new(), Sleeper::new());
    world.export("GREETING", "hello");
    let script = format!("echo $GREETING; exec {}", sleeper.command());
    start(&world, "web", "--env GREETING", &script).ok();
    start(
        &world,
        "failed",
        "--max-restarts 1 --backoff 10ms",
        "echo try; exit 1",
    )
    .ok();
    start(&world, "exited", "", "echo try").ok();
    start(
        &world,
        "stopped",
        "--ready-log try --wait",
        "echo try; sleep 100",
    )
    .ok();
    proc(&world, "stop stopped").ok();
    until(&world, "failed", "state", "failed");
    until(&world, "exited", "state", "exited");

    world.export("GREETING", "from another shell");
    let stop: fn(&World) = |world| drop(world.ctl(&["daemon", "stop"]).ok());
    for end in [stop, kill_daemon] {
        sleeper.wait_until_running(1);
        end(&world);
        sleeper.wait_until_running(0);
        assert_eq!(until(&world, "web", "state", "running")["restarts"], 0);
    }
    sleeper.wait_until_running(1);
    until_logged(&world, "web", &"hello\n".repeat(3));
    for (name, tries) in [("failed", 2), ("exited", 1), ("stopped", 1)] {
        assert_eq!(listed(&world, name)["state"], name);
        assert_eq!(
            world.ctl(&["proc", "logs", name]).ok(),
            "try\n".repeat(tries)
        );
    }
    world.ctl(&["audit", "verify"]).ok();
}

#[test]
fn a_new_daemon_waits_for_a_run_that_is_slow_to_die() {
    let (world, sleeper) = (World::new(), Sleeper::new());
    start(
        &world,
        "web",
        "--max-restarts 9",
        &format!("exec {}", sleeper.command()),
    )
    .ok();
    sleeper.wait_until_running(1);
    let old = sleeper.pids();
    let status = fs::read_to_string(format!("/proc/{}/status", old[0])).unwrap();
    let init = status.lines().find_map(|it| it.strip_prefix("PPid:"));
    let init = init.unwrap().trim().parse().unwrap();
    send(init, Signal::STOP);
    kill_daemon(&world);
    let waited = proc(&world, "wait web --ready --timeout 1s");
    let meanwhile = sleeper.pids();
    send(init, Signal::CONT);
    assert_eq!((waited.code, &meanwhile), (124, &old));

    until(&world, "web", "state", "running");
    assert!(!is_alive(old[0]));
    sleeper.wait_until_running(1);
}

#[test]
fn a_stop_that_a_crash_cut_short_holds() {
    let (world, sleeper) = (World::new(), Sleeper::new());
    start(
        &world,
        "deaf",
        "--grace 1h",
        &format!("trap '' TERM; {}", sleeper.command()),
    )
    .ok();
    sleeper.wait_until_running(1);
    let _stopping = Background::start(&mut world.belayctl(&["proc", "stop", "deaf"]));
    wait_for("the stop", || {
        audited(&world).contains(&"stopping deaf".into())
    });
    kill_daemon(&world);
    sleeper.wait_until_running(0);
    assert_eq!(listed(&world, "deaf")["state"], "stopped");
}

#[test]
fn a_record_of_version_1_opens_and_a_later_one_is_left_alone() {
    let world = World::new();
    start(&world, "job", "", "true").ok();
    start(&world, "later", "", "true").ok();
    world.ctl(&["daemon", "stop"]).ok();
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/daemon/engine/tests/format-1-processes"
    );
    world.host(&format!(
        "cd $BELAY_HOME/processes/*; rm -r job; cp -R {fixture}/job .
         sed -i \"s|/srv/app|$OLDPWD|\" job/process.jsonl
         sed -i 's/\"version\":1/\"version\":2/' later/process.jsonl"
    ));
    let job = listed(&world, "job");
    assert_eq!(
        [&job["state"], &job["argv"][2]],
        ["failed", "echo try; exit 7"]
    );
    assert_eq!(
        proc(&world, "logs job").says(&["exit code 7"]).ok(),
        "try\ntry\n"
    );
    start(&world, "later", "", "true")
        .exits(2)
        .says(&["later release"]);
}
