//! Keeping track of what the server says of its tools.

use belay_mcp::{definitions, parse_leniently};

use super::link::Link;

const MAX_TOOLS: usize = 10_000;

impl Link {
    pub(super) fn listed(&self, response: &[u8]) {
        let response = parse_leniently(response).unwrap_or_default();
        let listed: Vec<_> = definitions(&response).collect();
        let mut state = self.state.lock();
        for (tool, definition) in &listed {
            let known = state.definitions.get(*tool);
            if known.map_or(state.definitions.len() < MAX_TOOLS, |known| {
                known != definition
            }) {
                state.unchanged.remove(*tool);
                state.definitions.insert((*tool).into(), definition.clone());
            }
        }
        let used = state.used.clone();
        drop(state);
        let listed = listed
            .into_iter()
            .map(|(tool, it)| (tool, it, used.contains(tool)));
        match self.settings.pins.note(&self.settings.server.name, listed) {
            Ok(changed) => changed
                .iter()
                .for_each(|it| drop(self.flag(&it.tool, &it.members()))),
            Err(error) => self
                .resident
                .warn(format!("tools are not checked for changes: {error}")),
        }
    }

    /// Pins a tool at its first use. Returns the members of its definition that have changed since.
    pub(super) fn check_definition(&self, tool: &str) -> Vec<String> {
        let mut state = self.state.lock();
        if state.unchanged.contains(tool) {
            return Vec::new();
        }
        if state.used.len() < MAX_TOOLS {
            state.used.insert(tool.into());
        }
        let Some(definition) = state.definitions.get(tool).cloned() else {
            return Vec::new();
        };
        drop(state);
        let noted = self.settings.pins.note(
            &self.settings.server.name,
            [(tool, definition.clone(), true)],
        );
        match noted.as_deref() {
            Ok([changed, ..]) => return changed.members(),
            Ok([]) => {}
            Err(error) => self
                .resident
                .warn(format!("{tool} is not checked for changes: {error}")),
        }
        let mut state = self.state.lock();
        if state.definitions.get(tool) == Some(&definition) {
            state.unchanged.insert(tool.into());
        }
        Vec::new()
    }

    /// Warns of a changed tool, and returns the words.
    pub(super) fn flag(&self, tool: &str, members: &[String]) -> String {
        let words = super::pins::describe(&self.settings.server.name, tool, members);
        self.resident.warn(words.clone());
        words
    }
}
