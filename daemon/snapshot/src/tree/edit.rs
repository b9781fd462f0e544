//! Making a snapshot out of another, without a workspace.

use std::{collections::BTreeMap, sync::Arc};

use bstr::BString;

use crate::{Body, Entry, Id, Result, Store, path};

/// What each tree path should become; `None` removes it, and all beneath it.
///
/// A directory's entry sets only its own attributes: it keeps what it holds, or starts empty.
pub type Edits = BTreeMap<BString, Option<Arc<Entry>>>;

#[derive(Default)]
struct Level<'a> {
    own: Option<&'a Option<Arc<Entry>>>,
    children: BTreeMap<&'a [u8], Level<'a>>,
}

impl Store {
    /// Stores a snapshot with no root, for [`Store::edit`] to start from.
    pub fn empty_snapshot(&self) -> Result<Id> {
        self.make_dir(Vec::new())
    }

    /// Stores `snapshot` with `edits` made. An edit beneath something that is no directory is dropped.
    pub fn edit(&self, snapshot: Id, edits: &Edits) -> Result<Id> {
        let mut top = Level::default();
        for (tree_path, entry) in edits {
            let level = path::components(tree_path).fold(&mut top, |level, name| {
                level.children.entry(name).or_default()
            });
            level.own = Some(entry);
        }
        self.edit_dir(snapshot, &top)
    }

    /// Adds the edits that make `tree_path`, and all beneath it, as it is in `snapshot`.
    pub fn graft(&self, edits: &mut Edits, snapshot: Id, tree_path: &[u8]) -> Result<()> {
        let entry = self.lookup(snapshot, tree_path)?;
        self.compare(
            None,
            entry.as_ref().and_then(|entry| entry.dir()),
            &mut |pair| {
                edits.insert(path::join(tree_path, &pair.path), pair.new.clone());
                true
            },
        )?;
        edits.insert(tree_path.into(), entry);
        Ok(())
    }

    fn edit_dir(&self, dir: Id, level: &Level<'_>) -> Result<Id> {
        let mut updates = Vec::new();
        for (&name, level) in &level.children {
            let old = self.child(dir, name)?;
            let mut new = level.own.unwrap_or(&old).clone();
            if let Some(entry) = new.as_mut().filter(|entry| entry.dir().is_some()) {
                let inside = match old.and_then(|old| old.dir()) {
                    Some(inside) => inside,
                    None => self.make_dir(Vec::new())?,
                };
                Arc::make_mut(entry).body = Body::Dir(self.edit_dir(inside, level)?);
            }
            updates.push((name.into(), new));
        }
        self.update_dir(dir, updates)
    }
}
