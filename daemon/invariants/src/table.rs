//! `[[invariant]]`, `[weakening]`, and the flags that stand for them.

use serde::{Deserialize, Serialize};

use crate::{Error, Globs};

const MAX_NAME: usize = 64;
const MAX_MESSAGE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    TestsReadOnly,
    SourceReadOnly,
    ReadOnly,
    NoCreate,
    NoDelete,
    OnlyPaths,
    NoNetwork,
    NoSecretWritten,
    NoDenial,
}

impl Preset {
    const NAMES: [(Self, &str); 9] = [
        (Self::TestsReadOnly, "tests-read-only"),
        (Self::SourceReadOnly, "source-read-only"),
        (Self::ReadOnly, "read-only"),
        (Self::NoCreate, "no-create"),
        (Self::NoDelete, "no-delete"),
        (Self::OnlyPaths, "only-paths"),
        (Self::NoNetwork, "no-network"),
        (Self::NoSecretWritten, "no-secret-written"),
        (Self::NoDenial, "no-denial"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub(crate) fn names() -> String {
        Self::NAMES.map(|(_, name)| name).join(", ")
    }

    pub fn is_about_files(self) -> bool {
        !matches!(self, Self::NoNetwork | Self::NoDenial)
    }
}

/// What follows a violation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Report,
    /// The step is undone.
    Enforce,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Invariant {
    pub preset: Preset,
    /// Where it holds; for `only-paths`, what may change. Empty for everywhere.
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub paths: Globs,
    #[serde(default, skip_serializing_if = "Globs::is_empty")]
    pub except: Globs,
    #[serde(default)]
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Told to whoever breaks it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl Invariant {
    pub fn name(&self) -> &str {
        match self.name.trim() {
            "" => self.preset.name(),
            name => name,
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let preset = self.preset;
        if matches!(preset, Preset::OnlyPaths | Preset::ReadOnly) && self.paths.is_empty() {
            return Err(Error::NeedsPaths(preset.name()));
        }
        if !(preset.is_about_files() || (self.paths.is_empty() && self.except.is_empty())) {
            return Err(Error::TakesNoPaths(preset.name()));
        }
        for (what, text, limit) in [
            ("an invariant's name", &self.name, MAX_NAME),
            ("an invariant's message", &self.message, MAX_MESSAGE),
        ] {
            if text.chars().count() > limit {
                let limit = format!("{limit} characters");
                return Err(Error::TooMuch { what, limit });
            }
        }
        Ok(())
    }
}

/// The stricter is the greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Switch {
    Off,
    #[default]
    Report,
    Enforce,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct WeakeningTable {
    pub mode: Option<Switch>,
    pub exempt: Globs,
}

impl WeakeningTable {
    /// What only tightens, and what needs trust.
    pub fn split(self) -> (Self, Self) {
        let tightening = Self {
            mode: self.mode.filter(|&mode| mode != Switch::Off),
            exempt: Globs::default(),
        };
        let mode = self.mode.filter(|&mode| mode == Switch::Off);
        (tightening, Self { mode, ..self })
    }
}

/// `--invariant` and `--enforce`.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub invariants: Vec<Invariant>,
    /// Enforces every invariant of every layer, and the judging of weakened tests.
    pub enforce: bool,
}

impl Flags {
    /// Each text is `PRESET` or `PRESET=GLOB,GLOB`.
    pub fn parse(texts: &[String], enforce: bool) -> Result<Self, Error> {
        let invariants = texts.iter().map(|text| invariant(text));
        Ok(Self {
            invariants: invariants.collect::<Result<_, _>>()?,
            enforce,
        })
    }
}

fn invariant(text: &str) -> Result<Invariant, Error> {
    let (name, paths) = match text.split_once('=') {
        Some((name, paths)) => (name, patterns(paths)),
        None => (text, Vec::new()),
    };
    let wanted = name.trim().to_ascii_lowercase().replace('_', "-");
    let (preset, _) = (Preset::NAMES.into_iter().find(|(_, it)| *it == wanted))
        .ok_or_else(|| Error::UnknownPreset(name.into()))?;
    let invariant = Invariant {
        preset,
        paths: paths.try_into()?,
        except: Globs::default(),
        mode: Mode::Report,
        name: String::new(),
        message: String::new(),
    };
    invariant.check().map(|()| invariant)
}

/// A comma inside braces belongs to its pattern.
fn patterns(list: &str) -> Vec<String> {
    let mut depth = 0usize;
    let separates = |c| {
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        c == ',' && depth == 0
    };
    list.split(separates).map(String::from).collect()
}
