use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::link::Link;
use crate::harness::{Outcome, Pty, World, text};

const SERVERS: &str =
    r#"{"mcpServers": {"files": {"command": "srv", "env": {"KEY": "hunter22"}}}}"#;

#[test]
fn each_client_gets_an_entry_that_starts_in_a_workspace() {
    let world = World::new();
    for (client, file, list, workspace) in [
        ("claude-code", ".claude.json", "mcpServers", ""),
        (
            "claude-desktop",
            ".config/Claude/claude_desktop_config.json",
            "mcpServers",
            &*text(&world.workspace),
        ),
        ("codex", ".codex/config.toml", "mcp_servers", ""),
        (
            "cursor",
            ".cursor/mcp.json",
            "mcpServers",
            "${workspaceFolder}",
        ),
        ("gemini", ".gemini/settings.json", "mcpServers", ""),
        (
            "vscode",
            ".config/Code/User/mcp.json",
            "servers",
            "${workspaceFolder}",
        ),
        (
            "windsurf",
            ".codeium/windsurf/mcp_config.json",
            "mcpServers",
            &text(&world.workspace),
        ),
        ("zed", ".config/zed/settings.json", "context_servers", ""),
    ] {
        let file = world.home.join(file);
        world
            .ctl(&["mcp", "install", client, "--serve", "--yes"])
            .ok();
        let written = world.read(&file);
        assert!(
            written.contains(list) && written.contains(workspace),
            "{written}"
        );
        assert_eq!(written.contains("--workspace"), !workspace.is_empty());
        world.ctl(&["mcp", "uninstall", client, "--yes"]).ok();
        assert!(!world.has(&file));
    }
    let install = ["mcp", "install", "claude-desktop", "--serve", "--yes"];
    (Outcome::of(world.belayctl(&install).current_dir(&world.home)).exits(2))
        .says(&["--workspace"]);

    world.write("a", "here");
    world.ctl(&install).ok();
    let file = world.read(world.home.join(".config/Claude/claude_desktop_config.json"));
    let entry = &serde_json::from_str::<Value>(&file).unwrap()["mcpServers"]["belay"];
    let mut command = world.command(entry["command"].as_str().unwrap());
    command.args(
        entry["args"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str),
    );
    let mut link = Link::open(command.current_dir("/"));
    assert_eq!(link.call("read_file", json!({"path": "a"})).ok(), "here");
}

#[test]
fn it_writes_only_when_told_and_keeps_links_and_modes() {
    let (world, install) = (World::new(), ["mcp", "install", "claude-code", "--project"]);
    let real = world.outside.join("servers.json");
    world.write(&real, SERVERS);
    world.host(&format!("chmod 640 {0}; ln -s {0} .mcp.json", text(&real)));
    let with = |more: &[&str]| world.ctl(&[&install, more].concat());
    let shown = with(&["--dry-run"]).ok();
    assert!(
        shown.contains("- command: \"srv\"") && !shown.contains("hunter22"),
        "{shown}"
    );
    with(&[]).exits(2).says(&["--yes"]);
    with(&["--yes", "--server", "flies"])
        .exits(2)
        .says(&["files"]);
    with(&["--yes", "--", "--allow-nett", "a"])
        .exits(2)
        .says(&["--allow-net"]);
    assert_eq!(world.read(&real), SERVERS);

    assert_eq!(with(&["--yes", "--json"]).json()["written"], true);
    assert_eq!(with(&["--json"]).json()["changes"], json!([]));
    assert!(
        world.workspace.join(".mcp.json").is_symlink() && world.read(&real).contains("belayctl")
    );
    assert_eq!(
        fs::metadata(&real).unwrap().permissions().mode() & 0o777,
        0o640
    );
    world
        .ctl(&["mcp", "uninstall", "--file", ".mcp.json", "--yes"])
        .ok();
    assert_eq!(world.read(&real), SERVERS);
}

#[test]
fn it_asks_at_a_terminal_and_keeps_what_a_client_saved_meanwhile() {
    let world = World::new();
    let Some(mut pty) = Pty::open(&world) else {
        return;
    };
    world.write("a.json", SERVERS);
    let saved = SERVERS.replacen('{', "{\"starts\": 2, ", 1);
    for answer in ["n", "y"] {
        assert_eq!(world.read("a.json"), SERVERS);
        pty.enter("$BELAYCTL mcp install --file a.json");
        pty.expect("Write this?");
        if answer == "y" {
            world.write("a.json", &saved);
        }
        pty.run(answer);
    }
    assert!(world.read("a.json").contains("--name=files"));
    world
        .ctl(&["mcp", "uninstall", "--file", "a.json", "--yes"])
        .ok();
    assert_eq!(world.read("a.json"), saved);
}
