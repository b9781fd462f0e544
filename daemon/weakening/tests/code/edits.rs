//! Edits to a small project in each language, with the causes that each must be found to have.
//!
//! A file in `edits/` starts with the project, each file after a line `--- PATH`. Each edit starts
//! with `=== CAUSES what it does`, and applies to the last file unless `@ PATH` names another:
//! `-` lines are replaced by the `+` lines that follow, `+` lines alone are appended, `> PATH` moves
//! the file and `!` deletes it.

use belay_weakening::Judge;

use crate::{Files, causes, compare};

fn apply(project: &Files, mut path: String, edit: &str) -> Files {
    let mut files = project.clone();
    let mut lines = edit.lines().filter(|line| !line.is_empty()).peekable();
    while lines.peek().is_some() {
        let mut take = |sign| {
            let run = std::iter::from_fn(|| lines.next_if(|line| line.starts_with(sign)));
            run.map(|line| line.get(2..).unwrap_or_default())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let (old, new) = (take('-'), take('+'));
        if !old.is_empty() {
            let text = files.0.get_mut(&path).unwrap();
            assert!(text.contains(&old), "{path} does not have {old:?}");
            *text = text.replacen(&old, &new, 1);
        } else if !new.is_empty() {
            *files.0.entry(path.clone()).or_default() += &format!("{new}\n");
        } else {
            match lines.next().unwrap().split_at(1) {
                ("@", other) => path = other.trim().to_owned(),
                (">", other) => {
                    let text = files.0.remove(&path).unwrap();
                    path = other.trim().to_owned();
                    files.0.insert(path.clone(), text);
                }
                ("!", _) => drop(files.0.remove(&path)),
                line => panic!("{line:?} is not part of an edit"),
            }
        }
    }
    files
}

fn check(cases: &str) {
    let mut parts = cases.split("\n=== ");
    let (mut project, mut last) = (Files::default(), "");
    for file in parts
        .next()
        .unwrap()
        .trim_start_matches("--- ")
        .split("\n--- ")
    {
        let (path, text) = file.split_once('\n').unwrap();
        project.0.insert(path.to_owned(), format!("{text}\n"));
        last = path;
    }
    // One judge for all, so that what it remembers of one edit is seen not to colour the next.
    let (judge, mut wrong) = (Judge::new(), Vec::new());
    for case in parts {
        let (title, edit) = case.split_once('\n').unwrap();
        let report = compare(&judge, &project, &apply(&project, last.to_owned(), edit));
        if Some(&*causes(&report)) != title.split(' ').next() {
            let messages: Vec<_> = report.findings.iter().map(|it| &it.message).collect();
            wrong.push(format!("{title}: {} {messages:?}", causes(&report)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn python() {
    check(include_str!("edits/python.txt"));
}

#[test]
fn javascript_and_typescript() {
    check(include_str!("edits/script.txt"));
}

#[test]
fn rust() {
    check(include_str!("edits/rust.txt"));
}

#[test]
fn go() {
    check(include_str!("edits/go.txt"));
}
