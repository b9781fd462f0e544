//! What has to hold of a body before any of it is used.

use std::collections::{HashMap, HashSet};

use belay_journal::{
    Raw,
    record::{Ending, TraceRecord},
};
use belay_snapshot::{Roots, path};

use crate::{Body, Error, Item, Kind, Result};

/// Of a body, uncompressed.
pub const MAX_BYTES: u64 = 512 << 20;
pub const MAX_RECORDS: usize = 20_000;
pub(crate) const MAX_ITEMS: usize = 500_000;
pub(crate) const MAX_SNAPSHOTS: usize = 3 * MAX_RECORDS;
pub(crate) const SNAPSHOTS: &str = "60,000 snapshots";
pub(crate) const BYTES: &str = "512 MiB";
pub(crate) const ITEMS: &str = "500,000 versions of files and directories";
pub(crate) const STAND_INS: &str = "5,000 secrets";

/// One content can be many files.
const MAX_CHECKOUT_BYTES: u64 = 4 << 30;
pub(crate) const MAX_STAND_INS: usize = 5000;
const MAX_ROOTS: usize = 8;
/// A little more than a snapshot's own.
const MAX_DEPTH: usize = 132;
const MAX_NAME_BYTES: usize = 1024;
const MAX_PATH_BYTES: usize = 4095;
const MAX_DURATION_US: u64 = 365 * 24 * 3600 * 1_000_000;
const END_OF_9999_MS: i64 = 253_402_300_799_000;

/// A fork that was mounted there would lie among the sandbox's own mounts.
const NO_ROOTS: [&[u8]; 4] = [b"proc", b"sys", b"dev", b".belay"];

fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::damaged(otherwise))
}

pub(crate) fn within(holds: bool, limit: &'static str) -> Result<()> {
    holds.then_some(()).ok_or(Error::TooLarge(limit))
}

/// Whether it is relative, and can only lead down.
fn is_plain(path: &[u8]) -> bool {
    let is_name = |(depth, name): (usize, &[u8])| {
        depth < MAX_DEPTH && name.len() <= MAX_NAME_BYTES && !matches!(name, b"" | b"." | b"..")
    };
    !path.contains(&0) && path.split(|&byte| byte == b'/').enumerate().all(is_name)
}

fn check_root(dir: &[u8]) -> Result<()> {
    let is_fit = |rest: &[u8]| is_plain(rest) && !NO_ROOTS.contains(&path::split_root(rest).0);
    ensure(
        dir.len() <= MAX_PATH_BYTES && dir.strip_prefix(b"/").is_some_and(is_fit),
        "its workspace or git directory is not a plain absolute path",
    )
}

impl Body {
    pub fn check(&self) -> Result<()> {
        within(self.records.len() <= MAX_RECORDS, "10,000 steps")?;
        within(self.snapshots.len() <= MAX_SNAPSHOTS, SNAPSHOTS)?;
        within(self.stand_ins.len() <= MAX_STAND_INS, STAND_INS)?;
        check_root(&self.workspace)?;
        let items = || self.snapshots.iter().flatten();
        within(items().count() <= MAX_ITEMS, ITEMS)?;
        let mut checkout = 0;
        for item in items() {
            checkout += self.check_item(item)?;
            within(
                checkout <= MAX_CHECKOUT_BYTES,
                "4 GiB of files, with their copies",
            )?;
        }
        self.check_records()
    }

    /// Returns the bytes that it takes in a checkout.
    fn check_item(&self, Item { path, node }: &Item) -> Result<u64> {
        ensure(is_plain(path), "a file's path is not a plain relative one")?;
        let Some(node) = node else { return Ok(0) };
        // A root is mounted, and a mount follows links.
        let is_root = !path.contains(&b'/');
        ensure(
            !is_root || node.kind == Kind::Dir,
            "a root is not a directory",
        )?;
        ensure(
            node.mode <= 0o1777 && node.mtime.nanos < 1_000_000_000,
            "a file's mode or time is out of range",
        )?;
        match &node.kind {
            Kind::File(index) => (self.contents.get(*index).map(|it| it.len() as u64))
                .ok_or_else(|| Error::damaged("a file's content is missing")),
            Kind::Symlink(target) => ensure(
                (1..=MAX_PATH_BYTES).contains(&target.len()) && !target.contains(&0),
                "a link has no usable target",
            )
            .map(|()| 0),
            _ => Ok(0),
        }
    }

    fn check_records(&self) -> Result<()> {
        let check_origin = |id: &str, unix_ms: i64, outside: &[Raw]| {
            let is_id = (1..=32).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit());
            ensure(is_id, "a step's id is not hexadecimal")?;
            ensure(
                (0..=END_OF_9999_MS).contains(&unix_ms),
                "a time is out of range",
            )?;
            ensure(outside.len() <= MAX_ROOTS, "a step has too many roots")?;
            outside.iter().try_for_each(|dir| check_root(dir))
        };
        let (mut has_ended, mut stated) = (HashMap::new(), HashSet::new());
        for record in self.read_records()? {
            match record {
                TraceRecord::Begin(begin) => {
                    check_origin(&begin.step, begin.unix_ms, &begin.outside_roots)?;
                    let is_new = has_ended.insert(begin.step, false).is_none();
                    ensure(is_new, "a step begins twice")?;
                }
                TraceRecord::End(end) => {
                    ensure(end.duration_us <= MAX_DURATION_US, "a time is out of range")?;
                    let is_absurd = matches!(end.ending, Ending::Signaled(..0 | 256..));
                    ensure(!is_absurd, "a signal is out of range")?;
                    let was_running = has_ended.insert(end.step, true) == Some(false);
                    ensure(was_running, "a step ends without having begun")?;
                }
                TraceRecord::Statement(it) => {
                    check_origin(&it.id, it.unix_ms, &it.outside_roots)?;
                    ensure(stated.insert(it.id), "a statement is made twice")?;
                }
            }
        }
        ensure(has_ended.values().all(|it| *it), "a step has no end")?;
        let has_workspace = |it: &Vec<Item>| it.iter().any(|it| *it.path == *Roots::WORKSPACE);
        ensure(
            !self.records.is_empty() && self.snapshots.first().is_some_and(has_workspace),
            "it has no trace",
        )
    }
}
