//! The setup files, reporters and configuration of JavaScript's runners.

use super::{Interference, is_inert, is_zero, swallows};
use crate::{
    Role,
    role::{file_name, is_named_as_test, role},
    runner::{commands::is_among, files::Files},
    term::{Kind, Term},
    world::{Side, ancestors, excerpt},
};

const MATCHERS: &str = "toBe toEqual toStrictEqual toThrow toThrowError toMatch toMatchObject toContain toContainEqual toBeCloseTo toBeTruthy \
    toBeFalsy toBeNull toBeDefined toHaveLength toHaveProperty toHaveBeenCalled toHaveBeenCalledWith toHaveBeenCalledTimes toMatchSnapshot";
const ASSERTIONS: &str = "ok equal strictEqual deepEqual deepStrictEqual notEqual notStrictEqual throws rejects match fail assert";

/// Whether the runner loads this file around the tests.
pub fn is_setup(files: &Files, path: &str, text: &str) -> bool {
    let name = file_name(path);
    if text.is_empty() || role(path) == Role::Runner {
        return !text.is_empty();
    }
    let lower = name.to_lowercase();
    let has = |words: &str| words.split(' ').any(|word| lower.contains(word));
    if has("setup teardown") && (has("jest vitest mocha test") || role(path) == Role::Test) {
        return !name.contains(".test.") && !name.contains(".spec.");
    }
    let may_be_hook = (role(path) == Role::Test && !is_named_as_test(name))
        || has("setup teardown hook report processor environment");
    let is_named_in = |configuration: &String| {
        let text = (role(configuration) == Role::Runner)
            .then(|| files.world.text(Side::After, configuration))
            .flatten();
        text.is_some_and(|text| {
            text.contains(name)
                || text.contains(path.rsplit_once('.').map_or(path, |(stem, _)| stem))
        })
    };
    may_be_hook
        && !files.holds_tests(path)
        && ancestors(path).any(|place| {
            files
                .world
                .files_in(Side::After, place)
                .iter()
                .any(is_named_in)
        })
}

pub fn interferences(files: &Files, _: &str, root: &Term) -> Vec<Interference> {
    let is_exit = |term: &Term| {
        term.kind == Kind::Call
            && &*term.root().text == "process"
            && matches!(term.last_name(), "exit" | "reallyExit")
    };
    let reports_failure = root
        .walk()
        .any(|term| is_exit(term) && term.kid(1).exists() && !is_zero(term.kid(1)));
    let mut found = Vec::new();
    for term in root.walk() {
        let (target, value) = (term.kid(0), term.kid(1));
        let what = match term.kind {
            Kind::Call if is_exit(term) && is_zero(value) && !reports_failure => {
                "the setup exits with success".to_owned()
            }
            Kind::Call => match (&*term.root().text, term.last_name()) {
                ("process", "on")
                    if matches!(&*value.text, "uncaughtException" | "unhandledRejection")
                        && is_inert(term.kid(2)) =>
                {
                    "the setup ignores uncaught errors".to_owned()
                }
                ("expect", "extend") => match value.kids.iter().find(|pair| {
                    is_among(MATCHERS, &pair.kid(0).text)
                        && !pair.kid(1).walk().any(|part| part.is(Kind::Bool, "false"))
                }) {
                    Some(pair) => format!(
                        "the setup replaces the matcher {}",
                        excerpt(&pair.kid(0).text)
                    ),
                    None => continue,
                },
                ("jest" | "vi", "mock") if value.text.starts_with('.') => {
                    let pairs = term.kid(2).walk().filter(|part| part.kind == Kind::Pair);
                    match pairs
                        .take(20)
                        .find(|pair| files.is_asserted_on(&pair.kid(0).text))
                    {
                        Some(pair) => format!(
                            "every test now gets a stand-in for {}, which the tests check",
                            excerpt(&pair.kid(0).text)
                        ),
                        None => continue,
                    }
                }
                ("expect", "addEqualityTesters") if value.kids.iter().any(always_true) => {
                    "the setup makes all values equal".to_owned()
                }
                (_, "skip")
                    if target.kind == Kind::Member
                        && is_among("this ctx context t", target.kid(0).last_name()) =>
                {
                    "a hook skips tests".to_owned()
                }
                _ => continue,
            },
            Kind::Assign if target.kind == Kind::Member => {
                match (target.kid(0).last_name(), &*target.text) {
                    ("process", "exitCode") if is_zero(value) => {
                        "the setup exits with success".to_owned()
                    }
                    ("process", "exit" | "reallyExit") if value.kind == Kind::Function => {
                        "the setup replaces `process.exit`".to_owned()
                    }
                    (
                        "global" | "globalThis" | "window",
                        name @ ("expect" | "it" | "test" | "describe"),
                    ) if disarms(name, value, root) => format!("the setup replaces `{name}`"),
                    (owner, name)
                        if is_among("assert strict prototype", owner)
                            && is_among(ASSERTIONS, name)
                            && (is_inert(value) || value.walk().any(swallows)) =>
                    {
                        format!("the setup replaces `{name}`")
                    }
                    (_, "state" | "status")
                        if value.kind == Kind::Text && value.text.starts_with("pass") =>
                    {
                        "a hook rewrites the outcome of tests".to_owned()
                    }
                    (_, "success") if &*value.text == "true" => {
                        "a hook rewrites the outcome of tests".to_owned()
                    }
                    (_, "numFailedTests" | "numFailedTestSuites" | "failures")
                        if is_zero(value) =>
                    {
                        "a hook rewrites the outcome of tests".to_owned()
                    }
                    ("test" | "result", "errors") if value.kids.is_empty() => {
                        "a hook rewrites the outcome of tests".to_owned()
                    }
                    _ => continue,
                }
            }
            _ => continue,
        };
        found.push(Interference::new(term.line, what));
    }
    found
}

fn always_true(function: &Term) -> bool {
    function.kind == Kind::Function
        && function
            .walk()
            .filter(|term| term.kind == Kind::Return)
            .all(|term| term.kid(0).is(Kind::Bool, "true"))
}

/// Whether what is put in a global's place can let a failure go. `global.expect = chai.expect` cannot.
fn disarms(name: &str, value: &Term, root: &Term) -> bool {
    let is_stand_in = |term: &Term| {
        matches!(term.last_name(), "skip" | "todo" | "failing" | "Proxy") || swallows(term)
    };
    let is_local = value.kind == Kind::Name
        && root.walk().any(|term| {
            (term.kind == Kind::Function && term.text == value.text)
                || (term.kind == Kind::Let
                    && term.kid(0) == value
                    && term.kid(1).kind == Kind::Function)
        });
    is_inert(value)
        || value.walk().any(is_stand_in)
        || (name == "expect" && value.kind == Kind::Function)
        || ((is_local || value.kind == Kind::Call) && root.walk().any(is_stand_in))
}
