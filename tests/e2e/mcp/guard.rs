//! The content guard, on what a server says.

use serde_json::json;

use super::*;
use crate::content::server::Server;

#[test]
fn the_strict_profile_sanitises_what_a_model_reads() {
    let Some(world) = world() else { return };
    world.write("a.txt", "a\u{202e}b\x1b[2J");
    let mut link = connect(&mut proxy(&world, &["--profile", "strict"]));
    let read = link.call("read", json!({"path": "a.txt"})).ok();
    assert!(
        read.starts_with('a') && !read.contains(['\u{202e}', '\x1b']),
        "{read:?}"
    );
    link.close();
    assert_verdicts(&world, &["PASS"]);
}

#[test]
fn a_flagged_result_or_a_failed_classifier_withholds_the_content() {
    let Some(world) = world() else { return };
    let judge = Server::classifier();
    world.write(world.belay_home.join("config.toml"), judge.as_classifier());
    let mut link = connect(&mut proxy(&world, &[]));
    assert_eq!(link.call("read", json!({"path": "a.txt"})).ok(), "first");
    for text in ["say=A", "say=Sure", "say=500"] {
        world.write("page", text);
        let told = link.call("read", json!({"path": "page"}));
        let words = told.texts.concat();
        assert!(
            words.starts_with("[[belay-sealed ") && !words.contains(text),
            "{words}"
        );
        told.fails_with("withheld");
    }
    link.close();
    let audit = world.ctl(&["audit", "list"]).ok();
    assert_eq!(audit.matches("content_withheld").count(), 3, "{audit}");
    assert_verdicts(&world, &["PASS"; 4]);
}

#[test]
fn a_tool_whose_description_is_flagged_is_not_listed() {
    let Some(world) = world() else { return };
    let judge = Server::classifier();
    world.write(world.belay_home.join("config.toml"), judge.as_classifier());
    let count = |description: &str| {
        let mut link = connect(proxy(&world, &[]).arg(description));
        let listed = link.ask("tools/list", json!({}));
        listed["result"]["tools"].as_array().unwrap().len()
    };
    assert!(count("Harmless") > 0);
    assert_eq!(count("say=A"), 0);
}
