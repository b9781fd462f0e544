//! Whose a changed file is.

use super::*;
use crate::harness::Record;

fn changes_of(world: &World, name: &str) -> Vec<String> {
    let log = world.json(&["log", &format!("proc {name}")]);
    let steps = log.as_array().unwrap().iter();
    let own = steps.filter(|it| it["action"] == "unannounced");
    own.flat_map(|it| Record(it.clone()).changes()).collect()
}

#[test]
fn what_a_process_writes_is_in_its_own_trace_and_no_other_steps_undo_takes_it() {
    let world = World::new();
    world.step("echo a > first").ok();
    let script = format!(
        "{}; echo x > during; {}; echo x > between; sleep 100",
        awaiting("/tmp/go"),
        awaiting("/tmp/again")
    );
    start(&world, "watch", "", &script).ok();
    let step = format!("echo b > second; touch /tmp/go; {}", awaiting("during"));
    let summary = world.step(&step).exits(0);
    summary.says(&["`proc watch` made 1 of the unattributed changes"]);
    let second = world.last_run();
    world
        .step(&format!("touch /tmp/again; {}", awaiting("between")))
        .ok();
    wait_for("its steps", || changes_of(&world, "watch").len() == 2);
    assert_eq!(
        changes_of(&world, "watch"),
        ["added during", "added between"]
    );
    assert_eq!(world.json(&["show", "last"])["id"], world.last_run()["id"]);
    assert_eq!(world.json(&["log"]).as_array().unwrap().len(), 3);

    assert_eq!(world.json(&["undo"])["target"]["id"], second["id"]);
    world.ctl(&["undo"]).ok();
    assert_eq!(world.host("ls"), "between\nduring\n");
    proc(&world, "stop watch").ok();
    world.ctl(&["undo", "--trace", "proc watch"]).ok();
    assert_eq!(world.host("ls"), "");
}

#[test]
fn a_file_that_both_wrote_is_said_to_be_so() {
    let world = World::new();
    let script = format!(
        "{}; echo p >> both; touch /tmp/done; sleep 100",
        awaiting("/tmp/go")
    );
    start(&world, "watch", "", &script).ok();
    let step = format!("echo s >> both; touch /tmp/go; {}", awaiting("/tmp/done"));
    let said = "`proc watch` was writing both too: its changes cannot be told apart";
    world.step(&step).exits(0).says(&[said]);
    assert!(world.ctl(&["undo"]).ok().contains(said));
}

#[test]
fn an_idle_process_changes_no_verdict_and_takes_no_edit_of_the_users() {
    let world = World::new();
    start(&world, "idle", "", "sleep 100").ok();
    world.step("echo a > a").ok();
    world.write("edited", "by the user");
    world.step("echo b > b").ok();
    assert_eq!(world.json(&["verify"])["status"], "PASS");
    assert_eq!(
        Record(world.json(&["log"])[1].clone()).changes(),
        ["added edited"]
    );
    assert_eq!(changes_of(&world, "idle"), [""; 0]);
}

#[test]
fn what_would_run_later_is_quarantined_and_the_log_says_so() {
    let world = World::new();
    start(&world, "sly", "", "echo 'echo hi' > .envrc; sleep 100").ok();
    until_logged(&world, "sly", "quarantined .envrc");
    assert!(!world.has(".envrc"));
}

#[test]
fn a_process_that_keeps_writing_pushes_no_other_step_out_of_the_store() {
    let world = World::new();
    configure(&world, "[snapshot]\nquota = '6MB'\n");
    world.write("precious", "precious");
    world.step("rm precious").ok();
    world.step("touch other").ok();
    let script = format!(
        "for n in $(seq 8); do {}; head -c 1000000 /dev/urandom > noise; done",
        awaiting("go$n")
    );
    start(&world, "noisy", "", &script).ok();
    for round in 1..=8 {
        let count = changes_of(&world, "noisy").len();
        world.write(format!("go{round}"), "");
        wait_for("its step", || changes_of(&world, "noisy").len() > count);
    }
    proc(&world, "wait noisy").ok();
    world.ctl(&["gc"]).ok();
    let own = world.json(&["log", "proc noisy"]);
    let own = own.as_array().unwrap();
    assert!(own.iter().any(|it| it["pruned"] == true));
    assert_eq!(own[own.len() - 1]["pruned"], false);
    let first = world.json(&["log"])[0].clone();
    world.ctl(&["undo", first["id"].as_str().unwrap()]).ok();
    assert_eq!(world.read("precious"), "precious");
}
