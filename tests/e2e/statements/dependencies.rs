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
