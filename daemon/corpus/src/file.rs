//! A case as a file: two lines of JSON, then the body under gzip. docs/formats.md describes it.

use std::io::{self, BufRead, Read, Write};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{
    Body, Error, Head, Result,
    check::{
        BYTES, ITEMS, MAX_BYTES, MAX_ITEMS, MAX_SNAPSHOTS, MAX_STAND_INS, SNAPSHOTS, STAND_INS,
        within,
    },
};

const MAGIC: &str = "belay-case";
const VERSION: u32 = 1;
const MAX_HEADER_BYTES: u64 = 1 << 10;
const MAX_HEAD_BYTES: u64 = 2 << 20;
/// Parsed JSON takes many times its size.
const MAX_INDEX_BYTES: u64 = 96 << 20;
const MAX_CONTENTS: usize = 600_000;
const MAX_COLLECTIONS: usize = 500_000;
const MAX_VALUES: usize = 2_000_000;
const VALUES: &str = "2,000,000 values in its records, in 500,000 objects and lists";

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub head: Head,
    pub body: Body,
}

/// The first line.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    magic: String,
    version: u32,
    /// Of the body, uncompressed.
    #[serde(default)]
    bytes: u64,
    #[serde(default)]
    pub sha256: String,
}

fn line(from: &mut impl BufRead, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    from.take(limit).read_until(b'\n', &mut line)?;
    Ok(line.ends_with(b"\n").then_some(line))
}

fn json_line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).map_err(io::Error::from)?;
    line.push(b'\n');
    Ok(line)
}

/// Leaves `from` at the body.
pub(crate) fn read_head(from: &mut impl BufRead) -> Result<(Header, Head)> {
    let header = line(from, MAX_HEADER_BYTES)?.and_then(|it| serde_json::from_slice(&it).ok());
    let header: Header = header.ok_or(Error::Foreign)?;
    match (&*header.magic, header.version) {
        (MAGIC, VERSION) if header.bytes > MAX_BYTES => return Err(Error::TooLarge(BYTES)),
        (MAGIC, VERSION) => {}
        (MAGIC, version) if version > VERSION => return Err(Error::Newer),
        _ => return Err(Error::Foreign),
    }
    let head = line(from, MAX_HEAD_BYTES)?;
    let head = head.ok_or_else(|| Error::damaged("its second line is cut short or too long"))?;
    let head: Head = serde_json::from_slice(&head).map_err(Error::damaged)?;
    head.check()?;
    Ok((header, head))
}

pub(crate) fn write_head(to: &mut impl Write, header: &Header, head: &Head) -> Result<()> {
    head.check()?;
    let head = json_line(head)?;
    if head.len() as u64 > MAX_HEAD_BYTES {
        return Err(Error::TooLarge("2 MiB of findings and notes"));
    }
    Ok(to.write_all(&[json_line(header)?, head].concat())?)
}

/// Counts and hashes what is read through it.
struct Hashing<R> {
    inner: R,
    hash: Sha256,
    bytes: u64,
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hash.update(&buffer[..count]);
        self.bytes += count as u64;
        Ok(count)
    }
}

impl Case {
    /// Checks all of it.
    pub fn read(mut from: impl BufRead) -> Result<Self> {
        let (header, head) = read_head(&mut from)?;
        // A stream of empty blocks would inflate to nothing, for as long as it lasts.
        let compressed = from.take(header.bytes + header.bytes / 8 + 1024);
        let mut inflated = io::BufReader::new(Hashing {
            inner: GzDecoder::new(compressed).take(header.bytes + 1),
            hash: Sha256::new(),
            bytes: 0,
        });
        let body = read_body(&mut inflated).map_err(|error| match error {
            Error::Io(error) => Error::damaged(error),
            other => other,
        })?;
        let Hashing { hash, bytes, .. } = inflated.into_inner();
        if (bytes, hex::encode(hash.finalize())) != (header.bytes, header.sha256) {
            return Err(Error::damaged("its body does not fit its checksum"));
        }
        body.check()?;
        Ok(Self { head, body })
    }

    /// Sets what the head repeats of the body.
    pub fn summarise(&mut self) {
        let Self { head, body } = self;
        let steps = body.records.iter().filter(|it| it.get("begin").is_some());
        head.steps = steps.count() as u64;
        head.workspace = String::from_utf8_lossy(&body.workspace).into();
        head.left_out = body.left_out();
    }

    /// Writes nothing that [`Self::read`] would refuse.
    pub fn write(&self, mut to: impl Write) -> Result<()> {
        self.body.check()?;
        let (header, index) = self.header()?;
        write_head(&mut to, &header, &self.head)?;
        let mut gzip = GzEncoder::new(to, Compression::new(3));
        for part in [&index].into_iter().chain(&self.body.contents) {
            gzip.write_all(part)?;
        }
        Ok(gzip.finish()?.flush()?)
    }

    /// Also the lines that the contents follow.
    pub(crate) fn header(&self) -> Result<(Header, Vec<u8>)> {
        let contents = &self.body.contents;
        let lengths: Vec<_> = contents.iter().map(Vec::len).collect();
        let body = json_line(&self.body)?;
        let index = [&body[..], &json_line(&lengths)?].concat();
        let bytes = (index.len() + lengths.iter().sum::<usize>()) as u64;
        check_weight(&body)?;
        if index.len() as u64 > MAX_INDEX_BYTES {
            return Err(Error::TooLarge(INDEX));
        } else if bytes > MAX_BYTES {
            return Err(Error::TooLarge(BYTES));
        }
        let mut hash = Sha256::new_with_prefix(&index);
        contents.iter().for_each(|it| hash.update(it));
        let header = Header {
            magic: MAGIC.into(),
            version: VERSION,
            bytes,
            sha256: hex::encode(hash.finalize()),
        };
        Ok((header, index))
    }
}

const INDEX: &str = "96 MiB of records and names";

/// Eight bytes of JSON can take hundreds when parsed, so the parts are counted first. Marks within
/// strings count too.
fn check_weight(body: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Parts<'a> {
        #[serde(borrow)]
        settings: &'a RawValue,
        stand_ins: &'a RawValue,
        records: &'a RawValue,
        snapshots: &'a RawValue,
    }
    let parts: Parts<'_> = serde_json::from_slice(body).map_err(Error::damaged)?;
    let count = |marks: &[u8]| {
        let bytes = (parts.settings.get().bytes()).chain(parts.records.get().bytes());
        bytes.filter(|it| marks.contains(it)).count()
    };
    within(
        count(b"{[") <= MAX_COLLECTIONS && count(b",") <= MAX_VALUES,
        VALUES,
    )?;
    // A list of nothing takes no memory, however long it is.
    let length = |list: &RawValue| {
        let items = serde_json::from_str::<Vec<IgnoredAny>>(list.get());
        items.map(|it| it.len()).map_err(Error::damaged)
    };
    within(length(parts.stand_ins)? <= MAX_STAND_INS, STAND_INS)?;
    within(length(parts.snapshots)? <= MAX_SNAPSHOTS, SNAPSHOTS)?;
    let inner: Vec<Vec<IgnoredAny>> =
        serde_json::from_str(parts.snapshots.get()).map_err(Error::damaged)?;
    within(
        inner.iter().map(Vec::len).sum::<usize>() <= MAX_ITEMS,
        ITEMS,
    )
}

fn read_body(from: &mut impl BufRead) -> Result<Body> {
    let mut next = |limit| {
        let line = line(from, limit)?;
        line.ok_or_else(|| Error::damaged(format!("it is cut short, or has over {INDEX}")))
    };
    let index = next(MAX_INDEX_BYTES)?;
    check_weight(&index)?;
    let mut body: Body = serde_json::from_slice(&index).map_err(Error::damaged)?;
    drop(index);
    let lengths = next(10 * MAX_CONTENTS as u64)?;
    let lengths: Vec<u64> = serde_json::from_slice(&lengths).map_err(Error::damaged)?;
    for length in lengths {
        let mut content = Vec::new();
        if from.take(length).read_to_end(&mut content)? as u64 != length {
            return Err(Error::damaged("it is cut short"));
        }
        body.contents.push(content);
    }
    match from.fill_buf()? {
        [] => Ok(body),
        _ => Err(Error::damaged("it goes on after its last content")),
    }
}
