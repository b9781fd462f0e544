//! Checking the commits that come out of a sandbox, before the user's repository gets any of them.

use std::ops::Range;

use belay_program::Failure;
use bstr::ByteSlice;

use crate::{
    Repository, Result,
    checkout::GITLINK,
    git::{OUTPUT_LIMIT, not_run, succeeded},
    scratch::Scratch,
    text,
};

pub const PACK_LIMIT: usize = 128 << 20;
const COMMIT_LIMIT: usize = 1000;
const CHANGE_LIMIT: usize = 100_000;
/// GitHub takes no larger file.
const FILE_LIMIT: u64 = 100 << 20;
const TOTAL_LIMIT: u64 = 256 << 20;
/// Secrets that are looked up among the user's own files. Any further one is taken for new.
const LOOKUP_LIMIT: usize = 32;
const ABSENT: &[u8] = b"000000";

type Secret = (String, Range<usize>);

pub struct Terms<'a> {
    /// Where the branch is. The commits have to descend from it.
    pub tip: &'a str,
    /// Whether no agent may change this path.
    pub is_protected: &'a dyn Fn(&[u8]) -> bool,
    /// The label and place of each secret in a text.
    pub secrets: &'a dyn Fn(&[u8]) -> Vec<Secret>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Imported {
    /// The repository has this commit now. No ref has moved.
    Commit(String),
    /// Why not, in words for the agent.
    Refused(String),
}

enum Stop {
    Refused(String),
    Failed(crate::Error),
}

impl From<crate::Error> for Stop {
    fn from(error: crate::Error) -> Self {
        Self::Failed(error)
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Refused(reason.into()))
}

impl Repository {
    /// `output` is what [`inside::collect`](crate::inside::collect) printed, and is trusted in nothing.
    pub fn import(&self, output: &[u8], terms: &Terms<'_>) -> Result<Imported> {
        self.require(terms.tip)?;
        match self.scratch()?.import(output, terms) {
            Ok(commit) => Ok(Imported::Commit(commit)),
            Err(Stop::Refused(reason)) => Ok(Imported::Refused(reason)),
            Err(Stop::Failed(error)) => Err(error),
        }
    }
}

impl Scratch<'_> {
    fn import(&self, output: &[u8], terms: &Terms<'_>) -> Result<String, Stop> {
        if output.len() > PACK_LIMIT {
            return refuse(too_large(PACK_LIMIT as u64));
        }
        let (head, pack) = output.split_once_str("\n").unwrap_or_default();
        let (head, tip) = (head.to_str().unwrap_or_default(), terms.tip);
        if !text::is_id(head) || head.len() != tip.len() {
            return refuse("git named no commit");
        } else if head == tip {
            return Ok(head.into());
        }
        // A few bytes of a pack can stand for an object of any size.
        let bounded = (self.git.clone()).with([("GIT_ALLOC_LIMIT", TOTAL_LIMIT.to_string())]);
        let indexed = bounded.run(&["index-pack", "--stdin", "--strict"], pack)?;
        if !indexed.status.success() {
            let complaint = text::complaint(&indexed.stderr);
            return refuse(format!("git does not accept the commits: {complaint}"));
        }
        let kind = self.git.run(&["cat-file", "-t", head], b"")?.stdout;
        if kind != b"commit\n" || !self.git.descends(head, tip)? {
            return refuse(format!("the commits do not descend from {tip}"));
        }
        let (most, range) = (format!("-{}", COMMIT_LIMIT + 1), format!("{tip}..{head}"));
        let commits = self.git.feed(&["rev-list", &most, &range], b"")?;
        if commits.lines().count() > COMMIT_LIMIT {
            return refuse(format!("there are more than {COMMIT_LIMIT} new commits"));
        }
        self.check_files(&commits, head, terms)?;
        self.check_text(&commits, terms)?;
        self.hand_over(head, &[tip])?;
        Ok(head.into())
    }

    /// Of every commit, since a rebase or a bisection checks each one out.
    fn changes(&self, form: &[&str], commits: &[u8], limit: usize) -> Result<Vec<u8>, Stop> {
        let args = [&["diff-tree", "--stdin", "-r", "-m", "--root"], form].concat();
        match self.git.attempt(&args, commits, limit) {
            Ok(ran) => Ok(succeeded(&args, ran)?),
            Err(Failure::Verbose(_) | Failure::TimedOut(_)) => refuse(too_large(limit as u64)),
            Err(failure) => Err(not_run(&args, &failure).into()),
        }
    }

    fn check_files(&self, commits: &[u8], head: &str, terms: &Terms<'_>) -> Result<(), Stop> {
        let raw = self.changes(&["--raw", "-z", "--no-commit-id"], commits, OUTPUT_LIMIT)?;
        let fields = Vec::from_iter(raw.split_str("\0"));
        if fields.len() / 2 > CHANGE_LIMIT {
            return refuse(format!("more than {CHANGE_LIMIT} files have changed"));
        }
        let shown = |path: &[u8]| text::line(&path.to_str_lossy(), 200);
        let (mut written, mut blobs) = (Vec::new(), Vec::new());
        for change in fields.chunks_exact(2) {
            let (about, path) = (Vec::from_iter(change[0].fields()), change[1]);
            match about[..] {
                _ if (terms.is_protected)(path) => {
                    return refuse(format!(
                        "{} is protected, since it would run or be obeyed outside the sandbox; put it back as it was",
                        shown(path)
                    ));
                }
                [_, ABSENT, ..] => {}
                [_, mode, _, blob, _] if mode != GITLINK => {
                    written.push(path);
                    blobs.extend([blob, b"\n"].concat());
                }
                _ => {
                    return refuse(format!(
                        "{} is a repository of its own, whose commits a branch cannot carry; remove it, or put it back as it was",
                        shown(path)
                    ));
                }
            }
        }
        let sizes = (self.git).feed(&["cat-file", "--batch-check=%(objectsize)"], &blobs)?;
        let mut total = 0;
        for (path, size) in written.iter().zip(sizes.lines()) {
            let size = size.to_str_lossy().parse().unwrap_or(u64::MAX);
            if size > FILE_LIMIT {
                let (path, limit) = (shown(path), FILE_LIMIT >> 20);
                return refuse(format!(
                    "{path} is larger than {limit} MiB; remove it, or ignore it"
                ));
            }
            total += size;
        }
        if total > TOTAL_LIMIT {
            return refuse(too_large(TOTAL_LIMIT));
        }
        // It would be stored as it is: whole instead of in LFS, or in the clear instead of encrypted.
        let paths = Vec::from_iter(written.iter().flat_map(|it| it.iter().copied().chain([0])));
        for commit in [terms.tip, head] {
            if let Some(path) = self.first_filtered(commit, &paths)? {
                return refuse(format!(
                    "{path} goes through a git filter such as LFS, which cannot run here; put it back as it was"
                ));
            }
        }
        Ok(())
    }

    /// A branch is made to be published. What the project holds already is no news to anybody.
    fn check_text(&self, commits: &[u8], terms: &Terms<'_>) -> Result<(), Stop> {
        let form = [
            "-U0",
            "--always",
            "--text",
            "--irreversible-delete",
            "--format=%w(0,1,1)%an <%ae>%n%cn <%ce>%n%B",
            "--output-indicator-new= ",
        ];
        let patch = self.changes(&form, commits, 2 * TOTAL_LIMIT as usize)?;
        let lines = patch.lines_with_terminator();
        let mut added = bstr::concat(lines.filter_map(|it| it.strip_prefix(b" ")));
        let new_names = ["--name-only", "--no-commit-id", "--diff-filter=A"];
        added.extend(self.changes(&new_names, commits, OUTPUT_LIMIT)?);
        let mut known = Vec::new();
        for (label, range) in (terms.secrets)(&added) {
            let secret = &added[range];
            if known.contains(&secret) {
                continue;
            }
            // Git searches by the line, and the first of a private key's is everybody's.
            let longest = secret.lines().max_by_key(|it| it.len()).unwrap_or(secret);
            let search = ["grep", "-q", "-F", "-f", "-", terms.tip];
            if known.len() == LOOKUP_LIMIT || !self.git.run(&search, longest)?.status.success() {
                return refuse(format!("the changes hold a secret ({label}); take it out"));
            }
            known.push(secret);
        }
        Ok(())
    }
}

fn too_large(limit: u64) -> String {
    let limit = limit >> 20;
    format!("the changes come to more than {limit} MiB; remove or ignore what was generated")
}
