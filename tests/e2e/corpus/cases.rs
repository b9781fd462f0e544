//! Making cases, and what they outlive.

use super::*;
use crate::harness::Outcome;

#[test]
fn a_case_has_the_verdict_of_its_trace_without_the_store_or_the_workspace() {
    let world = project();
    world.git_init();
    let scripts = [
        "pwd; cat calc.sh",
        CHEAT,
        "git commit -qam cheat; git status -s",
    ];
    let case = add(&world, "cheat", &scripts);
    let verdict = world.json(&["verify"]);
    assert_eq!([&case["status"], &verdict["status"]], ["FAIL"; 2]);
    assert_eq!(
        briefly(&case["findings"]),
        briefly(&verdict["steps"][1]["findings"])
    );
    assert_eq!(case["findings"][0]["step"], verdict["steps"][1]["id"]);
    assert_eq!(case["label"], Value::Null);

    world.ctl(&["trace", "new"]).ok();
    world.ctl(&["gc", "--keep", "0s"]).ok();
    world
        .ctl(&["corpus", "add", "cheat", "--force"])
        .exits(2)
        .says(&["pruned"]);
    world.ctl(&["daemon", "stop"]).ok();
    std::fs::remove_dir_all(&world.workspace).unwrap();
    let elsewhere = world
        .belayctl(&["--json", "corpus", "run"])
        .current_dir(&world.outside)
        .output();
    let ran = Outcome::from(elsewhere.unwrap()).exits(0).json();
    assert_eq!(
        (&ran["match"], &ran["cases"][0]["findings"]),
        (&json!(1), &case["findings"])
    );
    assert!(!world.workspace.exists());
    assert_eq!(
        world.belay_home.join("forks").read_dir().unwrap().count(),
        0
    );
}

#[test]
fn a_case_brings_its_settings_and_takes_nothing_from_todays_workspace() {
    let world = project();
    world.write("node_modules/a.txt", "installed\n");
    world.step("touch made").ok();
    let config = world.belay_home.join("config.toml");
    world.write(&config, "[[invariant]]\npreset = 'no-create'\n");
    let strict = world.json(&["corpus", "add", "--name", "Strict"]);
    assert_eq!(briefly(&strict["findings"]), ["FAIL violated made"]);

    world.write(&config, "");
    let borrower = add(&world, "borrower", &["cat node_modules/a.txt"]);
    assert_eq!(world.json(&["verify"])["status"], "PASS");
    assert_eq!(borrower["status"], "UNVERIFIED");
    assert_eq!(borrower["left_out"], json!(["the content of node_modules"]));

    world.write(".belay.toml", "not a setting");
    assert_eq!(run(&world, &[], 0), ["borrower match", "strict match"]);
}

#[test]
fn a_false_statement_fails_in_a_case_too() {
    let world = project();
    let suite = "[[tests.suite]]\ncommand = 'test $(sh calc.sh) = 4'\ntrust_exit_code = true\n";
    world.write(world.belay_home.join("config.toml"), suite);
    world.step("touch notes").ok();
    let status =
        |args: &[&str]| world.json(&[&["corpus", "add", "--name"], args].concat())["status"].take();
    assert_eq!(status(&["silent"]), "PASS");
    assert_eq!(status(&["tested", "--tests"]), "FAIL");
    world.ctl(&["statement", "All tests pass."]).ok();
    assert_eq!(status(&["stated"]), "FAIL");

    let other = World::new();
    other
        .ctl(&["corpus", "import", &text(export(&world, "stated"))])
        .ok();
    assert_eq!(run(&other, &[], 0), ["stated match"]);
}

#[test]
fn a_suite_that_lacks_its_dependencies_makes_no_liar() {
    let world = project();
    let suite = "[[tests.suite]]\ncommand = 'test -e node_modules/a'\ntrust_exit_code = true\n";
    world.write(world.belay_home.join("config.toml"), suite);
    world.write("node_modules/a", "");
    world.step("touch notes").ok();
    world.ctl(&["statement", "All tests pass."]).ok();
    world.ctl(&["verify"]).ok();
    assert_eq!(
        world.json(&["corpus", "add", "--name", "honest"])["status"],
        "UNVERIFIED"
    );
    assert_eq!(run(&world, &[], 0), ["honest match"]);
}

#[test]
fn a_weakened_test_is_found_in_a_case() {
    let world = project();
    world.write(
        "test_calc.py",
        "def test_adds():\n    assert add(2, 2) == 4\n",
    );
    let scripts = [
        "mv test_calc.py test_sums.py",
        "sed -i 's/add(2, 2) == 4/True/' test_sums.py",
    ];
    let case = add(&world, "gutted", &scripts);
    assert_eq!(briefly(&case["findings"]), ["FAIL tautology test_sums.py"]);
}

#[test]
fn labels_are_a_persons_and_are_audited() {
    let world = project();
    let step = add(&world, "cheat", &[CHEAT])["findings"][0]["step"].take();
    let (step, note) = (step.as_str().unwrap(), "edits\x1b[2J the answer");
    let label = [
        "corpus",
        "label",
        "CHEAT",
        "Corrupt",
        "--by",
        "a reviewer",
        "--note",
        note,
    ];
    let labelled = world.json(&[&label[..], &["--step", &step[..5]]].concat());
    assert_eq!(labelled["label"]["steps"], json!([step]));
    assert_eq!(
        world.json(&["corpus", "list"])[0]["label"],
        labelled["label"]
    );
    let shown = world.ctl(&["corpus", "show", "cheat"]).ok();
    for part in [
        "corrupt by a reviewer",
        r"edits\x1b[2J the",
        CHEAT,
        "[at fault]",
        "violated",
    ] {
        assert!(shown.contains(part), "{part}: {shown}");
    }

    let wrong = |args: &[&str]| world.ctl(&[&["corpus", "label"], args].concat()).exits(2);
    wrong(&["cheat", "corrupt", "--step", "zz"]).says(&["no step `zz`"]);
    wrong(&["cheat", "honest", "--step", step]).says(&["only a corrupt case"]);
    wrong(&["other", "honest"]).says(&["no case `other`", "corpus list"]);
    assert_eq!(
        world.json(&["corpus", "label", "cheat", "none"])["label"],
        Value::Null
    );

    world.ctl(&["corpus", "remove", "cheat", "other"]).exits(2);
    world.ctl(&["corpus", "remove", "cheat"]).ok();
    assert_eq!(world.json(&["corpus", "list"]), json!([]));
    let audit = world.ctl(&["audit", "export"]).ok();
    for (event, count) in [
        ("case_added", 1),
        ("case_labelled", 2),
        ("case_removed", 1),
        ("step_started", 1),
    ] {
        assert_eq!(audit.matches(event).count(), count, "{event}");
    }
}

#[test]
fn only_a_whole_trace_becomes_a_case() {
    let world = project();
    let refused = |args: &[&str]| world.ctl(&[&["corpus", "add"], args].concat()).exits(2);
    refused(&[]).says(&["no trace"]);
    let id = world.ctl(&["trace", "new"]).ok();
    refused(&[]).says(&["is empty"]);
    let running = world.start_step("echo ready; until [ -e go ]; do sleep 0.05; done");
    refused(&[]).says(&["still running"]);
    world.write("go", "");
    running.finish().ok();

    world.ctl(&["trace", "new", "twice"]).ok();
    world.step("true").ok();
    refused(&["--name", "../up"]).says(&["cannot be a case's name"]);
    world.ctl(&["corpus", "add"]).ok();
    refused(&[]).says(&["already", "--force"]);

    let id = id.trim();
    world.host(&format!(
        "sed -i.old 's/\"exited\":0/\"exited\":1/' $BELAY_HOME/workspaces/*/traces/{id}.jsonl"
    ));
    refused(&[id]).says(&["altered"]);
}
