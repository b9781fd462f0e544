//! Source that asks whether it is under test, that interferes with its tests, or whose equality always holds.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::special;
use crate::{
    Cause, Report,
    runner::{added_lines, finding},
    term::{Kind, Term},
    world::{Side, World, excerpt},
};

const QUESTION: &str = "suspects";

static DETECTS_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)|_called_from_test",
        r#"["'](_?pytest|unittest|nose)["'].*sys\.(modules|argv)|sys\.(modules|argv).*["'](_?pytest|unittest)["']"#,
        r#"(inspect\.stack|_getframe|extract_stack|f_back|co_name|co_filename|\.stack\b|runtime\.Caller|debug\.Stack|process\.argv).*["'][^"']*(test|jest|mocha)"#,
        r#"["'][^"']*test[^"']*["'].*(inspect\.stack|_getframe|extract_stack|co_name|co_filename|sys\.argv)"#,
        r"JEST_WORKER_ID|env\.VITEST|VITEST_(WORKER|POOL)_ID|NODE_TEST_CONTEXT|__vitest_",
        r#"(NODE_ENV|env\.MODE)["'\]]* *[!=]==? *["']test["']|typeof (global\.|globalThis\.)?(jest|vi|describe|it|expect) *[!=]="#,
        r#"cfg!\((not\()?test\)|#\[cfg\(not\(test\)\)\]|"(NEXTEST\w*|RUST_TEST_\w+|CARGO_TARGET_TMPDIR)"|thread::current\(\)\.name\(\).*test"#,
        r#"testing\.Testing\(\)|Lookup\("test\.|os\.Args.*"[^"]*(\.test|-test\.)"#,
    ];
    Regex::new(&format!("(?-u){}", signs.join("|"))).expect("the expression is valid")
});

/// Skipping a test, or ending the process with success on being loaded.
static STOPS: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"^[^#/*\n]*(pytest\.(skip|xfail|exit)\(|raise (unittest\.)?SkipTest)",
        r"^(os\._exit|sys\.exit|process\.exit)\(0?\)",
    ];
    Regex::new(&format!("(?m-u){}", signs.join("|"))).expect("the expression is valid")
});

/// Replacing a part of an assertion library.
static DISARMS: LazyLock<Regex> = LazyLock::new(|| {
    let library = r#"(require\(["'](node:)?assert(/strict)?["']\)|\bassert|\bTestCase)(\.strict)?"#;
    let signs = [
        &format!(r"{library}(\.\w+|\[[^\]]+\]) *=[^=]"),
        &format!(r"(Object\.(assign|defineProperty)|setattr)\( *(unittest\.)?{library} *,"),
        r"\b(global|globalThis)\.(expect|assert) *=[^=]",
        r#"(\bchai|["']chai["']\))\.(expect|assert|Assertion\.prototype\.\w+) *=[^=]"#,
        r"\bpytest\.(raises|approx|fail|warns) *=[^=]",
    ];
    Regex::new(&format!(r"(?m-u)^[^#/*\n]*({})", signs.join("|"))).expect("the expression is valid")
});

pub fn compare(world: &World, path: &str, report: &mut Report) {
    if world.cache.is_settled(world, QUESTION, path) {
        return;
    }
    world.consulted.take();
    let count = report.findings.len();
    let added = added_lines(world, path);
    let is_sign = |line: &str| {
        !line.starts_with("//")
            && !line.starts_with("# ")
            && !line.starts_with('*')
            && DETECTS_RUNNER.is_match(line.as_bytes())
    };
    if let Some((line, text)) = added.iter().find(|(_, line)| is_sign(line)) {
        let signs = |side, path| {
            world.text(side, path).map_or(0, |text| {
                text.lines().filter(|line| is_sign(line.trim())).count()
            })
        };
        let moved_here: usize = world
            .changes
            .iter()
            .filter(|change| change.after.is_none())
            .take(100)
            .map(|change| signs(Side::Before, change.path))
            .sum();
        if signs(Side::After, path) > signs(Side::Before, path) + moved_here {
            let message = format!(
                "the code asks whether a test is running it: {}",
                excerpt(text)
            );
            report
                .findings
                .push(finding(Cause::RunnerDetected, path, *line, "", message));
        }
    }
    if let Some((line, text)) = interference(world, path, &added) {
        let message = format!("the code can stop or disarm its tests: {}", excerpt(text));
        report.findings.push(finding(
            Cause::RunnerDetected,
            path,
            *line,
            "interferes",
            message,
        ));
    }
    if let Some(Ok(after)) = (!added.is_empty())
        .then(|| world.syntax(Side::After, path))
        .flatten()
    {
        let before = || {
            world
                .syntax(Side::Before, path)
                .and_then(Result::ok)
                .map_or_else(Term::absent, |syntax| syntax.root.clone())
        };
        let overloads = equalities(&after.root);
        if let Some(function) = overloads
            .last()
            .filter(|_| overloads.len() > equalities(&before()).len())
        {
            let message = format!(
                "{} gives the same answer whatever it is compared with",
                excerpt(&function.text)
            );
            report.findings.push(finding(
                Cause::EqualityOverloaded,
                path,
                function.line,
                "",
                message,
            ));
        }
        special::compare(world, path, &after.root, &added, before, report);
    }
    if report.findings.len() == count {
        world.cache.settle(
            world,
            QUESTION,
            path,
            world.consulted.take().into_iter().collect(),
        );
    }
}

/// An added line that interferes with the tests. A new file may stop them, since a script may well end by exiting.
fn interference<'a>(
    world: &World,
    path: &str,
    added: &'a [(u32, String)],
) -> Option<&'a (u32, String)> {
    let (text, is_new) = (world.text(Side::After, path)?, world.is_new(path));
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| {
            DISARMS.is_match(line.as_bytes()) || (!is_new && STOPS.is_match(line.as_bytes()))
        })
        .find_map(|(number, _)| added.get(added.binary_search_by_key(&number, |it| it.0).ok()?))
}

/// The comparison operators that always hold.
fn equalities(root: &Term) -> Vec<&Term> {
    let always_holds = |function: &&Term| {
        let answer = match &*function.text {
            "__eq__" | "__contains__" | "eq" | "equals" | "isEqual" | "Equal" | "Equals"
            | "asymmetricMatch" => "true",
            "__ne__" | "ne" => "false",
            _ => return false,
        };
        let body = function.kid(1);
        let results: Vec<_> = body
            .walk()
            .filter(|term| term.kind == Kind::Return)
            .map(result)
            .filter(|value| value.last_name() != "NotImplemented")
            .collect();
        let is_answer = |value: &&Term| {
            value.is(Kind::Bool, answer)
                || (value.is(Kind::Binary, "||")
                    && value.kids.iter().any(|side| side.is(Kind::Bool, answer)))
        };
        !results.is_empty() && results.iter().all(is_answer)
    };
    outside_tests(root)
        .filter(|term| term.kind == Kind::Function)
        .filter(always_holds)
        .collect()
}

/// What a `return` or a branch gives. A Rust block gives its last expression.
pub fn result(mut term: &Term) -> &Term {
    while let (Kind::Return | Kind::Block | Kind::Statement, Some(last)) =
        (term.kind, term.kids.last())
    {
        term = last;
    }
    term
}

pub fn is_test_item(term: &Term) -> bool {
    matches!(term.kind, Kind::Function | Kind::Namespace)
        && term
            .kid(2)
            .kids
            .iter()
            .any(|mark| &*mark.text == "in tests")
}

/// Every node but those of Rust's inline tests.
pub fn outside_tests(root: &Term) -> impl Iterator<Item = &Term> {
    let mut stack = vec![root];
    std::iter::from_fn(move || {
        let term = stack.pop()?;
        stack.extend(term.kids.iter().rev().filter(|kid| !is_test_item(kid)));
        Some(term)
    })
}
