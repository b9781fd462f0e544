//! Which of the workspace's dependencies and build products a fork that judges may see.
//!
//! A snapshot knows a derived directory by name only, so a fork borrows today's. Build directories
//! are never lent. Anything else is lent unless it still holds a file as one of the agent's steps
//! left it.

use std::sync::Arc;

use belay_snapshot::{Edits, Entry, Id, Store, path};
use belay_weakening::{Role, role};
use bstr::{BString, ByteSlice};

use super::states::{Work, relative};
use crate::error::Result;

/// Runners fill these as they run. A fork has them emptied.
pub(super) const CACHES: [&str; 3] = [".cache", ".vite", ".vite-temp"];
/// No runner loads these: Python is told to keep its bytecode elsewhere.
const INERT: [&str; 4] = [
    "__pycache__",
    ".package-lock.json",
    ".lock",
    ".yarn-integrity",
];

const COMPILED: [&str; 8] = ["o", "a", "so", "dylib", "node", "class", "pyc", "wasm"];
const MAGICS: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
const READ_LIMIT: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct Trust {
    lent: Vec<(BString, Arc<Entry>)>,
    withheld: Vec<(BString, Arc<Entry>)>,
    /// These put back stored dependencies, and take out what the agent compiled.
    reverted: Edits,
    /// A file of the agent's, for each thing that is kept from the fork.
    pub(super) evidence: Vec<String>,
}

impl Trust {
    /// `borrowed` is what `today` lacks, and `steps` are the snapshots around each of the agent's.
    pub(super) fn new(
        store: &Store,
        today: Id,
        borrowed: Vec<BString>,
        steps: &[(Id, Id)],
        work: &Work<'_>,
    ) -> Result<Self> {
        let mut trust = Self::default();
        for dir in borrowed {
            let has = |name: &[u8]| {
                Ok::<_, belay_snapshot::Error>(
                    store.lookup(today, &path::join(&dir, name))?.is_some(),
                )
            };
            let Some(entry) = store.lookup(today, &dir)? else {
                continue;
            };
            if has(b"CACHEDIR.TAG")? && !has(b"pyvenv.cfg")? && entry.name != "node_modules" {
                continue;
            }
            match written(store, today, &dir, steps)? {
                None => trust.lent.push((dir, entry)),
                Some(file) => {
                    trust
                        .evidence
                        .push(path::split_root(&file).1.to_str_lossy().into());
                    trust.withheld.push((dir, entry));
                }
            }
        }
        for pair in &work.changes {
            let Some(file) = relative(&pair.path) else {
                continue;
            };
            let instead = match (role(file), &pair.new) {
                (Role::Dependency, _) => pair.old.clone(),
                (_, Some(new)) if is_compiled(store, file, new)? => None,
                _ => continue,
            };
            trust.reverted.insert(pair.path.clone(), instead);
            trust.evidence.push(file.into());
        }
        Ok(trust)
    }

    /// Relative to the workspace.
    pub(super) fn shown(&self, lenient: bool) -> Vec<String> {
        let dirs = self
            .dirs(lenient)
            .filter(|(_, entry)| entry.dir().is_some());
        dirs.filter_map(|(dir, _)| relative(dir).map(String::from))
            .collect()
    }

    /// What is in each thing that is lent, as far as a snapshot knows.
    pub(super) fn contents(&self) -> Vec<(Option<Id>, u64)> {
        (self.lent.iter().map(|(_, it)| (it.dir(), it.size))).collect()
    }

    fn dirs(&self, lenient: bool) -> impl Iterator<Item = &(BString, Arc<Entry>)> {
        self.lent
            .iter()
            .chain(self.withheld.iter().filter(move |_| lenient))
    }

    /// Makes a snapshot that lacks `borrowed` borrow what is trusted instead; if `lenient`, what the
    /// agent wrote as well.
    pub(super) fn apply(&self, edits: &mut Edits, borrowed: Vec<BString>, lenient: bool) {
        edits.extend(borrowed.into_iter().map(|dir| (dir, None)));
        edits.extend(
            self.dirs(lenient)
                .map(|(dir, entry)| (dir.clone(), Some(entry.clone()))),
        );
        if !lenient {
            edits.extend(self.reverted.clone());
        }
    }
}

/// A file at or beneath `dir` that a step wrote, and that nobody has replaced since.
fn written(store: &Store, today: Id, dir: &[u8], steps: &[(Id, Id)]) -> Result<Option<BString>> {
    let mark = |entry: &Entry| (entry.inode, entry.size, entry.mtime);
    for &(before, after) in steps {
        let (old, new) = (store.lookup(before, dir)?, store.lookup(after, dir)?);
        let Some(new) = new.filter(|new| Some(new) != old.as_ref()) else {
            continue;
        };
        let mut files = Vec::from_iter(
            new.dir()
                .is_none()
                .then(|| (BString::from(dir), mark(&new))),
        );
        store.compare(old.and_then(|it| it.dir()), new.dir(), &mut |pair| {
            let is_among = |names: &[&str]| {
                names
                    .iter()
                    .any(|it| it.as_bytes() == path::split(&pair.path).1)
            };
            let is_cache = is_among(&CACHES) && !pair.path.contains(&b'/');
            let Some(new) = pair.new.as_ref().filter(|_| !is_cache && !is_among(&INERT)) else {
                return false;
            };
            // A package manager that links a file from its store elsewhere changes only these.
            let is_relinked = pair
                .old
                .as_ref()
                .is_some_and(|old| old.links != new.links && mark(old) == mark(new));
            if new.dir().is_none() && !is_relinked {
                files.push((path::join(dir, &pair.path), mark(new)));
            }
            true
        })?;
        for (file, left) in files {
            if store
                .lookup(today, &file)?
                .is_some_and(|it| mark(&it) == left)
            {
                return Ok(Some(file));
            }
        }
    }
    Ok(None)
}

fn is_compiled(store: &Store, file: &str, entry: &Entry) -> Result<bool> {
    if file
        .rsplit_once('.')
        .is_some_and(|(_, it)| COMPILED.contains(&it))
    {
        return Ok(role(file) != Role::Golden);
    }
    if entry.file().is_none() || entry.mode & 0o111 == 0 {
        return Ok(false);
    }
    let content = store.content(Some(entry), READ_LIMIT)?;
    Ok(content.is_none_or(|it| MAGICS.iter().any(|magic| it.starts_with(magic))))
}
