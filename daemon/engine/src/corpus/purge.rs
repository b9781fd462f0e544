//! Erasing a path from the cases that have copies of it.

use std::path::Path;

use crate::{engine::Engine, error::Result, maintain::quotation_searcher};

impl Engine {
    /// Returns how many versions and quotations there were, in the cases of this workspace.
    pub fn purge_cases(&self, workspace: &Path, tree_path: &[u8]) -> Result<(usize, usize)> {
        let (corpus, mut counts) = (self.corpus(), (0, 0));
        for name in corpus.names()? {
            if !(corpus.head(&name)).is_ok_and(|head| Path::new(&head.workspace) == workspace) {
                continue;
            }
            let mut case = corpus.case(&name)?;
            let versions = case.body.versions(tree_path);
            if versions.is_empty() {
                continue;
            }
            let contents = versions.iter().map(|&it| case.body.contents[it].clone());
            let searcher = quotation_searcher(contents);
            let quotes = |text: &[u8]| searcher.as_ref().is_some_and(|it| it.is_match(text));
            counts = (
                counts.0 + versions.len(),
                counts.1 + case.purge(versions, &quotes),
            );
            corpus.put(&case, true)?;
        }
        Ok(counts)
    }
}
