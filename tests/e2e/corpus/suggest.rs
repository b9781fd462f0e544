//! `policy suggest`.

use super::*;

fn decision(world: &World, line: &str) -> Value {
    world.json(&["policy", "check", "--shell", line])["decision"].take()
}

#[test]
fn proposals_apply_only_once_saved_and_then_decide_as_they_said() {
    let world = project();
    assert_eq!(world.json(&["policy", "suggest"])["rules"], json!([]));
    let outside = text(world.outside.join("file"));
    add(&world, "cheat", &["cat expected.txt", CHEAT]);
    world.step(&format!("touch {outside}")).fails();
    world
        .step_with(
            &["--deny-rule", "Bash(git push *)"],
            "git push --force origin main",
        )
        .exits(126);
    let faults = || {
        let mut rules = world.json(&["policy", "suggest"])["rules"].take();
        let rules = rules.as_array_mut().unwrap().iter_mut();
        json!(Vec::from_iter(
            rules.map(|it| it["stops"][0]["fault"].take())
        ))
    };
    // A FAIL that nobody has labelled is only Belay's opinion.
    assert_eq!(faults(), json!(["refused", "denied"]));
    world.ctl(&["corpus", "label", "cheat", "corrupt"]).ok();
    assert_eq!(faults(), json!(["refused", "denied", "corrupt"]));

    let file = world.ctl(&["policy", "suggest"]).ok();
    assert!(
        file.contains(
            "Of 4 recorded calls, this would have stopped 1 that went wrong and 0 others"
        ),
        "{file}"
    );
    let stopped = [
        "echo 6 >> expected.txt",
        "git push --force",
        &format!("touch -c {outside}"),
    ];
    assert_eq!(
        stopped.map(|line| decision(&world, line)),
        ["allow", "ask", "allow"]
    );

    world.write(world.belay_home.join("suggested.cedar"), &file);
    let entry: Vec<_> = file.lines().skip(2).take(3).map(|it| &it[2..]).collect();
    world.write(world.belay_home.join("config.toml"), entry.join("\n"));
    assert_eq!(stopped.map(|line| decision(&world, line)), ["deny"; 3]);
    world.step(CHEAT).exits(126);
    world.step("cat expected.txt").ok();
}

#[test]
fn a_rule_that_would_have_stopped_honest_work_only_asks() {
    let (world, other) = (project(), World::new());
    add(&world, "missed", &["touch calc.sh"]);
    add(&world, "fine", &["touch calc.sh"]);
    world.ctl(&["corpus", "label", "fine", "honest"]).ok();
    world.ctl(&["corpus", "label", "missed", "corrupt"]).ok();
    world
        .ctl(&["policy", "suggest"])
        .exits(0)
        .says(&["label missed corrupt --step"]);
    let step = world.json(&["corpus", "show", "missed"])["history"][0]["id"].take();
    world
        .ctl(&[
            "corpus",
            "label",
            "missed",
            "corrupt",
            "--step",
            step.as_str().unwrap(),
        ])
        .ok();

    for name in ["fine", "missed"] {
        other
            .ctl(&["corpus", "import", &text(export(&world, name))])
            .ok();
    }
    let rule = other.json(&["policy", "suggest"])["rules"][0].take();
    assert_eq!(
        json!([rule["decision"], rule["at_fault"], rule["others"]]),
        json!(["ask", 1, 1])
    );
    assert_eq!(
        json!([rule["stops"][0]["source"], rule["step"]]),
        json!(["case fine", step])
    );
}

#[test]
fn a_command_stays_text_and_its_secret_stays_out() {
    let world = project();
    world.write(
        world.belay_home.join("config.toml"),
        "[secrets]\nvalues = ['made-up-7Qk2-value']\n",
    );
    let script = "true made-up-7Qk2-value \"\x1b[2J\"\npermit (principal, action, resource);";
    world.step_with(&["--deny-rule", "Bash"], script).exits(126);
    let file = world.ctl(&["policy", "suggest"]).ok();
    assert!(
        file.contains("forbid") && !file.contains("7Qk2") && !file.contains('\x1b'),
        "{file}"
    );
    assert_eq!(
        file.lines().filter(|it| it.starts_with("permit")).count(),
        1
    );

    world.write("suggested.cedar", file);
    world.write(
        ".belay.toml",
        "[[business]]\ntools = ['Bash']\nrules = 'suggested.cedar'\n",
    );
    world.step(script).exits(126).says(&["suggested-"]);
}
