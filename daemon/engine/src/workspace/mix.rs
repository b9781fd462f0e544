//! A snapshot that has some paths from others, so that two parties' changes can be told apart.

use std::collections::BTreeMap;

use belay_snapshot::{Edits, Id, Store, path};
use bstr::BString;

use crate::error::Result;

/// `base`, with `paths` as they are in `source`.
pub fn mix_from<'a>(
    store: &Store,
    base: Id,
    source: Id,
    paths: impl Iterator<Item = &'a [u8]>,
) -> Result<Id> {
    mix(store, base, &paths.map(|it| (it.into(), source)).collect())
}

/// `base`, with each path as it is in its source. A directory takes only its own attributes from
/// there: it stays for as long as it holds anything, and comes back if something is to be in it.
pub fn mix(store: &Store, base: Id, sources: &BTreeMap<BString, Id>) -> Result<Id> {
    if sources.is_empty() {
        return Ok(base);
    }
    let mut edits = Edits::new();
    // In reverse, what a directory holds comes before it.
    for (tree_path, &source) in sources.iter().rev() {
        let wanted = store.lookup(source, tree_path)?;
        if wanted.is_some() {
            for dir in path::ancestors(tree_path) {
                if store.lookup(base, dir)?.is_none_or(|it| it.dir().is_none()) {
                    edits.insert(dir.into(), store.lookup(source, dir)?);
                }
            }
        } else if edits.contains_key(tree_path) || stays_occupied(store, base, tree_path, &edits)? {
            continue;
        }
        edits.insert(tree_path.clone(), wanted);
    }
    Ok(store.edit(base, &edits)?)
}

fn stays_occupied(store: &Store, base: Id, dir: &[u8], edits: &Edits) -> Result<bool> {
    let Some(inside) = store.lookup(base, dir)?.and_then(|it| it.dir()) else {
        return Ok(false);
    };
    let beneath = edits.range(path::join(dir, b"")..);
    let mut beneath = beneath.take_while(|(it, _)| it.starts_with(dir));
    let mut occupied =
        beneath.any(|(it, entry)| entry.is_some() && path::beneath(it, dir).is_some());
    store.compare(None, Some(inside), &mut |child| {
        occupied |= !edits.contains_key(&path::join(dir, &child.path));
        false
    })?;
    Ok(occupied)
}
