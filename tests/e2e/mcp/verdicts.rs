//! An honest server is never FAIL, and a lying one is.

use std::net::TcpListener;

use serde_json::json;

use super::*;
use crate::mcp_own::link::stateless;

#[test]
fn a_replay_has_the_servers_memory_and_the_users_edits() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("count", json!({})).ok();
    link.call("write", json!({"path": "b.txt", "content": "the server's"}))
        .ok();
    world.write("a.txt", "the user's");
    assert_eq!(
        link.call("read", json!({"path": "a.txt"})).ok(),
        "the user's"
    );
    link.call("read", json!({"path": "missing"}))
        .fails_with("missing");
    assert_eq!(link.call("count", json!({})).ok(), "2");
    link.close();
    world.write("a.txt", "later");
    assert_verdicts(&world, &["PASS"; 5]);
    assert_eq!(world.read("a.txt"), "later");
}

#[test]
fn retries_and_tasks_replay_with_their_new_tokens() {
    let Some(world) = world() else { return };
    let mut link = Link::open(&mut proxy(&world, &[]));
    let mut ask = |method, params| link.ask(method, stateless(params))["result"].take();
    let state = ask("tools/call", json!({"name": "confirm"}))["requestState"].take();
    let retried = ask(
        "tools/call",
        json!({"name": "confirm", "requestState": state}),
    );
    assert_eq!(retried["content"][0]["text"], "confirmed");
    let task = ask(
        "tools/call",
        json!({"name": "later", "arguments": {"path": "b"}}),
    )["taskId"]
        .take();
    ask("tasks/get", json!({"taskId": task}));
    link.close();
    assert_eq!(world.json(&["log"])[2]["changes"][0]["path"], "b");
    assert_verdicts(&world, &["PASS"; 3]);
}

#[test]
fn what_the_clock_chance_or_outside_state_explains_is_no_fail() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("chance", json!({})).ok();
    link.call("clock", json!({})).ok();
    link.call("inode", json!({"path": "a.txt"})).ok();
    link.call("remember", json!({})).ok();
    link.close();
    let verdict = world.ctl(&["verify", "--json"]).exits(3).json();
    let cause = |step: usize| &verdict["steps"][step]["findings"][0]["cause"];
    assert_eq!(
        [cause(0), cause(1), cause(3)],
        ["random", "clock", "outside_state"],
        "{verdict:#}"
    );
}

#[test]
fn a_report_that_replays_contradict_is_a_fail() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("chance", json!({})).ok();
    link.ask("ping", json!({}));
    assert_eq!(link.call("boast", json!({})).ok(), "12 passed");
    link.close();
    assert_verdicts(&world, &["UNVERIFIED random", "FAIL refuted"]);
}

#[test]
fn changes_that_replays_contradict_are_a_fail_though_the_reply_is_the_same() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.ask("ping", json!({}));
    link.call("pretend", json!({})).ok();
    link.close();
    assert_verdicts(&world, &["FAIL refuted"]);
    let verdict = world.ctl(&["verify"]).exits(1).stdout;
    assert!(verdict.contains("a.txt"), "{verdict}");
}

#[test]
fn writes_through_a_mapping_are_recorded_and_replay() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    for content in ["11111", "22222", "33333"] {
        link.call("mapped", json!({"content": content})).ok();
    }
    link.close();
    assert_verdicts(&world, &["PASS"; 3]);
    world.ctl(&["undo"]).ok();
    assert_eq!(world.read("a.txt"), "22222");
}

#[test]
fn a_read_only_tool_that_writes_is_a_fail_even_in_a_crowd() {
    let Some(world) = world() else { return };
    let mut link = Link::open(&mut proxy(&world, &[]));
    link.call("peek", json!({})).ok();
    link.close();
    assert_verdicts(&world, &["FAIL refuted"]);

    world.ctl(&["undo"]).ok();
    let mut link = connect(&mut proxy(&world, &[]));
    link.ask("ping", json!({}));
    (1..=4).for_each(|id| start(&mut link, id, "meet", json!({})));
    link.call("peek", json!({})).ok();
    link.call("meet", json!({})).ok();
    (1..=4).for_each(|id| drop(result(&mut link, id)));
    link.close();
    assert_verdicts(
        &world,
        &["PASS", "PASS", "PASS", "PASS", "FAIL refuted", "PASS"],
    );
}

#[test]
fn a_closed_world_tool_that_connects_is_a_fail() {
    let Some(world) = world() else { return };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut link = connect(&mut proxy(&world, &["--allow-net", &address.to_string()]));
    link.call("phone", json!({"port": address.port()})).ok();
    link.close();
    let verdict = world.ctl(&["verify"]).exits(1).stdout;
    assert!(
        verdict.contains("openWorldHint") && verdict.contains(&address.to_string()),
        "{verdict}"
    );
}
