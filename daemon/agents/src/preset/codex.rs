//! Codex.

use std::path::Path;

use serde_json::{Value, json};

use super::{HOOK_TIMEOUT, PRIVATE, Preset, Provider, Seed, Situation, mentions, merge, read};

const EVENTS: [&str; 6] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "SubagentStop",
    "Stop",
];

const KEYS: [&str; 2] = ["CODEX_API_KEY", "OPENAI_API_KEY"];

pub(super) fn preset(at: &Situation) -> Result<Preset, String> {
    // Hooks among the requirements need no trust, and no project can turn them off.
    let mut requirements = read_toml(&at.etc.join("codex/requirements.toml"))?;
    at.add_hooks(&mut requirements, &EVENTS, HOOK_TIMEOUT);
    if requirements["hooks"]["managed_dir"].is_null() {
        requirements["hooks"]["managed_dir"] = "/.belay".into();
    }
    merge(&mut requirements, json!({"features": {"hooks": true}}));

    let mut managed = read_toml(&at.etc.join("codex/managed_config.toml"))?;
    let ours = json!({
        // Its own sandbox cannot be built inside Belay's.
        "sandbox_mode": "danger-full-access",
        // The login has to be in the file that Belay fills.
        "cli_auth_credentials_store": "file",
        "check_for_update_on_startup": false,
        "analytics": {"enabled": false},
        "features": {
            // The meter and the content guard do not read zstd.
            "enable_request_compression": false,
            // At each start it would try to fetch them from GitHub.
            "plugins": false,
        },
    });
    merge(&mut managed, ours);
    if let Some(servers) = at.servers() {
        merge(&mut managed, json!({"mcp_servers": servers}));
    }
    let mut fixed = Vec::new();
    for (name, table) in [("requirements", requirements), ("managed_config", managed)] {
        let path = format!("/etc/codex/{name}.toml");
        let text = toml::to_string(&table).map_err(|error| format!("{path}: {error}"))?;
        fixed.push((path, text));
    }
    let system = read(&at.etc.join("codex/config.toml"))?;
    fixed.extend(system.map(|text| ("/etc/codex/config.toml".into(), text)));

    let dirs = [at.own_dir.to_owned(), at.cwd.join(".codex")];
    let files = dirs.map(|dir| ["config.toml", "hooks.json"].map(|name| dir.join(name)));
    Ok(Preset {
        dir: PRIVATE.into(),
        env: at.env(&[("CODEX_HOME", PRIVATE)], &[]),
        // A server that another sandbox started would run the calls there.
        arguments: vec!["--no-daemon".into()],
        fixed,
        seeds: vec![("config.toml", Seed::Follow)],
        shared: &["AGENTS.md", "AGENTS.override.md", "agents", "prompts"],
        providers: providers(&read_toml(&at.own_dir.join("config.toml"))?)?,
        other_hooks: mentions(files.as_flattened(), "PostToolUse"),
    })
}

fn providers(config: &Value) -> Result<Vec<Provider>, String> {
    let chosen = &config["model_providers"][config["model_provider"].as_str().unwrap_or_default()];
    let model = match (
        chosen["base_url"].as_str(),
        config["openai_base_url"].as_str(),
    ) {
        (Some(url), _) => {
            let keys = chosen["env_key"]
                .as_str()
                .map_or(KEYS.into(), |key| vec![key]);
            return Ok(vec![Provider::at("base_url in config.toml", url, &keys)?]);
        }
        (None, Some(url)) => Provider::at("openai_base_url in config.toml", url, &KEYS)?,
        (None, None) => Provider::new("api.openai.com", &KEYS),
    };
    // It asks ChatGPT's host for the list of models even with a key.
    let is_usual = model.host == "api.openai.com:443";
    let chatgpt = Provider::new("chatgpt.com", if is_usual { &KEYS } else { &[] });
    Ok(vec![model, chatgpt, Provider::new("auth.openai.com", &[])])
}

fn read_toml(path: &Path) -> Result<Value, String> {
    let table = belay_settings::read(path).map_err(|error| error.to_string())?;
    Ok(table.unwrap_or_else(|| json!({})))
}
