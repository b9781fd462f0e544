//! A throwaway repository that reads the user's objects, and keeps new ones to itself.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::{
    Error, Repository, Result,
    git::{Git, not_run, succeeded},
    import::PACK_LIMIT,
};

pub(crate) struct Scratch<'a> {
    pub git: Git,
    pub user: &'a Repository,
    _dir: TempDir,
}

impl Repository {
    pub(crate) fn scratch(&self) -> Result<Scratch<'_>> {
        let made = || {
            fs::create_dir_all(&self.temp)?;
            let dir = TempDir::with_prefix_in("git-", &self.temp)?;
            self.furnish(dir.path()).map(|()| dir)
        };
        let dir = made().map_err(Error::io("make a repository in", &self.temp))?;
        Ok(Scratch {
            git: (self.git.isolated(dir.path())).with([("GIT_DIR", dir.path())]),
            user: self,
            _dir: dir,
        })
    }

    fn furnish(&self, dir: &Path) -> io::Result<()> {
        for part in ["refs", "objects/info", "objects/pack"] {
            fs::create_dir_all(dir.join(part))?;
        }
        fs::write(dir.join("HEAD"), "ref: refs/heads/none\n")?;
        let config = format!(
            "[core]\nrepositoryFormatVersion = 1\nbare = true\n[extensions]\nobjectFormat = {}\n\
             [uploadPack]\nallowAnySHA1InWant = true\n",
            self.format
        );
        fs::write(dir.join("config"), config)?;
        // By a link, since not every path can be a line of a file.
        symlink(self.common_dir.join("objects"), dir.join("borrowed"))?;
        fs::write(dir.join("objects/info/alternates"), "../borrowed\n")?;
        match fs::copy(self.common_dir.join("shallow"), dir.join("shallow")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether `head` has other files than `base`.
    pub fn differ(&self, base: &str, head: &str) -> Result<bool> {
        Ok(self.git.tree(base)? != self.git.tree(head)?)
    }

    /// A summary and a patch, cut at a line's end to about `limit` bytes.
    pub fn diff(&self, base: &str, head: &str, limit: usize) -> Result<String> {
        self.require(base).and_then(|()| self.require(head))?;
        let scratch = self.scratch()?;
        let diff = |form| (scratch.git).feed(&["diff-tree", "-r", "-M", form, base, head], b"");
        let (mut text, mut is_cut) = match diff("--patch-with-stat") {
            Ok(whole) => (whole, false),
            Err(_) => (diff("--stat")?, true),
        };
        if text.len() > limit {
            text.truncate(text[..limit].rfind_byte(b'\n').map_or(0, |end| end + 1));
            is_cut = true;
        }
        if is_cut {
            text.extend(format!("[cut here; `git diff {base} {head}` shows the rest]\n").bytes());
        }
        Ok(text.to_str_lossy().into())
    }
}

impl Scratch<'_> {
    /// Gives the user's repository what `head` has and `known` lack, and nothing else of this one.
    pub fn hand_over(&self, head: &str, known: &[&str]) -> Result<()> {
        let revisions = (known.iter()).fold(format!("{head}\n"), |all, it| all + "^" + it + "\n");
        let args = ["pack-objects", "--revs", "--stdout", "-q"];
        let ran = (self.git).attempt(&args, revisions.as_bytes(), 2 * PACK_LIMIT);
        let pack = succeeded(&args, ran.map_err(|it| not_run(&args, &it))?)?;
        // As a fetch does: many small packs would slow the repository down.
        let args: &[&str] = match pack.get(8..12) {
            Some([0, 0, 0, ..100]) => &["unpack-objects", "-q"],
            _ => &["index-pack", "--stdin"],
        };
        self.user.git.feed(args, &pack).map(drop)
    }

    pub fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let identity = self.user.identity()?;
        let git = self.git.clone().with([
            ("GIT_AUTHOR_NAME", &identity.name),
            ("GIT_AUTHOR_EMAIL", &identity.email),
            ("GIT_COMMITTER_NAME", &identity.name),
            ("GIT_COMMITTER_EMAIL", &identity.email),
        ]);
        let mut args = vec!["commit-tree", "-m", message, tree];
        args.extend(parents.iter().flat_map(|it| ["-p", it]));
        git.text(&args)
    }
}
