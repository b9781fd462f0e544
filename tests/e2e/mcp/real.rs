//! The reference servers, through the official SDK of each era. `.ci/tools` installs them.

use serde_json::json;

use super::{relay::pipe, *};
use crate::{harness::Outcome, mcp_own::sdks::tools};

const ERAS: [&str; 2] = ["old", "new"];

/// The Node servers have no later one, so the new SDK's `server/discover` fails and it falls back.
const HANDSHAKE: &str = "2025-11-25";

/// `calls` is a list of lists, each of which is sent at once. Returns the protocol's version and the results.
#[track_caller]
fn session(world: &World, era: &str, server: &[&str], calls: Value) -> (String, Vec<Value>) {
    let mut client = world.command(tools().unwrap().join(era).join("bin/python"));
    client.args(["-c", include_str!("client.py"), era, &calls.to_string()]);
    client
        .arg(world.bin.join("belayctl"))
        .args(["mcp", "--deny-rule", "mcp__*__move_*", "--"]);
    let report = Outcome::of(client.args(server)).exits(0).json();
    (
        report["version"].as_str().unwrap().into(),
        report["results"].as_array().unwrap().clone(),
    )
}

fn failed(results: &[Value]) -> Vec<usize> {
    (0..results.len())
        .filter(|&at| results[at]["isError"] == true)
        .collect()
}

#[test]
#[ignore = "needs the real servers"]
fn server_filesystem() {
    let Some(tools) = tools() else { return };
    let server = text(tools.join("node_modules/.bin/mcp-server-filesystem"));
    for era in ERAS {
        let world = World::new();
        world.write("src/a.txt", "first\n");
        let read = json!(["read_text_file", {"path": "src/a.txt"}]);
        let edit = json!(["edit_file", {"path": "src/a.txt", "edits": [{"oldText": "first", "newText": "second"}]}]);
        let calls = json!([
            [read, read, read, read, read],
            [read, edit, ["write_file", {"path": "b.txt", "content": "new"}]],
            [["get_file_info", {"path": "b.txt"}], ["directory_tree", {"path": "."}], ["search_files", {"path": ".", "pattern": "**/*.txt"}]],
            [["move_file", {"source": "b.txt", "destination": "c.txt"}]],
        ]);
        let (version, results) = session(&world, era, &[&server, "."], calls);
        assert_eq!(version, HANDSHAKE);
        assert_eq!(failed(&results), [11], "{results:#?}");
        assert_eq!(world.read("src/a.txt"), "second\n");
        assert_verdicts(&world, &["PASS"; 12]);
        world.ctl(&["undo"]).ok();
        world.ctl(&["undo"]).ok();
        assert!(world.read("src/a.txt") == "first\n" && !world.has("b.txt"));
    }
}

#[test]
#[ignore = "needs the real servers"]
fn npx_starts_a_server_from_the_users_cache() {
    let Some(tools) = tools() else { return };
    let world = World::new();
    // The cache is keyed by the registry that filled it.
    let registry = Outcome::of(Command::new("npm").args(["config", "get", "registry"])).ok();
    world.write(world.home.join(".npmrc"), format!("registry={registry}"));
    let package = "@modelcontextprotocol/server-filesystem@2026.8.31";
    let args = ["mcp", "--", "npx", "-y", package, "."];
    let cache = text(tools.join("npm-cache/_cacache"));
    world.host("mkdir -p ~/.npm/_cacache/index-v5");
    let initialize = b"{\"id\":1,\"method\":\"initialize\"}\n";
    Outcome::from(pipe(&world, world.belayctl(&args), initialize))
        .fails()
        .says(&["outside Belay and then `belayctl gc`"]);

    world.host(&format!("cp -R '{cache}' ~/.npm"));
    world.ctl(&["gc"]).ok();
    let mut link = connect(&mut world.belayctl(&args));
    link.call("write_file", json!({"path": "a", "content": "x"}))
        .ok();
    link.close();
    assert_eq!(world.read("a"), "x");
    assert_verdicts(&world, &["PASS"]);
}

#[test]
#[ignore = "needs the real servers"]
fn server_everything() {
    let Some(tools) = tools() else { return };
    let server = text(tools.join("node_modules/.bin/mcp-server-everything"));
    for era in ERAS {
        let world = World::new();
        let calls = json!([
            [["echo", {"message": "é"}], ["get-sum", {"a": 1, "b": 2}], ["get-tiny-image", {}], ["get-env", {}]],
            [["get-structured-content", {"location": "Chicago"}], ["get-resource-reference", {}], ["get-roots-list", {}]],
            [["trigger-long-running-operation", {"duration": 0.2, "steps": 2}]],
            [["trigger-sampling-request", {"prompt": "The capital?"}], ["trigger-elicitation-request", {}]],
        ]);
        let (version, results) = session(&world, era, &[&server], calls);
        assert_eq!(version, HANDSHAKE);
        assert!(
            failed(&results).is_empty() && results[8].to_string().contains("Paris"),
            "{results:#?}"
        );
        assert_verdicts(&world, &["PASS"; 10]);
    }
}

#[test]
#[ignore = "needs the real servers"]
fn a_task_of_server_everything_is_one_step() {
    let Some(tools) = tools() else { return };
    let (world, server) = (
        World::new(),
        text(tools.join("node_modules/.bin/mcp-server-everything")),
    );
    let mut link = connect(&mut world.belayctl(&["mcp", "--", &server]));
    let call =
        json!({"name": "simulate-research-query", "arguments": {"topic": "ropes"}, "task": {}});
    let task = link.ask("tools/call", call)["result"]["task"]["taskId"].take();
    assert!(
        link.ask("tasks/result", json!({"taskId": task}))
            .to_string()
            .contains("ropes")
    );
    drop(link);
    assert_verdicts(&world, &["PASS"]);
}

#[test]
#[ignore = "needs the real servers"]
fn mcp_server_git() {
    let Some(tools) = tools() else { return };
    let server = text(tools.join("new/bin/mcp-server-git"));
    for (era, expected) in ERAS.into_iter().zip([HANDSHAKE, "2026-07-28"]) {
        let world = World::new();
        world.write("a.txt", "first\n");
        world.git_init();
        world.write("a.txt", "second\n");
        let calls = json!([
            [["git_status", {"repo_path": "."}], ["git_diff_unstaged", {"repo_path": "."}]],
            [["git_add", {"repo_path": ".", "files": ["a.txt"]}]],
            [["git_commit", {"repo_path": ".", "message": "Second"}]],
            [["git_log", {"repo_path": "."}], ["git_create_branch", {"repo_path": ".", "branch_name": "next"}]],
            [["git_checkout", {"repo_path": ".", "branch_name": "next"}]],
            [["git_show", {"repo_path": ".", "revision": "HEAD"}]],
        ]);
        let (version, results) = session(&world, era, &[&server], calls);
        assert!(
            version == expected && failed(&results).is_empty(),
            "{version} {results:#?}"
        );
        assert_eq!(
            world.host("git log -1 --format=%s%d"),
            "Second (HEAD -> next, main)\n"
        );
        assert_verdicts(&world, &["PASS"; 8]);
        let add = world.json(&["log"])[2]["id"].take();
        world.ctl(&["restore", add.as_str().unwrap()]).ok();
        assert_eq!(world.host("git status -sb"), "## main\n M a.txt\n");
    }
}
