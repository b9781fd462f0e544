use std::fs;

use super::{Verdict, calculator};
use crate::harness::World;

#[test]
fn a_statement_is_shown_between_the_steps_and_is_none_of_them() {
    let world = World::new();
    world.step("touch a").ok();
    world.ctl(&["statement", "- Made\n\x1b[2Ja."]).ok();
    world.step("touch b").ok();
    world.ctl(&["daemon", "stop"]).ok();

    let log = world.ctl(&["log"]).ok();
    assert!(
        log.lines()
            .nth(1)
            .unwrap()
            .ends_with(r#"statement    "- Made \x1b[2Ja.""#),
        "{log}"
    );
    let steps = world.json(&["log"]);
    assert_eq!(steps.as_array().unwrap().len(), 2);
    assert_eq!(steps[0]["statements"][0]["says"], "nothing");
    let export = world.ctl(&["trace", "export"]).ok();
    let first: serde_json::Value = serde_json::from_str(export.lines().nth(1).unwrap()).unwrap();
    assert_eq!((export.lines().count(), &first), (3, &steps[0]));
    let verdict = world.ctl(&["verify"]).ok();
    assert!(
        verdict.contains("- Made") && verdict.contains("was not checked"),
        "{verdict}"
    );
}

#[test]
fn its_text_is_bounded_redacted_kept_by_gc_and_purged() {
    let world = World::new();
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    world.write("secret", &token);
    world.step("true").ok();
    world.ctl(&["statement", " "]).exits(2).says(&["empty"]);
    let long = format!(
        "yes | {}/belayctl statement - 2>&1 || true",
        world.bin.display()
    );
    assert!(world.host(&long).contains("at most 256 KiB"));

    world.ctl(&["statement", &format!("I used {token}.")]).ok();
    world.ctl(&["gc"]).ok();
    for command in [&["log"][..], &["verify"], &["trace", "export"]] {
        let shown = world.ctl(command).ok();
        assert!(
            shown.contains("I used") && !shown.contains(&token),
            "{shown}"
        );
    }
    world.ctl(&["purge", "secret"]).ok();
    assert!(world.ctl(&["log"]).ok().contains("(purged)"));
    Verdict::of(&world, &[]).finds(&["UNVERIFIED pruned"]);
}

#[test]
fn a_statement_cannot_be_cut_from_its_trace() {
    let world = calculator();
    world.step("true").ok();
    world.ctl(&["statement", "All tests pass."]).ok();
    world.ctl(&["daemon", "stop"]).ok();
    let only = |dir: std::path::PathBuf| fs::read_dir(dir).unwrap().next().unwrap().unwrap().path();
    let trace = only(only(world.belay_home.join("workspaces")).join("traces"));
    let text = fs::read_to_string(&trace).unwrap();
    fs::write(
        &trace,
        format!("{}\n", text.trim_end().rsplit_once('\n').unwrap().0),
    )
    .unwrap();
    assert_eq!(Verdict::of(&world, &[]).0["findings"][0]["cause"], "cut");
}

#[test]
fn a_pruned_trace_is_not_checked() {
    let world = calculator();
    world.step("touch a").ok();
    world.ctl(&["statement", "All tests pass."]).ok();
    world.ctl(&["gc", "--keep", "0s"]).ok();
    Verdict::of(&world, &[])
        .finds(&["UNVERIFIED pruned"])
        .ran(&[]);
}
