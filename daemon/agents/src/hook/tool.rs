//! Each agent's tools, under the names that policy rules use.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::text;
use crate::{Agent, effect};

/// They change no file, and last as long as other calls or a person take.
const WAITING: [&str; 11] = [
    "Agent",
    "Task",
    "TaskOutput",
    "Workflow",
    "AskUserQuestion",
    "ExitPlanMode",
    "ask_user",
    "exit_plan_mode",
    "wait_agent",
    "wait",
    "sleep",
];

#[derive(Clone, Debug)]
pub struct Call {
    /// The same in the events before and after it.
    pub id: String,
    /// A call that this one takes the place of.
    pub replaces: Option<String>,
    /// Its name in policy rules.
    pub tool: String,
    /// The agent's name for it.
    pub own_name: String,
    /// The agent's, and beside them what policy looks for.
    pub arguments: Value,
    /// Empty if the agent does not say.
    pub cwd: String,
    /// It is to be decided, and will not run.
    pub is_trial: bool,
}

impl Call {
    pub(super) fn of(agent: Agent, event: &mut Value) -> Result<Self, String> {
        let own_name = text(event, "tool_name").to_owned();
        if own_name.is_empty() {
            return Err("the event has no tool_name".into());
        }
        let arguments = match event["tool_input"].take() {
            object @ Value::Object(_) => object,
            other => json!({"input": other}),
        };
        let mut call = Self {
            id: text(event, "tool_use_id").into(),
            replaces: event["parent_tool_use_id"].as_str().map(String::from),
            tool: own_name.clone(),
            own_name,
            arguments,
            cwd: text(event, "cwd").into(),
            is_trial: event["review_only"] == true,
        };
        match agent {
            Agent::Claude if call.tool == "Monitor" && call.arguments["command"].is_string() => {
                call.tool = "Bash".into();
            }
            Agent::Claude => {}
            Agent::Codex => call.translate_codex(),
            Agent::Gemini => call.translate_gemini(&event["mcp_context"]),
        }
        if call.tool == "Bash" && !call.arguments["command"].is_string() {
            return Err("the shell call has no command".into());
        }
        if call.id.is_empty() {
            call.id = call.fingerprint().to_string();
        }
        Ok(call)
    }

    pub fn only_waits(&self) -> bool {
        WAITING.contains(&&*self.tool)
    }

    /// Of what it asks for. The agent may tidy its other arguments on the way.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let asked = effect::Effect::of(&self.tool, &self.arguments);
        let rest = asked.is_none().then(|| self.arguments.to_string());
        (&self.own_name, asked, rest).hash(&mut hasher);
        hasher.finish()
    }

    fn translate_codex(&mut self) {
        match &*self.own_name {
            "apply_patch" => {
                let patch = text(&self.arguments, "command");
                self.arguments = json!({"file_path": effect::patched_paths(patch), "patch": patch});
                self.tool = "Edit".into();
            }
            "view_image" => self.tool = "Read".into(),
            "spawn_agent" => self.rename("Agent", "agent_type", "subagent_type"),
            _ => {}
        }
    }

    fn translate_gemini(&mut self, mcp: &Value) {
        if let (Some(server), Some(tool)) = (mcp["server_name"].as_str(), mcp["tool_name"].as_str())
        {
            self.tool = format!("mcp__{server}__{tool}");
            return;
        }
        match &*self.own_name {
            "run_shell_command" => {
                self.tool = "Bash".into();
                if let Some(dir) = self.arguments["dir_path"].as_str() {
                    let dir = std::path::Path::new(&self.cwd).join(dir);
                    self.cwd = dir.to_string_lossy().into();
                }
            }
            "read_file" => self.tool = "Read".into(),
            "write_file" => self.tool = "Write".into(),
            "google_web_search" => self.tool = "WebSearch".into(),
            "replace" => self.rename("Edit", "allow_multiple", "replace_all"),
            "read_many_files" => self.rename("Read", "include", "path"),
            "glob" => self.rename("Glob", "dir_path", "path"),
            "grep_search" | "search_file_content" => self.rename("Grep", "dir_path", "path"),
            "list_directory" => self.rename("LS", "dir_path", "path"),
            "invoke_agent" => self.rename("Agent", "agent_name", "subagent_type"),
            "web_fetch" => {
                let words =
                    ["url", "prompt"].map(|key| text(&self.arguments, key).split_whitespace());
                let urls: Vec<_> = words
                    .into_iter()
                    .flatten()
                    .filter(|it| it.contains("://"))
                    .collect();
                self.arguments["url"] = json!(urls);
                self.tool = "WebFetch".into();
            }
            _ => {}
        }
    }

    /// Policy is to find the argument `own` under `usual`, and never a `usual` that the tool ignores.
    fn rename(&mut self, tool: &str, own: &str, usual: &str) {
        self.tool = tool.into();
        if let Some(arguments) = self.arguments.as_object_mut() {
            arguments.remove(usual);
            if let Some(value) = arguments.get(own).cloned() {
                arguments.insert(usual.into(), value);
            }
        }
    }
}
