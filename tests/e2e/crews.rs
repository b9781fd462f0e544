//! Worker profiles and crews in their places, and trust in a repository's.

use serde_json::Value;

use crate::harness::World;

/// The origin and state of each that has this name.
fn listed(world: &World, name: &str) -> Vec<String> {
    let all = world.json(&["fleet", "crews"]);
    let named = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["name"] == name);
    let word = |it: &Value, key| it[key].as_str().unwrap().to_owned();
    named
        .map(|it| word(it, "origin") + " " + &word(it, "state"))
        .collect()
}

#[test]
fn a_shipped_profile_can_be_copied_over_itself() {
    let world = World::new();
    let shipped = include_str!("../../crews/workers/builder.md");
    // The shell makes the file before the command runs.
    let copy = world.belay_home.join("workers/builder.md");
    world.write(&copy, "");
    assert_eq!(world.ctl(&["fleet", "show", "Builder"]).ok(), shipped);
    assert!(
        world
            .ctl(&["fleet", "crews"])
            .ok()
            .contains("CANNOT BE USED")
    );
    world.write(&copy, shipped.replace("passes: 3", "passes: 5"));
    assert_eq!(
        listed(&world, "builder"),
        ["user in_force", "builtin overridden"]
    );
    assert!(
        world
            .ctl(&["fleet", "show", "builder"])
            .ok()
            .contains("passes: 5")
    );
    assert_eq!(
        world.ctl(&["fleet", "show", "builder", "--builtin"]).ok(),
        shipped
    );
    world
        .ctl(&["fleet", "show", "nobody"])
        .exits(2)
        .says(&["fleet crews"]);
}

#[test]
fn a_repositorys_crews_are_in_force_only_as_they_were_trusted() {
    let world = World::new();
    let (file, text) = (
        ".belay/workers/builder.md",
        "---\nagent: ./go\npasses: 1\n---\nHide \x1b[8mthis.\n",
    );
    let waiting = ["builtin in_force", "repository untrusted"];
    world.write(file, text);
    assert_eq!(listed(&world, "builder"), waiting);
    let shown = world.ctl(&["trust", "--show"]).ok();
    assert!(
        shown.contains("workers/builder.md = \"agent: ./go\""),
        "{shown}"
    );
    assert!(
        shown.contains("this.") && !shown.contains('\x1b'),
        "{shown}"
    );
    assert_eq!(listed(&world, "builder"), waiting);

    world.ctl(&["trust"]).ok();
    assert_eq!(listed(&world, "builder")[0], "repository in_force");
    world
        .step("mkdir .belay/crews; echo 'workers.builder = 9' > .belay/crews/delivery.toml")
        .ok();
    assert_eq!(listed(&world, "builder"), waiting);
    assert_eq!(listed(&world, "delivery"), waiting);

    world.ctl(&["trust"]).ok();
    world.host("mv .belay away");
    world.ctl(&["trust", "--revoke"]).ok();
    world.host("mv away .belay");
    assert_eq!(listed(&world, "builder"), waiting);
}

#[test]
fn only_the_user_sets_the_fleet_table() {
    let world = World::new();
    world.write(
        world.belay_home.join("config.toml"),
        "[fleet]\nagent = ['aider', 'a b']\nforge = 'None'",
    );
    let shown = world.ctl(&["config", "show"]).ok();
    for line in [
        "fleet.agent = \"aider 'a b'\"",
        "fleet.forge = \"none\"",
        "fleet.max_workers = 4",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
    world.write(".belay.toml", "[fleet]\nremote = 'theirs'");
    world
        .ctl(&["config", "show"])
        .exits(2)
        .says(&["cannot set [fleet]"]);
}
