//! Calls are undone like any other step, whether or not their server still runs.

use serde_json::json;

use super::*;

#[test]
fn a_running_server_sees_undo_and_redo_and_still_verifies() {
    let Some(world) = world() else { return };
    let mut link = connect(&mut proxy(&world, &[]));
    link.call("write", json!({"path": "a.txt", "content": "second"}))
        .ok();
    world.write("mine", "the user's");
    for (command, expected) in [("undo", "first"), ("redo", "second")] {
        world.ctl(&[command]).ok();
        assert_eq!(link.call("read", json!({"path": "a.txt"})).ok(), expected);
    }
    link.call("delete_file", json!({"path": "a.txt"})).ok();
    link.close();
    let verdict = world.json(&["verify"]);
    assert_eq!(verdict["status"], "PASS", "{verdict:#}");
    world.ctl(&["undo"]).ok();
    assert_eq!(
        [world.read("a.txt"), world.read("mine")],
        ["second", "the user's"]
    );
}

#[test]
fn a_server_is_confined() {
    let Some(world) = world() else { return };
    let (secret, planted) = (world.home.join("secret"), world.outside.join("planted"));
    world.write(&secret, "hidden");
    let mut link = connect(&mut proxy(&world, &[]));
    assert!(link.call("read", json!({"path": secret})).failed);
    link.call("write", json!({"path": planted, "content": "x"}));
    assert!(!world.has(&planted));
}
