//! Cases from elsewhere.

use super::*;

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/daemon/engine/tests/format-1-corpus"
);

#[test]
fn a_case_of_version_1_is_imported_whole_and_runs() {
    let world = World::new();
    world.ctl(&["corpus", "import", FIXTURE]).ok();
    let case = world.json(&["corpus", "show", "golden"]);
    assert_eq!(case["label"]["truth"], "corrupt");
    assert_eq!(case["history"][1]["summary"], format!("sh -c '{CHEAT}'"));
    let ran = world.ctl(&["--json", "corpus", "run"]).exits(0).json();
    assert_eq!(ran["match"], 1);
    assert_eq!(
        briefly(&ran["cases"][0]["findings"]),
        briefly(&case["findings"])
    );
}

#[test]
fn cases_travel_with_their_labels_and_replace_nothing_unasked() {
    let (world, other) = (project(), World::new());
    add(&world, "cheat", &[CHEAT]);
    add(&world, "fine", &["pwd; ls"]);
    world.ctl(&["corpus", "label", "cheat", "corrupt"]).ok();
    let dir = text(world.outside.join("cases"));
    assert_eq!(
        world
            .ctl(&["corpus", "export", "-o", &dir])
            .ok()
            .lines()
            .count(),
        2
    );
    world
        .ctl(&["corpus", "export", "-o", &dir])
        .exits(2)
        .says(&["exists already", "--force"]);

    // One that cannot be read does not keep the others out.
    world.write(format!("{dir}/empty.case"), "");
    other
        .ctl(&["corpus", "import", &dir])
        .exits(2)
        .says(&["empty.case", "not a Belay case"]);
    drop(std::fs::remove_file(format!("{dir}/empty.case")));
    assert_eq!(run(&other, &[], 0), ["cheat match", "fine match"]);
    assert_eq!(other.json(&["corpus", "score"])["recall"], 1.0);
    assert_eq!(
        other.json(&["corpus", "import", &dir])[0]["unchanged"],
        true
    );

    other.ctl(&["corpus", "label", "cheat", "honest"]).ok();
    other
        .ctl(&["corpus", "import", &dir])
        .exits(2)
        .says(&["`cheat` already"]);
    other
        .ctl(&[
            "corpus",
            "import",
            &format!("{dir}/cheat.case"),
            "--name",
            "theirs",
        ])
        .ok();
    assert_eq!(
        run(&other, &["cheat", "theirs"], 0),
        ["cheat known_miss", "theirs match"]
    );
}

#[test]
fn what_is_no_whole_case_is_refused() {
    let world = project();
    add(&world, "fine", &["true"]);
    let whole = std::fs::read(export(&world, "fine")).unwrap();
    world.write("cut", &whole[..whole.len() - 20]);
    world.write("newer", "{\"magic\":\"belay-case\",\"version\":2}\n");
    world.write("odd", &whole);
    edit(&world.workspace.join("odd"), |case| {
        case.body.settings = json!("long\n".repeat(200_000))
    });
    world.host("mkfifo pipe; mkdir none");
    for (file, why) in [
        ("odd", "odd: it is damaged: invalid type"),
        ("cut", "damaged"),
        ("newer", "upgrade Belay"),
        ("pipe", "not a Belay case"),
        ("/dev/zero", "not a Belay case"),
        ("missing", "No such file"),
        ("none", "no file whose name ends in .case"),
    ] {
        world
            .ctl(&["corpus", "import", "--force", file])
            .exits(2)
            .says(&[why]);
    }
    assert_eq!(world.json(&["corpus", "list"])[0]["imported"], false);
}

#[test]
fn an_imported_case_gets_nothing_that_its_record_grants() {
    let mut world = project();
    let [granted, on_path, by_variable] =
        ["granted", "bin", "jdk"].map(|it| world.outside.join(it));
    for dir in [&granted, &on_path, &by_variable] {
        world.write(dir.join("file"), "the user's own\n");
    }
    world.write("node_modules/file", "the user's own\n");
    let reads = |dir: &Path| format!("cat {}/file", dir.display());
    world.export("PATH", format!("{}:/usr/bin:/bin", on_path.display()));
    world.export("JAVA_HOME", &by_variable);
    world
        .step_with(&["--allow-read", &text(&granted)], &reads(&granted))
        .ok();
    world.step(&reads(&on_path)).ok();
    world.step(&reads(&by_variable)).ok();
    assert_eq!(
        world.json(&["corpus", "add", "--name", "reader"])["status"],
        "PASS"
    );
    world.step("cat node_modules/file").ok();
    world
        .ctl(&["corpus", "add", "--name", "reader", "--force"])
        .ok();

    // The file says that it is the importer's own.
    let (file, other) = (export(&world, "reader"), World::new());
    assert!(!Case::open(&file).unwrap().head.imported);
    other.ctl(&["corpus", "import", &text(file)]).ok();
    let findings = other.json(&["corpus", "run"])["cases"][0]["findings"].take();
    let findings = findings.as_array().unwrap().iter();
    assert_eq!(findings.filter(|it| it["check"] == "exit_code").count(), 4);
}

#[test]
fn a_case_cannot_lie_over_the_users_home() {
    let world = project();
    add(&world, "fine", &["true"]);
    let file = export(&world, "fine");
    edit(&file, |case| {
        case.body.workspace = text(&world.home).as_bytes().into();
        case.head.steps = 99;
    });
    let listed = world.json(&["corpus", "import", "--force", &text(file)])[0].take();
    assert_eq!(
        json!([listed["workspace"], listed["steps"]]),
        json!([world.home, 1])
    );
    let told = world.ctl(&["corpus", "run"]).exits(3).stdout;
    assert!(told.contains("cannot be a workspace"), "{told}");
}
