//! The files of a checkout that decide what an agent does, and that it takes without being told to.

use std::path::Path;

use super::Profile;

/// Files and directories, at any depth, from which agents load instructions or settings.
const LOADED: &str = "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md \
    copilot-instructions.md opencode.json .agents .aider.conf.yml .claude .codex .cursor \
    .cursorrules .env .gemini .mcp.json .opencode";

impl Profile {
    /// Whether its agent loads `file`, or its command names it. `file` is relative to `workspace`.
    pub fn is_steered_by(&self, workspace: &Path, file: &Path) -> bool {
        let is_loaded = (LOADED.split(' ')).any(|name| file.iter().any(|part| part == name));
        // A word can be a flag with its value, or a line for a shell.
        let is_gap = |c: char| c.is_whitespace() || "=;&|<>()\"'".contains(c);
        let parts = self.agent.iter().flat_map(|it| it.split(is_gap));
        let mut words = self.agent.iter().map(String::as_str).chain(parts);
        let file = workspace.join(file);
        is_loaded || words.any(|it| workspace.join(it) == file)
    }
}
