//! Pausing, stopping, the cap and schedules.

use rustix::process::Signal;

use super::{FIX, Shop};
use crate::harness::{Sleeper, wait_for};

#[test]
fn a_paused_worker_finishes_its_card_and_claims_no_more() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "maker",
        "passes: 1",
        &format!("echo began; await go; {FIX}"),
    );
    shop.fleet("start maker").exits(0);
    shop.fleet("start maker")
        .exits(2)
        .says(&["already running"]);
    shop.fleet("pause nobody")
        .exits(2)
        .says(&["no crew or worker"]);
    let first = shop.add("First", &[]);
    shop.until_logged("maker-1", "began");
    let worker = shop.listed("maker-1");
    assert_eq!([&worker["state"], &worker["card"]], ["working", &first]);

    shop.fleet("pause maker").exits(0);
    let second = shop.add("Second", &[]);
    shop.signal("go");
    shop.until_worker("maker-1", "paused");
    shop.expect(&first, "review", &[]);
    shop.expect(&second, "backlog", &[]);
    shop.fleet("resume maker-1").exits(0);
    shop.until_worker("maker-1", "working");
    shop.fleet("stop --finish").exits(0);
    shop.expect(&second, "review", &[]);
    assert_eq!(shop.listed("maker-1")["state"], "stopped");
}

#[test]
fn stopping_kills_the_agent_and_costs_no_attempt() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    shop.worker("maker", "passes: 1", &sleeper.command());
    let id = shop.add("Mend addition", &[]);
    shop.fleet("start maker").exits(0);
    sleeper.wait_until_running(1);
    shop.fleet("stop maker").exits(0);
    assert_eq!(sleeper.pids(), [0; 0]);

    let client = shop.run_in_background("maker");
    sleeper.wait_until_running(1);
    client.signal(Signal::TERM);
    client.finish();
    assert_eq!(sleeper.pids(), [0; 0]);
    assert_eq!(shop.expect(&id, "backlog", &[])["attempts"], 0);
}

#[test]
fn no_more_work_at_once_than_the_cap() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    shop.write(
        shop.belay_home.join("config.toml"),
        "[fleet]\nmax_workers = 2",
    );
    shop.worker("maker", "passes: 1", &sleeper.command());
    shop.crew("pair", "maker = 2");
    for title in ["One", "Two", "Three", "Four"] {
        shop.add(title, &[]);
    }
    let waits = |name: &str, cap: &str| shop.listed(name)["reason"].as_str().unwrap().contains(cap);
    shop.fleet("start pair --max-workers 1").exits(0);
    sleeper.wait_until_running(1);
    wait_for("one of the pair to wait", || {
        ["pair-maker-1", "pair-maker-2"]
            .iter()
            .any(|it| waits(it, "cap is 1"))
    });
    shop.fleet("start maker").exits(0);
    sleeper.wait_until_running(2);
    shop.crew("late", "maker = 1");
    shop.fleet("start late").exits(0);
    wait_for("the last crew to wait", || {
        waits("late-maker-1", "cap is 2")
    });
    assert_eq!(sleeper.pids().len(), 2);

    shop.fleet("stop maker").exits(0);
    shop.until_worker("late-maker-1", "working");
}

#[test]
fn a_scheduled_worker_waits_for_its_time_unless_it_is_run() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1\nschedule: '0 0 29 2 *'", FIX);
    let id = shop.add("Mend addition", &[]);
    shop.fleet("start maker").exits(0);
    assert!(shop.until_worker("maker-1", "scheduled")["next_unix_ms"].is_i64());
    shop.fleet("stop").exits(0);
    assert!(!shop.log("maker").contains("claimed"));
    shop.fleet("run maker").exits(0);
    shop.expect(&id, "review", &[]);
}

#[test]
#[ignore = "waits for the next minute"]
fn a_schedule_wakes_a_whole_crew_until_its_work_is_done() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1", FIX);
    shop.worker("checker", "role: reviewer\npasses: 1", &super::approve());
    shop.crew("pair", "maker = 1\nchecker = 1");
    let id = shop.add("Mend addition", &[]);
    shop.ctl(&["fleet", "start", "pair", "--schedule", "* * * * *"])
        .exits(0);
    let watch = [
        "board", "claim", "--worker", "watcher", "--label", "after", "--wait", "3m",
    ];
    shop.add(
        "Comes after",
        &[
            "--label",
            "after",
            "--assignee",
            "watcher",
            "--depends-on",
            &id,
        ],
    );
    shop.ctl(&watch).exits(0);
    shop.expect(&id, "done", &["approved"]);
    for worker in ["pair-maker-1", "pair-checker-1"] {
        shop.until_worker(worker, "scheduled");
    }
}
