//! Every value that a layer sets, and whether it holds.

use belay_sandbox::Additions;
use belay_settings::{Duration, Layer, Origin, Size};
use serde::Serialize;
use serde_json::{Value, json};

use super::{File, Layers, Repository};
use crate::run::{Invocation, Request};

pub struct Setting {
    pub key: String,
    pub value: Value,
    pub origin: Origin,
    pub state: State,
    /// It is an item of a list, to which every layer adds.
    listed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    InForce,
    Overridden,
    Untrusted,
}

/// What tables set, as each key with a value and whether that is an item of a list.
pub(super) fn values(tables: &impl Serialize) -> Vec<(String, Value, bool)> {
    fn walk(key: &str, value: Value, found: &mut Vec<(String, Value, bool)>) {
        match value {
            Value::Null => {}
            Value::Array(items) => found.extend(items.into_iter().map(|it| (key.into(), it, true))),
            Value::Object(table) => {
                for (name, value) in table {
                    let dot = if key.is_empty() { "" } else { "." };
                    walk(&format!("{key}{dot}{name}"), value, found);
                }
            }
            value => found.push((key.into(), value, false)),
        }
    }
    let mut found = Vec::new();
    let unshowable = |error: serde_json::Error| json!({"unshowable": error.to_string()});
    walk(
        "",
        serde_json::to_value(tables).unwrap_or_else(unshowable),
        &mut found,
    );
    found
}

fn settings(origin: &Origin, tables: &impl Serialize, state: State) -> Vec<Setting> {
    let setting = |(key, value, listed)| Setting {
        key,
        value,
        origin: origin.clone(),
        state,
        listed,
    };
    values(tables).into_iter().map(setting).collect()
}

impl Repository {
    /// What it asks for beyond tightening.
    pub fn proposed(&self) -> Vec<Setting> {
        let state = if self.trusted {
            State::InForce
        } else {
            State::Untrusted
        };
        settings(
            &Layer::Repository.in_file(&self.path),
            &self.proposal,
            state,
        )
    }
}

impl Layers {
    /// `invocation` is what `request` came to under these layers.
    pub fn settings(&self, request: &Request, invocation: &Invocation) -> Vec<Setting> {
        let in_force = |origin: Origin, tables: Value| settings(&origin, &tables, State::InForce);
        let mut all = in_force(Layer::Builtin.into(), json!(self.config.defaults));
        if let Some(host) = &self.host {
            let floor = json!({"floor": host.floor});
            all.extend(in_force(Layer::Host.in_file(&host.path), floor));
        }
        for (origin, file) in self.sources() {
            all.extend(in_force(origin, json!(file)));
        }
        all.extend(in_force(Layer::Flag.into(), json!(flags(request))));
        let agents = json!({"sandbox": {"agents": request.grants.agents}});
        all.extend(in_force(Layer::Flag.into(), agents));
        all.sort_by(|a, b| a.key.cmp(&b.key));

        let outcomes = values(&self.outcomes(invocation));
        for rivals in all.chunk_by_mut(|a, b| a.key == b.key) {
            let outcome = outcomes.iter().find(|(key, ..)| *key == rivals[0].key);
            settle(rivals, outcome.map(|(_, value, _)| value));
        }
        all.extend((self.proposals().filter(|it| !it.trusted)).flat_map(Repository::proposed));
        all.sort_by(|a, b| a.key.cmp(&b.key));
        all
    }

    /// The keys for which the last layer does not simply win, as the code that enforces them has them.
    fn outcomes(&self, invocation: &Invocation) -> File {
        let mut file = File {
            sandbox: limits(invocation.timeout, invocation.profile.limits()),
            ..File::default()
        };
        let policy = &self.compiled.policy;
        file.weakening.mode = Some(invocation.terms.weakening.mode);
        file.policy.default = Some(policy.default_decision());
        file.policy.ask_at_risk = policy.ask_at_risk();
        file.policy.deny_at_risk = policy.deny_at_risk();
        file.content.sanitise = Some(invocation.profile.content().sanitises());
        file.content.seal = Some(invocation.profile.content().seals());
        let hosts_mode = self.host.as_ref().and_then(|host| host.file.network.mode);
        file.network.mode = hosts_mode.filter(|mode| *mode == belay_egress::Mode::Enforce);
        file
    }
}

/// Marks all of one key's values but the one that holds.
fn settle(rivals: &mut [Setting], outcome: Option<&Value>) {
    // These come on top of the others, and replace none.
    let is_stacked = |it: &Setting| match it.key.as_str() {
        "snapshot.derived" => it.origin.layer != Layer::Builtin,
        "sandbox.profile" => it.origin.layer == Layer::Repository,
        key => it.listed || key.starts_with("budget.") || key.starts_with("content.classifier."),
    };
    let last_layer = rivals.last().map(|it| it.origin.layer);
    let winner = (rivals.iter())
        .rposition(|it| !is_stacked(it) && outcome.is_none_or(|value| it.value == *value));
    for (index, setting) in rivals.iter_mut().enumerate() {
        let holds = match setting.listed {
            true => is_stacked(setting) || last_layer == Some(Layer::Builtin),
            false => is_stacked(setting) || Some(index) == winner,
        };
        if !holds {
            setting.state = State::Overridden;
        }
    }
}

/// A step's flags, as if they were a file.
fn flags(request: &Request) -> File {
    let (grants, text) = (&request.grants, |path: &std::path::PathBuf| {
        path.display().to_string()
    });
    File {
        sandbox: Additions {
            profile: Some(request.profile.clone()).filter(|name| !name.is_empty()),
            read: grants.read.iter().map(text).collect(),
            write: grants.write.iter().map(text).collect(),
            env: grants.env.clone(),
            ..limits(request.timeout, grants.limits)
        },
        policy: request.rules.clone(),
        network: request.network.clone(),
        invariant: request.invariants.invariants.clone(),
        weakening: belay_invariants::WeakeningTable {
            mode: (request.invariants.enforce).then_some(belay_invariants::Switch::Enforce),
            ..Default::default()
        },
        ..File::default()
    }
}

fn limits(timeout: Option<std::time::Duration>, limits: belay_sandbox::Limits) -> Additions {
    Additions {
        timeout: timeout.map(Duration),
        memory: limits.memory.map(Size),
        processes: limits.processes,
        cpus: limits.millicpus.map(|it| f64::from(it) / 1000.0),
        ..Additions::default()
    }
}
