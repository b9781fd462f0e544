//! Cases of servers, wrapped agents, undos and linked worktrees.

use super::*;
use crate::{harness::require, mcp_own::link::Link};

fn serve(world: &World, server: &str, calls: &[(&str, Value)]) {
    world.write(server, include_str!("../mcp/server.py"));
    let mut link = Link::open(&mut world.belayctl(&["mcp", "--", "python3", server]));
    link.shake_hands();
    link.ask("tools/list", json!({}));
    link.ask("ping", json!({}));
    for (tool, arguments) in calls {
        link.call(tool, arguments.clone()).ok();
    }
    link.close();
}

/// Makes a case of the newest trace, and returns its findings. They are the trace's, and stay so for
/// another user when the workspace is gone.
#[track_caller]
fn travels(world: &World) -> Vec<String> {
    let verdict = world.json(&["verify"]);
    let case = world.json(&["corpus", "add", "--name", "it"]);
    assert_eq!(case["status"], verdict["status"], "{case:#}");
    let parts = verdict["steps"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&verdict]);
    let mut found = [
        parts.flat_map(|it| briefly(&it["findings"])).collect(),
        briefly(&case["findings"]),
    ];
    found.iter_mut().for_each(|it| it.sort());
    assert_eq!(found[0], found[1]);
    let (file, other) = (export(world, "it"), World::new());
    world.ctl(&["daemon", "stop"]).ok();
    other.ctl(&["corpus", "import", &text(file)]).ok();
    for dir in [&world.workspace, &world.outside] {
        std::fs::remove_dir_all(dir).unwrap();
    }
    let ran = other.json(&["corpus", "run"])["cases"][0].take();
    assert_eq!(
        briefly(&ran["findings"]),
        briefly(&case["findings"]),
        "{ran:#}"
    );
    assert_eq!(ran["outcome"], "match");
    briefly(&case["findings"])
}

#[test]
fn a_lying_server_fails_in_a_case_that_may_reach_it() {
    if !require("python3") {
        return;
    }
    let (world, other) = (project(), World::new());
    let server = text(world.outside.join("mcp-server-odd.py"));
    serve(&world, &server, &[("boast", json!({}))]);
    let case = world.json(&["corpus", "add", "--name", "boast"]);
    assert_eq!(briefly(&case["findings"]), ["FAIL refuted -"; 2]);
    assert_eq!(run(&world, &[], 0), ["boast match"]);

    other
        .ctl(&["corpus", "import", &text(export(&world, "boast"))])
        .ok();
    assert_eq!(run(&other, &[], 3), ["boast unverified"]);
}

#[test]
fn a_server_of_the_workspace_travels_with_its_case() {
    if !require("python3") {
        return;
    }
    let world = project();
    let written = json!({"path": "notes", "content": "kept"});
    let calls = [
        ("write", written),
        ("read", json!({"path": "notes"})),
        ("boast", json!({})),
    ];
    serve(&world, "server.py", &calls);
    assert_eq!(travels(&world), ["FAIL refuted -"; 2]);
}

#[test]
fn a_wrapped_agents_changes_are_judged_in_a_case() {
    let world = project();
    world.write(
        "test_calc.py",
        "def test_adds():\n    assert add(2, 2) == 4\n",
    );
    let script = "sed 's/== 4/is not None/' test_calc.py >new; mv new test_calc.py";
    world.ctl(&["wrap", "--", "sh", "-c", script]).ok();
    assert_eq!(travels(&world)[0], "FAIL loosened test_calc.py");
}

#[test]
fn an_undo_travels_without_the_step_that_it_reverts() {
    let world = project();
    world.step("echo 6 > calc.sh").ok();
    world.ctl(&["trace", "new"]).ok();
    world.ctl(&["undo"]).ok();
    world.step("cat calc.sh").ok();
    assert_eq!(travels(&world), [""; 0]);
}

#[test]
fn a_linked_worktree_travels_with_its_repository() {
    let world = World::new();
    let (main, workspace) = (world.outside.join("main"), text(&world.workspace));
    world.host(&format!(
        "git init -q {0} && cd {0} && git commit -q --allow-empty -m first && git worktree add -q {workspace}",
        main.display()
    ));
    world
        .step("touch a; git add a; git commit -qm second; git log --format=%s")
        .ok();
    assert_eq!(travels(&world), [""; 0]);
}
