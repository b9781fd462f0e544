//! What the monitor adds to a step.

use std::{fs, time::Duration};

use rustix::process::{Signal, geteuid};

use crate::{
    fixture::Fixture,
    harness::{Background, wait_for},
    table::{Table, Target},
    timing::{medians, rested},
};

const FILES: usize = 10_000;
const WARM_UP: usize = 20;
const ROUNDS: usize = 301;

pub fn measure(table: &mut Table) {
    assert!(geteuid().is_root(), "only root can start a monitor");
    let (mut served, embedded) = (Fixture::new(FILES), Fixture::new(FILES));
    let world = &mut served.world;
    let [state, config, socket] =
        ["state", "config", "socket"].map(|name| world.outside.join(name));
    fs::create_dir(&config).unwrap();
    let mut belayd = world.command(world.bin.join("belayd"));
    belayd.arg("--monitor").arg("--socket").arg(&socket);
    belayd.arg("--state-dir").arg(&state);
    belayd.arg("--config-dir").arg(&config);
    let monitor = Background::start(&mut belayd);
    world.export("BELAY_SOCKET", socket);
    wait_for("the monitor", || world.ctl(&["daemon", "status"]).code == 0);

    let [ours, theirs] = medians(WARM_UP, ROUNDS, || {
        [&served, &embedded].map(|it| rested(|| it.idle_step()))
    });
    assert_eq!(served.recorded_steps(), WARM_UP + ROUNDS);
    monitor.signal(Signal::TERM);
    monitor.finish().ok();
    table.compare(
        "A step through a bare monitor",
        ours,
        "the embedded daemon",
        theirs,
        Target::AtMostMore(Duration::from_millis(1)),
    );
}
