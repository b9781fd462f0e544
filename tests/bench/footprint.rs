//! Disk, memory and idle CPU.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread::sleep,
    time::Duration,
};

use crate::{
    fixture::Fixture,
    harness::{World, bytes_in, family},
    table::{Table, grouped},
};

/// Enough that space which is allocated ahead in lumps averages out.
const STEPS: u64 = 1000;
/// The daemon's threads end after ten seconds without work.
const SETTLING: Duration = Duration::from_secs(12);
const IDLING: Duration = Duration::from_secs(10);

pub fn measure(table: &mut Table) {
    let fixture = Fixture::new(400);
    fixture.idle_step();
    let before = disk_use(&fixture.world.belay_home);
    for _ in 0..STEPS {
        fixture.idle_step();
    }
    let each = disk_use(&fixture.world.belay_home).saturating_sub(before) / STEPS;
    assert_eq!(fixture.recorded_steps() as u64, STEPS + 1);
    table.bound(
        "Disk for a step that changes nothing",
        &format!("{} bytes", grouped(each as f64)),
        "under 4 KB",
        each < 4000,
    );

    let processes = Processes::settled(&fixture.world);
    processes.report_memory(table, "Idle daemon and launchers", 30);
    processes.report_idling(table, "Their CPU while idle");
}

pub fn disk_use(path: &Path) -> u64 {
    // A scratch file may vanish, and an overlay's work directory cannot be listed.
    let Ok(metadata) = path.symlink_metadata() else {
        return 0;
    };
    let children = metadata.is_dir().then(|| path.read_dir().ok()).flatten();
    let below: u64 = children
        .into_iter()
        .flatten()
        .flatten()
        .map(|child| disk_use(&child.path()))
        .sum();
    metadata.blocks() * 512 + below
}

/// The daemon and its descendants.
pub struct Processes(Vec<u32>);

impl Processes {
    pub fn of(world: &World) -> Self {
        Self(family(world.daemon_pid()))
    }

    /// Once the daemon has had no call for a while, not even the one that asks for its pid.
    pub fn settled(world: &World) -> Self {
        let daemon = world.daemon_pid();
        sleep(SETTLING);
        Self(family(daemon))
    }

    /// Without the sandboxes.
    pub fn daemon(&self) -> Self {
        Self(vec![self.0[0]])
    }

    /// The daemon's RSS, and the others' proportional share of memory, in MB.
    pub fn megabytes(&self) -> (f64, f64) {
        let shares = self.0[1..].iter();
        let others: u64 = shares
            .filter_map(|&pid| bytes_in(pid, "smaps_rollup", "Pss:"))
            .sum();
        let daemon = resident_bytes(self.0[0]).expect("the daemon is running");
        (daemon as f64 / 1e6, others as f64 / 1e6)
    }

    /// Summed RSS counts shared pages once for each process, so it errs against Belay.
    pub fn report_memory(&self, table: &mut Table, work: &str, limit_mb: u32) {
        let resident: Vec<_> = self.0.iter().map(|&pid| resident_bytes(pid)).collect();
        let daemon = resident[0].expect("the daemon is running") as f64 / 1e6;
        let total = resident.iter().flatten().sum::<u64>() as f64 / 1e6;
        let figure = format!(
            "{total:.1} MB RSS in {} processes, {daemon:.1} MB in the daemon",
            self.0.len()
        );
        table.bound(
            work,
            &figure,
            &format!("under {limit_mb} MB"),
            total < limit_mb.into(),
        );
    }

    pub fn report_idling(&self, table: &mut Table, work: &str) {
        let before = self.threads();
        sleep(IDLING);
        let after = self.threads();
        let threads = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let ran = threads
            .into_iter()
            .filter(|it| before.get(*it) != after.get(*it))
            .count();
        let figure = format!(
            "{ran} of {} threads ran in {} s",
            before.len(),
            IDLING.as_secs()
        );
        table.bound(work, &figure, "none", ran == 0);
    }

    /// For each, how many nanoseconds it has run, and how often.
    fn threads(&self) -> BTreeMap<PathBuf, String> {
        let tasks = |pid| fs::read_dir(format!("/proc/{pid}/task")).expect("an idle process stays");
        let files = self
            .0
            .iter()
            .flat_map(tasks)
            .map(|it| it.unwrap().path().join("schedstat"));
        let threads = BTreeMap::from_iter(
            files.filter_map(|it| Some((it.clone(), fs::read_to_string(it).ok()?))),
        );
        assert!(
            threads.values().any(|it| !it.starts_with("0 ")),
            "the kernel keeps no schedstat"
        );
        threads
    }
}

fn resident_bytes(pid: u32) -> Option<u64> {
    bytes_in(pid, "status", "VmRSS:")
}
