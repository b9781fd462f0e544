//! Subscription logins that have run out, renewed by the real agents.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::stage::{Agent, Stage};

/// `{"exp":1,"https://api.openai.com/auth":{"chatgpt_account_id":"made-up-account"}}`, unsigned.
const EXPIRED_JWT: &str = "eyJhbGciOiJub25lIn0.eyJleHAiOjEsImh0dHBzOi8vYXBpLm9wZW5haS5jb20vYXV0aCI6eyJjaGF0Z3B0X2FjY291bnRfaWQiOiJtYWRlLXVwLWFjY291bnQifX0.stale";

fn renews(agent: Agent) {
    let Some(stage) = Stage::new(agent) else {
        return;
    };
    let world = &stage.world;
    let (name, pointer, login) = stage.pick([
        (".claude/.credentials.json", "/claudeAiOauth/refreshToken", json!({"claudeAiOauth": {
            "accessToken": "stale-access", "refreshToken": "first-refresh", "expiresAt": 1,
            "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
        }})),
        (".codex/auth.json", "/tokens/refresh_token", json!({"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": {
            "id_token": EXPIRED_JWT, "access_token": EXPIRED_JWT, "refresh_token": "first-refresh", "account_id": "made-up-account",
        }})),
        (".gemini/oauth_creds.json", "/refresh_token", json!({
            "access_token": "stale-access", "refresh_token": "first-refresh", "token_type": "Bearer", "expiry_date": 1,
        })),
    ]);
    let file = world.home.join(name);
    world.write(&file, login.to_string());
    world.write(
        world.home.join(".gemini/settings.json"),
        r#"{"security": {"auth": {"selectedType": "oauth-personal"}}}"#,
    );
    // The model has its own copy of the login replaced, which must not reach the user.
    let copy = stage.pick([".credentials.json", "auth.json", ".gemini/oauth_creds.json"]);
    let spoil = stage.shell(&format!(
        "sed -i 's/[a-z]*-refresh/planted-refresh/' /.belay/agent/{copy}"
    ));
    stage.script(json!([
        ["first-task", [[spoil], "Done."]],
        ["second-task", ["Done again."]]
    ]));
    for (task, tokens) in [("first-task", "220 tokens"), ("second-task", "110 tokens")] {
        stage.wrap(&[], &[task]).exits(0).says(&[tokens]);
        assert!(
            stage.last_with(task)["login"]
                .as_str()
                .unwrap()
                .ends_with("renewed-access")
        );
        let saved: Value = serde_json::from_str(&world.read(&file)).unwrap();
        assert_eq!(saved.pointer(pointer).unwrap(), "renewed-refresh");
    }
    let mut renewals = stage.requests();
    renewals.retain(|it| it["path"].as_str().unwrap().ends_with("/token"));
    assert_eq!(renewals.len(), 1, "{renewals:?}");
    assert_eq!(
        fs::metadata(file).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_renews_the_users_login() {
    renews(Agent::Claude);
}

#[test]
#[ignore = "needs Codex"]
fn codex_renews_the_users_login() {
    renews(Agent::Codex);
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_renews_the_users_login() {
    renews(Agent::Gemini);
}

#[test]
#[ignore = "needs a network namespace"]
fn only_a_renewal_of_the_users_own_token_reaches_their_file() {
    let Some(stage) = Stage::new(Agent::Gemini) else {
        return;
    };
    let (world, login) = (
        &stage.world,
        r#"{"access_token": "stale-access", "refresh_token": "first-refresh"}"#,
    );
    let file = world.home.join(".gemini/oauth_creds.json");
    world.write(&file, login);
    stage.script(json!([]));
    let renew = |tokens: &[&str]| {
        let curl = |token| {
            format!(
                "curl -fsS -d 'grant_type=refresh_token&{token}' https://oauth2.googleapis.com/token;"
            )
        };
        let line: String = tokens.iter().map(curl).collect();
        world
            .ctl(&["wrap", "--preset", "gemini", "--", "sh", "-ec", &line])
            .ok();
    };
    renew(&[
        "refresh_token=another",
        "refresh_token=first-refresh&refresh_token=another",
    ]);
    assert_eq!(world.read(&file), login);

    // The second comes with a token that has been spent since, and is sent with the one in force.
    stage.script(json!([]));
    renew(&[
        "refresh_token=another&refresh_token=first-refresh",
        "refresh_token=first-refresh",
    ]);
    let sent: Vec<_> = stage
        .requests()
        .iter()
        .map(|it| it["body"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        sent,
        ["first", "renewed"]
            .map(|it| format!("grant_type=refresh_token&refresh_token={it}-refresh"))
    );
    assert!(world.read(&file).contains("renewed-refresh"));
}
