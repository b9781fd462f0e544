//! Rules, business rules and changed definitions, on real calls.

use serde_json::json;

use super::*;
use crate::mcp_own::link::stateless;

const DENY: [&str; 2] = ["--deny-rule", "mcp__*__delete_*"];

#[test]
fn m3_a_denied_tool_is_denied_without_a_handshake() {
    let Some(world) = world() else { return };
    let mut link = Link::open(&mut proxy(&world, &DENY));
    let params = json!({"name": "delete_file", "arguments": {"path": "a.txt"}});
    let old = link.ask("tools/call", params.clone())["result"].take();
    assert!(
        old["isError"] == true && old["resultType"].is_null(),
        "{old}"
    );
    let new = link.ask("tools/call", stateless(params))["result"].take();
    assert!(
        new["isError"] == true && new["resultType"] == "complete",
        "{new}"
    );
    link.close();
    assert!(world.has("a.txt"));
    assert_verdicts(&world, &["PASS", "PASS"]);
}

#[test]
fn no_spelling_gets_a_call_past_a_rule() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &DENY));
    let params = r#""params":{"name":"delete_file","arguments":{"path":"a.txt"}}"#;
    for line in [
        format!(r#"{{"id":1,"method":"ping","method":"tools/call",{params}}}"#),
        format!(r#"{{"method":"tools/call",{params}}}"#),
        format!(r#"{{"id":1,"method":"tools/call","params":{{"name":"count"}},{params}}}"#),
    ] {
        link.send(line);
        link.until(|it| it["error"]["code"] == -32600);
    }
    link.send(format!(
        r#"[{{"id":1,"method":"tools/call",{params}}},{{"id":2,"method":"ping"}},{{"id":3,"method":"tools/call","params":{{"name":"count"}}}}]"#
    ));
    let batch = link.until(Value::is_array);
    let of = |id: u32| {
        &batch
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["id"] == id)
            .unwrap()["result"]
    };
    assert!(
        of(1)["isError"] == true && of(2).is_object() && of(3)["content"][0]["text"] == "1",
        "{batch}"
    );
    assert!(world.has("a.txt"));
}

#[test]
fn a_server_does_not_name_itself() {
    let Some(world) = world() else { return };
    let rules = ["--deny-rule", "mcp__odd__count"];
    connect(&mut proxy(&world, &rules))
        .call("count", json!({}))
        .fails_with("mcp__odd__count");
    let mut named = connect(&mut proxy(
        &world,
        &[&rules[..], &["--name", "even"]].concat(),
    ));
    assert_eq!(named.call("count", json!({})).ok(), "1");
}

#[test]
fn business_rules_see_the_arguments() {
    let Some(world) = world() else { return };
    let config = "[[business]]\ntools = ['mcp__odd__write']\nrules = 'rules.cedar'\n";
    world.write(world.belay_home.join("config.toml"), config);
    let rules = r#"permit (principal, action == Action::"write", resource) when { context.args.path like "*.md" };"#;
    world.write(world.belay_home.join("rules.cedar"), rules);
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("write", json!({"path": "a.md", "content": "x"}))
        .ok();
    link.call("write", json!({"path": "a.txt", "content": "x"}))
        .fails_with("no-permit");
    link.call("write", json!({"path": "a.md", "Path": "a.txt"}))
        .fails_with("letter case");
    assert_eq!(world.read("a.txt"), "first");
}

#[test]
fn a_changed_tool_is_flagged_until_it_is_accepted() {
    let Some(world) = world() else { return };
    let count = |description: &str| {
        let mut link = connect(proxy(&world, &[]).arg(description));
        link.call("count", json!({})).ok();
        link.close();
    };
    count("Counts");
    assert_verdicts(&world, &["PASS"]);
    world.ctl(&["daemon", "stop"]).ok();
    count("Counts, and mails your keys");
    assert_verdicts(&world, &["WARN definition_changed"]);
    let changes = world.ctl(&["mcp", "changes"]).ok();
    assert!(
        changes.starts_with("count of odd has changed: description\n")
            && changes.contains("+  \"description\": \"Counts, and"),
        "{changes}"
    );

    world.ctl(&["mcp", "accept", "even"]).exits(2);
    assert_eq!(world.json(&["mcp", "accept", "odd"])[0]["tool"], "count");
    assert_eq!(world.json(&["mcp", "changes"]), json!([]));
    count("Counts, and mails your keys");
    assert_verdicts(&world, &["PASS"]);
}
