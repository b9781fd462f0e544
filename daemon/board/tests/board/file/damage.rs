//! Files that a loss of power, a bad disk or a newer release left.

use std::{fs, path::PathBuf};

use belay_board::*;

use super::{Plain, frames};
use crate::rig::*;

/// A board of three frames after the first, the last of which adds two cards.
struct Sample {
    _rig: Rig<Plain>,
    path: PathBuf,
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Sample {
    fn new() -> Self {
        let mut rig = Rig::<Plain>::new();
        rig.put("a");
        rig.take(&anyone()).unwrap();
        rig.add_all(vec![Draft::new("b"), Draft::new("c")], &MINE)
            .unwrap();
        rig.close();
        let bytes = rig.backend.bytes();
        Self {
            path: rig.backend.path(),
            starts: frames(&bytes),
            bytes,
            _rig: rig,
        }
    }

    /// A file that is refused is left as it is.
    fn open(&self, bytes: &[u8]) -> Result<FileBoard> {
        fs::write(&self.path, bytes).unwrap();
        FileBoard::open(&self.path)
            .inspect_err(|_| assert_eq!(fs::read(&self.path).unwrap(), bytes))
    }

    /// How many cards are left, and whether something was torn. The board has to go on from there.
    fn survivors(&self, bytes: &[u8]) -> (usize, bool) {
        let board = self.open(bytes).unwrap();
        let found = (board.counts().unwrap().total(), board.torn() > 0);
        board.add(Draft::new("next"), &MINE).unwrap();
        drop(board);
        let board = FileBoard::open(&self.path).unwrap();
        assert_eq!(
            (board.counts().unwrap().total(), board.torn()),
            (found.0 + 1, 0)
        );
        found
    }
}

#[test]
fn a_write_that_is_torn_anywhere_is_dropped_whole() {
    let sample = Sample::new();
    let (last, seal) = (sample.starts[3], sample.starts[4]);
    for end in last..seal {
        let mut torn = sample.bytes[..end].to_vec();
        // It may have been growing the file, or writing over zeros.
        torn.resize(end + end % 2 * 4096, 0);
        assert_eq!(sample.survivors(&torn), (1, end > last), "cut at {end}");
    }
    // A disk may keep the end of a write and lose its start.
    let mut holed = sample.bytes[..seal].to_vec();
    holed[last..last + 20].fill(0);
    assert_eq!(sample.survivors(&holed), (1, true));
}

#[test]
fn the_seal_is_not_needed_and_is_put_back() {
    let sample = Sample::new();
    for end in sample.starts[4]..sample.bytes.len() {
        assert_eq!(
            sample
                .open(&sample.bytes[..end])
                .unwrap()
                .counts()
                .unwrap()
                .total(),
            3
        );
        assert_eq!(fs::read(&sample.path).unwrap(), sample.bytes);
    }
    assert_eq!(
        sample.survivors(&[&sample.bytes[..], b"the end of a lost write"].concat()),
        (3, true)
    );
}

#[test]
fn any_changed_byte_is_found_and_its_frame_is_named() {
    let sample = Sample::new();
    for at in 0..sample.starts[4] {
        let mut bytes = sample.bytes.clone();
        bytes[at] ^= 1 << (at % 8);
        let frame = sample
            .starts
            .iter()
            .rfind(|&&start| start <= at)
            .unwrap_or(&0);
        match sample.open(&bytes).err() {
            Some(Error::Corrupt { offset, .. }) => assert_eq!(offset, *frame as u64),
            Some(Error::Newer { .. }) => assert!((8..12).contains(&at)),
            other => panic!("byte {at}: {other:?}"),
        }
    }
}

#[test]
fn a_lost_or_repeated_frame_is_damage_and_the_remedy_works() {
    let sample = Sample::new();
    let (second, third) = (sample.starts[2], sample.starts[3]);
    let mut lost = sample.bytes.clone();
    lost[second..third].fill(0);
    fails!(sample.open(&lost), Corrupt, "cut it to that length");
    assert_eq!(sample.survivors(&lost[..second]), (1, false));
    // A copy of a frame, as a card's text could hold, checks nowhere else.
    let copied = [&sample.bytes[..], &sample.bytes[sample.starts[1]..second]].concat();
    assert_eq!(sample.survivors(&copied), (3, true));
}

#[test]
fn a_file_that_is_cut_short_of_what_it_was_created_with_is_no_empty_board() {
    let sample = Sample::new();
    for end in 0..sample.starts[1] {
        let error = sample.open(&sample.bytes[..end]).err();
        assert!(
            matches!(error, Some(Error::Corrupt { can_cut: false, .. })),
            "{end}: {error:?}"
        );
    }
    fails!(
        sample.open(b"title,body\na,b\n"),
        Corrupt,
        "does not start as a board"
    );
}

#[test]
fn a_newer_version_is_refused() {
    fails!(
        Sample::new().open(b"BELAYBRD\x02\0\0\0laid out anew"),
        Newer,
        "version 2"
    );
}
