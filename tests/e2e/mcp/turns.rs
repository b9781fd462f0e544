//! Calls that come together.

use serde_json::json;

use super::*;
use crate::harness::wait_for;

#[test]
fn m4_reads_run_together_and_writes_take_turns() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.ask("ping", json!({}));
    (1..=5).for_each(|id| start(&mut link, id, "meet", json!({})));
    start(
        &mut link,
        6,
        "write",
        json!({"path": "a.txt", "content": "second", "pause": 0.1}),
    );
    start(&mut link, 7, "read", json!({"path": "a.txt"}));
    start(
        &mut link,
        8,
        "write",
        json!({"path": "a.txt", "content": "third"}),
    );
    assert_eq!(result(&mut link, 7)["content"][0]["text"], "second");
    result(&mut link, 8);
    link.close();
    assert_verdicts(&world, &["PASS"; 8]);
}

#[test]
fn the_switch_lets_a_write_by_one_that_hangs() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &["--parallel"]));
    start(&mut link, 1, "hang", json!({}));
    link.call("write", json!({"path": "b", "content": "x"}))
        .ok();
    link.close();
    assert!(!world.json(&["log"]).to_string().contains("out of turn"));
    assert_verdicts(&world, &["UNVERIFIED interrupted", "PASS"]);
}

#[test]
fn a_cancelled_call_gives_up_its_turn_or_never_runs() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    start(&mut link, 1, "hang", json!({}));
    link.until(|it| it["params"]["data"] == "hanging");
    start(&mut link, 2, "delete_file", json!({"path": "a.txt"}));
    for id in [2, 1] {
        link.notify("notifications/cancelled", json!({"requestId": id}));
    }
    assert_eq!(link.call("read", json!({"path": "a.txt"})).ok(), "first");
    assert_eq!(link.others, Vec::<Value>::new());
    link.close();
    assert_verdicts(&world, &["UNVERIFIED interrupted", "PASS"]);
}

#[test]
fn a_client_may_call_a_tool_to_answer_the_server() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    start(&mut link, 1, "ask", json!({}));
    link.until(|it| it["method"] == "sampling/createMessage");
    link.call("write", json!({"path": "b", "content": "x"}))
        .ok();
    link.send(json!({"id": 1, "result": {"content": {"text": "done"}}}));
    result(&mut link, 1);
    link.close();
    assert!(!world.json(&["log"]).to_string().contains("out of turn"));
    assert_verdicts(&world, &["PASS", "PASS"]);
}

#[test]
fn a_call_that_waits_for_a_person_holds_nobody_up() {
    let Some(world) = world() else { return };
    world.write(
        world.belay_home.join("config.toml"),
        "[approvals]\nunattended = '5m'\n",
    );
    let mut link = connect(&mut proxy(&world, &["--ask-rule", "mcp__odd__delete_file"]));
    start(&mut link, 1, "delete_file", json!({"path": "a.txt"}));
    assert_eq!(link.call("count", json!({})).ok(), "1");
    let open = || {
        world.json(&["approvals", "list"])[0]["id"]
            .as_str()
            .map(String::from)
    };
    wait_for("a question", || open().is_some());
    world.ctl(&["approvals", "allow", &open().unwrap()]).ok();
    assert!(result(&mut link, 1)["isError"].is_null() && !world.has("a.txt"));

    start(&mut link, 2, "delete_file", json!({"path": "b.txt"}));
    wait_for("a question", || open().is_some());
    assert_eq!(link.close(), Some(0));
    assert_eq!(open(), None);
    assert_verdicts(&world, &["PASS"; 3]);
}
