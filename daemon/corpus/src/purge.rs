//! Erasing a file from a case.

use std::collections::HashSet;

use belay_snapshot::path;

use crate::{Body, Case, Finding, Kind};

impl Body {
    /// The contents that were ever at or beneath a tree path. An empty file is no secret.
    pub fn versions(&self, tree_path: &[u8]) -> HashSet<usize> {
        let items = self.snapshots.iter().flatten();
        let beneath = items.filter(|it| path::beneath(&it.path, tree_path).is_some());
        let contents = beneath.filter_map(|it| match it.node.as_ref()?.kind {
            Kind::File(index) => Some(index),
            _ => None,
        });
        contents
            .filter(|&it| !self.contents[it].is_empty())
            .collect()
    }
}

impl Case {
    /// Erases these contents, and the command lines, streams and findings that quote them. Returns
    /// how many quotations there were.
    pub fn purge(&mut self, mut versions: HashSet<usize>, quotes: &dyn Fn(&[u8]) -> bool) -> usize {
        let is_file = |node: &mut crate::Node| match node.kind {
            Kind::File(index) => Some(index),
            _ => None,
        };
        let files: HashSet<usize> = self.body.nodes().filter_map(is_file).collect();
        let (count, contents) = (versions.len(), self.body.contents.iter().enumerate());
        let quoting = contents.filter(|(index, it)| !files.contains(index) && quotes(it));
        versions.extend(quoting.map(|(index, _)| index));
        self.body.erase(&versions);
        self.summarise();
        let texts = self
            .head
            .verdict
            .findings
            .iter_mut()
            .flat_map(Finding::texts);
        (texts.filter(|it| quotes(it.as_bytes()))).for_each(String::clear);
        versions.len() - count
    }
}
