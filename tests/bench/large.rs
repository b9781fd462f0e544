//! A workspace of 100,000 files.

use std::{mem, time::Duration};

use rustix::fs::sync;

use crate::{
    fixture::{FILE_BYTES, Fixture, ShadowGit},
    footprint::{Processes, disk_use},
    table::{Lead, Table, Target},
    timing::{median, medians, rested, timed},
};

const STEP: &str = "A step that changes one file, 100,000 files";

pub fn measure(table: &mut Table, large: &Fixture) {
    let shadow = ShadowGit::new(large);
    first_snapshot(table, large, &shadow);
    let small = Fixture::new(400);

    let [ours, theirs] = medians(10, 101, || [large.edit(), small.edit()]);
    table.compare(STEP, ours, "on 400 files", theirs, Target::AtMost(1.25));

    let [ours, theirs] = against_shadow_git(large, &shadow);
    table.race(STEP, ours, "shadow git", theirs, Lead::FasterBy(20.0));

    let [step, undo] = medians(5, 51, || large.edit_and_undo());
    table.compare(
        "Undo of that step",
        undo,
        "the step",
        step,
        Target::AtMost(2.0),
    );

    let [step, verify] = medians(3, 21, || edit_and_verify(large));
    table.compare(
        "Verifying that step, warm",
        verify,
        "the step",
        step,
        Target::AtMost(5.0),
    );

    let work = "Memory on 100,000 files, after steps, undos and verifies";
    Processes::of(&large.world).report_memory(table, work, 100);
}

fn against_shadow_git(fixture: &Fixture, shadow: &ShadowGit) -> [Duration; 2] {
    let (_, mut previous) = shadow.snapshot();
    medians(2, 15, || {
        // The step's syncs would otherwise write out git's index too.
        sync();
        let ours = fixture.edit();
        let (theirs, tree) = rested(|| shadow.snapshot());
        assert_ne!(
            mem::replace(&mut previous, tree),
            previous,
            "git missed the change"
        );
        [ours, theirs]
    })
}

fn edit_and_verify(fixture: &Fixture) -> [Duration; 2] {
    timed(&mut fixture.belayctl(&["trace", "new"]));
    [fixture.edit(), fixture.verify_one_step()]
}

/// Git is timed once, as it takes a third of a minute.
fn first_snapshot(table: &mut Table, fixture: &Fixture, shadow: &ShadowGit) {
    // Neither contender should pay for writing out what the other left in the page cache.
    let theirs = shadow.add();
    shadow.assert_complete();
    let ours = median((0..3).map(|_| {
        fixture.forget();
        sync();
        let time = fixture.idle_step();
        let stored = disk_use(&fixture.world.belay_home.join("store"));
        assert!(
            stored >= (fixture.files * FILE_BYTES) as u64,
            "only {stored} bytes were stored"
        );
        fixture.edit_and_undo();
        time
    }));
    let work = "First snapshot of 100,000 files, with the daemon's start";
    table.race(work, ours, "`git add -A`", theirs, Lead::NoSlower);
}
