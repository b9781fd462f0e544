//! Workers that die, are slow, or lose their claim.

use rustix::process::Signal;

use super::{FIX, Shop};
use crate::harness::{Sleeper, is_alive, send, wait_for};

#[test]
fn a_killed_workers_card_is_finished_by_another() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    shop.worker(
        "doomed",
        "passes: 1",
        &format!("echo begun >begun.txt; {}", sleeper.command()),
    );
    shop.worker(
        "heir",
        "passes: 1",
        &format!("mv begun.txt ended.txt; {FIX}"),
    );
    let id = shop.add("Mend addition", &[]);
    let client = shop.run_in_background("doomed");
    sleeper.wait_until_running(1);
    shop.fleet("start heir").exits(0);

    client.signal(Signal::KILL);
    shop.until_card(&id, "review");
    assert_eq!(sleeper.pids(), [0; 0]);
    assert_eq!(shop.expect(&id, "review", &["was killed"])["attempts"], 1);
    assert_eq!(shop.on_branch(&id, "ended.txt"), "begun\n");
}

#[test]
fn a_slow_worker_keeps_its_card() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "slow",
        "passes: 1\nlease: 2s",
        &format!("echo began; await go; {FIX}"),
    );
    let id = shop.add("Mend addition", &[]);
    shop.fleet("start slow").exits(0);
    shop.until_logged("slow-1", "began");
    // For more than two leases.
    shop.ctl(&["board", "claim", "--worker", "rival", "--wait", "5s"])
        .exits(4);
    shop.signal("go");
    shop.until_card(&id, "review");
    assert_eq!(shop.card(&id)["attempts"], 0);
    assert_eq!(shop.log("slow-1").matches("claimed card").count(), 1);
}

#[test]
fn a_result_on_a_lost_claim_is_rejected() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    let script = format!("{FIX}; git commit -qam Mend; {}", sleeper.command());
    shop.worker("maker", "passes: 1\nlease: 2s", &script);
    let id = shop.add("Mend addition", &[]);
    shop.fleet("start maker").exits(0);
    sleeper.wait_until_running(1);

    shop.ctl(&["board", "move", &id, "blocked"]).exits(0);
    shop.until_logged("maker-1", "the result is rejected");
    assert_eq!(sleeper.pids(), [0; 0]);
    shop.expect(&id, "blocked", &[]);
    assert!(shop.on_branch(&id, "calc.py").contains("a - b"));
}

#[test]
fn an_agent_that_finishes_while_the_lease_lapses_moves_no_branch() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    shop.worker(
        "maker",
        "passes: 1\nlease: 2s",
        &format!("{} || {FIX}", sleeper.command()),
    );
    let id = shop.add("Mend addition", &[]);
    shop.fleet("start maker --once").exits(0);
    sleeper.wait_until_running(1);

    // As when the machine sleeps.
    let (daemon, frozen) = (shop.daemon_pid(), std::time::Instant::now());
    send(daemon, Signal::STOP);
    send(sleeper.pids()[0], Signal::KILL);
    wait_for("the lease to run out", || {
        frozen.elapsed().as_millis() > 2100
    });
    send(daemon, Signal::CONT);
    shop.until_logged("maker-1", "the result is rejected");
    assert_eq!(shop.expect(&id, "backlog", &[])["attempts"], 1);
    assert!(shop.on_branch(&id, "calc.py").contains("a - b"));
}

#[test]
fn a_daemon_that_ends_leaves_no_card_stranded() {
    let Some(shop) = Shop::new() else { return };
    let sleeper = Sleeper::new();
    let go = shop.shared().join("go");
    let script = format!("[ -e {} ] || {}; {FIX}", go.display(), sleeper.command());
    shop.worker("maker", "passes: 1", &script);
    let id = shop.add("Mend addition", &[]);
    shop.fleet("start maker").exits(0);
    sleeper.wait_until_running(1);
    shop.ctl(&["daemon", "stop"]).exits(0);
    assert_eq!(shop.expect(&id, "backlog", &[])["attempts"], 0);
    assert!(shop.listed("maker-1").is_null());
    assert!(shop.log("maker").contains("stopped: the daemon stopped"));

    shop.fleet("start maker").exits(0);
    sleeper.wait_until_running(1);
    let daemon = shop.daemon_pid();
    send(daemon, Signal::KILL);
    wait_for("the daemon and its agent to die", || {
        !is_alive(daemon) && sleeper.pids().is_empty()
    });
    shop.signal("go");
    shop.fleet("run maker").exits(0);
    assert_eq!(
        shop.expect(&id, "review", &["the daemon ended"])["attempts"],
        1
    );
}
