//! Patterns for paths in the workspace.

use std::{collections::BTreeSet, path::Path};

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_PATTERNS: usize = 1000;
const MAX_PATTERN_BYTES: usize = 1024;

/// As in `.gitignore`: a pattern with a slash before its end starts at the top, any other matches at
/// every depth, and one that matches a directory covers all that is in it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn covers(&self, path: &str) -> bool {
        let directories = path.match_indices('/').map(|(at, _)| &path[..at]);
        !self.is_empty() && directories.chain([path]).any(|it| self.set.is_match(it))
    }

    /// The patterns that match none of `paths`, which is read no further than it has to be.
    pub fn unmatched(&self, mut paths: impl Iterator<Item = String>) -> Vec<&str> {
        let mut left = BTreeSet::from_iter(0..self.patterns.len());
        while !left.is_empty()
            && let Some(path) = paths.next()
        {
            for index in self.set.matches(path) {
                left.remove(&index);
            }
        }
        left.into_iter().map(|it| &*self.patterns[it]).collect()
    }

    /// Refuses the absolute path of something under `top`, which would be looked for beneath it.
    pub(crate) fn check_relative(&self, top: &Path) -> Result<(), Error> {
        for pattern in self.patterns.iter().filter(|_| top.parent().is_some()) {
            if let Ok(rest) = Path::new(pattern.trim()).strip_prefix(top) {
                return Err(Error::Pattern {
                    pattern: pattern.clone(),
                    problem: format!("give it relative to the top, as `./{}`", rest.display()),
                });
            }
        }
        Ok(())
    }

    /// With each plain name starting at the top, so that allowing `src` does not allow `tests/src`.
    pub(crate) fn with_names_at_top(&self) -> Result<Self, Error> {
        let at_top = |pattern: &String| {
            let name = pattern.trim().trim_end_matches('/');
            match name == "." || name.contains(['/', '*', '?', '[']) {
                true => pattern.clone(),
                false => format!("./{name}"),
            }
        };
        Vec::from_iter(self.patterns.iter().map(at_top)).try_into()
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Error> {
        if patterns.len() > MAX_PATTERNS || patterns.iter().any(|it| it.len() > MAX_PATTERN_BYTES) {
            return Err(Error::TooMuch {
                what: "a list of paths",
                limit: format!("{MAX_PATTERNS} patterns of {MAX_PATTERN_BYTES} bytes"),
            });
        }
        let wrong = |pattern: &str, problem: String| Error::Pattern {
            pattern: pattern.into(),
            problem,
        };
        let mut set = GlobSet::builder();
        for pattern in &patterns {
            let glob = anchored(pattern).map_err(|problem| wrong(pattern, problem.into()))?;
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(glob.map_err(|error| wrong(pattern, error.kind().to_string()))?);
        }
        let set = (set.build()).map_err(|error| wrong("…", error.kind().to_string()))?;
        Ok(Self { patterns, set })
    }
}

/// A pattern that could never match would protect nothing, and so is refused.
fn anchored(pattern: &str) -> Result<String, &'static str> {
    let pattern = pattern.trim().trim_end_matches('/');
    let is_separator =
        |(at, _): (usize, _)| !pattern[at + 1..].starts_with(['[', ']', '{', '}', '?']);
    match pattern {
        "" => Err("it is empty"),
        "." => Ok("**".into()),
        _ if pattern.starts_with('!') => Err("list what is left out under `except`"),
        _ if pattern.starts_with("~/") || pattern.split('/').any(|it| it == "..") => {
            Err("it lies outside")
        }
        _ if pattern.match_indices('\\').any(is_separator) => Err("separate directories with `/`"),
        _ if pattern.contains(',') && !pattern.contains(['{', '[']) => {
            Err("put each path in quotes of its own, or write `[,]` for a comma in a name")
        }
        _ if pattern.contains('/') => Ok(pattern
            .trim_start_matches("./")
            .trim_start_matches('/')
            .into()),
        _ => Ok(format!("**/{pattern}")),
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}
