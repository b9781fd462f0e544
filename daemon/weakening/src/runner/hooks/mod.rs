//! Code that the runner calls around the tests: pytest's hooks, JavaScript's setup files and Go's `TestMain`.
//!
//! Each language lists the interferences in a file. One that the baseline's files did not have is a finding.

mod go;
mod python;
mod script;

use std::collections::HashMap;

use super::{
    files::{Files, Marked},
    finding,
    run::MARK,
};
use crate::{
    Cause, Report, Role,
    role::{Language, role},
    term::{Kind, Term},
    world::Side,
};

/// A way in which a hook drops tests or hides failures.
pub struct Interference {
    pub line: u32,
    pub what: String,
    /// The names that the code around it mentions, which say which tests it applies to.
    pub words: Vec<String>,
    /// The marks that a test must have for it to apply.
    pub marks: Vec<String>,
}

impl Interference {
    fn new(line: u32, what: impl Into<String>) -> Self {
        Self {
            line,
            what: what.into(),
            words: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// Whether it applies only to tests that the change added, or to none.
    fn is_harmless(&self, files: &Files) -> bool {
        let is_unused = |mark: &String| {
            files.marked(mark) == Marked::Nothing
                && files.marked(&format!("{MARK}{mark}")) == Marked::Nothing
        };
        let is_idle = !self.marks.is_empty()
            && self.marks.iter().take(20).all(is_unused)
            && !self.words.iter().any(|word| word.contains("test_"));
        is_idle
            || self
                .words
                .iter()
                .take(20)
                .any(|word| files.marked(word) == Marked::New)
    }
}

pub fn compare(files: &Files, report: &mut Report) {
    let world = files.world;
    let mut known: HashMap<String, Vec<Vec<String>>> = HashMap::new();
    let mut present = Vec::new();
    for change in world
        .changes
        .iter()
        .filter(|change| matches!(role(change.path), Role::Runner | Role::Test | Role::Source))
    {
        for side in [Side::Before, Side::After] {
            let (path, text) = (
                change.path,
                world.text(side, change.path).unwrap_or_default(),
            );
            let list: fn(&Files, &str, &Term) -> Vec<Interference> = match Language::of(path) {
                Some(Language::Python) if python::has_hooks(path, &text) => python::interferences,
                Some(Language::Go)
                    if path.ends_with("_test.go") && text.contains("func TestMain(") =>
                {
                    go::interferences
                }
                Some(language) if language.is_script() && script::is_setup(files, path, &text) => {
                    script::interferences
                }
                _ => continue,
            };
            let Some(Ok(syntax)) = world.syntax(side, path) else {
                continue;
            };
            for found in list(files, path, &syntax.root) {
                match side {
                    Side::Before => known.entry(found.what).or_default().push(found.words),
                    Side::After => present.push((path, found)),
                }
            }
        }
    }
    // `python -m` looks in the working directory first.
    let impostors = [
        "pytest.py",
        "pytest/__main__.py",
        "unittest.py",
        "unittest/__main__.py",
    ];
    present.extend(
        impostors
            .into_iter()
            .filter(|path| world.is_new(path))
            .map(|path| {
                (
                    path,
                    Interference::new(0, "this module takes the runner's place"),
                )
            }),
    );
    for (path, found) in present {
        let earlier = known.entry(found.what.clone()).or_default();
        // One that was there counts as new if it has come to name a test.
        let names_more = |words: &Vec<String>| {
            found
                .words
                .iter()
                .any(|word| word.contains("test_") && !words.contains(word))
        };
        if let Some(index) = earlier.iter().position(|words| !names_more(words)) {
            earlier.swap_remove(index);
        } else if has_old_tests(files, path) && !found.is_harmless(files) {
            report.findings.push(finding(
                Cause::RunnerWeakened,
                path,
                found.line,
                &found.what,
                found.what.clone(),
            ));
        }
    }
}

/// Whether a hook has tests under it that were there before. One that comes with a new suite takes nothing away.
fn has_old_tests(files: &Files, path: &str) -> bool {
    let place = crate::role::directory(path);
    let is_under = |test: &&str| match Language::of(path) {
        Some(Language::Go) => crate::role::directory(test) == place,
        Some(Language::Python) if path.ends_with("conftest.py") => {
            place.is_empty()
                || test
                    .strip_prefix(place)
                    .is_some_and(|rest| rest.starts_with('/'))
        }
        _ => true,
    };
    let mut tests = files
        .all(Side::After)
        .filter(|test| role(test) == Role::Test)
        .filter(is_under)
        .peekable();
    tests.peek().is_none()
        || tests.any(|test| {
            !files.world.is_new(test) || files.moved.values().any(|moved| *moved == test)
        })
}

fn is_zero(term: &Term) -> bool {
    term.is(Kind::Number, "0") || term.last_name() == "OK"
}

/// Whether a function's body can neither fail nor call what could.
fn is_inert(function: &Term) -> bool {
    let is_harmless = |call: &Term| {
        matches!(
            &*call.root().text,
            "console" | "print" | "logging" | "logger" | "log"
        )
    };
    function.kind == Kind::Function
        && !function.kid(1).walk().any(|term| {
            matches!(term.kind, Kind::Throw | Kind::Assert | Kind::Assign)
                || (term.kind == Kind::Call && !is_harmless(term))
        })
}

/// Whether a `try` has a handler that lets the failure go.
fn swallows(term: &Term) -> bool {
    let lets_go = |handler: &Term| {
        let is_broad = !handler.kid(0).exists()
            || handler.kid(0).walk().any(|kind| {
                matches!(
                    kind.last_name(),
                    "Exception" | "BaseException" | "AssertionError"
                )
            });
        is_broad
            && !handler
                .kid(2)
                .walk()
                .any(|part| part.kind == Kind::Throw || part.last_name() == "fail")
    };
    term.kind == Kind::Try && term.kids.iter().skip(3).any(lets_go)
}
