use belay_suites::{Project, Suite, detect, with_original_rules};

const PYTEST: &str = "def test_a():\n    assert True\n";
const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n";
const CRATE: &str = "[package]\nname = \"a\"\n";
const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;

fn suites(files: &[(&str, &str)]) -> Vec<Suite> {
    let as_saved = |save: fn(&str) -> String| {
        detect(&Project {
            files: files.iter().map(|it| it.0.into()).collect(),
            read: Box::new(move |path| Some(save(files.iter().find(|it| it.0 == path)?.1).into())),
        })
    };
    let found = as_saved(str::to_owned);
    assert_eq!(
        as_saved(|it| format!("\u{feff}{}", it.replace('\n', "\r\n"))),
        found
    );
    found
}

#[track_caller]
fn finds(files: &[(&str, &str)], expected: &[&str]) {
    let found = suites(files)
        .into_iter()
        .map(|it| format!("{} = {}", it.name, it.command));
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn each_runner_is_found_wherever_its_project_is() {
    finds(
        &[
            ("api/pyproject.toml", ""),
            ("api/tests/test_a.py", PYTEST),
            ("cli/go.mod", ""),
            ("core/Cargo.toml", "[workspace]\nexclude = [\"apart\"]\n"),
            ("core/apart/Cargo.toml", CRATE),
            ("core/member/Cargo.toml", CRATE),
            ("core/tests/fixtures/Cargo.toml", "[workspace]\n"),
            ("web/package.json", JEST),
            ("web/pnpm-lock.yaml", ""),
            ("web/vendor/x/package.json", JEST),
        ],
        &[
            "npm:web = pnpm test",
            "cargo:core = cargo test --workspace",
            "go:cli = go test ./...",
            "pytest:api = python3 -m pytest",
            "cargo:core/apart = cargo test --workspace",
        ],
    );
}

#[test]
fn python_needs_pytest_only_if_its_tests_do() {
    finds(
        &[("test_a.py", UNITTEST)],
        &["unittest = python3 -m unittest discover"],
    );
    finds(
        &[("tests/test_a.py", UNITTEST)],
        &["unittest = python3 -m unittest discover -s tests"],
    );
    finds(
        &[("test_a.py", UNITTEST), ("pytest.ini", "")],
        &["pytest = python3 -m pytest"],
    );
    finds(&[("test_data.py", "ROWS = []\n")], &[]);
    finds(
        &[
            ("test_a.py", PYTEST),
            ("b c/setup.py", ""),
            ("b c/test_b.py", PYTEST),
        ],
        &[
            "pytest = python3 -m pytest '--ignore=b c'",
            "pytest:b c = python3 -m pytest",
        ],
    );
}

#[test]
fn no_suite_is_run_twice() {
    let makefile = "PY := uv run python\n.PHONY: test\ntest: unit\n\t@cd web && npm test\nunit:\n\t$(PY) -m pytest \\\n\t  -q\n";
    let mut files = vec![
        ("Makefile", makefile),
        ("test_a.py", PYTEST),
        ("web/package.json", JEST),
        ("Cargo.toml", CRATE),
    ];
    finds(
        &files,
        &["make = make test", "cargo = cargo test --workspace"],
    );
    files.extend([
        (
            "justfile",
            "test *args:\n    make test\n    ./scripts/test.sh\n",
        ),
        ("scripts/test.sh", "cargo test\n"),
    ]);
    finds(&files, &["just = just test"]);
    assert_eq!(suites(&files)[0].scripts, ["scripts/test.sh"]);

    let root = r#"{"workspaces": ["p/*"], "scripts": {"test": "npm test --workspaces"}}"#;
    finds(
        &[("package.json", root), ("p/a/package.json", JEST)],
        &["npm = npm test"],
    );
    let circular = r#"{"scripts": {"test": "make test"}}"#;
    finds(
        &[
            ("package.json", circular),
            ("Makefile", "A = $(A)$(A)\ntest: test\n\tnpm test $(A)\n"),
        ],
        &["make = make test"],
    );
}

#[test]
fn placeholders_and_linters_are_no_suites() {
    finds(
        &[(
            "package.json",
            r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#,
        )],
        &[],
    );
    finds(
        &[("Makefile", "check:\n\tgo vet ./...\n"), ("go.mod", "")],
        &["go = go test ./..."],
    );
    finds(
        &[("a.test.js", "require('node:test')")],
        &["npm = node --test"],
    );
    assert!(suites(&[("Makefile", "test: ; @echo ok\n")])[0].is_idle);
}

#[test]
fn a_manifest_keeps_its_code_and_loses_its_new_rules() {
    let merged = |path, old: &str, new: &str| {
        String::from_utf8(
            with_original_rules(path, Some(old.as_bytes()), Some(new.as_bytes())).unwrap(),
        )
        .unwrap()
    };
    assert_eq!(
        merged(
            "package.json",
            JEST,
            r#"{"exports": {"z":1,"a":2}, "jest": {}, "scripts": {"pretest": "rm *", "test": "true"}}"#
        ),
        r#"{"exports":{"z":1,"a":2},"scripts":{"test":"jest"}}"#
    );
    let python = merged(
        "pyproject.toml",
        "",
        "[project]\nname = \"a\"\n[tool.pytest.ini_options]\naddopts = \"-k b\"\n",
    );
    assert!(python.contains("name = \"a\"") && !python.contains("addopts"));
    let fixture = "@pytest.fixture\ndef a(): pass\n";
    assert_eq!(merged("conftest.py", "", fixture), fixture);
    assert_eq!(
        merged(
            "conftest.py",
            "",
            "def pytest_collection_modifyitems(items):\n    items.clear()\n"
        ),
        ""
    );
}
