//! Seeded faults against the real daemon. docs/faults.md lists them.
//!
//! `BELAY_FAULT_SEED` picks the sequence. `BELAY_FAULT_KILLS`, `BELAY_FAULT_POWER_LOSSES` and
//! `BELAY_FAULT_DAMAGES` set how many there are of each.

mod clock;
mod crashes;
mod damage;
mod fsck;
mod power;
mod resumed;
mod small_files;
pub mod tripwire;

use std::{
    env,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    harness::{World, text, wait_for},
    random_steps::Dice,
    recording::{answer, files_under},
};

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn dice() -> Dice {
    let seed = setting("BELAY_FAULT_SEED", 0);
    eprintln!("BELAY_FAULT_SEED={seed}");
    Dice(seed)
}

/// Stops the daemon, and returns the report of a check that must find no damage.
#[track_caller]
fn assert_sound(world: &World) -> Value {
    world.ctl(&["daemon", "stop"]).ok();
    answer(world, &["fsck"], 0)
}

fn wait_for_the_daemons_end(world: &World) {
    wait_for("the daemon's end", || {
        let lock = File::open(world.belay_home.join("belayd.lock")).unwrap();
        (lock
            .try_lock()
            .and_then(|()| lock.unlock().map_err(TryLockError::Error)))
        .is_ok()
    });
}

/// Flips a bit of the byte at `at`, or cuts the file there. Returns what it then holds, and what was done.
fn spoil(world: &World, file: &Path, at: usize, is_cut: bool) -> (Vec<u8>, String) {
    let mut bytes = fs::read(file).unwrap();
    match is_cut {
        // In the middle of a line.
        true if at == 0 || bytes[at - 1] == b'\n' => bytes.truncate(at + 1),
        true => bytes.truncate(at),
        false => bytes[at] ^= 1,
    }
    fs::write(file, &bytes).unwrap();
    let (name, verb) = (
        stored_name(world, file),
        if is_cut { "cut" } else { "flipped" },
    );
    (bytes, format!("{name} was {verb} at {at}"))
}

fn stored_name(world: &World, file: &Path) -> String {
    text(file.strip_prefix(&world.belay_home).unwrap())
}

/// The first stored file whose path has `part`.
#[track_caller]
fn stored(world: &World, part: &str) -> PathBuf {
    let mut files = files_under(&world.belay_home).into_iter();
    files.find(|file| text(file).contains(part)).expect(part)
}

/// What [`reshape`] needs: every kind of path that a revert treats in a way of its own.
const SHAPES: &str = "mkdir -p dir holder/node_modules holder/closed shape
    for n in $(seq 30); do echo $n >dir/$n; done; echo x >moved; echo x >shape/file
    cd holder; echo x >node_modules/x; echo x >closed/file; echo x >one; ln one two; ln -s one link
    chmod 555 closed";

/// A script that changes them all, and can follow itself. `files` are those in `dir` that it adds to.
fn reshape(n: u64, files: &str) -> String {
    format!(
        "for file in dir/{files}; do echo {n} >>$file; done; rm -f large; seq {n} {} >large
         mkdir new-{n}; echo {n} >new-{n}/file; mv moved* moved-{n}; mv holder* holder-{n}
         if [ -d shape ]; then rm -r shape; echo {n} >shape; else rm shape; mkdir shape; echo {n} >shape/file; fi",
        n + 50_000
    )
}
