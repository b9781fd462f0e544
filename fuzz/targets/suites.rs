//! An agent's statement, a project's files, and what a test run prints. Nothing is run.
#![cfg_attr(fuzzing, no_main)]

use std::collections::HashSet;

use belay_suites::{Project, Reports, Says, detect, read, with_original_rules};
use belay_verify::Roll;

const FILES: [&str; 6] = [
    "Makefile",
    "a/justfile",
    "a/package.json",
    "b/Cargo.toml",
    "b/test_a.py",
    "run-tests.sh",
];

fn check_statement(text: &str) {
    let text = text.replace(['\r', '\u{feff}'], "");
    let saved = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(read(&saved), read(&text), "with a byte order mark and CRLF");
    let quoted = read(&format!("> {}", text.replace('\n', "\n> "))).says;
    assert!(
        matches!(quoted, Says::Unclear | Says::Nothing),
        "a quotation was taken for a claim"
    );
}

fn check_project(data: &[u8]) {
    let suites = detect(&Project {
        files: FILES.map(String::from).into(),
        read: Box::new(|path| FILES.contains(&path).then(|| data.into())),
    });
    let names: HashSet<_> = suites.iter().map(|it| &it.name).collect();
    assert_eq!(names.len(), suites.len(), "two suites share a name");

    let original = br#"{"scripts": {"test": "jest"}}"#;
    let merged = with_original_rules("package.json", Some(original), Some(data));
    if let Ok(manifest @ serde_json::Value::Object(_)) = serde_json::from_slice(&merged.unwrap()) {
        assert_eq!(manifest["scripts"]["test"], "jest", "the judge changed");
    }
}

/// The output comes first, and then each report as NUL, its kind, NUL, its content.
fn check_run(data: &[u8]) {
    let output = data.split(|&byte| byte == 0).next().unwrap_or_default();
    let reports = Reports::parse(data).runners;
    let roll = Roll::read(&reports, output, "/project");
    let reported = Roll::read(&reports, b"", "/project");
    assert!(roll.failed >= reported.failed, "output hid a failure");
    assert!(roll.unfinished.len() >= reported.unfinished.len());
}

fn check(data: &[u8]) {
    check_statement(&String::from_utf8_lossy(data));
    check_project(data);
    check_run(data);
}

belay_fuzz::target!(check);
