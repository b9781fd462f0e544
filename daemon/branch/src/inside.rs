//! Commands for a sandbox, which alone may run git in a checkout that an agent has had.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

use crate::text;

/// The exit code when the checkout's `.git` is gone or damaged, and has to be made anew.
pub const BROKEN: i32 = 93;

pub struct Collecting<'a> {
    pub branch: &'a str,
    /// Where the branch is in the user's repository.
    pub tip: &'a str,
    /// For what is not committed yet.
    pub message: &'a str,
    /// Leave the agent's own commits out.
    pub flatten: bool,
    pub lent: &'a [PathBuf],
}

/// Commits the files as they are, and prints that commit's id on a line, and then a pack.
pub fn collect(it: &Collecting<'_>) -> Vec<OsString> {
    let (message, flatten) = (text::message(it.message), it.flatten.to_string());
    let script = include_str!("inside/collect.sh");
    let ignored = it.lent.iter().flat_map(|it| text::ignore_pattern(it));
    let mut argv = command(script, it.tip);
    argv.push(OsString::from_vec(ignored.collect()));
    argv.extend([it.branch, &message, &flatten].map(OsString::from));
    argv
}

/// Prints a line for what the checkout holds that `tip` does not, or else nothing.
pub fn unsaved(tip: &str) -> Vec<OsString> {
    command(include_str!("inside/unsaved.sh"), tip)
}

fn command(script: &str, tip: &str) -> Vec<OsString> {
    let script = format!(
        "broken={BROKEN}\n{}{script}",
        include_str!("inside/start.sh")
    );
    Vec::from(["/bin/sh", "-c", &script, "belay", tip].map(OsString::from))
}
