//! Bases that hold other cards' work, and telling that a branch is merged.

use crate::world::{World, says};

#[test]
fn a_base_has_the_work_that_its_card_depends_on() {
    let world = World::new();
    let branch = |name: &str, file: &str| {
        world.sh(&format!("git checkout -qb {name}; echo {name} >{file}; commit {name}; git rev-parse HEAD; git checkout -q main"))
    };
    let (left, right, rival) = (
        branch("left", "l"),
        branch("right", "r"),
        branch("rival", "l"),
    );
    let repository = world.repository();
    let base = |after: &[&String]| repository.base(&Vec::from_iter(after.iter().copied().cloned()));
    assert_eq!(base(&[&left]).unwrap().commit, left);
    let both = base(&[&left, &right, &left]).unwrap();
    assert_eq!(
        world.sh(&format!(
            "git fsck --no-dangling; git ls-tree --name-only {}",
            both.commit
        )),
        "a\nl\nr"
    );
    assert_eq!(both.notes.len(), 2);
    says(base(&[&left, &rival]), "they conflict in l");

    let head = world.sh("git merge -q --squash left >&2; commit squash; echo later >l; commit later; git rev-parse HEAD");
    assert_eq!(base(&[&left]).unwrap().commit, head);
    assert!(base(&[&"1".repeat(40)]).unwrap().notes[0].contains("no longer"));
}

#[test]
fn a_merge_is_told_however_it_was_made() {
    let world = World::new();
    let head = world.work();
    let start = world.sh("echo other >o; commit other; git rev-parse HEAD");
    let cases = [
        ("true", None),
        ("git checkout -q belay/card", None),
        ("git checkout -q --detach belay/card", None),
        (
            "git update-ref refs/remotes/origin/belay/card belay/card",
            None,
        ),
        ("git cherry-pick belay/card^", None),
        (
            "git merge --squash belay/card; echo else >c; commit x",
            None,
        ),
        (
            "git merge --squash belay/card; commit x; git revert --no-edit HEAD",
            None,
        ),
        ("git merge --no-edit belay/card", Some(true)),
        ("git merge --squash belay/card; commit x", Some(false)),
        (
            "git merge --squash belay/card; commit x; echo later >c; commit y",
            Some(false),
        ),
        (
            "git cherry-pick main..belay/card; echo later >c; commit y",
            Some(false),
        ),
        (
            "git update-ref refs/remotes/origin/main belay/card",
            Some(true),
        ),
    ];
    for (script, expected) in cases {
        world.sh(&format!("git checkout -qB main {start}; {script}"));
        let merged = world.repository().merged(&head, Some("main")).unwrap();
        assert_eq!(merged.map(|it| it.has_commits), expected, "{script}");
    }
}
