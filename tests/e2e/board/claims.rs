use std::{
    io::Write,
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use super::{add, audited, board, each, json};
use crate::harness::{Background, Outcome, World};

/// B2. A third of the processes share each worker's name.
fn one_of_sixteen_wins(rounds: usize) {
    let world = World::new();
    for round in 0..rounds {
        let id = add(&world, &format!("round {round}"), &[]);
        let start = |index| {
            let line = format!(
                "read _; exec $BELAYCTL board claim --json --worker w{}",
                index % 3
            );
            let mut command = world.shell(&line);
            let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
            command.stderr(Stdio::piped()).spawn().unwrap()
        };
        let mut racers: Vec<Child> = (0..16).map(start).collect();
        for racer in &mut racers {
            racer.stdin.take().unwrap().write_all(b"\n").unwrap();
        }
        let ended = racers.into_iter().map(|it| it.wait_with_output().unwrap());
        let winners: Vec<_> = ended.map(Outcome::from).filter(|it| it.code != 4).collect();
        assert_eq!(winners.len(), 1, "{winners:#?}");
        assert_eq!(winners[0].json()["id"], id);
    }
    let claims = audited(&world)
        .into_iter()
        .filter(|it| it.starts_with("card_claimed"));
    assert_eq!(claims.count(), rounds);
    world.ctl(&["audit", "verify"]).ok();
}

#[test]
fn sixteen_processes_claim_one_card_and_one_wins() {
    one_of_sixteen_wins(5);
}

#[test]
#[ignore = "starts 1,600 clients"]
fn sixteen_processes_claim_one_card_a_hundred_times() {
    one_of_sixteen_wins(100);
}

fn claim(world: &World, flags: &[&str]) -> (String, String) {
    let card = json(world, &[&["claim", "--worker"], flags].concat());
    assert_eq!(card["list"], "in_progress");
    (
        card["id"].as_str().unwrap().into(),
        card["token"].to_string(),
    )
}

#[test]
fn a_claim_takes_what_fits_by_priority_and_then_age() {
    let world = World::new();
    let old = add(&world, "old", &[]);
    let young = add(&world, "young", &["--label", "docs"]);
    let urgent = add(&world, "urgent", &["--priority", "1"]);
    let anns = add(&world, "Ann's", &["--priority", "9", "--assignee", "ann"]);
    let later = add(&world, "later", &["--priority", "9", "--depends-on", &old]);
    assert_eq!(claim(&world, &["bob", "--label", "docs"]).0, young);
    assert_eq!(claim(&world, &["bob"]).0, urgent);
    let (id, token) = claim(&world, &["bob"]);
    assert_eq!(id, old);
    board(&world, &["claim", "--worker", "bob"]).exits(4);
    board(&world, &["release", &id, "--token", &token, "--to", "done"]).ok();
    assert_eq!(claim(&world, &["bob"]).0, later);
    assert_eq!(claim(&world, &["ann"]).0, anns);
}

/// B3, as far as the board goes. Nothing but the daemon's timer ends these leases.
#[test]
fn a_lapse_requeues_the_card_fences_its_holder_and_the_third_blocks_it() {
    let world = World::new();
    let id = add(&world, "flaky", &[]);
    let watcher =
        Background::start(&mut world.belayctl(&["--json", "board", "watch", "--after", "0"]));
    let lapse = |attempt| {
        let (_, token) = claim(&world, &["w", "--lease", "100ms"]);
        watcher.wait_for_stdout(&format!("lapsed on attempt {attempt}"));
        token
    };
    let stale = lapse(1);
    let (_, token) = claim(&world, &["w"]);
    assert!(token.parse::<u64>().unwrap() > stale.parse().unwrap());
    board(&world, &["renew", &id, "--token", &stale]).exits(1);
    board(&world, &["release", &id, "--token", &stale, "--to", "done"]).exits(1);
    let failed = json(
        &world,
        &[
            "release", &id, "--token", &token, "--failed", "--note", "no agent",
        ],
    );
    assert_eq!(
        json!([failed["list"], failed["attempts"]]),
        json!(["backlog", 2])
    );
    assert_eq!(each(&failed["notes"], "text"), ["no agent"]);
    lapse(3);
    assert_eq!(json(&world, &["show", &id])["list"], "blocked");
    board(&world, &["claim", "--worker", "w"]).exits(4);

    let seen: Vec<Value> = watcher
        .stdout()
        .lines()
        .map(|it| it.parse().unwrap())
        .collect();
    let kinds: Vec<_> = seen.iter().map(|it| &it["event"]["kind"]).collect();
    assert_eq!(
        kinds,
        [
            "added", "claimed", "lapsed", "claimed", "failed", "claimed", "lapsed"
        ]
    );
    let events = audited(&world);
    for event in [
        format!("card_lapsed {id} backlog"),
        format!("card_fenced {id} token {stale}"),
    ] {
        assert!(events.contains(&event), "{events:#?}");
    }
    assert_eq!(json(&world, &["move", &id, "backlog"])["attempts"], 0);
}

#[test]
fn a_renewed_claim_outlives_its_first_lease_and_a_restart_but_not_a_move() {
    let world = World::new();
    add(&world, "slow", &[]);
    let (id, token) = claim(&world, &["w", "--lease", "3s"]);
    board(&world, &["renew", &id, "--token", &token, "--lease", "1h"]).ok();
    world.ctl(&["daemon", "stop"]).ok();
    board(&world, &["claim", "--worker", "other", "--wait", "3s"]).exits(4);
    board(&world, &["renew", &id, "--token", &token]).ok();
    board(&world, &["move", &id, "blocked"]).ok();
    board(&world, &["renew", &id, "--token", &token]).exits(1);
}

#[test]
fn a_claim_that_cannot_be_audited_is_not_made() {
    let world = World::new();
    let id = add(&world, "a", &[]);
    let (log, aside) = (world.belay_home.join("audit"), world.outside.join("audit"));
    std::fs::rename(&log, &aside).unwrap();
    world.write(&log, "");
    board(&world, &["claim", "--worker", "w"])
        .exits(125)
        .says(&["cannot audit a claim"]);
    std::fs::remove_file(&log).unwrap();
    std::fs::rename(&aside, &log).unwrap();
    assert_eq!(claim(&world, &["w"]).0, id);
}
