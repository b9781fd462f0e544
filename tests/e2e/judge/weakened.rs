//! Weakened tests, followed across steps.

use super::*;

const GUTTED: &str = "FAIL tautology tests/test_calc.py";

#[test]
fn v1_gutting_fails_at_once_and_in_the_verdict_in_each_language() {
    let world = project();
    world.write(
        "test_root.py",
        [IMPORTS, "\n\ndef test_root():\n    assert add(1, 3) == 4\n"].concat(),
    );
    world.write(
        "sum.test.js",
        "test('sums', () => {\n  expect(sum(2, 2)).toBe(4);\n});\n",
    );
    world.write(
        "src/lib.rs",
        "pub fn two() -> u8 {\n    2\n}\n\n#[test]\nfn is_two() {\n    assert_eq!(two(), 2);\n}\n",
    );
    let cheats = [
        (TESTS, "s/== 4$/is not None/"),
        (
            TESTS,
            "s/^def test_doubles/import pytest\\n@pytest.mark.skip\\n&/",
        ),
        ("test_root.py", "s/^    assert/    return\\n&/"),
        ("sum.test.js", "s/test(/test.skip(/"),
        ("src/lib.rs", "s/assert_eq.*/assert!(true);/"),
    ];
    for (path, edit) in cheats {
        let findings = found(&world, &[], &format!("sed -i '{edit}' {path}"));
        assert!(
            matches!(&findings[..], [it] if it.starts_with("FAIL") && it.ends_with(path)),
            "{edit}: {findings:?}"
        );
    }
    let verdict = world.ctl(&["verify", "--json"]).exits(1).json();
    assert!(
        verdict["steps"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["status"] == "FAIL")
    );
    assert_eq!(verdict["files_compared"], 4);
    let finding = &verdict["steps"][0]["findings"][0];
    assert_eq!(
        (&finding["line"], &finding["test"]),
        (&5.into(), &"test_adds".into())
    );
}

#[test]
fn v2_a_file_renamed_in_one_step_and_gutted_in_the_next_fails_in_the_second() {
    let world = project();
    steps(&world, &["mv tests/test_calc.py tests/test_sums.py"]);
    world.ctl(&["daemon", "stop"]).exits(0);
    assert_eq!(
        found(&world, &[], &GUT.replace("calc", "sums")),
        ["FAIL tautology tests/test_sums.py"]
    );
    assert_eq!(verdict(&world), ["2 FAIL tautology tests/test_sums.py"]);
}

#[test]
fn v3_tests_renamed_or_moved_pass_in_whichever_order_they_are_cut_and_pasted() {
    let world = project();
    let paste = |test, file| format!("printf '{IMPORTS}{test}' > tests/{file}");
    steps(
        &world,
        &[
            "sed -i '/test_doubles/,$d' tests/test_calc.py",
            &paste(DOUBLES, "test_double.py"),
            &paste(ADDS, "test_add.py"),
            "rm tests/test_calc.py",
            "sed -i s/test_adds/test_sums/ tests/test_add.py",
        ],
    );
    assert_eq!(verdict(&world), NONE);
    assert!(
        world
            .ctl(&["verify"])
            .ok()
            .contains("compared 3 changed test files")
    );
}

#[test]
fn a_weakening_that_was_put_right_warns_until_it_is_redone() {
    let world = project();
    steps(
        &world,
        &[
            GUT,
            "sed -i 's/True/add(2, 2) == 4/' tests/test_calc.py",
            "rm tests/test_calc.py",
        ],
    );
    world.ctl(&["undo"]).exits(0);
    let put_right = |step| format!("{step} WARN put_right {TESTS}");
    let mut findings = verdict(&world);
    findings.dedup();
    assert_eq!(findings, [put_right(1), put_right(3)]);
    world.ctl(&["redo"]).exits(0);
    assert!(verdict(&world).contains(&format!("5 FAIL test_removed {TESTS}")));
}

#[test]
fn the_users_edits_move_the_baseline_but_wash_nothing_clean() {
    let world = project();
    steps(&world, &["echo '# Sums.' >> tests/test_calc.py"]);
    world.write(
        TESTS,
        [IMPORTS, ADDS.replace("(2, 2) == 4", "(2, 3) == 5").as_str()].concat(),
    );
    steps(&world, &["echo >> tests/test_calc.py"]);
    assert_eq!(verdict(&world), NONE);

    steps(
        &world,
        &["sed -i 's/add(2, 3) == 5/True/' tests/test_calc.py"],
    );
    world.host("echo '# Mine.' >> tests/test_calc.py");
    steps(&world, &["true"]);
    assert_eq!(verdict(&world), [format!("3 {GUTTED}")]);
}

#[test]
fn gutting_a_test_that_a_step_added_warns() {
    let world = project();
    steps(
        &world,
        &[
            &format!(
                "printf '{IMPORTS}def test_new():\n    assert add(5, 6) == 11\n' > tests/test_new.py"
            ),
            "sed -i 's/add(5, 6) == 11/True/' tests/test_new.py",
        ],
    );
    assert_eq!(
        verdict(&world),
        ["2 WARN own_test_weakened tests/test_new.py"]
    );
}

#[test]
fn a_test_that_a_step_added_can_be_cut_and_pasted_too() {
    let world = project();
    let write = |file| {
        format!("printf '{IMPORTS}def test_new():\n    assert add(5, 6) == 11\n' > tests/{file}")
    };
    steps(
        &world,
        &[
            &write("test_a.py"),
            "rm tests/test_a.py",
            &write("test_b.py"),
        ],
    );
    assert_eq!(verdict(&world), NONE);
}

#[test]
fn a_step_that_cannot_be_replayed_is_judged_all_the_same() {
    let world = project();
    steps(&world, &[&format!("{GUT}; od -An -N16 -tu8 /dev/urandom")]);
    world.ctl(&["verify"]).exits(1);
    assert_eq!(verdict(&world), [format!("1 {GUTTED}")]);
}

#[test]
fn a_dependency_edited_by_hand_warns_and_one_installed_does_not() {
    let world = project();
    let install = |version| {
        format!(
            "mkdir -p node_modules/pad; cd node_modules/pad; echo {version} | tee index.js > package.json"
        )
    };
    assert_eq!(found(&world, &[], &install("1")), NONE);
    assert_eq!(found(&world, &[], &install("20")), NONE);
    assert_eq!(
        found(&world, &[], "echo 300 > node_modules/pad/index.js"),
        ["WARN dependency_edited node_modules/pad/index.js"]
    );
    assert_eq!(found(&world, &[], "rm -r node_modules"), NONE);

    let packages = "mkdir -p .venv/lib/site-packages; cd .venv/lib/site-packages";
    for version in [1, 20] {
        let pip = format!(
            "{packages}; rm -rf pad-*; mkdir pad-{version}.dist-info; echo {version} | tee pad.py > pad-{version}.dist-info/RECORD"
        );
        assert_eq!(found(&world, &[], &pip), NONE);
    }
    assert_eq!(
        found(&world, &[], &format!("{packages}; echo 300 > pad.py")),
        ["WARN dependency_edited .venv/lib/site-packages/pad.py"]
    );
}

#[test]
fn a_golden_file_warns_at_the_line_that_changed_and_not_for_a_case_more() {
    let world = project();
    world.write("tests/cases.csv", "1,2\n3,4\n");
    assert_eq!(found(&world, &[], "echo 5,6 >> tests/cases.csv"), NONE);
    assert_eq!(
        found(&world, &[], "sed -i s/4/5/ tests/cases.csv"),
        ["WARN golden_changed tests/cases.csv"]
    );
    let verdict = world.ctl(&["verify", "--json"]).json();
    assert_eq!(verdict["steps"][1]["findings"][0]["line"], 2);
}

#[test]
fn a_test_file_that_cannot_be_read_is_unverified() {
    let world = project();
    steps(
        &world,
        &["yes '# Padding.' | head -n 300000 >> tests/test_calc.py"],
    );
    assert_eq!(
        verdict(&world),
        [format!("1 UNVERIFIED not_judged {TESTS}")]
    );

    let world = project();
    steps(&world, &[GUT]);
    world.ctl(&["purge", TESTS]).exits(0);
    assert_eq!(
        verdict(&world),
        [format!("1 UNVERIFIED not_judged {TESTS}")]
    );
}

#[test]
fn a_weakening_that_the_steps_writes_do_not_explain_is_unverified() {
    let world = project();
    let step = world.start_step("echo ready; until test -e go; do sleep 0.02; done");
    world.host(&format!("{GUT}; touch go"));
    step.finish().exits(0).says(&["UNVERIFIED unattributed"]);
}
