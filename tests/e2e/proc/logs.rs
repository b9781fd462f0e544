//! What a process prints.

use std::process::Stdio;

use super::*;
use crate::harness::Background;

/// B1.
#[test]
fn a_flood_is_capped_with_its_tail_kept_and_its_loss_marked_whoever_reads_it() {
    let world = World::new();
    let flood = format!(
        "echo first; {}; yes 0123456789012345678 | head -c 100000000; echo last",
        awaiting("go")
    );
    start(
        &world,
        "job",
        "--log-size 1MB --ready-log first --wait",
        &flood,
    )
    .ok();
    let follow = &mut world.belayctl(&["proc", "logs", "job", "--follow"]);
    let _stuck = Background::writing_to(follow, Stdio::piped());
    world.write("go", "");
    proc(&world, "wait job").ok();

    let sizes = world.host("find $BELAY_HOME/processes -name '*.log' -printf '%s\n'");
    assert!(
        sizes
            .lines()
            .map(|it| it.parse::<u64>().unwrap())
            .sum::<u64>()
            <= 1_000_000
    );
    let log = proc(&world, "logs job").ok();
    let (mark, kept) = log.split_once('\n').unwrap();
    assert!(
        mark.ends_with("bytes of the log were dropped here]"),
        "{mark}"
    );
    let lost: usize = mark.split(' ').nth(1).unwrap().parse().unwrap();
    assert!((100_000_011..100_000_100).contains(&(lost + kept.len())));
    assert!(kept.len() > 800_000 && kept.starts_with("0123") && kept.ends_with("678\nlast\n"));
}

#[test]
fn a_log_is_followed_to_the_end_with_times_and_can_be_tailed() {
    let world = World::new();
    let script = format!(
        "echo one; printf tw >&2; {}; echo o; echo three",
        awaiting("go")
    );
    start(&world, "job", "", &script).ok();
    let follower = Background::start(&mut world.belayctl(&["proc", "logs", "job", "-f"]));
    follower.wait_for_stdout("tw");
    world.write("go", "");
    let followed = follower.finish().says(&["belay: exited"]);
    assert_eq!(followed.ok(), "one\ntwo\nthree\n");

    world.ctl(&["daemon", "stop"]).ok();
    let tail = proc(&world, "logs job --tail 2 --timestamps").ok();
    let lines: Vec<_> = tail
        .lines()
        .map(|it| it.split_once("Z ").unwrap())
        .collect();
    assert_eq!([lines[0].1, lines[1].1], ["two", "three"]);
    assert!(lines.len() == 2 && lines[0].0 <= lines[1].0 && lines[0].0.starts_with("20"));
}

#[test]
fn a_secret_is_redacted_however_it_is_cut_and_no_other_variable_is_stored() {
    let mut world = World::new();
    world.export("API_TOKEN", "abcdefgh12345678ijklmnop");
    world.export("UNPASSED", "only-in-memory");
    let script = format!(
        "printf 'a %.12s' $API_TOKEN; {}; echo ${{API_TOKEN#????????????}} z",
        awaiting("go")
    );
    start(
        &world,
        "job",
        "--env API_TOKEN --ready-log ^a --wait",
        &script,
    )
    .ok();
    world.write("go", "");
    proc(&world, "wait job").ok();
    let log = proc(&world, "logs job").ok();
    assert_eq!(log.replace("[REDACTED:API_TOKEN]", ""), "a  z\n");

    let stored = world.host("cat $BELAY_HOME/processes/*/job/process.jsonl");
    let hex = |text: &str| String::from_iter(text.bytes().map(|it| format!("{it:02x}")));
    assert!(stored.contains(&hex("API_TOKEN=")) && !stored.contains(&hex("UNPASSED")));
}
