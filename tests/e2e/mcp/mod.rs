//! `belayctl mcp`: the proxy, and verifying what it recorded.

mod guard;
mod objections;
mod policy;
mod real;
mod relay;
mod turns;
mod undo;
mod verdicts;

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    harness::{World, require, text},
    mcp_own::link::Link,
};

/// With the test server installed outside the workspace, as servers usually are.
fn world() -> Option<World> {
    let world = require("python3").then(World::new)?;
    world.write(
        world.outside.join("mcp-server-odd.py"),
        include_str!("server.py"),
    );
    world.write("a.txt", "first");
    Some(world)
}

fn proxy(world: &World, flags: &[&str]) -> Command {
    let server = text(world.outside.join("mcp-server-odd.py"));
    world.belayctl(&[&["mcp"], flags, &["--", "python3", &server]].concat())
}

/// After the handshake and the list of tools.
fn connect(command: &mut Command) -> Link {
    let mut link = Link::open(command);
    link.shake_hands();
    link.ask("tools/list", json!({}));
    link
}

fn start(link: &mut Link, id: u32, name: &str, arguments: Value) {
    link.start(
        id,
        "tools/call",
        json!({"name": name, "arguments": arguments}),
    );
}

#[track_caller]
fn result(link: &mut Link, id: u32) -> Value {
    link.until(|it| it["id"] == id && it["method"].is_null())["result"].take()
}

/// Each step's status, with the causes of its findings.
#[track_caller]
fn assert_verdicts(world: &World, expected: &[&str]) {
    let verdict = world.json(&["verify"]);
    let steps = verdict["steps"]
        .as_array()
        .unwrap_or_else(|| panic!("{verdict:#}"));
    let brief = |step: &Value| {
        let causes = step["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["cause"]);
        let mut words: Vec<_> = [&step["status"]]
            .into_iter()
            .chain(causes)
            .filter_map(Value::as_str)
            .collect();
        words.dedup();
        words.join(" ")
    };
    assert_eq!(
        steps.iter().map(brief).collect::<Vec<_>>(),
        expected,
        "{verdict:#}"
    );
}
