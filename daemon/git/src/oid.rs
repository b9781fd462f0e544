//! The name of a git object.

use std::fmt;

use sha2::Digest;

/// A SHA-1 or a SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(Vec<u8>);

impl Oid {
    /// From the whole of it in hexadecimal.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let bytes = hex::decode(text.trim_ascii()).ok()?;
        matches!(bytes.len(), 20 | 32).then_some(Self(bytes))
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether it is the name of a blob with this content.
    pub fn names(&self, content: &[u8]) -> bool {
        let object = [format!("blob {}\0", content.len()).as_bytes(), content].concat();
        match self.0.len() {
            20 => sha1::Sha1::digest(object)[..] == self.0,
            _ => sha2::Sha256::digest(object)[..] == self.0,
        }
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&self.0))
    }
}
