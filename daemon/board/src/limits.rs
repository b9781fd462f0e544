//! How much a board takes. Sizes of text are in bytes, but for a title's.

use std::time::Duration;

pub const CARDS: usize = 1_000_000;
/// In characters.
pub const TITLE: usize = 300;
pub const BODY: usize = 64 << 10;
/// A label, or the name of a worker, an assignee, a suite or a scanner.
pub const NAME: usize = 200;
/// A key, a gate, a branch, a path or an address.
pub const LINE: usize = 2048;
pub const LABELS: usize = 32;
pub const GATES: usize = 64;
pub const DEPENDENCIES: usize = 256;
pub const NOTE: usize = 16 << 10;
/// All of a card's notes, each counted as at least 1 KiB.
pub const NOTES: usize = 1 << 20;
/// The same with the notes of releases, which have room of their own.
pub const ALL_NOTES: usize = NOTES + NOTES / 2;
/// Agents' share of [`NOTES`], so that they cannot crowd out a person.
pub const AGENT_NOTES: usize = NOTES / 4;
/// A card keeps its first event and the latest ones.
pub const HISTORY: usize = 200;
/// A card's work keeps its latest traces.
pub const TRACES: usize = 100;
pub const RESULTS: usize = 256;
/// A gate result's reason is cut to this.
pub const REASON: usize = 4 << 10;

pub const ATTEMPTS: u32 = 3;
pub const FOLLOW_UPS: u32 = 5;
pub const HOPS: u32 = 6;

pub const DEFAULT_LEASE: Duration = Duration::from_secs(20 * 60);
pub const SHORTEST_LEASE: Duration = Duration::from_millis(100);
pub const LONGEST_LEASE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// In one search.
pub const WORDS: usize = 32;
/// Cards in one page, or changes in one answer.
pub const PAGE: usize = 1000;
/// A page ends early once its cards have this much text.
pub const PAGE_TEXT: usize = 8 << 20;
/// How many changes a watcher may fall behind.
pub const FEED: usize = 10_000;
/// Cards that are added at once.
pub const BATCH: usize = 200_000;
/// A file to import.
pub const IMPORT: usize = 128 << 20;
