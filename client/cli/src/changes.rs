//! Boils a step's changes down to a line.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use belay_common::python::{self, BYTECODE_DIR};
use belay_sdk::v1::{Change, ChangeKind, Step};

use crate::{describe, text};

const PATHS_SHOWN: usize = 4;

/// A step's changes, with each git directory and each derived directory as one item, and all of
/// Python's bytecode as another.
#[derive(Default)]
pub struct Digest<'a> {
    ordinary: Vec<&'a Change>,
    git: BTreeSet<PathBuf>,
    derived: BTreeSet<&'a Path>,
    has_bytecode: bool,
}

impl<'a> Digest<'a> {
    /// The changes that are the step's own.
    pub fn of(step: &'a Step) -> Self {
        Self::select(step, |change| !change.unattributed)
    }

    pub fn unattributed(step: &'a Step) -> Self {
        Self::select(step, |change| change.unattributed)
    }

    pub fn all(step: &'a Step) -> Self {
        Self::select(step, |_| true)
    }

    fn select(step: &'a Step, wanted: impl Fn(&Change) -> bool) -> Self {
        let mut roots: BTreeSet<&Path> = step.skipped.iter().map(|note| path(&note.path)).collect();
        let mut digest = Self::default();
        for change in step.changes.iter().filter(|change| wanted(change)) {
            let path = path(&change.path);
            if change.derived {
                let known = path.ancestors().filter(|dir| roots.contains(dir)).last();
                let root = known
                    .or(path.parent().filter(|_| !change.directory))
                    .unwrap_or(path);
                roots.insert(root);
                digest.derived.insert(root);
            } else if let Some(dir) = git_directory(path) {
                digest.git.insert(dir);
            } else if is_bytecode(change) {
                digest.has_bytecode = true;
            } else {
                digest.ordinary.push(change);
            }
        }
        digest
    }

    pub fn is_empty(&self) -> bool {
        self.ordinary.is_empty()
            && self.git.is_empty()
            && self.derived.is_empty()
            && !self.has_bytecode
    }

    /// Such as `2 added, 1 removed; .git/`.
    pub fn counts(&self) -> String {
        self.with_directories(self.ordinary_counts())
    }

    /// Such as `2 added, 1 removed: a, b, c; .git/`.
    pub fn sentence(&self) -> String {
        let whole_directories: BTreeSet<&Path> = self
            .ordinary
            .iter()
            .filter(|change| change.directory && change.kind() != ChangeKind::Modified)
            .map(|change| path(&change.path))
            .collect();
        let paths = self
            .ordinary
            .iter()
            .filter(|change| {
                !path(&change.path)
                    .ancestors()
                    .skip(1)
                    .any(|dir| whole_directories.contains(dir))
            })
            .map(|change| text::clip(&describe::path(change), 60));
        let ordinary = self.ordinary_counts();
        self.with_directories(
            ordinary.map(|counts| format!("{counts}: {}", text::some_of(paths, PATHS_SHOWN))),
        )
    }

    fn ordinary_counts(&self) -> Option<String> {
        let counts = [ChangeKind::Added, ChangeKind::Modified, ChangeKind::Removed].map(|kind| {
            let mut changes = self.ordinary.iter().filter(|change| change.kind() == kind);
            let word = describe::change_kind(changes.next()?);
            Some(format!("{} {word}", changes.count() + 1))
        });
        let counts: Vec<_> = counts.into_iter().flatten().collect();
        (!counts.is_empty()).then(|| counts.join(", "))
    }

    fn with_directories(&self, ordinary: Option<String>) -> String {
        let name = |dir: &Path| text::clip(&text::line(dir.as_os_str().as_bytes()), 60);
        let git = self.git.iter().map(|dir| format!("{}/", name(dir)));
        let derived = self
            .derived
            .iter()
            .map(|dir| format!("{}/ (derived)", name(dir)));
        let bytecode = self.has_bytecode.then(|| format!("{BYTECODE_DIR}/"));
        let directories = text::some_of(git.chain(derived).chain(bytecode), PATHS_SHOWN);
        match ordinary {
            Some(ordinary) if directories.is_empty() => ordinary,
            Some(ordinary) => format!("{ordinary}; {directories}"),
            None if directories.is_empty() => "no changes".into(),
            None => directories,
        }
    }
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn is_bytecode(change: &Change) -> bool {
    match change.directory {
        true => path(&change.path).ends_with(BYTECODE_DIR),
        false => python::is_bytecode(&change.path),
    }
}

fn git_directory(path: &Path) -> Option<PathBuf> {
    let components = || path.iter();
    // Only a git directory can lie outside the workspace, whatever its name.
    let end = components().position(|name| name == ".git").or_else(|| {
        components()
            .position(|name| name != "..")
            .filter(|&depth| depth > 0)
    })?;
    Some(components().take(end + 1).collect())
}

#[cfg(test)]
pub mod tests {
    use belay_sdk::v1::PathNote;

    use super::*;

    /// Reads `+added`, `~modified` and `-removed`; a directory ends in a slash.
    pub fn changes(list: &str) -> Vec<Change> {
        let change = |word: &str| Change {
            path: word[1..].trim_end_matches('/').into(),
            kind: match &word[..1] {
                "+" => ChangeKind::Added,
                "~" => ChangeKind::Modified,
                _ => ChangeKind::Removed,
            }
            .into(),
            directory: word.ends_with('/'),
            derived: word.contains("target") || word.contains("node_modules"),
            unattributed: word.contains("saved"),
        };
        list.split_whitespace().map(change).collect()
    }

    fn sentence(list: &str) -> String {
        let skipped = vec![PathNote {
            path: "web/node_modules".into(),
            reason: String::new(),
        }];
        Digest::of(&Step {
            changes: changes(list),
            skipped,
            ..Step::default()
        })
        .sentence()
    }

    #[test]
    fn a_removed_directory_stands_for_its_content() {
        assert_eq!(
            sentence("~a -src/ -src/b -src/c/ -src/c/d"),
            "1 modified, 4 removed: a, src/"
        );
    }

    #[test]
    fn git_and_derived_directories_are_one_item_each() {
        assert_eq!(
            sentence(
                "~.git/index +.git/objects/a +.gitignore +target/ +target/x/y ~web/node_modules/p/q"
            ),
            "1 added: .gitignore; .git/, target/ (derived), web/node_modules/ (derived)"
        );
        assert_eq!(
            sentence("~../bare.git/HEAD +../bare.git/objects/a"),
            "../bare.git/"
        );
    }

    #[test]
    fn only_the_first_paths_are_named() {
        assert_eq!(
            sentence("+a +b +c +d +e +f"),
            "6 added: a, b, c, d and 2 more"
        );
        assert_eq!(sentence("~saved"), "no changes");
    }
}
