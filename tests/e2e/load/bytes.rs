//! A file of 10 GB, and a step that prints 5 GB.

use std::{fs::File, io::Write};

use super::{
    scaled,
    sheet::{Memory, Sheet, compare},
};
use crate::{
    harness::text,
    recording::{answer, configure, items},
};

const BLOCK: usize = 100_000;

/// No block is like another, or all zeros, so all of it has to be stored.
fn write_huge(sheet: &Sheet, size: u64, cap: u64) {
    let quota = 4 * size.max(cap);
    let settings = format!("[snapshot]\nmax_file_size = \"{cap}B\"\nquota = \"{quota}B\"\n");
    configure(&sheet.world, &settings);
    let mut file = File::create(sheet.world.workspace.join("huge")).unwrap();
    let mut block = vec![b'x'; BLOCK];
    for number in 0..size / BLOCK as u64 {
        block[..8].copy_from_slice(&number.to_le_bytes());
        file.write_all(&block).unwrap();
    }
}

/// The smaller file would otherwise be read from the page cache, and the larger from the disk.
fn uncached(sheet: &mut Sheet) -> &mut Sheet {
    let home = text(&sheet.world.belay_home);
    let evict = "dd if={} iflag=nocache count=0 status=none";
    (sheet.world).host(&format!(
        "sync -f .; find . '{home}' -type f -size +5M -exec {evict} ';'"
    ));
    sheet
}

fn file_size() -> u64 {
    scaled(10_000_000_000, 10_000_000)
}

/// At full size the cap is the default.
#[test]
#[ignore = "slow"]
fn a_huge_file_over_the_cap() {
    compare(
        "Bytes over the cap",
        file_size(),
        Memory::Flat,
        |sheet, size| {
            write_huge(sheet, size, size / 5);
            sheet.cold("The first step", &["run", "true"]);
            let skipped = &sheet.world.last_run()["skipped"];
            assert_eq!(items(skipped)[0]["reason"], "over the size cap");
            sheet.step("A step that renames it", "mv huge other");
            sheet.ctl("Its undo", &["undo"]);
            let restored = sheet.world.workspace.join("huge").metadata().unwrap();
            assert_eq!(restored.len(), size);

            sheet.step("A step that appends to it", "echo more >>huge");
            let refusal = answer(&sheet.world, &["undo"], 1);
            assert_eq!(items(&refusal["lost"])[0]["path"], "huge");
        },
    );
}

/// In this order, there are never more than two copies on the disk.
#[test]
#[ignore = "slow"]
fn a_huge_file_with_the_cap_raised() {
    compare("Bytes stored", file_size(), Memory::Flat, |sheet, size| {
        write_huge(sheet, size, 2 * size);
        let checksum = sheet.world.host("cksum huge");
        uncached(sheet).cold("The first step", &["run", "true"]);
        sheet.step("A step that changes another file", "echo one >small");
        uncached(sheet).step("A step that renames it", "mv huge other");
        sheet.world.ctl(&["trace", "new"]).ok();
        sheet.step("A step that removes it", "rm other");
        sheet.ctl("`diff`", &["diff"]);
        uncached(sheet).verify("`verify`", 1);
        sheet.ctl("`gc`, which removes the checkout", &["gc"]);
        uncached(sheet).ctl("Undo of the removal", &["undo"]);
        assert_eq!(sheet.world.host("mv other huge; cksum huge"), checksum);
        assert!(uncached(sheet).fsck("object") > 0);
    });
}

#[test]
#[ignore = "slow"]
fn a_step_that_prints_much() {
    let size = scaled(5_000_000_000, 2_000_000);
    compare("Bytes printed", size, Memory::Flat, |sheet, size| {
        let script = format!("yes {} | head -c {size}", ["a line of text"; 7].join(" "));
        assert_eq!(sheet.step("The step", &script).bytes, size);
        let shown = sheet.ctl("`show`", &["show", "last"]).text;
        let is_cut = shown.ends_with("the rest of the output was not recorded\n");
        assert_eq!(is_cut, size > 16 << 20);
        sheet.verify("`verify`", 1);
    });
}
