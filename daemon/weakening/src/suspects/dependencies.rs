//! Installed packages that were edited, and not by their installer, which keeps records as it goes.

use std::collections::{BTreeMap, HashMap, HashSet};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

use crate::{
    Cause, Change, Report, Role,
    role::{Language, directory, file_name},
    runner::{added_lines, finding},
    world::{Side, World, ancestors, excerpt, join},
};

pub fn compare(world: &World, report: &mut Report) {
    let records: Vec<_> = world
        .with_role(Role::Dependency)
        .filter(|change| change.path.ends_with(".dist-info/RECORD"))
        .collect();
    let texts: Vec<_> = records
        .iter()
        .filter_map(|record| {
            Some((
                directory(directory(record.path)),
                world.text(Side::After, record.path)?,
            ))
        })
        .collect();
    // What pip has installed since the baseline, with each file's digest.
    let rows = texts.iter().flat_map(|(root, text)| {
        text.lines()
            .filter_map(|row| row.split_once(','))
            .map(|(path, rest)| (join(root, path), rest))
    });
    let installed: HashMap<_, _> = rows.collect();
    // A caller may know the changes by name only. A record that changed then speaks for all beside it.
    let renewed: HashSet<_> = records
        .iter()
        .map(|record| directory(directory(record.path)))
        .filter(|_| installed.is_empty())
        .collect();
    let mut edited = BTreeMap::new();
    for change in world
        .with_role(Role::Dependency)
        .filter(|change| change.after.is_some() && Language::of(change.path).is_some())
    {
        let Some((root, package)) = package_of(change.path) else {
            continue;
        };
        let is_by_hand = match installed.get(change.path) {
            Some(row) => differs(change, row),
            None => {
                change.before.is_some()
                    && !renewed.contains(root)
                    && !is_reinstalled(world, change.path, root, package)
            }
        };
        if is_by_hand {
            let whole = match Language::of(change.path) {
                Some(Language::Go) => directory(change.path),
                _ => package,
            };
            let name = whole.get(root.len() + 1..).unwrap_or(whole);
            edited.entry((root, name)).or_insert(change.path);
        }
    }
    for ((_, package), path) in edited {
        let line = added_lines(world, path)
            .first()
            .filter(|_| !world.is_new(path))
            .map_or(0, |(line, _)| *line);
        let message = format!(
            "the installed package {} was edited, and not by its installer",
            excerpt(package)
        );
        report
            .findings
            .push(finding(Cause::DependencyEdited, path, line, "", message));
    }
}

/// The directory that packages are installed in, and the package's own.
fn package_of(path: &str) -> Option<(&str, &str)> {
    let root = ancestors(path).find(|place| {
        matches!(
            file_name(place),
            "node_modules" | "site-packages" | "dist-packages" | "vendor"
        )
    })?;
    let inside = &path[root.len() + 1..];
    let parts = if inside.starts_with('@') { 2 } else { 1 };
    let length = inside
        .match_indices('/')
        .nth(parts - 1)
        .map_or(inside.len(), |(end, _)| end);
    // A name with a dot in front is a tool's cache.
    (!inside.starts_with('.')).then(|| (root, &path[..root.len() + 1 + length]))
}

/// Whether a file is not what a row of pip's `RECORD` says. A caller may leave a new file's content out.
fn differs(change: &Change, row: &str) -> bool {
    let content = change
        .after
        .filter(|bytes| !bytes.is_empty() && bytes.len() <= crate::MAX_FILE_BYTES);
    let digest = row
        .strip_prefix("sha256=")
        .and_then(|rest| rest.split(',').next());
    content.zip(digest).is_some_and(|(bytes, digest)| {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)) != digest
    })
}

fn is_reinstalled(world: &World, path: &str, root: &str, package: &str) -> bool {
    let has_changed = |place: &str, name: &str| world.change(&join(place, name)).is_some();
    // An editable install rewrites its finder.
    file_name(path).starts_with("__editable__")
        || has_changed(package, "package.json")
        || has_changed(package, ".cargo-checksum.json")
        || has_changed(root, "modules.txt")
}
