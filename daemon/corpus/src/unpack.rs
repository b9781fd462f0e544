//! Putting a body in a store.

use std::sync::Arc;

use belay_journal::record::TraceRecord;
use belay_snapshot::{self as snapshot, Edits, Entry, Id, Store, Time, path};

use crate::{Body, Item, Kind, Node, Result};

pub struct Unpacked {
    pub records: Vec<TraceRecord>,
    /// In the order in which the records first name them.
    pub snapshots: Vec<Id>,
}

impl Body {
    /// Every file becomes this process's user's. The body has been [checked](Self::check).
    pub fn unpack(&self, store: &Store) -> Result<Unpacked> {
        let contents = self.contents.iter().map(|it| store.put(it));
        let contents: Vec<Id> = contents.collect::<Result<_, _>>()?;
        let empty = store.empty_snapshot()?;
        let (uid, gid) = (rustix::process::geteuid(), rustix::process::getegid());
        let entry = |tree_path: &[u8], node: &Node| {
            let (body, size) = match &node.kind {
                Kind::File(index) => (
                    snapshot::Body::File(contents[*index]),
                    self.contents[*index].len() as u64,
                ),
                Kind::Dir => (snapshot::Body::Dir(empty), node.size),
                Kind::Symlink(target) => (snapshot::Body::Symlink(target[..].into()), node.size),
                Kind::Fifo => (snapshot::Body::Fifo, node.size),
                Kind::Unstored(why) => (snapshot::Body::Unstored(*why), node.size),
            };
            Arc::new(Entry {
                name: path::split(tree_path).1.into(),
                body,
                mode: node.mode,
                uid: uid.as_raw(),
                gid: gid.as_raw(),
                size,
                mtime: node.mtime,
                ctime: Time::default(),
                inode: node.inode,
                links: node.links,
                sparse: false,
                derived: node.derived,
                xattrs: Vec::new(),
            })
        };
        let mut snapshots: Vec<Id> = Vec::new();
        for items in &self.snapshots {
            let edit = |Item { path, node }: &Item| {
                (path[..].into(), node.as_ref().map(|node| entry(path, node)))
            };
            // An edit beneath a link is dropped, so no link can lead a later file astray.
            let edits: Edits = items.iter().map(edit).collect();
            snapshots.push(store.edit(*snapshots.last().unwrap_or(&empty), &edits)?);
        }
        Ok(Unpacked {
            records: self.resolve(&snapshots, &contents)?,
            snapshots,
        })
    }
}
