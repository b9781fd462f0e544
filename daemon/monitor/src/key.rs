//! The host's signing key.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::Path,
};

use belay_common::file::replace;
use ed25519_dalek::{SecretKey, SigningKey};

const MAGIC: &str = "belay-key 1\n";

/// Makes one if there is none. One that is damaged is not replaced, since that would disown the log.
pub(crate) fn load(file: &Path) -> io::Result<SigningKey> {
    if !file.try_exists()? {
        create(file)?;
    }
    let metadata = file.metadata()?;
    if metadata.uid() != 0 || metadata.mode() & 0o077 != 0 {
        return Err(io::Error::other("only root may have access to it"));
    }
    let mut secret = SecretKey::default();
    fs::read_to_string(file)?
        .strip_prefix(MAGIC)
        .and_then(|digits| hex::decode_to_slice(digits.trim(), &mut secret).ok())
        .ok_or_else(|| io::Error::other("it is corrupt or newer, and was left as it is"))?;
    Ok(SigningKey::from_bytes(&secret))
}

fn create(file: &Path) -> io::Result<()> {
    let mut secret = SecretKey::default();
    File::open("/dev/urandom")?.read_exact(&mut secret)?;
    let text = format!("{MAGIC}{}\n", hex::encode(secret));
    replace(file, text.as_bytes(), None)
}
