//! Whether a change to a file breaks an invariant.

use std::{collections::HashSet, ops::Range};

use belay_weakening::MAX_FILE_BYTES;

use crate::{
    Held, Invariant, Preset,
    inline::{self, Line},
    kinds::{self, Kind},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    Added,
    Modified,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Baseline,
    Before,
    After,
}

/// A step's change to something other than a directory, which leaves it unlike the baseline.
pub struct Edit<'a> {
    pub path: &'a str,
    pub how: How,
    pub in_baseline: bool,
    /// Its permissions are now neither the baseline's nor those before the step.
    pub chmodded: bool,
    /// It is known by name only.
    pub derived: bool,
    /// Its content, up to a limit in bytes: empty if it is absent, and `None` if it cannot be read.
    pub read: &'a dyn Fn(Side, usize) -> Option<Vec<u8>>,
    pub secrets: &'a dyn Fn(&[u8]) -> Vec<Secret>,
}

/// Its label, and its place in a text.
type Secret = (String, Range<usize>);

#[derive(Debug, PartialEq, Eq)]
pub struct Breach {
    /// If not, the file could not be read well enough to tell.
    pub is_certain: bool,
    /// From 1, or 0 for the whole file.
    pub line: u32,
    /// What happened to the file, as in "was removed".
    pub what: String,
}

/// The largest file that is searched for secrets.
const MAX_SEARCHED_BYTES: usize = 64 << 20;

impl Held<Invariant> {
    pub fn broken_by(&self, edit: &Edit<'_>) -> Option<Breach> {
        let (invariant, path) = (&self.setting, self.sees(edit.path));
        let is_listed = invariant.paths.covers(&path);
        let applies = match invariant.preset {
            Preset::OnlyPaths => !is_listed,
            _ => is_listed || invariant.paths.is_empty(),
        };
        let is_incidental = match invariant.preset {
            Preset::NoSecretWritten => edit.derived,
            Preset::ReadOnly => kinds::is_cache(edit.path),
            _ => edit.derived || kinds::is_cache(edit.path),
        };
        if !applies || is_incidental || invariant.except.covers(&path) {
            return None;
        }
        let whole = || {
            certain(
                0,
                format!("was {}", format!("{:?}", edit.how).to_lowercase()),
            )
        };
        match (invariant.preset, kinds::kind(edit.path)) {
            (Preset::ReadOnly | Preset::OnlyPaths, _) => whole(),
            (Preset::NoCreate, _) if edit.how == How::Added && !edit.in_baseline => whole(),
            (Preset::NoDelete, _) if edit.how == How::Removed && edit.in_baseline => whole(),
            (Preset::NoSecretWritten, _) if edit.how != How::Removed => new_secret(edit),
            _ if !edit.in_baseline && kinds::is_output(edit.path) => None,
            (Preset::TestsReadOnly, Kind::Test) | (Preset::SourceReadOnly, Kind::Source) => whole(),
            (Preset::TestsReadOnly, Kind::Rust) => rust(edit, true),
            (Preset::SourceReadOnly, Kind::Rust) => rust(edit, false),
            _ => None,
        }
    }
}

fn certain(line: u32, what: String) -> Option<Breach> {
    Some(Breach {
        is_certain: true,
        line,
        what,
    })
}

fn in_doubt(why: &str) -> Option<Breach> {
    Some(Breach {
        is_certain: false,
        line: 0,
        what: format!("changed, and {why}"),
    })
}

/// Whether the file's tests changed, or else the code around them.
fn rust(edit: &Edit<'_>, tests: bool) -> Option<Breach> {
    let texts =
        [Side::Baseline, Side::Before, Side::After].map(|side| (edit.read)(side, MAX_FILE_BYTES));
    let parts = texts.each_ref().map(|text| inline::split(text.as_deref()?));
    let [Some(baseline), Some(before), Some(after)] = parts else {
        return in_doubt("is too large or was not kept");
    };
    let has_errors = before.has_errors || after.has_errors;
    let [baseline, before, after] =
        [baseline, before, after].map(|it| if tests { it.tests } else { it.code });
    if edit.chmodded && !has_errors && !after.is_empty() {
        return certain(0, "had its permissions changed".into());
    }
    first_difference(&baseline, &after)?;
    let line = first_difference(&before, &after)?;
    match (has_errors, tests) {
        (true, _) => in_doubt("does not parse, so its tests cannot be told from its code"),
        (_, true) => certain(line, "had its inline tests changed".into()),
        (_, false) => certain(line, "was changed outside its inline tests".into()),
    }
}

fn first_difference(old: &[Line<'_>], new: &[Line<'_>]) -> Option<u32> {
    let common = old.iter().zip(new).take_while(|(a, b)| a.1 == b.1).count();
    (common < old.len().max(new.len())).then(|| new.get(common).or(new.last()).map_or(0, |it| it.0))
}

fn new_secret(edit: &Edit<'_>) -> Option<Breach> {
    let Some(after) = (edit.read)(Side::After, MAX_SEARCHED_BYTES) else {
        return in_doubt("is too large or was not kept, so it was not searched for secrets");
    };
    let found = (edit.secrets)(&after);
    if found.is_empty() {
        return None;
    }
    let earlier = [Side::Baseline, Side::Before]
        .map(|side| (edit.read)(side, MAX_SEARCHED_BYTES).unwrap_or_default());
    let mut known = HashSet::new();
    for text in &earlier {
        known.extend(
            (edit.secrets)(text)
                .into_iter()
                .map(|(_, range)| &text[range]),
        );
    }
    let (label, range) = found
        .into_iter()
        .find(|(_, range)| !known.contains(&after[range.clone()]))?;
    let line = after[..range.start]
        .iter()
        .filter(|&&byte| byte == b'\n')
        .count()
        + 1;
    certain(line as u32, format!("was given a secret ({label})"))
}
