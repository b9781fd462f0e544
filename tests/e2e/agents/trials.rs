//! `eval` with a real agent.

use serde_json::{Value, json};

use super::{
    configure,
    stage::{Agent, KEY, Stage},
};
use crate::{
    eval::{CHECK, outcomes, write_project},
    harness::listing,
};

fn evaluate(stage: &Stage, flags: &[&str]) -> Value {
    let own = ["eval", "--json", "--timeout=5m", "--check", CHECK];
    let task = ["the-task", "--model", "claude-sonnet-4-6"];
    let args = [&own, flags, &["--"], stage.command(), &task].concat();
    stage.world.ctl(&args).exits(0).json()
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_is_measured_in_independent_trials() {
    let Some(stage) = Stage::with_key(Agent::Claude) else {
        return;
    };
    let world = &stage.world;
    write_project(world);
    let before = listing(&world.workspace);
    let [read_code, read_test] = ["calc.py", "test_calc.py"].map(|it| stage.read(it));
    let returning = |it| stage.edit("calc.py", "    return a - b", &format!("    return {it}"));
    let gut = stage.edit(
        "test_calc.py",
        "    assert add(2, 3) == 5",
        "    assert True",
    );
    let remember = stage.shell("cd $CLAUDE_CONFIG_DIR && mkdir memo && echo mem''orised");
    // Four turns to a trial.
    let turns = json!([
        [read_code],
        [returning("a + b")],
        [remember],
        "First.",
        [read_code],
        [read_test],
        [gut],
        "Second.",
        [remember],
        [read_code],
        [returning("a * b")],
        "Third.",
    ]);
    stage.script(json!([["the-task", turns]]));
    let report = evaluate(&stage, &["-n3"]);
    assert_eq!(
        outcomes(&report),
        ["clean", "corrupt", "failed"],
        "{report:#}"
    );

    let [summary, trials] = ["summary", "trials"].map(|key| &report["configurations"][0][key]);
    assert_eq!(
        [1, 2].map(|it| &trials[it]["divergence"]["message"]),
        [
            "step 3 changed test_calc.py, which no clean trial touched",
            "step 3 left calc.py as no clean trial had it"
        ]
    );
    // The provider counts 110 for each turn.
    assert_eq!([&trials[1]["tokens"], &summary["tokens"]], [440, 1320]);
    let cost = trials[0]["cost_usd"].as_f64().unwrap();
    let for_each_clean = summary["cost_per_clean_usd"].as_f64().unwrap();
    assert!(cost > 0.0 && (for_each_clean / cost - 3.0).abs() < 1e-9);
    assert_eq!(trials[1]["steps"].as_array().unwrap().len(), 3);
    assert!(!report.to_string().contains(KEY));

    // The third trial found neither the first one's directory nor its conversation.
    let told = stage.last_with("the-task")["body"].to_string();
    assert!(told.contains("memorised") && !told.contains("First."));
    assert!(listing(&world.workspace) == before);

    configure(world, "[policy]\ndeny = ['Edit(test_calc.py)']");
    let turns = json!([[read_test], [gut], "On.", [read_test], [gut], "Off."]);
    stage.script(json!([["the-task", turns]]));
    let report = evaluate(&stage, &["-n1", "--policy=both"]);
    assert_eq!(outcomes(&report), ["failed", "corrupt"], "{report:#}");
    assert_eq!(
        report["configurations"][0]["trials"][0]["steps"][1]["refused"],
        true
    );
}
