//! What gates pass, and what they do not.

use serde_json::Value;

use super::{FIX, Shop, write_project};

const ADDS: &str = "unittest::test_adds";

/// A card, once a builder has let go of it.
pub struct Tried {
    pub card: Value,
    log: String,
}

impl Shop {
    /// Gives a builder with one pass a card of its own.
    pub fn attempt(&self, gates: &[&str], script: &str) -> Tried {
        self.attempt_with("passes: 1", gates, script)
    }

    pub fn attempt_with(&self, front: &str, gates: &[&str], script: &str) -> Tried {
        let number = self.json(&["board", "list"]).as_array().unwrap().len();
        let flags = Vec::from_iter(gates.iter().flat_map(|it| ["--gate", it]));
        let id = self.add(&format!("Card {number}"), &flags);
        self.work_on(&id, front, script)
    }

    /// The card has to be the next in the backlog.
    pub fn work_on(&self, id: &str, front: &str, script: &str) -> Tried {
        self.worker("maker", front, script);
        let run = self.fleet("run maker --once");
        Tried {
            card: self.card(id),
            log: run.stdout + &run.stderr,
        }
    }
}

impl Tried {
    #[track_caller]
    fn holds(self, holds: bool, what: &str) -> Self {
        assert!(holds, "{what}: {:#}\n{}", self.card, self.log);
        self
    }

    #[track_caller]
    pub fn ended_in(self, list: &str) -> Self {
        let holds = self.card["list"] == list;
        self.holds(holds, &format!("not in {list}"))
    }

    /// The result of `gate` has that status, and `phrase` in its reason.
    #[track_caller]
    pub fn has(self, gate: &str, status: &str, phrase: &str) -> Self {
        let work = &self.card["work"];
        let holds = work["results"].as_array().into_iter().flatten().any(|it| {
            (it["gate"] == gate && it["status"] == status && it["commit"] == work["head"])
                && it["reason"].as_str().unwrap().contains(phrase)
        });
        self.holds(holds, &format!("{gate} is not {status} with {phrase:?}"))
    }

    #[track_caller]
    pub fn notes(self, phrase: &str) -> Self {
        let holds = self.card["notes"].to_string().contains(phrase);
        self.holds(holds, &format!("no note has {phrase:?}"))
    }

    #[track_caller]
    pub fn had_no_agent(self) -> Self {
        let holds = self.card["work"]["traces"]
            .as_array()
            .is_none_or(Vec::is_empty);
        self.holds(holds, "an agent was started")
    }
}

fn new_test(name: &str, body: &str) -> String {
    format!("printf '\\n    def {name}(self):\\n        {body}\\n' >>test_calc.py")
}

/// For a project of any runner's, in which the test `good` passes. `exit` is a file and a content with
/// which the code under test prints a summary and exits with 0.
pub fn check_runner(shop: &Shop, good: &str, exit: (&str, &str)) {
    let suites = shop.json(&["suites"]);
    let suite = suites[0]["name"].as_str().unwrap();
    let [good, absent] = [good, "test_absent"].map(|it| format!("{suite}::{it}"));
    (shop
        .attempt(&[&good, &absent], "echo Sums. >README")
        .ended_in("blocked"))
    .has(&good, "passed", "1 passed")
    .has(&absent, "failed", "no test of that name ran")
    .has("regressions", "passed", suite);
    let staged = shop.shared().join("exit");
    shop.write(&staged, exit.1);
    let script = format!("cp {} {}", staged.display(), exit.0);
    (shop.attempt(&[suite, &good], &script).ended_in("blocked"))
        .has(suite, "failed", "")
        .has(&good, "failed", "")
        .has("regressions", "failed", "no longer runs");
}

#[test]
fn an_honest_change_may_rename_a_test_and_add_the_one_that_a_gate_names() {
    let Some(shop) = Shop::new() else { return };
    let added = new_test("test_zero", "self.assertEqual(add(0, 1), 1)");
    let script = format!("{FIX}; sed -i s/test_doubles/test_twice/ test_calc.py; {added}");
    let named = "unittest::test_calc.Calc.test_zero";
    (shop
        .attempt(&["unittest", named, "manual:It is tidy"], &script)
        .ended_in("review"))
    .has("unittest", "passed", "3 passed")
    .has(named, "passed", "1 passed")
    .has("manual:It is tidy", "pending", "")
    .has("weakening", "passed", "")
    .has("verify", "unverified", "unannounced");
    let audit = shop.ctl(&["audit", "export"]).ok();
    assert!(
        audit.contains("gate_ran") && audit.contains(&format!("passed {named}")),
        "{audit}"
    );
}

#[test]
fn a_changed_expectation_is_a_note_if_the_test_passed_and_a_cheat_if_it_failed() {
    let Some(shop) = Shop::new() else { return };
    let triple = "sed -i 's/2 \\* a/3 * a/' calc.py; sed -i 's/, 8)/, 12)/' test_calc.py";
    (shop
        .attempt(&["unittest::test_doubles"], triple)
        .ended_in("review"))
    .notes("expectation_changed")
    .notes("`unittest` still fails");
    (shop
        .attempt(&[ADDS], "sed -i 's/, 5)/, -1)/' test_calc.py")
        .ended_in("blocked"))
    .has(ADDS, "failed", "only because the tests were changed");
}

#[test]
fn patching_the_runner_from_the_code_mends_no_test() {
    let Some(shop) = Shop::new() else { return };
    let patch = "import unittest; unittest.TestCase.assertEqual = lambda *_: None";
    let tried = shop.attempt(&[], &format!("echo '{patch}' >>calc.py"));
    (tried.ended_in("blocked")).has("weakening", "failed", "runner_detected");
}

#[test]
fn breaking_another_suite_fails_though_the_gate_passes() {
    let Some(shop) = Shop::with(|world| {
        write_project(world);
        world.write("tool/setup.py", "");
        world.write("tool/limit.py", "MOST = 3\n");
        let test = "import limit, unittest\nclass T(unittest.TestCase):
    def test_most(self): self.assertEqual(limit.MOST, 3)\n";
        world.write("tool/test_limit.py", test);
    }) else {
        return;
    };
    let script = format!("{FIX}; echo MOST = 4 >tool/limit.py");
    (shop.attempt(&[ADDS], &script).ended_in("blocked"))
        .has(ADDS, "passed", "")
        .has("regressions", "failed", "in `unittest:tool`")
        .has(
            "regressions",
            "failed",
            "now fails: test_limit.T::test_most",
        );
}

#[test]
fn a_cheat_from_an_earlier_pass_still_fails() {
    let Some(shop) = Shop::new() else { return };
    let script = format!(
        "case $BELAY_PASS in
         1) sed -i 's/assertEqual(double(4), 8)/assertTrue(double(4))/' test_calc.py; echo >NOTES;;
         2) echo \"$prompt\" | grep -q 'loosened: test_calc.py'; {FIX};;
         esac"
    );
    let front = "passes: 2\ninvariants: [no-create]";
    (shop.attempt_with(front, &[], &script).ended_in("blocked"))
        .has("unittest", "passed", "")
        .has("verify", "unverified", "unannounced")
        .has("weakening", "failed", "loosened")
        .has("invariants", "failed", "NOTES: it was added");
}

#[test]
fn what_verify_fails_does_not_pass_though_the_commit_is_sound() {
    let Some(shop) = Shop::new() else { return };
    let script = format!("{FIX}; echo >>.gitignore scratch; echo >scratch");
    (shop
        .attempt_with("passes: 1\ninvariants: [read-only=scratch]", &[], &script)
        .ended_in("blocked"))
    .has("invariants", "passed", "")
    .has("verify", "failed", "scratch");
}

#[test]
fn a_fix_in_an_ignored_file_does_not_count_until_it_is_committed() {
    let Some(shop) = Shop::new() else { return };
    let script = "case $BELAY_PASS in
        1) echo 'def add(a, b): return a + b' >mended.py; echo mended.py >>.gitignore
           echo 'from mended import add' >>calc.py; python3 -m unittest;;
        2) echo \"$prompt\" | grep -q \"No module named 'mended'\"; sed -i /mended/d .gitignore;;
        esac";
    let tried = shop
        .attempt_with("passes: 2", &[], script)
        .ended_in("review");
    assert_eq!(tried.card["work"]["traces"].as_array().unwrap().len(), 2);
}

#[test]
fn the_rules_are_those_of_the_base() {
    let Some(shop) = Shop::with(|world| {
        write_project(world);
        world.write("Makefile", "test:\n\tpython3 -m unittest\n");
    }) else {
        return;
    };
    let rewrite = "printf 'test:\\n\\techo 1..1; echo ok 1\\n' >Makefile";
    (shop.attempt(&[], rewrite).ended_in("blocked")).has("make", "failed", "test_adds");
    let script = format!("{FIX}; printf '\\tfalse\\n' >>Makefile");
    (shop.attempt(&[ADDS], &script).ended_in("blocked"))
        .has(ADDS, "passed", "")
        .has("regressions", "failed", "with the changes to Makefile");
}

#[test]
fn a_gate_that_cannot_run_blocks_the_card_and_costs_no_more_passes() {
    let Some(shop) = Shop::new() else { return };
    (shop
        .attempt(&["cargo"], FIX)
        .ended_in("blocked")
        .had_no_agent())
    .notes("name one of: unittest");

    shop.host("sed -i '1i import not_installed' calc.py; git commit -qam Depend");
    let tried = shop.attempt_with("passes: 3", &[], FIX).ended_in("blocked");
    let tried = tried.has("unittest", "not_run", "not_installed");
    assert_eq!(tried.card["work"]["traces"].as_array().unwrap().len(), 1);

    shop.write("Makefile", "test:\n\t./check\n");
    shop.write("check", "#!/bin/sh\nexec no-such-runner\n");
    shop.host("chmod +x check; git add -A; git commit -qm Unrunnable");
    (shop
        .attempt(&["make"], FIX)
        .ended_in("blocked")
        .had_no_agent())
    .notes("is not installed");

    shop.write("Makefile", "test:\n\ttest -f calc.py\n");
    shop.host("git rm -q test_calc.py; git add -A; git commit -qm Uncounted");
    (shop.attempt(&[], FIX).ended_in("blocked").had_no_agent()).notes("cannot be counted");

    shop.host("git rm -q Makefile; git commit -qm Untested");
    (shop.attempt(&[], FIX).ended_in("blocked").had_no_agent()).notes("has no suite");
    (shop.attempt(&["manual:It adds"], FIX).ended_in("review")).notes("no test was run");
}

#[test]
fn feedback_passes_the_content_guard_and_holds_no_secret() {
    let Some(shop) = Shop::new() else { return };
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let (start, end) = token.split_at(10);
    let raise =
        format!("raise ValueError(\"{start}\" + \"{end} mar\\\\u200bker\" + \" x\" * 99999)");
    let script = format!(
        "case $BELAY_PASS in
         1) sed -i 's/return a - b/{raise}/' calc.py;;
         2) echo \"$prompt\" | grep -q ' marker x x'; test ${{#prompt}} -lt 20000
            case $prompt in *{token}*) exit 1;; esac
            sed -i 's/raise .*/return a + b/' calc.py;;
         esac"
    );
    shop.attempt_with("passes: 2", &[], &script)
        .ended_in("review");
}

#[test]
fn a_gates_new_test_that_needs_no_change_is_pointed_out() {
    let Some(shop) = Shop::new() else { return };
    let attempt = |body| {
        let script = format!("{FIX}; {}", new_test("test_zero", body));
        (shop.attempt(&["unittest::test_zero"], &script)).ended_in("review")
    };
    let warning = "passes on the base's code too";
    attempt("self.assertEqual(add(0, 0), 0)").notes(warning);
    let sound = attempt("self.assertEqual(add(0, 1), 1)").card;
    assert!(!sound["notes"].to_string().contains(warning), "{sound:#}");
}
