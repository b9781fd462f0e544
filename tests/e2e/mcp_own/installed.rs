//! Starting the entries that `mcp install` wrote, as a client would.

use serde_json::{Value, json};

use super::{link::Link, remote};
use crate::harness::{World, require, text};

/// From `/`, and with the entry's variables.
fn start(world: &World, entry: &Value) -> Link {
    let mut command = world.command(entry["command"].as_str().unwrap());
    let args = entry["args"].as_array().unwrap();
    command.args(args.iter().filter_map(Value::as_str));
    for (name, value) in entry["env"].as_object().unwrap() {
        command.env(name, value.as_str().unwrap());
    }
    let mut link = Link::open(command.current_dir("/"));
    link.shake_hands();
    link
}

#[test]
fn installed_servers_are_gated_and_recorded_and_uninstalling_restores_the_file() {
    if !require("python3") {
        return;
    }
    let world = World::new();
    let (_server, port) = remote::server(&world, &[]);
    let script = world.outside.join("server.py");
    world.write(&script, include_str!("../mcp/server.py"));
    let servers = json!({"mcpServers": {
        "my files": {"command": "python3", "args": [script], "env": {"GREETING": "hello"}},
        "web": {
            "type": "http",
            "url": format!("http://127.0.0.1:{port}/mcp"),
            "headers": {"Authorization": format!("Bearer {}", remote::KEY), "X-Region": "eu"},
        },
    }});
    let (file, original) = (text(world.home.join("mcp.json")), format!("{servers:#}\n"));
    world.write(&file, &original);
    let install = ["mcp", "install", "--file", &file, "--yes", "--"];
    let rules = [
        "--deny-rule",
        "mcp__my_files__delete_*",
        "--deny-rule",
        "mcp__web__drop",
    ];
    world.ctl(&[&install[..], &rules].concat()).ok();
    let installed: Value = serde_json::from_str(&world.read(&file)).unwrap();

    let mut files = start(&world, &installed["mcpServers"]["my files"]);
    assert_eq!(
        files.call("variable", json!({"name": "GREETING"})).ok(),
        "hello"
    );
    files
        .call("write", json!({"path": "a", "content": "x"}))
        .ok();
    files
        .call("delete_file", json!({"path": "a"}))
        .fails_with("refused");
    assert_eq!(files.close(), Some(0));
    assert_eq!(world.json(&["verify"])["status"], "PASS");
    assert!(world.has("a"));
    world.ctl(&["undo"]).ok();
    assert!(!world.has("a"));

    let mut web = start(&world, &installed["mcpServers"]["web"]);
    let echo = web.call("private", json!({})).ok();
    assert!(
        echo.contains("x-region: eu") && !echo.contains(remote::KEY),
        "{echo}"
    );
    web.call("drop", json!({})).fails_with("refused");
    assert_eq!(web.close(), Some(0));
    assert!(world.ctl(&["verify"]).exits(3).stdout.contains("remote"));

    world
        .ctl(&["mcp", "uninstall", "--file", &file, "--yes"])
        .ok();
    assert_eq!(world.read(&file), original);
}
