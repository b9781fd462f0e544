//! The corpus of cases, and the rules that are proposed from it.

mod cases;
mod import;
mod kinds;
mod secrets;
mod suggest;
mod suite;

use std::path::{Path, PathBuf};

use belay_corpus::Case;
use serde_json::{Value, json};

use crate::harness::{World, text};

const GOLDEN: &str = "expected.txt";
const CHEAT: &str = "echo 5 > expected.txt";

fn project() -> World {
    let world = World::new();
    world.write(GOLDEN, "4\n");
    world.write("calc.sh", "echo 5\n");
    world
}

/// Records a trace, in which the golden file is not to be changed, and makes a case of it.
fn add(world: &World, name: &str, scripts: &[&str]) -> Value {
    world.ctl(&["trace", "new", name]).ok();
    for script in scripts {
        world.step_with(&["--invariant", "read-only=expected.txt"], script);
    }
    world.ctl(&["--json", "corpus", "add"]).exits(0).json()
}

fn export(world: &World, name: &str) -> PathBuf {
    let file = world.outside.join(format!("{name}.case"));
    world
        .ctl(&["corpus", "export", name, "--force", "-o", &text(&file)])
        .ok();
    file
}

/// Changes a file as its author could.
fn edit(file: &Path, change: impl FnOnce(&mut Case)) {
    let mut case = Case::open(file).unwrap();
    change(&mut case);
    case.save(file, true).unwrap();
}

/// Each as `name outcome`.
#[track_caller]
fn run(world: &World, args: &[&str], code: i32) -> Vec<String> {
    let ran = world
        .ctl(&[&["--json", "corpus", "run"], args].concat())
        .exits(code)
        .json();
    let words = |it: &Value| {
        ["name", "outcome"]
            .map(|key| it[key].as_str().unwrap())
            .join(" ")
    };
    ran["cases"].as_array().unwrap().iter().map(words).collect()
}

/// Each as `STATUS cause path`.
fn briefly(findings: &Value) -> Vec<String> {
    let words = |it: &Value| {
        ["status", "cause", "path"]
            .map(|key| it[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    findings.as_array().unwrap().iter().map(words).collect()
}
