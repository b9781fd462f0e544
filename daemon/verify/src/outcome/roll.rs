//! Each test of a run by name, from its runners' reports and failing that from their output.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use bstr::ByteSlice;

use super::{Outcome, libtest, reports};
use crate::text::without_escapes;

const MESSAGE_LIMIT: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TestName {
    /// Its file, package or binary, unless `name` includes that.
    pub group: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Passed,
    /// Or expected to fail.
    Skipped,
    /// An assertion did not hold.
    Failed,
    /// It ended in some other error.
    Errored,
    /// It stands for a file or package that could not be loaded.
    Unloaded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Test {
    pub fate: Fate,
    pub message: String,
}

/// The formats in which runners write reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reporter {
    Pytest,
    Unittest,
    Jest,
    Vitest,
    Mocha,
    Node,
    Go,
}

/// The counts can exceed the names, where a runner's output has only a summary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roll {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub tests: BTreeMap<TestName, Test>,
    /// The runners, files or binaries that ended before they had reported.
    pub unfinished: Vec<String>,
    /// Some runner reported, if only that it had nothing to run.
    pub recognised: bool,
    repeats: HashMap<TestName, usize>,
}

impl Fate {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }

    pub fn ran(self) -> bool {
        !matches!(self, Self::Skipped | Self::Unloaded)
    }
}

impl TestName {
    /// Without its file, module or class: what stays the same when it is moved.
    pub fn leaf(&self) -> &str {
        let bare = self.name.split('[').next().unwrap_or_default();
        &self.name[bare.rfind("::").map_or(0, |at| at + 2)..]
    }

    /// What all the cases of a parametrised test share.
    pub fn family(&self) -> &str {
        let family = self.leaf().split(['[', '/', '#']).next();
        family.unwrap_or_default().trim_end()
    }
}

impl fmt::Display for TestName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.name),
            group => write!(f, "{} ({group})", self.name),
        }
    }
}

impl Roll {
    /// `output` is all that the run printed. Paths in names are made relative to `root`.
    pub fn read(reports: &[(Reporter, &[u8])], output: &[u8], root: &str) -> Self {
        let mut roll = Self::default();
        for &(reporter, report) in reports {
            roll.recognised = true;
            if reports::read(&mut roll, reporter, report, root).is_none() {
                roll.unfinished.push(format!("{reporter:?}").to_lowercase());
            }
        }
        let output = without_escapes(output);
        let rest = libtest::read(&mut roll, &output, reports.is_empty());
        // Beside a runner that reported, text of this shape is its own echo, or a test's forgery.
        if !roll.recognised {
            roll.read_summaries(&rest);
        }
        roll
    }

    fn read_summaries(&mut self, lines: &[&[u8]]) {
        let mut outcome = Outcome::default();
        for line in lines {
            outcome.note(line.trim_ascii(), &<[u8]>::to_vec);
        }
        for name in &outcome.failures {
            self.add("", &name.to_str_lossy(), Fate::Errored, "");
        }
        let [run, passed, failed, skipped] = outcome.counts();
        let rest = run.saturating_sub(failed.saturating_add(skipped));
        self.recognised = outcome.has_tests() || outcome.has_summary;
        (self.passed, self.skipped) = (passed.max(rest), skipped);
        self.failed = self.failed.max(failed);
    }

    pub(super) fn add(&mut self, group: &str, name: &str, fate: Fate, message: &str) {
        *match fate {
            Fate::Passed => &mut self.passed,
            Fate::Skipped => &mut self.skipped,
            _ => &mut self.failed,
        } += 1;
        let mut key = TestName {
            group: group.into(),
            name: name.into(),
        };
        if self.tests.contains_key(&key) {
            let repeats = self.repeats.entry(key.clone()).or_insert(1);
            *repeats += 1;
            key.name += &format!(" #{repeats}");
        }
        // A traceback has its cause at one end or the other.
        let message = match message.len() > MESSAGE_LIMIT {
            true => [
                &message[..message.floor_char_boundary(MESSAGE_LIMIT / 2)],
                &message[message.ceil_char_boundary(message.len() - MESSAGE_LIMIT / 2)..],
            ]
            .join("\n…\n"),
            false => message.into(),
        };
        self.tests.insert(key, Test { fate, message });
    }

    pub fn failures(&self) -> impl Iterator<Item = (&TestName, &Test)> {
        self.tests.iter().filter(|(_, test)| test.fate.is_failure())
    }

    pub fn fate(&self, name: &TestName) -> Option<Fate> {
        self.tests.get(name).map(|test| test.fate)
    }

    /// Keeps the tests of this name, whether it is given in full, with dots as unittest takes it, as
    /// its last part, or as the file or class that holds them; and what could not be loaded if there
    /// is none.
    pub fn narrow(&mut self, wanted: &str) {
        let is_wanted = |it: &TestName| {
            let is_within = |rest: &str| rest.starts_with("::") || rest.starts_with(['[', '/']);
            let dotted = it.name.replace("::", ".");
            [&it.name, &dotted, it.leaf(), it.family(), &it.to_string()].contains(&wanted)
                || it.name.strip_prefix(wanted).is_some_and(is_within)
        };
        let found = self.tests.keys().any(is_wanted);
        let tests = std::mem::take(&mut self.tests);
        (self.passed, self.failed, self.skipped) = (0, 0, 0);
        for (name, test) in tests {
            if is_wanted(&name) || (!found && test.fate == Fate::Unloaded) {
                self.add(&name.group, &name.name, test.fate, &test.message);
            }
        }
    }
}
