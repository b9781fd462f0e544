//! The real agents, with a card.

use serde_json::{Value, json};

use super::stage::{Agent, Stage};

fn is_offered_the_boards_tools(agent: Agent) {
    let Some(stage) = Stage::with_key(agent) else {
        return;
    };
    let world = &stage.world;
    let id = world.ctl(&["board", "add", "Translate the notes"]).ok();
    let call = |name: &str, arguments: Value| {
        let code = format!("text(await tools.mcp__belay_board__{name}({arguments}))");
        stage.pick([
            json!([format!("mcp__belay-board__{name}"), arguments]),
            json!(["exec", code]),
            json!([format!("mcp_belay-board_{name}"), arguments]),
        ])
    };
    let turns = json!([
        [call("board_search", json!({"query": "translate"}))],
        [call("board_note", json!({"text": "Half done"}))],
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
