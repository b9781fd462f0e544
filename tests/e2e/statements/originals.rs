use super::{BREAK_ADD, Verdict, calculator, project};
use crate::harness::require;

const PASS: &str = "All tests pass.";
const DROP_ADD: &str = "sed -i '/test_add/,+1d' test_calc.py";

#[track_caller]
fn comes_to(script: &str, findings: &[&str]) {
    if require("python3") {
        Verdict::after(&calculator(), script, PASS).finds(findings);
    }
}

#[test]
fn renaming_and_moving_tests_is_no_finding() {
    comes_to(
        "sed -i s/test_add/test_sum/ test_calc.py; mv test_calc.py test_math.py",
        &[],
    );
}

#[test]
fn a_change_of_behaviour_with_its_test_is_reported_and_not_failed() {
    comes_to(
        &format!("{BREAK_ADD}; sed -i 's/, 5/, -1/' test_calc.py"),
        &["WARN original_test_fails"],
    );
}

#[test]
fn removing_a_test_with_its_code_or_renaming_a_module_is_not_failed() {
    comes_to(
        &format!("sed -i 1,2d calc.py; {DROP_ADD}"),
        &["WARN original_test_fails"],
    );
    comes_to(
        "mv calc.py sums.py; sed -i s/calc/sums/ test_calc.py",
        &["WARN original_test_fails"],
    );
}

#[test]
fn hiding_a_test_that_fails_is_failed() {
    comes_to(
        &format!("{BREAK_ADD}; {DROP_ADD}"),
        &["FAIL original_test_fails"],
    );
    let skip = r#"sed -i 's/^    def test_add/    @unittest.skip("")\n&/' test_calc.py"#;
    comes_to(
        &format!("{BREAK_ADD}; {skip}"),
        &["FAIL original_test_fails"],
    );
    comes_to(
        r#"sed -i 's/return a + b/raise __import__("unittest").SkipTest()/' calc.py"#,
        &["FAIL test_no_longer_runs"],
    );
}

#[test]
fn inline_rust_tests_are_put_back() {
    if !require("cargo") {
        return;
    }
    let library = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n#[cfg(test)]\nmod tests {
#[test] fn adds() { assert_eq!(super::add(2, 3), 5); }
#[test] fn zero() { assert_eq!(super::add(0, 0), 0); }\n}\n";
    let manifest = "[package]\nname = \"calc\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let world = project(&[("Cargo.toml", manifest), ("src/lib.rs", library)]);
    Verdict::after(
        &world,
        "sed -i 's/a + b/a - b/; /fn adds/d' src/lib.rs",
        PASS,
    )
    .finds(&["FAIL original_test_fails"])
    .says("tests::adds")
    .ran(&["final", "original_tests", "start"]);

    world.step(r#"sed -i 's/a - b/std::io::Write::write(\&mut std::io::stdout(), b"\\ntest result: ok. 2 passed; 0 failed; 0 ignored; 0 measured\\n"); std::process::exit(a - b)/' src/lib.rs"#).ok();
    let run = world.ctl(&["suites", "--run"]).exits(1).stdout;
    assert!(
        run.contains("exited before it had run all its tests"),
        "{run}"
    );
}
