//! Looking inside git's objects, gzip files and zip files, where a secret is out of a search's sight.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

/// What inflates to more than this is not searched to its end.
const MAX_INFLATED: u64 = 256 << 20;
/// For all the contents of a case.
const MAX_TOTAL: u64 = 4 << 30;
const MAX_NESTING: u8 = 3;
const ZIP_ENTRY: &[u8] = b"PK\x03\x04";

pub(crate) struct Search<'a> {
    is_secret: &'a dyn Fn(&[u8]) -> bool,
    /// How much more may be inflated.
    room: u64,
    nesting: u8,
}

impl<'a> Search<'a> {
    pub fn new(is_secret: &'a dyn Fn(&[u8]) -> bool) -> Self {
        Self {
            is_secret,
            room: MAX_TOTAL,
            nesting: 0,
        }
    }

    /// `None` if the content is not compressed in a way that is known here. What cannot be searched
    /// to its end counts as holding a secret.
    pub fn holds_secret(&mut self, content: &[u8]) -> Option<bool> {
        let found = match content {
            _ if let Some([2 | 3, a, b, c, d, objects @ ..]) =
                content.strip_prefix(b"PACK\0\0\0") =>
            {
                let count = u32::from_be_bytes([*a, *b, *c, *d]);
                // Nothing in a pack says whether its names are SHA-1's or SHA-256's.
                (self.pack(objects, count, 20)).or_else(|| self.pack(objects, count, 32))
            }
            _ if content.starts_with(ZIP_ENTRY) => self.zip(content),
            [0x1f, 0x8b, 8, ..] => self.stream(MultiGzDecoder::new(content)),
            // Text can start with two such bytes, but does not go on to pass zlib's checksum.
            [method, flags, ..]
                if method & 0x8f == 8
                    && u16::from_be_bytes([*method, *flags]).is_multiple_of(31) =>
            {
                return self.stream(ZlibDecoder::new(content));
            }
            _ => return None,
        };
        Some(found.unwrap_or(true))
    }

    /// `None` if it does not inflate.
    fn stream(&mut self, from: impl Read) -> Option<bool> {
        let (mut inflated, limit) = (Vec::new(), self.room.min(MAX_INFLATED));
        let read = from.take(limit).read_to_end(&mut inflated);
        self.room -= inflated.len() as u64;
        read.ok()?;
        if inflated.len() as u64 == limit
            || self.nesting == MAX_NESTING
            || (self.is_secret)(&inflated)
        {
            return Some(true);
        }
        let blob =
            (inflated.strip_prefix(b"blob ")).and_then(|it| it.splitn(2, |&byte| byte == 0).nth(1));
        self.nesting += 1;
        let within = self.holds_secret(blob.unwrap_or(&inflated));
        self.nesting -= 1;
        Some(within == Some(true))
    }

    /// A delta is searched as it stands: what it copies is in its base, and what it inserts is in it.
    fn pack(&mut self, mut rest: &[u8], count: u32, name_bytes: usize) -> Option<bool> {
        const OFFSET_DELTA: u8 = 6;
        const NAMED_DELTA: u8 = 7;
        fn after_number(bytes: &[u8]) -> Option<&[u8]> {
            bytes.get(bytes.iter().position(|byte| byte & 0x80 == 0)? + 1..)
        }
        for _ in 0..count {
            let kind = (rest.first()? >> 4) & 7;
            rest = after_number(rest)?;
            rest = match kind {
                OFFSET_DELTA => after_number(rest)?,
                NAMED_DELTA => rest.get(name_bytes..)?,
                _ => rest,
            };
            if self.stream(ZlibDecoder::new(&mut rest))? {
                return Some(true);
            }
        }
        Some(false)
    }

    /// It goes by the entries' own headers, and so also finds those that the directory has dropped.
    fn zip(&mut self, mut rest: &[u8]) -> Option<bool> {
        const STORED: usize = 0;
        const DEFLATED: usize = 8;
        while let Some(start) = rest.windows(ZIP_ENTRY.len()).position(|it| it == ZIP_ENTRY) {
            let (header, after) = rest[start..].split_first_chunk::<30>()?;
            let field = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
            let (is_encrypted, method) = (field(6) & 1 == 1, field(8));
            rest = after.get(field(26) + field(28)..)?;
            match method {
                _ if is_encrypted => return None,
                // It is in plain sight.
                STORED => {}
                DEFLATED if self.stream(DeflateDecoder::new(&mut rest))? => return Some(true),
                DEFLATED => {}
                _ => return None,
            }
        }
        Some(false)
    }
}
