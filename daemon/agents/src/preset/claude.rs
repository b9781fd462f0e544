//! Claude Code.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{
    HOOK_TIMEOUT, PRIVATE, Preset, Provider, Seed, Situation, mentions, merge, read, read_json,
};

const EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStop",
    "Stop",
];

const KEYS: [&str; 3] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
];

const PASSED: [&str; 8] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
];

/// What `.claude.json` has that is no other project's business.
const STATE: [&str; 6] = [
    "hasCompletedOnboarding",
    "lastOnboardingVersion",
    "theme",
    "oauthAccount",
    "primaryApiKey",
    "mcpServers",
];

const MANAGED: &str = "claude-code/managed-settings.json";
const DROP_INS: &str = "claude-code/managed-settings.d";
const FLAG_SETTINGS: &str = "/.belay/claude-settings.json";
const FLAG_SERVERS: &str = "/.belay/claude-servers.json";

pub(super) fn preset(at: &Situation) -> Result<Preset, String> {
    let mut hooks = json!({"disableAllHooks": false});
    at.add_hooks(&mut hooks, &EVENTS, HOOK_TIMEOUT);
    // No project can turn a managed hook off. But an organisation's server can replace the managed
    // files, and then the flag is what is left. The same hook in both runs once.
    let mut fixed = vec![
        (format!("/etc/{DROP_INS}/zz-belay.json"), hooks.to_string()),
        (FLAG_SETTINGS.into(), hooks.to_string()),
    ];
    let drop_ins = fs::read_dir(at.etc.join(DROP_INS))
        .into_iter()
        .flatten()
        .flatten();
    let drop_ins = drop_ins.map(|it| format!("{DROP_INS}/{}", it.file_name().to_string_lossy()));
    for name in drop_ins
        .filter(|it| it.ends_with(".json"))
        .chain([MANAGED.into()])
    {
        fixed.extend(read(&at.etc.join(&name))?.map(|text| (format!("/etc/{name}"), text)));
    }

    // Its state file would keep the server for later runs, which have no card.
    let mut arguments = vec!["--settings".into(), FLAG_SETTINGS.into()];
    if let Some(servers) = at.servers() {
        fixed.push((
            FLAG_SERVERS.into(),
            json!({"mcpServers": servers}).to_string(),
        ));
        // Without the `=`, the flag would take the prompt for a second file.
        arguments.insert(0, format!("--mcp-config={FLAG_SERVERS}"));
    }

    let settings = at.own_dir.join("settings.json");
    let configured = read_json(&settings)?["env"]["ANTHROPIC_BASE_URL"]
        .as_str()
        .map(String::from);
    let mut providers = vec![Provider::new("api.anthropic.com", &KEYS)];
    if let Some(url) = configured.or_else(|| (at.variable)("ANTHROPIC_BASE_URL")) {
        providers = vec![Provider::at("ANTHROPIC_BASE_URL", &url, &KEYS)?];
    }
    providers.push(Provider::new("platform.claude.com", &[]));

    let project =
        ["settings.json", "settings.local.json"].map(|it| at.cwd.join(".claude").join(it));
    let own = [
        ("CLAUDE_CONFIG_DIR", PRIVATE),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        // Without it, root may not skip the prompts.
        ("IS_SANDBOX", "1"),
    ];
    Ok(Preset {
        dir: PRIVATE.into(),
        env: at.env(&own, &PASSED),
        arguments,
        fixed,
        seeds: vec![
            ("settings.json", Seed::Follow),
            (".claude.json", Seed::Keys(state(at)?)),
        ],
        shared: &[
            "CLAUDE.md",
            "agents",
            "commands",
            "keybindings.json",
            "output-styles",
            "rules",
            "skills",
        ],
        providers,
        other_hooks: mentions(&[&project[..], &[settings]].concat(), "PostToolUse"),
    })
}

fn state(at: &Situation) -> Result<Value, String> {
    let dir = match (at.variable)("CLAUDE_CONFIG_DIR") {
        Some(_) => at.own_dir,
        None => at.own_dir.parent().unwrap_or(Path::new("/")),
    };
    let (theirs, mut state) = (read_json(&dir.join(".claude.json"))?, json!({}));
    for key in STATE.into_iter().filter(|key| !theirs[key].is_null()) {
        state[key] = theirs[key].clone();
    }
    for dir in at.cwd.ancestors().filter_map(Path::to_str) {
        let project = &theirs["projects"][dir];
        if project["hasTrustDialogAccepted"] == true {
            merge(
                &mut state,
                json!({"projects": {dir: {"hasTrustDialogAccepted": true}}}),
            );
        }
        if let Some(servers) = project.get("mcpServers") {
            merge(
                &mut state,
                json!({"projects": {dir: {"mcpServers": servers}}}),
            );
        }
    }
    Ok(state)
}
