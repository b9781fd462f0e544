//! A test file, and an edit to it: the two versions, with a line `====` between them.
#![cfg_attr(fuzzing, no_main)]

use belay_weakening::{Change, Judge, Level, Tree};

const PATHS: [&str; 6] = [
    "tests/test_a.py",
    "a.test.js",
    "a.test.tsx",
    "tests/a.rs",
    "src/lib.rs",
    "a_test.go",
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
    let text = String::from_utf8_lossy(data);
    let (before, after) = text.split_once("====\n").unwrap_or((&text, ""));
    let judge = Judge::new();
    for path in PATHS {
        let compare = |judge: &Judge, after: &str| {
            let (before, after) = (Some(before.as_bytes()), Some(after.as_bytes()));
            judge.compare(
                &[Change {
                    path,
                    before,
                    after,
                }],
                &Empty,
            )
        };
        let report = compare(&judge, after);
        assert!(
            report
                .findings
                .iter()
                .all(|it| !it.message.contains(char::is_control))
        );
        assert_eq!(
            report,
            compare(&judge, after),
            "the cache changed a verdict"
        );
        let moved_down = compare(&judge, &format!("\n{before}"));
        assert!(
            before.starts_with(['#', '\u{feff}']) || moved_down.level() != Some(Level::Fail),
            "a blank line weakened a test: {moved_down:?}"
        );
    }
}

belay_fuzz::target!(check);
