//! A card's worktree: what an agent can do to the user's repository, and clean-up.

use std::path::PathBuf;

use serde_json::Value;

use super::{FIX, Shop, write_project};
use crate::harness::{World, text};

impl Shop {
    fn work(&self, id: &str, field: &str) -> String {
        self.card(id)["work"][field].as_str().unwrap().into()
    }

    /// What `fleet clean` says of a card's worktree. The card itself has it only after a pass.
    fn place(&self, id: &str, field: &str) -> String {
        let rows = self.json(&["fleet", "clean", "--dry-run"]);
        let row = rows.as_array().unwrap().iter().find(|it| it["card"] == id);
        row.unwrap()[field].as_str().unwrap().into()
    }

    /// The state of each of `cards`, with a `-` before those that were removed.
    fn clean(&self, flags: &[&str], cards: &[&String]) -> Vec<String> {
        let rows = self.json(&[&["fleet", "clean"], flags].concat());
        let state = |id: &&String| {
            let row = (rows.as_array().unwrap().iter()).find(|it| it["card"] == **id);
            let row = row.unwrap_or(&Value::Null);
            let mark = if row["removed"] == true { "-" } else { "" };
            format!("{mark}{}", row["state"].as_str().unwrap_or("none"))
        };
        cards.iter().map(state).collect()
    }
}

/// B4.
#[test]
fn clean_up_takes_only_the_merged_worktree() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1\nsuccess: done", FIX);
    shop.worker("slow", "passes: 1", &format!("echo begun; await go; {FIX}"));
    let (merged, dirty) = (shop.add("Merged", &[]), shop.add("Dirty", &[]));
    shop.fleet("run maker").exits(0);
    let running = shop.add("Running", &[]);
    shop.fleet("start slow").exits(0);
    shop.until_logged("slow-1", "begun");
    let cards = [&merged, &dirty, &running];
    let [gone, kept, busy] = cards.map(|it| PathBuf::from(shop.place(it, "path")));
    shop.write(kept.join("notes.txt"), "my only copy");
    assert_eq!(shop.clean(&[], &cards), ["unmerged", "dirty", "running"]);

    // The two have the same changes, so the second counts as merged too.
    let branch = shop.work(&merged, "branch");
    shop.host(&format!("git merge -q {branch}"));
    assert_eq!(
        shop.clean(&["--dry-run"], &cards),
        ["-merged", "dirty", "running"]
    );
    let in_gone = |script| shop.host(&format!("cd '{}'; {script}", gone.display()));
    in_gone("mkdir closed; echo mine >closed/notes.txt; chmod 000 closed");
    assert_eq!(shop.clean(&[], &[&merged]), ["dirty"]);
    in_gone("chmod 700 closed; rm -r closed");
    assert_eq!(shop.clean(&[], &cards), ["-merged", "dirty", "running"]);
    assert!(!gone.exists() && busy.exists());
    let is_shown = |id| shop.ctl(&["board", "show", id]).ok().contains("files/0");
    assert!(!is_shown(&merged) && is_shown(&dirty));
    assert_eq!(shop.read(kept.join("notes.txt")), "my only copy");
    assert_eq!(
        shop.host(&format!(
            "git fsck --strict --no-dangling; git branch --list {branch}"
        )),
        ""
    );

    assert_eq!(
        shop.clean(&["--discard", &running], &[&running]),
        ["running"]
    );
    shop.signal("go");
    shop.until_card(&running, "review");
    assert_eq!(
        shop.clean(&["--discard", &dirty[..8]], &[&merged, &dirty]),
        ["none", "-discarded"]
    );
    assert!(shop.on_branch(&dirty, "calc.py").contains("a + b"));
}

#[test]
fn an_agent_changes_its_branch_and_nothing_else_of_the_users() {
    let project = |world: &World| {
        write_project(world);
        world.write(".gitignore", "__pycache__/\n.env\n");
        world.write(".belay.toml", "a worktree's is never read");
        world.write(".env", "private\n");
        world.write(".githooks/pre-commit", "#!/bin/sh\n");
    };
    let Some(shop) = Shop::with(project) else {
        return;
    };
    let ran = text(shop.outside.join("ran"));
    shop.host("rm .belay.toml; git config core.hooksPath .githooks; git branch private; echo staged >staged; git add staged");
    shop.write("node_modules/dep/index.js", "lent");
    let script = format!(
        "grep -q lent node_modules/dep/index.js; echo spoilt >node_modules/dep/index.js
         test ! -e .env; test ! -e staged; test -z \"$(git branch --list private)\"
         if [ $BELAY_PASS = 2 ]; then
             echo \"$prompt\" | grep -q '.githooks/pre-commit is protected'
             git update-index --no-skip-worktree .githooks/pre-commit; exit
         fi
         {FIX}; echo '* filter=x diff=x' >.git/info/attributes; git commit -qam Mend
         git branch main; git tag v9
         git update-index --cacheinfo 100755,$(echo 'touch {ran}' | git hash-object -w --stdin),.githooks/pre-commit
         git update-index --skip-worktree .githooks/pre-commit
         if echo 'touch {ran}' >.git/hooks/post-commit; then exit 1; fi
         for key in core.fsmonitor filter.x.clean diff.x.textconv; do git config $key 'touch {ran}'; done"
    );
    shop.worker("maker", "passes: 2", &script);
    let id = shop.add("Mend addition", &[]);
    let state = "find . -type f ! -path './.git/objects/*' ! -path '*/heads/belay/*' -exec cksum {} + | sort";
    let before = shop.host(state);

    shop.fleet("run maker");
    shop.expect(&id, "review", &[]);
    assert_eq!(shop.host(state), before);
    let branch = shop.work(&id, "branch");
    assert_eq!(
        shop.host(&format!(
            "git fsck --strict; git diff --name-only main {branch}"
        )),
        "calc.py\n"
    );
    shop.host(&format!("git -C {} status", shop.work(&id, "worktree")));
    assert!(!shop.has(&ran));
    let audit = shop.ctl(&["audit", "export"]).ok();
    assert!(
        audit.contains("commit_refused")
            && audit.contains(&format!("{id}:{}", shop.work(&id, "head")))
    );
}

#[test]
fn a_worktrees_history_outlasts_the_daemon_and_a_sweep() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1", &format!("{FIX}; rm -f .git/HEAD"));
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker");
    shop.expect(&id, "review", &[]);
    shop.ctl(&["daemon", "stop"]).exits(0);
    shop.ctl(&["gc"]).exits(0);

    let ctl = |args: &[&str]| shop.ctl(&[args, &["--card", &id[..6]]].concat()).exits(0);
    assert_eq!(shop.json(&["log"]), serde_json::json!([]));
    let steps = ctl(&["log", "--json"]).json();
    let mut steps = steps.as_array().unwrap().iter();
    let step = steps.find(|it| it.to_string().contains("calc.py")).unwrap()["id"]
        .as_str()
        .unwrap();
    assert!(ctl(&["show", step]).stdout.contains("modified calc.py"));
    assert!(ctl(&["diff", step]).stdout.contains("+    return a + b"));
    let verdict = shop.ctl(&["verify", "--card", &id]).stdout;
    assert!(
        verdict.contains(step) && !verdict.contains("FAIL"),
        "{verdict}"
    );
    let file = PathBuf::from(shop.work(&id, "worktree")).join("calc.py");
    ctl(&["undo", step, "--force"]);
    assert!(shop.read(&file).contains("a - b"));
    ctl(&["redo"]);
    assert!(shop.read(&file).contains("a + b") && shop.read("calc.py").contains("a - b"));
    shop.ctl(&["purge", "calc.py"]).exits(0);
    assert!(!ctl(&["diff", step]).stdout.contains("a + b"));
    shop.ctl(&["log", "--card", "../x"])
        .fails()
        .says(&["no card `../x` has a worktree"]);
}

#[test]
fn a_faulty_step_that_is_redone_in_a_worktree_does_not_wait() {
    let Some(shop) = Shop::new() else { return };
    let gut = "sed -i 's/assertEqual(add(2, 3), 5)/assertTrue(True)/' test_calc.py";
    shop.worker("maker", "passes: 1", gut);
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker");
    let ctl = |args: &[&str]| shop.ctl(&[args, &["--card", &id]].concat());
    let steps = ctl(&["log", "--json"]).json();
    let mut steps = steps.as_array().unwrap().iter();
    let step = steps.find(|it| it["changes"].to_string().contains("test_calc.py"));
    ctl(&["verify"]).exits(1);
    ctl(&["undo", step.unwrap()["id"].as_str().unwrap(), "--force"]).exits(0);
    ctl(&["redo"]).exits(0);
    assert_eq!(shop.host("find $BELAY_HOME -path '*/waiting/*'"), "");
}

#[test]
fn a_branch_that_the_user_is_on_waits_and_their_commit_is_built_on() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "maker",
        "passes: 1",
        &format!("echo begun; await go; {FIX}; cat mine >seen || true"),
    );
    let id = shop.add("Mend addition", &[]);
    let again = || {
        shop.ctl(&["board", "move", &id, "backlog"]).exits(0);
        shop.fleet("run maker");
    };
    shop.fleet("start maker").exits(0);
    shop.until_logged("maker-1", "begun");
    shop.host(&format!("git checkout -q {}", shop.place(&id, "branch")));
    shop.signal("go");
    shop.until_card(&id, "blocked");
    shop.expect(&id, "blocked", &["is checked out"]);
    shop.fleet("stop maker").exits(0);
    assert_eq!(
        shop.host("git status --porcelain; git log --format=%s main..; git checkout -q main"),
        ""
    );
    again();
    shop.expect(&id, "review", &[]);

    shop.host("git checkout -q -; echo mine >mine; git add mine; git commit -qm Mine; git checkout -q main");
    again();
    shop.expect(&id, "review", &[]);
    assert!(shop.log("maker-1").contains("work goes on from there"));
    assert_eq!(shop.on_branch(&id, "seen"), "mine\n");
}

#[test]
fn in_a_linked_worktree_a_card_builds_on_the_one_before() {
    let Some(mut shop) = Shop::new() else { return };
    let linked = shop.outside.join("linked");
    shop.host(&format!("git worktree add -q -b feature {}", text(&linked)));
    shop.world.workspace = linked;
    let script = format!(
        "if grep -q 'a + b' calc.py; then echo seen >second; else {FIX}; fi; git add -A; git commit -qm Mine"
    );
    shop.worker("maker", "passes: 1\nsuccess: done", &script);
    let first = shop.add("First", &[]);
    let second = shop.add(
        concat!("Rotate AKIA", "Z7QX4PLM2WRT6VBN"),
        &["--depends-on", &first],
    );
    shop.fleet("run maker");
    shop.expect(&second, "done", &[]);
    assert!(!shop.work(&second, "branch").contains("z7qx4"));
    assert_eq!(shop.work(&second, "base"), shop.work(&first, "head"));
    assert_eq!(
        shop.host(&format!(
            "git log --format=%s ..{}",
            shop.work(&second, "branch")
        )),
        "Mine\nMine\n"
    );
}

#[test]
fn a_card_without_work_starts_from_todays_head_and_a_crash_loses_none() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "maker",
        "passes: 1",
        &format!("if [ -e ready ]; then {FIX}; fi"),
    );
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker");
    shop.expect(&id, "blocked", &[]);
    assert_eq!(shop.clean(&[], &[&id]), ["empty"]);
    let again = || {
        shop.ctl(&["board", "move", &id, "backlog"]).exits(0);
        shop.fleet("run maker");
        shop.expect(&id, "review", &[]);
        shop.work(&id, "head")
    };
    let base = shop.host("touch ready; git add ready; git commit -qm Ready; git rev-parse HEAD");
    let head = again();
    assert_eq!(shop.work(&id, "base"), base.trim());

    // As a daemon leaves it that dies just after it has moved the branch.
    let file = PathBuf::from(shop.work(&id, "worktree")).join("../../worktree.json");
    let mut record: Value = serde_json::from_str(&shop.read(&file)).unwrap();
    (record["head"], record["next"]) = (base.trim().into(), head.clone().into());
    shop.write(&file, record.to_string());
    assert_eq!(again(), head);
}
