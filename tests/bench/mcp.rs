//! What the proxy adds to a call to server-filesystem, and verifying one, beside belay-harness.

use std::{fs, path::Path, time::Duration};

use rustix::fs::sync;
use serde_json::Value;

use crate::{
    fixture::Fixture,
    harness::{World, text},
    mcp_client::Client,
    peers::{HARNESS, MCP_SERVER, NODE, PYTHON, Peer},
    table::{Lead, Table, Target, grouped},
    timing::{median, medians, timed},
};

pub const PEERS: &[Peer] = &[HARNESS, MCP_SERVER, PYTHON, NODE];

pub fn calls(table: &mut Table, large: &Fixture) {
    // Each of the peer's calls copies the workspace.
    for (fixture, peer_rounds) in [(&Fixture::new(400), 11), (large, 1)] {
        calls_in(table, fixture, peer_rounds);
    }
}

fn calls_in(table: &mut Table, fixture: &Fixture, peer_rounds: usize) {
    let world = &fixture.world;
    // The bare server has a directory of its own, or Belay would have its writes to record too.
    let elsewhere = world.outside.join("bare");
    world.write(elsewhere.join("notes.txt"), "notes\n");
    world.write("notes.txt", "notes\n");
    let mut bare = world.command(MCP_SERVER.path());
    let mut bare = Client::start(bare.arg(".").current_dir(elsewhere));
    let mut ours = through_belay(fixture);
    sync();
    let works = [
        (
            "A read-only MCP call",
            Client::read as fn(&mut Client) -> Duration,
            2,
        ),
        ("An MCP call that writes one file", Client::write, 5),
    ];
    let times = works.map(|(_, call, _)| medians(50, 301, || [call(&mut ours), call(&mut bare)]));
    drop(ours);
    assert!(fixture.recorded_steps() >= 702);

    let mut peer = through_harness(world, &world.outside);
    peer.read();
    for ((work, call, allowance), [ours, direct]) in works.into_iter().zip(times) {
        let work = format!("{work}, {} files", grouped(fixture.files as f64));
        let target = Target::AtMostMore(Duration::from_millis(allowance));
        table.compare(&work, ours, "the bare server", direct, target);
        let theirs = median((0..peer_rounds).map(|_| call(&mut peer)));
        table.race(&work, ours, "belay-harness", theirs, Lead::Any);
    }
}

/// Each verifies a trace of one call that it recorded, and has to start the server for it.
pub fn verifying(table: &mut Table) {
    // On 100,000 files the peer takes over a minute.
    for files in [400, 10_000] {
        let fixture = Fixture::new(files);
        let (world, mut round) = (&fixture.world, 0);
        let [ours, theirs] = medians(0, 3, || {
            round += 1;
            // Belay keeps a checkout from one verification to the next, and the peer has none to keep.
            fixture.forget();
            world.write("notes.txt", "notes\n");
            through_belay(&fixture).write();
            sync();
            let ours = fixture.verify_one_step();

            let store = world.outside.join(format!("round{round}"));
            world.write("notes.txt", "notes\n");
            through_harness(world, &store).write();
            sync();
            [ours, verify_by_harness(world, &store)]
        });
        let files = grouped(files as f64);
        let work = format!("Verifying an MCP call that writes, cold, {files} files");
        table.race(&work, ours, "belay-harness", theirs, Lead::Any);
    }
}

fn through_belay(fixture: &Fixture) -> Client {
    Client::start(&mut fixture.belayctl(&["mcp", "--", &text(MCP_SERVER.path()), "."]))
}

fn through_harness(world: &World, store: &Path) -> Client {
    Client::start(
        (world.command(HARNESS.path()))
            .args(["-m", "belay.proxy", &text(MCP_SERVER.path()), "."])
            .env("BELAY_SANDBOX_SCOPE", &world.workspace)
            .env("BELAY_TRACE_DIR", store.join("traces"))
            .env("BELAY_SNAPSHOT_DIR", store.join("snapshots")),
    )
}

fn verify_by_harness(world: &World, store: &Path) -> Duration {
    let trace = fs::read_dir(store.join("traces")).unwrap().next().unwrap();
    let (time, report) = timed(
        (world.command(HARNESS.path().with_file_name("belay")))
            .args(["verify", "--json", "--manifest-dir"])
            .args([store.join("snapshots.manifests"), trace.unwrap().path()])
            .args(["--server", &text(MCP_SERVER.path()), "."]),
    );
    let verdict = serde_json::from_str::<Value>(&report).unwrap();
    assert_eq!(verdict["turns"][0]["status"], "PASS", "{report}");
    time
}
