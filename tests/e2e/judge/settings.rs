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
