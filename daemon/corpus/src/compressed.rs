//! Looking inside git's objects and gzip files, where a secret is out of a search's sight.

use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

/// What inflates to more than this is not searched to its end.
const MAX_INFLATED: u64 = 256 << 20;

/// `None` if the content is not compressed in a way that is known here. What cannot be searched to
/// its end counts as holding a secret.
pub(crate) fn holds_secret(content: &[u8], is_secret: &dyn Fn(&[u8]) -> bool) -> Option<bool> {
    match content {
        [
            b'P',
            b'A',
            b'C',
            b'K',
            0,
            0,
            0,
            2 | 3,
            a,
            b,
            c,
            d,
            objects @ ..,
        ] => {
            let count = u32::from_be_bytes([*a, *b, *c, *d]);
            // Nothing in a pack says whether its names are SHA-1's or SHA-256's.
            let search = |name_bytes| search_pack(objects, count, name_bytes, is_secret);
            Some(search(20).or_else(|| search(32)).unwrap_or(true))
        }
        [0x1f, 0x8b, 8, ..] => {
            let inflated = inflate(MultiGzDecoder::new(content));
            Some(inflated.is_none_or(|it| is_secret(&it)))
        }
        // Text can start with two such bytes, but does not go on to pass zlib's checksum.
        [method, flags, ..]
            if method & 0x8f == 8 && u16::from_be_bytes([*method, *flags]).is_multiple_of(31) =>
        {
            let mut decoder = ZlibDecoder::new(content);
            match inflate(&mut decoder) {
                Some(inflated) => Some(is_secret(&inflated)),
                None => (decoder.total_out() >= MAX_INFLATED).then_some(true),
            }
        }
        _ => None,
    }
}

fn inflate(from: impl Read) -> Option<Vec<u8>> {
    let mut inflated = Vec::new();
    let length = from.take(MAX_INFLATED).read_to_end(&mut inflated).ok()?;
    (length as u64 != MAX_INFLATED).then_some(inflated)
}

/// A delta is searched as it stands: what it copies is in its base, and what it inserts is in it.
fn search_pack(
    mut rest: &[u8],
    count: u32,
    name_bytes: usize,
    is_secret: &dyn Fn(&[u8]) -> bool,
) -> Option<bool> {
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
        if is_secret(&inflate(ZlibDecoder::new(&mut rest))?) {
            return Some(true);
        }
    }
    Some(false)
}
