//! Repositories as they come.

use std::fs;

use crate::world::{World, says};

#[test]
fn what_can_have_no_branch_is_refused_with_the_reason() {
    let mut world = World::empty();
    says(world.open(), "need a git repository");
    world.sh("git init -q; mkdir part");
    says(world.repository().head(), "no commit yet");
    let top = world.user.clone();
    for inner in ["part", ".git"] {
        world.user = top.join(inner);
        says(world.open(), "not the top");
    }
    world.env.push((
        "PATH".into(),
        world.root.join("nowhere").display().to_string(),
    ));
    says(world.open(), "git is not on PATH");
}

#[test]
fn a_checkout_has_recent_history_and_tags_and_nothing_else_of_the_users() {
    let world = World::new();
    let private = world.sh(
        "for n in 1 2 3 4; do echo $n >a; commit $n; done; git tag -am v v1.0 HEAD^
        git remote add origin https://ann:token@example.com/a/b
        echo private >a; git stash -q; echo draft >a; git rev-parse stash",
    );
    assert!(world.start().is_empty());
    assert_eq!(
        world.agent("cat a; git log --format=%s; git branch; git remote; git status -s"),
        "4\n4\n3\n2\n* belay/card"
    );
    assert!(world.agent("git describe").starts_with("v1.0-1-"));
    world.agent(&format!("if git cat-file -e {private}; then exit 1; fi"));

    // Whatever the user prunes, it goes on working.
    fs::remove_dir_all(&world.user).unwrap();
    world.agent("git fsck --strict; git checkout -q HEAD^^");
}

#[test]
fn other_kinds_of_repository_work_alike() {
    let source = "git init -q ../source; (cd ../source; git config uploadpack.allowFilter true
        for n in 1 2 3; do echo $n >a; commit $n; done)";
    let kinds = [
        "git init -q --object-format=sha256; echo 1 >a; commit 1".into(),
        "git init -q; echo 1 >a; commit 1; git checkout -q --detach".into(),
        format!("{source}; git clone -q --depth 1 file://$HOME/source ."),
        format!("{source}; git clone -q --filter=blob:none file://$HOME/source ."),
        format!("{source}; git clone -q --shared ../source ."),
        format!("{source}; git -C ../source worktree add -q -b linked \"$PWD\""),
        // A git that does not know the format ignores this.
        "GIT_DEFAULT_REF_FORMAT=reftable git init -q; echo 1 >a; commit 1".into(),
    ];
    for kind in kinds {
        println!("{kind}");
        let world = World::empty();
        world.sh(&kind);
        world.work();
    }
}

#[test]
fn neither_a_missing_identity_nor_signing_stops_a_commit() {
    let world = World::new();
    world.trap(&world.root.join("gpg"));
    world.sh("printf '[commit]\\ngpgsign\\n[gpg]\\nprogram = %s/gpg\\n' ~ >~/.gitconfig");
    world.work();
    assert_eq!(
        world.sh("git log -2 --format=%ae belay/card"),
        "belay@localhost\nbelay@localhost"
    );
    world.assert_nothing_ran();
}

#[test]
fn nothing_that_the_repository_or_the_caller_names_is_run_or_followed() {
    let mut world = World::new();
    world.sh("echo '* diff=x merge=x' >.gitattributes; commit attributes");
    for hook in [
        "reference-transaction",
        "post-checkout",
        "post-index-change",
    ] {
        world.trap(&world.user.join(".husky").join(hook));
    }
    world.trap(&world.user.join(".venv/bin/git"));
    world.sh("for key in diff.x.textconv diff.x.command core.fsmonitor; do git config $key .husky/post-checkout; done
        git config core.hooksPath .husky");
    let (base, plain) = (world.sh("git rev-parse HEAD"), world.env.clone());
    let path = format!(
        "{}/.venv/bin:.venv/bin:{}",
        world.user.display(),
        plain[1].1
    );
    world
        .env
        .extend([("PATH".into(), path), ("GIT_DIR".into(), "/nowhere".into())]);
    world.start();
    let repository = world.repository();

    world.env = plain;
    world.agent("echo two >a");
    let head = world.collect(false).unwrap();
    assert!(
        repository
            .diff(&base, &head, 1000)
            .unwrap()
            .contains("+two")
    );
    assert!(
        repository
            .diff(&base, &head, 60)
            .unwrap()
            .ends_with("shows the rest]\n")
    );
    says(repository.diff("--output=x", &head, 60), "no commit");
    world.assert_nothing_ran();
}

#[test]
fn submodules_are_filled_from_the_users_and_cannot_change() {
    let world = World::new();
    world.sh(
        "git init -q ../lib; (cd ../lib; echo lib >l; commit lib)
        for name in here absent; do git -c protocol.file.allow=always submodule -q add ../lib $name; done
        commit modules; git submodule -q deinit absent; echo edited >here/l",
    );
    let notes = world.start();
    assert!(
        matches!(&notes[..], [it] if it.contains("absent is empty")),
        "{notes:?}"
    );
    assert_eq!(world.agent("cat here/l; git status -s; echo two >b"), "lib");
    world.collect(false).unwrap();
    assert_eq!(world.sh("git diff --name-only main belay/card"), "b");
    world.agent("git init -q nested; (cd nested; echo n >n; commit n)");
    assert!(
        world
            .collect(false)
            .unwrap_err()
            .contains("nested is a repository")
    );
}

#[test]
fn filtered_files_stay_as_stored_and_cannot_change() {
    let world = World::new();
    world.sh("echo '*.bin filter=lfs' >.gitattributes; echo pointer >x.bin; commit lfs");
    world.trap(&world.root.join("lfs"));
    world.sh("for key in clean smudge; do git config --global filter.lfs.$key ~/lfs; done");
    assert!(world.start()[0].contains("x.bin"));
    assert_eq!(
        world.agent("cat x.bin; touch x.bin; echo two >b"),
        "pointer"
    );
    world.collect(false).unwrap();
    world.agent("echo whole >y.bin; rm .gitattributes");
    assert!(
        world
            .collect(false)
            .unwrap_err()
            .contains("y.bin goes through a git filter")
    );
    world.assert_nothing_ran();
}

#[test]
fn a_reviewers_checkout_has_the_base_and_the_files_that_are_put_back() {
    let world = World::new();
    let base = world.sh(
        "mkdir ci; for f in ci/run gone kept; do echo old >$f; done; commit base; git rev-parse HEAD",
    );
    let head = world.sh("git rm -qr ci gone; mkdir other; ln -s other ci; mkdir gone
         for f in other/run gone/in kept '*'; do echo new >\"$f\"; done
         commit one; git commit -q --allow-empty -m two; git rev-parse HEAD");
    let (repository, mut checkout) = (world.repository(), crate::world::checkout(&head));
    checkout.depth = 1;
    repository.check_out(&checkout, &world.card).unwrap();
    let is_put_back = |file: &std::path::Path| ["ci/run", "gone", "*"].iter().any(|it| file == *it);
    (repository.add_base(&world.card, &base, &is_put_back)).unwrap();
    assert_eq!(
        world.agent("test ! -e '*'; cat ci/run gone kept other/run"),
        "old\nold\nnew\nnew"
    );
    let diff = world.agent(&format!("git diff --name-only {base} {head}"));
    assert!(diff.contains("kept") && diff.contains("ci/run"), "{diff}");
}
