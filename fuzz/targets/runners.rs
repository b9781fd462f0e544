//! A test runner's configuration or script. The first line's first byte chooses which.
#![cfg_attr(fuzzing, no_main)]

use belay_weakening::{Change, Judge, Level, Tree};

const PATHS: &[&str] = &[
    "test.sh",
    "Makefile",
    "justfile",
    "tox.ini",
    "pyproject.toml",
    "package.json",
    "jest.config.js",
    "vitest.config.ts",
    "Cargo.toml",
    ".github/workflows/ci.yml",
];

struct Empty;

impl Tree for Empty {
    fn read(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn list(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}

fn check(data: &[u8]) {
    let (choice, text) = belay_fuzz::first_line(data);
    let path =
        PATHS[usize::from(choice.first().map_or(0, |byte| byte.wrapping_sub(b'0'))) % PATHS.len()];
    let marked = ["\u{feff}".as_bytes(), text].concat();
    let change = Change {
        path,
        before: Some(text),
        after: Some(&marked),
    };
    let report = Judge::new().compare(&[change], &Empty);
    // The mark moves a zero byte out of the part of a file that is searched for one.
    assert!(
        report.level() != Some(Level::Fail) || text.contains(&0),
        "{report:?}"
    );
}

belay_fuzz::target!(check);
