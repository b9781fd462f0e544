//! Where a branch starts, and whether its work has arrived in another.

use bstr::ByteSlice;

use crate::{Error, Repository, Result, git::succeeded, scratch::Scratch, text};

const CONFLICTS_SHOWN: usize = 5;

/// Where work ends up, besides the branch that is checked out.
const TRUNKS: [&str; 5] = [
    "refs/heads/main",
    "refs/heads/master",
    "refs/remotes/*/HEAD",
    "refs/remotes/*/main",
    "refs/remotes/*/master",
];

pub struct Base {
    pub commit: String,
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Merged {
    pub into: String,
    /// False after a squash or a rebase: the changes are there, and the commits are not.
    pub has_commits: bool,
}

impl Repository {
    /// HEAD, with what it lacks of the commits in `after`.
    pub fn base(&self, after: &[String]) -> Result<Base> {
        let (head, mut notes) = (self.head()?, Vec::new());
        let (scratch, mut commit, mut known) = (self.scratch()?, head.clone(), vec![&*head]);
        for other in after {
            let short = text::line(other, 12);
            if !self.has(other)? {
                notes.push(format!("{short}, the work of a card that this one depends on, is no longer in the repository"));
                continue;
            }
            known.push(other);
            if scratch.git.descends(&commit, other)? || scratch.has_changes_of(&commit, other)? {
                continue;
            }
            notes.push(format!(
                "the branch builds on {short}, which is not merged yet"
            ));
            commit = match scratch.git.descends(other, &commit)? {
                true => other.clone(),
                false => {
                    let tree = scratch.merge(&commit, other)?.map_err(|files| Error::new(
                        format!("{short}, the work of a card that this one depends on, cannot be merged into its base: {files}"),
                        "merge the branches of those cards yourself, and move this one to backlog",
                    ))?;
                    let message = format!("Merge {short}, which this branch depends on");
                    scratch.commit(&tree, &[&commit, other], &message)?
                }
            };
        }
        if !known.contains(&&*commit) {
            scratch.hand_over(&commit, &known)?;
        }
        Ok(Base { commit, notes })
    }

    /// Looks in the branch that is checked out, in `onto`, and in the trunks, here and as last fetched.
    pub fn merged(&self, head: &str, onto: Option<&str>) -> Result<Option<Merged>> {
        if !self.has(head)? {
            return Ok(None);
        }
        let current = self.current_branch()?;
        let named = current.as_deref().into_iter().chain(onto);
        let named = Vec::from_iter(
            named
                .filter(|it| !text::is_cards_branch(it))
                .flat_map(|it| [format!("refs/heads/{it}"), format!("refs/remotes/*/{it}")]),
        );
        let mut args = vec!["for-each-ref", "--format=%(objectname) %(refname:strip=2)"];
        args.extend(named.iter().map(String::as_str).chain(TRUNKS));
        let (listed, scratch) = (self.git.text(&args)?, self.scratch()?);
        let targets = Vec::from_iter(listed.lines().filter_map(|it| it.split_once(' ')));
        for has_commits in [true, false] {
            for &(target, name) in &targets {
                let is_there = match has_commits {
                    true => scratch.git.descends(target, head)?,
                    false => scratch.has_changes_of(target, head)?,
                };
                if is_there {
                    let into = name.into();
                    return Ok(Some(Merged { into, has_commits }));
                }
            }
        }
        Ok(None)
    }
}

impl Scratch<'_> {
    /// The tree, or what stands in its way.
    fn merge(&self, ours: &str, theirs: &str) -> Result<Result<String, String>> {
        if self.git.ask(&["merge-base", ours, theirs])?.is_none() {
            return Ok(Err("they have no history in common".into()));
        }
        let args = [
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            ours,
            theirs,
        ];
        let ran = self.git.run(&args, b"")?;
        if ran.status.code() == Some(1) {
            let files = ran.stdout.lines().skip(1).take(CONFLICTS_SHOWN);
            let files = Vec::from_iter(files.map(|it| text::line(&it.to_str_lossy(), 200)));
            return Ok(Err(format!("they conflict in {}", files.join(", "))));
        }
        Ok(Ok(succeeded(&args, ran)?.trim().to_str_lossy().into()))
    }

    /// Whether merging `head` would change nothing, or `target` has its patch, whole or commit by commit.
    fn has_changes_of(&self, target: &str, head: &str) -> Result<bool> {
        if let Ok(tree) = self.merge(target, head)? {
            return Ok(tree == self.git.tree(target)?);
        }
        // The same lines may have changed again since the merge.
        let Some(fork) = self.git.ask(&["merge-base", target, head])? else {
            return Ok(false);
        };
        let is_picked = |tip: &str| -> Result<bool> {
            let range = format!("{target}...{tip}");
            let lacking = ["rev-list", "-1", "--cherry-pick", "--right-only", &range];
            Ok(self.git.text(&lacking)?.is_empty())
        };
        Ok(is_picked(head)?
            || is_picked(&self.commit(&self.git.tree(head)?, &[&fork], "Squash")?)?)
    }
}
