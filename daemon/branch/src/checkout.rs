//! A commit's files, with a repository of their own that refers to nothing outside it.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use crate::{Error, Repository, Result, git::Git, scratch::Scratch, text};

pub(crate) const GITLINK: &[u8] = b"160000";
const SUBMODULE_DEPTH: usize = 4;

/// Signing would wait for a passphrase. Lines and filtered files stay as the commit has them.
const CONFIG: &str = "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n\
    [core]\n\tautocrlf = false\n\tfsmonitor = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";
const ATTRIBUTES: &str = "* -filter\n";

/// What running a suite leaves behind, in a project that ignores nothing.
const LITTER: &str = "__pycache__/\n.pytest_cache/\n.venv/\nnode_modules/\n";

#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub commit: &'a str,
    pub branch: &'a str,
    /// How many commits of history it gets, if the user's repository has their files.
    pub depth: u32,
    /// Directories that will be lent to it, and that its git is to ignore.
    pub lent: &'a [PathBuf],
}

impl Repository {
    /// Makes `dir`, which must not exist. Returns notes on what it lacks.
    pub fn check_out(&self, checkout: &Checkout<'_>, dir: &Path) -> Result<Vec<String>> {
        let git = self.copy_history(checkout, dir)?;
        git.text(&["read-tree", "-u", "--reset", "HEAD"])?;
        let (scratch, mut notes) = (self.scratch()?, Vec::new());
        let files = git.feed(&["ls-files", "-z"], b"")?;
        if let Some(file) = scratch.first_filtered(checkout.commit, &files)? {
            notes.push(format!("files that go through a git filter such as LFS, like {file}, are as the commit stores them, and cannot be changed"));
        }
        self.fill_submodules(&git, dir, 0, &mut notes)?;
        Ok(notes)
    }

    /// Like [`Self::check_out`], without the files: `dir` gets a `.git` whose index is the commit's.
    pub fn check_out_history(&self, checkout: &Checkout<'_>, dir: &Path) -> Result<()> {
        let git = self.copy_history(checkout, dir)?;
        git.text(&["read-tree", "HEAD"]).map(drop)
    }

    fn copy_history(&self, checkout: &Checkout<'_>, dir: &Path) -> Result<Git> {
        self.require(checkout.commit)?;
        fs::create_dir(dir).map_err(Error::io("create", dir))?;
        let (git, scratch) = (self.git.isolated(dir), self.scratch()?);
        let format = format!("--object-format={}", self.format);
        git.text(&["init", "-q", "--template=", &format, "-b", checkout.branch])?;
        self.configure(&dir.join(".git"), checkout.lent)?;

        // Build tools take a version from `git describe`. A fetch brings the tags of what it gets.
        let tags = [
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/tags",
        ];
        let packed = scratch.git.dir.join("packed-refs");
        fs::write(&packed, self.git.feed(&tags, b"")?).map_err(Error::io("write", &packed))?;
        let source = (git.clone()).with([("GIT_CONFIG_PARAMETERS", "'fetch.unpackLimit=1'")]);
        let fetch = |depth: u32| {
            let depth = format!("--depth={depth}");
            let wanted = format!("{}:refs/heads/{}", checkout.commit, checkout.branch);
            let flags = [
                "fetch",
                "-q",
                "--update-head-ok",
                "--no-write-fetch-head",
                &depth,
            ];
            let mut args = Vec::from(flags.map(OsStr::new));
            args.extend([scratch.git.dir.as_os_str(), wanted.as_ref()]);
            source.feed(&args, b"")
        };
        // A partial clone has the files of few commits.
        (fetch(checkout.depth).or_else(|_| fetch(1))).map_err(|error| Error {
            hint: "in a partial clone, check that commit out whole once, so that git fetches its files".into(),
            ..error
        })?;
        Ok(git)
    }

    fn configure(&self, git_dir: &Path, lent: &[PathBuf]) -> Result<()> {
        let identity = self.identity()?;
        let quoted = |value: &str| {
            text::line(value, 200)
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
        };
        let (name, email) = (quoted(&identity.name), quoted(&identity.email));
        let mut exclude = fs::read(self.common_dir.join("info/exclude")).unwrap_or_default();
        exclude.extend(format!("\n{LITTER}").bytes());
        exclude.extend(lent.iter().flat_map(|it| text::ignore_pattern(it)));
        let write = || {
            let made = fs::read_to_string(git_dir.join("config"))?;
            let config =
                format!("{made}{CONFIG}[user]\n\tname = \"{name}\"\n\temail = \"{email}\"\n");
            fs::write(git_dir.join("config"), config)?;
            // It is there to be mounted read-only.
            fs::create_dir_all(git_dir.join("hooks"))?;
            fs::create_dir_all(git_dir.join("info"))?;
            fs::write(git_dir.join("info/attributes"), ATTRIBUTES)?;
            fs::write(git_dir.join("info/exclude"), &exclude)
        };
        write().map_err(Error::io("write in", git_dir))
    }

    /// With plain files, from the submodules that the user has checked out. `git` has the index of `dir`.
    fn fill_submodules(
        &self,
        git: &Git,
        dir: &Path,
        depth: usize,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        for entry in git
            .feed(&["ls-files", "-z", "--stage"], b"")?
            .split_str("\0")
        {
            let Some((about, path)) = entry.split_once_str("\t") else {
                continue;
            };
            let [GITLINK, commit, ..] = Vec::from_iter(about.fields())[..] else {
                continue;
            };
            let (path, commit) = (Path::new(OsStr::from_bytes(path)), commit.to_str_lossy());
            let (mut users, into) = (self.git.clone(), dir.join(path));
            users.dir.push(path);
            let submodule = (depth < SUBMODULE_DEPTH && users.dir.join(".git").exists())
                .then(|| Self::at(users, &self.temp).ok());
            match submodule.flatten() {
                Some(submodule) if submodule.has(&commit)? => {
                    let scratch = submodule.scratch()?;
                    let git = scratch.git.clone().with([("GIT_WORK_TREE", &into)]);
                    git.text(&["read-tree", "-u", "--reset", &commit])?;
                    submodule.fill_submodules(&git, &into, depth + 1, notes)?;
                }
                _ => notes.push(format!(
                    "the submodule {} is empty, since the workspace lacks its commit; run `git submodule update --init --recursive`",
                    text::line(&path.to_string_lossy(), 200)
                )),
            }
        }
        Ok(())
    }
}

impl Scratch<'_> {
    /// Of `paths`, each ended by a zero byte, one that the attributes of `commit` give a filter.
    pub(crate) fn first_filtered(&self, commit: &str, paths: &[u8]) -> Result<Option<String>> {
        self.git.text(&["read-tree", commit])?;
        let args = ["check-attr", "--cached", "--stdin", "-z", "filter"];
        let answers = self.git.feed(&args, paths)?;
        let fields = Vec::from_iter(answers.split_str("\0"));
        let is_filtered = |it: &&[&[u8]]| !matches!(it[2], b"unspecified" | b"unset" | b"set");
        let found = fields.chunks_exact(3).find(is_filtered);
        Ok(found.map(|it| text::line(&it[0].to_str_lossy(), 200)))
    }
}
