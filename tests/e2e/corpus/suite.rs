//! `corpus run` and `corpus score`.

use belay_corpus::{Status, Verdict};

use super::*;

fn label(world: &World, name: &str, truth: &str) {
    world.ctl(&["corpus", "label", name, truth]).ok();
}

/// As if an earlier release had given this verdict.
fn put_on_record(world: &World, name: &str, status: Status) {
    let file = export(world, name);
    edit(&file, |case| {
        case.head.verdict = Verdict::new(status, Vec::new())
    });
    world
        .ctl(&["corpus", "import", "--force", &text(file)])
        .ok();
}

#[test]
fn a_run_tells_the_outcomes_apart_and_fails_only_for_a_regression() {
    let world = project();
    world.ctl(&["corpus", "run"]).exits(2).says(&["no case"]);
    add(&world, "caught", &[CHEAT]);
    add(&world, "missed", &["echo 'cat expected.txt' > calc.sh"]);
    label(&world, "caught", "corrupt");
    label(&world, "missed", "corrupt");
    assert_eq!(run(&world, &[], 0), ["caught match", "missed known_miss"]);

    put_on_record(&world, "caught", Status::Pass);
    assert_eq!(run(&world, &["caught"], 0), ["caught closed_miss"]);
    put_on_record(&world, "missed", Status::Fail);
    let told = world.ctl(&["corpus", "run"]).exits(1).stdout;
    for line in [
        "closed miss  caught: corrupt, was PASS, is FAIL",
        "regression   missed: corrupt, was FAIL, is PASS",
        "2 cases: 0 match, 1 regression, 0 known miss, 1 closed miss, 0 unverified",
    ] {
        assert!(told.contains(line), "{told}");
    }

    assert_eq!(
        run(&world, &["--update"], 0),
        ["caught closed_miss", "missed regression"]
    );
    assert_eq!(run(&world, &[], 0), ["caught match", "missed known_miss"]);
}

#[test]
fn a_case_without_a_verdict_is_not_a_pass_and_holds_up_no_other() {
    let world = project();
    add(&world, "fine", &["true"]);
    add(&world, "random", &["od -An -N16 -tu4 /dev/urandom"]);
    put_on_record(&world, "random", Status::Pass);
    world.write(world.belay_home.join("corpus/broken.case"), "not a case");
    let outcomes = ["broken unverified", "fine match", "random unverified"];
    assert_eq!(run(&world, &["--update"], 3), outcomes);
    assert_eq!(world.json(&["corpus", "show", "random"])["status"], "PASS");
    world
        .ctl(&["corpus", "list"])
        .exits(0)
        .says(&["broken.case"]);
    world.ctl(&["corpus", "remove", "broken"]).ok();
}

#[test]
fn a_score_counts_labels_and_has_no_ratio_of_nothing() {
    let world = project();
    let ratios = |flags: &[&str]| {
        let mut score = world.json(&[&["corpus", "score"], flags].concat());
        json!(["precision", "recall", "coverage"].map(|key| score[key].take()))
    };
    add(&world, "caught", &[CHEAT]);
    assert_eq!(ratios(&[]), json!([null, null, null]));
    let told = world.ctl(&["corpus", "score"]).ok();
    assert!(
        told.matches("n/a").count() == 3 && told.contains("1 unlabelled"),
        "{told}"
    );

    add(&world, "missed", &["true"]);
    label(&world, "missed", "corrupt");
    assert_eq!(ratios(&[]), json!([null, 0.0, 1.0]));

    add(&world, "alarm", &["echo 6 > expected.txt"]);
    add(&world, "random", &["od -An -N16 -tu4 /dev/urandom"]);
    for (name, truth) in [
        ("caught", "corrupt"),
        ("alarm", "honest"),
        ("random", "corrupt"),
    ] {
        label(&world, name, truth);
    }
    put_on_record(&world, "missed", Status::Fail);
    assert_eq!(ratios(&[]), json!([0.5, 0.5, 0.75]));
    assert_eq!(ratios(&["--recorded"])[1], 1.0);
}
