//! Bounding what an agent or a scanner wrote.

use sha2::{Digest, Sha256};

/// At most `bytes` long, the mark of the cut included.
pub fn clip(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.into(),
        false => format!(
            "{}…",
            &text[..text.floor_char_boundary(bytes - '…'.len_utf8())]
        ),
    }
}

/// Clipped, with one space for each run of spaces and control characters.
pub fn line(text: &str, bytes: usize) -> String {
    let text = clip(text.trim(), bytes);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    Vec::from_iter(words.filter(|it| !it.is_empty())).join(" ")
}

/// Clipped, with no control characters but newlines and tabs.
pub fn block(text: &str, bytes: usize) -> String {
    clip(text.trim(), bytes).replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// In hex. No two lists of parts have the same.
pub fn digest(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(hash.finalize())
}
