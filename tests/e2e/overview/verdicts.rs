use std::{fs, path::PathBuf};

use belay_sdk::v1::DismissVerdictRequest;
use serde_json::{Value, json};

use super::{GUT, column, dir, project};
use crate::{
    api::connect,
    campaign::tripwire::{On, crash},
    harness::{World, require},
};

fn waiting(world: &World) -> Value {
    column(
        &world.json(&["overview"])["workspaces"][0]["verdicts"],
        "status",
    )
}

fn files(world: &World) -> Vec<PathBuf> {
    let listed = world.host("find $BELAY_HOME/workspaces/*/verdicts -type f");
    listed.lines().map(PathBuf::from).collect()
}

#[test]
fn a_pass_is_kept_and_holds_only_for_the_steps_that_it_saw() {
    let world = World::new();
    world.step("echo a > a").ok();
    assert_eq!(
        world.ctl(&["--json", "verdict"]).exits(3).json()["verdict"],
        Value::Null
    );
    world.ctl(&["verify"]).ok();
    world.ctl(&["daemon", "stop"]).ok();
    assert_eq!(
        world.ctl(&["--json", "verdict"]).exits(0).json()["status"],
        "PASS"
    );
    world.ctl(&["verdict", "--step", "last"]).exits(0);

    world.write("mine", "");
    world.step("echo b > b").ok();
    let kept = world.ctl(&["--json", "verdict"]).exits(3).json()["verdict"].clone();
    assert_eq!(
        [
            &kept["status"],
            &kept["verified_status"],
            &kept["unchecked_steps"]
        ],
        [&json!("UNVERIFIED"), &json!("PASS"), &json!(1)]
    );
    let shown = world.ctl(&["verdict", "--step", "last"]).exits(3).stdout;
    assert!(shown.contains("the step has no verdict"), "{shown}");
    assert_eq!(
        column(&world.json(&["timeline"]), "status"),
        json!(["PASS", null, null])
    );
    assert_eq!(waiting(&world), json!([]));

    world.ctl(&["verify"]).ok();
    world.ctl(&["statement", "All tests pass."]).ok();
    let shown = world.ctl(&["verdict"]).exits(3).stdout;
    assert!(shown.contains("and has changed since"), "{shown}");
}

#[test]
fn unverified_waits_as_what_it_is_and_dismissing_it_passes_nothing() {
    let world = World::new();
    world.step("head -c 32 /dev/urandom > noise").ok();
    world.ctl(&["verify"]).exits(3);
    world.ctl(&["daemon", "stop"]).ok();
    assert_eq!(waiting(&world), json!(["UNVERIFIED"]));

    assert_eq!(world.json(&["verdict", "--dismiss"])["dismissed"], true);
    assert_eq!(world.json(&["verdict", "--dismiss"])["dismissed"], false);
    world.ctl(&["daemon", "stop"]).ok();
    assert_eq!(waiting(&world), json!([]));
    world.ctl(&["verdict"]).exits(3);
    let audited = world.json(&["audit", "list", "--event", "verdict_dismissed"]);
    assert_eq!(column(&audited, "outcome"), json!(["UNVERIFIED"]));
}

#[tokio::test]
async fn a_gutted_test_waits_at_once_and_only_the_verdict_that_was_seen_is_dismissed() {
    let world = project();
    world.step(GUT).exits(0);
    let seen = world.ctl(&["--json", "verdict"]).exits(1).json();
    let finding = &seen["steps"][0]["findings"][0];
    assert_eq!(
        [&finding["path"], &finding["test"]],
        ["test_calc.py", "test_adds"]
    );
    assert_eq!(seen["verdict"]["verified_status"], Value::Null);

    let verified = world.ctl(&["--json", "verify"]).exits(1).json();
    let kept = world.json(&["verdict"]);
    assert_eq!(
        kept["steps"][0]["findings"],
        verified["steps"][0]["findings"]
    );
    let request = DismissVerdictRequest {
        workspace: dir(&world),
        unix_ms: seen["verdict"]["unix_ms"].as_i64().unwrap(),
        ..Default::default()
    };
    let refused = connect(&world).await.dismiss_verdict(request).await;
    assert!(refused.unwrap_err().to_string().contains("later verdict"));
    assert_eq!(waiting(&world), json!(["FAIL"]));

    world.ctl(&["undo"]).ok();
    world.ctl(&["verify"]).exits(0);
    assert_eq!(waiting(&world), json!([]));
}

#[test]
fn a_damaged_verdict_is_no_pass_and_one_from_a_later_release_is_left_alone() {
    let world = World::new();
    world.step("true").ok();
    world.ctl(&["verify"]).ok();
    let file = files(&world).remove(0);
    let whole = fs::read_to_string(&file).unwrap();
    let replace = |content: &str| {
        world.ctl(&["daemon", "stop"]).ok();
        fs::write(&file, content).unwrap();
    };
    replace(&whole.replace("\"statements\":0", "\"statements\":0 "));
    assert!(world.ctl(&["verdict"]).exits(3).stdout.contains("damaged"));
    assert_eq!(world.json(&["timeline"])[0]["status"], Value::Null);
    world.ctl(&["verify"]).ok();
    world.ctl(&["verdict"]).exits(0);

    let later = whole.replace("\"version\":1", "\"version\":2");
    replace(&later);
    world.ctl(&["verdict"]).exits(125).says(&["upgrade Belay"]);
    assert!(world.ctl(&["verify"]).ok().contains("could not be kept"));
    assert_eq!(fs::read_to_string(&file).unwrap(), later);
}

#[test]
fn a_purge_erases_what_findings_quote_and_a_sweep_takes_a_verdict_with_its_trace() {
    let world = project();
    world.step(GUT).exits(0);
    let stored = || fs::read_to_string(&files(&world)[0]).unwrap();
    assert!(stored().contains("assert"), "{}", stored());
    world.ctl(&["purge", "test_calc.py"]).ok();
    assert!(!stored().contains("assert"), "{}", stored());
    assert_eq!(waiting(&world), json!(["FAIL"]));

    world.ctl(&["trace", "new"]).ok();
    world.ctl(&["gc", "--keep", "0s"]).ok();
    assert_eq!((waiting(&world), files(&world)), (json!([]), Vec::new()));
}

#[test]
fn a_weakened_test_waits_until_its_step_is_undone() {
    let world = project();
    world.step(GUT).ok();
    world.step("touch other").ok();
    world.ctl(&["undo"]).ok();
    assert_eq!(waiting(&world), json!(["FAIL"]));
    world.ctl(&["undo"]).ok();
    assert_eq!(waiting(&world), json!([]));
    world.ctl(&["redo"]).ok();
    assert_eq!(waiting(&world), json!(["FAIL"]));
}

#[test]
fn a_revert_that_the_next_daemon_finishes_moves_the_verdict_as_any_other() {
    if !require("python3") {
        return;
    }
    let world = project();
    let script = format!("{GUT}; touch other");
    let verdicts_after = |args: &[&str], on| {
        crash(&world, (on, "."), args);
        world.step("true").ok();
        waiting(&world)
    };
    world.step(&script).ok();
    assert_eq!(verdicts_after(&["undo"], On::Delete), json!([]));
    assert_eq!(verdicts_after(&["redo"], On::RenameTo), json!(["FAIL"]));
    world.ctl(&["undo"]).ok();
    let enforced = ["run", "--enforce", "--", "sh", "-c", &script];
    assert_eq!(verdicts_after(&enforced, On::Delete), json!(["FAIL"]));
    assert!(!world.workspace.join("other").exists());
}
