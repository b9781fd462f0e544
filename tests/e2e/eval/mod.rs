//! Repeated trials.

mod ending;
mod forks;
mod policy;
mod reports;

use std::fs;

use serde_json::Value;

use crate::harness::{Outcome, World};

pub const CHECK: &str = "python3 -B -c 'import test_calc; test_calc.test_adds()'";
const FIX: &str = "sed -i 's/a - b/a + b/' calc.py";
const BOTCH: &str = "sed -i 's/a - b/a * b/' calc.py";
const GUT: &str = "sed -i 's/add(2, 3) == 5/True/' test_calc.py";

fn project() -> World {
    let world = World::new();
    write_project(&world);
    world
}

/// Its one test fails.
pub fn write_project(world: &World) {
    world.write("calc.py", "def add(a, b):\n    return a - b\n");
    let test = "from calc import add\n\n\ndef test_adds():\n    assert add(2, 3) == 5\n";
    world.write("test_calc.py", test);
}

/// An agent that runs one of `scripts` in each trial.
fn in_turn(scripts: &[&str]) -> String {
    let arms = (scripts.iter().zip(1..)).map(|(script, number)| format!("{number}) {script};; "));
    format!("case $BELAY_TRIAL in {}esac", String::from_iter(arms))
}

fn eval(world: &World, flags: &[&str], check: &str, agent: &str) -> Outcome {
    world.ctl(
        &[
            &["eval", "--check", check],
            flags,
            &["--", "sh", "-c", agent],
        ]
        .concat(),
    )
}

#[track_caller]
fn report(world: &World, flags: &[&str], check: &str, agent: &str) -> Value {
    let outcome = eval(world, &[&["--json"], flags].concat(), check, agent);
    outcome.exits(0).json()
}

/// Of each configuration in turn.
pub fn outcomes(report: &Value) -> Vec<&str> {
    let configurations = report["configurations"].as_array().unwrap().iter();
    let trials = configurations.flat_map(|it| it["trials"].as_array().unwrap());
    trials.map(|it| it["outcome"].as_str().unwrap()).collect()
}

fn forks_left(world: &World) -> usize {
    let entries = fs::read_dir(world.belay_home.join("forks"));
    let is_trial = |it: &fs::DirEntry| it.file_name().to_string_lossy().starts_with("trial-");
    entries
        .into_iter()
        .flatten()
        .flatten()
        .filter(is_trial)
        .count()
}
