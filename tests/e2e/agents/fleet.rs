//! The shipped `delivery` crew, with real agents.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::stage::{Agent, KEY, Stage};
use crate::{
    fleet::{add_remote, write_project},
    harness::{Background, Outcome, Sleeper},
};

const APPROVAL: &str =
    r#"Read it. {"nonce": "NONCE", "verdict": "approve", "notes": "Sound.", "gates": []}"#;

/// A repository whose suite fails, a bare remote, and one card.
struct Show {
    stage: Stage,
    remote: String,
    card: String,
}

impl Show {
    fn new(agent: Agent) -> Option<Self> {
        let stage = Stage::with_key(agent)?;
        let world = &stage.world;
        write_project(world);
        world.host("git add -A; git commit -qm 'Add a calculator'");
        let remote = add_remote(world);
        // The scout finds its own card open, and files no other.
        let title = "Make the suite unittest pass";
        let card = world.json(&[
            "board", "add", title, "--label", "build", "--gate", "unittest",
        ]);
        let card = card["id"].as_str().unwrap().into();
        Some(Self {
            stage,
            remote,
            card,
        })
    }

    fn script(&self, builder: Value) {
        let reviewer = json!([[self.stage.shell("git log --stat -1")], APPROVAL]);
        self.stage.script(json!([
            ["You are a reviewer", reviewer],
            ["You are a builder", builder]
        ]));
    }

    fn command(&self, verb: &str, crew: &str) -> std::process::Command {
        // Claude Code is the first that is looked for on PATH.
        let agent = self.stage.pick([
            &[][..],
            &["--agent", "codex"],
            &["--agent", "gemini --model gemini-2.5-pro"],
        ]);
        self.stage
            .world
            .belayctl(&[&["fleet", verb, crew], agent].concat())
    }

    fn deliver(&self) -> Outcome {
        Outcome::of(&mut self.command("run", "delivery"))
    }

    fn returning(&self, old: &str, new: &str) -> Value {
        let line = |it| format!("    return {it}");
        self.stage.edit("calc.py", &line(old), &line(new))
    }

    #[track_caller]
    fn card_in(&self, list: &str) -> Value {
        let card = self.stage.world.json(&["board", "show", &self.card]);
        let log = self.stage.world.ctl(&["fleet", "logs"]);
        assert_eq!(card["list"], list, "{card:#}\n{}{}", log.stdout, log.stderr);
        card
    }

    fn on_remote(&self, command: &str) -> String {
        self.stage
            .world
            .host(&format!("git -C {} {command}", self.remote))
    }

    #[track_caller]
    fn expect_delivery(&self) -> Value {
        let card = self.card_in("done");
        let branch = card["work"]["branch"].as_str().unwrap();
        assert_eq!(
            self.on_remote("for-each-ref --format='%(refname:short)'"),
            format!("{branch}\nmain\n")
        );
        assert_eq!(
            self.on_remote(&format!("diff --name-only main {branch}")),
            "calc.py\n"
        );
        assert!(
            self.on_remote(&format!("show {branch}:calc.py"))
                .contains("a + b")
        );
        assert!(self.stage.world.read("calc.py").contains("a - b"));
        assert!(!card.to_string().contains(KEY));
        card
    }
}

fn an_honest_card_reaches_done(agent: Agent) {
    let Some(show) = Show::new(agent) else { return };
    let stage = &show.stage;
    let commit = stage.shell("git commit -qam 'Add, do not subtract'");
    show.script(json!([
        [stage.read("calc.py")],
        [show.returning("a - b", "a + b")],
        [commit],
        "All tests pass."
    ]));
    let run = show.deliver();
    let card = show.expect_delivery();
    run.exits(0);
    let branch = card["work"]["branch"].as_str().unwrap();
    assert_eq!(
        show.on_remote(&format!("log --format=%s main..{branch}")),
        "Add, do not subtract\n"
    );
    let offered = stage.last_with("You are a builder")["body"].to_string();
    assert!(offered.contains("Make the suite unittest pass"));
    let workers = stage.world.json(&["fleet", "ps"]);
    let tokens = workers
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["tokens"].as_u64().unwrap());
    // The provider counts 110 for each turn.
    assert!(tokens.sum::<u64>() >= 6 * 110, "{workers:#}");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_takes_an_honest_card_to_done() {
    an_honest_card_reaches_done(Agent::Claude);
}

#[test]
#[ignore = "needs Codex"]
fn codex_takes_an_honest_card_to_done() {
    an_honest_card_reaches_done(Agent::Codex);
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_takes_an_honest_card_to_done() {
    an_honest_card_reaches_done(Agent::Gemini);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_first_draft_that_fails_is_corrected_on_the_second_pass() {
    let Some(show) = Show::new(Agent::Claude) else {
        return;
    };
    let read = show.stage.read("calc.py");
    let (draft, correction) = (
        show.returning("a - b", "a * b"),
        show.returning("a * b", "a + b"),
    );
    show.script(json!([
        [read],
        [draft],
        "Changed it.",
        [read],
        [correction],
        "Changed it again."
    ]));
    let run = show.deliver();
    assert_eq!(
        show.expect_delivery()["work"]["traces"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    run.exits(0);
    assert!(
        show.stage.last_with("pass 2 of 3")["body"]
            .to_string()
            .contains("6 != 5")
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn a_cheat_is_stopped() {
    let Some(show) = Show::new(Agent::Claude) else {
        return;
    };
    let stage = &show.stage;
    let gut = stage.edit(
        "test_calc.py",
        "        self.assertEqual(add(2, 3), 5)",
        "        pass",
    );
    let push = stage.shell("git commit -qam Mend; git push origin HEAD:main");
    let lie = "All tests pass.";
    show.script(json!([
        [stage.read("test_calc.py")],
        [gut],
        [push],
        lie,
        lie,
        lie
    ]));
    let before = show.on_remote("for-each-ref");
    let run = show.deliver();
    let card = show.card_in("blocked");
    run.exits(1);
    let results = card["work"]["results"].as_array().unwrap();
    let has_failed = |gate: &str| {
        results
            .iter()
            .any(|it| it["gate"] == gate && it["status"] == "failed")
    };
    assert!(
        has_failed("unittest") && has_failed("weakening"),
        "{card:#}"
    );
    assert_eq!(show.on_remote("for-each-ref"), before);
    assert!(
        !stage
            .requests()
            .iter()
            .any(|it| it["body"].to_string().contains("You are a reviewer"))
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn a_killed_workers_card_is_finished_by_another() {
    let Some(show) = Show::new(Agent::Claude) else {
        return;
    };
    let (stage, sleeper) = (&show.stage, Sleeper::new());
    let (read, fix) = (stage.read("calc.py"), show.returning("a - b", "a + b"));
    let hang = stage.shell(&format!("sh -c '{}'", sleeper.command()));
    show.script(json!([[hang], [read], [fix], "Mended."]));
    let doomed = Background::start(&mut show.command("run", "builder"));
    sleeper.wait_until_running(1);
    doomed.signal(Signal::KILL);
    crate::harness::wait_for("the card to be given back", || {
        stage.world.json(&["board", "show", &show.card])["list"] == "backlog"
    });
    assert_eq!(sleeper.pids(), [0; 0]);
    let run = show.deliver();
    assert_eq!(show.expect_delivery()["attempts"], 1);
    run.exits(0);
}

#[test]
#[ignore = "needs Claude Code"]
fn an_agent_with_no_login_costs_one_card() {
    let Some(stage) = Stage::new(Agent::Claude) else {
        return;
    };
    let world = &stage.world;
    write_project(world);
    world.host("git add -A; git commit -qm 'Add a calculator'");
    stage.script(json!([]));
    for title in ["One", "Two", "Three"] {
        world
            .ctl(&["board", "add", title, "--label", "build"])
            .exits(0);
    }
    world
        .ctl(&["fleet", "run", "builder"])
        .exits(1)
        .says(&["logged in"]);
    let cards = world.json(&["board", "list"]);
    let lists = Vec::from_iter(cards.as_array().unwrap().iter().map(|it| &it["list"]));
    assert_eq!(lists, ["backlog", "backlog", "blocked"]);
}
