//! The keys of a profile's front matter, and what each role makes of them.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use belay_board::limits::{DEFAULT_LEASE, LABELS, LONGEST_LEASE, NAME, SHORTEST_LEASE};
use belay_meter::Amount;
use belay_settings::{Duration, Error};
use serde::Deserialize;

use super::{Grants, Profile, Role, Success, front, glob};
use crate::{
    Schedule,
    shelf::{check_size, name_of},
    text,
    written::{Command, Count, List, One, Switch},
};

const MAX_PASSES: u32 = 100;
const MAX_TIME: std::time::Duration = LONGEST_LEASE;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    name: Option<One<String>>,
    description: Option<One<String>>,
    role: Role,
    agent: Option<Command>,
    preset: Option<Preset>,
    claims: List<Label>,
    labels: List<Label>,
    success: Option<Success>,
    sandbox: Option<One<String>>,
    allow_net: List<String>,
    allow_read: List<Readable, false>,
    env: List<Variable>,
    allow_rules: List<String, false>,
    deny_rules: List<String, false>,
    invariants: List<String, false>,
    passes: Option<Count<1, MAX_PASSES>>,
    tokens: Option<One<Tokens>>,
    time: Option<One<Span>>,
    lease: Option<One<Span>>,
    publish: Option<One<Switch>>,
    schedule: Option<One<Schedule>>,
    scanner: Option<Command>,
    scanner_settings: List<Pattern, false>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Preset {
    Claude,
    Codex,
    Gemini,
    None,
}

/// Defines a type that is parsed by `$parse`.
macro_rules! checked {
    ($name:ident($inner:ty), |$text:ident| $parse:expr) => {
        struct $name($inner);

        impl FromStr for $name {
            type Err = String;

            fn from_str($text: &str) -> Result<Self, String> {
                $parse.map(Self)
            }
        }
    };
}

checked!(Label(String), |text| {
    let label = text.to_lowercase();
    match label.len() <= NAME && !label.contains(char::is_control) && label != "*" {
        true => Ok(label),
        false => Err(format!(
            "a label is one line of at most {NAME} bytes, and no pattern"
        )),
    }
});

checked!(Variable(String), |text| match text.contains(['=', ' ']) {
    false => Ok(text.into()),
    true => Err("give only names: the values are those of whoever starts the crew".into()),
});

checked!(Readable(PathBuf), |text| {
    match text.starts_with('/') || text.starts_with("~/") {
        true => Ok(text.into()),
        false => Err(format!("{text:?} has to start with / or ~/")),
    }
});

checked!(Pattern(String), |text| glob(text)
    .map(|_| text.into())
    .map_err(|it| it.to_string()));

checked!(Tokens(u64), |text| match text.parse() {
    Ok(Amount::Tokens(count @ 1..)) => Ok(count),
    _ => Err(format!(
        "{text:?} is not a number of tokens, such as 250k or 1.5M"
    )),
});

checked!(Span(std::time::Duration), |text| match text.parse() {
    Ok(Duration(span)) if (SHORTEST_LEASE..=MAX_TIME).contains(&span) => Ok(span),
    Ok(_) => Err(format!(
        "it has to be from {} to {}",
        Duration(SHORTEST_LEASE),
        Duration(MAX_TIME)
    )),
    Err(error) => Err(error.to_string()),
});

impl Keys {
    /// A key that is set, and that the role would pass over.
    fn idle_key(&self) -> Option<&'static str> {
        use Role::{Builder, Reviewer, Scanner, Scout};
        let with_agent = &[Builder, Reviewer, Scout][..];
        let keys = [
            ("agent", self.agent.is_some(), with_agent),
            ("preset", self.preset.is_some(), with_agent),
            ("claims", !self.claims.0.is_empty(), with_agent),
            ("success", self.success.is_some(), with_agent),
            ("tokens", self.tokens.is_some(), with_agent),
            ("labels", !self.labels.0.is_empty(), &[Scout, Scanner]),
            ("scanner", self.scanner.is_some(), &[Scanner]),
            (
                "scanner_settings",
                !self.scanner_settings.0.is_empty(),
                &[Scanner],
            ),
        ];
        let mut idle = keys
            .iter()
            .filter(|(_, is_set, roles)| *is_set && !roles.contains(&self.role));
        idle.next().map(|(key, ..)| *key)
    }
}

fn labels(written: List<Label>, default: Option<&str>) -> Vec<String> {
    match written.0.is_empty() {
        true => default.into_iter().map(String::from).collect(),
        false => written.0.into_iter().map(|it| it.0).collect(),
    }
}

impl Profile {
    /// It is named after `file`.
    pub fn parse(file: &Path, text: &str) -> Result<Self, Error> {
        check_size(file, text)?;
        let name = name_of(file)?;
        let (front, prompt) = front::split(file, text)?;
        let keys: Keys = belay_settings::parse(file, &front)?;
        let role = keys.role;
        let wrong = |cause: &str, hint| Err(Error::new(file, None, cause, hint));
        if let Some(key) = keys.idle_key() {
            let cause = format!("`{key}` means nothing to a {}", role.name());
            return wrong(&cause, "remove it, or set `role`");
        }
        if keys.name.is_some_and(|it| it.0.to_lowercase() != name) {
            return wrong(
                "`name` is not the file's name",
                "remove it, or rename the file",
            );
        }
        if keys.passes.is_none() && role != Role::Scanner {
            return wrong(
                "an unattended worker needs a pass budget",
                "say how often its agent may try one card, as in `passes: 3`",
            );
        }
        let (claims, files, success) = match role {
            Role::Builder => (None, None, Success::Review),
            Role::Reviewer => (None, None, Success::Done),
            Role::Scout => (Some("request"), Some("build"), Success::Done),
            Role::Scanner => (None, Some("security"), Success::Done),
        };
        let profile = Self {
            name,
            description: keys
                .description
                .map_or(String::new(), |it| text::line(&it.0, 300)),
            role,
            agent: keys.agent.map_or(Vec::new(), |it| it.0),
            preset: keys
                .preset
                .map(|it| ["claude", "codex", "gemini", "none"][it as usize].into()),
            claims: labels(keys.claims, claims),
            labels: labels(keys.labels, files),
            success: keys.success.unwrap_or(success),
            sandbox: keys.sandbox.map(|it| it.0).filter(|it| !it.is_empty()),
            grants: Grants {
                allow_net: keys.allow_net.0,
                allow_read: keys.allow_read.0.into_iter().map(|it| it.0).collect(),
                env: keys.env.0.into_iter().map(|it| it.0).collect(),
                allow_rules: keys.allow_rules.0,
                deny_rules: keys.deny_rules.0,
                invariants: keys.invariants.0,
            },
            passes: keys.passes.map_or(0, |it| it.0),
            tokens: keys.tokens.map(|it| it.0.0),
            time: keys.time.map(|it| it.0.0),
            lease: keys.lease.map_or(DEFAULT_LEASE, |it| it.0.0),
            publish: keys.publish.is_none_or(|it| it.0.0),
            schedule: keys.schedule.map(|it| it.0),
            scanner: keys.scanner.map_or(Vec::new(), |it| it.0),
            scanner_settings: keys.scanner_settings.0.into_iter().map(|it| it.0).collect(),
            prompt,
        };
        if role == Role::Reviewer && profile.success == Success::Review {
            return wrong(
                "a reviewer would claim again what it had approved",
                "set `success: done`",
            );
        }
        if profile.labels.iter().any(|it| profile.claims.contains(it)) {
            return wrong(
                "a scout would claim the cards that it had filed",
                "give `claims` and `labels` no label in common",
            );
        }
        if profile.labels.len().max(profile.claims.len()) > LABELS {
            return wrong(&format!("it lists more than {LABELS} labels"), "list fewer");
        }
        Ok(profile)
    }
}
