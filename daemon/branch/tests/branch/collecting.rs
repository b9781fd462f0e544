//! From a checkout to the branch.

use std::fs;

use belay_branch::{Imported, inside};
use bstr::ByteSlice;

use crate::world::{BRANCH, SECRET, World, checkout, says};

#[test]
fn only_objects_and_the_one_ref_change() {
    let world = World::new();
    world.sh("echo staged >s; git add s; echo draft >a");
    let state =
        "find . -type f ! -path './.git/objects/*' ! -path '*/belay/card' -exec cksum {} + | sort";
    let before = world.sh(state);
    world.start();
    let stray = world.agent(
        "git tag v9; git branch main; git config alias.x '!true'; echo two >b; commit mine; echo three >c
        mkdir 'lent [dir]' __pycache__ .venv; touch 'lent [dir]/x' __pycache__/x .venv/x
        echo stray | git hash-object -w --stdin",
    );
    let head = world.collect(false).unwrap();
    assert_eq!(world.sh(state), before);
    assert_eq!(
        world.sh("git log --format=%an:%s main..belay/card"),
        "Ann:-Finish $(the) card\nAnn:mine"
    );
    assert_eq!(world.sh("git diff --name-only main belay/card"), "b\nc");
    assert!(
        world
            .sh(&format!("echo {stray} | git cat-file --batch-check"))
            .ends_with("missing")
    );
    assert_eq!(world.agent("git status -s"), "");
    assert_eq!(world.collect(false).unwrap(), head);
}

#[test]
fn the_files_count_whatever_became_of_the_agents_history() {
    let world = World::new();
    let mut tip = world.work();
    let antics = [
        "git commit -q --amend -m other",
        "git reset -q --soft HEAD^^",
        "git checkout -q --detach",
        "git checkout -q --orphan alone",
        "git checkout -q -b side; git branch -qD belay/card",
        "touch .git/index.lock .git/refs/heads/belay/card.lock",
    ];
    for (round, antic) in antics.iter().enumerate() {
        world.agent(&format!("{antic}; echo {round} >a"));
        let head = world.collect(false).unwrap();
        assert!(world.repository().descends(&head, &tip).unwrap(), "{antic}");
        assert_eq!(
            world.sh("git show belay/card:a belay/card:c"),
            format!("{round}\nthree")
        );
        tip = head;
    }
}

#[test]
fn a_damaged_repository_is_told_and_can_be_made_anew() {
    let world = World::new();
    world.work();
    for damage in [
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "echo junk >.git/index",
    ] {
        world.agent(&format!("{damage}; echo '{damage}' >a"));
        assert_eq!(
            world.pack(false).status.code(),
            Some(inside::BROKEN),
            "{damage}"
        );
        let fresh = world.root.join("fresh");
        (world
            .repository()
            .check_out_history(&checkout(&world.tip()), &fresh))
        .unwrap();
        world.agent("rm -rf .git; mv ../fresh/.git .; rmdir ../fresh");
        world.collect(false).unwrap();
        assert_eq!(world.sh("git diff --name-only belay/card^ belay/card"), "a");
    }
}

#[test]
fn what_is_refused_in_any_commit_never_reaches_the_repository() {
    let world = World::new();
    world.start();
    let cases = [
        (
            "echo x >.belay.toml; commit x; rm .belay.toml".into(),
            "is protected",
        ),
        (
            format!("echo {SECRET} >key; commit x; rm key"),
            "a secret (KEY)",
        ),
        (
            format!("git commit -q --allow-empty -m 'x\n\n{SECRET}'"),
            "a secret (KEY)",
        ),
        (
            format!("git commit -q --allow-empty -m x --author '{SECRET} <a@example.com>'"),
            "a secret (KEY)",
        ),
        (
            format!("printf '\\0{SECRET}' >db; commit x; rm db"),
            "a secret (KEY)",
        ),
        (
            format!("touch {SECRET}; commit x; rm {SECRET}"),
            "a secret (KEY)",
        ),
    ];
    for (round, (script, reason)) in cases.iter().enumerate() {
        let objects = world.sh("git count-objects -v");
        world.agent(&format!("{script}; echo {round} >a"));
        assert!(
            world.collect(false).unwrap_err().contains(reason),
            "{script}"
        );
        assert_eq!(world.sh("git count-objects -v"), objects);
        world.collect(true).unwrap();
    }
    assert_eq!(
        world.sh("git log --format= --name-only main..belay/card"),
        ["a"; 6].join("\n")
    );
    assert_eq!(fs::read_dir(world.root.join("temp")).unwrap().count(), 0);
}

#[test]
fn a_secret_that_the_project_holds_already_may_be_used_again() {
    let world = World::new();
    world.sh(&format!("echo 'key = {SECRET}' >fixture; commit fixture"));
    world.start();
    world.agent("cp fixture another");
    world.collect(false).unwrap();
}

#[test]
fn what_comes_out_of_the_sandbox_is_not_believed() {
    let world = World::new();
    world.start();
    let refusal = |output: &[u8]| match world.import(output) {
        Imported::Refused(reason) => reason,
        accepted => panic!("{accepted:?}"),
    };
    let packed = |making: &str| {
        let script =
            format!("id=$({making}); echo $id; echo $id | git pack-objects --revs --stdout -q");
        world
            .run(&world.card, &["sh", "-ec", &script].map(Into::into))
            .stdout
    };
    let with_entry = |name: &str| {
        packed(&format!(
            "git commit-tree -p HEAD -m x $(printf '040000 tree %s\\t{name}\\n' $(git write-tree) | git mktree)"
        ))
    };
    assert!(refusal(b"").contains("no commit"));
    assert!(refusal(b"--all\nPACK").contains("no commit"));
    assert!(refusal(&packed("git commit-tree -m x $(git write-tree)")).contains("do not descend"));
    assert!(refusal(&packed("git write-tree")).contains("do not descend"));
    assert!(refusal(&with_entry(".GIT")).contains("does not accept"));
    assert!(refusal(&with_entry("..")).contains("does not accept"));
    let sound = with_entry("fine");
    assert!(refusal(&sound[..sound.len() - 9]).contains("does not accept"));
    assert!(matches!(world.import(&sound), Imported::Commit(_)));

    // A thousand copies of one megabyte take no room in a pack.
    let copies = "blob=$(head -c 1000000 /dev/zero | git hash-object -w --stdin)
        git commit-tree -p HEAD -m x $(seq 1000 | sed \"s/^/100644 blob $blob\t/\" | git mktree)";
    assert!(refusal(&packed(copies)).contains("more than 256 MiB"));
}

#[test]
fn a_branch_that_the_user_has_moved_or_checked_out_is_left_alone() {
    let world = World::new();
    let (base, head, repository) = (
        world.sh("git rev-parse HEAD"),
        world.work(),
        world.repository(),
    );
    says(
        repository.move_branch(BRANCH, Some(&base), &base),
        "was moved",
    );
    says(repository.move_branch(BRANCH, None, &base), "was moved");
    assert!(repository.delete_branch(BRANCH, &base).is_err());
    let uses = [
        ("git checkout -q belay/card", "git checkout -q main"),
        (
            "git worktree add -q ../look belay/card",
            "git worktree remove ../look",
        ),
        (
            "git checkout -q belay/card; git rebase -qx false main || true",
            "git rebase --abort; git checkout -q main",
        ),
    ];
    for (start, end) in uses {
        world.sh(start);
        says(
            repository.move_branch(BRANCH, Some(&head), &base),
            "is checked out",
        );
        says(repository.delete_branch(BRANCH, &head), "is checked out");
        world.sh(end);
    }
    assert_eq!(world.tip(), head);
    repository.delete_branch(BRANCH, &head).unwrap();
}

#[test]
fn a_name_is_found_whatever_is_in_the_way() {
    let world = World::new();
    let name = || {
        world
            .repository()
            .free_name("0abc", "Fix ../the @{date}.lock 日付")
            .unwrap()
    };
    assert_eq!(name(), "belay/0abc-fix-the-date-lock");
    world.sh("git branch belay/0abc-fix-the-date-lock/old");
    assert_eq!(name(), "belay/0abc-fix-the-date-lock-2");
    world.sh("git branch -m belay/0abc-fix-the-date-lock/old belay");
    assert_eq!(name(), "belay-0abc-fix-the-date-lock");
}

#[test]
fn every_kind_of_unsaved_work_is_seen() {
    let world = World::new();
    let head = world.work();
    let unsaved = || {
        let output = world.run(&world.card, &inside::unsaved(&head));
        assert!(output.status.success(), "{}", output.stderr.as_bstr());
        output.stdout.to_str_lossy().into_owned()
    };
    let cases = [
        ("echo new >n", "to n", "rm n"),
        ("rm b", "to b", "git checkout -q b"),
        ("echo x >a; git add a; echo one >a", "to a", "git add a"),
        (
            "git update-index --assume-unchanged a; echo x >a",
            "to a",
            "echo one >a",
        ),
        ("echo x >b; git stash -q", "a stash", "git stash drop -q"),
        (
            "git branch side $(git commit-tree -p HEAD -m x HEAD^^{tree})",
            "commits",
            "git branch -qD side",
        ),
    ];
    for (change, words, undo) in cases {
        world.agent(change);
        assert!(unsaved().contains(words), "{change}: {}", unsaved());
        world.agent(undo);
        assert_eq!(unsaved(), "", "{undo}");
    }
}

#[test]
fn new_objects_are_as_readable_as_the_repository() {
    let world = World::new();
    world.sh("chmod 750 .git/objects");
    let head = world.work();
    let (dir, name) = head.split_at(2);
    let found = format!(
        "find .git/objects/{dir}/{name} -perm 440; find .git/refs/heads/belay/card -perm 640"
    );
    assert_eq!(world.sh(&found).lines().count(), 2);
}

#[test]
fn line_ends_that_nobody_touched_are_no_change() {
    let world = World::new();
    let base = world.sh(
        r#"printf 'a\r\n' | tee 'w "é\x.txt' other.txt >/dev/null; commit crlf
        echo '*.txt text' >.gitattributes; git add .gitattributes; git commit -qm text; git rev-parse HEAD"#,
    );
    world.start();
    let unsaved = || {
        let output = world.run(&world.card, &inside::unsaved(&world.tip()));
        assert!(output.status.success(), "{}", output.stderr.as_bstr());
        output.stdout.to_str_lossy().into_owned()
    };
    world.agent("touch -d 2001-01-01 ./*.txt");
    assert_eq!(world.collect(false).unwrap(), base);
    assert_eq!(unsaved(), "");

    world.agent(r"printf 'b\r\n' >>other.txt");
    assert!(unsaved().contains("other.txt"));
    world.collect(false).unwrap();
    assert_eq!(
        world.sh("git diff --name-only main belay/card"),
        "other.txt"
    );
    assert_eq!(world.sh("git show belay/card:other.txt"), "a\nb");
    assert_eq!(unsaved(), "");
}
