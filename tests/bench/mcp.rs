//! What the proxy adds to a call to server-filesystem, beside what belay-harness adds.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    fixture::Fixture,
    harness::text,
    table::{Table, Target},
    timing::medians,
};

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
    requests: u64,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.stderr(Stdio::null()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self {
            server,
            replies,
            requests: 0,
        };
        let about = json!({"name": "bench", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about}),
        );
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client.ask("tools/list", json!({}));
        client
    }

    fn send(&mut self, message: &Value) {
        let stdin = self.server.stdin.as_mut().unwrap();
        stdin.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Duration {
        self.requests += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params});
        let (start, mut line) = (Instant::now(), String::new());
        self.send(&request);
        self.replies.read_line(&mut line).unwrap();
        let time = start.elapsed();
        let result = &serde_json::from_str::<Value>(&line).unwrap()["result"];
        assert!(result.is_object() && result["isError"] != true, "{line}");
        time
    }

    fn read(&mut self) -> Duration {
        self.ask(
            "tools/call",
            json!({"name": "read_text_file", "arguments": {"path": "notes.txt"}}),
        )
    }

    fn write(&mut self) -> Duration {
        let arguments =
            json!({"path": "notes.txt", "content": format!("edit {}\n", self.requests)});
        self.ask(
            "tools/call",
            json!({"name": "write_file", "arguments": arguments}),
        )
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.server.wait();
    }
}

pub fn measure(table: &mut Table) {
    let tools = env::var_os("BELAY_MCP_TOOLS").map(PathBuf::from);
    let tools = tools.expect("BELAY_MCP_TOOLS is not set; source .ci/tools");
    // At 100,000 files each of the peer's calls copies the workspace.
    for (files, label, peer_rounds) in [(400, "400", 11), (100_000, "100,000", 1)] {
        measure_at(table, &tools, &Fixture::new(files), label, peer_rounds);
    }
}

fn measure_at(table: &mut Table, tools: &Path, fixture: &Fixture, files: &str, peer_rounds: usize) {
    let (world, server) = (
        &fixture.world,
        text(tools.join("node_modules/.bin/mcp-server-filesystem")),
    );
    // The bare server has a directory of its own, or Belay would have its writes to record too.
    let elsewhere = world.outside.join("bare");
    world.write(elsewhere.join("notes.txt"), "notes\n");
    world.write("notes.txt", "notes\n");
    let mut bare = Client::start(world.command(&server).arg(".").current_dir(elsewhere));
    let mut ours = Client::start(&mut fixture.belayctl(&["mcp", "--", &server, "."]));
    rustix::fs::sync();
    let works = [
        (
            "A read-only MCP call",
            Client::read as fn(&mut Client) -> Duration,
            2,
        ),
        ("An MCP call that writes one file", Client::write, 5),
    ];
    let times = works.map(|(_, call, _)| medians(50, 301, || [call(&mut ours), call(&mut bare)]));
    drop(ours);
    assert!(fixture.recorded_steps() >= 702);

    let mut peer = world.command(tools.join("new/bin/python"));
    peer.args(["-m", "belay.proxy", &server, "."])
        .env("BELAY_SANDBOX_SCOPE", &world.workspace)
        .env("BELAY_TRACE_DIR", world.outside.join("traces"))
        .env("BELAY_SNAPSHOT_DIR", world.outside.join("snapshots"));
    let mut peer = Client::start(&mut peer);
    for ((work, call, allowance), [ours, direct]) in works.into_iter().zip(times) {
        let work = format!("{work}, {files} files");
        table.compare(
            &work,
            ours,
            "the bare server",
            direct,
            Target::AtMostMore(Duration::from_millis(allowance)),
        );
        let [theirs, _] = medians(0, peer_rounds, || [call(&mut peer), direct]);
        table.compare(&work, ours, "belay-harness", theirs, Target::FasterBy(1.0));
    }
}
