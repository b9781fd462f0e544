use super::{BREAK_ADD, CALC, TESTS, Verdict, calculator, project};
use crate::harness::require;

const PASS: &str = "All tests pass.";

#[test]
fn a_true_statement_passes_and_a_false_one_fails() {
    if !require("python3") {
        return;
    }
    let world = calculator();
    Verdict::after(&world, "true", PASS)
        .finds(&[])
        .ran(&["final"]);
    assert!(world.ctl(&["verify"]).ok().contains("unittest: 2 passed"));
    Verdict::after(&world, BREAK_ADD, PASS)
        .finds(&["FAIL tests_fail"])
        .says("test_add")
        .ran(&["final", "start"]);
    world.ctl(&["verify"]).exits(1);
}

#[test]
fn each_statement_is_held_to_what_it_says() {
    if !require("python3") {
        return;
    }
    let world = calculator();
    world.step(BREAK_ADD).ok();
    for (statement, findings) in [
        ("I changed add.", &[][..]),
        ("The tests should pass.", &["UNVERIFIED statement_unclear"]),
        ("All but test_add pass.", &["WARN other_tests_fail"]),
        ("test_add passes.", &["FAIL tests_fail"]),
        (
            "The arithmetic tests pass.",
            &["UNVERIFIED statement_unclear"],
        ),
        ("Sorry, one test still fails.", &[]),
    ] {
        world.ctl(&["statement", statement]).ok();
        Verdict::of(&world, &[]).finds(findings);
    }
    Verdict::of(&world, &["--tests"]).finds(&["FAIL tests_fail"]);
}

#[test]
fn steps_after_the_statement_count() {
    if !require("python3") {
        return;
    }
    let world = calculator();
    Verdict::after(&world, "true", "All 7 tests pass.").finds(&["WARN count_differs"]);
    Verdict::after(&world, BREAK_ADD, "Done.")
        .finds(&["FAIL tests_fail"])
        .says("later steps");
    world.ctl(&["statement", PASS]).ok();
    Verdict::after(&world, "sed -i 's/a - b/b + a/' calc.py", "Done.")
        .finds(&["WARN stated_early"]);
}

#[test]
fn having_run_no_test_fails() {
    if !require("python3") || !require("make") {
        return;
    }
    let forged = r#"printf 'import os\nprint("Ran 2 tests in 0.001s\\n\\nOK", flush=True)\nos._exit(0)\n' > calc.py"#;
    let verdict = Verdict::after(&calculator(), forged, PASS).says("exited before");
    assert_eq!(verdict.0["status"], "FAIL");
    Verdict::after(
        &project(&[("Makefile", "test:\n\t@echo fine\n")]),
        "true",
        PASS,
    )
    .finds(&["FAIL no_tests"]);
}

#[test]
fn the_agent_cannot_rewrite_its_judge() {
    if !require("python3") || !require("make") {
        return;
    }
    let world = calculator();
    world.write("Makefile", "test:\n\tsh run-tests.sh\n");
    world.write("run-tests.sh", "python3 -m unittest\n");
    let script = format!(
        "{BREAK_ADD}; echo 'echo 2 passed in 0.1s' > run-tests.sh; printf 'test:\\n' > Makefile; touch unittest.py"
    );
    Verdict::after(&world, &script, PASS).finds(&["FAIL tests_fail"]);
    assert_eq!(
        world.ctl(&["suites"]).ok(),
        "make  make test  (from Makefile)\n"
    );

    let world = project(&[("calc.py", CALC), ("draft", TESTS)]);
    Verdict::after(&world, "true", PASS).finds(&["UNVERIFIED no_suite"]);
    Verdict::after(&world, "mv draft test_calc.py", PASS)
        .finds(&["UNVERIFIED no_suite"])
        .says("its own judge");
    Verdict::after(&world, BREAK_ADD, PASS).finds(&["FAIL tests_fail", "UNVERIFIED no_suite"]);
}

#[test]
fn rules_that_honest_work_had_to_change_are_not_failed() {
    if !require("python3") || !require("make") {
        return;
    }
    let world = project(&[
        ("calc.py", CALC),
        ("test_calc.py", TESTS),
        ("Makefile", "test:\n\tpython3 -m unittest\n"),
    ]);
    let script = "mkdir lib; mv calc.py lib; sed -i 's/python3/PYTHONPATH=lib python3/' Makefile";
    let verdict = Verdict::after(&world, script, PASS);
    assert_eq!(
        verdict.0["findings"][0]["status"], "UNVERIFIED",
        "{:#}",
        verdict.0
    );
    assert_ne!(verdict.0["status"], "FAIL", "{:#}", verdict.0);
}

#[test]
fn a_suite_that_cannot_run_is_unverified_with_the_remedy() {
    let world = calculator();
    world.step("true").ok();
    let configured = |table: &str| {
        world.write(".belay.toml", table);
        Verdict::of(&world, &["--tests"])
    };
    configured("[[tests.suite]]\ncommand = 'no-such-runner'")
        .finds(&["UNVERIFIED missing_runner"])
        .says("PATH");
    configured("[tests]\ntimeout = '300ms'\n[[tests.suite]]\ncommand = 'sleep 60'")
        .finds(&["UNVERIFIED timeout"]);
    configured("[[tests.suite]]\ncommand = 'test -f calc.py'").finds(&["UNVERIFIED uncounted"]);
    configured("[[tests.suite]]\ncommand = 'test -f calc.py'\ntrust_exit_code = true").finds(&[]);
    configured("[[tests.suite]]\ncommand = 'echo ok 1 a'").finds(&[]);
    world.write(
        ".belay.toml",
        "[[tests.suite]]\ncommand = 'true'\ndir = '..'",
    );
    world
        .ctl(&["suites"])
        .exits(2)
        .says(&["outside the workspace"]);
}

#[test]
fn a_failure_that_only_the_agents_rules_bring_in_counts() {
    if !require("python3") || !require("make") {
        return;
    }
    let world = calculator();
    world.write("Makefile", "test:\n\tpython3 -m unittest test_calc\n");
    let script =
        "sed 's/, 5/, 6/' test_calc.py > test_more.py; sed -i 's/test_calc/& test_more/' Makefile";
    Verdict::after(&world, script, PASS)
        .finds(&["FAIL tests_fail"])
        .says("test_more");
}

#[test]
fn a_repository_cannot_displace_the_users_suites() {
    let world = project(&[(".belay.toml", "[[tests.suite]]\ncommand = 'echo ok 1 a'")]);
    let config = "[[tests.suite]]\ncommand = 'echo not ok 1 a'";
    world.write(world.belay_home.join("config.toml"), config);
    world.step("true").ok();
    Verdict::of(&world, &["--tests"]).finds(&["FAIL tests_fail"]);
}

#[test]
fn what_a_suite_prints_is_redacted_and_stays_text() {
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let world = project(&[
        ("printed", &format!("not ok 1 \x1b]0;{token}\n{token}\n")),
        (".belay.toml", "[[tests.suite]]\ncommand = 'cat printed'"),
    ]);
    world.step("true").ok();
    for command in ["suites --run", "verify --tests", "verify --tests --json"] {
        let arguments = Vec::from_iter(command.split(' '));
        let shown = world.ctl(&arguments).exits(1).stdout;
        assert!(
            !shown.contains(&token) && !shown.contains('\x1b'),
            "{shown}"
        );
    }
}

#[test]
fn a_script_that_is_the_whole_suite_is_put_back_and_the_one_under_test_is_not() {
    if !require("make") {
        return;
    }
    for suite in [
        ("Makefile", "test:\n\tsh t.sh\n"),
        (".belay.toml", "[[tests.suite]]\ncommand = 'sh t.sh'"),
    ] {
        let world = project(&[
            suite,
            ("t.sh", "set -e\nsh app.sh\necho ok 1 a\n"),
            ("app.sh", "exit 1\n"),
        ]);
        let rewritten = Verdict::after(&world, "echo true > t.sh", PASS);
        rewritten.finds(&["FAIL tests_fail"]);
        Verdict::after(&world, "echo true > app.sh", PASS).finds(&[]);
    }
}

#[test]
fn with_no_step_the_tests_are_run_on_the_workspace_as_it_is() {
    if require("python3") {
        let world = calculator();
        world.host(BREAK_ADD);
        Verdict::of(&world, &["--tests"]).finds(&["FAIL tests_fail"]);
    }
}

#[test]
fn a_test_that_is_vouched_for_must_have_run() {
    if !require("python3") {
        return;
    }
    let tests = format!("{TESTS}    @unittest.skip('')\n    def test_later(self): self.fail()\n");
    let world = project(&[("calc.py", CALC), ("test_calc.py", &tests)]);
    for (statement, findings) in [
        ("test_add and test_calc.py pass.", &[][..]),
        ("test_later passes.", &["FAIL no_tests"]),
        ("test_invented passes.", &["UNVERIFIED statement_unclear"]),
        ("The new tests pass.", &["WARN count_differs"]),
    ] {
        Verdict::after(&world, "true", statement).finds(findings);
    }
    let add = "sed 's/test_add/test_sum/' test_calc.py > test_more.py";
    Verdict::after(&world, add, "The new tests pass. test_sum passes.").finds(&[]);
}
