//! Telling of an invariant's path that matches nothing. It is no error, since a file may be guarded
//! before it exists, but it is more often a slip that leaves the real file unguarded.

use std::{
    collections::{HashSet, VecDeque},
    fs, iter,
    path::{Path, PathBuf},
};

use belay_invariants::{Preset, Terms};
use belay_settings::Layer;
use parking_lot::Mutex;

/// In a larger workspace, nothing is said.
const MAX_ENTRIES: usize = 100_000;

/// The lists of patterns that need no second search, by workspace.
#[derive(Default)]
pub struct Typos(Mutex<HashSet<(PathBuf, Vec<String>)>>);

impl Typos {
    /// A flag is warned of each time. A file is once, as it may be meant for other workspaces too.
    pub fn warnings(&self, terms: &Terms, workspace: &Path) -> Vec<String> {
        let mut warnings = Vec::new();
        for held in &terms.invariants {
            let (invariant, paths) = (&held.setting, &held.setting.paths);
            let guards_what_exists = matches!(
                invariant.preset,
                Preset::ReadOnly
                    | Preset::TestsReadOnly
                    | Preset::SourceReadOnly
                    | Preset::NoDelete
            );
            // A `.belay.toml` above the workspace may speak of what lies beside it.
            if !guards_what_exists || paths.is_empty() || !held.below.is_empty() {
                continue;
            }
            let key = (workspace.to_owned(), paths.patterns().to_vec());
            if self.0.lock().contains(&key) {
                continue;
            }
            let mut entries = entries(workspace);
            let mut unmatched = paths.unmatched(entries.by_ref().take(MAX_ENTRIES));
            if entries.next().is_some() {
                unmatched.clear();
            }
            if unmatched.is_empty() || held.origin.layer != Layer::Flag {
                self.0.lock().insert(key);
            }
            warnings.extend((!unmatched.is_empty()).then(|| {
                format!(
                    "invariant {} guards no file at `{}`, which matches nothing in the workspace; check its spelling",
                    invariant.name(),
                    unmatched.join("`, `"),
                )
            }));
        }
        warnings
    }
}

/// What the judge can see of a workspace, shallowest first: nothing behind a link, or in `.git`.
fn entries(workspace: &Path) -> impl Iterator<Item = String> {
    let (mut dirs, mut open) = (VecDeque::from([workspace.to_owned()]), None::<fs::ReadDir>);
    iter::from_fn(move || {
        loop {
            let Some(entry) = open.as_mut().and_then(|it| it.next()?.ok()) else {
                open = fs::read_dir(dirs.pop_front()?).ok();
                continue;
            };
            let path = entry.path();
            if entry.file_type().is_ok_and(|it| it.is_dir()) && entry.file_name() != ".git" {
                dirs.push_back(path.clone());
            }
            return Some(path.strip_prefix(workspace).ok()?.to_string_lossy().into());
        }
    })
}
