//! The output of Rust's test binaries, which have no report format on stable.
//!
//! A binary announces how many tests it has. It has finished only if its summary adds up to that,
//! and it has named that many.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::{COUNT, Fate, Roll};
use crate::mask::pattern;

static BINARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ +(?:Running .*/([^/]+)-[0-9a-f]{16}\)?|(Doc-tests \S+))$"));
static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running (\d+) tests?$"));
/// A child process can write on the same line, before the name and after it.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"test (\S.*?)(?: \(line \d+\))?(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ignored)?",
    )
});
static DETAILS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^---- (.+?)(?: \(line \d+\))? stdout ----$"));
static LISTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^    (\S.*?)(?: \(line \d+\))?$"));

#[derive(Default)]
struct Binary {
    announced: u64,
    /// Binaries that its tests have started, and that have not ended.
    nested: usize,
    named: Vec<(String, Fate)>,
    /// The names under the last `failures:` heading.
    failures: Option<BTreeMap<String, usize>>,
    messages: HashMap<String, String>,
    quoting: Option<String>,
}

/// Returns the lines that belong to no binary. Unless `alone`, a binary needs cargo's heading.
pub(super) fn read<'a>(roll: &mut Roll, output: &'a [u8], alone: bool) -> Vec<&'a [u8]> {
    let (mut group, mut open, mut rest) = (String::new(), None::<Binary>, Vec::new());
    let name = |group: &str| match group {
        "" => "a test binary".to_owned(),
        group => format!("the test binary {group}"),
    };
    for line in output.lines() {
        let announced = || ANNOUNCEMENT.captures(line)?[1].to_str().ok()?.parse().ok();
        if let Some(heading) = super::first_group(&BINARY, line) {
            roll.unfinished.extend(open.take().map(|_| name(&group)));
            group = heading.to_str_lossy().into();
            roll.recognised = true;
        } else if let Some(binary) = &mut open {
            if announced().is_some() {
                binary.nested += 1;
            } else if !line.starts_with(b"test result: ") {
                binary.note(line);
            } else if binary.nested > 0 {
                binary.nested -= 1;
            } else if open
                .take()
                .and_then(|it| it.end(roll, &group, line))
                .is_none()
            {
                roll.unfinished.push(name(&group));
            }
        } else if let Some(announced) = announced().filter(|_| alone || !group.is_empty()) {
            roll.recognised = true;
            open = Some(Binary {
                announced,
                ..Binary::default()
            });
        } else {
            rest.push(line);
        }
    }
    roll.unfinished.extend(open.map(|_| name(&group)));
    rest
}

impl Binary {
    fn note(&mut self, line: &[u8]) {
        let text = |bytes: &[u8]| bytes.to_str_lossy().into_owned();
        if line == b"failures:" {
            (self.failures, self.quoting) = (Some(BTreeMap::new()), None);
        } else if let Some(name) = super::first_group(&DETAILS, line) {
            self.quoting = Some(text(name));
        } else if let Some(name) = &self.quoting {
            let message = self.messages.entry(name.clone()).or_default();
            message.extend([&text(line), "\n"]);
        } else if let Some(failures) = &mut self.failures {
            if let Some(name) = super::first_group(&LISTED, line) {
                *failures.entry(text(name)).or_default() += 1;
            }
        } else if let Some(found) = TEST.captures(line).filter(|_| self.nested == 0) {
            let fate = found.get(2).map_or(Fate::Passed, |_| Fate::Skipped);
            self.named.push((text(&found[1]), fate));
        }
    }

    fn end(self, roll: &mut Roll, group: &str, summary: &[u8]) -> Option<()> {
        let mut counts = COUNT.captures_iter(summary);
        let mut next = || counts.next()?[1].to_str().ok()?.parse::<u32>().ok();
        let [passed, failed, ignored, measured] =
            [next()?, next()?, next()?, next()?].map(u64::from);
        let before = (roll.passed, roll.failed, roll.skipped);
        let mut failures = self.failures.unwrap_or_default();
        let message = |name: &str| self.messages.get(name).map_or("", |it| it.trim());
        for (name, fate) in &self.named {
            match failures.get_mut(name).filter(|left| **left > 0) {
                Some(left) => *left -= 1,
                None => {
                    roll.add(group, name, *fate, "");
                    continue;
                }
            }
            roll.add(group, name, Fate::Failed, message(name));
        }
        for (name, _) in failures.iter().filter(|(_, left)| **left > 0) {
            roll.add(group, name, Fate::Failed, message(name));
        }
        (roll.passed, roll.failed, roll.skipped) =
            (before.0 + passed, before.1 + failed, before.2 + ignored);
        // `cargo test -q` prints neither headings nor names.
        let is_named = group.is_empty() || self.named.len() as u64 >= self.announced;
        (is_named && passed + failed + ignored + measured == self.announced).then_some(())
    }
}
