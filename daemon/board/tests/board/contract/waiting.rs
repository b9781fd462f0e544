use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use belay_board::*;

use crate::rig::*;

pub fn each_card_goes_to_the_longest_waiter_that_it_fits<B: Backend>() {
    let (board, wait) = (&Rig::<B>::new(), &Wait::at_most(PATIENCE));
    thread::scope(|scope| {
        let [docs, first, second, third] = ["docs", "build", "build", "build"].map(|label| {
            let filter = filter("w", |filter| filter.labels = words(label));
            board.once_asked(|| scope.spawn(move || board.claim(&filter, wait).unwrap()))
        });
        for (title, waiter) in [("a", first), ("b", second)] {
            board.put_with(title, |draft| draft.labels = words("build"));
            assert_eq!(waiter.join().unwrap().unwrap().card.title, title);
        }
        wait.cancel();
        assert_eq!((docs.join().unwrap(), third.join().unwrap()), (None, None));
    });
    let id = board.put_with("c", |draft| draft.labels = words("build docs"));
    assert_eq!(board.claim(&anyone(), wait).unwrap(), None);
    assert_eq!(board.standing(id), (List::Backlog, 0));
}

pub fn whatever_makes_a_card_fit_wakes_a_waiter<B: Backend>() {
    let (board, wait) = (&Rig::<B>::new(), &Wait::at_most(PATIENCE));
    let first = board.put_with("first", |draft| draft.list = List::Blocked);
    let id = board.put_with("second", |draft| {
        draft.dependencies = vec![Dependency::Card(first)]
    });
    let wakes = |change: &dyn Fn() -> Result<Card>| {
        thread::scope(|scope| {
            let waiter = board.once_asked(|| scope.spawn(|| board.claim(&anyone(), wait)));
            change().unwrap();
            let claimed = waiter.join().unwrap().unwrap().unwrap();
            assert_eq!(claimed.card.id, id);
            claimed.token
        })
    };
    let assign = |to: Option<&str>| {
        board.edit(
            id,
            edit(|edit| edit.assignee = Some(to.map(String::from))),
            &ME,
        )
    };
    let token = wakes(&|| board.move_to(first, List::Done, &ME));
    wakes(&|| board.release(id, token, Outcome::Failed.into()));
    wakes(&|| board.move_to(id, List::Backlog, &ME));
    assign(Some("kim"))
        .and(board.move_to(id, List::Backlog, &ME))
        .unwrap();
    wakes(&|| assign(None));
}

pub fn a_lapse_wakes_a_waiter<B: Backend>() {
    let (board, wait) = (Rig::<B>::in_real_time(), Wait::at_most(PATIENCE));
    board.put("long");
    board.take(&anyone()).unwrap();
    let id = board.put("short");
    let claimed = thread::scope(|scope| {
        // The timer is already asleep, and until much later.
        let timer = board.once_asked(|| scope.spawn(|| board.expire(&wait)));
        board
            .take(&filter("killed", |filter| {
                filter.lease = Duration::from_millis(200)
            }))
            .unwrap();
        let claimed = board.claim(&anyone(), &wait.limited(PATIENCE / 2));
        wait.cancel();
        timer.join().unwrap().and(claimed).unwrap().unwrap()
    });
    assert_eq!((claimed.card.id, claimed.card.attempts), (id, 1));
}

pub fn nothing_polls<B: Backend>() {
    let board = Rig::<B>::in_real_time();
    board.put("a");
    board.take(&anyone()).unwrap();
    let (before, wait) = (
        board.time.readings(),
        Wait::at_most(Duration::from_millis(500)),
    );
    thread::scope(|scope| {
        scope.spawn(|| board.expire(&wait).unwrap());
        scope.spawn(|| assert_eq!(board.changes(None, &wait).unwrap().changes, []));
        assert_eq!(board.claim(&anyone(), &wait).unwrap(), None);
        assert!(wait.is_over());
    });
    assert!(board.time.readings() - before <= 6);
}

pub fn waiters_that_give_up_lose_no_card<B: Backend>() {
    const CARDS: usize = 100;
    let (board, wait) = (Rig::<B>::new(), Wait::at_most(PATIENCE));
    let worker = || {
        let mut finished = 0;
        while !wait.is_over() && board.counts().unwrap().of(List::Done) < CARDS {
            let brief = wait.limited(Duration::from_millis(1));
            if let Some(Claimed { card, token }) = board.claim(&anyone(), &brief).unwrap() {
                board
                    .release(card.id, token, Outcome::To(List::Done).into())
                    .unwrap();
                finished += 1;
            }
        }
        finished
    };
    thread::scope(|scope| {
        let workers = [(); 4].map(|()| scope.spawn(worker));
        (0..CARDS).for_each(|n| _ = board.put(&n.to_string()));
        assert_eq!(
            workers
                .map(|worker| worker.join().unwrap())
                .iter()
                .sum::<usize>(),
            CARDS
        );
    });
}

pub fn watchers_and_the_listener_hear_of_each_change_in_order<B: Backend>() {
    let mut board = Rig::<B>::new();
    let heard = Arc::new(Mutex::new(Vec::new()));
    let ear = heard.clone();
    board.listen(Arc::new(move |changes| {
        ear.lock().unwrap().extend_from_slice(changes)
    }));
    let first = thread::scope(|scope| {
        let watch = || board.changes(None, &Wait::at_most(PATIENCE)).unwrap();
        let watcher = board.once_asked(|| scope.spawn(watch));
        board.put("a");
        assert_eq!(heard.lock().unwrap().len(), 1);
        watcher.join().unwrap()
    });
    let (id, token) = board.take(&anyone()).unwrap();
    board.renew(id, token, None).unwrap();
    board.time.pass(20 * MINUTE);
    board.expire(&Wait::none()).unwrap();
    let rest = board.changes(Some(first.next), &Wait::none()).unwrap();
    let all = [first.changes, rest.changes].concat();
    let told = all
        .iter()
        .map(|change| (change.event.what.name(), change.list));
    assert_eq!(
        Vec::from_iter(told),
        [
            ("added", List::Backlog),
            ("claimed", List::InProgress),
            ("lapsed", List::Backlog)
        ]
    );
    assert_eq!(*heard.lock().unwrap(), all);

    board.reopen();
    board.put("b");
    let later = board.changes(Some(rest.next), &Wait::none()).unwrap();
    assert!(!later.missed && later.changes[0].title == "b" && later.changes[0].seq > all[2].seq);
    assert!(board.changes(Some(u64::MAX), &Wait::none()).unwrap().missed);
}

pub fn a_watcher_that_falls_behind_is_told<B: Backend>() {
    let board = Rig::<B>::new();
    let start = board.changes(None, &Wait::none()).unwrap().next;
    board
        .add_all(
            (0..=limits::FEED)
                .map(|n| Draft::new(n.to_string()))
                .collect(),
            &MINE,
        )
        .unwrap();
    let first = board.changes(Some(start), &Wait::none()).unwrap();
    assert_eq!(
        (first.missed, first.changes.len(), &*first.changes[0].title),
        (true, limits::PAGE, "1")
    );
    let second = board.changes(Some(first.next), &Wait::none()).unwrap();
    assert_eq!((second.missed, &*second.changes[0].title), (false, "1001"));
}
