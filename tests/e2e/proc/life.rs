//! Starting, failing, recovering and stopping.

use super::*;
use crate::harness::{Background, Sleeper, text};

/// B1.
#[test]
fn a_job_that_always_fails_backs_off_and_is_given_up() {
    let world = World::new();
    start(&world, "job", "--backoff 100ms", "echo try; exit 7").ok();
    proc(&world, "wait job").exits(1);
    let job = listed(&world, "job");
    assert_eq!(
        (&job["state"], &job["restarts"]),
        (&"failed".into(), &3.into())
    );
    assert_eq!(proc(&world, "logs job").ok(), "try\n".repeat(4));

    let log = world.json(&["proc", "logs", "job"]);
    let notes = log
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["note"].is_string());
    let times: Vec<_> = notes.map(|it| it["unix_ms"].as_i64().unwrap()).collect();
    let pauses: Vec<_> = times[1..7].chunks(2).map(|it| it[1] - it[0]).collect();
    assert!(
        pauses
            .iter()
            .zip([100, 200, 400])
            .all(|(it, least)| *it >= least),
        "{log}"
    );
    let tries = ["running job", "recovering job:7"].repeat(3);
    let expected = [
        &["waiting job"],
        &tries[..],
        &["running job", "failed job:7"],
    ]
    .concat();
    assert_eq!(audited(&world), expected);

    proc(&world, "restart job").ok();
    proc(&world, "wait job").exits(1);
    assert_eq!(proc(&world, "logs job").ok(), "try\n".repeat(8));
    proc(&world, "rm job").ok();
    proc(&world, "logs job").exits(2).says(&["no process"]);
    assert_eq!(world.host("find $BELAY_HOME/processes -type f"), "");
}

#[test]
fn a_program_that_is_not_found_fails_the_start_and_is_never_ready() {
    let world = World::new();
    for profile in ["default", "no-namespaces"] {
        let line = format!("start typo --profile {profile} --backoff 1h -- no-such-program");
        let said = proc(&world, &line).exits(1).stdout;
        assert!(said.contains("command not found"), "{said}");
        proc(&world, "stop typo").ok();
    }
    proc(
        &world,
        "start typo --backoff 10ms --wait -- no-such-program",
    )
    .exits(1);
    start(&world, "app", "--after typo", "touch ran").exits(1);
    assert!(!world.has("ran"));
}

#[test]
fn success_and_a_timeout_are_not_failures() {
    let world = World::new();
    start(&world, "done", "", "true").ok();
    start(&world, "timed", "--timeout 100ms", "sleep 100").ok();
    proc(&world, "wait done").ok();
    proc(&world, "wait timed").exits(1);
    for (name, state) in [("done", "exited"), ("timed", "stopped")] {
        assert_eq!(until(&world, name, "state", state)["restarts"], 0);
    }
}

#[test]
fn a_stretch_of_health_earns_the_slots_back() {
    let world = World::new();
    let flags = "--max-restarts 1 --backoff 10ms --healthy-after 100ms";
    start(
        &world,
        "web",
        flags,
        &format!("{}; rm crash; exit 1", awaiting("crash")),
    )
    .ok();
    for restarts in 1..=3 {
        world.write("crash", "");
        until(&world, "web", "restarts", restarts);
        until(&world, "web", "restarts_left", 1);
    }
    assert_eq!(listed(&world, "web")["state"], "running");
}

#[test]
fn a_stop_sends_term_to_the_whole_tree_and_then_kills_it() {
    let (world, sleeper) = (World::new(), Sleeper::new());
    let polite = "setsid sh -c 'trap \"echo saved > saved; exit\" TERM; echo up; while :; do sleep 0.05; done' & wait";
    start(
        &world,
        "polite",
        "--grace 60s --ready-log up --wait",
        polite,
    )
    .ok();
    proc(&world, "rm polite").exits(2).says(&["has not ended"]);
    start(&world, "polite", "", "true")
        .exits(2)
        .says(&["already"]);
    proc(&world, "wait polite --timeout 50ms").exits(124);
    proc(&world, "stop polite").ok();
    assert_eq!(world.read("saved"), "saved\n");

    let deaf = format!("trap '' TERM; setsid {0} & {0}", sleeper.command());
    for profile in ["default", "no-namespaces"] {
        start(
            &world,
            "deaf",
            &format!("--grace 100ms --profile {profile}"),
            &deaf,
        )
        .ok();
        sleeper.wait_until_running(2);
        proc(&world, "stop deaf").ok();
        assert_eq!(sleeper.pids(), [0; 0]);
        assert_eq!(listed(&world, "deaf")["state"], "stopped");
    }
}

#[test]
fn a_stop_ends_a_pause_before_a_restart() {
    let world = World::new();
    start(&world, "job", "--backoff 1h", "exit 1").ok();
    until(&world, "job", "state", "recovering");
    proc(&world, "stop job").ok();
    assert_eq!(listed(&world, "job")["state"], "stopped");
}

#[test]
fn it_is_confined_and_every_run_passes_the_gate() {
    let world = World::new();
    let escape = text(world.outside.join("escape"));
    let script = format!("touch {escape}; {}; exit 1", awaiting("crash"));
    start(&world, "web", "--backoff 10ms", &script).ok();
    until_logged(&world, "web", "touch:");
    assert!(!world.has(&escape));

    configure(&world, "[policy]\ndeny = ['Bash(touch *)']\n");
    world.write("crash", "");
    let reason = until(&world, "web", "state", "failed")["reason"].to_string();
    assert!(reason.contains("Bash(touch *)"), "{reason}");
    start(&world, "other", "", "touch made").exits(126);
    let check = [
        "proc",
        "start",
        "x",
        "--live-command",
        "touch x",
        "--",
        "true",
    ];
    world.ctl(&check).exits(126);
    assert!(!world.has("made"));
}

#[test]
fn a_question_holds_the_start_and_a_stop_withdraws_it() {
    let world = World::new();
    configure(
        &world,
        "[policy]\nask = ['Bash(touch *)']\n[approvals]\nunattended = '5m'\n",
    );
    for (name, code) in [("allowed", 0), ("withdrawn", 1)] {
        let client =
            Background::start(&mut world.belayctl(&["proc", "start", name, "--", "touch", name]));
        until_logged(&world, name, "policy asks first");
        match world.json(&["approvals", "list"])[0]["id"].as_str() {
            Some(id) if code == 0 => world.ctl(&["approvals", "allow", id]).ok(),
            _ => proc(&world, "stop withdrawn").ok(),
        };
        assert_eq!(client.finish().code == 0, code == 0);
        world.ctl(&["proc", "wait", name]).exits(code);
        assert_eq!(world.has(name), code == 0);
    }
}

#[test]
fn checks_decide_readiness_and_liveness() {
    let world = World::new();
    start(
        &world,
        "slow",
        "--ready-log never --ready-timeout 100ms --max-restarts 0 --wait",
        "sleep 100",
    )
    .exits(1);
    assert_eq!(
        listed(&world, "slow")["reason"],
        "it was not ready within 100ms"
    );

    world.write("check", "touch probed; test -e well");
    let flags = "proc start web --live-every 20ms --live-failures 2 --backoff 1h".split(' ');
    let rest = [
        "--ready-command",
        "sh check",
        "--live-command",
        "sh check",
        "--",
        "sleep",
        "100",
    ];
    world.ctl(&Vec::from_iter(flags.chain(rest))).ok();
    proc(&world, "wait web --ready --timeout 300ms").exits(124);
    world.write("well", "");
    proc(&world, "wait web --ready").ok();
    world.host("rm well");
    let reason = until(&world, "web", "state", "recovering")["reason"].to_string();
    assert!(reason.contains("liveness failed (2 in a row)"), "{reason}");
    assert!(!world.has("probed"));
}

#[test]
fn a_wrong_request_leaves_no_process() {
    let world = World::new();
    for (name, flags, complaint) in [
        ("../up", "", "cannot be a process's name"),
        ("a", "--publish 0", "neither PORT"),
        ("a", "--ready-log (", "ready_log"),
        ("a", "--log-size 1kB", "log_size"),
        ("a", "--after ghost", "no such process"),
        ("a", "--after a", "a after a"),
        ("a", "--recover", "[recovery]"),
        ("a", "--profile ghost", "ghost"),
        ("a", "--profile no-namespaces --publish 8000", "namespaces"),
    ] {
        start(&world, name, flags, "true")
            .exits(2)
            .says(&[complaint]);
    }
    proc(&world, "start ghost")
        .exits(2)
        .says(&["give a command"]);
    assert_eq!(proc(&world, "list").ok(), "");
}

#[test]
fn to_exit_with_0_is_no_way_to_become_ready() {
    let world = World::new();
    for check in ["--ready-port 8000", "--ready-log up"] {
        let flags = format!("{check} --max-restarts 0 --wait");
        let said = start(&world, "web", &flags, "sleep 100 &").exits(1).stdout;
        assert!(said.contains("before it was ready"), "{said}");
    }
    start(&world, "job", "--ready-log up --wait", "echo up").ok();
    proc(&world, "wait job").ok();
}

#[test]
fn a_job_is_held_to_a_ready_timeout_that_was_given() {
    let world = World::new();
    let flags = "--ready-on-exit --ready-timeout 100ms --max-restarts 0 --wait";
    let said = start(&world, "job", flags, "sleep 100").exits(1).stdout;
    assert!(said.contains("not ready within 100ms"), "{said}");
}

#[test]
fn a_process_can_be_stopped_when_its_workspace_is_gone() {
    let (world, sleeper) = (World::new(), Sleeper::new());
    let gone = world.outside.join("gone");
    std::fs::create_dir(&gone).unwrap();
    let flags = format!("--workspace {}", text(&gone));
    start(&world, "web", &flags, &sleeper.command()).ok();
    sleeper.wait_until_running(1);
    std::fs::remove_dir_all(&gone).unwrap();
    assert!(proc(&world, &format!("list {flags}")).ok().contains("web"));
    proc(&world, &format!("stop web {flags}")).ok();
    assert_eq!(sleeper.pids(), [0; 0]);
    proc(&world, &format!("rm web {flags}")).ok();
    proc(&world, &format!("list {flags}")).exits(2);
}
