//! A process's log: a directory of segments, of which the oldest are removed to keep it under a cap.
//!
//! A position counts the bytes of text ever written. A segment is named for the position of its
//! first, so a reader needs no word from the writer, and cannot hold it up.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, IoSlice, Write},
    ops::Range,
    path::{Path, PathBuf},
};

const HEADER: &[u8] = b"belay-log 1\n";

/// A length, whose top bit marks a note, and a time.
const FRAME_HEADER: u64 = 12;
const NOTE: u32 = 1 << 31;

/// A segment is an eighth of the cap, in whole blocks, up to this.
const MAX_SEGMENT: u64 = 1 << 20;
const BLOCK: u64 = 4096;

/// A note up to this long is one piece.
pub const MAX_NOTE: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Output,
    /// Belay's own words.
    Note,
}

/// Text that was written at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub position: u64,
    pub unix_ms: i64,
    pub kind: Kind,
    pub text: Vec<u8>,
}

impl Piece {
    pub fn end(&self) -> u64 {
        self.position + self.text.len() as u64
    }
}

pub struct Writer {
    dir: PathBuf,
    cap: u64,
    end: u64,
    /// The position and size of each, oldest first.
    segments: VecDeque<(u64, u64)>,
    /// The newest segment, while it is known to end in a whole frame.
    file: Option<File>,
}

impl Writer {
    /// Carries on from what is in `dir`, which is made when first needed.
    pub fn open(dir: PathBuf, cap: u64) -> io::Result<Self> {
        let size = |start| Ok((start, fs::metadata(segment(&dir, start))?.len()));
        let segments = starts(&dir)?.into_iter().map(size);
        let segments: VecDeque<_> = segments.collect::<io::Result<_>>()?;
        let last = segments.back().map_or(0, |it| it.0);
        let end = read(&dir, last..u64::MAX)?.last().map_or(last, Piece::end);
        Ok(Self {
            dir,
            cap,
            end,
            segments,
            file: None,
        })
    }

    /// The positions that are kept.
    pub fn kept(&self) -> Range<u64> {
        self.segments.front().map_or(self.end, |it| it.0)..self.end
    }

    pub fn set_cap(&mut self, cap: u64) {
        if std::mem::replace(&mut self.cap, cap) > cap {
            // The next write starts a segment, and so makes room.
            self.file = None;
        }
    }

    /// What cannot be written is skipped, and readers find a gap.
    pub fn append(&mut self, unix_ms: i64, kind: Kind, mut text: &[u8]) -> io::Result<()> {
        while !text.is_empty() {
            let written = self.frame(unix_ms, kind, text);
            let count = *written.as_ref().unwrap_or(&text.len());
            (self.end, text) = (self.end + count as u64, &text[count..]);
            written?;
        }
        Ok(())
    }

    /// Writes as much of `text` as fits in one segment, and returns how much that was.
    fn frame(&mut self, unix_ms: i64, kind: Kind, text: &[u8]) -> io::Result<usize> {
        let limit = (self.cap / 8 / BLOCK * BLOCK).clamp(BLOCK, MAX_SEGMENT);
        let size = |it: &Self| it.segments.back().map_or(0, |it| it.1);
        let unbroken = match kind {
            Kind::Output => 1,
            Kind::Note => text.len().min(MAX_NOTE),
        };
        let mut file = match self.file.take() {
            Some(file) if size(self) + FRAME_HEADER + unbroken as u64 <= limit => file,
            _ => self.rotate(limit)?,
        };
        let text = &text[..text.len().min((limit - size(self) - FRAME_HEADER) as usize)];
        let length = text.len() as u32 | if kind == Kind::Note { NOTE } else { 0 };
        let parts = [&length.to_le_bytes()[..], &unix_ms.to_le_bytes(), text];
        let total = FRAME_HEADER + text.len() as u64;
        (self.segments.back_mut().into_iter()).for_each(|it| it.1 += total);
        if file.write_vectored(&parts.map(IoSlice::new))? as u64 != total {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.file = Some(file);
        Ok(text.len())
    }

    fn rotate(&mut self, limit: u64) -> io::Result<File> {
        // One that has no whole frame is made anew.
        self.segments.pop_back_if(|it| it.0 == self.end);
        let on_disk = |it: &(u64, u64)| it.1.next_multiple_of(BLOCK);
        let mut total = limit + self.segments.iter().map(on_disk).sum::<u64>();
        while let Some(oldest) = self.segments.front().filter(|_| total > self.cap) {
            match fs::remove_file(segment(&self.dir, oldest.0)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => total -= on_disk(oldest),
            }
            self.segments.pop_front();
        }
        fs::create_dir_all(&self.dir)?;
        let mut file = File::create(segment(&self.dir, self.end))?;
        self.segments.push_back((self.end, HEADER.len() as u64));
        file.write_all(HEADER)?;
        Ok(file)
    }
}

/// What is kept of a range, in order. A piece that does not start where the last ended follows a loss.
pub fn read(dir: &Path, range: Range<u64>) -> io::Result<Vec<Piece>> {
    let (starts, mut pieces) = (starts(dir)?, Vec::new());
    let first = starts.partition_point(|&it| it <= range.start);
    let overlapping = starts[first.saturating_sub(1)..].iter();
    for &start in overlapping.take_while(|&&it| it < range.end) {
        let bytes = match fs::read(segment(dir, start)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            other => other?,
        };
        // A loss of power can leave a file short, or full of zeros.
        let mut rest = match bytes.strip_prefix(HEADER) {
            None if bytes.len() > HEADER.len() && bytes.starts_with(b"belay-log ") => {
                return Err(io::Error::other("a later release of Belay wrote it"));
            }
            rest => rest.unwrap_or_default(),
        };
        let mut position = start;
        while let Some((unix_ms, kind, text)) = next_frame(&mut rest) {
            let end = position.saturating_add(text.len() as u64);
            let (from, to) = (position.max(range.start), end.min(range.end));
            if from < to {
                pieces.push(Piece {
                    position: from,
                    unix_ms,
                    kind,
                    text: text[(from - position) as usize..(to - position) as usize].into(),
                });
            }
            position = end;
        }
    }
    Ok(pieces)
}

/// Where the last `lines` lines of output in `kept` start; 0 if it has no more than those.
pub fn tail(dir: &Path, kept: Range<u64>, mut lines: u64) -> io::Result<u64> {
    let (mut end, mut is_last) = (kept.end, true);
    while end > kept.start && lines > 0 {
        let start = end.saturating_sub(MAX_SEGMENT).max(kept.start);
        let pieces = read(dir, start..end)?;
        for piece in pieces.iter().rev().filter(|it| it.kind == Kind::Output) {
            for (at, &byte) in piece.text.iter().enumerate().rev() {
                lines -= u64::from(!std::mem::take(&mut is_last) && byte == b'\n');
                if lines == 0 {
                    return Ok(piece.position + at as u64 + 1);
                }
            }
        }
        end = start;
    }
    Ok(if lines == 0 { kept.end } else { 0 })
}

/// `None` at the end, or at a frame that is not whole.
fn next_frame<'a>(bytes: &mut &'a [u8]) -> Option<(i64, Kind, &'a [u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (time, rest) = rest.split_first_chunk()?;
    let length = u32::from_le_bytes(*length);
    let (text, rest) = rest.split_at_checked((length & !NOTE) as usize)?;
    *bytes = rest;
    let kind = match length & NOTE {
        0 => Kind::Output,
        _ => Kind::Note,
    };
    (!text.is_empty()).then_some((i64::from_le_bytes(*time), kind, text))
}

fn segment(dir: &Path, start: u64) -> PathBuf {
    dir.join(format!("{start:020}.log"))
}

fn starts(dir: &Path) -> io::Result<Vec<u64>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other?,
    };
    let mut starts = Vec::new();
    for entry in entries {
        let name = entry?.file_name();
        let start = name.to_str().and_then(|it| it.strip_suffix(".log"));
        starts.extend(start.and_then(|it| it.parse::<u64>().ok()));
    }
    starts.sort_unstable();
    Ok(starts)
}
