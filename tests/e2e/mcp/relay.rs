//! What passes between a client and its server.

use std::fs::File;

use serde_json::json;

use super::*;
use crate::harness::Outcome;

pub(super) fn pipe(world: &World, mut command: Command, input: &[u8]) -> std::process::Output {
    let file = world.outside.join("input");
    world.write(&file, input);
    command.stdin(File::open(file).unwrap()).output().unwrap()
}

/// The daemon's, in bytes.
fn peak_memory(world: &World) -> u64 {
    let status = world.read(format!("/proc/{}/status", world.daemon_pid()));
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"));
    let kibibytes = line.unwrap().trim().trim_end_matches(" kB");
    kibibytes.parse::<u64>().unwrap() << 10
}

#[test]
fn bytes_pass_unchanged() {
    let world = World::new();
    let input = b"banner \xff\r\n\n{ \"id\":1e0, \"method\" : \"p\\u0069ng\" }\r\n[{\"method\":\"a\"} , {\"method\":\"b\"}]\nunfinished";
    let output = pipe(&world, world.belayctl(&["mcp", "--", "cat"]), input);
    assert_eq!(
        output.stdout.escape_ascii().to_string(),
        input.escape_ascii().to_string()
    );
    assert_eq!(output.status.code(), Some(0));
}

#[test]
fn an_untidy_reply_ends_its_step() {
    let Some(world) = world() else { return };
    let input = br#"{"id":7,"method":"tools/call","params":{"name":"untidy"}}"#;
    let output = pipe(&world, proxy(&world, &[]), input);
    let expected =
        b"banner {\n\n\xff\r\n{ \"id\" : 7,\"result\":{\"n\":NaN,\"t\":\"\xff\\ud83d\"}}\r\n";
    assert_eq!(output.stdout, expected, "{}", output.stderr.escape_ascii());
    assert_verdicts(&world, &["PASS"]);
}

#[test]
fn m1_a_long_reply_arrives_whole_and_an_overlong_one_is_an_error() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    assert!(link.call("big", json!({"size": 5 << 20})).ok() == "é".repeat(5 << 19));
    let before = peak_memory(&world);
    link.call("big", json!({"size": 160 << 20}))
        .fails_with("32 MiB");
    assert!(peak_memory(&world) < before + (96 << 20));
    assert_eq!(link.call("read", json!({"path": "a.txt"})).ok(), "first");
}

#[test]
fn m1_an_overlong_call_is_an_error_and_never_runs() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    let (before, content) = (peak_memory(&world), "x".repeat(160 << 20));
    link.send(format!(
        r#"{{"method":"tools/call","params":{{"name":"write","arguments":{{"path":"a.txt","content":"{content}"}}}},"id":9}}"#
    ));
    let error = link.until(|it| it["id"] == 9)["error"].to_string();
    assert!(error.contains("32 MiB"), "{error}");
    assert!(peak_memory(&world) < before + (96 << 20));
    assert_eq!(link.call("read", json!({"path": "a.txt"})).ok(), "first");
}

#[test]
fn m2_the_servers_own_request_may_have_the_calls_id() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    start(&mut link, 1, "ask", json!({}));
    link.until(|it| it["method"] == "notifications/progress");
    assert_eq!(
        link.until(|it| it["method"] == "sampling/createMessage")["id"],
        1
    );
    link.send(json!({"id": 1, "result": {"content": {"text": "Paris"}}}));
    assert_eq!(result(&mut link, 1)["content"][0]["text"], "Paris");
    link.close();
    assert_verdicts(&world, &["PASS"]);
}

#[test]
fn a_crash_answers_the_call_and_records_what_it_left() {
    let Some(world) = world() else { return };
    let call = json!({"id": 1, "method": "tools/call", "params": {"name": "crash"}});
    let queued = json!({"id": 2, "method": "tools/call", "params": {"name": "count"}});
    let output = pipe(
        &world,
        proxy(&world, &[]),
        format!("{call}\n{queued}\n").as_bytes(),
    );
    let output = Outcome::from(output).exits(3);
    assert!(output.stdout.starts_with("{\"jsonrpc\":\n{"), "{output:?}");
    assert!(
        output.stdout.contains("did not pass this call on"),
        "{output:?}"
    );
    assert_verdicts(&world, &["UNVERIFIED interrupted"]);
    world.ctl(&["undo"]).ok();
    assert!(!world.has("half"));
}

#[test]
fn m5_each_start_of_a_server_has_a_whole_trace() {
    let Some(world) = world() else { return };
    let mut links = [(); 2].map(|()| connect(&mut proxy(&world, &[])));
    for turn in 0..4 {
        links[turn % 2]
            .call(
                "write",
                json!({"path": "a.txt", "content": turn.to_string()}),
            )
            .ok();
    }
    assert_eq!(links.map(Link::close), [Some(0); 2]);
    let mut later = connect(&mut proxy(&world, &[]));
    for count in ["1", "2"] {
        assert_eq!(later.call("count", json!({})).ok(), count);
    }
    later.close();
    let traces = world.json(&["trace", "list"]);
    let traces = traces
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["name"] == "mcp odd");
    let verdicts: Vec<_> = traces
        .map(|it| world.json(&["verify", it["id"].as_str().unwrap()]))
        .collect();
    assert_eq!(verdicts.len(), 3);
    for verdict in verdicts {
        assert!(
            verdict["status"] == "PASS" && verdict["steps"].as_array().unwrap().len() == 2,
            "{verdict:#}"
        );
    }
}

#[test]
fn a_server_that_cannot_start_says_what_to_grant() {
    let world = World::new();
    let command = world.belayctl(&["mcp", "--", "sh", "-c", "read line; exit 7"]);
    Outcome::from(pipe(
        &world,
        command,
        b"{\"id\":1,\"method\":\"initialize\"}\n",
    ))
    .exits(7)
    .says(&["--env NAME"]);
    let missing = world.ctl(&["mcp", "--", "no-such-server"]);
    missing.exits(127).says(&["the command (not started)"]);
    world
        .ctl(&["mcp", "--name", "a b", "--", "cat"])
        .exits(125)
        .says(&["--name"]);
}

#[test]
fn a_server_is_found_through_a_link_on_path() {
    let mut world = World::new();
    let modules = world.outside.join("node_modules");
    world.write(modules.join("server/main"), "#!/bin/sh\necho served\n");
    let (modules, path) = (text(modules), std::env::var("PATH").unwrap());
    world.host(&format!(
        "cd {modules}; chmod +x server/main; mkdir .bin; ln -s ../server/main .bin/linked-server"
    ));
    world.export("PATH", format!("{modules}/.bin:{path}"));
    assert_eq!(world.ctl(&["mcp", "--", "linked-server"]).ok(), "served\n");
}

#[test]
fn a_link_in_the_workspace_grants_nothing() {
    let world = World::new();
    world.write(world.outside.join("private/key"), "echo secret");
    world.host("ln -s ../outside/private/key server.sh; ln -s ../outside/private dir");
    for script in ["./server.sh", "dir/key"] {
        assert_eq!(world.ctl(&["mcp", "--", "sh", script]).fails().stdout, "");
    }
}

#[test]
fn a_calls_span_is_under_the_traceparent_in_its_meta() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    let meta = json!({"traceparent": crate::telemetry::traceparent("e1")});
    link.ask(
        "tools/call",
        json!({"name": "read", "arguments": {"path": "a.txt"}, "_meta": meta}),
    );
    link.close();
    let span = &crate::telemetry::exported(&world)[0];
    assert_eq!(span["parentSpanId"], "00000000000000e1");
    assert_eq!(
        crate::telemetry::attribute(span, "gen_ai.tool.name"),
        "mcp__odd__read"
    );
}
