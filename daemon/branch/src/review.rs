//! A checkout in which one agent judges another's work.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use bstr::ByteSlice;

use crate::{Repository, Result};

impl Repository {
    /// Gives the fresh checkout in `dir` the commit `base`, as the branch `base`, and puts the
    /// changed files that `is_put_back` names back as that has them. Its HEAD stays.
    pub fn add_base(
        &self,
        dir: &Path,
        base: &str,
        is_put_back: &dyn Fn(&Path) -> bool,
    ) -> Result<()> {
        self.require(base)?;
        let (git, scratch) = (self.git.isolated(dir), self.scratch()?);
        let wanted = format!("{base}:refs/heads/base");
        let flags = ["fetch", "-q", "--no-write-fetch-head", "--depth=1"];
        let mut args = Vec::from(flags.map(OsStr::new));
        args.extend([scratch.git.dir.as_os_str(), wanted.as_ref()]);
        git.feed(&args, b"")?;

        // What was added goes first, since it may be a link where the base has a directory.
        for kinds in ["--diff-filter=A", "--diff-filter=a"] {
            let args = ["diff-tree", "-r", "-z", "--name-only", kinds, base, "HEAD"];
            let changed = git.feed(&args, b"")?;
            let files = (changed.split_str("\0"))
                .filter(|it| !it.is_empty() && is_put_back(Path::new(OsStr::from_bytes(it))));
            let files = bstr::join("\0", files);
            if !files.is_empty() {
                let args = [
                    "--literal-pathspecs",
                    "restore",
                    "--source=refs/heads/base",
                    "--pathspec-from-file=-",
                    "--pathspec-file-nul",
                ];
                git.feed(&args, &files)?;
            }
        }
        Ok(())
    }
}
