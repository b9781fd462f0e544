//! What a server says of its tools.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::fold;

/// An entry of `tools/list`. The order of its keys does not count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Definition(Map<String, Value>);

/// The annotations that can be refuted. Each is false unless the tool makes the promise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hints {
    /// `readOnlyHint: true`.
    pub read_only: bool,
    /// `openWorldHint: false`.
    pub closed_world: bool,
}

/// The tools in a response to `tools/list`, by name.
pub fn definitions(response: &Value) -> impl Iterator<Item = (&str, Definition)> {
    let tools = response["result"]["tools"].as_array().into_iter().flatten();
    tools.filter_map(|tool| {
        Some((
            tool["name"].as_str()?,
            Definition(tool.as_object()?.clone()),
        ))
    })
}

impl Definition {
    pub fn hints(&self) -> Hints {
        let hint = |name| self.0.get("annotations")?.get(name)?.as_bool();
        Hints {
            read_only: hint("readOnlyHint") == Some(true),
            closed_world: hint("openWorldHint") == Some(false),
        }
    }

    /// The members that differ, such as `description`.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys: BTreeSet<&String> = self.0.keys().chain(other.0.keys()).collect();
        let differs = |key: &&String| self.0.get(*key) != other.0.get(*key);
        keys.into_iter().filter(differs).cloned().collect()
    }

    /// With one member to a line, in a fixed order, for comparing by eye.
    pub fn pretty(&self) -> String {
        let mut value = Value::Object(self.0.clone());
        value.sort_all_objects();
        format!("{value:#}\n")
    }

    fn properties(&self) -> Option<&Map<String, Value>> {
        self.0.get("inputSchema")?.get("properties")?.as_object()
    }
}

/// An argument that the tool does not declare, and that differs only in letter case from one that it
/// does, or from another in the call. A rule would tell the two apart, and a server in Go would not.
pub fn miscased_argument<'a>(
    arguments: &'a Value,
    definition: Option<&Definition>,
) -> Option<&'a str> {
    let declared = definition.and_then(Definition::properties);
    // Punctuation counts here: `dry_run` for `dryRun` is a model's slip, which the server reports.
    let fold = |name: &String| {
        let name = name.split('\0').next().unwrap_or_default();
        (fold(name), name.replace(char::is_alphanumeric, ""))
    };
    let mut taken: HashSet<_> = declared.into_iter().flat_map(Map::keys).map(fold).collect();
    let names = arguments.as_object()?.keys();
    let mut undeclared = names.filter(|name| declared.is_none_or(|it| !it.contains_key(*name)));
    undeclared
        .find(|name| !taken.insert(fold(name)))
        .map(String::as_str)
}
