//! The secrets of `.env` files that nobody has listed. Git ignores such files, and a snapshot does not.

use std::collections::{BTreeSet, HashSet};

use belay_secrets::values_in_file;
use belay_snapshot::path;

use crate::{Body, Kind, body::STAND_IN};

const MAX_FILE_BYTES: usize = 256 << 10;
/// `password` and `postgres` are placeholders, and stand all over a project's source.
const MAX_WORD_BYTES: usize = 12;

fn is_dotenv(name: &[u8]) -> bool {
    const SHARED: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    (name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc")
        && !name.split('.').any(|part| SHARED.contains(&part))
}

impl Body {
    /// Labelled values. A file that cannot be understood is left out.
    pub(crate) fn dotenv_values(&mut self) -> Vec<(String, Vec<u8>)> {
        let items = self.snapshots.iter().flatten();
        let files: BTreeSet<usize> = (items.filter(|it| is_dotenv(path::split(&it.path).1)))
            .filter_map(|it| match it.node.as_ref()?.kind {
                Kind::File(index) => Some(index),
                _ => None,
            })
            .collect();
        let (mut values, mut unread) = (Vec::new(), HashSet::new());
        for index in files {
            let content = Some(&self.contents[index]).filter(|it| it.len() <= MAX_FILE_BYTES);
            match content.and_then(|it| values_in_file("env", it).ok()) {
                Some(found) => values.extend(found),
                None => drop(unread.insert(index)),
            }
        }
        self.erase(&unread);

        let (workspace, mut seen) = (String::from_utf8_lossy(&self.workspace), HashSet::new());
        values.retain(|(_, value)| {
            let text = String::from_utf8_lossy(value);
            let is_word = text.len() <= MAX_WORD_BYTES && value.iter().all(u8::is_ascii_alphabetic);
            let is_place = workspace.contains(&*text) || text.contains(&*workspace);
            !is_word && !is_place && !text.contains(STAND_IN) && seen.insert(value.clone())
        });
        values
    }
}
