//! Who may set invariants, and who may turn judging off.

use super::*;

#[test]
fn a_repository_tightens_at_once_and_no_step_can_loosen_it() {
    let world = project();
    world.write(
        ".belay.toml",
        "[[invariant]]\npreset = 'no-create'\nmode = 'enforce'",
    );
    world.step("echo > .belay.toml").fails();
    world.step("touch new").exits(126);
    assert!(world.ctl(&["config", "show"]).ok().contains("no-create"));
}

#[test]
fn a_repository_exempts_nothing_until_it_is_trusted_and_the_verdict_names_it() {
    for setting in ["exempt = ['tests']", "mode = 'off'"] {
        let world = project();
        world.write(".belay.toml", format!("[weakening]\n{setting}"));
        world
            .step(GUT)
            .exits(0)
            .says(&["weakened the tests", "until you trust it"]);
        world.ctl(&["verify"]).exits(1);
        world.ctl(&["trust"]).exits(0);
        let verdict = world.ctl(&["verify", "--json"]).exits(0).json();
        let gap = verdict["not_covered"][0].as_str().unwrap();
        assert!(
            gap.starts_with("weakened tests") && gap.contains(".belay.toml"),
            "{gap}"
        );
    }
}

#[test]
fn a_wrong_invariant_stops_the_step_and_names_the_remedy() {
    let world = project();
    world
        .step_with(&["--invariant", "no-deletes"], "touch new")
        .exits(125)
        .says(&["no-delete,"]);
    world.write(".belay.toml", "[[invariant]]\npreset = 'only-paths'");
    world
        .step("touch new")
        .exits(125)
        .says(&[".belay.toml", "needs paths"]);
    assert!(!world.has("new"));
}

#[test]
fn a_path_that_matches_nothing_is_warned_of_and_holds_all_the_same() {
    let world = project();
    let flags = ["--invariant", "read-only=tests/,test_*.py,READNE.md"];
    for _ in 0..2 {
        (world.step_with(&flags, "true").exits(0)).says(&["guards no file at `READNE.md`, which"]);
    }
    assert_eq!(
        found(&world, &flags, "touch READNE.md"),
        ["FAIL violated READNE.md"]
    );
    let warns = |flags| world.step_with(flags, "true").stderr.contains("guards no");
    assert!(!warns(&flags));

    configure(
        &world,
        "[[invariant]]\npreset = 'read-only'\npaths = ['tets']",
    );
    assert_eq!([warns(&[]), warns(&[])], [true, false]);
}
