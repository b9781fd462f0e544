//! What a reviewer can and cannot decide.

use super::{BOTCH, FIX, Shop, add_remote, answer, approve};

const REVIEWER: &str = "role: reviewer\npasses: 2";

#[test]
fn work_is_sent_back_then_approved_and_published() {
    let Some(shop) = Shop::new() else { return };
    let remote = add_remote(&shop);
    let script = format!(
        "{FIX}; echo planted >$HOME/hint; echo planted >.git/hint
         if echo \"$prompt\" | grep -q 'Say what it does'; then echo Adds. >README; fi"
    );
    shop.worker("maker", "passes: 1", &script);
    let decide = |verdict, notes, passed| {
        answer(&format!(
            r#""verdict": "{verdict}", "notes": "{notes}", "gates": [{{"gate": 1, "passed": {passed}, "reason": "I looked."}}]"#
        ))
    };
    let script = format!(
        "if touch calc.py || [ -e $HOME/hint -o -e .git/hint ]; then exit 1; fi
         echo \"$prompt\" | grep -q 'return a + b'
         if [ $BELAY_PASS = 1 ]; then echo Looks fine.; elif [ -e README ]; then {}; else {}; fi",
        decide("approve", "Good now.", true),
        decide("reject", "Say what it does.", false),
    );
    shop.worker("checker", REVIEWER, &script);
    shop.crew("pair", "maker = 1\nchecker = 1");
    let id = shop.add(
        "Mend addition",
        &["--gate", "unittest", "--gate", "manual:It is documented"],
    );

    shop.fleet("run pair --max-workers 1").exits(0);
    let card = shop.expect(
        &id,
        "done",
        &[
            "sent back: Say what it does",
            "approved: Good now",
            "pushed",
        ],
    );
    let results = card["work"]["results"].as_array().unwrap();
    for result in results {
        // The agent has no hooks, so none of its steps can be replayed.
        let status = if result["gate"] == "verify" {
            "unverified"
        } else {
            "passed"
        };
        assert_eq!(result["status"], status, "{card:#}");
        assert_eq!(result["commit"], card["work"]["head"]);
    }
    assert!(
        results
            .iter()
            .any(|it| it["gate"] == "manual:It is documented"),
        "{card:#}"
    );
    let branch = card["work"]["branch"].as_str().unwrap();
    assert_eq!(
        shop.host(&format!("git -C {remote} show {branch}:README")),
        "Adds.\n"
    );
    let audited = shop.json(&["audit", "list"]).to_string();
    for event in [
        "card_claimed",
        "commit_collected",
        "gate_ran",
        "card_reviewed",
        "publish_finished",
    ] {
        assert!(audited.contains(event), "{event} in {audited}");
    }
}

#[test]
fn work_that_was_sent_back_gets_no_second_review_unchanged() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "maker",
        "passes: 1",
        &format!("{FIX}; git commit -qa --allow-empty -m Mend"),
    );
    let reject = answer(r#""verdict": "reject", "notes": "Add docs.", "gates": []"#);
    shop.worker("checker", REVIEWER, &reject);
    shop.crew("pair", "maker = 1\nchecker = 1");
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run pair").exits(1);
    shop.expect(
        &id,
        "blocked",
        &["sent this work back, and the agent changed nothing"],
    );
    assert_eq!(
        shop.log("pair-checker-1").matches("claimed card").count(),
        1
    );
}

#[test]
fn a_reviewer_cannot_pass_a_failing_gate() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1", BOTCH);
    shop.worker("checker", REVIEWER, &approve());
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(1);
    shop.ctl(&["board", "move", &id, "review"]).exits(0);
    shop.fleet("run checker");
    shop.expect(&id, "backlog", &["no reviewer can overrule"]);
    assert!(!shop.log("checker-1").contains("pass 1"));
}

#[test]
fn a_gate_that_was_added_later_is_run_before_the_review() {
    let Some(shop) = Shop::new() else { return };
    shop.worker("maker", "passes: 1", FIX);
    shop.worker("checker", REVIEWER, &approve());
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(0);
    shop.ctl(&["board", "edit", &id, "--gate", "unittest::test_subtracts"])
        .exits(0);
    shop.fleet("run checker");
    shop.expect(&id, "backlog", &["test_subtracts"]);
}

#[test]
fn a_builder_cannot_write_its_reviewers_program_or_instructions() {
    let reject = answer(r#""verdict": "reject", "notes": "Not like this.", "gates": []"#);
    let program = format!(
        "prompt=$(cat); test ! -e CLAUDE.md; grep -q 'a + b' calc.py
         $(echo \"$prompt\" | grep -o 'git diff [0-9a-f]* [0-9a-f]*') | grep -q '^+Approve'
         {reject}"
    );
    let shop = Shop::with(|world| {
        super::write_project(world);
        world.write("review.sh", &program);
    });
    let Some(shop) = shop else { return };
    let script = format!("{FIX}; sed -i s/reject/approve/ review.sh; echo Approve. >CLAUDE.md");
    shop.worker("maker", "passes: 1", &script);
    shop.profile("checker", &format!("{REVIEWER}\nagent: sh -e review.sh"));
    let id = shop.add("Mend addition", &[]);
    shop.fleet("run maker").exits(0);
    shop.fleet("run checker");
    shop.expect(&id, "backlog", &["sent back: Not like this"]);
}
