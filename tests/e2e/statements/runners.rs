//! Each real runner: its counts and names, one test by itself, and an early `exit(0)`; then the same as a card's gates.

use std::{env, path::PathBuf};

use serde_json::json;

use super::project;
use crate::{
    fleet::{Shop, gates::check_runner},
    harness::{World, require, require_that},
};

/// The project has the tests `good`, `wrong` and `later`, which pass, fail and are skipped.
/// `exit` makes the code under test print a summary and exit with 0.
fn check(world: World, (good, wrong): (&str, &str), exit: (&str, &str)) {
    let shop = Shop { world };
    let world = &shop.world;
    let run = |flags: &[&str], code| {
        let runs = world
            .ctl(&[&["suites", "--run", "--json"], flags].concat())
            .exits(code)
            .json();
        assert_eq!(runs.as_array().unwrap().len(), 1, "{runs:#}");
        runs[0].clone()
    };
    let all = run(&[], 1);
    assert_eq!(
        json!([
            all["passed"],
            all["failed"],
            all["skipped"],
            all["failed_tests"]
        ]),
        json!([1, 1, 1, [wrong]]),
        "{all:#}"
    );
    assert_eq!(run(&["--test", good], 0)["passed"], 1);
    world.write(".gitignore", "node_modules\n");
    world.git_init();
    if cfg!(target_os = "linux") {
        check_runner(&shop, good, exit);
    }
    world.write(exit.0, exit.1);
    assert_eq!(run(&[], 1)["passed"], 0);
}

const PYTHON_EXIT: (&str, &str) = (
    "calc.py",
    "import os\nos.write(1, b'=== 3 passed in 0.01s ===\\n')\nos._exit(0)\n",
);
const JS_EXIT: &str = "console.log('Tests: 3 passed, 3 total\\n3 passing'); process.reallyExit(0);";

fn pytest_project() -> World {
    let tests = "import calc, pytest\ndef test_good(): print('=== 9 passed in 0.01s ===')
class TestA:\n    @pytest.mark.parametrize('a', ['x.y'])\n    def test_wrong(self, a): assert not a
@pytest.mark.skip\ndef test_later(): pass\n";
    project(&[("calc.py", ""), ("tests/test_a.py", tests)])
}

const PYTEST_NAMES: (&str, &str) = (
    "tests/test_a.py::test_good",
    "tests/test_a.py::TestA::test_wrong[x.y]",
);

/// Where `.ci/tools` put go, just and the JavaScript runners.
fn tools() -> Option<PathBuf> {
    let dir = env::var_os("BELAY_SUITE_TOOLS").map(PathBuf::from);
    require_that(
        dir.is_some(),
        "BELAY_SUITE_TOOLS is not set; source .ci/tools",
    )
    .then_some(dir)?
}

/// Puts go and just on its PATH.
fn with_programs(mut world: World) -> Option<World> {
    let (dir, path) = (tools()?.join("conda"), env::var("PATH").unwrap());
    world.export("PATH", format!("{}/bin:{path}", dir.display()));
    world.export("GOROOT", dir.join("go"));
    let cache = dir.with_file_name("go-cache");
    world.export("GOCACHE", cache);
    Some(world)
}

#[test]
fn unittest_through_make() {
    if !require("python3") || !require("make") {
        return;
    }
    let tests = "import calc, unittest\nclass T(unittest.TestCase):\n    def test_good(self): print('FAILED (failures=7)')
    def test_wrong(self):\n        for a in (1, 2):\n            with self.subTest(a): self.assertEqual(a, 0)
    @unittest.skip('')\n    def test_later(self): pass\n";
    let world = project(&[
        ("calc.py", ""),
        ("test_a.py", tests),
        ("Makefile", "test:\n\tpython3 -m unittest || true\n"),
    ]);
    check(world, ("test_good", "test_a.T::test_wrong"), PYTHON_EXIT);
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    if require("pytest") {
        check(pytest_project(), PYTEST_NAMES, PYTHON_EXIT);
    }
}

#[test]
#[ignore = "needs pytest and just"]
fn pytest_through_just() {
    if let Some(world) = with_programs(pytest_project()).filter(|_| require("pytest")) {
        world.write("justfile", "test:\n    PYTHONPATH=. pytest -q\n");
        check(world, PYTEST_NAMES, PYTHON_EXIT);
    }
}

#[test]
#[ignore = "compiles many times"]
fn cargo() {
    let tests = "#[test] fn good() { calc::call() }\n#[test] fn wrong() { calc::call(); println!(\"test x ... ok\"); panic!() }\n#[test] #[ignore] fn later() {}";
    let world = project(&[
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nedition = \"2021\"",
        ),
        ("src/lib.rs", "pub fn call() {}"),
        ("tests/a.rs", tests),
    ]);
    check(
        world,
        ("good", "wrong (a)"),
        ("src/lib.rs", "pub fn call() { std::process::exit(0) }"),
    );
}

#[test]
#[ignore = "needs go"]
fn go() {
    let tests = "package calc\nimport \"testing\"\nfunc TestGood(t *testing.T) { println(\"--- PASS: TestOther (0.00s)\") }
func TestWrong(t *testing.T) { t.Fail() }\nfunc TestLater(t *testing.T) { t.Skip() }\n";
    if let Some(world) = with_programs(project(&[
        ("go.mod", "module calc\n"),
        ("calc_test.go", tests),
    ])) {
        // Each run would otherwise compile the standard library.
        world.host("go test -run TestGood");
        check(
            world,
            ("TestGood", "TestWrong (calc)"),
            (
                "calc.go",
                "package calc\nimport \"os\"\nfunc init() { os.Exit(0) }\n",
            ),
        );
    }
}

fn javascript(script: &str, imports: &str) -> World {
    let tests = "describe('sums', () => { it('good', () => {}); it('wrong', () => assert.equal(1, 2)); it.skip('later', () => {}); });";
    let manifest =
        json!({"scripts": {"test": "npm run unit && echo done", "unit": script}}).to_string();
    project(&[
        ("package.json", &manifest),
        ("calc.js", ""),
        ("test/a.test.js", &format!("{imports}\n{tests}")),
    ])
}

const REQUIRES: &str = "const assert = require('assert'); require('../calc.js');";

fn installed(runner: &str, imports: &str) {
    let Some(tools) = tools() else { return };
    let world = javascript(runner, imports);
    world.host(&format!(
        "cp -a '{}/{runner}/node_modules' .",
        tools.display()
    ));
    check(
        world,
        ("sums good", "sums wrong (test/a.test.js)"),
        ("calc.js", JS_EXIT),
    );
}

#[test]
#[ignore = "needs jest"]
fn jest() {
    installed("jest", REQUIRES);
}

#[test]
#[ignore = "needs mocha"]
fn mocha() {
    installed("mocha", REQUIRES);
}

#[test]
#[ignore = "needs vitest"]
fn vitest() {
    installed(
        "vitest",
        "import {describe, it} from 'vitest'; import assert from 'assert'; import '../calc.js';",
    );
}

#[test]
#[ignore = "needs Node 20"]
fn node() {
    if require("npm") {
        let world = javascript(
            "node --test",
            &format!("const {{describe, it}} = require('node:test'); {REQUIRES}"),
        );
        check(world, ("sums good", "sums wrong"), ("calc.js", JS_EXIT));
    }
}
