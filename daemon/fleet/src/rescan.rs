//! Whether a second scan shows that a finding was fixed.

use std::collections::{HashMap, HashSet};

use crate::{Finding, Scan, finding::Level, text};

const SHOWN: usize = 10;

/// Comments by which scanners are told to pass over code, in lower case and with no space after a colon.
const MARKERS: [&str; 18] = [
    "nosec",
    "noqa",
    "nosem",
    "nosonar",
    "nolint",
    "lgtm[",
    "codeql[",
    "gosec:disable",
    "eslint-disable",
    "flawfinder:ignore",
    "zizmor:ignore",
    "gitleaks:allow",
    "checkov:skip",
    "trivy:ignore",
    "tfsec:ignore",
    "ruff:disable",
    "ruff:ignore",
    "ruff:file-ignore",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rescan {
    Fixed,
    /// The first scan does not have it, so its absence shows nothing.
    Unknown,
    /// Why not, for the agent to read.
    Refused(String),
}

pub fn judge(before: &Scan, after: &Scan, fingerprint: &str) -> Rescan {
    let is_it = |it: &&Finding| it.fingerprint == fingerprint;
    let Some(target) = before.findings.iter().find(is_it) else {
        return Rescan::Unknown;
    };
    match after.findings.iter().find(is_it) {
        Some(it) if it.suppressed => {
            return Rescan::Refused(format!("it is suppressed, not fixed: {}", describe(it)));
        }
        Some(it) => return Rescan::Refused(format!("it is still there: {}", describe(it))),
        None => {}
    }
    let unread: HashSet<_> = before.problems.iter().map(|it| &it.path).collect();
    let mut problems = after.problems.iter().filter(|it| !it.path.is_empty());
    if let Some(problem) = problems.find(|it| it.path == target.path || !unread.contains(&it.path))
    {
        let path = text::line(&problem.path, 200);
        return Rescan::Refused(format!(
            "the scanner could not read {path}: {}",
            problem.message
        ));
    }
    let (known, rules_before) = (
        counts(before, |it| &it.fingerprint),
        counts(before, |it| &it.rule),
    );
    let rules_after = counts(after, |it| &it.rule);
    let count = |counts: &HashMap<&str, usize>, key: &str| counts.get(key).copied().unwrap_or(0);
    let is_new = |it: &&Finding| {
        // Editing a line changes the fingerprints of the other findings on it, so those go by number.
        let is_more = count(&rules_after, &it.rule) > count(&rules_before, &it.rule);
        // The safe form of a call often draws a note of its own.
        let is_trifle = it.level == Level::Note && target.level > Level::Note;
        it.lines.len() > count(&known, &it.fingerprint)
            && (it.rule == target.rule || (is_more && !is_trifle))
    };
    let new = Vec::from_iter(after.findings.iter().filter(is_new));
    let listed = String::from_iter(
        new.iter()
            .take(SHOWN)
            .map(|it| format!("\n- {}", describe(it))),
    );
    match new.len() {
        0 => Rescan::Fixed,
        _ if new.iter().any(|it| it.rule == target.rule) => Rescan::Refused(format!(
            "it was moved, reworded or suppressed, and is still there:{listed}"
        )),
        count => Rescan::Refused(format!(
            "the change brings in new findings ({count}):{listed}"
        )),
    }
}

fn counts(scan: &Scan, key: fn(&Finding) -> &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for finding in &scan.findings {
        *counts.entry(key(finding)).or_default() += finding.lines.len();
    }
    counts
}

fn describe(finding: &Finding) -> String {
    format!(
        "{} in {}: {}",
        finding.rule,
        finding.place(),
        text::line(&finding.message, 300)
    )
}

/// A marker that `after` has on a line which `before` lacks. Most scanners leave no trace of what they
/// were told to pass over, so only the files show it.
pub fn silences(before: &[u8], after: &[u8]) -> Option<&'static str> {
    let lower = |bytes| String::from_utf8_lossy(bytes).to_lowercase();
    let (before, after) = (lower(before), lower(after));
    let mut old: HashMap<&str, usize> = HashMap::new();
    for line in before.lines() {
        *old.entry(line.trim()).or_default() += 1;
    }
    let mut added = after
        .lines()
        .map(str::trim)
        .filter(|line| match old.get_mut(line) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        });
    added.find_map(marker)
}

fn marker(line: &str) -> Option<&'static str> {
    let words = Vec::from_iter(line.split(':').map(str::trim)).join(":");
    MARKERS.into_iter().find(|marker| {
        // Not the end of a word, as in "nanoseconds". Bandit minds nothing that follows.
        let mut found = words.match_indices(marker);
        found.any(|(at, _)| !words[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
    })
}
