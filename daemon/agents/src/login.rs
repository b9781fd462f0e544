//! Subscription logins: the file that each agent keeps one in, and OAuth's exchange that renews it.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Agent;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Copy, Debug)]
pub struct Login {
    /// In the agent's directory.
    pub file: &'static str,
    /// Where it is renewed: hosts, and the path on them.
    pub hosts: &'static [&'static str],
    pub path: &'static str,
    /// A JSON pointer to the object that holds the tokens.
    holder: &'static str,
    /// The file's names for the access, refresh and identity tokens.
    tokens: [&'static str; 3],
    expiry: Option<&'static str>,
}

impl Login {
    pub fn of(agent: Agent) -> Self {
        match agent {
            Agent::Claude => Self {
                file: ".credentials.json",
                hosts: &["platform.claude.com"],
                path: "/v1/oauth/token",
                holder: "/claudeAiOauth",
                tokens: ["accessToken", "refreshToken", "idToken"],
                expiry: Some("expiresAt"),
            },
            Agent::Codex => Self {
                file: "auth.json",
                hosts: &["auth.openai.com"],
                path: "/oauth/token",
                holder: "/tokens",
                tokens: ["access_token", "refresh_token", "id_token"],
                expiry: None,
            },
            Agent::Gemini => Self {
                file: "oauth_creds.json",
                hosts: &["oauth2.googleapis.com"],
                path: "/token",
                holder: "",
                tokens: ["access_token", "refresh_token", "id_token"],
                expiry: Some("expiry_date"),
            },
        }
    }

    pub fn refresh_token<'a>(&self, file: &'a Value) -> Option<&'a str> {
        file.pointer(self.holder)?[self.tokens[1]].as_str()
    }

    /// The tokens and keys in a login file.
    pub fn secrets<'a>(&self, file: &'a Value) -> Vec<&'a str> {
        let holder = file.pointer(self.holder).unwrap_or(&Value::Null);
        let tokens = self.tokens.iter().map(|name| &holder[name]);
        tokens
            .chain([&file["OPENAI_API_KEY"]])
            .filter_map(Value::as_str)
            .collect()
    }

    /// Takes the provider's answer to a [`Renewal`] into the file, and leaves all else in it.
    pub fn renew(&self, file: &mut Value, answer: &Value, now: SystemTime) -> Option<()> {
        answer["access_token"].as_str()?;
        let holder = file.pointer_mut(self.holder)?.as_object_mut()?;
        for (name, given) in self
            .tokens
            .iter()
            .zip(["access_token", "refresh_token", "id_token"])
        {
            if let (Some(token), Some(old)) = (answer[given].as_str(), holder.get_mut(*name)) {
                *old = token.into();
            }
        }
        let Some(expiry) = self.expiry else {
            file["last_refresh"] = humantime::format_rfc3339_seconds(now).to_string().into();
            return Some(());
        };
        let life = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(0).min(1 << 32));
        let end = (now + life).duration_since(UNIX_EPOCH).ok()?;
        holder.insert(expiry.into(), json!(end.as_millis() as u64));
        Some(())
    }
}

/// A request for new tokens, as JSON or as a form.
pub struct Renewal {
    fields: BTreeMap<String, Value>,
    is_form: bool,
}

impl Renewal {
    /// `None` for any other request.
    pub fn parse(body: &[u8]) -> Option<Self> {
        let text = str::from_utf8(body).ok()?;
        let is_form = !text.trim_start().starts_with('{');
        let decode = |it: &str| {
            percent_decode_str(&it.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned()
        };
        let fields: BTreeMap<String, Value> = match is_form {
            true => (text.split('&').filter_map(|pair| pair.split_once('=')))
                .map(|(name, value)| (decode(name), decode(value).into()))
                .collect(),
            false => serde_json::from_str(text).ok()?,
        };
        fields.get("refresh_token")?.as_str()?;
        (fields.get("grant_type")? == "refresh_token").then_some(Self { fields, is_form })
    }

    pub fn token(&self) -> &str {
        self.fields["refresh_token"].as_str().unwrap_or_default()
    }

    /// The request for `token`, written so that no server can find another token in it.
    pub fn with(mut self, token: &str) -> Vec<u8> {
        let known = [
            "grant_type",
            "client_id",
            "client_secret",
            "scope",
            "expires_in",
            "resource",
        ];
        self.fields.retain(|name, _| known.contains(&&**name));
        self.fields.insert("refresh_token".into(), token.into());
        if !self.is_form {
            return json!(self.fields).to_string().into();
        }
        let pairs = self.fields.iter().map(|(name, value)| {
            let value = utf8_percent_encode(value.as_str().unwrap_or_default(), ESCAPED);
            format!("{name}={value}")
        });
        pairs.collect::<Vec<_>>().join("&").into()
    }
}
