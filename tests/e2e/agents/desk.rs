//! The real agents, with a card.

use serde_json::json;

use super::stage::{Agent, Stage};

fn is_offered_the_boards_tools(agent: Agent) {
    let Some(stage) = Stage::with_key(agent) else {
        return;
    };
    let world = &stage.world;
    let id = world.ctl(&["board", "add", "Translate the notes"]).ok();
    let tool = |name| {
        stage
            .pick([
                "mcp__belay-board__",
                "mcp__belay_board__",
                "mcp_belay-board_",
            ])
            .to_owned()
            + name
    };
    let turns = json!([
        [[tool("board_search"), {"query": "translate"}]],
        [[tool("board_note"), {"text": "Half done"}]],
        "Noted.",
    ]);
    stage.script(json!([["the-task", turns]]));
    stage.wrap(&["--card", id.trim()], &["the-task"]).exits(0);
    let told = stage.last_with("the-task")["body"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(told.contains("Title: Translate the notes"), "{told}");
    assert!(!told.contains("forged block"), "{told}");
    let card = world.json(&["board", "show", id.trim()]);
    assert_eq!(card["notes"][0]["text"], "Half done");
    assert_ne!(world.json(&["verify"])["status"], "FAIL");
}

#[test]
#[ignore = "runs Claude Code"]
fn claude_is_offered_the_boards_tools() {
    is_offered_the_boards_tools(Agent::Claude);
}

#[test]
#[ignore = "runs Codex"]
fn codex_is_offered_the_boards_tools() {
    is_offered_the_boards_tools(Agent::Codex);
}

#[test]
#[ignore = "runs Gemini CLI"]
fn gemini_is_offered_the_boards_tools() {
    is_offered_the_boards_tools(Agent::Gemini);
}
