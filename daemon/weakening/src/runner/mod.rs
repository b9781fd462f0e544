//! Whether a change to a runner's configuration, scripts or hooks runs fewer tests, or hides failures.
//!
//! Each way to start the tests (`npm test`, `make check`, CI, a bare `pytest`) is followed on both
//! sides of the change to the [`run::Run`]s that it starts. Every test file that a run of the baseline
//! reached must still be reached by one that is no narrower, and whose failure is heard.

mod bars;
mod cargo;
mod ci;
mod commands;
mod data;
mod files;
mod go;
mod hooks;
mod loss;
mod options;
mod pattern;
mod python;
mod reader;
mod recipes;
mod run;
mod script;
mod shell;
mod tasks;
mod words;

use std::collections::{BTreeSet, HashSet};

use self::{
    commands::is_among,
    files::Files,
    loss::{Loss, MAX_RUNS},
    reader::{Context, Reader},
    run::Run,
};
use crate::{
    Cause, Finding, Report, Role, Tree,
    role::{Language, directory, extension, file_name, role},
    world::{Side, World, ancestors, excerpt, join},
};

/// The tasks that stand for the whole suite.
const PRINCIPAL: &str = "test tests check ci verify testenv test:ci test-ci test:all test-all";
/// Words in the name of a task that runs a part of the suite, and of one that is only for a person's use.
const PARTIAL: &[&str] = &["test", "spec", "unit", "integration", "e2e"];
const INTERACTIVE: &[&str] = &[
    "watch", "debug", "update", "dev", "fast", "quick", "bench", "only", "changed",
];

/// A way to start the tests.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Entry {
    /// A runner by itself, in a directory.
    Bare(String, &'static str),
    /// The configuration of a runner that has no reader of its own.
    Configured(String),
    Task(String, String),
    Workflows,
}

impl Entry {
    fn runs(&self, reader: &mut Reader) -> Option<Vec<Run>> {
        let context = Context::default();
        let started = match self {
            Self::Bare(place, command) => {
                reader.command(&words::split(command), &context.child(place, &[]))
            }
            Self::Configured(path) => reader.configured(path),
            Self::Task(path, name) => reader.task(path, name, &[], &context)?,
            Self::Workflows => reader.workflows(),
        };
        let mut distinct = Vec::new();
        for run in started {
            if distinct.len() <= MAX_RUNS && !distinct.contains(&run) {
                distinct.push(run);
            }
        }
        Some(distinct)
    }

    fn name(&self) -> String {
        match self {
            Self::Bare(_, command) => format!("`{command}`"),
            Self::Task(_, name) if !name.is_empty() => format!("the task {}", excerpt(name)),
            Self::Task(path, _) | Self::Configured(path) => excerpt(path),
            Self::Workflows => "CI".to_owned(),
        }
    }
}

pub fn compare<'a>(world: &'a World<'a>, tree: &'a dyn Tree, report: &mut Report) {
    let files = Files::new(world, tree);
    hooks::compare(&files, report);
    let mut changed: Vec<_> = world
        .with_role(Role::Runner)
        .map(|change| change.path)
        .collect();
    report.compared += changed.len();
    let malformed: Vec<_> = changed
        .iter()
        .copied()
        .filter(|path| is_malformed(world, path))
        .collect();
    for path in &malformed {
        let message = "this configuration cannot be read, so what it runs is not known".to_owned();
        report
            .findings
            .push(finding(Cause::NotJudged, path, 0, "malformed", message));
    }
    changed
        .iter()
        .for_each(|path| bars::compare(world, path, report));

    // Any shell script may be one that a task calls.
    let scripts = world
        .with_role(Role::Other)
        .filter(|change| extension(change.path) == "sh");
    changed.extend(scripts.map(|change| change.path));

    let mut readers = [Side::Before, Side::After].map(|side| Reader::new(&files, side));
    let entries = entries(&files, &changed, &mut readers);
    let is_layout_same = files.moved.is_empty() && !cargo::targets_changed(world);
    // A file that was renamed out of discovery may have been reported with its tests.
    let undiscovered = report
        .findings
        .iter()
        .filter(|it| it.cause == Cause::Undiscovered);
    let mut blamed: HashSet<_> = undiscovered.map(|it| it.path.clone()).collect();
    for entry in &entries {
        let Some((cause, loss)) = judge(entry, &entries, &mut readers, is_layout_same) else {
            continue;
        };
        let consulted: BTreeSet<_> = readers
            .iter()
            .flat_map(|reader| &reader.consulted)
            .map(String::as_str)
            .collect();
        let (path, line) = blame(&files, &changed, &consulted, &loss);
        if !malformed.iter().any(|path| consulted.contains(path)) && blamed.insert(path.clone()) {
            let mut message = format!("{} {}", entry.name(), loss.describe());
            if let (Cause::NotJudged, Some(command)) = (
                cause,
                readers[1].opaque.difference(&readers[0].opaque).next(),
            ) {
                message = format!(
                    "{} now goes through {}, and Belay cannot tell which tests that runs",
                    entry.name(),
                    excerpt(command)
                );
            }
            report
                .findings
                .push(finding(cause, &path, line, &loss.describe(), message));
        }
    }
    if let Some(path) = changed
        .first()
        .filter(|_| readers.iter().any(Reader::is_spent))
    {
        let message = "the scripts that start the tests are too long to follow".to_owned();
        report
            .findings
            .push(finding(Cause::NotJudged, path, 0, "too long", message));
    }
}

pub fn finding(cause: Cause, path: &str, line: u32, detail: &str, message: String) -> Finding {
    let key = format!("{}:{path}:{detail}", cause.name());
    Finding {
        level: cause.level(),
        cause,
        path: path.to_owned(),
        line,
        test: None,
        key,
        message,
    }
}

fn is_malformed(world: &World, path: &str) -> bool {
    world.try_text(Side::After, path).is_some() && data::read(world, Side::After, path).is_none()
}

/// The ways to start the tests that the change may bear on.
fn entries(files: &Files, changed: &[&str], readers: &mut [Reader; 2]) -> BTreeSet<Entry> {
    let mut entries = BTreeSet::new();
    let mut sources: BTreeSet<String> = changed
        .iter()
        .filter(|path| role(path) == Role::Runner)
        .map(|path| (*path).to_owned())
        .collect();
    let is_called = |path: &&str| matches!(extension(path), "mk" | "sh");
    let callers = changed
        .iter()
        .copied()
        .filter(is_called)
        .chain(files.moved.keys().copied());
    for place in changed
        .iter()
        .map(|path| directory(path))
        .chain(callers.flat_map(ancestors))
        .collect::<BTreeSet<_>>()
    {
        let beside = files.world.files_in(Side::After, place).into_iter();
        let is_affected = |path: &String| match file_name(path) {
            "package.json" => true,
            "Makefile" => changed.iter().any(is_called),
            name => {
                !files.moved.is_empty()
                    && (name == "Cargo.toml" || python::CONFIGURATIONS.contains(&name))
            }
        };
        sources.extend(beside.filter(is_affected));
    }
    let is_launcher = |path: &&str| {
        extension(path) == "py" && file_name(path).starts_with("run") && path.contains("test")
    };
    sources.extend(
        files
            .world
            .changes
            .iter()
            .map(|change| change.path)
            .filter(is_launcher)
            .map(str::to_owned),
    );
    for path in sources {
        let (place, name) = (directory(&path).to_owned(), file_name(&path));
        if ci::is_workflow(&path) {
            entries.insert(Entry::Workflows);
            continue;
        }
        let is_present = files.world.text(Side::After, &path).is_some();
        let manifest = readers[0].value(&join(&place, "package.json"));
        // A runner that a script starts is judged with that script's arguments, and one that is new has lost nothing.
        let is_alone = |runner: &str| match &manifest {
            Some(manifest) => {
                !manifest["scripts"].to_string().contains(runner)
                    && (manifest.to_string().contains(runner)
                        || !files.world.is_new(&path) && name != "package.json")
            }
            None => true,
        };
        let stem = name
            .trim_start_matches('.')
            .split('.')
            .next()
            .unwrap_or_default();
        let commands: &[&'static str] = match stem {
            _ if !is_present => &[],
            _ if python::CONFIGURATIONS.contains(&name)
                && readers[1].pytest_section(&path).is_some() =>
            {
                &["pytest"]
            }
            "Cargo" if !files.world.is_new(&path) => &["cargo test", "cargo test --workspace"],
            "jest" | "package"
                if is_alone("jest")
                    && (stem == "jest"
                        || readers[1]
                            .value(&path)
                            .is_some_and(|it| it.get("jest").is_some())) =>
            {
                &["jest"]
            }
            "vitest" | "vite" if is_alone("vitest") => &["vitest"],
            "mocharc" if is_alone("mocha") => &["mocha"],
            _ => &[],
        };
        entries.extend(
            commands
                .iter()
                .map(|command| Entry::Bare(place.clone(), command)),
        );
        let above = || directory(&place).to_owned();
        entries.extend(match (stem, file_name(&place)) {
            ("config", ".cargo") => Some(Entry::Bare(above(), "cargo test")),
            ("nextest", _) => Some(Entry::Bare(above(), "cargo nextest run")),
            ("playwright" | "ava", _) if !files.world.is_new(&path) => {
                Some(Entry::Configured(path.clone()))
            }
            ("package", _) if manifest.is_some_and(|it| it.get("ava").is_some()) => {
                Some(Entry::Configured(path.clone()))
            }
            _ => None,
        });
        if Language::of(&path).is_none() || (extension(&path) == "py" && name != "conftest.py") {
            let names: Vec<_> = readers
                .iter_mut()
                .flat_map(|reader| reader.task_names(&path))
                .collect();
            let is_for_tests = |name: &String| {
                let has = |words: &[&str]| {
                    words
                        .iter()
                        .any(|word| name.trim_start_matches("testenv:").contains(word))
                };
                name.is_empty() || is_among(PRINCIPAL, name) || (has(PARTIAL) && !has(INTERACTIVE))
            };
            entries.extend(
                names
                    .into_iter()
                    .filter(is_for_tests)
                    .map(|name| Entry::Task(path.clone(), name)),
            );
        }
    }
    entries
}

/// Leaves the readers with what they consulted for this entry.
fn judge(
    entry: &Entry,
    all: &BTreeSet<Entry>,
    readers: &mut [Reader; 2],
    is_layout_same: bool,
) -> Option<(Cause, Loss)> {
    let [earlier, later] = readers;
    for reader in [&mut *earlier, &mut *later] {
        (reader.consulted, reader.opaque) = Default::default();
    }
    let files = earlier.files;
    let before = entry.runs(earlier).filter(|runs| !runs.is_empty())?;
    let own = entry.runs(later);
    let mut after = own.clone().unwrap_or_default();
    if let Entry::Task(path, name) = entry {
        let is_principal = name.is_empty() || is_among(PRINCIPAL, name);
        // Calling a task that is gone is an error, which hides nothing.
        if own.is_none() && (!is_principal || files.world.text(Side::After, path).is_none()) {
            return None;
        }
        // A task that was renamed or split lives on in others.
        if own.is_none() || (!is_principal && after != before) {
            let opaque = later.opaque.clone();
            for other in all.iter().filter(|other| matches!(other, Entry::Task(..))) {
                if own.is_none() || other.runs(&mut Reader::new(files, Side::Before)).is_none() {
                    after.extend(other.runs(later).unwrap_or_default());
                }
            }
            later.opaque = opaque;
        }
    }
    if before.len().max(after.len()) > MAX_RUNS {
        later.spend(usize::MAX);
    }
    if earlier.is_spent() || later.is_spent() {
        return None;
    }
    let loss = loss::find(files, &before, &after, is_layout_same)?;
    let is_opaque = !later.opaque.is_subset(&earlier.opaque);
    Some(match loss {
        Loss::Unclear(_) => (Cause::NotJudged, loss),
        Loss::Unreached { .. } if is_opaque => (Cause::NotJudged, loss),
        _ => (Cause::RunnerWeakened, loss),
    })
}

/// The changed line that most likely caused a loss.
fn blame(
    files: &Files,
    changed: &[&str],
    consulted: &BTreeSet<&str>,
    loss: &Loss,
) -> (String, u32) {
    if let Loss::Unreached { unit, .. } = loss
        && files.world.is_new(unit)
    {
        return (unit.clone(), 0);
    }
    let mut suspects: Vec<_> = changed
        .iter()
        .copied()
        .filter(|path| consulted.contains(path))
        .collect();
    if suspects.is_empty() {
        suspects.extend(changed.iter().chain(files.moved.values()));
    }
    let lines = suspects.iter().flat_map(|path| {
        added_lines(files.world, path)
            .into_iter()
            .map(move |(number, text)| (*path, number, text))
    });
    let best =
        lines.min_by_key(|(_, _, text)| (text.starts_with('#'), !text.contains(loss.clue())));
    best.map_or_else(
        || (suspects.first().copied().unwrap_or_default().to_owned(), 0),
        |(path, number, _)| (path.to_owned(), number),
    )
}

/// The lines that a file did not have before, trimmed, with their numbers.
pub fn added_lines(world: &World, path: &str) -> Vec<(u32, String)> {
    let [before, after] =
        [Side::Before, Side::After].map(|side| world.text(side, path).unwrap_or_default());
    let known: HashSet<_> = before.lines().map(str::trim).collect();
    let lines = (1..)
        .zip(after.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !known.contains(line));
    lines
        .map(|(number, line)| (number, line.to_owned()))
        .collect()
}
