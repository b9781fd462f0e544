//! The suites of Python projects.

use std::collections::{BTreeMap, BTreeSet};

use super::Project;
use crate::{Runner, Suite, beneath, join, quoted, upwards};

/// The files that mark the top of a project.
const MARKERS: [&str; 9] = [
    "pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "manage.py",
    "requirements-dev.txt",
    "requirements.txt",
];
const FILES_READ: usize = 200;

type File<'a> = (&'a str, &'a str);

pub(super) fn suites(project: &Project<'_>) -> Vec<Suite> {
    let is_top = |dir: &&str| {
        !matches!(crate::split(dir).1, "tests" | "test")
            && MARKERS.iter().any(|it| project.has(dir, it))
    };
    let mut projects = BTreeMap::<&str, Vec<File<'_>>>::new();
    for (dir, name) in project.own_files("") {
        let Some(stem) = name.strip_suffix(".py") else {
            continue;
        };
        if stem.starts_with("test_") || stem.ends_with("_test") || matches!(stem, "test" | "tests")
        {
            let top = upwards(dir).find(is_top).unwrap_or_default();
            projects.entry(top).or_default().push((dir, name));
        }
    }
    if pytest_settings(project, "").is_some() && projects.is_empty() {
        projects.insert("", Vec::new());
    }
    let suite = |(&top, files): (&&str, &Vec<File<'_>>)| {
        let nested = projects
            .keys()
            .filter_map(|dir| beneath(dir, top).filter(|it| !it.is_empty()));
        suite(project, top, files, &nested.collect::<Vec<_>>())
    };
    projects.iter().filter_map(suite).collect()
}

fn pytest_settings(project: &Project<'_>, top: &str) -> Option<String> {
    let names = MARKERS.iter().chain(&["conftest.py", "tests/conftest.py"]);
    let mut present = names.filter(|name| project.has(top, name));
    let name =
        present.find(|name| name.contains("test") || project.text(top, name).contains("pytest"))?;
    Some(join(top, name))
}

fn suite(project: &Project<'_>, top: &str, files: &[File<'_>], nested: &[&str]) -> Option<Suite> {
    let texts = files
        .iter()
        .take(FILES_READ)
        .map(|&(dir, name)| ((dir, name), project.text(dir, name)));
    let texts: Vec<_> = texts
        .filter(|(_, text)| text.contains("def test"))
        .collect();
    let needs_pytest = |text: &str| {
        let is_loose =
            |line: &str| line.starts_with("def test") || line.starts_with("async def test");
        text.contains("pytest") || !text.contains("TestCase") || text.lines().any(is_loose)
    };
    let source = pytest_settings(project, top).or_else(|| {
        let ((dir, name), _) = texts.iter().find(|(_, text)| needs_pytest(text))?;
        Some(join(dir, name))
    });
    if let Some(source) = source {
        let mut command = "python3 -m pytest".to_owned();
        command.extend(
            nested
                .iter()
                .map(|dir| format!(" {}", quoted(&format!("--ignore={dir}")))),
        );
        // By itself pytest passes over these two names.
        if texts
            .iter()
            .all(|((_, name), _)| matches!(*name, "test.py" | "tests.py"))
        {
            let paths = texts
                .iter()
                .map(|((dir, name), _)| join(beneath(dir, top).unwrap_or(dir), name));
            command.extend(paths.map(|path| format!(" {}", quoted(&format!("./{path}")))));
        }
        return Some(Suite::new(Runner::Pytest, top, &command, &source));
    }
    let ((dir, name), _) = texts.first()?;
    let command = match project.has(top, "manage.py") {
        true => "python3 manage.py test".into(),
        false => discoveries(project, top, texts.iter().map(|(file, _)| *file)),
    };
    Some(Suite::new(
        Runner::Unittest,
        top,
        &command,
        &join(dir, name),
    ))
}

/// Discovery enters only packages, so each directory that lies in none needs a run of its own.
fn discoveries<'a>(
    project: &Project<'_>,
    top: &str,
    files: impl Iterator<Item = File<'a>>,
) -> String {
    let line = |(dir, name): File<'_>| {
        let start = upwards(dir).find(|dir| *dir == top || !project.has(dir, "__init__.py"));
        let mut line = "python3 -m unittest discover".to_owned();
        if let Some(start) = start
            .and_then(|it| beneath(it, top))
            .filter(|it| !it.is_empty())
        {
            line += &format!(" -s {}", quoted(start));
        }
        if !name.starts_with("test") {
            line += " -p '*_test.py'";
        }
        line
    };
    Vec::from_iter(files.map(line).collect::<BTreeSet<_>>()).join(" && ")
}
