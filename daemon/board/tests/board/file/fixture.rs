//! `format-1.board` was written by the first release, from `story`. Every later one has to read it.

use std::{collections::BTreeSet, fs};

use belay_board::*;

use super::{Plain, frames};
use crate::rig::*;

const FIXTURE: &[u8] = include_bytes!("format-1.board");

/// Uses each variant of each type that is stored.
fn story(board: &Rig<Plain>) {
    let first = CardId::from_bits(0x0123_4567_89ab);
    let gates = [
        "pytest",
        "cargo:cli::a::b",
        "manual:It reads well",
        "finding:bandit:f00",
    ];
    let gates: Vec<Gate> = gates.map(|gate| gate.parse().unwrap()).into();
    let notes = vec![Note {
        at: 5,
        by: Actor::Imported {
            name: "Zoë".into()
        },
        text: "Old".into(),
    }];
    let past = Past {
        id: Some(first),
        created: Some(4),
        notes,
    };
    board
        .add(
            Draft {
                past,
                key: Some("PROJ-1".into()),
                ..Draft::new("First")
            },
            &IMPORT,
        )
        .unwrap();
    let scout = Origin::Scout {
        worker: "scout".into(),
        parent: Some(first),
    };
    let scanner = Origin::Scanner {
        worker: "scan".into(),
        scanner: "bandit".into(),
    };
    let origins = [MINE, scout, scanner, agent_of(first)].into_iter();
    let lists = [List::Done, List::Blocked, List::InProgress, List::Review];
    let others: Vec<_> = (origins.zip(lists))
        .map(|(origin, list)| {
            board
                .add(
                    Draft {
                        list,
                        ..Draft::new(origin.kind())
                    },
                    &origin,
                )
                .unwrap()
                .card
                .id
        })
        .collect();
    let change = edit(|edit| {
        (edit.title, edit.body) = (Some("Fix the parser".into()), Some("Leap\ndays".into()));
        (edit.priority, edit.assignee) = (Some(-300), Some(Some("w".into())));
        (edit.add_labels, edit.add_gates) = (words("build bug"), gates.clone());
        edit.add_dependencies = vec![others[0]];
    });
    board
        .edit(first, change, &ME)
        .and(board.note(first, "Mine", &agent_of(first).actor()))
        .unwrap();

    let take = || board.take(&anyone()).unwrap().1;
    take();
    board.time.pass(20 * MINUTE);
    board
        .release(
            first,
            take(),
            Release {
                note: Some("No".into()),
                ..Outcome::Failed.into()
            },
        )
        .unwrap();
    board
        .release(first, take(), Outcome::Returned.into())
        .unwrap();
    take();
    board.move_to(first, List::Backlog, &ME).unwrap();
    let statuses = [
        GateStatus::Passed,
        GateStatus::Failed,
        GateStatus::Pending,
        GateStatus::NotRun,
    ];
    let judged = gates.into_iter().chain([Gate::Check {
        name: "verify".into(),
    }]);
    let result = |(gate, &status)| GateResult {
        gate,
        status,
        commit: "abc".into(),
        reason: "Why".into(),
        by: "belay".into(),
    };
    let work = Work {
        worktree: Some("/w".into()),
        traces: words("t1 t2"),
        results: judged.zip(statuses.iter().cycle()).map(result).collect(),
        pull_request: Some("https://forge.example/1".into()),
        ..work("abc")
    };
    board.record(first, take(), work).unwrap();
}

/// All that the cards hold, with their places for the ids that were random.
fn told(board: &dyn Board) -> String {
    let cards = board.all().unwrap();
    let named = |text: String, (n, card): (usize, &Card)| {
        text.replace(&card.id.to_string(), &format!("#{n}"))
    };
    cards.iter().enumerate().fold(format!("{cards:#?}"), named)
}

#[test]
fn a_board_of_the_first_version_opens_and_goes_on() {
    let mut board = Rig::<Plain>::new();
    story(&board);
    let expected = told(&*board);
    board.close();
    fs::write(board.backend.path(), FIXTURE).unwrap();
    board.reopen();
    assert_eq!(told(&*board), expected);

    let card = board.get("0123456789ab".parse().unwrap()).unwrap();
    assert_eq!(
        BTreeSet::from_iter(card.history.iter().map(|event| event.what.name())).len(),
        10
    );
    board.release(card.id, 5, Outcome::Returned.into()).unwrap();
    assert_eq!(board.take(&anyone()), Some((card.id, 6)));
}

#[test]
fn the_example_in_the_docs_is_what_a_claim_writes() {
    let board = Rig::<Plain>::new();
    board
        .add(
            draft("a", |draft| draft.past.id = "0123456789ab".parse().ok()),
            &IMPORT,
        )
        .unwrap();
    board.take(&anyone()).unwrap();
    let file = board.backend.bytes();
    let [.., claim, seal] = frames(&file)[..] else {
        unreachable!()
    };

    let docs = include_str!("../../../../../docs/formats.md");
    let example = docs
        .split_once("The body of a claim")
        .unwrap()
        .1
        .split("```")
        .nth(1)
        .unwrap();
    let digits = example
        .lines()
        .flat_map(|line| line.split("  ").next().unwrap().split_whitespace());
    let bytes: Vec<_> = digits
        .map(|byte| u8::from_str_radix(byte, 16).unwrap())
        .collect();
    assert_eq!(bytes, file[claim + 12..seal]);
}
