//! Taking a trace out of a store.

use std::collections::{HashMap, HashSet};

use belay_journal::{Raw, record::TraceRecord};
use belay_snapshot::{self as snapshot, Entry, Id, Pair, Store, Unstored, path};
use serde_json::json;

use crate::{
    Body, Error, Item, Kind, Node, Result,
    check::{BYTES, ITEMS, MAX_BYTES, MAX_ITEMS},
    records::{CONTENT, SNAPSHOT, SNAPSHOT_FIELDS, each_object},
};

/// Hashes that name no object.
const DIGEST_FIELDS: [&str; 2] = ["truncated", "sha256"];

/// Its store must not be swept while it works.
pub struct Packer<'a> {
    store: &'a Store,
    body: Body,
    /// Tree paths whose content stays behind, with all beneath them.
    withheld: HashSet<Vec<u8>>,
    snapshots: HashMap<Id, usize>,
    last: Option<Id>,
    contents: HashMap<Id, usize>,
    bytes: u64,
    items: usize,
}

impl<'a> Packer<'a> {
    pub fn new(store: &'a Store, workspace: Raw, withheld: HashSet<Vec<u8>>) -> Self {
        Self {
            store,
            body: Body {
                workspace,
                ..Body::default()
            },
            withheld,
            snapshots: HashMap::new(),
            last: None,
            contents: HashMap::new(),
            bytes: 0,
            items: 0,
        }
    }

    pub fn add(&mut self, record: &TraceRecord) -> Result<()> {
        let mut record = serde_json::to_value(record).map_err(Error::damaged)?;
        each_object(&mut record, &mut |fields| {
            for (key, value) in fields {
                let id = value.as_str().and_then(|it| it.parse::<Id>().ok());
                *value = match id.filter(|_| !DIGEST_FIELDS.contains(&key.as_str())) {
                    Some(id) if SNAPSHOT_FIELDS.contains(&key.as_str()) => {
                        json!({SNAPSHOT: self.snapshot(id)?})
                    }
                    // Its name would confirm a guess at what was purged.
                    Some(id) if self.store.is_purged(id) => Id([0; 32]).to_string().into(),
                    Some(id) if self.store.has(id) => json!({CONTENT: self.content(id, 0)?}),
                    _ => continue,
                };
            }
            Ok::<_, Error>(())
        })?;
        self.body.records.push(record);
        Ok(())
    }

    /// The contents that it has copied.
    pub fn copied(&self) -> Vec<Id> {
        self.contents.keys().copied().collect()
    }

    /// It still holds whatever secrets the trace did; see [`Body::scrub`].
    pub fn finish(self) -> Body {
        self.body
    }

    fn snapshot(&mut self, id: Id) -> Result<usize> {
        if let Some(&index) = self.snapshots.get(&id) {
            return Ok(index);
        }
        let (mut pairs, room) = (Vec::new(), MAX_ITEMS - self.items);
        self.store.compare(self.last, Some(id), &mut |pair| {
            pairs.push(pair.clone());
            pairs.len() <= room && pair.new.as_ref().is_some_and(|new| new.dir().is_some())
        })?;
        if pairs.len() > room {
            return Err(Error::TooLarge(ITEMS));
        }
        let mut items = Vec::new();
        for Pair { path, new, .. } in pairs {
            let node = new.map(|entry| self.node(&path, &entry)).transpose()?;
            let path = Raw(path.into());
            items.push(Item { path, node });
        }
        let index = self.body.snapshots.len();
        (self.last, self.items) = (Some(id), self.items + items.len());
        self.snapshots.insert(id, index);
        self.body.snapshots.push(items);
        Ok(index)
    }

    fn node(&mut self, tree_path: &[u8], entry: &Entry) -> Result<Node> {
        let mut paths = [tree_path].into_iter().chain(path::ancestors(tree_path));
        let kind = match &entry.body {
            snapshot::Body::File(id)
                if self.store.is_purged(*id) || paths.any(|it| self.withheld.contains(it)) =>
            {
                Kind::Unstored(Unstored::Unreadable)
            }
            snapshot::Body::File(id) => Kind::File(self.content(*id, entry.size)?),
            snapshot::Body::Dir(_) => Kind::Dir,
            snapshot::Body::Symlink(target) => Kind::Symlink(target[..].into()),
            snapshot::Body::Fifo => Kind::Fifo,
            snapshot::Body::Unstored(why) => Kind::Unstored(*why),
        };
        Ok(Node {
            kind,
            mode: entry.mode & 0o1777,
            size: entry.size,
            mtime: entry.mtime,
            inode: entry.inode,
            links: entry.links,
            derived: entry.derived,
        })
    }

    fn content(&mut self, id: Id, size: u64) -> Result<usize> {
        if let Some(&index) = self.contents.get(&id) {
            return Ok(index);
        }
        if self.bytes.saturating_add(size) > MAX_BYTES {
            return Err(Error::TooLarge(BYTES));
        }
        let (content, index) = (self.store.get(id)?, self.body.contents.len());
        self.bytes += content.len() as u64;
        self.body.contents.push(content);
        self.contents.insert(id, index);
        Ok(index)
    }
}
