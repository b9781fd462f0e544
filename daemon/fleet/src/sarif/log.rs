//! The parts of a SARIF 2.1.0 log that are read. Scanners write null for what they lack, so all are optional.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

macro_rules! objects {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name { $(pub $field: Option<$type>),* }
    )*};
}

objects! {
    Log { version: String, runs: Vec<Run> }
    Run {
        tool: Tool,
        invocations: Vec<Invocation>,
        original_uri_base_ids: HashMap<String, ArtifactLocation>,
        artifacts: Vec<Artifact>,
        results: Vec<Outcome>
    }
    Tool { driver: Component, extensions: Vec<Component> }
    Component {
        name: String,
        version: String,
        semantic_version: String,
        rules: Vec<Rule>,
        global_message_strings: HashMap<String, Message>
    }
    Rule {
        id: String,
        name: String,
        short_description: Message,
        help_uri: String,
        message_strings: HashMap<String, Message>,
        default_configuration: Configuration,
        relationships: Vec<Relationship>,
        properties: Value
    }
    Configuration { level: String }
    Relationship { target: Reference }
    Reference { id: String, index: i64, name: String, tool_component: Box<Reference> }
    Invocation {
        execution_successful: bool,
        tool_execution_notifications: Vec<Notification>,
        tool_configuration_notifications: Vec<Notification>
    }
    Notification { level: String, message: Message, locations: Vec<Location> }
    Outcome {
        rule_id: String,
        rule_index: i64,
        rule: Reference,
        kind: String,
        level: String,
        message: Message,
        locations: Vec<Location>,
        suppressions: Vec<Suppression>,
        baseline_state: String
    }
    Suppression { status: String }
    Message { text: String, id: String, arguments: Vec<String> }
    Location { physical_location: PhysicalLocation }
    PhysicalLocation { artifact_location: ArtifactLocation, region: Region }
    Artifact { location: ArtifactLocation }
    ArtifactLocation { uri: String, uri_base_id: String, index: i64 }
    Region { start_line: i64, snippet: Message }
}

/// SARIF writes -1 for no index.
pub(super) fn at<T>(items: &Option<Vec<T>>, index: Option<i64>) -> Option<&T> {
    items.as_ref()?.get(usize::try_from(index?).ok()?)
}

pub(super) fn first_place(locations: &Option<Vec<Location>>) -> Option<&PhysicalLocation> {
    (locations.iter().flatten()).find_map(|it| it.physical_location.as_ref())
}
