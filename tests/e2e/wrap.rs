//! `wrap` around an agent that has no hooks.

use std::io::{self, PipeWriter, Write};

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{Background, Outcome, Pty, Record, Sleeper, World, listing, send, wait_for};

/// A wrapped shell, which does what it is told.
struct Agent {
    client: Background,
    stdin: PipeWriter,
    told: u32,
}

impl Agent {
    fn start(world: &World, flags: &[&str]) -> Self {
        let (reader, stdin) = io::pipe().unwrap();
        let mut command = world.belayctl(&[&["wrap"], flags, &["--", "sh"]].concat());
        let client = Background::start(command.stdin(reader));
        let mut agent = Self {
            client,
            stdin,
            told: 0,
        };
        agent.tell("true");
        agent
    }

    /// Returns when the script has run.
    #[track_caller]
    fn tell(&mut self, script: &str) {
        self.told += 1;
        writeln!(self.stdin, "{script}; echo done {}.", self.told).unwrap();
        self.client.wait_for_stdout(&format!("done {}.", self.told));
    }

    fn leave(self) -> Outcome {
        drop(self.stdin);
        self.client.finish()
    }
}

fn wrap(world: &World, script: &str) -> Outcome {
    world.ctl(&["wrap", "--", "sh", "-c", script])
}

/// The newest trace of a wrapped agent.
fn trace(world: &World) -> String {
    let traces = world.json(&["trace", "list"]);
    let mut traces = traces.as_array().unwrap().iter();
    let newest = traces.rfind(|it| it["name"].as_str().unwrap().starts_with("wrap"));
    newest.unwrap()["id"].as_str().unwrap().into()
}

/// What each of the agent's own steps changed.
fn changes(world: &World) -> Vec<Vec<String>> {
    let log = world.json(&["log", &trace(world)]);
    let steps = log.as_array().unwrap().iter();
    let own = steps.filter(|it| it["action"] == "unannounced");
    let changes = own.map(|it| Record(it.clone()).changes());
    changes.filter(|it| !it.is_empty()).collect()
}

#[track_caller]
fn wait_for_steps(world: &World, count: usize) {
    wait_for("a quiet point", || changes(world).len() >= count);
}

fn causes(verdict: &Value) -> Vec<String> {
    let steps = verdict["steps"].as_array().unwrap().iter();
    let findings = steps
        .chain([verdict])
        .flat_map(|it| it["findings"].as_array().unwrap());
    let words = |it: &Value| {
        ["status", "cause"]
            .map(|key| it[key].as_str().unwrap())
            .join(" ")
    };
    findings.map(words).collect()
}

#[test]
fn each_pause_ends_a_step_while_the_agent_lives() {
    let world = World::new();
    world.write("old", "kept\n");
    let mut agent = Agent::start(&world, &[]);
    agent.tell(": >first");
    wait_for_steps(&world, 1);
    agent.tell("rm old");
    wait_for_steps(&world, 2);
    agent.leave().exits(0);
    assert_eq!(changes(&world), [["added first"], ["removed old"]]);
    world.ctl(&["undo"]).ok();
    assert!(world.has("first") && world.has("old"));
    world.ctl(&["audit", "verify"]).ok();
}

#[test]
fn the_last_screen_tells_what_changed_what_was_refused_and_how_to_undo() {
    let world = World::new();
    world.write("src/main.c", "int main;\n");
    world.git_init();
    let before = listing(&world.workspace);
    let outside = world.home.join("planted");
    let script = format!(
        "git rm -qr src; git commit -qm gone; : >new; echo >/etc/planted; echo >{outside:?}; exit 7"
    );
    let outcome = wrap(&world, &script).exits(7);
    let trace = trace(&world);
    outcome.says(&[
        "1 added, 2 removed: new, src/",
        "/etc/planted",
        &format!("belayctl verify {trace}"),
        &format!("belayctl undo --trace {trace}"),
    ]);
    assert!(!outside.exists());
    world.ctl(&["undo", "--trace", &trace]).ok();
    assert_eq!(listing(&world.workspace), before);
    world.ctl(&["redo"]).ok();
    assert!(world.has("new") && !world.has("src"));
}

#[test]
fn the_users_edits_meanwhile_are_neither_blamed_on_it_nor_undone() {
    let world = World::new();
    let mut agent = Agent::start(&world, &[]);
    agent.tell(": >a");
    world.write("mine", "by hand\n");
    wait_for_steps(&world, 1);
    world.write("also-mine", "by hand\n");
    agent.tell(": >b");
    agent.leave().exits(0);
    assert_eq!(changes(&world), [["added a"], ["added b"]]);
    world.ctl(&["undo", "--trace", &trace(&world)]).ok();
    let left: Vec<_> = listing(&world.workspace).into_keys().collect();
    assert_eq!(left, ["also-mine", "mine"].map(std::path::PathBuf::from));
}

#[test]
fn undoing_the_trace_does_not_overwrite_an_edit_between_two_of_its_steps() {
    let world = World::new();
    world.write("shared", "original\n");
    let mut agent = Agent::start(&world, &[]);
    agent.tell("echo agent >>shared");
    wait_for_steps(&world, 1);
    world.host("echo user >>shared");
    agent.tell("echo again >>shared");
    agent.leave().exits(0);
    let undo = ["undo", "--trace", &trace(&world)];
    assert!(world.ctl(&undo).exits(1).stdout.contains("conflict shared"));
    assert_eq!(world.read("shared"), "original\nagent\nuser\nagain\n");
    world.ctl(&[&undo[..], &["--force"]].concat()).ok();
    assert_eq!(world.read("shared"), "original\n");
}

#[test]
fn undo_brings_back_what_the_user_saved_just_before_the_agent_destroyed_it() {
    let world = World::new();
    world.write("shared", "original\n");
    let mut agent = Agent::start(&world, &[]);
    world.write("shared", "by hand\n");
    world.write("dir/new", "by hand\n");
    agent.tell("echo agent >shared & rm -r dir; wait");
    agent.leave().exits(0);
    assert!(world.read("shared") == "agent\n" && !world.has("dir"));
    world.ctl(&["undo", "--trace", &trace(&world)]).ok();
    assert_eq!(world.read("shared"), "by hand\n");
    assert_eq!(world.read("dir/new"), "by hand\n");
}

#[test]
fn a_command_beside_the_agent_keeps_its_own_changes() {
    let world = World::new();
    let mut agent = Agent::start(&world, &[]);
    agent.tell(": >agents");
    let step = Record(world.step_with(&["--json"], ": >commands").json());
    assert_eq!(step.changes(), ["added commands"]);
    agent.leave().exits(0);
    assert_eq!(changes(&world), [["added agents"]]);
}

#[test]
fn with_nothing_to_replay_the_verdict_is_not_pass() {
    let world = World::new();
    wrap(&world, ": >made").exits(0);
    let verdict = world
        .ctl(&["--json", "verify", &trace(&world)])
        .exits(3)
        .json();
    assert!(
        causes(&verdict).contains(&"UNVERIFIED unannounced".into()),
        "{verdict:#}"
    );
}

#[test]
fn what_it_changes_is_held_to_invariants() {
    let world = World::new();
    world.write("kept", "kept\n");
    let mut agent = Agent::start(&world, &["--enforce", "--invariant", "no-delete"]);
    agent.tell("rm kept");
    wait_for("the file's return", || world.has("kept"));
    agent
        .leave()
        .says(&["FAIL violated", "no-delete", "; undone"]);

    let flags = ["wrap", "--invariant", "no-delete", "--", "rm", "kept"];
    world.ctl(&flags).says(&["no-delete"]);
    let verdict = world
        .ctl(&["--json", "verify", &trace(&world)])
        .exits(1)
        .json();
    assert!(
        causes(&verdict).contains(&"FAIL violated".into()),
        "{verdict:#}"
    );
}

#[test]
fn a_file_that_would_run_later_is_quarantined_while_the_agent_lives() {
    let world = World::new();
    let mut agent = Agent::start(&world, &[]);
    agent.tell("git init -q sub; printf '#!/bin/sh\\n' >sub/.git/hooks/pre-commit; chmod +x sub/.git/hooks/pre-commit");
    wait_for("the quarantine", || !world.has("sub/.git/hooks/pre-commit"));
    agent
        .leave()
        .says(&["quarantined", "pre-commit", "belayctl quarantine list"]);
}

#[test]
fn nothing_outlives_it_and_a_timeout_for_commands_does_not_end_it() {
    let (world, sleeper) = (World::new(), Sleeper::new());
    world.write(
        world.belay_home.join("config.toml"),
        "[sandbox]\ntimeout = \"1s\"\n",
    );
    let mut agent = Agent::start(&world, &[]);
    agent.tell(&format!("(setsid {} >/dev/null 2>&1 &)", sleeper.command()));
    sleeper.wait_until_running(1);
    world.step(&Sleeper::new().command()).exits(124);
    agent.tell("true");
    agent.leave().exits(0);
    assert!(sleeper.pids().is_empty());
    let flags = [
        "wrap",
        "--timeout",
        "200ms",
        "--",
        "sleep",
        &sleeper.seconds,
    ];
    world.ctl(&flags).exits(124);
}

#[test]
fn after_the_daemon_is_killed_the_agent_is_dead_and_its_changes_can_be_undone() {
    let (world, sleeper) = (World::new(), Sleeper::new());
    world.write("precious", "only copy\n");
    let before = listing(&world.workspace);
    let script = format!("rm precious; : >new; echo ready; {}", sleeper.command());
    let client = Background::start(&mut world.belayctl(&["wrap", "--", "sh", "-c", &script]));
    let daemon = world.daemon_pid();
    client.wait_for_stdout("ready");
    send(daemon, Signal::KILL);
    client.finish().exits(125);
    sleeper.wait_until_running(0);
    world
        .ctl(&["undo", "--force", "--trace", &trace(&world)])
        .ok();
    assert_eq!(listing(&world.workspace), before);
    world.ctl(&["audit", "verify"]).ok();
}

#[test]
fn an_interactive_agent_has_a_terminal_and_takes_interrupts_itself() {
    let world = World::new();
    let Some(mut pty) = Pty::open(&world) else {
        return;
    };
    pty.enter("$BELAYCTL wrap -- env 'PS1=agent$((1+1))> ' bash --norc");
    pty.expect("agent2> ");
    pty.press("stty size; : >typed\r");
    pty.expect("24 80");
    pty.expect("agent2> ");
    pty.press("\x03");
    pty.expect("agent2> ");
    pty.press("exit 0\r");
    let screen = pty.prompt();
    assert!(
        screen.contains("typed") && screen.contains("undo --trace"),
        "{screen}"
    );
    assert!(!pty.is_raw());
}

#[test]
fn a_missing_agent_is_named_and_a_dry_run_changes_nothing() {
    let world = World::new();
    world
        .ctl(&["wrap", "--", "no-such-agent"])
        .exits(127)
        .says(&["no-such-agent"]);
    world
        .ctl(&["wrap", "--dry-run", "--", "touch", "made"])
        .exits(0)
        .says(&["made"]);
    assert!(!world.has("made"));
    // It would run without its hooks.
    for agent in [&["--", "claude"][..], &["--preset", "codex", "--", "true"]] {
        let dry_run = world.ctl(&[&["wrap", "--dry-run"], agent].concat());
        dry_run.exits(125).says(&["--preset none"]);
    }
}

#[test]
fn belays_own_errors_cannot_be_taken_for_the_childs_code() {
    let world = World::new();
    for command in ["run", "wrap", "mcp"] {
        for flags in [["--profile", "ghost"], ["--workspace", "ghost"]] {
            let line = [&[command][..], &flags, &["--", "true"]].concat();
            world.ctl(&line).exits(125).says(&["ghost"]);
        }
    }
}

#[test]
fn json_sums_up_the_trace() {
    let world = World::new();
    let summary = world.json(&["wrap", "--", "sh", "-c", "echo said; : >made"]);
    assert_eq!(summary["resident"]["trace"], trace(&world));
    assert_eq!(summary["resident"]["unannounced"], 1);
    assert_eq!(summary["stdout"], "said\n");
    assert_eq!(Record(summary).changes(), ["added made"]);
}
