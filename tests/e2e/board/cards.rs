use rustix::process::Signal;
use serde_json::json;

use super::{add, audited, board, each, json};
use crate::harness::{Outcome, World, is_alive, send, text, wait_for};

#[test]
fn a_card_is_added_once_edited_found_and_outlives_a_killed_daemon() {
    let world = World::new();
    assert_eq!(json(&world, &["list"]), json!([]));
    let card = json(&world, &["add", "Fix the date parser", "--label", "build"]);
    let id = card["id"].as_str().unwrap();
    assert_eq!(
        json!([
            card["list"],
            card["labels"],
            card["origin"]["kind"],
            card["created"]
        ]),
        json!(["backlog", ["build"], "person", true])
    );
    let again = board(&world, &["add", "Fix the date parser"]).says(&["already"]);
    assert_eq!(again.ok().trim(), id);

    let first = add(&world, "Choose a calendar", &["--priority", "-1"]);
    let flags =
        "--priority 5 --assignee ann --label a,b --remove-label build --gate pytest::t.py::test_a";
    let mut edit = vec!["edit", &id[..6], "--depends-on", &first[..6]];
    edit.extend(flags.split(' '));
    board(&world, &edit).ok();
    world.host(&format!(
        "printf 'Leap years\\r\\nbreak' | $BELAYCTL board edit {id} --body -"
    ));
    board(&world, &["note", id, "- seen on the 29th"]).ok();

    let pid = world.daemon_pid();
    send(pid, Signal::KILL);
    wait_for("the daemon to die", || !is_alive(pid));
    let card = json(&world, &["show", id]);
    let fields = [
        "priority",
        "assignee",
        "labels",
        "gates",
        "body",
        "waiting_for",
    ];
    assert_eq!(
        json!(fields.map(|it| &card[it])),
        json!([
            5,
            "ann",
            ["a", "b"],
            ["pytest::t.py::test_a"],
            "Leap years\nbreak",
            [first]
        ])
    );
    assert_eq!(
        each(&card["history"], "kind"),
        ["added", "edited", "edited", "noted"]
    );
    assert_eq!(each(&json(&world, &["search", "LEAP", "29th"]), "id"), [id]);
    assert_eq!(each(&json(&world, &["list", "--limit", "1"]), "id"), [id]);

    board(&world, &["move", &first, "Done"]).ok();
    assert_eq!(
        board(&world, &["list"]).ok(),
        format!(
            "backlog (1)\n  {id}  Fix the date parser  [a, b]  (priority 5; for ann)\n\n\
             done (1)\n  {first}  Choose a calendar  (priority -1)\n"
        )
    );
    let shown = board(&world, &["show", id]).ok();
    for part in [
        "done  Choose a calendar",
        "untried    pytest::t.py",
        "    - seen on the 29th",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(
        audited(&world).pop().unwrap(),
        format!("card_moved {first} done")
    );
    let elsewhere = ["list", "--workspace", &text(&world.outside)];
    assert_eq!(json(&world, &elsewhere), json!([]));
}

#[test]
fn a_wrong_request_is_explained_and_changes_nothing() {
    let world = World::new();
    let a = add(&world, "a", &[]);
    let b = add(&world, "b", &["--depends-on", &a]);
    let before = json(&world, &["list"]);
    let long = "x".repeat(70_000);
    for (args, code, phrase) in [
        (&["add", " "][..], 2, "title"),
        (&["add", "c", "--body", &long], 2, "body"),
        (
            &["add", "c", "--gate", "rm -rf ."],
            2,
            "never holds a command",
        ),
        (&["add", "c", "--depends-on", "nothing"], 2, "no card"),
        (&["show", "nothing"], 2, "belayctl board list"),
        (&["move", &a, "later"], 2, "use backlog, review"),
        (&["edit", &a], 2, "nothing to change"),
        (&["edit", &a, "--depends-on", &b], 1, "cycle"),
        (
            &["claim", "--worker", "w", "--lease", "0s"],
            2,
            "longer than zero",
        ),
        (&["claim", "--worker", "w", "--lease", "900y"], 2, "lease"),
        (&["claim", &b, "--worker", "w"], 4, "nothing to claim"),
        (
            &["release", &a, "--token", "1", "--to", "done"],
            1,
            "does not hold",
        ),
        (&["export", "--format", "xml"], 2, "csv"),
    ] {
        let outcome = board(&world, args).exits(code).says(&[phrase]);
        assert_eq!(outcome.stdout, "");
    }
    let endless = format!("yes | $BELAYCTL board note {a} -");
    Outcome::of(&mut world.shell(&endless))
        .exits(2)
        .says(&["larger than"]);
    assert_eq!(json(&world, &["list"]), before);
}

#[test]
fn what_is_shown_of_a_card_has_no_secret_and_cannot_steer_the_terminal() {
    let world = World::new();
    let key = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    let id = add(
        &world,
        "Rotate",
        &["--body", &format!("{key}\n\x1b[2J\u{202e}")],
    );
    for args in [&["show", &id][..], &["list", "--json"], &["export"]] {
        let shown = board(&world, args).ok();
        assert!(
            shown.contains("[REDACTED") && !shown.contains(&key),
            "{shown}"
        );
        assert!(!shown.contains('\x1b'), "{shown}");
    }
}

#[test]
fn a_purge_erases_what_was_pasted_into_a_card() {
    let world = World::new();
    let id = add(
        &world,
        "Use hunter2",
        &["--body", "hunter2", "--label", "ops"],
    );
    board(&world, &["note", &id, "hunter2"]).ok();
    let card = json(&world, &["purge", &id, "--title", "Use the password"]);
    assert_eq!(each(&card["notes"], "text"), [""; 0]);
    assert_eq!(card["labels"][0], "ops");
    let home = world.belay_home.display();
    let holders = |text| world.host(&format!("grep -rlD skip '{text}' '{home}' || true"));
    assert!(holders("Use the password").contains(".board"));
    assert_eq!(holders("hunter2"), "");
    assert_eq!(
        audited(&world).pop(),
        Some(format!("card_purged {id} backlog"))
    );
}
