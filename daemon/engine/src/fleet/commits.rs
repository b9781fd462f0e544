//! Waking a scout or a scanner when the repository may have a new commit.

use belay_git::Layout;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::worker::Worker;

pub(super) type Watch = RecommendedWatcher;

pub(super) fn watch(worker: &Worker) -> notify::Result<Watch> {
    let layout = Layout::discover(&worker.crew.real.dir, None);
    let own = layout.git_dir.ok_or_else(notify::Error::path_not_found)?;
    let common = layout.common_dir.unwrap_or_else(|| own.clone());
    let branches = [
        common.join("refs/heads"),
        common.join("reftable"),
        own.join("reftable"),
    ];
    let (engine, crew, index) = (worker.engine.clone(), worker.crew.clone(), worker.index);
    let (head, refs) = (own.join("HEAD"), branches.clone());
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let matters =
            |path: &std::path::PathBuf| *path == head || refs.iter().any(|it| path.starts_with(it));
        // Asking git for the commit reads these very files.
        if event.is_ok_and(|it| {
            it.kind.is_access() || !it.need_rescan() && !it.paths.iter().any(matters)
        }) {
            return;
        }
        let mut roster = engine.fleet.roster.lock();
        if let Some(entry) = roster.entries.iter_mut().find(|it| it.is(&crew, index)) {
            (entry.is_behind, entry.has_looked) = (true, false);
            entry.wait.cancel();
        }
    })?;
    watcher.watch(&own, RecursiveMode::NonRecursive)?;
    for dir in branches.iter().filter(|it| it.is_dir()) {
        watcher.watch(dir, RecursiveMode::Recursive)?;
    }
    Ok(watcher)
}
