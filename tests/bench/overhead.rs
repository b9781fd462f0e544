//! What a step costs when it does nothing, beside sandboxes that only confine.

use std::time::{Duration, Instant};

use belay_sdk::Workspace;

use crate::{
    fixture::Fixture,
    hosts::connect,
    peers::{BUBBLEWRAP, NODE, PYTHON, Peer, SANDBOX_RUNTIME, SANDLOCK, SANDLOCK_LIBRARY},
    sandboxes::Sandbox,
    table::{Lead, Table},
    timing::{medians, rested},
};

pub const PEERS: &[Peer] = &[
    BUBBLEWRAP,
    SANDLOCK,
    SANDLOCK_LIBRARY,
    SANDBOX_RUNTIME,
    PYTHON,
    NODE,
];

const FILES: usize = 10_000;
const STEP: &str = "`belayctl run -- /bin/true`, 10,000 files";
const WARM_UP: usize = 3;
const BURST: u32 = 25;

pub fn measure(table: &mut Table) {
    // sandbox-runtime makes files in its workspace, which Belay would have to record.
    let (ours, theirs) = (Fixture::new(FILES), Fixture::new(FILES));
    let (world, mut steps) = (&theirs.world, 0);
    let mut command = || {
        steps += 1;
        ours.idle_step()
    };

    let mut bubblewrap = Sandbox::bubblewrap(world);
    let [own, other] = alternate(201, &mut command, &mut bubblewrap);
    table.race(STEP, own, "bare bubblewrap", other, Lead::NoSlower);

    let [own, other] = medians(1, 11, || {
        [burst(&mut command), burst(|| bubblewrap.idle_step())]
    });
    let work = format!("The same, {BURST} steps back to back");
    table.race(&work, own, "bare bubblewrap", other, Lead::Any);

    for (name, mut peer, rounds) in [
        ("`sandlock run`", Sandbox::sandlock(world), 101),
        (
            "sandbox-runtime's `srt`",
            Sandbox::sandbox_runtime(world),
            11,
        ),
    ] {
        let [own, other] = alternate(rounds, &mut command, &mut peer);
        table.race(STEP, own, name, other, Lead::Any);
    }

    let mut call = library(&ours);
    for (name, mut peer, rounds) in [
        (
            "sandlock, from Python",
            Sandbox::sandlock_library(world),
            101,
        ),
        (
            "sandbox-runtime, from Node",
            Sandbox::sandbox_runtime_library(world),
            11,
        ),
    ] {
        let [own, other] = alternate(rounds, &mut call, &mut peer);
        steps += WARM_UP + rounds;
        let work = "That step as a library call, by the Rust SDK";
        table.race(work, own, name, other, Lead::Any);
    }
    assert_eq!(ours.recorded_steps(), steps);
}

fn alternate(
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    peer: &mut Sandbox,
) -> [Duration; 2] {
    medians(WARM_UP, rounds, || {
        [rested(&mut ours), rested(|| peer.idle_step())]
    })
}

/// The mean of steps with no pause between them, in which the next sandbox could be built.
fn burst(mut step: impl FnMut() -> Duration) -> Duration {
    rested(|| (0..BURST).map(|_| step()).sum::<Duration>() / BURST)
}

/// Times a step on a connection that stays open.
fn library(fixture: &Fixture) -> impl FnMut() -> Duration {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().unwrap();
    let client = runtime.block_on(connect(&fixture.world));
    let workspace = Workspace::at(&fixture.world.workspace).unwrap();
    let mut request = workspace.command(["/bin/true"]);
    request.environment.retain(|it| it.starts_with(b"PATH="));
    move || {
        let (request, start) = (request.clone(), Instant::now());
        let run = runtime.block_on(async { client.run(request).await?.finish().await });
        let time = start.elapsed();
        assert_eq!(run.unwrap().0.step.unwrap().exit_code, Some(0));
        time
    }
}
