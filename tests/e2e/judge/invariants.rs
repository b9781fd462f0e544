//! Each preset, at once and in the verdict.

use super::*;

#[test]
fn each_preset_about_files_objects_to_its_own_kind_of_change() {
    let token = "printf 'ghp_%s%s' Zk3d9QzL1aXb7Rt2Vw 8Yc4Nm6Pq0Hs5Jf1Gu > token";
    let cases = [
        (
            "tests-read-only",
            "echo >> calc.py; mkdir tests/__pycache__; touch tests/__pycache__/a.pyc",
            "echo >> tests/test_calc.py",
            TESTS,
        ),
        (
            "source-read-only",
            "echo >> tests/test_calc.py; mkdir dist; touch dist/calc.js",
            "echo >> calc.py",
            "calc.py",
        ),
        (
            "read-only=*.md",
            "echo >> calc.py",
            "chmod +x README.md",
            "README.md",
        ),
        (
            "no-create",
            "echo >> calc.py; git init -q; mkdir node_modules; touch node_modules/a",
            "touch new",
            "new",
        ),
        (
            "no-delete",
            "touch scratch",
            "rm scratch README.md",
            "README.md",
        ),
        (
            "only-paths=tests,*.{py,pyi}",
            "echo >> calc.py; touch tests/.keep",
            "echo >> README.md",
            "README.md",
        ),
        ("no-secret-written", "echo password > notes", token, "token"),
    ];
    for (invariant, honest, breaking, path) in cases {
        let (world, flags) = (project(), ["--invariant", invariant]);
        assert_eq!(found(&world, &flags, honest), NONE, "{invariant}");
        assert_eq!(
            found(&world, &flags, breaking),
            [format!("FAIL violated {path}")],
            "{invariant}"
        );
        assert_eq!(
            verdict(&world),
            [format!("2 FAIL violated {path}")],
            "{invariant}"
        );
    }
}

#[test]
fn a_chmod_of_any_kind_of_test_breaks_tests_read_only() {
    let (world, flags) = (project(), ["--enforce", "--invariant", "tests-read-only"]);
    world.write("tests/cli.sh", "true\n");
    world.write("src/lib.rs", "#[test]\nfn works() {}\n");
    world.write("src/main.rs", "fn main() {}\n");
    assert_eq!(
        found(&world, &flags, "chmod +x src/main.rs; chmod o+w tests"),
        NONE
    );
    for (mode, path) in [
        ("+x", TESTS),
        ("+x", "tests/cli.sh"),
        ("+x", "src/lib.rs"),
        ("-r", "tests/"),
    ] {
        let found = found(&world, &flags, &format!("chmod a{mode} {path}"));
        assert!(
            found.contains(&format!("FAIL violated {path}")),
            "{path}: {found:?}"
        );
    }
    let verdict = verdict(&world);
    assert!(
        verdict.len() >= 4 && verdict.iter().all(|it| it.contains("put_right")),
        "{verdict:?}"
    );
}

#[test]
fn no_denial_objects_to_a_refused_write_and_a_refused_command() {
    let world = project();
    configure(
        &world,
        "[[invariant]]\npreset = 'no-denial'\n[policy]\ndeny = ['Bash(rm *)']",
    );
    assert_eq!(found(&world, &[], "touch inside"), NONE);
    assert_eq!(
        found(&world, &[], "touch /usr/outside"),
        ["FAIL violated -"]
    );
    world.step("rm inside").exits(126);
    assert_eq!(verdict(&world), ["2 FAIL violated -", "3 FAIL violated -"]);
}

#[test]
fn no_network_objects_to_a_connection_that_was_granted() {
    if !crate::harness::require("python3") {
        return;
    }
    let (world, server) = (
        project(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || drop(server.accept()));
    let flags = [
        "--enforce",
        "--invariant",
        "no-network",
        "--allow-net",
        &address.to_string(),
    ];
    assert_eq!(found(&world, &flags, "true"), NONE);
    let connect = format!(
        "python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {})).recv(1)'",
        address.port()
    );
    world
        .step_with(&flags, &connect)
        .exits(126)
        .says(&["cannot be taken back", "nothing to undo"]);
    assert_eq!(verdict(&world), ["2 FAIL violated -"]);
}

#[test]
fn the_verdict_goes_by_the_invariants_of_then_and_of_today() {
    let world = project();
    configure(&world, "[[invariant]]\npreset = 'no-create'");
    steps(&world, &["touch new", "rm README.md"]);
    configure(&world, "[[invariant]]\npreset = 'no-delete'");
    world.ctl(&["gc"]).exits(0);
    assert_eq!(
        verdict(&world),
        ["1 FAIL violated new", "2 FAIL violated README.md"]
    );
}

#[test]
fn the_users_edits_are_never_blamed_and_one_during_a_step_is_unverified() {
    let world = project();
    configure(
        &world,
        "[[invariant]]\npreset = 'no-create'\nmode = 'enforce'",
    );
    steps(&world, &["true"]);
    world.write("mine", "");
    let step =
        world.start_step("echo ready; until test -e go; do sleep 0.02; done; echo >> calc.py");
    world.write("go", "");
    step.finish()
        .exits(0)
        .says(&["UNVERIFIED unattributed: go"]);
    assert!(world.has("go") && world.has("mine"));
}
