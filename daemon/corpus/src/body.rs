//! A trace, and all that it names.

use belay_journal::Raw;
use belay_snapshot::{Time, Unstored};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// Where replays see the workspace. Nothing is taken from there.
    pub workspace: Raw,
    /// What `verify` would take from the settings, as they were when the case was added.
    pub settings: Value,
    pub stand_ins: Vec<StandIn>,
    /// The trace's. In place of an object's name each has `{"$snapshot":N}` or `{"$content":N}`.
    pub records: Vec<Value>,
    /// Each as its difference from the one before, the first from nothing.
    pub snapshots: Vec<Vec<Item>>,
    /// They follow the JSON.
    #[serde(skip)]
    pub contents: Vec<Vec<u8>>,
}

/// What the text of each [`StandIn`] starts with.
pub(crate) const STAND_IN: &str = "REDACTED_";

/// What takes a secret's place, wherever that was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandIn {
    pub label: String,
    pub text: String,
    /// The secret was more than a guess.
    pub sure: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// A tree path.
    pub path: Raw,
    /// `None` removes it, and all beneath it.
    pub node: Option<Node>,
}

/// An entry, without its owner and extended attributes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    /// It counts only where there is no content.
    pub size: u64,
    pub mtime: Time,
    pub inode: u64,
    pub links: u32,
    pub derived: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An index into the contents.
    File(usize),
    Dir,
    Symlink(Raw),
    Fifo,
    Unstored(Unstored),
}

impl Body {
    pub(crate) fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
        let items = self.snapshots.iter_mut().flatten();
        items.filter_map(|item| item.node.as_mut())
    }

    /// What a replay will not find, a phrase each.
    pub fn left_out(&self) -> Vec<String> {
        let mut named = std::collections::BTreeSet::new();
        let mut enclosing: &[u8] = b"";
        for Item { path, node } in self.snapshots.iter().flatten() {
            let is_absent = |it: &Node| it.derived || matches!(it.kind, Kind::Unstored(_));
            let is_covered = belay_snapshot::path::beneath(path, enclosing).is_some();
            if node.as_ref().is_some_and(is_absent) && !is_covered {
                enclosing = path;
                let relative = belay_snapshot::path::split_root(path).1;
                named.insert(String::from_utf8_lossy(relative));
            }
        }
        let mut phrases = Vec::new();
        if !named.is_empty() {
            let mut names: Vec<String> = named.iter().take(6).map(|it| it.to_string()).collect();
            names.extend((named.len() > 6).then(|| format!("{} more", named.len() - 6)));
            phrases.push(format!("the content of {}", names.join(", ")));
        }
        if !self.stand_ins.is_empty() {
            let count = self.stand_ins.len();
            phrases.push(format!("secrets, which have stand-ins ({count})"));
        }
        phrases
    }
}
