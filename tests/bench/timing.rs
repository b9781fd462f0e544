//! Times whole processes.

use std::{
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use crate::harness::Outcome;

/// From spawn to exit, and stdout. The command must succeed.
#[track_caller]
pub fn timed(command: &mut Command) -> (Duration, String) {
    let start = Instant::now();
    let outcome = Outcome::of(command);
    (start.elapsed(), outcome.ok())
}

pub fn median(samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples[samples.len() / 2]
}

/// The medians of two contenders. Each round runs both, so that noise falls on them alike.
pub fn medians(
    warm_up: usize,
    rounds: usize,
    mut round: impl FnMut() -> [Duration; 2],
) -> [Duration; 2] {
    let samples = Vec::from_iter((0..warm_up + rounds).map(|_| round()));
    [0, 1].map(|contender| median(samples[warm_up..].iter().map(|it| it[contender])))
}

/// Belay takes a sandbox apart and builds the next after a step, and the kernel takes bubblewrap's
/// apart. Whatever is timed next would pay for that.
pub fn rested<T>(work: impl FnOnce() -> T) -> T {
    sleep(Duration::from_millis(20));
    work()
}
