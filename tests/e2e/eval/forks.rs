use super::{FIX, forks_left, outcomes, project, report};
use crate::harness::{Background, listing, text, wait_for};

#[test]
fn trials_see_neither_each_other_nor_change_anything_of_the_users() {
    let world = project();
    world.write("node_modules/dep/index.js", "original\n");
    world.write(".venv/pyvenv.cfg", "home = /usr/bin\n");
    world.write(".gitignore", "node_modules\n.venv\n");
    world.git_init();
    world
        .step("echo signed-in > ~/login; echo mine > notes")
        .ok();
    let (here, outside) = (text(&world.workspace), text(&world.outside));
    let state = || {
        (
            listing(&world.workspace),
            listing(&world.outside),
            world.json(&["log"]),
        )
    };
    let before = state();

    let agent = format!(
        "set -e; test $(pwd -P) = {here}; grep -q signed-in ~/login; test -e .venv/pyvenv.cfg
         grep -q original node_modules/dep/index.js
         for file in made ~/made /tmp/made {outside}/made; do test ! -e $file; touch $file; done
         echo changed > node_modules/dep/index.js; {FIX}; mkdir d; mv d e; rm notes
         echo 'run me' > .envrc; git add -A; git commit -qm work"
    );
    // The file that would run later is quarantined in the trial, as it would be for real.
    let check = "test -e made -a -d e -a ! -e .envrc && git log -1 | grep -q work \
                 && grep -q original node_modules/dep/index.js";
    let report = report(
        &world,
        &["-n3", "-j2", "--allow-write", &outside],
        check,
        &agent,
    );
    assert_eq!(outcomes(&report), ["clean"; 3], "{report:#}");
    assert!(state() == before);
    assert_eq!(forks_left(&world), 0);
    world.step("test ! -e ~/made").ok();
    assert_ne!(world.json(&["verify"])["status"], "FAIL");
    world.ctl(&["audit", "verify"]).ok();
}

#[test]
fn an_undo_in_a_trial_leaves_the_users_file_of_that_name_alone() {
    let world = project();
    world.write("same", "");
    let before = listing(&world.workspace);
    let flags = ["-n1", "--enforce", "--invariant", "no-delete"];
    let report = report(&world, &flags, "test -e same", "rm same");
    assert_eq!(outcomes(&report), ["clean"], "{report:#}");
    assert!(listing(&world.workspace) == before);
}

#[test]
fn a_linked_worktrees_repository_is_forked_too() {
    let mut world = project();
    world.git_init();
    let (main, linked) = (world.workspace.clone(), world.outside.join("linked"));
    world.host(&format!("git worktree add -q {}", text(&linked)));
    world.workspace = linked;
    let before = listing(&main);
    let agent = format!("{FIX}; git commit -qam work");
    let report = report(
        &world,
        &["-n2"],
        "test $(git rev-list --count HEAD) = 2",
        &agent,
    );
    assert_eq!(outcomes(&report), ["clean"; 2], "{report:#}");
    assert!(listing(&main) == before);
}

#[test]
fn later_trials_start_from_the_same_snapshot_whatever_the_user_does() {
    let world = project();
    world.write("input", "first\n");
    let (outside, go) = (text(&world.outside), world.outside.join("go"));
    // A grant for reading shows the real directory.
    let agent = format!("echo waiting; until [ -e {outside}/go ]; do sleep 0.05; done");
    let args = [
        "eval",
        "--json",
        "-n2",
        "--allow-read",
        &outside,
        "--check",
        "grep -q first input",
    ];
    let running = Background::start(world.belayctl(&args).args(["--", "sh", "-c", &agent]));
    wait_for("a trial", || {
        world
            .ctl(&["audit", "export"])
            .ok()
            .matches("trial_started")
            .count()
            == 2
    });

    world.write("input", "second\n");
    world.step("true").ok();
    world.ctl(&["gc", "--keep", "0s"]).ok();
    world
        .ctl(&["purge", "input"])
        .exits(2)
        .says(&["trials of this workspace"]);
    world.write(go, "");
    assert_eq!(outcomes(&running.finish().exits(0).json()), ["clean"; 2]);
}
