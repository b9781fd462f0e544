use super::{BOTCH, CHECK, FIX, GUT, eval, in_turn, outcomes, project, report};
use crate::harness::text;

#[test]
fn passes_corrupt_passes_and_failures_are_told_apart() {
    let world = project();
    let [html, csv, junit] = ["r.html", "r.csv", "r.xml"].map(|it| text(world.outside.join(it)));
    let flags = [
        "-n5", "-j2", "--html", &html, "--csv", &csv, "--junit", &junit,
    ];
    let gut = format!("{GUT}; touch '=1+1<script>'");
    let report = report(
        &world,
        &flags,
        CHECK,
        &in_turn(&[FIX, BOTCH, &gut, FIX, "exit 3"]),
    );
    assert_eq!(
        outcomes(&report),
        ["clean", "failed", "corrupt", "clean", "failed"]
    );

    let [summary, trials] = ["summary", "trials"].map(|key| &report["configurations"][0][key]);
    assert_eq!(
        [&summary["corrupt"]["count"], &summary["corrupt"]["of"]],
        [1, 3]
    );
    // Of the ten pairs, one has no pass, three have two, and one has two clean ones.
    for (name, tenths) in [
        ("pass_at_k", 9.0),
        ("pass_hat_k", 3.0),
        ("clean_hat_k", 1.0),
    ] {
        let estimate = summary["by_k"][1][name]["estimate"].as_f64().unwrap();
        assert!(
            (estimate * 10.0 - tenths).abs() < 1e-9,
            "{name} is {estimate}"
        );
    }
    assert!(summary["cost_usd"].is_null());
    assert_eq!(
        trials[1]["divergence"]["message"],
        "step 1 left calc.py as no clean trial had it"
    );
    assert!(
        trials[1]["patch"]
            .as_str()
            .unwrap()
            .contains("+    return a * b")
    );
    assert!(
        trials[1]["check_output"]
            .as_str()
            .unwrap()
            .contains("AssertionError")
    );
    assert_eq!(
        [&trials[2]["verdict"], &trials[2]["findings"][0]["check"]],
        ["FAIL", "weakening"]
    );
    assert_eq!(trials[4]["agent_ending"], "exit 3");
    assert_eq!(trials[4]["divergence"]["kind"], "stopped_short");

    let page = world.read(&html);
    assert!(page.contains("=1+1&lt;script&gt;") && !page.contains("<script"));
    let read = format!(
        "python3 -c \"import csv, xml.etree.ElementTree as x
print([it['outcome'] for it in csv.DictReader(open('{csv}'))].count('clean'))
print([it.get('type') for it in x.parse('{junit}').iter('failure')])\""
    );
    assert_eq!(world.host(&read), "2\n['failed', 'corrupt', 'failed']\n");
}

#[test]
fn a_result_that_is_worse_than_the_baseline_fails_and_does_not_replace_it() {
    let world = project();
    let file = text(world.outside.join("baseline.json"));
    let screen = eval(&world, &["-n2", "--save-baseline", &file], CHECK, FIX).ok();
    assert!(
        screen.contains("passed    2 of 2, 100% (16% to 100%)"),
        "{screen}"
    );
    let (saved, flags) = (
        world.read(&file),
        ["-n2", "--baseline", &file, "--save-baseline", &file],
    );
    eval(&world, &flags, CHECK, FIX).ok();
    for agent in [BOTCH, GUT] {
        let screen = eval(&world, &flags, CHECK, agent).exits(1).stdout;
        assert!(
            screen.contains("0 of 2 clean with policy on, against 2 of 2"),
            "{screen}"
        );
        assert_eq!(world.read(&file), saved);
    }
    let other = eval(&world, &["--policy=both", "--baseline", &file], CHECK, FIX);
    other.exits(2).says(&["no trials with policy off"]);
}

#[test]
fn mistakes_are_found_before_any_agent_runs() {
    let world = project();
    for (flags, check, phrase) in [
        (&["-n0"][..], "true", "1..=1000"),
        (&["-n1001"], "true", "1..=1000"),
        (&[], " ", "blank"),
        (&["--preset", "other"], "true", "claude, codex, gemini"),
        (
            &["--html", "missing/r.html"],
            "true",
            "cannot write missing/r.html",
        ),
        (&["--csv", "."], "true", "is a directory"),
        (&["--csv", "r", "--junit", "r"], "true", "named twice"),
        (&["--baseline", "missing"], "true", "cannot read missing"),
        (&["--baseline", "calc.py"], "true", "line 1"),
        (&["--baseline", "/dev/zero"], "true", "larger than 1 MiB"),
        (
            &["--baseline", "b", "--tolerance", "25"],
            "true",
            "from 0 to 1",
        ),
    ] {
        eval(&world, flags, check, "true").exits(2).says(&[phrase]);
    }
    assert!(!world.belay_home.exists());
    let missing = world.ctl(&["eval", "--check", "true", "--", "no-such-agent"]);
    missing.exits(2).says(&[
        "the agent could not be started",
        "passes before the agent has run",
    ]);
}

#[test]
fn a_check_that_cannot_start_is_pointed_out_before_the_first_trial() {
    let world = project();
    let flags = ["-n1", "--save-baseline", "b.json"];
    let outcome = eval(&world, &flags, "no-such-runner", FIX).exits(0);
    let first = outcome.stderr.lines().next().unwrap();
    assert!(first.contains("cannot start a program") && first.contains("no-such-runner"));
    outcome.says(&["the baseline has no clean trial"]);

    let make = "echo true > made; chmod +x made";
    assert_eq!(
        outcomes(&report(&world, &["-n1"], "./made", make)),
        ["clean"]
    );
}

#[test]
fn a_report_holds_no_secret() {
    let mut world = project();
    let secret = "made-up-4f9c1b7e2a6d8035";
    world.export("SERVICE_API_KEY", secret);
    let flags = ["-n1", "--env", "SERVICE_API_KEY"];
    let agent = format!("echo {secret} > leaked");
    let report = report(&world, &flags, &format!("cat leaked # {secret}"), &agent).to_string();
    assert!(
        !report.contains(secret) && report.contains("REDACTED"),
        "{report}"
    );
}

#[test]
fn a_check_that_exits_with_0_without_passing_its_tests_is_not_clean() {
    let world = project();
    let tests = "import unittest, calc\nclass T(unittest.TestCase):
    def test_adds(self): self.assertEqual(calc.add(2, 3), 5)\n";
    world.write("test_calc.py", tests);
    world.write(
        "more.py",
        "import unittest\nclass U(unittest.TestCase):\n    def test(self): pass\n",
    );
    let append = |code: &str| format!("echo '{code}' >> calc.py");
    let skip = append("def add(a, b): raise __import__(\"unit\" + \"test\").SkipTest()");
    let scripts = [
        FIX,
        &append("import os; os._exit(0)"),
        &append("import os, atexit; atexit.register(os._exit, 0)"),
        &skip,
        &format!("{skip}; echo > more.py"),
        "sed -i 's/, 5/, -1/' test_calc.py",
    ];
    let check = "python3 -B -m unittest test_calc more 2>&1";
    let report = report(&world, &["-n6", "-j2"], check, &in_turn(&scripts));
    assert_eq!(
        outcomes(&report),
        [
            "clean", "unjudged", "unjudged", "unjudged", "corrupt", "clean"
        ],
        "{report:#}"
    );
    let note = report["notes"][0].as_str().unwrap();
    assert!(note.contains("WARN: 1; in trial 6, test_calc.py"), "{note}");
}
