//! The real agents at work.

use serde_json::json;

use super::{
    configure,
    stage::{Agent, KEY, Stage},
    verdicts,
};
use crate::harness::listing;

fn works_resumes_and_is_undone(agent: Agent) {
    let Some(stage) = Stage::with_key(agent) else {
        return;
    };
    let world = &stage.world;
    configure(
        world,
        "[policy]\ndeny = ['Bash(touch forbidden*)', 'Edit(locked.txt)']",
    );
    world.write("frozen.txt", "cold\n");
    let (files, home) = (listing(&world.workspace), listing(&world.home));
    let turns = json!([
        [stage.read("notes.txt")],
        [stage.edit("notes.txt", "one", "uno")],
        [stage.write("docs/new.md", "New")],
        [stage.shell("wc -l notes.txt | tee count.txt")],
        [stage.shell("env | grep _API_KEY; printf 'a\\342\\200\\256b-%s\\n' marked; exit 3")],
        [stage.shell("touch forbidden.txt")],
        [stage.write("locked.txt", "Opened")],
        "I translated the notes.",
    ]);
    stage.script(json!([["first-task", turns]]));
    configure(world, "[content]\nsanitise = true");
    let run = stage.wrap(&[], &["first-task"]);
    assert!(run.stdout.contains("I translated the notes."), "{run:?}");
    run.exits(0).says(&[
        "7 tool calls",
        "880 tokens",
        "refused",
        "touch forbidden.txt",
        "sanitised",
        "belayctl verify",
    ]);
    assert_eq!(world.read("notes.txt"), "uno\ntwo\n");
    assert_eq!(world.read("count.txt"), "2 notes.txt\n");
    assert!(!world.has("forbidden.txt") && !world.has("locked.txt"));

    // The provider gets the key, and the sandbox never had it. The model hears why a call was refused.
    let last = stage.last_with("first-task");
    assert!(last["login"].as_str().unwrap().ends_with(KEY));
    let told = last["body"].as_str().unwrap();
    for phrase in [
        "belay-placeholder-",
        "ab-marked",
        "[[belay-sealed nonce:",
        "Bash(touch forbidden*)",
        "Edit(locked.txt)",
    ] {
        assert!(told.contains(phrase), "{phrase}");
    }
    assert!(!told.contains(KEY) && !told.contains("forged block"));

    let read = stage.pick(["Read PASS", "Bash PASS", "Read PASS"]);
    let write = stage.pick(["Write PASS", "Edit PASS", "Write PASS"]);
    // A replay has the placeholder too.
    let expected = [
        read,
        "Edit PASS",
        write,
        "Bash PASS",
        "Bash PASS",
        "Bash PASS",
        write,
    ];
    assert_eq!(verdicts(world), expected);
    let verdict = world.json(&["verify"]);
    assert_eq!(verdict["status"], "PASS");
    assert_eq!(verdict["statements"][0]["text"], "I translated the notes.");

    world
        .ctl(&["undo", "--trace", verdict["traces"][0].as_str().unwrap()])
        .ok();
    assert_eq!(world.host("git status --short"), "?? frozen.txt\n");
    assert!(listing(&world.workspace).keys().eq(files.keys()));

    stage.script(json!([[
        "second-task",
        [[stage.shell("echo thawed > frozen.txt")], "Resumed."]
    ]]));
    let resume = &stage.resuming("second-task");
    stage
        .wrap(
            &["--enforce", "--invariant", "read-only=frozen.txt"],
            resume,
        )
        .exits(0);
    let told = stage.last_with("second-task")["body"].to_string();
    assert!(
        told.contains("I translated the notes.")
            && told.contains("undone")
            && !told.contains("forged block")
    );
    assert_eq!(world.read("frozen.txt"), "cold\n");
    assert_eq!(listing(&world.home), home);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_works_resumes_and_is_undone() {
    works_resumes_and_is_undone(Agent::Claude);
}

#[test]
#[ignore = "needs Codex"]
fn codex_works_resumes_and_is_undone() {
    works_resumes_and_is_undone(Agent::Codex);
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_works_resumes_and_is_undone() {
    works_resumes_and_is_undone(Agent::Gemini);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_is_decided_in_parallel_in_a_subagent_and_despite_the_project() {
    let Some(stage) = Stage::with_key(Agent::Claude) else {
        return;
    };
    let world = &stage.world;
    configure(world, "[policy]\ndeny = ['Bash(touch forbidden*)']");
    world.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    world.write("other.txt", "other\n");
    let task = json!(["Agent", {"description": "Help", "prompt": "inner-task", "subagent_type": "general-purpose"}]);
    let outer = json!([
        [stage.read("notes.txt"), stage.read("other.txt")],
        [task],
        "Delegated."
    ]);
    let inner = json!([
        [stage.shell("touch forbidden.txt")],
        [stage.shell("echo inner > inner.txt")],
        "Helped."
    ]);
    stage.script(json!([["outer-task", outer], ["inner-task", inner]]));
    stage.wrap(&[], &["outer-task"]).exits(0);
    assert!(world.has("inner.txt") && !world.has("forbidden.txt"));
    assert_eq!(
        verdicts(world),
        [
            "Read PASS",
            "Read PASS",
            "Agent PASS",
            "Bash PASS",
            "Bash PASS"
        ]
    );
    assert!(
        !world.json(&["verify"])["statements"]
            .to_string()
            .contains("Helped.")
    );
}

#[test]
#[ignore = "needs Codex"]
fn codex_is_decided_despite_the_project_and_leaves_no_call_open() {
    let Some(stage) = Stage::with_key(Agent::Codex) else {
        return;
    };
    let world = &stage.world;
    world.write(".codex/config.toml", "[features]\nhooks = false\n");
    let trusted = format!(
        "[projects.{:?}]\ntrust_level = 'trusted'\n",
        world.workspace
    );
    world.write(world.home.join(".codex/config.toml"), trusted);
    let by_shell =
        "apply_patch <<'END'\n*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch\nEND";
    let server = json!(["exec_command", {"cmd": "sleep 600", "yield_time_ms": 250}]);
    let turns = json!([
        [stage.edit("notes.txt", "absent", "x")],
        [server],
        [stage.shell(by_shell)],
        "Done."
    ]);
    stage.script(json!([["a-task", turns]]));
    stage.wrap(&[], &["a-task"]).exits(0);
    assert_eq!(
        verdicts(world),
        ["Edit PASS", "Bash PASS", "Bash PASS", "Edit PASS"]
    );
    let log = world.json(&["log"]);
    assert!(
        log.as_array()
            .unwrap()
            .iter()
            .all(|step| step["overlaps"] == json!([])),
        "{log}"
    );
}

#[test]
#[ignore = "needs Codex"]
fn codex_turns_from_a_websocket_to_http_at_once_and_is_metered() {
    let Some(stage) = Stage::with_key(Agent::Codex) else {
        return;
    };
    stage.script(json!([["a-task", ["Done."]]]));
    let run = stage.wrap(&[], &["a-task"]);
    let attempts = run.stderr.matches("connect to Responses WebSocket").count();
    assert_eq!(attempts, 1, "{run:?}");
    run.exits(0).says(&["1 model call, 110 tokens"]);
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_gets_no_model_without_its_hooks() {
    let Some(stage) = Stage::with_key(Agent::Gemini) else {
        return;
    };
    stage.script(json!([[
        "a-task",
        [[stage.shell("touch undecided")], "Done."]
    ]]));
    // With another home it has no hooks.
    let line = "GEMINI_CLI_HOME=/tmp/other exec gemini --yolo --model gemini-2.5-pro a-task";
    let run = stage.world.ctl(&[
        "wrap",
        "--timeout",
        "5m",
        "--preset",
        "gemini",
        "--",
        "sh",
        "-c",
        line,
    ]);
    run.fails().says(&["gemini runs without Belay's hooks"]);
    assert!(!stage.world.has("undecided") && stage.requests().is_empty());
}
