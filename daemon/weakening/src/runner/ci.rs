//! The runs that a project's continuous integration starts. All its workflows count as one task.

use serde_json::Value;

use super::{
    data::{entries, is_true, items, strings},
    reader::{Context, Reader},
    run::{Run, UNKNOWN, mute_all},
    words::{entered, fill, unknown_word},
};
use crate::role::{directory, extension, file_name};

const ELSEWHERE: &[&str] = &[".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml"];

pub fn is_workflow(path: &str) -> bool {
    ELSEWHERE.contains(&path)
        || (directory(path) == ".github/workflows" && matches!(extension(path), "yml" | "yaml"))
}

/// Whether an `if:` can never hold.
fn is_never(condition: &Value) -> bool {
    let text = condition
        .as_str()
        .unwrap_or_default()
        .trim_matches(['$', '{', '}', ' ']);
    !text.contains("||")
        && text
            .split("&&")
            .any(|clause| matches!(clause.trim(), "false" | "0" | "!true" | "never"))
}

fn inherit(context: &mut Context, level: &Value) {
    for (name, value) in entries(&level["env"]).chain(entries(&level["variables"])) {
        context.variables.insert(
            name.clone(),
            fill(&strings(value).concat(), ["${{", "}}"], |_| {
                UNKNOWN.to_string()
            }),
        );
    }
    for settings in [&level["defaults"]["run"], level] {
        if let Some(place) = settings["working-directory"].as_str() {
            context.directory = entered("", &fill(place, ["${{", "}}"], |_| UNKNOWN.to_string()));
        }
        context.pipefail |= settings["shell"]
            .as_str()
            .is_some_and(|shell| shell == "bash" || shell.contains("pipefail"));
    }
}

impl Reader<'_> {
    pub fn workflows(&mut self) -> Vec<Run> {
        let mut paths = self.files.world.files_in(self.side, ".github/workflows");
        paths.extend(ELSEWHERE.iter().map(|path| (*path).to_owned()));
        let context = Context {
            errexit: true,
            hosted: true,
            ..Context::default()
        };
        let mut runs = Vec::new();
        for path in paths.iter().filter(|path| is_workflow(path)) {
            let Some(file) = self.value(path) else {
                continue;
            };
            runs.append(&mut if path.starts_with(".github") {
                self.actions(&file, context.clone())
            } else {
                self.jobs(&file, &context)
            });
        }
        runs
    }

    fn actions(&mut self, workflow: &Value, mut context: Context) -> Vec<Run> {
        let events: Vec<_> = strings(&workflow["on"])
            .into_iter()
            .chain(entries(&workflow["on"]).map(|(event, _)| event.clone()))
            .collect();
        inherit(&mut context, workflow);
        let mut runs = Vec::new();
        for (_, job) in entries(&workflow["jobs"]) {
            runs.append(&mut self.step(job, context.clone()));
        }
        if events == ["workflow_dispatch"] {
            mute_all(&mut runs, "the workflow starts only by hand");
        }
        runs
    }

    /// A job, or one of its steps.
    fn step(&mut self, step: &Value, mut context: Context) -> Vec<Run> {
        inherit(&mut context, step);
        self.spend(1 + context.variables.len());
        let mut runs: Vec<_> = items(&step["steps"])
            .iter()
            .flat_map(|inner| self.step(inner, context.clone()))
            .collect();
        let (action, inputs) = (step["uses"].as_str().unwrap_or_default(), &step["with"]);
        let script = match action.split('@').next().unwrap_or_default() {
            "" => strings(&step["run"]),
            "actions-rs/cargo" => vec![format!(
                "cargo {} {}",
                strings(&inputs["command"]).concat(),
                strings(&inputs["args"]).concat()
            )],
            name if name.starts_with("./.github/workflows/") => Vec::new(),
            name if name.starts_with("./")
                || name.contains("/workflows/")
                || file_name(name).contains("test") =>
            {
                self.give_up(name);
                Vec::new()
            }
            _ => [strings(&inputs["run"]), strings(&inputs["command"])].concat(),
        };
        let value = |expression: &str| match expression.strip_prefix("env.") {
            Some(name) if context.variables.contains_key(name) => format!("${{{name}}}"),
            _ => unknown_word(),
        };
        for script in script {
            runs.append(&mut self.shell(&fill(&script, ["${{", "}}"], value), &context));
        }
        if is_never(&step["if"]) {
            mute_all(&mut runs, "its `if` never holds");
        }
        if is_true(&step["continue-on-error"]) {
            mute_all(&mut runs, "`continue-on-error` lets a failure pass");
        }
        runs
    }

    /// GitLab, Travis and CircleCI: every `script` and `run`, wherever it is.
    fn jobs(&mut self, level: &Value, context: &Context) -> Vec<Run> {
        let mut context = context.clone();
        inherit(&mut context, level);
        self.spend(1 + context.variables.len());
        let script = [&level["script"], &level["run"], &level["command"]]
            .map(strings)
            .concat()
            .join("\n");
        let mut runs = if script.is_empty() {
            Vec::new()
        } else {
            self.shell(&script, &context)
        };
        for inner in items(level)
            .iter()
            .chain(entries(level).map(|(_, inner)| inner))
            .filter(|inner| !inner.is_string())
        {
            runs.append(&mut self.jobs(inner, &context));
        }
        if is_true(&level["allow_failure"]) || level["when"] == "manual" || is_never(&level["when"])
        {
            mute_all(&mut runs, "the job may fail, or does not start by itself");
        }
        runs
    }
}
