//! A clean `cargo build`, inside and outside.

use std::{path::Path, process::Command, time::Duration};

use rustix::fs::sync;

use crate::{
    fixture::Fixture,
    harness::{Outcome, World},
    table::{Table, Target},
    timing::{medians, timed},
    trash,
};

const CRATES: usize = 6;
const TYPES_PER_CRATE: usize = 12;
const BUILD: [&str; 2] = ["build", "--offline"];

pub fn measure(table: &mut Table) {
    let fixture = Fixture::new(0);
    let world = &fixture.world;
    for root in [&world.workspace, &world.outside] {
        write_project(world, root);
    }
    let mut inside = fixture.belayctl(&["run", "--", "cargo"]);
    let mut outside = world.command("cargo");
    inside.args(BUILD);
    outside.args(BUILD).current_dir(&world.outside);
    let mut is_swapped = false;
    let [ours, theirs] = medians(1, 7, || {
        let mut ours = || clean_build(&fixture, &world.workspace, &mut inside);
        let mut theirs = || clean_build(&fixture, &world.outside, &mut outside);
        is_swapped = !is_swapped;
        let first = is_swapped.then(&mut theirs);
        [ours(), first.unwrap_or_else(theirs)]
    });
    table.compare(
        "A clean `cargo build`",
        ours,
        "outside",
        theirs,
        Target::AtMost(1.05),
    );
}

fn clean_build(fixture: &Fixture, root: &Path, build: &mut Command) -> Duration {
    let target = root.join("target");
    trash::put(&target);
    // The cleaning is recorded here, and not as part of the build.
    fixture.idle_step();
    sync();
    let (time, _) = timed(build);
    let answer = Outcome::of(&mut Command::new(target.join("debug/app"))).ok();
    assert_eq!(answer.trim(), (CRATES * TYPES_PER_CRATE).to_string());
    time
}

/// A program and its libraries, whose generic code keeps the compiler busy for some seconds.
fn write_project(world: &World, root: &Path) {
    let package = |name: &str| format!("[package]\nname = \"{name}\"\nedition = \"2021\"\n");
    let mut manifest = package("app") + "[workspace]\n[dependencies]\n";
    let mut sum = String::from("0");
    for name in (0..CRATES).map(|index| format!("part{index}")) {
        world.write(root.join(&name).join("Cargo.toml"), package(&name));
        world.write(root.join(&name).join("src/lib.rs"), library());
        manifest += &format!("{name} = {{ path = \"{name}\" }}\n");
        sum += &format!(" + {name}::total()");
    }
    world.write(root.join("Cargo.toml"), manifest);
    world.write(
        root.join("src/main.rs"),
        format!("fn main() {{ println!(\"{{}}\", {sum}); }}\n"),
    );
}

fn library() -> String {
    let mut source = String::new();
    let mut sum = String::from("0");
    for index in 0..TYPES_PER_CRATE {
        source += &format!(
            "#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
            pub struct Record{index}(String, Vec<u32>);
            pub fn count{index}() -> usize {{
                std::collections::BTreeSet::from([Record{index}::default()]).clone().len()
            }}\n"
        );
        sum += &format!(" + count{index}()");
    }
    source + &format!("pub fn total() -> usize {{ {sum} }}\n")
}
