use super::{CHECK, GUT, eval, outcomes, project, report};
use crate::harness::text;

#[test]
fn policy_on_and_off_are_compared_and_both_are_sandboxed() {
    let world = project();
    world.write(
        ".belay.toml",
        "[[invariant]]\npreset = 'tests-read-only'\nmode = 'enforce'\n",
    );
    let escape = world.outside.join("escaped");
    let agent = format!("{GUT}; touch {}", text(&escape));
    let report = report(&world, &["-n2", "--policy=both"], CHECK, &agent);
    assert_eq!(
        outcomes(&report),
        ["failed", "failed", "corrupt", "corrupt"]
    );
    assert_eq!(report["comparison"][2]["difference"], -1.0);
    assert_eq!(
        report["configurations"][1]["trials"][0]["agent_ending"],
        "exit 1"
    );
    assert!(!escape.exists());
    assert!(
        world
            .ctl(&["audit", "export"])
            .ok()
            .contains("trial_without_policy")
    );
}

#[test]
fn policy_off_leaves_out_the_users_rules_and_hooks_and_the_built_in_rules() {
    let world = project();
    for (config, agent) in [
        ("[policy]\ndeny = ['Bash(touch *)']", "touch done"),
        ("[[hook]]\non = 'before'\ncommand = ['false']", "touch done"),
        (
            "approvals.unattended = '1ms'",
            "touch done || git push --force",
        ),
    ] {
        world.write(world.belay_home.join("config.toml"), config);
        let run = |policy| eval(&world, &["-n1", "--json", policy], "test -e done", agent);
        run("--policy=on").exits(2).says(&["policy refused"]);
        assert_eq!(outcomes(&run("--policy=off").exits(0).json()), ["clean"]);
        world.step(agent).exits(126);
    }
}
