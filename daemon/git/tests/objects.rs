//! Reading objects, held against git itself.

mod common;

use std::path::PathBuf;

use belay_git::{ObjectFiles, Objects, Oid};
use common::Scratch;

struct Directory(PathBuf);

impl ObjectFiles for Directory {
    fn read_at(&self, path: &str, offset: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = std::fs::read(self.0.join(path)).ok()?;
        bytes.drain(..bytes.len().min(offset as usize));
        bytes.truncate(length);
        Some(bytes)
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let entries = self.0.join(directory).read_dir().unwrap();
        (entries.map(|it| it.unwrap().file_name().into_string().unwrap())).collect()
    }
}

#[test]
fn every_version_of_a_file_is_found_loose_and_through_both_kinds_of_delta() {
    for format in ["sha1", "sha256"] {
        let scratch = Scratch::new();
        scratch.sh(&format!(
            "git init --object-format={format} repo; cd repo; mkdir d; seq 20000 >d/a
             for n in 1 2 3 4; do sed -i \"${{n}}0d\" d/a; cp d/a ../$n; git add .; git commit -m $n; done"
        ));
        let commits = scratch.sh("git -C repo rev-list --reverse HEAD");
        let commits = Vec::from_iter(commits.lines().map(|it| Oid::parse(it.as_bytes()).unwrap()));
        for packing in [
            "status",
            "repack -adf",
            "-c repack.useDeltaBaseOffset=false repack -adf",
        ] {
            scratch.sh(&format!("git -C repo {packing}"));
            let objects = Objects::new(Directory(scratch.path("repo/.git/objects")));
            for (at, commit) in commits.iter().enumerate() {
                let (blob, content) = (
                    objects.at(commit, b"d/a").unwrap().unwrap(),
                    scratch.read(&(at + 1).to_string()),
                );
                assert!(objects.has(&blob) && blob.names(&content));
                assert!(objects.read(&blob) == Some(content), "{format}, {packing}");
                assert_eq!(objects.at(commit, b"d/b"), Some(None));
                assert_eq!(
                    objects.parents(commit).unwrap(),
                    commits[at.saturating_sub(1)..at]
                );
            }
        }
    }
}
