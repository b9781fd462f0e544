//! The index file's bytes, as laid down in gitformat-index(5).

use bstr::ByteSlice;
use sha2::Digest;

use super::{Content, Entry, Error, Index, Stat};

const MAGIC: &[u8] = b"DIRC";
const ASSUME_VALID: u16 = 0x8000;
const EXTENDED: u16 = 0x4000;
const STAGE_SHIFT: u16 = 12;
const LENGTH_MASK: u16 = 0x0fff;
const KNOWN_EXTENDED_FLAGS: u16 = 0x6000;
/// The mode lies in the middle of the stat data.
const STAT_WORDS_BEFORE_MODE: usize = 6;
/// Version 4 shares path prefixes, so a crafted file could expand quadratically.
const MAX_EXPANSION: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Hash {
    #[default]
    Sha1,
    Sha256,
}

impl Hash {
    fn len(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }

    fn of(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha1 => sha1::Sha1::digest(bytes).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(bytes).to_vec(),
        }
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Index, Error> {
    let mut header = Reader(bytes.strip_prefix(MAGIC).ok_or(Error::NotAnIndex)?);
    let (version, count) = header.u32().zip(header.u32()).ok_or(Error::Corrupt)?;
    if !(2..=4).contains(&version) {
        return Err(Error::Version(version));
    }
    // The file does not name its hash, and `index.skipHash` zeroes the checksum, so see which hash fits.
    let attempt = |hash: Hash| {
        let (body, checksum) = header.0.split_at(
            header
                .0
                .len()
                .checked_sub(hash.len())
                .ok_or(Error::Corrupt)?,
        );
        if checksum.iter().any(|&b| b != 0)
            && hash.of(&bytes[..bytes.len() - hash.len()]) != checksum
        {
            return Err(Error::Corrupt);
        }
        let mut index = Index {
            hash,
            compresses_paths: version == 4,
            ..Index::default()
        };
        let mut reader = Reader(body);
        for _ in 0..count {
            reader.entry(&mut index).ok_or(Error::Corrupt)?;
            if index.paths.len() > MAX_EXPANSION * bytes.len() {
                return Err(Error::Corrupt);
            }
        }
        reader.extensions()?;
        let sorted = index.entries.is_sorted_by(|a, b| {
            (index.path(a), a.content.stage) < (index.path(b), b.content.stage)
        });
        sorted.then_some(index).ok_or(Error::Corrupt)
    };
    match attempt(Hash::Sha1) {
        Err(Error::Corrupt) => attempt(Hash::Sha256),
        result => result,
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn u16(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.take(2)?.try_into().ok()?))
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn entry(&mut self, index: &mut Index) -> Option<()> {
        let available = self.0.len();
        let (mut stat, mut mode) = (Stat::default(), 0);
        for (position, word) in stat.iter_mut().enumerate() {
            if position == STAT_WORDS_BEFORE_MODE {
                mode = self.u32()?;
            }
            *word = self.u32()?;
        }
        let mut oid = [0; 32];
        oid[..index.hash.len()].copy_from_slice(self.take(index.hash.len())?);
        let flags = self.u16()?;
        let extended_flags = if flags & EXTENDED == 0 {
            0
        } else {
            self.u16()?
        };

        let start = index.paths.len();
        if index.compresses_paths {
            let previous = index
                .entries
                .last()
                .map_or(0..0, |entry| entry.path.clone());
            let shared = previous.len().checked_sub(varint(&mut self.0)?)?;
            index
                .paths
                .extend_from_within(previous.start..previous.start + shared);
        }
        index
            .paths
            .extend_from_slice(self.take(self.0.find_byte(0)?)?);
        self.take(if index.compresses_paths {
            1
        } else {
            padding(available - self.0.len())
        })?;

        let path = start..index.paths.len();
        if flags & LENGTH_MASK != length_field(path.len())
            || extended_flags & !KNOWN_EXTENDED_FLAGS != 0
        {
            return None;
        }
        let stage = (flags >> STAGE_SHIFT & 3) as u8;
        let content = Content {
            mode,
            oid,
            stage,
            assume_valid: flags & ASSUME_VALID != 0,
            extended_flags,
        };
        index.entries.push(Entry {
            path,
            stat,
            content,
        });
        Some(())
    }

    fn extensions(&mut self) -> Result<(), Error> {
        while !self.0.is_empty() {
            let (name, size) = self.take(4).zip(self.u32()).ok_or(Error::Corrupt)?;
            self.take(size as usize).ok_or(Error::Corrupt)?;
            match name {
                b"link" => return Err(Error::Split),
                b"sdir" | [b'A'..=b'Z', ..] => {}
                [b'a'..=b'z', ..] => return Err(Error::Extension(name.to_str_lossy().into())),
                _ => return Err(Error::Corrupt),
            }
        }
        Ok(())
    }
}

/// Each continuation adds one, so that no number has two encodings.
pub(crate) fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

fn padding(entry_length: usize) -> usize {
    8 - entry_length % 8
}

fn length_field(path_length: usize) -> u16 {
    path_length.min(LENGTH_MASK.into()) as u16
}

/// An entry to be written.
pub(super) struct Row<'a> {
    pub path: &'a [u8],
    pub stat: Stat,
    pub content: Content,
}

/// Leaves out the optional extensions, which describe the entries as they were. Git rebuilds its caches.
pub(super) fn write(rows: &[Row], hash: Hash, compress_paths: bool) -> Option<Vec<u8>> {
    let extended = rows.iter().any(|row| row.content.extended_flags != 0);
    let version = if compress_paths {
        4
    } else {
        2 + u32::from(extended)
    };
    let mut out = MAGIC.to_vec();
    out.extend_from_slice(&version.to_be_bytes());
    out.extend_from_slice(&u32::try_from(rows.len()).ok()?.to_be_bytes());
    let mut previous: &[u8] = &[];
    for &Row {
        path,
        stat,
        content,
    } in rows
    {
        let start = out.len();
        let (early, late) = stat.split_at(STAT_WORDS_BEFORE_MODE);
        for word in early.iter().chain([&content.mode]).chain(late) {
            out.extend_from_slice(&word.to_be_bytes());
        }
        out.extend_from_slice(&content.oid[..hash.len()]);
        let flags = length_field(path.len())
            | u16::from(content.stage) << STAGE_SHIFT
            | if content.assume_valid {
                ASSUME_VALID
            } else {
                0
            };
        if content.extended_flags == 0 {
            out.extend_from_slice(&flags.to_be_bytes());
        } else {
            out.extend_from_slice(&(flags | EXTENDED).to_be_bytes());
            out.extend_from_slice(&content.extended_flags.to_be_bytes());
        }
        if compress_paths {
            let shared = previous
                .iter()
                .zip(path)
                .take_while(|(a, b)| a == b)
                .count();
            write_varint(previous.len() - shared, 0, &mut out);
            out.extend_from_slice(&path[shared..]);
            out.push(0);
            previous = path;
        } else {
            out.extend_from_slice(path);
            out.resize(out.len() + padding(out.len() - start), 0);
        }
    }
    if rows.iter().any(|row| row.path.ends_with(b"/")) {
        out.extend_from_slice(b"sdir\0\0\0\0");
    }
    out.extend(hash.of(&out));
    Some(out)
}

fn write_varint(value: usize, continuation: u8, out: &mut Vec<u8>) {
    if value >= 128 {
        write_varint(value / 128 - 1, 0x80, out);
    }
    out.push((value % 128) as u8 | continuation);
}
