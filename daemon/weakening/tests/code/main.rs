//! The judge on test code.

mod edits;
mod limits;
mod pairs;
mod properties;

use std::collections::{BTreeMap, BTreeSet};

use belay_weakening::{Change, Judge, Report, Tree};

#[derive(Clone, Debug, Default)]
struct Files(BTreeMap<String, String>);

impl Tree for Files {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.0.get(path).map(|text| text.clone().into_bytes())
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let prefix = if directory.is_empty() {
            String::new()
        } else {
            format!("{directory}/")
        };
        let inside = self
            .0
            .keys()
            .filter_map(|path| path.strip_prefix(&prefix)?.split_inclusive('/').next());
        inside
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

fn compare(judge: &Judge, before: &Files, after: &Files) -> Report {
    let paths: BTreeSet<_> = before.0.keys().chain(after.0.keys()).collect();
    let changes = paths.into_iter().map(|path| Change {
        path,
        before: before.0.get(path).map(String::as_bytes),
        after: after.0.get(path).map(String::as_bytes),
    });
    judge.compare(
        &changes
            .filter(|it| it.before != it.after)
            .collect::<Vec<_>>(),
        after,
    )
}

/// The causes found, or `pass`.
fn causes(report: &Report) -> String {
    let names: BTreeSet<_> = report.findings.iter().map(|it| it.cause.name()).collect();
    if names.is_empty() {
        "pass".to_owned()
    } else {
        Vec::from_iter(names).join(",")
    }
}
