//! Writes that really fail and processes that are really killed. Each test runs itself again, as
//! the process that this happens to.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use belay_board::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Compacting, Plain};
use crate::rig::*;

const CHILD: &str = "BELAY_BOARD_UNDER_TEST";

fn as_child() -> Option<PathBuf> {
    env::var_os(CHILD).map(PathBuf::from)
}

/// With `SIGXFSZ` ignored, a write beyond the limit on a file's size fails as on a full disk.
fn child(path: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", "trap '' XFSZ; exec \"$@\"", "sh"])
        .arg(env::current_exe().unwrap());
    command
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env(CHILD, path);
    command
}

fn limit_files(bytes: Option<usize>) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    let current = bytes.map(|bytes| bytes as u64).or(maximum);
    setrlimit(Resource::Fsize, Rlimit { current, maximum }).unwrap();
}

#[test]
fn a_failed_write_changes_nothing_and_the_board_goes_on() {
    if as_child().is_none() {
        let output = child(Path::new("its own")).output().unwrap();
        return assert!(
            String::from_utf8_lossy(&output.stdout).contains("1 passed"),
            "{output:?}"
        );
    }
    let mut board = Rig::<Plain>::new();
    let first = board.put("first");
    let second = board.put_with("second", |draft| {
        draft.dependencies = vec![Dependency::Card(first)]
    });
    let (_, token) = board.take(&anyone()).unwrap();
    let (before, file) = (board.all().unwrap(), board.backend.bytes());
    let seen = board.changes(None, &Wait::none()).unwrap().next;

    thread::scope(|scope| {
        let waiter =
            board.once_asked(|| scope.spawn(|| board.claim(&anyone(), &Wait::at_most(PATIENCE))));
        // There is room for the start of a frame.
        limit_files(Some(file.len() + 5));
        fails!(
            board.release(first, token, Outcome::To(List::Done).into()),
            Io,
            "cannot write"
        );
        fails!(waiter.join().unwrap(), Io, "cannot write");
        for n in 0..8 {
            let board = &board;
            scope.spawn(move || {
                for _ in 0..20 {
                    fails!(
                        board.add(Draft::new((n % 2).to_string()), &MINE),
                        Io,
                        "cannot write"
                    );
                    assert_eq!(board.counts().unwrap().total(), 2);
                }
            });
        }
    });
    assert_eq!(fs::read(board.backend.path()).unwrap(), file);
    assert_eq!(board.peek(&anyone()).unwrap(), None);
    // Neither a jump nor a lapse can be written, and the board can still be read.
    board.time.jump(-100 * MINUTE);
    assert_eq!(board.all().unwrap(), before);
    board.time.pass(20 * MINUTE);
    assert_eq!(board.all().unwrap(), before);
    fails!(board.expire(&Wait::none()), Io, "cannot write");

    // Now there is room for frames, though not for the zeros ahead of them.
    limit_files(Some(file.len() + 1000));
    assert_eq!(
        (board.standing(first), board.standing(second)),
        ((List::Backlog, 1), (List::Backlog, 0))
    );
    board.put("0");
    let changes = board.changes(Some(seen), &Wait::none()).unwrap().changes;
    assert_eq!(
        Vec::from_iter(changes.iter().map(|change| change.seq - seen)),
        [1, 2]
    );
    limit_files(None);
    let after = board.all().unwrap();
    board.reopen();
    assert_eq!(board.all().unwrap(), after);
}

#[test]
fn what_was_acknowledged_survives_a_kill_even_during_compaction() {
    if let Some(path) = as_child() {
        return work_until_killed(&path);
    }
    let place = Compacting::default();
    let (path, staged) = (place.path(), place.path().with_extension("board.new"));
    let (mut acknowledged, mut rounds, mut interrupted) = (Vec::<(CardId, u64)>::new(), 0, 0);
    while rounds < 8 || interrupted < 3 {
        rounds += 1;
        assert!(rounds < 200, "no kill came during a compaction");
        let mut child = child(&path).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut claims = lines.map_while(|line| line.ok()).filter_map(|line| {
            let (id, token) = line
                .split_once("claimed ")?
                .1
                .strip_suffix('.')?
                .split_once(' ')?;
            Some((id.parse::<CardId>().ok()?, token.parse::<u64>().ok()?))
        });
        let (newest, before) = (
            acknowledged.iter().map(|(_, token)| *token).max(),
            acknowledged.len(),
        );
        for (count, claim) in claims.by_ref().take(200).enumerate() {
            acknowledged.push(claim);
            if count >= rounds % 8 && (staged.exists() || rounds % 4 == 0) {
                break;
            }
        }
        let second = FileBoard::open(&path);
        child.kill().and_then(|()| child.wait()).unwrap();
        fails!(second, InUse, "another process");
        acknowledged.extend(claims);
        assert!(
            acknowledged[before..]
                .iter()
                .all(|(_, token)| Some(*token) > newest)
        );

        interrupted += usize::from(staged.exists());
        let board = FileBoard::open(&path).unwrap();
        assert!(!staged.exists());
        for &(id, token) in &acknowledged {
            assert_eq!(board.get(id).unwrap().claim.unwrap().token, token);
        }
    }
}

fn work_until_killed(path: &Path) {
    let board = FileBoard::open_with(
        path,
        Options {
            slack: 0,
            ..Options::default()
        },
    )
    .unwrap();
    let ballast = board.add(Draft::new("ballast"), &MINE).unwrap().card.id;
    board.move_to(ballast, List::Blocked, &ME).unwrap();
    let wait = Wait::at_most(PATIENCE);
    let worker = |worker: usize| {
        for n in (0..).take_while(|_| !wait.is_over()) {
            let title = format!(
                "{} {worker} {n}",
                board.changes(None, &Wait::none()).unwrap().next
            );
            // Rewriting a long body keeps a compaction due.
            board
                .edit(
                    ballast,
                    edit(|edit| edit.body = Some(title.repeat(1000))),
                    &ME,
                )
                .unwrap();
            board.add(Draft::new(title), &MINE).unwrap();
            let Claimed { card, token } = board.claim(&anyone(), &wait).unwrap().unwrap();
            println!("claimed {} {token}.", card.id);
        }
    };
    thread::scope(|scope| (0..3).for_each(|n| _ = scope.spawn(move || worker(n))));
}
