//! The files that give commands a name: package.json, Makefiles, tox, nox and pyproject.toml's task runners.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    data::{entries, is_true, items, strings},
    options::Options,
    reader::{Context, Reader},
    recipes::{JUSTFILES, MAKEFILES},
    run::{Run, UNKNOWN, mute_all},
    words::{fill, split, unknown_word},
};
use crate::{
    role::{directory, extension, file_name},
    term::{Kind, Term, keyword},
    world::join,
};

const TASK_TABLES: &[&str] = &[
    "/scripts",
    "/tool/poe/tasks",
    "/tool/pdm/scripts",
    "/tool/taskipy/tasks",
    "/tool/hatch/envs/default/scripts",
    "/tool/hatch/envs/test/scripts",
];
/// The name of tox's default environment.
pub const TOX: &str = "testenv";

fn has_recipes(path: &str) -> bool {
    MAKEFILES.contains(&file_name(path))
        || JUSTFILES.contains(&file_name(path))
        || extension(path) == "mk"
}

pub fn is_shell_script(path: &str) -> bool {
    !has_recipes(path)
        && matches!(extension(path), "sh" | "bash" | "")
        && file_name(path) != "config"
}

fn quoted(word: &str) -> String {
    if word.contains(UNKNOWN) {
        unknown_word()
    } else {
        format!("'{}'", word.replace('\'', ""))
    }
}

impl Reader<'_> {
    /// A script is one task, whose name is empty.
    pub fn task_names(&mut self, path: &str) -> Vec<String> {
        if has_recipes(path) {
            return self
                .recipes(path, &BTreeMap::new())
                .map(|recipes| recipes.names())
                .unwrap_or_default();
        }
        if is_shell_script(path) || extension(path) == "py" {
            return Vec::from_iter(self.text(path).map(|_| String::new()));
        }
        let file = self.value(path).unwrap_or_default();
        let tables = TASK_TABLES.iter().filter_map(|table| file.pointer(table));
        let mut names: Vec<_> = tables
            .flat_map(entries)
            .map(|(name, _)| name.clone())
            .collect();
        names.extend(
            entries(&file)
                .map(|(name, _)| name)
                .filter(|name| name.starts_with("testenv:"))
                .cloned(),
        );
        names.extend(tox_environment(&file, TOX).map(|_| TOX.to_owned()));
        names
    }

    /// `None` if there is no such task.
    pub fn task(
        &mut self,
        path: &str,
        name: &str,
        arguments: &[String],
        outer: &Context,
    ) -> Option<Vec<Run>> {
        let context = outer.child(directory(path), arguments);
        if has_recipes(path) {
            let mut recipes = self.recipes(path, &BTreeMap::new())?;
            return self.recipe(&mut recipes, name, &context);
        }
        if is_shell_script(path) {
            let text = self.text(path)?;
            return Some(self.script_file(&text, outer.child(&outer.directory, arguments)));
        }
        if extension(path) == "py" {
            self.text(path)?;
            let syntax = self.files.world.syntax(self.side, path)?.ok()?;
            return Some(self.nested(|reader| reader.python_script(&syntax.root, outer)));
        }
        let file = self.value(path)?;
        if name.starts_with(TOX) {
            return self.tox(&file, name, context);
        }
        let table = TASK_TABLES
            .iter()
            .filter_map(|table| file.pointer(table))
            .find(|table| table.get(name).is_some())?;
        let text = |task: &Value| {
            ["cmd", "shell"]
                .iter()
                .find_map(|key| task.get(key))
                .map_or_else(|| strings(task).join(" && "), |it| strings(it).join(" "))
        };
        let mut line = text(&table[name]);
        if extension(path) == "toml" {
            line = fill(&line, ["{", "}"], |inside| {
                inside.strip_prefix("args:").unwrap_or_default().to_owned()
            });
        }
        line.extend(arguments.iter().map(|word| format!(" {}", quoted(word))));
        let scripts = [
            text(&table[format!("pre{name}")]),
            line,
            text(&table[format!("post{name}")]),
        ];
        Some(
            scripts
                .iter()
                .filter(|script| !script.is_empty())
                .flat_map(|script| self.shell(script, &context))
                .collect(),
        )
    }

    /// `tox -e NAME` or `nox`.
    pub fn environments(&mut self, program: &str, words: &[String], context: &Context) -> Vec<Run> {
        let mut halves = words.splitn(2, |word| word == "--");
        let (options, passed) = (
            Options::new(halves.next().unwrap_or_default(), "-e"),
            halves.next().unwrap_or_default(),
        );
        let mut runs = Vec::new();
        for name in options
            .last("-e")
            .unwrap_or_default()
            .split(',')
            .filter(|_| !options.has("--notest --version"))
        {
            let files: &[&str] = if program == "nox" {
                &["noxfile.py"]
            } else {
                &["tox.ini", "setup.cfg", "pyproject.toml", "tox.toml"]
            };
            let names = [format!("{TOX}:{name}"), TOX.to_owned()];
            let mut places = files
                .iter()
                .flat_map(|file| names.iter().map(move |name| (file, name)));
            let found = places.find_map(|(file, name)| {
                self.task(&join(&context.directory, file), name, passed, context)
            });
            runs.extend(found.unwrap_or_else(|| self.not_understood(&[program.to_owned()])));
        }
        runs
    }

    fn tox(&mut self, file: &Value, name: &str, mut context: Context) -> Option<Vec<Run>> {
        let base = tox_environment(file, TOX);
        let own = tox_environment(file, name)?;
        let setting = |keys: &[&str]| {
            [Some(own), base]
                .into_iter()
                .flatten()
                .find_map(|it| keys.iter().find_map(|key| it.get(key)))
                .unwrap_or(&Value::Null)
        };
        let passed = context
            .arguments
            .iter()
            .map(|word| quoted(word))
            .collect::<Vec<_>>()
            .join(" ");
        let substitute = |text: &str| {
            fill(
                &text.replace("\\\n", " "),
                ["{", "}"],
                |inside| match inside.split_once(':').unwrap_or((inside, "")) {
                    ("posargs", default) if passed.is_empty() => default.to_owned(),
                    ("posargs", _) => passed.clone(),
                    ("toxinidir" | "tox_root", _) => ".".to_owned(),
                    ("envpython" | "env_python", _) => "python".to_owned(),
                    _ => unknown_word(),
                },
            )
        };
        let variables = strings(setting(&["setenv", "set_env"])).concat();
        context.variables.extend(
            variables
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())),
        );
        let commands = setting(&["commands"]);
        let word = |word: &String| {
            if word.contains('{') || word == "-" {
                word.clone()
            } else {
                quoted(word)
            }
        };
        let listed = items(commands).iter().map(|command| {
            strings(command)
                .iter()
                .map(word)
                .collect::<Vec<_>>()
                .join(" ")
        });
        let text = commands
            .as_str()
            .map_or_else(|| listed.collect::<Vec<_>>().join("\n"), str::to_owned);
        let mut runs = Vec::new();
        for line in substitute(&text).lines() {
            let line = line
                .split_once(": ")
                .filter(|(factors, _)| !factors.contains(' '))
                .map_or(line, |(_, command)| command)
                .trim();
            let words: Vec<_> = split(line.trim_start_matches('-'))
                .iter()
                .map(|word| word.replace(&unknown_word(), &UNKNOWN.to_string()))
                .collect();
            let mut started = self.nested(|reader| reader.command(&words, &context));
            if line.starts_with('-') || is_true(setting(&["ignore_outcome"])) {
                mute_all(&mut started, "tox ignores the command's outcome");
            }
            runs.append(&mut started);
        }
        Some(runs)
    }

    /// The commands that a noxfile, or a script that calls `pytest.main`, starts.
    fn python_script(&mut self, root: &Term, context: &Context) -> Vec<Run> {
        let dropped: Vec<_> = root
            .walk()
            .filter(|term| term.kind == Kind::Statement)
            .map(|term| term.kid(0).hash)
            .collect();
        let mut runs = Vec::new();
        for call in root.walk().filter(|term| term.kind == Kind::Call) {
            let (owner, verb) = (&*call.root().text, call.last_name());
            let mut words = match (owner, verb) {
                ("pytest", "main") => vec!["pytest".to_owned()],
                ("session" | "subprocess", "run" | "call" | "check_call") => Vec::new(),
                _ => continue,
            };
            let arguments = call
                .arguments()
                .iter()
                .filter(|argument| argument.kind != Kind::Named);
            words.extend(
                arguments
                    .flat_map(|argument| {
                        if argument.kind == Kind::List {
                            &argument.kids[..]
                        } else {
                            std::slice::from_ref(argument)
                        }
                    })
                    .map(|word| match word.kind {
                        Kind::Text => word.text.to_string(),
                        _ if word.last_name() == "executable" => "python".to_owned(),
                        _ => UNKNOWN.to_string(),
                    }),
            );
            let mut started = self.nested(|reader| reader.command(&words, context));
            let raises = owner == "session"
                || verb == "check_call"
                || keyword(call.arguments(), "check").is_some_and(|it| &*it.text == "true");
            let accepts_failure = keyword(call.arguments(), "success_codes").is_some_and(|codes| {
                codes.kind != Kind::List || codes.kids.iter().any(|code| &*code.text == "1")
            });
            if accepts_failure || (!raises && !started.is_empty() && dropped.contains(&call.hash)) {
                mute_all(&mut started, "the runner's exit status is dropped");
            }
            runs.append(&mut started);
        }
        runs
    }
}

fn tox_environment<'a>(file: &'a Value, name: &str) -> Option<&'a Value> {
    let native = file.pointer("/tool/tox").unwrap_or(file);
    file.get(name).or_else(|| match name.split_once(':') {
        Some((_, name)) => native["env"].get(name),
        None => native.get("env_run_base"),
    })
}
