//! A builder's passes.

use super::{BOTCH, FIX, Shop, add_remote};
use crate::harness::listing;

#[test]
fn a_failed_pass_is_told_why_and_the_next_succeeds() {
    let Some(shop) = Shop::new() else { return };
    let script = format!(
        "echo \"$prompt\" | grep -q 'Mend addition'
         case $BELAY_PASS in
         1) ;;
         2) echo \"$prompt\" | grep -q 'changed nothing'; {BOTCH};;
         3) echo \"$prompt\" | grep -q '6 != 5'; {FIX}; echo mended it;;
         esac"
    );
    shop.worker("maker", "passes: 3\nclaims: [build]", &script);
    let id = shop.add("Mend addition", &["--label", "build"]);
    let other = shop.add("Not for this crew", &[]);
    let mut before = listing(&shop.workspace);

    shop.fleet("run maker")
        .exits(0)
        .says(&["leaves 1 card in the backlog"]);
    assert_eq!(shop.expect(&id, "review", &[])["attempts"], 0);
    assert!(shop.on_branch(&id, "calc.py").contains("a + b"));
    shop.expect(&other, "backlog", &[]);
    let log = shop.log("maker-1");
    for phrase in [
        "pass 3 of 3",
        "mended it",
        "is in review",
        "nothing is left to do",
    ] {
        assert!(log.contains(phrase), "{log}");
    }
    let mut after = listing(&shop.workspace);
    for files in [&mut before, &mut after] {
        files.retain(|path, _| !path.starts_with(".git"));
    }
    assert!(before == after);
    assert_eq!(shop.host("git status --porcelain"), "");
}

#[test]
fn work_that_the_agent_did_not_finish_is_kept_and_not_judged() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "maker",
        "passes: 1",
        &format!("{FIX}; echo out of memory >&2; exit 3"),
    );
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(1);
    let card = shop.expect(
        &id,
        "blocked",
        &["exited with 3", "out of memory", "budget of 1 pass"],
    );
    assert_eq!(card["work"]["results"].as_array().unwrap().len(), 0);
    assert!(shop.on_branch(&id, "calc.py").contains("a + b"));
}

#[test]
fn work_that_the_gates_have_doubts_about_is_not_done_unreviewed() {
    let Some(shop) = Shop::new() else { return };
    let doubtful =
        format!("{FIX}; sed -i 's/2 [*] a/3 * a/' calc.py; sed -i 's/, 8)/, 12)/' test_calc.py");
    shop.worker("maker", "passes: 1\nsuccess: done", &doubtful);
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(0);
    shop.expect(&id, "review", &["WARN"]);
}

#[test]
fn a_card_says_what_was_quarantined_and_is_not_done_unreviewed() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "maker",
        "passes: 1\nsuccess: done",
        &format!("{FIX}; mkdir .husky; echo true >.husky/pre-commit"),
    );
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(0);
    shop.expect(&id, "review", &["quarantined", ".husky"]);
}

#[test]
fn success_can_be_done_unless_a_manual_gate_is_open() {
    let Some(shop) = Shop::new() else { return };
    let remote = add_remote(&shop);
    shop.worker("maker", "passes: 1\nsuccess: done", FIX);
    let first = shop.add("Mend addition", &["--priority", "1"]);
    let second = shop.add("Mend it nicely", &["--gate", "manual:It reads well"]);

    shop.fleet("run maker --once").exits(0);
    let card = shop.expect(&first, "done", &["pushed"]);
    shop.expect(&second, "backlog", &[]);
    shop.fleet("run maker").exits(0);
    shop.expect(&second, "review", &[]);
    let pushed = shop.host(&format!(
        "git -C {remote} for-each-ref --format='%(refname:short)'"
    ));
    assert_eq!(
        pushed,
        format!("{}\nmain\n", card["work"]["branch"].as_str().unwrap())
    );
}
