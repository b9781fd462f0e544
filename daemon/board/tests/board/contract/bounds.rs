use belay_board::*;

use crate::rig::*;

pub fn an_agent_is_held_to_notes_and_follow_ups<B: Backend>() {
    let mut board = Rig::<B>::new();
    let root = board.put("root");
    let agent = agent_of(root).actor();
    fails!(board.move_to(root, List::Done, &agent), Refused, "an agent");
    fails!(
        board.edit(root, Edit::default(), &agent),
        Refused,
        "an agent"
    );

    let pushy = draft("f0", |draft| {
        (draft.list, draft.key) = (List::Done, Some("survey:next".into()))
    });
    let mut last = board.add(pushy, &agent_of(root)).unwrap().card;
    assert_eq!((last.list, &last.key, last.hops), (List::Review, &None, 1));
    let more = |range: std::ops::Range<u32>| range.map(|n| Draft::new(format!("f{n}"))).collect();
    fails!(
        board.add_all(more(1..6), &agent_of(root)),
        Limit,
        "at most 5"
    );
    board.add_all(more(0..5), &agent_of(root)).unwrap();
    board.reopen();
    fails!(
        board.add(Draft::new("f5"), &agent_of(root)),
        Limit,
        "at most 5"
    );
    assert!(
        !board
            .add(Draft::new("f4"), &agent_of(root))
            .unwrap()
            .created
    );

    for hops in 2..=6 {
        last = board
            .add(Draft::new(format!("h{hops}")), &agent_of(last.id))
            .unwrap()
            .card;
        assert_eq!(last.hops, hops);
    }
    fails!(
        board.add(Draft::new("h7"), &agent_of(last.id)),
        Limit,
        "chain of 6"
    );
    // Being split does not start the count again.
    let scout = Origin::Scout {
        worker: "s".into(),
        parent: Some(last.id),
    };
    let clause = board.add(Draft::new("clause"), &scout).unwrap().card.id;
    fails!(
        board.add(Draft::new("h7"), &agent_of(clause)),
        Limit,
        "chain of 6"
    );
}

pub fn what_is_too_large_is_refused<B: Backend>() {
    let board = Rig::<B>::new();
    let many = |count: usize| (0..count).map(|n| format!("n{n}"));
    let bad = [
        (Draft::new("é".repeat(limits::TITLE + 1)), "301 characters"),
        (Draft::new("a\u{1b}[2J"), "U+001B"),
        (
            draft("a", |draft| draft.body = "x".repeat(limits::BODY + 1)),
            "the body",
        ),
        (
            draft("a", |draft| draft.labels = many(33).collect()),
            "32 labels",
        ),
        (
            draft("a", |draft| {
                draft.gates = many(65).map(|name| name.parse().unwrap()).collect()
            }),
            "64 gates",
        ),
        (
            draft("a", |draft| {
                draft.gates = vec![Gate::Check {
                    name: "verify".into(),
                }]
            }),
            "every card",
        ),
        (
            draft("a", |draft| {
                draft.gates = vec![Gate::Suite {
                    suite: "sh -c true".into(),
                    test: None,
                }]
            }),
            "command",
        ),
        (
            draft("a", |draft| {
                draft.dependencies = (0..257).map(Dependency::Draft).collect()
            }),
            "256 dep",
        ),
        (
            draft("a", |draft| draft.key = Some(String::new())),
            "the key is empty",
        ),
    ];
    for (draft, says) in bad {
        fails!(board.add(draft, &MINE), Invalid, says);
    }
    board.put_with(&"é".repeat(limits::TITLE), |draft| {
        draft.body = "x".repeat(limits::BODY)
    });
}

pub fn full_notes_stop_neither_a_person_nor_a_release<B: Backend>() {
    let board = Rig::<B>::new();
    let (id, long) = (board.put("a"), "x".repeat(limits::NOTE));
    let fill = |by: &Actor| {
        (0..)
            .take_while(|_| board.note(id, &long, by).is_ok())
            .count()
    };
    assert_eq!((fill(&agent_of(id).actor()), fill(&ME)), (16, 48));
    fails!(board.note(id, "x", &ME), Limit, "no room");
    fails!(board.note(id, " \n", &ME), Invalid, "empty");

    let (_, token) = board.take(&anyone()).unwrap();
    let note = Some(format!("first {} last", "é".repeat(limits::NOTE)));
    let card = board
        .release(
            id,
            token,
            Release {
                note,
                ..Outcome::Failed.into()
            },
        )
        .unwrap();
    let kept = &card.notes[64].text;
    assert!(kept.len() <= limits::NOTE && kept.starts_with("first") && kept.ends_with("last"));
}

pub fn history_keeps_its_first_event_and_its_latest<B: Backend>() {
    let mut board = Rig::<B>::new();
    let id = board.put("a");
    for priority in 1..=limits::HISTORY as i32 {
        board
            .edit(id, edit(|edit| edit.priority = Some(priority)), &ME)
            .unwrap();
    }
    let history = board.move_to(id, List::Done, &ME).unwrap().history;
    assert_eq!(history.len(), limits::HISTORY);
    assert_eq!(
        (
            history[0].what.name(),
            history[limits::HISTORY - 1].what.name()
        ),
        ("added", "moved")
    );
    board.reopen();
    assert_eq!(board.get(id).unwrap().history, history);
}

pub fn a_page_of_large_cards_ends_early<B: Backend>() {
    let (board, fit) = (Rig::<B>::new(), limits::PAGE_TEXT / limits::BODY);
    let large = |n: usize| draft(&n.to_string(), |it| it.body = "x".repeat(limits::BODY));
    board
        .add_all((0..=fit).map(large).collect(), &MINE)
        .unwrap();
    let first = board.list(&Query::default()).unwrap();
    assert_eq!(first.cards.len(), fit);
    let rest = Query {
        after: first.next,
        ..Query::default()
    };
    assert_eq!(board.list(&rest).unwrap().cards[0].title, fit.to_string());
}
