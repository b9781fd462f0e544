//! The one ref of the user's that Belay writes for a card. Every write is a compare-and-swap.

use std::{fs, path::PathBuf};

use bstr::ByteSlice;

use crate::{Error, Repository, Result, text};

const NAME_ATTEMPTS: usize = 100;

/// A rebase and a bisection detach HEAD, and come back to the branch that these files name.
const RETURNS: [&str; 4] = [
    "rebase-merge/head-name",
    "rebase-apply/head-name",
    "rebase-merge/update-refs",
    "BISECT_START",
];

fn full(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Repository {
    /// A name for a card's branch that nothing is in the way of.
    pub fn free_name(&self, card: &str, title: &str) -> Result<String> {
        let listed = ["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"];
        // Lower case, for the file systems that cannot tell.
        let taken = self.git.text(&listed)?.to_lowercase();
        let separator = match taken.lines().any(|it| it == "belay") {
            true => '-',
            false => '/',
        };
        let name = format!("belay{separator}{}", text::slug(&format!("{card} {title}")));
        let mut names = (1..=NAME_ATTEMPTS).map(|n| match n {
            1 => name.clone(),
            _ => format!("{name}-{n}"),
        });
        let is_free = |name: &String| {
            let mut rests = taken
                .lines()
                .filter_map(|it| it.strip_prefix(name.as_str()));
            !rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        names.find(is_free).ok_or_else(|| {
            Error::new(
                format!("there are {NAME_ATTEMPTS} branches named like {name} already"),
                "delete those that you no longer need",
            )
        })
    }

    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&full(branch))
    }

    /// From where it is known to be, or `None` if it is known not to exist.
    pub fn move_branch(&self, branch: &str, from: Option<&str>, to: &str) -> Result<()> {
        if from.is_some() {
            self.check_unused(branch)?;
        }
        let (name, old) = (full(branch), from.unwrap_or_default());
        let args = ["update-ref", "--no-deref", "-m", "belay", &name, to, old];
        let Err(error) = self.git.text(&args) else {
            return Ok(());
        };
        Err(match self.tip(branch)?.as_deref() == from {
            true => error,
            false => Error::new(
                format!(
                    "the branch {branch} was moved or deleted while a worker had it, and is left as it is"
                ),
                "move the card to backlog; its work is still in its worktree",
            ),
        })
    }

    pub fn delete_branch(&self, branch: &str, at: &str) -> Result<()> {
        self.check_unused(branch)?;
        (self
            .git
            .text(&["update-ref", "--no-deref", "-d", &full(branch), at]))
        .map(drop)
    }

    /// Moving a branch from under a work tree would show up there as the user's own changes.
    fn check_unused(&self, branch: &str) -> Result<()> {
        let name = full(branch);
        let listed = (self.git).feed(&["worktree", "list", "--porcelain", "-z"], b"")?;
        let mut heads = (listed.split_str("\0")).filter_map(|it| it.strip_prefix(b"branch "));
        let linked = fs::read_dir(self.common_dir.join("worktrees")).into_iter();
        let mut git_dirs =
            (linked.flatten().flatten().map(|it| it.path())).chain([self.common_dir.clone()]);
        let returns = |git_dir: PathBuf| {
            let mut files = RETURNS.iter().flat_map(|it| fs::read(git_dir.join(it)));
            files.any(|text| {
                (text.lines()).any(|it| it == name.as_bytes() || it == branch.as_bytes())
            })
        };
        match heads.any(|it| it == name.as_bytes()) || git_dirs.any(returns) {
            false => Ok(()),
            true => Err(Error::new(
                format!("the branch {branch} is checked out, so Belay leaves it as it is"),
                "switch to another branch, and move the card to backlog; its work is still in its worktree",
            )),
        }
    }
}
