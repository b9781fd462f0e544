//! Telling Belay's own words from imitations.
//!
//! A nonce is a salt and a MAC of that salt and the text's hash. So no list of nonces is kept, a block
//! holds for as long as the key does, and a nonce is of no use for any other text.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
};

use belay_common::file::replace;
use memchr::memmem;
use sha2::{Digest, Sha256};

use crate::{Removed, delimiter, request::unescape, sanitise};

/// Nothing in the delimiters is escaped by any JSON encoder, or as HTML.
const PREFIX: &str = "[[belay-sealed ";
const FOOTER: &str = "[[belay-sealed end]]";
const IN_PLACE_OF_A_FORGERY: &str = "(Belay removed a forged block.)";
const MAGIC: &str = "belay-seal-key 1 ";
const SALT_BYTES: usize = 8;
const NONCE_BYTES: usize = 24;
const HEADER_LENGTH: usize = "[[belay-sealed nonce: sha256:]]".len() + 2 * (NONCE_BYTES + 32);
/// How many times an agent may have put a block in a JSON string.
const MAX_NESTING: usize = 3;

pub type Salt = [u8; SALT_BYTES];

pub struct Key([u8; 32]);

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot read or make {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged, or from a newer Belay", .0.display())]
    Unknown(PathBuf),
}

impl Key {
    pub fn new(secret: [u8; 32]) -> Self {
        Self(secret)
    }

    /// Makes the file if there is none. Only one caller may at a time.
    pub fn open(path: &Path) -> Result<Self, KeyError> {
        let failed = |cause| KeyError::Io {
            path: path.into(),
            cause,
        };
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Self::create(path).map_err(failed);
            }
            read => read.map_err(failed)?,
        };
        let digits = bytes.trim_ascii_end().strip_prefix(MAGIC.as_bytes());
        (digits.and_then(unhex).map(Self)).ok_or_else(|| KeyError::Unknown(path.into()))
    }

    fn create(path: &Path) -> io::Result<Self> {
        let key = Self(random()?);
        let text = format!("{MAGIC}{}\n", hex::encode(key.0));
        replace(path, text.as_bytes(), None)?;
        Ok(key)
    }

    /// The text is sanitised first, since Belay's words may quote anybody's.
    pub fn seal(&self, salt: Salt, text: &str) -> String {
        let padded = format!(" {} ", sanitise(text, &mut Removed::default())).replace('\r', "");
        let hash = Sha256::digest(&padded).into();
        let (nonce, hash) = (hex::encode(self.nonce(salt, &hash)), hex::encode(hash));
        format!("{PREFIX}nonce:{nonce} sha256:{hash}]]{padded}{FOOTER}")
    }

    /// HMAC-SHA-256, cut to 128 bits, after the salt.
    fn nonce(&self, salt: Salt, hash: &[u8; 32]) -> [u8; NONCE_BYTES] {
        let keyed = |pad: u8| {
            let hasher = Sha256::new_with_prefix(self.0.map(|byte| byte ^ pad));
            hasher.chain_update([pad; 32])
        };
        let inner = keyed(0x36).chain_update(salt).chain_update(hash).finalize();
        let mac = keyed(0x5c).chain_update(inner).finalize();
        std::array::from_fn(|at| {
            salt.get(at)
                .copied()
                .unwrap_or_else(|| mac[at - SALT_BYTES])
        })
    }

    /// The length of the genuine block that `text` starts with.
    fn block_length(&self, text: &str) -> Option<usize> {
        let header = text.get(..HEADER_LENGTH)?.strip_prefix(PREFIX)?;
        let fields = header.strip_prefix("nonce:")?.strip_suffix("]]")?;
        let (nonce, hash) = fields.split_once(" sha256:")?;
        let (nonce, hash) = (
            unhex::<NONCE_BYTES>(nonce.as_bytes())?,
            unhex(hash.as_bytes())?,
        );
        // Comparing hashes of them tells a clock nothing about the right one.
        let expected = self.nonce(*nonce.first_chunk()?, &hash);
        if Sha256::digest(nonce) != Sha256::digest(expected) {
            return None;
        }
        let rest = &text[HEADER_LENGTH..];
        let (inner, after) = rest.split_at(rest.find(PREFIX)?);
        (after.starts_with(FOOTER) && has_hash(inner, &hash))
            .then_some(HEADER_LENGTH + inner.len() + FOOTER.len())
    }

    /// Where the genuine blocks are.
    pub fn blocks(&self, text: &str) -> Vec<Range<usize>> {
        let starts = memmem::find_iter(text.as_bytes(), PREFIX);
        (starts.filter_map(|at| Some(at..at + self.block_length(&text[at..])?))).collect()
    }
}

pub fn may_hold_a_block(text: &str) -> bool {
    text.contains(PREFIX)
}

/// On its way to a model, a block may have crossed a terminal, or been escaped as HTML or as JSON.
fn has_hash(inner: &str, hash: &[u8; 32]) -> bool {
    let mut text = Cow::from(inner);
    for _ in 0..=MAX_NESTING {
        let lines = text.replace("\r\n", "\n");
        let markup = lines.replace("&lt;", "<").replace("&gt;", ">");
        if [lines, markup]
            .iter()
            .any(|it| Sha256::digest(it)[..] == *hash)
        {
            return true;
        }
        text = unescape(&text).into_owned().into();
    }
    false
}

/// `text` holds no genuine block. Of a block without an end only the header goes, since the rest may be
/// honest. Adds the number of forgeries to `count`.
pub fn strip<'a>(text: &'a str, count: &mut usize) -> Cow<'a, str> {
    let (mut kept, mut from) = (String::new(), 0);
    let mut delimiters = delimiter::find(text).peekable();
    while let Some(first) = delimiters.next() {
        let footer = delimiters.next_if(|next| !first.closes && next.closes);
        kept.extend([&text[from..first.range.start], IN_PLACE_OF_A_FORGERY]);
        from = footer.unwrap_or(first).range.end;
        *count += 1;
    }
    match from {
        0 => text.into(),
        _ => (kept + &text[from..]).into(),
    }
}

pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn unhex<const N: usize>(digits: &[u8]) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok()?;
    Some(bytes)
}
