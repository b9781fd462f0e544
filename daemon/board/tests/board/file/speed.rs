//! Speed on a large board: `cargo test --release -p belay-board speed -- --ignored --nocapture`.

use std::{
    thread,
    time::{Duration, Instant},
};

use belay_board::*;

use super::Plain;
use crate::rig::*;

const CARDS: usize = 100_000;

/// Nine in ten come first and do not fit: by label, by assignee, or by a dependency.
fn card(n: usize) -> Draft {
    draft(
        &format!("Fix the parser for dates of the form {n}"),
        |draft| {
            draft.body = "It fails on leap days, and in the last week of the year. ".repeat(4);
            (draft.labels, draft.priority) = (words("build parser"), (n % 10) as i32);
            draft.gates = vec!["pytest".parse().unwrap()];
            match n % 10 {
                0 => {}
                1..4 => draft.labels = words("docs"),
                4..7 => draft.assignee = Some("kim".into()),
                _ => draft.dependencies = vec![Dependency::Draft(1)],
            }
        },
    )
}

fn timed<T>(what: &str, run: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    let result = run();
    println!("{what}: {:.1?}", start.elapsed());
    (result, start.elapsed())
}

fn median(what: &str, times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.collect();
    times.sort();
    let [median, tail] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    println!("{what}: median {median:.2?}, 99th percentile {tail:.2?}");
    median
}

#[test]
#[ignore = "a benchmark, for a release build on a quiet machine"]
fn on_a_hundred_thousand_cards() {
    let place = Plain::default();
    let board = FileBoard::open(&place.path()).unwrap();
    timed("add all", || {
        board
            .add_all((0..CARDS).map(card).collect(), &MINE)
            .unwrap()
    });
    drop(board);
    let (board, open) = timed("open", || FileBoard::open(&place.path()).unwrap());
    println!("file: {} bytes", place.bytes().len());

    let builder = filter("w", |filter| filter.labels = words("build"));
    let claim = || {
        let start = Instant::now();
        board.claim(&builder, &Wait::none()).unwrap().unwrap();
        start.elapsed()
    };
    let alone = median("claim", (0..1000).map(|_| claim()));
    let ((), together) = timed("8,960 claims from 64 threads", || {
        thread::scope(|scope| {
            (0..64).for_each(|_| _ = scope.spawn(|| (0..140).map(|_| claim()).max()))
        });
    });
    let idle = filter("idle", |filter| filter.labels = words("new"));
    let handover = |n: i32| {
        thread::scope(|scope| {
            let waiter = scope.spawn(|| {
                board
                    .claim(&idle, &Wait::at_most(PATIENCE))
                    .unwrap()
                    .map(|_| Instant::now())
            });
            thread::sleep(Duration::from_millis(2));
            let start = Instant::now();
            board
                .add(
                    draft(&n.to_string(), |draft| draft.labels = words("new")),
                    &MINE,
                )
                .unwrap();
            waiter.join().unwrap().unwrap() - start
        })
    };
    let woken = median("from adding to holding", (0..200).map(handover));
    let nothing = Query {
        text: "absent".into(),
        ..Query::default()
    };
    timed("search", || board.list(&nothing).unwrap());
    for format in [Format::Json, Format::Csv, Format::Markdown] {
        let (file, _) = timed(&format!("export {format}"), || {
            export(&board.all().unwrap(), format)
        });
        timed(&format!("read {} bytes of it", file.len()), || {
            import(&file, Some(format), "").unwrap()
        });
    }

    if !cfg!(debug_assertions) {
        assert!(open < Duration::from_secs(1) && alone < Duration::from_millis(3));
        assert!(8960.0 / together.as_secs_f64() > 2000.0 && woken < Duration::from_millis(50));
    }
}
