//! The user's repository.

use std::{
    ffi::{OsStr, OsString},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use crate::{Error, Result, git::Git, text};

pub struct Repository {
    pub(crate) git: Git,
    pub(crate) common_dir: PathBuf,
    /// `sha1` or `sha256`.
    pub(crate) format: String,
    /// Where scratch repositories are made.
    pub(crate) temp: PathBuf,
}

pub(crate) struct Identity {
    pub name: String,
    pub email: String,
}

impl Repository {
    /// `workspace` is canonical, and `environment` is the caller's, as NAME=VALUE.
    pub fn open(workspace: &Path, environment: &[OsString], temp: &Path) -> Result<Self> {
        Self::at(Git::as_user(workspace, environment), temp)
    }

    pub(crate) fn at(mut git: Git, temp: &Path) -> Result<Self> {
        let question = [
            "rev-parse",
            "--show-object-format",
            "--is-inside-work-tree",
            "--show-cdup",
            "--path-format=absolute",
            "--git-common-dir",
        ];
        let (ran, dir) = (git.run(&question, b"")?, git.dir.display());
        let answer = ran.stdout.strip_suffix(b"\n").unwrap_or_default();
        match Vec::from_iter(answer.splitn_str(4, "\n"))[..] {
            _ if !ran.status.success() => Err(Error::new(
                format!(
                    "workers need a git repository, and git cannot use {dir}: {}",
                    text::complaint(&ran.stderr)
                ),
                "if it is none yet, run `git init` and make a first commit",
            )),
            [format, b"true", b"", common_dir] => {
                let common_dir = PathBuf::from(OsStr::from_bytes(common_dir));
                let objects = common_dir.join("objects").metadata();
                git.umask = objects.map_or(git.umask, |it| !it.mode() & 0o077);
                Ok(Self {
                    format: format.to_str_lossy().into(),
                    temp: temp.into(),
                    common_dir,
                    git,
                })
            }
            _ => Err(Error::new(
                format!("{dir} is not the top of a git work tree, and a branch holds a whole one"),
                "use the directory that `git rev-parse --show-toplevel` prints as the workspace",
            )),
        }
    }

    pub fn head(&self) -> Result<String> {
        self.commit("HEAD")?.ok_or_else(|| {
            Error::new(
                "the repository has no commit yet, so there is nothing for a branch to start from",
                "make a first commit",
            )
        })
    }

    /// The commit that a name stands for, if the repository has it.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        let peeled = format!("{name}^{{commit}}");
        (self.git).ask(&["rev-parse", "-q", "--verify", "--end-of-options", &peeled])
    }

    /// Ids come from a board, and go on command lines.
    pub(crate) fn require(&self, commit: &str) -> Result<()> {
        match self.has(commit)? {
            true => Ok(()),
            false => Err(Error::new(
                format!("the repository has no commit {}", text::line(commit, 64)),
                "if its branch was deleted, fetch it again, or have the card worked on anew",
            )),
        }
    }

    pub fn has(&self, commit: &str) -> Result<bool> {
        Ok(text::is_id(commit) && self.commit(commit)?.as_deref() == Some(commit))
    }

    /// A commit descends from itself.
    pub fn descends(&self, commit: &str, from: &str) -> Result<bool> {
        self.git.descends(commit, from)
    }

    /// `None` if HEAD is detached.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git.ask(&["symbolic-ref", "-q", "HEAD"])?;
        Ok(name.and_then(|it| Some(it.strip_prefix("refs/heads/")?.into())))
    }

    /// The PATH that git is run with. Nothing on it lies in the workspace.
    pub fn path(&self) -> &OsStr {
        self.git.variable("PATH").unwrap_or_default()
    }

    pub(crate) fn setting(&self, key: &str) -> Result<Option<String>> {
        let value = self.git.ask(&["config", "--get", "--", key])?;
        Ok(value.filter(|it| !it.is_empty()))
    }

    pub(crate) fn identity(&self) -> Result<Identity> {
        let part = |variable, key, otherwise: &str| -> Result<String> {
            let given = (self.git.variable(variable)).map(|it| it.to_string_lossy().into_owned());
            let value = given.filter(|it| !it.is_empty()).or(self.setting(key)?);
            Ok(value.unwrap_or_else(|| otherwise.into()))
        };
        Ok(Identity {
            name: part("GIT_AUTHOR_NAME", "user.name", "Belay")?,
            email: part("GIT_AUTHOR_EMAIL", "user.email", "belay@localhost")?,
        })
    }
}

impl Git {
    pub(crate) fn descends(&self, commit: &str, from: &str) -> Result<bool> {
        let answer = self.ask(&["merge-base", "--is-ancestor", "--", from, commit])?;
        Ok(answer.is_some())
    }

    pub(crate) fn tree(&self, commit: &str) -> Result<String> {
        self.text(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }
}
