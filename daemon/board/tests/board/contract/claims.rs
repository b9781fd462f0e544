use std::{sync::Barrier, thread, time::Duration};

use belay_board::*;

use crate::rig::*;

pub fn cards_are_claimed_by_priority_and_then_age<B: Backend>() {
    let board = Rig::<B>::new();
    for (title, priority) in [("low", i32::MIN), ("old", 0), ("top", i32::MAX), ("new", 0)] {
        board.put_with(title, |draft| draft.priority = priority);
        board.time.jump(-MINUTE);
    }
    assert_eq!(board.drain(&anyone()), ["top", "old", "new", "low"]);
}

pub fn only_cards_that_fit_are_claimed<B: Backend>() {
    let board = Rig::<B>::new();
    let plain = board.put("plain");
    board.put_with("docs", |draft| draft.labels = words("docs"));
    board.put_with("both", |draft| draft.labels = words("build fix"));
    board.put_with("kim's", |draft| draft.assignee = Some("Kim".into()));
    let later = board.put_with("later", |draft| {
        draft.dependencies = vec![Dependency::Card(plain)]
    });
    for list in [List::Review, List::InProgress, List::Blocked, List::Done] {
        board.put_with(list.name(), |draft| draft.list = list);
    }
    assert_eq!(
        board.take(&filter("w", |filter| filter.card = Some(later))),
        None
    );
    assert_eq!(
        board.drain(&filter("w", |filter| filter.labels = words("FIX other"))),
        ["both"]
    );
    assert_eq!(
        board.drain(&filter("w", |filter| filter.unlabelled = true)),
        ["plain"]
    );
    assert_eq!(board.drain(&anyone()), ["docs"]);
    assert_eq!(
        board.drain(&filter("kim-2", |filter| filter.aliases = words("kim"))),
        ["kim's"]
    );
    board.move_to(plain, List::Done, &ME).unwrap();
    assert_eq!(board.peek(&anyone()).unwrap(), Some(later));
    board.move_to(plain, List::Blocked, &ME).unwrap();
    assert_eq!(board.peek(&anyone()).unwrap(), None);

    let refused = |filter| board.claim(&filter, &Wait::none());
    fails!(
        refused(filter("w", |filter| filter.from = List::Blocked)),
        Invalid,
        "not from blocked"
    );
    fails!(
        refused(filter("w", |filter| filter.lease = Duration::ZERO)),
        Invalid,
        "lease"
    );
    fails!(
        refused(filter("w", |filter| filter.lease = Duration::MAX)),
        Invalid,
        "lease"
    );
    fails!(
        refused(filter("w", |filter| filter.card = Some(CardId::from_bits(1)))),
        NoCard,
        "no card"
    );
    fails!(refused(Filter::new(" ")), Invalid, "name");
}

pub fn work_goes_to_a_reviewer_and_can_be_sent_back_only_so_often<B: Backend>() {
    let board = Rig::<B>::new();
    let id = board.put_with("a", |draft| draft.assignee = Some("w".into()));
    board.add(Draft::new("follow-up"), &agent_of(id)).unwrap();
    let reviewer = filter("r", |filter| {
        (filter.from, filter.with_work) = (List::Review, true)
    });
    for attempt in 1..=3 {
        assert_eq!(board.take(&reviewer), None);
        let (_, token) = board.take(&anyone()).unwrap();
        let built = Release {
            work: Some(work("abc")),
            ..Outcome::To(List::Review).into()
        };
        board.release(id, token, built).unwrap();
        let (_, token) = board.take(&reviewer).unwrap();
        assert_eq!(
            board
                .release(id, token, Outcome::Returned.into())
                .unwrap()
                .list,
            List::Review
        );
        let (_, token) = board.take(&reviewer).unwrap();
        board.release(id, token, Outcome::Rejected.into()).unwrap();
        assert_eq!(
            board.standing(id),
            (
                if attempt < 3 {
                    List::Backlog
                } else {
                    List::Blocked
                },
                attempt
            )
        );
    }
}

pub fn of_sixteen_who_claim_together_one_wins<B: Backend>() {
    const ROUNDS: usize = 100;
    let (board, together) = (&Rig::<B>::new(), &Barrier::new(16));
    let rival = |n: usize| {
        let round = |round: usize| {
            let added = (n == 0).then(|| board.add(Draft::new(round.to_string()), &MINE));
            together.wait();
            let claimed = board.claim(&Filter::new(format!("w{}", n % 4)), &Wait::none());
            together.wait();
            added.transpose().and(claimed)
        };
        (0..ROUNDS).map(round).collect::<Vec<_>>()
    };
    let rivals: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|n| scope.spawn(move || rival(n))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    for round in 0..ROUNDS {
        let won = rivals
            .iter()
            .filter_map(|rounds| rounds[round].clone().unwrap());
        assert_eq!(
            Vec::from_iter(won.map(|won| won.card.title)),
            [round.to_string()]
        );
    }
}

pub fn a_lapse_counts_an_attempt_and_three_block<B: Backend>() {
    let mut board = Rig::<B>::new();
    let (id, mut tokens) = (board.put("a"), Vec::new());
    for attempt in 1..=3 {
        tokens.push(board.take(&anyone()).unwrap().1);
        board.time.pass(20 * MINUTE - 1);
        assert_eq!(board.next_lapse().unwrap(), Some(Duration::from_millis(1)));
        assert_eq!(board.standing(id), (List::InProgress, attempt - 1));
        board.reopen();
        board.time.pass(1);
        assert_eq!(
            board.standing(id),
            (
                if attempt < 3 {
                    List::Backlog
                } else {
                    List::Blocked
                },
                attempt
            )
        );
    }
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(
        (board.take(&anyone()), board.next_lapse().unwrap()),
        (None, None)
    );
    board.move_to(id, List::Backlog, &ME).unwrap();
    assert_eq!(board.standing(id), (List::Backlog, 0));
}

pub fn a_slow_worker_that_renews_keeps_its_card<B: Backend>() {
    let board = Rig::<B>::new();
    board.put("a");
    let (id, token) = board
        .take(&filter("w", |filter| filter.lease = Duration::from_secs(2)))
        .unwrap();
    for _ in 0..5 {
        board.time.pass(1500);
        assert_eq!(board.take(&Filter::new("rival")), None);
        assert_eq!(board.renew(id, token, None).unwrap().history.len(), 2);
    }
    board
        .renew(id, token, Some(Duration::from_secs(60)))
        .unwrap();
    board.time.pass(MINUTE - 1);
    fails!(
        board.release(id, token, Outcome::To(List::InProgress).into()),
        Invalid,
        "renew"
    );
    board
        .release(id, token, Outcome::To(List::Done).into())
        .unwrap();
    assert_eq!(board.standing(id), (List::Done, 0));
}

pub fn a_lost_claim_can_write_nothing<B: Backend>() {
    let board = Rig::<B>::new();
    let id = board.put("a");
    let is_fenced = |token, says| {
        let before = board.get(id).unwrap();
        let late = Release {
            outcome: Outcome::To(List::Done),
            note: Some("n".into()),
            work: Some(work("late")),
        };
        fails!(board.release(id, token, late), LostClaim, says);
        fails!(board.renew(id, token, None), LostClaim, says);
        fails!(board.record(id, token, work("late")), LostClaim, says);
        assert_eq!(board.get(id).unwrap(), before);
    };
    is_fenced(0, "nobody holds it");
    let (_, first) = board.take(&anyone()).unwrap();
    board.time.pass(20 * MINUTE);
    is_fenced(first, "lapsed");
    // The same name holds it again, and only the token tells the two apart.
    let (_, second) = board.take(&anyone()).unwrap();
    is_fenced(first, "another token");
    is_fenced(second + 1, "another token");
    board.record(id, second, work("abc")).unwrap();
    board.move_to(id, List::InProgress, &ME).unwrap();
    is_fenced(second, "revoked");
    board.move_to(id, List::Backlog, &ME).unwrap();
    let (_, third) = board.take(&anyone()).unwrap();
    let card = board.release(id, third, Outcome::Failed.into()).unwrap();
    is_fenced(third, "released");
    assert_eq!((card.attempts, card.work), (2, Some(work("abc").into())));
}

pub fn setting_the_clock_changes_no_lease<B: Backend>() {
    const YEAR: i64 = 365 * 24 * 60 * MINUTE;
    for jump in [-YEAR, -5 * MINUTE, 5 * MINUTE, YEAR] {
        let mut board = Rig::<B>::new();
        board.put("a");
        let (id, first) = board.take(&anyone()).unwrap();
        board.time.pass(5 * MINUTE);
        board.time.jump(jump);
        assert_eq!(
            board.next_lapse().unwrap(),
            Some(Duration::from_secs(15 * 60))
        );
        board.reopen();
        board.time.pass(15 * MINUTE - 1);
        assert_eq!(board.standing(id), (List::InProgress, 0));
        // The lease runs out unseen, and then the clock is set again.
        board.time.pass(1);
        board.time.jump(jump);
        fails!(board.renew(id, first, None), LostClaim, "lapsed");
        assert!(board.take(&anyone()).unwrap().1 > first);
    }
}

pub fn a_clock_set_back_while_it_was_closed_costs_at_most_one_lease<B: Backend>() {
    let mut board = Rig::<B>::new();
    board.put("a");
    let (id, _) = board.take(&anyone()).unwrap();
    board.close();
    board.time.jump(-1000 * MINUTE);
    board.reopen();
    assert_eq!(board.standing(id), (List::InProgress, 0));
    board.time.pass(20 * MINUTE);
    assert_eq!(board.standing(id), (List::Backlog, 1));
}
