//! Resuming, wrapped, a conversation that began with the user's own directory.

use serde_json::json;

use super::stage::{Agent, Stage};
use crate::harness::{listing, text};

fn resumes(agent: Agent) {
    let Some(stage) = Stage::with_key(agent) else {
        return;
    };
    let world = &stage.world;
    stage.script(json!([
        ["first-task", ["Said before."]],
        ["second-task", ["Resumed."]]
    ]));
    // The agent itself writes the conversation, which is then put where an unwrapped one leaves it.
    stage.wrap(&[], &["first-task"]).exits(0);
    let own = text(
        world
            .home
            .join(stage.pick([".claude", ".codex", ".gemini"])),
    );
    world.host(&format!(
        "mv $BELAY_HOME/agents/*/*/files {own}; rm -r $BELAY_HOME/agents; rm -f {own}/settings.json"
    ));
    if agent == Agent::Codex {
        // A private directory that is in use has an index, which lacks that conversation.
        stage.wrap(&[], &["--ephemeral", "another-task"]).exits(0);
    }
    let home = listing(&world.home);
    stage.wrap(&[], &stage.resuming("second-task")).exits(0);
    assert!(
        stage.last_with("second-task")["body"]
            .to_string()
            .contains("Said before.")
    );
    assert_eq!(listing(&world.home), home);
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_resumes() {
    resumes(Agent::Claude);
}

#[test]
#[ignore = "needs Codex"]
fn codex_resumes() {
    resumes(Agent::Codex);
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_resumes() {
    resumes(Agent::Gemini);
}
