//! What Belay finds wrong with a call that has run reaches the model, in the call's result.

use serde_json::json;

use super::*;

const TESTS: &str = "tests/test_calc.py";
const WHOLE: &str = "from calc import add\n\n\ndef test_adds():\n    assert add(2, 2) == 4\n";

#[test]
fn a_weakened_test_is_reported_ahead_of_the_servers_reply() {
    let Some(world) = world() else { return };
    world.write(TESTS, WHOLE);
    let gutted = WHOLE.replace("add(2, 2) == 4", "True");
    let mut link = connect(&mut proxy(&world, &[]));
    let told = link.call("write", json!({"path": TESTS, "content": gutted}));
    assert!(told.texts[0].starts_with("[[belay-sealed "), "{told:#?}");
    assert_eq!(told.texts[1], gutted.len().to_string());
    told.fails_with("weakened the tests");
    assert_eq!(link.call("read", json!({"path": TESTS})).ok(), gutted);
    link.close();
    let verdict = world.ctl(&["verify", "--json"]).exits(1).json();
    assert_eq!(verdict["steps"][0]["findings"][0]["check"], "weakening");
}

#[test]
fn an_enforced_invariant_is_undone_before_the_next_call() {
    let Some(world) = world() else { return };
    world.write(TESTS, WHOLE);
    let flags = ["--enforce", "--invariant", "tests-read-only"];
    let mut link = connect(&mut proxy(&world, &flags));
    start(&mut link, 1, "delete_file", json!({"path": TESTS}));
    assert_eq!(link.call("read", json!({"path": TESTS})).ok(), WHOLE);
    let told = result(&mut link, 1);
    let words = told["content"][0]["text"].as_str().unwrap();
    assert!(
        told["isError"] == true && words.contains("tests-read-only") && words.contains("undone"),
        "{told:#}"
    );
    link.call("write", json!({"path": "calc.py", "content": "add = 1"}))
        .ok();
    link.close();
    let verdict = world.json(&["verify"]);
    assert_eq!(verdict["status"], "WARN", "{verdict:#}");
}

#[test]
fn an_invariant_that_is_set_while_the_server_runs_holds_at_once() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("write", json!({"path": "b.txt", "content": "x"}))
        .ok();
    let config = "[[invariant]]\npreset = 'no-delete'\nmessage = 'Ask before you delete.'\n";
    world.write(".belay.toml", config);
    link.call("delete_file", json!({"path": "a.txt"}))
        .fails_with("Ask before you delete.");
}

#[test]
fn a_file_that_would_run_later_is_taken_back() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    let servers = r#"{"mcpServers": {"a": {"command": "true"}}}"#;
    link.call("write", json!({"path": ".mcp.json", "content": servers}))
        .fails_with("quarantine accept");
    assert!(!world.has(".mcp.json"));
}

#[test]
fn a_hook_sees_the_call_and_can_have_it_undone() {
    let Some(world) = world() else { return };
    let hook = r#"grep 'mcp__odd__write' | grep -q forbidden && echo '{"decision": "deny", "reason": "Not that word"}'; true"#;
    world.write(world.belay_home.join("hook.sh"), hook);
    let config = "[[hook]]\non = 'after'\ncommand = ['sh', 'hook.sh']\n";
    world.write(world.belay_home.join("config.toml"), config);
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("write", json!({"path": "a.txt", "content": "second"}))
        .ok();
    link.call("write", json!({"path": "a.txt", "content": "forbidden"}))
        .fails_with("Not that word");
    assert_eq!(world.read("a.txt"), "second");
}
