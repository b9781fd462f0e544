//! Changes that are known by name only: to installed dependencies, and to excluded tests.

use belay_journal::record::{ChangeKind, End};
use belay_snapshot::Id;
use belay_verify::Finding;
use belay_weakening::{Change, Role, role};

use super::{
    compare::{Comparer, finding, not_judged},
    files::relative,
};
use crate::{error::Result, workspace::change};

pub(super) fn judge(comparer: Comparer<'_>, before: Id, end: &End) -> Result<Vec<Finding>> {
    let own = end
        .effects
        .changes
        .iter()
        .filter(|it| !it.unattributed && !it.directory);
    let (mut installed, mut findings) = (Vec::new(), Vec::new());
    for (path, it) in own.filter_map(|it| Some((relative(&it.path)?, it))) {
        match role(&path) {
            Role::Dependency => installed.push((path, it.change)),
            Role::Test if it.derived && it.change != ChangeKind::Added && !is_product(&path) => {
                findings.push(not_judged(&path, "snapshots leave it out"));
            }
            _ => {}
        }
    }
    // The record may have left out the very files that show an install.
    if !installed.is_empty() && end.effects.unlisted_derived_changes > 0 {
        let pairs = comparer.store.diff(before, end.after)?;
        let files = pairs.iter().filter(|it| !it.is_dir());
        installed = files
            .filter_map(|it| Some((relative(&it.path)?, change(it).change)))
            .collect();
        installed.retain(|(path, _)| role(path) == Role::Dependency);
    }
    let changes = installed.iter().map(|(path, how)| Change {
        path,
        before: (*how != ChangeKind::Added).then_some(b"0"),
        after: (*how != ChangeKind::Removed).then_some(b"1"),
    });
    findings.extend(comparer.changes(&Vec::from_iter(changes)).findings);
    Ok(findings.iter().map(finding).collect())
}

/// Builds and virtual environments hold copies of tests.
fn is_product(path: &str) -> bool {
    let is_built = |name: &str| {
        name.starts_with('.') || ["target", "build", "dist", "out", "venv"].contains(&name)
    };
    path.split('/').any(is_built)
}
