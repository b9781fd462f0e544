//! With the official SDK of each era, and real HTTP servers.

use std::{env, path::PathBuf};

use crate::harness::{Background, Outcome, World, require_that, text};

/// server-everything would listen on every interface, at a fixed port.
const ON_LOOPBACK: &str = "data:text/javascript,import {Server} from 'node:net';
    const listen = Server.prototype.listen;
    Server.prototype.listen = function () {
        return listen.call(this, 0, '127.0.0.1', () => console.log(`\\n${this.address().port} ready`));
    }";

pub fn tools() -> Option<PathBuf> {
    let dir = env::var_os("BELAY_MCP_TOOLS").map(PathBuf::from);
    let otherwise = "BELAY_MCP_TOOLS is not set; source .ci/tools";
    require_that(dir.is_some(), otherwise).then_some(dir)?
}

fn call(world: &World, python: PathBuf, tool: [&str; 2], args: &[&str]) -> String {
    let mut client = world.command(python);
    client
        .args(["-c", include_str!("sdk_client.py")])
        .args(tool);
    Outcome::of(client.arg(world.bin.join("belayctl")).arg("mcp").args(args)).ok()
}

#[test]
#[ignore = "needs the MCP SDKs"]
fn both_eras_use_belays_own_tools() {
    let Some(tools) = tools() else { return };
    let world = World::new();
    for (era, version) in [("old", "2025-11-25"), ("new", "2026-07-28")] {
        let tool = ["shell", r#"{"command": "echo hello | tee -a a"}"#];
        let said = call(&world, tools.join(era).join("bin/python"), tool, &["serve"]);
        assert_eq!(said.trim(), format!("{version} hello"));
        assert_eq!(world.json(&["verify"])["status"], "PASS");
    }
}

#[test]
#[ignore = "needs the MCP SDKs and server-everything"]
fn both_eras_reach_real_http_servers() {
    let Some(tools) = tools() else { return };
    let world = World::new();
    let script = text(tools.join("node_modules/.bin/mcp-server-everything"));
    let everything = Background::start(world.command("node").args([
        "--import",
        ON_LOOPBACK,
        &script,
        "streamableHttp",
    ]));
    let python = Background::start(
        world
            .command(tools.join("new/bin/python"))
            .args(["-c", include_str!("sdk_server.py")]),
    );
    for (server, era, version) in [
        (&everything, "old", "2025-11-25"),
        (&everything, "new", "2025-11-25"),
        (&python, "old", "2025-11-25"),
        (&python, "new", "2026-07-28"),
    ] {
        server.wait_for_stdout(" ready");
        let printed = server.stdout();
        let port = printed.lines().find_map(|it| it.strip_suffix(" ready"));
        let url = format!("http://127.0.0.1:{}/mcp", port.unwrap());
        let tool = ["echo", r#"{"message": "héllo"}"#];
        let said = call(
            &world,
            tools.join(era).join("bin/python"),
            tool,
            &["--url", &url],
        );
        assert_eq!(said.trim(), format!("{version} Echo: héllo"));
        world.ctl(&["verify"]).exits(3);
    }
}
