//! What is kept about a card's worktree. See `docs/formats.md`.

use std::{fs::File, io::Read, path::Path};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, text};

const MAGIC: &str = "belay-worktree";
const VERSION: u32 = 1;
const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub branch: String,
    /// The branch that the user was on, and that a pull request is for.
    pub onto: Option<String>,
    pub base: String,
    /// Where Belay last put the branch.
    pub head: String,
    /// Where it was about to put it. After a crash the branch is at either.
    pub next: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    magic: String,
    version: u32,
    #[serde(flatten)]
    record: T,
}

#[derive(Deserialize)]
struct Anything {}

impl Record {
    pub fn to_bytes(&self) -> Vec<u8> {
        let stored = Stored {
            magic: MAGIC.into(),
            version: VERSION,
            record: self,
        };
        format!("{}\n", serde_json::json!(stored)).into()
    }

    pub fn read(file: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        (File::open(file).and_then(|it| it.take(SIZE_LIMIT).read_to_end(&mut bytes)))
            .map_err(Error::io("read", file))?;
        Self::parse(&bytes).map_err(|error| Error {
            problem: format!("{} {error}", file.display()),
            ..error
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let damaged = || {
            Error::new(
                "is damaged",
                "copy what you need from the files beside it, and run `belayctl fleet clean --discard CARD`",
            )
        };
        let header: Stored<Anything> = serde_json::from_slice(bytes).map_err(|_| damaged())?;
        if header.magic == MAGIC && header.version > VERSION {
            return Err(Error::new("is from a newer release", "upgrade Belay"));
        }
        let Stored::<Self> { magic, record, .. } =
            serde_json::from_slice(bytes).map_err(|_| damaged())?;
        let commits = [&record.base, &record.head];
        let is_sound = magic == MAGIC
            && text::is_cards_branch(&record.branch)
            && commits
                .into_iter()
                .chain(&record.next)
                .all(|it| text::is_id(it));
        is_sound.then_some(record).ok_or_else(damaged)
    }
}
