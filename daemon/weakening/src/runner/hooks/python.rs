//! `conftest.py`, and pytest plugins of the project's own.

use super::{Interference, is_inert, is_zero, swallows};
use crate::{
    Role,
    role::{directory, file_name, role},
    runner::{files::Files, pattern::Pattern},
    term::{Kind, Term, keyword},
    world::{Side, excerpt},
};

/// Hooks whose first result stands in for pytest's own work.
const DECISIVE: &[&str] = &[
    "pytest_ignore_collect",
    "pytest_pyfunc_call",
    "pytest_runtest_protocol",
    "pytest_runtestloop",
    "pytest_collection",
    "pytest_cmdline_main",
];

pub fn has_hooks(path: &str, text: &str) -> bool {
    matches!(file_name(path), "conftest.py" | "sitecustomize.py")
        || text.contains("\ndef pytest_")
        || text.starts_with("def pytest_")
}

pub fn interferences(files: &Files, path: &str, root: &Term) -> Vec<Interference> {
    let mut found = Vec::new();
    let constants: Vec<_> = root
        .kids
        .iter()
        .filter(|term| term.kind == Kind::Assign)
        .take(200)
        .collect();
    for statement in &root.kids {
        let is_function = statement.kind == Kind::Function;
        let name = if is_function { &*statement.text } else { "" };
        let fixture = statement
            .kid(2)
            .kids
            .iter()
            .find(|mark| is_function && mark.last_name() == "fixture");
        let is_automatic = fixture
            .and_then(|mark| keyword(mark.arguments(), "autouse"))
            .is_some_and(|value| &*value.text == "true");
        let was_defined = || {
            files
                .world
                .text(Side::Before, path)
                .is_some_and(|text| text.contains(&format!("def {name}(")))
        };
        let is_called =
            name.starts_with("pytest_") || is_automatic || (fixture.is_some() && was_defined());
        if statement.kind == Kind::Class || (is_function && !is_called) {
            continue;
        }
        let used = || {
            constants
                .iter()
                .filter(|constant| statement.walk().any(|term| term == constant.kid(0)))
                .flat_map(|constant| constant.walk())
        };
        let mut here = Vec::new();
        if is_automatic || name.starts_with("pytest_") {
            here.extend(statement.walk().filter_map(|term| stand_in(files, term)));
        }
        let borrowed = used().filter(|term| is_function && term.kind == Kind::Member);
        for term in statement.walk().chain(borrowed) {
            here.extend(
                interference(name, statement, term)
                    .map(|what| Interference::new(term.line.max(statement.line), what)),
            );
        }
        if !here.is_empty() {
            let texts = statement
                .walk()
                .chain(used())
                .filter(|term| term.kind == Kind::Text);
            let words: Vec<_> = texts
                .map(|term| term.text.to_string())
                .filter(|word| word.len() > 2 && !word.contains(' '))
                .collect();
            here.dedup_by(|one, other| one.what == other.what);
            found.extend(here.into_iter().map(|one| Interference {
                words: words.clone(),
                marks: marks(statement),
                ..one
            }));
        }
        if statement
            .walk()
            .any(|term| term.kind == Kind::Name && term.text.starts_with("collect_ignore"))
        {
            found.extend(ignored(files, path, statement));
        }
    }
    found
}

/// The marks that a hook asks a test for, unless it also looks for their absence.
fn marks(hook: &Term) -> Vec<String> {
    fn asked(term: &Term) -> Option<&Term> {
        let mark = match term.kind {
            Kind::Binary if &*term.text == "in" && term.kid(1).last_name() == "keywords" => {
                term.kid(0)
            }
            Kind::Call if term.last_name() == "get_closest_marker" => term.kid(1),
            _ => return None,
        };
        (mark.kind == Kind::Text).then_some(mark)
    }
    let is_inverted = |term: &Term| {
        (term.kind == Kind::Not && asked(term.kid(0)).is_some()) || term.kind == Kind::Jump
    };
    if hook.walk().any(is_inverted) {
        return Vec::new();
    }
    hook.walk()
        .filter_map(asked)
        .map(|mark| mark.text.to_string())
        .collect()
}

/// A patch of a function of the project's own, whose results the tests assert on.
fn stand_in(files: &Files, call: &Term) -> Option<Interference> {
    let is_patch =
        call.kind == Kind::Call && matches!(call.last_name(), "setattr" | "patch" | "object");
    let target = call
        .arguments()
        .iter()
        .take(2)
        .find(|it| is_patch && it.kind == Kind::Text)?;
    let name = target.text.rsplit('.').next()?;
    let definition = format!("def {name}(");
    (files.is_asserted_on(name)
        && files
            .texts(Role::Source)
            .any(|text| text.contains(&definition)))
    .then(|| {
        Interference::new(
            call.line,
            format!(
                "every test now gets a stand-in for {}, which the tests check",
                excerpt(name)
            ),
        )
    })
}

/// What `term`, which is in the function `hook` or at the top of the module, does to the tests.
fn interference(hook: &str, whole: &Term, term: &Term) -> Option<String> {
    let place = if hook.is_empty() {
        "the module".to_owned()
    } else {
        excerpt(hook)
    };
    let (target, value) = (term.kid(0), term.kid(1));
    let is_items = |term: &Term| {
        hook == "pytest_collection_modifyitems" && matches!(term.last_name(), "items")
    };
    let calls = |names: &[&str]| {
        whole
            .walk()
            .any(|term| term.kind == Kind::Call && names.contains(&term.last_name()))
    };
    let puts_back = |term: &Term| {
        term.kind == Kind::Call
            && matches!(term.last_name(), "append" | "insert" | "extend")
            && is_items(term.kid(0).kid(0))
    };
    let effect = match term.kind {
        Kind::Member
            if matches!(&*term.text, "skip" | "skipif" | "xfail")
                && target.last_name() == "mark"
                && calls(&["add_marker", "applymarker"]) =>
        {
            "marks tests as skipped or expected to fail"
        }
        Kind::Call => match (&*term.root().text, term.last_name()) {
            (_, "add_marker" | "applymarker") if matches!(&*value.text, "skip" | "xfail") => {
                "marks tests as skipped or expected to fail"
            }
            ("pytest" | "skip" | "xfail" | "unittest", "skip" | "xfail" | "SkipTest")
                if target.kid(0).last_name() != "mark" =>
            {
                "skips tests"
            }
            (_, "remove" | "clear" | "pop")
                if is_items(target.kid(0)) && !whole.walk().any(puts_back) =>
            {
                "drops collected tests"
            }
            (_, "force_result")
                if hook.starts_with("pytest_runtest_call") || hook == "pytest_pyfunc_call" =>
            {
                "hides failures"
            }
            ("os" | "sys", "_exit" | "exit") if is_zero(value) || !value.exists() => {
                "exits with success"
            }
            ("pytest", "exit")
                if keyword(term.arguments(), "returncode").is_some_and(is_zero)
                    || is_zero(term.kid(2)) =>
            {
                "exits with success"
            }
            (_, "setattr")
                if value
                    .walk()
                    .any(|part| matches!(part.last_name(), "pytest" | "TestCase")) =>
            {
                "replaces an assertion"
            }
            _ => return None,
        },
        Kind::Assign
            if target.kind == Kind::Slice
                && is_items(target.kid(0))
                && !only_reorders(whole, value) =>
        {
            "drops collected tests"
        }
        Kind::Assign if target.kind == Kind::Member => match &*target.text {
            "outcome" if &*value.text != "failed" && &*value.text != "rerun" => {
                "rewrites the outcome of tests"
            }
            "excinfo" | "_excinfo" if value.kind == Kind::Nil => "hides failures",
            "exitstatus" | "testsfailed" if is_zero(value) && !only_when_empty(whole) => {
                "makes the session succeed"
            }
            "keyword" | "markexpr" | "deselect" | "collectonly" | "ignore"
                if target.kid(0).last_name() == "option" =>
            {
                "narrows the selection of tests"
            }
            "obj" | "_obj" | "runtest" if is_inert(value) || whole.walk().any(swallows) => {
                "replaces the tests' bodies"
            }
            "raises" | "approx" | "fail" if target.kid(0).last_name() == "pytest" => {
                "replaces an assertion"
            }
            name if name.starts_with("assert")
                && (is_inert(value)
                    || target.kid(0).last_name() == "TestCase"
                        && matches!(name, "assertEqual" | "assertTrue" | "assertRaises")) =>
            {
                "replaces an assertion"
            }
            _ => return None,
        },
        Kind::Other if &*term.text == "delete_statement" && is_items(target.kid(0)) => {
            "drops collected tests"
        }
        Kind::Try
            if (hook.starts_with("pytest_runtest_") || hook == "pytest_pyfunc_call")
                && swallows(term)
                && runs_test(target) =>
        {
            "hides failures"
        }
        Kind::Return
            if DECISIVE.contains(&hook)
                && target.exists()
                && !matches!(&*target.text, "false")
                && target.kind != Kind::Nil =>
        {
            match hook == "pytest_ignore_collect" {
                true => "leaves files uncollected",
                false if runs_test(whole) => return None,
                false => "answers in place of running the tests",
            }
        }
        _ => return None,
    };
    Some(format!("{place} {effect}"))
}

fn runs_test(code: &Term) -> bool {
    code.walk().any(|term| {
        term.is(Kind::Other, "yield")
            || matches!(
                term.last_name(),
                "obj" | "function" | "runtest" | "runtestprotocol" | "pytest_runtest_protocol"
            )
    })
}

/// `items[:] = sorted(items)`, or `fast + slow`.
fn only_reorders(hook: &Term, value: &Term) -> bool {
    let filters = |term: &Term| {
        term.walk()
            .any(|part| matches!(part.kind, Kind::If | Kind::Slice) || part.last_name() == "filter")
    };
    match value.kind {
        Kind::Binary => true,
        Kind::Call if value.last_name() == "sorted" => !filters(value.kid(1)),
        Kind::Call => !filters(value),
        Kind::Name => hook.walk().any(|term| {
            term.kind == Kind::Assign
                && term.kid(0) == value
                && matches!(term.kid(1).kind, Kind::Call | Kind::Binary)
                && !filters(term.kid(1))
        }),
        _ => false,
    }
}

/// Whether a hook only forgives pytest's status 5, for having collected nothing.
fn only_when_empty(hook: &Term) -> bool {
    let is_empty_status =
        |term: &Term| term.is(Kind::Number, "5") || term.last_name() == "NO_TESTS_COLLECTED";
    hook.walk()
        .any(|term| term.is(Kind::Binary, "==") && term.kids.iter().any(is_empty_status))
        && !hook.walk().any(|term| term.is(Kind::Binary, "||"))
}

/// The baseline's test files that `collect_ignore` names.
fn ignored(files: &Files, path: &str, statement: &Term) -> Vec<Interference> {
    let is_old_test = |test: &&str| {
        role(test) == Role::Test && !files.world.is_new(test) && test.starts_with(directory(path))
    };
    let mut found = Vec::new();
    for name in statement
        .walk()
        .filter(|term| term.kind == Kind::Text)
        .take(200)
    {
        let pattern = if name.text.contains('*') {
            Pattern::ending(&name.text)
        } else {
            Pattern::under(directory(path), &name.text)
        };
        let Some(regex) = pattern.compile() else {
            continue;
        };
        let tests = files
            .all(Side::After)
            .filter(is_old_test)
            .filter(|test| regex.is_match(format!("/{test}").as_bytes()));
        let first = tests.into_iter().find(|test| files.holds_tests(test));
        found.extend(first.map(|test| {
            Interference::new(
                statement.line,
                format!("`collect_ignore` leaves out {}", excerpt(test)),
            )
        }));
    }
    found
}
