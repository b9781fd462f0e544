//! Files that are written through a shared mapping.
//!
//! Such a write raises no event until the mapping goes, and only the first moves the file's times.
//! So a file that is mapped that way is read again for every snapshot. To keep `/proc` from being
//! searched each time, the search waits until a file that is open has changed.

use std::{collections::HashSet, fs};

use bstr::{BString, ByteSlice};

use super::Drained;
use crate::{Id, Result, Roots, Store, disk, roots::os};

#[derive(Default)]
pub(super) struct Mapped {
    files: Vec<BString>,
    /// Open, written by ordinary calls, and found not to be mapped: a log, say.
    cleared: HashSet<BString>,
}

impl Mapped {
    /// The files are in `dirs`, and processes see them in `roots`.
    pub(super) fn hint(
        &mut self,
        store: &Store,
        head: Option<Id>,
        [roots, dirs]: [&Roots; 2],
        drained: &mut Drained,
        full_scan: bool,
    ) -> Result<()> {
        let (mut suspect, mut cleared) = (full_scan && head.is_some(), HashSet::new());
        for (path, newly_opened) in &drained.open {
            let Some(Ok(stat)) = dirs.absolute(path).map(rustix::fs::lstat) else {
                continue;
            };
            let known = head
                .map(|head| store.lookup(head, path))
                .transpose()?
                .flatten();
            let was_cleared = !newly_opened && self.cleared.contains(path);
            let changed = known.is_none_or(|known| known.ctime != disk::ctime(&stat));
            if changed {
                let hints = drained.hints.at(path);
                suspect |= !(was_cleared && hints.reread);
                hints.reread = true;
            }
            cleared.extend((changed || was_cleared).then(|| path.clone()));
        }
        self.cleared = cleared;
        // Those of the last search are read once more: their mapping may have gone only just now.
        let mut files = self.files.clone();
        let closed = |path: &BString| drained.hints.at(path).reread;
        if suspect | files.iter().any(closed) {
            self.search(roots);
            files.extend_from_slice(&self.files);
        }
        files
            .iter()
            .for_each(|path| drained.hints.at(path).reread = true);
        Ok(())
    }

    /// Finds the files in `roots` that a process of this user has mapped shared and writable.
    pub(super) fn search(&mut self, roots: &Roots) {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut found = HashSet::new();
        for process in processes.filter(|it| it.file_name().as_encoded_bytes()[0].is_ascii_digit())
        {
            let maps = fs::read(process.path().join("maps")).unwrap_or_default();
            for line in maps.lines() {
                if let Some([_, b'w', _, b's']) = line.split_str(" ").nth(1)
                    && let Some(start) = line.find_byte(b'/')
                    && !line.ends_with(b" (deleted)")
                {
                    found.extend(roots.tree_path(os(&line[start..])));
                }
            }
        }
        self.files = found.into_iter().collect();
    }
}
