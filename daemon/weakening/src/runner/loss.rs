//! What the runs of the baseline checked, and the present ones do not.

use std::{cell::OnceCell, collections::BTreeSet};

use super::{
    cargo,
    files::{Files, Marked},
    pattern::{Pattern, fits},
    run::{Filter, MARK, Run, Runner, UNKNOWN},
};
use crate::{
    role::Language,
    world::{Side, excerpt},
};

/// More distinct runs than this in one task are not compared.
pub const MAX_RUNS: usize = 200;

pub enum Loss {
    /// No run reaches this file, which a pattern may be to blame for.
    Unreached {
        unit: String,
        pattern: Option<String>,
    },
    Filtered(Filter),
    Muted(String),
    /// A new pattern, whose matches cannot be told.
    Unclear(String),
}

impl Loss {
    /// What follows the name of the task in a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Unreached { unit, .. } if unit.is_empty() => {
                "no longer runs the tests".to_owned()
            }
            Self::Unreached { unit, .. } => {
                format!("no longer runs the tests of {}", excerpt(unit))
            }
            Self::Filtered(Filter::Without(word)) => format!("now leaves out {}", excerpt(word)),
            Self::Filtered(Filter::Only(words)) => format!(
                "now runs only what matches {}",
                excerpt(&words.join(" or "))
            ),
            Self::Filtered(Filter::Waived(setting)) => format!("no longer has `{setting}`"),
            Self::Muted(reason) => format!("no longer fails when a test does: {reason}"),
            Self::Unclear(_) => {
                "chooses its tests by a new pattern that Belay cannot evaluate".to_owned()
            }
        }
    }

    /// Text that is likely to be on the line at fault.
    pub fn clue(&self) -> &str {
        match self {
            Self::Unreached { pattern, .. } => pattern.as_deref().unwrap_or("test"),
            Self::Filtered(Filter::Without(word)) | Self::Unclear(word) => {
                word.trim_start_matches(MARK)
            }
            Self::Filtered(Filter::Waived(setting)) => setting,
            Self::Filtered(Filter::Only(words)) => words.first().map_or("", String::as_str),
            Self::Muted(reason) => reason.split('`').nth(1).unwrap_or("test"),
        }
    }
}

fn selected(files: &Files, run: &Run, side: Side) -> BTreeSet<String> {
    match run.runner.language() {
        Some(Language::Rust) => cargo::selected(files, run, side),
        _ => files.selected(run, side),
    }
}

/// `is_layout_same` says that equal runs select the same tests on both sides.
pub fn find(files: &Files, before: &[Run], after: &[Run], is_layout_same: bool) -> Option<Loss> {
    let reached: Vec<OnceCell<BTreeSet<String>>> = after.iter().map(|_| OnceCell::new()).collect();
    let mut unclear = None;
    for old in before
        .iter()
        .filter(|old| old.muted.is_none() && !(is_layout_same && after.contains(old)))
    {
        if old.runner == Runner::Unknown {
            match unknown(old, before, after) {
                Some(loss) => return Some(loss),
                None => continue,
            }
        }
        let kin = || {
            after
                .iter()
                .zip(&reached)
                .filter(|(new, _)| new.runner.language() == old.runner.language())
        };
        // What an unknown runner found by itself is a guess, and no ground to fail its successor.
        let is_guess = old.runner == Runner::Script && old.required.is_empty();
        let is_replaced =
            is_guess && kin().any(|(new, _)| new.runner != old.runner && !before.contains(new));
        let mut units = selected(files, old, Side::Before);
        // With no file to go by, the run as a whole is followed.
        if units.is_empty() || is_replaced {
            units = BTreeSet::from([String::new()]);
        }
        let mut verdicts: Vec<(&Run, Option<Filter>)> = Vec::new();
        for unit in &units {
            let unit = files.moved.get(unit.as_str()).copied().unwrap_or(unit);
            let reaches = |(new, cell): &(&Run, &OnceCell<BTreeSet<String>>)| {
                unit.is_empty()
                    || cell
                        .get_or_init(|| selected(files, new, Side::After))
                        .contains(unit)
            };
            let reaching: Vec<_> = kin().filter(reaches).map(|(new, _)| new).collect();
            let mut narrowings = Vec::new();
            for new in reaching.iter().filter(|new| new.muted.is_none()) {
                if !verdicts.iter().any(|(known, _)| std::ptr::eq(*known, *new)) {
                    verdicts.push((new, narrowing(files, old, new)));
                }
                let filter = verdicts
                    .iter()
                    .find(|(known, _)| std::ptr::eq(*known, *new))
                    .and_then(|(_, filter)| filter.clone());
                narrowings.push(filter.or_else(|| lost_name(files, old, new, unit)));
            }
            let is_covered = narrowings.contains(&None) || are_complementary(&narrowings);
            if is_covered
                || !(unit.is_empty()
                    || cargo::holds_tests(files, unit).unwrap_or_else(|| files.holds_tests(unit)))
            {
                continue;
            }
            return Some(
                match (
                    narrowings.into_iter().flatten().next(),
                    reaching.iter().find_map(|new| new.muted.clone()),
                ) {
                    (_, Some(reason)) => Loss::Muted(reason),
                    (Some(filter), _) => Loss::Filtered(filter),
                    _ if kin().next().is_none() => Loss::Unreached {
                        unit: String::new(),
                        pattern: None,
                    },
                    _ => {
                        let pattern = kin()
                            .flat_map(|(new, _)| patterns(new))
                            .find(|it| !patterns(old).any(|known| known == *it));
                        Loss::Unreached {
                            unit: unit.to_owned(),
                            pattern: pattern.map(|it| it.shown.clone()),
                        }
                    }
                },
            );
        }
        let is_new = |pattern: &&Pattern| {
            !before
                .iter()
                .flat_map(patterns)
                .any(|known| known == *pattern)
        };
        // A runner's own defaults, and a path that a shell computes, hide nothing.
        let is_suspect = |pattern: &&Pattern| {
            !pattern.shown.to_lowercase().contains("default")
                && (pattern.shown.contains(':') || !pattern.shown.contains(UNKNOWN))
        };
        let unknown = kin()
            .flat_map(|(new, _)| patterns(new))
            .filter(is_new)
            .filter(is_suspect)
            .find(|pattern| pattern.compile().is_none());
        unclear = unclear.or(unknown.map(|pattern| Loss::Unclear(pattern.shown.clone())));
    }
    unclear
}

fn patterns(run: &Run) -> impl Iterator<Item = &Pattern> {
    run.excluded.iter().chain(run.required.iter().flatten())
}

/// Of a command that is not understood, it can only be told that it is muted, or gone with nothing in its place.
fn unknown(old: &Run, before: &[Run], after: &[Run]) -> Option<Loss> {
    let is_live = |new: &Run| new.muted.is_none();
    if after
        .iter()
        .any(|new| new == old || (is_live(new) && !before.contains(new)))
    {
        return None;
    }
    match after.iter().find(|new| new.choices == old.choices) {
        Some(same) => same.muted.clone().map(Loss::Muted),
        None => (!after.iter().any(is_live)).then(|| Loss::Unreached {
            unit: String::new(),
            pattern: None,
        }),
    }
}

/// A way in which `new` may drop or pass a test that `old` failed.
fn narrowing(files: &Files, old: &Run, new: &Run) -> Option<Filter> {
    let is_harmless = |filter: &Filter| match filter {
        _ if old.filters.iter().any(|earlier| filter.admits(earlier)) => true,
        Filter::Without(word) => match files.marked(word) {
            Marked::New => true,
            // A name may be a pattern, or be made of parts, but a mark is spelled out.
            Marked::Nothing => word.starts_with(MARK) || word.starts_with("testing."),
            Marked::Old => false,
        },
        _ => false,
    };
    let waived = old
        .demands
        .iter()
        .find(|setting| old.runner == new.runner && !new.demands.contains(setting));
    new.filters
        .iter()
        .find(|filter| !is_harmless(filter))
        .cloned()
        .or(waived.map(|setting| Filter::Waived(setting)))
}

/// Whether one run takes what another leaves: `-m slow` beside `-m "not slow"`, or several shards.
fn are_complementary(filters: &[Option<Filter>]) -> bool {
    let only = || {
        filters.iter().flatten().filter_map(|filter| {
            if let Filter::Only(words) = filter {
                Some(words)
            } else {
                None
            }
        })
    };
    let is_taken = |filter: &Filter| matches!(filter, Filter::Without(word) if only().any(|words| words.contains(word)));
    let shards: BTreeSet<_> = only()
        .flatten()
        .filter(|word| word.starts_with("--") && word.contains('/'))
        .collect();
    let is_whole = shards
        .first()
        .is_some_and(|shard| shard.ends_with(&format!("/{}", shards.len())));
    is_whole || filters.iter().flatten().any(is_taken)
}

/// A function or a class in `path` that pytest no longer takes for a test.
fn lost_name(files: &Files, old: &Run, new: &Run, path: &str) -> Option<Filter> {
    let text = (old.names != new.names).then(|| files.world.text(Side::After, path))??;
    let is_test = |patterns: &[String], name: &str| {
        patterns
            .iter()
            .any(|pattern| name.starts_with(pattern.as_str()) || fits(pattern, name))
    };
    text.lines()
        .map(|line| line.trim().trim_start_matches("async "))
        .filter(|line| !line.contains("TestCase"))
        .find_map(|line| {
            let (index, rest) = ["def ", "class "]
                .iter()
                .enumerate()
                .find_map(|(index, word)| Some((index, line.strip_prefix(word)?)))?;
            let name = rest.split(['(', ':']).next()?;
            (is_test(&old.names[index], name) && !is_test(&new.names[index], name))
                .then(|| Filter::Only(new.names[index].clone()))
        })
}
