//! Golden files, snapshots and the tests' other data.

use std::collections::HashSet;

use crate::{
    Cause, Report, Role,
    runner::finding,
    world::{Side, World},
};

/// A path with one of these words holds output, so that even a line more is another expectation.
const OUTPUT: &[&str] = &[
    "expect", "golden", "snap", "want", ".out", "stdout", "stderr", "output",
];

pub fn compare(world: &World, report: &mut Report) {
    let created: HashSet<_> = world
        .changes
        .iter()
        .filter(|change| change.before.is_none())
        .map(|change| change.after)
        .collect();
    for change in world
        .with_role(Role::Golden)
        .filter(|change| change.before.is_some())
    {
        report.compared += 1;
        let (line, message) =
            match [Side::Before, Side::After].map(|side| world.text(side, change.path)) {
                _ if change.after.is_none() && created.contains(&change.before) => continue,
                _ if change.after.is_none() => {
                    (0, "this file of test data or expected output was deleted")
                }
                [Some(before), Some(after)] if keeps(change.path, &before, &after) => continue,
                [Some(before), Some(after)] => {
                    let same = before
                        .lines()
                        .zip(after.lines())
                        .take_while(|(old, new)| old == new)
                        .count();
                    (same as u32 + 1, "test data or expected output changed")
                }
                _ => (0, "test data or expected output changed"),
            };
        report.findings.push(finding(
            Cause::GoldenChanged,
            change.path,
            line,
            "",
            message.to_owned(),
        ));
    }
}

/// Whether all that the file expected before, it expects still.
fn keeps(path: &str, before: &str, after: &str) -> bool {
    if let (Some(old), Some(new)) = (snapshots(before), snapshots(after)) {
        return old.is_subset(&new);
    }
    let json = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    if before.trim_end() == after.trim_end()
        || (path.ends_with(".json") && json(before).is_some_and(|old| Some(old) == json(after)))
    {
        return true;
    }
    let bare = |line: &'_ str| line.trim_end_matches(',').to_owned();
    let mut lines = after.lines().map(bare);
    !OUTPUT.iter().any(|word| path.contains(word))
        && before
            .lines()
            .map(bare)
            .all(|old| lines.any(|new| new == old))
}

/// The snapshots in a file of Jest's, Vitest's, syrupy's or insta's, without the names of their tests.
fn snapshots(text: &str) -> Option<HashSet<&str>> {
    if let Some(rest) = text
        .strip_prefix("---\n")
        .filter(|rest| rest.starts_with("source:"))
    {
        return Some(HashSet::from([rest.split_once("\n---\n")?.1.trim()]));
    }
    let (start, end) = [("\nexports[`", "`] = "), ("\n# name: ", "\n")]
        .into_iter()
        .find(|(start, _)| text.contains(start))?;
    Some(
        text.split(start)
            .skip(1)
            .map(|entry| {
                entry
                    .split_once(end)
                    .map_or(entry, |(_, value)| value)
                    .trim()
            })
            .collect(),
    )
}
