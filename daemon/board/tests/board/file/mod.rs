//! What only the file back end has to do.

mod crashes;
mod damage;
mod fixture;

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, thread};

use belay_board::*;
use tempfile::TempDir;

use crate::rig::*;

pub struct InFile<const SLACK: u64>(TempDir);
pub type Plain = InFile<{ 1 << 30 }>;
pub type Compacting = InFile<0>;

impl<const SLACK: u64> Default for InFile<SLACK> {
    fn default() -> Self {
        Self(TempDir::new().unwrap())
    }
}

impl<const SLACK: u64> InFile<SLACK> {
    fn path(&self) -> PathBuf {
        self.0.path().join("boards/w.board")
    }

    /// The file without the zeros that follow its seal.
    fn bytes(&self) -> Vec<u8> {
        let file = fs::read(self.path()).unwrap();
        file[..frames(&file).last().unwrap() + 12].into()
    }
}

impl<const SLACK: u64> Backend for InFile<SLACK> {
    fn open(&self, clock: Clock) -> Box<dyn Board> {
        Box::new(
            FileBoard::open_with(
                &self.path(),
                Options {
                    clock,
                    slack: SLACK,
                },
            )
            .unwrap(),
        )
    }
}

/// Where each frame starts, the seal last. It reads and checks a file as docs/formats.md says to.
fn frames(file: &[u8]) -> Vec<usize> {
    let number = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap());
    assert_eq!(
        (&file[..8], number(8), number(28)),
        (&b"BELAYBRD"[..], 1, crc32fast::hash(&file[..28]))
    );
    let (mut starts, mut at) = (Vec::new(), 32);
    loop {
        let body = &file[at + 12..][..number(at) as usize];
        let head = [&file[12..20], &(at as u64).to_le_bytes(), &file[at..at + 8]].concat();
        assert_eq!(
            (number(at + 4), number(at + 8)),
            (crc32fast::hash(body), crc32fast::hash(&head))
        );
        starts.push(at);
        if body.is_empty() {
            return starts;
        }
        at += 12 + body.len();
    }
}

#[test]
fn nothing_is_created_before_the_first_write_and_then_only_for_the_owner() {
    let board = Rig::<Plain>::new();
    board.time.jump(MINUTE);
    assert_eq!(
        (board.take(&anyone()), board.all().unwrap()),
        (None, Vec::new())
    );
    fails!(board.add(Draft::new(""), &MINE), Invalid, "empty");
    assert_eq!(fs::read_dir(board.backend.0.path()).unwrap().count(), 0);
    board.put("a");
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let path = board.backend.path();
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
}

#[test]
fn a_second_opener_is_refused() {
    let mut board = Rig::<Compacting>::new();
    let path = board.backend.path();
    let early = FileBoard::open(&path).unwrap();
    for n in 0..20 {
        board.put(&n.to_string());
        fails!(FileBoard::open(&path), InUse, "another process");
    }
    // It opened before there was a file, and must not put an empty one in its place.
    fails!(
        early.add(Draft::new("late"), &MINE),
        InUse,
        "another process"
    );
    board.close();
    fails!(
        early.add(Draft::new("late"), &MINE),
        InUse,
        "another process"
    );
    assert_eq!(
        FileBoard::open(&path).unwrap().counts().unwrap().total(),
        20
    );
}

#[test]
fn a_write_costs_the_change_and_not_the_card_or_the_board() {
    let board = Rig::<Plain>::new();
    let large = |n: i32| draft(&n.to_string(), |draft| draft.body = "x".repeat(10_000));
    board.add_all((0..50).map(large).collect(), &MINE).unwrap();
    let before = board.backend.bytes();
    let (id, token) = board.take(&anyone()).unwrap();
    board
        .note(id, "n", &ME)
        .and(board.release(id, token, Outcome::Failed.into()))
        .unwrap();
    let after = board.backend.bytes();
    assert!(after.len() - before.len() < 200);
    assert!(after.starts_with(&before[..before.len() - 12]));
}

#[test]
fn compaction_bounds_the_file_and_loses_nothing_that_is_written_meanwhile() {
    let mut board = Rig::<Compacting>::new();
    let writer = |n: usize| {
        let id = board.put(&n.to_string());
        for round in 0..50 {
            let body = Some(round.to_string().repeat(2000));
            board
                .edit(
                    id,
                    Edit {
                        body,
                        ..Edit::default()
                    },
                    &ME,
                )
                .unwrap();
        }
    };
    thread::scope(|scope| (0..8).for_each(|n| _ = scope.spawn(move || writer(n))));
    let (id, token) = board.take(&anyone()).unwrap();
    board.release(id, token, Outcome::Returned.into()).unwrap();
    let before = board.all().unwrap();
    board.reopen();
    assert_eq!(board.all().unwrap(), before);
    // If the last compaction had much to catch up on, this starts another.
    board.put("last");
    board.reopen();
    assert!(board.backend.bytes().len() < 100_000);
    assert!(board.take(&anyone()).unwrap().1 > token);
}

#[test]
fn a_compaction_that_fails_stops_no_write() {
    let mut board = Rig::<Compacting>::new();
    board.put("first");
    board.reopen();
    fs::create_dir(board.backend.path().with_extension("board.new")).unwrap();
    (0..30).for_each(|n| _ = board.put(&n.to_string()));
    board.reopen();
    assert!(frames(&board.backend.bytes()).len() > 30);
    assert_eq!(board.counts().unwrap().total(), 31);
}

#[test]
fn a_purge_leaves_nothing_in_the_file_whatever_is_written_meanwhile() {
    fn check<const SLACK: u64>() {
        let mut board = Rig::<InFile<SLACK>>::new();
        let writer = |n: usize| {
            let id = board.put(&n.to_string());
            for round in 0..10 {
                let secret = format!("secret-{n}-{round}");
                board.note(id, &secret, &ME).unwrap();
                board.edit(id, purge(), &ME).unwrap();
                let file = fs::read(board.backend.path()).unwrap();
                assert!(!String::from_utf8_lossy(&file).contains(&secret));
                board.put(&format!("{n} {round}"));
            }
        };
        thread::scope(|scope| (0..4).for_each(|n| _ = scope.spawn(move || writer(n))));
        let before = board.all().unwrap();
        board.reopen();
        assert_eq!((before.len(), board.all().unwrap()), (44, before));
    }
    check::<0>();
    check::<{ 1 << 30 }>();
}

#[test]
fn a_purge_that_cannot_rewrite_the_file_says_so() {
    let mut board = Rig::<Plain>::new();
    let id = board.put("a");
    board.note(id, "hunter2", &ME).unwrap();
    let obstacle = board.backend.path().with_extension("board.new");
    fs::create_dir(&obstacle).unwrap();
    let error = board.edit(id, purge(), &ME).unwrap_err().to_string();
    assert!(error.contains("erase the card's earlier text"), "{error}");
    board.reopen();
    assert_eq!(board.get(id).unwrap().notes, []);
    fs::remove_dir(obstacle).unwrap();
    board.edit(id, purge(), &ME).unwrap();
    assert!(!String::from_utf8_lossy(&board.backend.bytes()).contains("hunter2"));
}

fn purge() -> Edit {
    Edit {
        purge: true,
        ..Edit::default()
    }
}

#[test]
fn a_listener_that_panics_stops_no_write() {
    let board = Rig::<Plain>::new();
    board.listen(std::sync::Arc::new(|_| panic!("on purpose")));
    assert_ne!(board.put("a"), board.put("b"));
}
