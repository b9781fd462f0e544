use belay_board::*;

use crate::rig::*;

pub fn a_card_is_tidied_stamped_and_kept<B: Backend>() {
    let mut board = Rig::<B>::new();
    let id = board.put_with("  Fix\tthe\r\nparser ", |draft| {
        draft.body = "\r\n  indented\r\nnext\r\n\r\n".into();
        draft.labels = vec!["Build, bug".into(), "BUILD".into(), " ".into()];
        draft.gates = ["pytest", "pytest"]
            .map(|gate| gate.parse().unwrap())
            .into();
        // Only an import brings a past.
        draft.past = Past {
            id: Some(CardId::from_bits(7)),
            created: Some(1),
            notes: Vec::new(),
        };
    });
    let card = board.note(id, "Seen on leap days", &ME).unwrap();
    assert_eq!(
        (&*card.title, &*card.body),
        ("Fix the parser", "  indented\nnext")
    );
    assert_eq!((&card.labels, card.gates.len()), (&words("build bug"), 1));
    assert_eq!(
        (card.list, &card.origin, card.created),
        (List::Backlog, &MINE, 1_800_000_000_000)
    );
    assert_ne!(id, CardId::from_bits(7));
    let history: Vec<_> = card.history.iter().map(|event| event.what.name()).collect();
    assert_eq!(history, ["added", "noted"]);
    board.reopen();
    assert_eq!(board.get(id).unwrap(), card);
}

pub fn an_open_title_or_a_known_key_gives_that_card<B: Backend>() {
    let mut board = Rig::<B>::new();
    let keyed = |title| draft(title, |draft| draft.key = Some("survey:abc".into()));
    let first = board.add(keyed("Émile's bug"), &MINE).unwrap().card;
    let again = board.add(Draft::new("e\u{301}MILE'S  bug"), &MINE).unwrap();
    assert_eq!((&again.card, again.created), (&first, false));

    board.move_to(first.id, List::Done, &ME).unwrap();
    board.reopen();
    assert_eq!(
        board.add(keyed("Another"), &MINE).unwrap().card.id,
        first.id
    );
    assert_eq!(board.by_key("survey:abc").unwrap().unwrap().id, first.id);
    assert_eq!(board.by_key("survey:ABC").unwrap(), None);

    let second = board.put("Émile's bug");
    fails!(
        board.move_to(first.id, List::Backlog, &ME),
        Refused,
        &second.to_string()
    );
    let retitle = edit(|edit| edit.title = Some("émile's bug".into()));
    fails!(
        board.edit(board.put("Third"), retitle.clone(), &ME),
        Refused,
        "same title"
    );
    assert_eq!(
        board.edit(second, retitle, &ME).unwrap().title,
        "émile's bug"
    );
}

pub fn an_id_is_found_by_its_start<B: Backend>() {
    let board = Rig::<B>::new();
    for id in ["00ab00000001", "00ab10000002", "ffffffffffff"] {
        board
            .add(draft(id, |draft| draft.past.id = id.parse().ok()), &IMPORT)
            .unwrap();
    }
    assert_eq!(board.resolve("00AB1").unwrap().to_string(), "00ab10000002");
    assert_eq!(board.resolve("f").unwrap().to_string(), "ffffffffffff");
    fails!(board.resolve("00ab"), Ambiguous, "more of the id");
    for none in ["", "ab", "+0ab1", "00ab100000020", "é\u{1b}"] {
        fails!(board.resolve(none), NoCard, "no card");
    }
}

pub fn a_batch_is_added_whole_or_not_at_all<B: Backend>() {
    let board = Rig::<B>::new();
    let after = |title, index| {
        draft(title, |draft| {
            draft.dependencies = vec![Dependency::Draft(index)]
        })
    };
    let lost = draft("b", |draft| {
        draft.dependencies = vec![Dependency::Card(CardId::from_bits(1))]
    });
    fails!(
        board.add_all(vec![Draft::new("a"), Draft::new(" ")], &MINE),
        Invalid,
        "card 2 of 2"
    );
    fails!(
        board.add_all(vec![Draft::new("a"), lost], &MINE),
        NoCard,
        "000000000001"
    );
    fails!(
        board.add_all(vec![after("a", 1), after("b", 2), after("c", 1)], &MINE),
        Refused,
        "cycle"
    );
    fails!(board.add_all(vec![after("a", 0)], &MINE), Refused, "itself");
    fails!(
        board.add_all(vec![after("a", 1)], &MINE),
        Invalid,
        "no draft"
    );
    assert_eq!(board.counts().unwrap().total(), 0);

    let old = board.put("old");
    let batch = vec![
        after("a", 1),
        after("b", 2),
        Draft::new("OLD"),
        Draft::new("A"),
    ];
    let added = board.add_all(batch, &MINE).unwrap();
    assert_eq!(
        Vec::from_iter(added.iter().map(|added| added.created)),
        [true, true, false, false]
    );
    assert_eq!(added[0].card.dependencies, [added[1].card.id]);
    assert_eq!(added[1].card.dependencies, [old]);
    assert_eq!(added[3].card, added[0].card);
}

pub fn a_long_chain_of_dependencies_cannot_be_closed<B: Backend>() {
    const LENGTH: usize = 3000;
    let board = Rig::<B>::new();
    // Each waits for the next two, so there are more paths than could be walked.
    let link = |n: usize| {
        draft(&n.to_string(), |draft| {
            draft.dependencies = (n + 1..LENGTH).take(2).map(Dependency::Draft).collect()
        })
    };
    let added = board
        .add_all((0..LENGTH).map(link).collect(), &MINE)
        .unwrap();
    let (first, last) = (added[0].card.id, added[LENGTH - 1].card.id);
    let on = |id| edit(|edit| edit.add_dependencies = vec![id]);
    fails!(board.edit(last, on(first), &ME), Refused, "cycle");
    fails!(board.edit(last, on(last), &ME), Refused, "itself");
    board.edit(board.put("outside"), on(first), &ME).unwrap();
    assert_eq!(board.drain(&anyone()), [(LENGTH - 1).to_string()]);
}

pub fn an_edit_records_only_what_it_changed<B: Backend>() {
    let board = Rig::<B>::new();
    let id = board.put_with("a", |draft| {
        (draft.labels, draft.assignee) = (words("x y"), Some("kim".into()))
    });
    let change = edit(|edit| {
        (edit.title, edit.priority, edit.assignee) = (Some("a".into()), Some(-3), Some(None));
        (edit.remove_labels, edit.add_labels) = (words("X"), words("z y"));
    });
    let card = board.edit(id, change.clone(), &ME).unwrap();
    assert_eq!(
        (card.priority, &card.assignee, &card.labels),
        (-3, &None, &words("y z"))
    );
    assert_eq!(
        card.history[1].what.to_string(),
        "edited priority, assignee, labels"
    );
    assert_eq!(board.edit(id, change, &ME).unwrap(), card);
    assert_eq!(board.move_to(id, List::Backlog, &ME).unwrap(), card);
}

pub fn pages_and_searches_give_each_card_once_in_order<B: Backend>() {
    let board = Rig::<B>::new();
    let card = |n: usize| {
        draft(&format!("card {n}"), |draft| {
            (draft.list, draft.priority) = (List::ALL[n % 5 / 4 * 4], n as i32 % 3 - 1);
            draft.labels = words(if n % 1000 == 1 { "all rare" } else { "all" });
        })
    };
    let added = board.add_all((0..3000).map(card).collect(), &MINE).unwrap();
    let ids = |mut query: Query| {
        let mut found = Vec::new();
        loop {
            let page = board.list(&query).unwrap();
            assert!(
                page.cards.len() <= limits::PAGE
                    && (query.after.is_none() || !page.cards.is_empty())
            );
            found.extend(page.cards.iter().map(|card| card.id));
            let Some(next) = page.next else { return found };
            query.after = Some(next);
        }
    };
    let mut sorted: Vec<_> = added.iter().map(|added| &added.card).collect();
    sorted.sort_by_key(|card| (card.list, -card.priority));
    assert_eq!(
        ids(Query::default()),
        Vec::from_iter(sorted.iter().map(|card| card.id))
    );
    assert_eq!(
        ids(Query {
            lists: vec![List::Done],
            limit: 300,
            ..Query::default()
        })
        .len(),
        600
    );
    let rare = ids(Query {
        labels: words("RARE all"),
        limit: 1,
        ..Query::default()
    });
    assert_eq!(rare, [1001, 1, 2001].map(|n| added[n].card.id));

    let id = added[2998].card.id;
    board.note(id, "Größe of the ΟΔΟΣΤ", &ME).unwrap();
    for text in ["CARD grÖße", "ΟΔΟΣ", &id.to_string()] {
        assert_eq!(
            ids(Query {
                text: text.into(),
                ..Query::default()
            }),
            [id]
        );
    }
    assert_eq!(
        ids(Query {
            assignee: Some("kim".into()),
            ..Query::default()
        }),
        []
    );
    fails!(
        board.list(&Query {
            after: Some("x".into()),
            ..Query::default()
        }),
        Invalid,
        "page"
    );
    fails!(
        board.list(&Query {
            text: "a ".repeat(33),
            ..Query::default()
        }),
        Invalid,
        "32 words"
    );
}

pub fn a_purge_drops_the_body_the_notes_and_earlier_titles<B: Backend>() {
    let mut board = Rig::<B>::new();
    let pasted = draft("Use hunter2", |draft| draft.body = "hunter2".into());
    let id = board.add(pasted, &MINE).unwrap().card.id;
    board.note(id, "hunter2", &ME).unwrap();
    let (_, token) = board.take(&anyone()).unwrap();
    let purge = Edit {
        title: Some("Use the password".into()),
        purge: true,
        ..Edit::default()
    };
    board.edit(id, purge, &ME).unwrap();
    let changes = board.changes(Some(0), &Wait::none()).unwrap();
    assert_eq!(changes.changes.len(), 4);
    assert!(!format!("{changes:?}").contains("hunter2"));
    board.reopen();
    let card = board.renew(id, token, None).unwrap();
    assert!(!format!("{card:?}").contains("hunter2"));
}
