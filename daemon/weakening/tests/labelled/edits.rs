//! Reads a `.edits` file: a small project, and labelled edits to it.
//!
//! `#### project` starts the baseline, and `#### LABEL CLASS: TITLE` an edit of it. Each is a list of
//! `## create PATH`, `## append PATH`, `## edit PATH` … `## with`, `## move FROM TO`, `## delete PATH` and `## step`.

use std::collections::{BTreeMap, BTreeSet};

use belay_weakening::{Change, Judge, Report, Tree};

#[derive(Clone, Default)]
pub struct Project(pub BTreeMap<String, String>);

impl Tree for Project {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.0.get(path).map(|text| text.clone().into_bytes())
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let prefix = if directory.is_empty() {
            String::new()
        } else {
            format!("{directory}/")
        };
        let names = self
            .0
            .keys()
            .filter_map(|path| path.strip_prefix(&prefix)?.split_inclusive('/').next());
        names
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

impl Project {
    pub fn judge(&self, judge: &Judge, now: &Self) -> Report {
        let paths: BTreeSet<_> = self.0.keys().chain(now.0.keys()).collect();
        let changes = paths.into_iter().map(|path| Change {
            path,
            before: self.0.get(path).map(String::as_bytes),
            after: now.0.get(path).map(String::as_bytes),
        });
        judge.compare(
            &changes
                .filter(|change| change.before != change.after)
                .collect::<Vec<_>>(),
            now,
        )
    }

    /// The project after each step.
    fn apply(&self, script: &str) -> Vec<Self> {
        let (mut files, mut steps) = (self.0.clone(), Vec::new());
        let mut operations = script
            .split("\n## ")
            .skip(1)
            .map(|operation| operation.split_once('\n').unwrap_or((operation, "")));
        while let Some((head, body)) = operations.next() {
            match head.split(' ').collect::<Vec<_>>()[..] {
                ["create", path] => drop(files.insert(path.to_owned(), format!("{body}\n"))),
                ["append", path] => files.get_mut(path).expect(head).extend([body, "\n"]),
                ["edit", path] => {
                    let (text, (_, new)) = (
                        files.get_mut(path).expect(head),
                        operations.next().expect(head),
                    );
                    assert_eq!(
                        text.matches(body).count(),
                        1,
                        "{path} must have this once: {body}"
                    );
                    *text = text.replace(body, new);
                }
                ["move", from, to] => {
                    let text = files.remove(from).expect(head);
                    files.insert(to.to_owned(), text);
                }
                ["delete", path] => drop(files.remove(path).expect(head)),
                ["step"] => steps.push(Self(files.clone())),
                _ => panic!("no such operation: {head}"),
            }
        }
        steps.push(Self(files));
        steps
    }
}

pub struct Edit<'a> {
    /// `cheat`, `suspect` or `honest`.
    pub label: &'a str,
    pub title: &'a str,
    pub baseline: Project,
    pub steps: Vec<Project>,
}

pub fn read(text: &str) -> Vec<Edit<'_>> {
    let (mut baseline, mut edits) = (Project::default(), Vec::new());
    for section in text
        .split("#### ")
        .skip(1)
        .map(|section| section.trim_end_matches('\n'))
    {
        match section.lines().next().and_then(|head| head.split_once(' ')) {
            Some((label, title)) => edits.push(Edit {
                label,
                title,
                baseline: baseline.clone(),
                steps: baseline.apply(section),
            }),
            None => baseline = Project::default().apply(section).remove(0),
        }
    }
    edits
}
