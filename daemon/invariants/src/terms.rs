//! What all the layers of settings come to.

use std::{borrow::Cow, path::Path};

use belay_settings::{Layer, Origin};
use serde::{Deserialize, Serialize};

use crate::{Error, Flags, Globs, Invariant, Mode, Preset, Switch, WeakeningTable};

const MAX_INVARIANTS: usize = 256;

/// One layer's tables.
pub struct Source<'a> {
    pub origin: Origin,
    pub invariants: &'a [Invariant],
    pub weakening: &'a WeakeningTable,
}

/// What steps are judged by. A step's record holds it as JSON, unless it is the default.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Terms {
    pub invariants: Vec<Held<Invariant>>,
    pub weakening: Weakening,
}

/// A setting, and where it was made.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Held<T> {
    pub setting: T,
    pub origin: Origin,
    /// The way down to the workspace from a `.belay.toml` above it, whose patterns start where it lies.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub below: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Weakening {
    pub mode: Switch,
    /// Of the mode, unless it is the default.
    pub origin: Option<Origin>,
    pub exempt: Vec<Held<Globs>>,
}

/// Where a layer's patterns start.
fn top<'a>(origin: &'a Origin, workspace: &'a Path) -> &'a Path {
    let file = (origin.file.as_deref()).filter(|_| origin.layer == Layer::Repository);
    file.and_then(Path::parent).unwrap_or(workspace)
}

impl<T> Held<T> {
    fn new(setting: T, origin: &Origin, workspace: &Path) -> Self {
        let below = workspace.strip_prefix(top(origin, workspace)).ok();
        Self {
            setting,
            origin: origin.clone(),
            below: below.map_or_else(String::new, |it| it.to_string_lossy().into()),
        }
    }

    /// A path in the workspace, as this setting's patterns see it.
    pub(crate) fn sees<'a>(&self, path: &'a str) -> Cow<'a, str> {
        match &*self.below {
            "" => path.into(),
            below => format!("{below}/{path}").into(),
        }
    }
}

impl Terms {
    /// `sources` are in the order host, user, repositories. Invariants only add up. The host's mode
    /// for weakened tests is a floor, and shuts out the others' exemptions.
    pub fn new(
        sources: &[Source<'_>],
        flags: &Flags,
        workspace: &Path,
    ) -> Result<Self, (Origin, Error)> {
        let enforced = WeakeningTable {
            mode: flags.enforce.then_some(Switch::Enforce),
            ..WeakeningTable::default()
        };
        let last = Source {
            origin: Layer::Flag.into(),
            invariants: &flags.invariants,
            weakening: &enforced,
        };
        let (mut terms, mut has_floor) = (Self::default(), false);
        for Source {
            origin,
            invariants,
            weakening: table,
        } in sources.iter().chain([&last])
        {
            if invariants.len() > MAX_INVARIANTS {
                let (what, limit) = ("the number of invariants", MAX_INVARIANTS.to_string());
                return Err((origin.clone(), Error::TooMuch { what, limit }));
            }
            let blame = |error| (origin.clone(), error);
            let lists = invariants.iter().flat_map(|it| [&it.paths, &it.except]);
            for list in lists.chain([&table.exempt]) {
                list.check_relative(top(origin, workspace)).map_err(blame)?;
            }
            for invariant in *invariants {
                invariant.check().map_err(blame)?;
                let mut held = Held::new(invariant.clone(), origin, workspace);
                if invariant.preset == Preset::OnlyPaths {
                    held.setting.paths = invariant.paths.with_names_at_top().map_err(blame)?;
                }
                if flags.enforce {
                    held.setting.mode = Mode::Enforce;
                }
                terms.invariants.push(held);
            }
            let weakening = &mut terms.weakening;
            if !has_floor && !table.exempt.is_empty() {
                (weakening.exempt).push(Held::new(table.exempt.clone(), origin, workspace));
            }
            let may_lower = !has_floor && weakening.mode != Switch::Enforce;
            if let Some(mode) = table
                .mode
                .filter(|&mode| mode > weakening.mode || (may_lower && mode == Switch::Off))
            {
                (weakening.mode, weakening.origin) = (mode, Some(origin.clone()));
            }
            has_floor |= origin.layer == Layer::Host && table.mode > Some(Switch::Off);
        }
        Ok(terms)
    }

    /// Its own invariants and `other`'s. One that both have is there once, in the stricter mode.
    pub fn invariants_with<'a>(&'a self, other: &'a Self) -> Vec<&'a Held<Invariant>> {
        let rule = |it: &'a Held<Invariant>| {
            let Invariant {
                preset,
                paths,
                except,
                ..
            } = &it.setting;
            (preset, paths, except, it.setting.name(), &it.below)
        };
        let mut all: Vec<&Held<Invariant>> = Vec::new();
        for held in self.invariants.iter().chain(&other.invariants) {
            match all.iter_mut().find(|it| rule(it) == rule(held)) {
                Some(same) if held.setting.mode == Mode::Enforce => *same = held,
                Some(_) => {}
                None => all.push(held),
            }
        }
        all
    }
}

impl Weakening {
    pub fn exempts(&self, path: &str) -> bool {
        (self.exempt.iter()).any(|it| it.setting.covers(&it.sees(path)))
    }

    /// What it leaves unjudged, a phrase each, for a verdict to say.
    pub fn gaps(&self) -> Vec<String> {
        if let (Switch::Off, Some(origin)) = (self.mode, &self.origin) {
            return vec![format!(
                "weakened tests, since {origin} turns that check off"
            )];
        }
        let gap = |it: &Held<Globs>| {
            let patterns = it.setting.patterns().join(", ");
            format!("weakened tests in {patterns}, which {} exempts", it.origin)
        };
        self.exempt.iter().map(gap).collect()
    }
}
