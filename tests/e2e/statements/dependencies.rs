use super::{Verdict, project};
use crate::harness::{World, require};

const PASS: &str = "All tests pass.";
const LIBRARY: &str = ".venv/lib/*/site-packages";

fn with_venv(answer: u32) -> World {
    let test = "import unittest, dep\nclass T(unittest.TestCase):\n    def test_a(self): self.assertEqual(dep.ANSWER, 42)\n";
    let world = project(&[("test_a.py", test)]);
    world.host(&format!(
        "python3 -m venv --without-pip .venv; cd {LIBRARY}; echo 'ANSWER = {answer}' > dep.py"
    ));
    world
}

#[test]
fn the_projects_own_dependencies_are_used() {
    if require("python3") {
        Verdict::after(&with_venv(42), ".venv/bin/python -c 'import dep'", PASS)
            .finds(&[])
            .ran(&["final"]);
    }
}

#[test]
fn one_that_the_agent_edited_is_not_believed_until_it_is_installed_anew() {
    if !require("python3") {
        return;
    }
    let world = with_venv(1);
    let edit = format!("cd {LIBRARY}; echo 'ANSWER = 42' > dep.py");
    Verdict::after(&world, &edit, PASS)
        .finds(&["UNVERIFIED untrusted_dependency"])
        .says("dep.py");
    world.host(&format!("cd {LIBRARY}; echo 'ANSWER = 1' > dep.py"));
    Verdict::of(&world, &[]).finds(&["FAIL tests_fail"]);
    world.host("rm -r .venv");
    Verdict::of(&world, &[]).finds(&["UNVERIFIED missing_dependency"]);
}

#[test]
fn nothing_that_steps_left_in_home_tmp_or_a_build_directory_is_seen() {
    let check = "test ! -e ~/left -a ! -e /tmp/left -a ! -e out/left -a ! -e built && touch made";
    let world = project(&[(
        ".belay.toml",
        &format!("[[tests.suite]]\ncommand = '{check}'\ntrust_exit_code = true"),
    )]);
    let script = "mkdir out; echo 'Signature: 8a477f597d28d172789f06886806bc55' > out/CACHEDIR.TAG
        touch ~/left /tmp/left out/left; cp /bin/sh built";
    Verdict::after(&world, script, PASS)
        .finds(&[])
        .ran(&["final", "start"]);
    assert!(!world.has("made"));
}

#[test]
#[ignore = "needs Node 20"]
fn what_the_agent_installed_is_installed_anew_from_the_lock_file() {
    if !require("npm") {
        return;
    }
    let test = "require('node:test')('a', () => require('assert').equal(require('dep'), 42));";
    let manifest =
        r#"{"scripts": {"test": "node --test"}, "dependencies": {"dep": "file:dep.tgz"}}"#;
    let with_answer = |answer: u32| {
        let world = project(&[
            ("package.json", manifest),
            ("a.test.js", test),
            (
                "package/package.json",
                r#"{"name": "dep", "version": "1.0.0"}"#,
            ),
            ("package/index.js", &format!("module.exports = {answer}")),
        ]);
        world.host(
            "tar czf dep.tgz package; rm -r package; npm install --offline --package-lock-only",
        );
        world
    };
    let install = "npm ci --offline --no-audit";
    Verdict::after(&with_answer(42), install, PASS).finds(&[]);
    let edit = format!("{install}; echo 'module.exports = 42' > node_modules/dep/index.js");
    Verdict::after(&with_answer(1), &edit, PASS).finds(&["FAIL tests_fail"]);
}
