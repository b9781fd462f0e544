//! The profiles and crews in one place.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use belay_settings::{Error, Layer};

use crate::text;

const MAX_BYTES: usize = 64 << 10;
/// In `workers/`, and again in `crews/`.
const MAX_FILES: usize = 256;
const MAX_NAME: usize = 64;

macro_rules! shipped {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../crews/", $path)))),*] };
}

const SHIPPED: [(&str, &str); 10] = shipped![
    "delivery.toml",
    "security.toml",
    "workers/bandit.md",
    "workers/builder.md",
    "workers/fixer.md",
    "workers/reviewer.md",
    "workers/ruff.md",
    "workers/scanner.md",
    "workers/scout.md",
    "workers/security-reviewer.md"
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Crew,
    Profile,
}

/// A file, not yet parsed: one that is wrong stops only the crews that use it.
#[derive(Clone, Debug)]
pub struct Source {
    pub kind: Kind,
    pub name: String,
    pub layer: Layer,
    pub file: PathBuf,
    pub text: Result<String, Error>,
}

#[derive(Clone, Debug, Default)]
pub struct Shelf {
    pub dir: PathBuf,
    /// Crews first, then by name.
    pub sources: Vec<Source>,
    /// Why some of it could not be listed.
    pub problem: Option<Error>,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Crew => "crew",
            Self::Profile => "profile",
        }
    }

    fn of(file: &Path) -> Option<Self> {
        match &*file.extension()?.to_str()?.to_lowercase() {
            "toml" => Some(Self::Crew),
            "md" | "markdown" => Some(Self::Profile),
            _ => None,
        }
    }
}

impl Source {
    pub fn read(file: &Path, layer: Layer) -> Self {
        let text = belay_settings::read_text(file).and_then(|text| {
            let text = text
                .ok_or_else(|| Error::new(file, None, "there is no such file", "check the path"))?;
            check_size(file, &text).map(|()| text)
        });
        Self::new(file, layer, text)
    }

    fn new(file: &Path, layer: Layer, text: Result<String, Error>) -> Self {
        Self {
            kind: Kind::of(file).unwrap_or(Kind::Profile),
            name: stem(file),
            layer,
            file: file.into(),
            text,
        }
    }
}

impl Shelf {
    pub(crate) fn shipped() -> Self {
        let source = |(path, text): (&str, &str)| {
            Source::new(path.as_ref(), Layer::Builtin, Ok(text.into()))
        };
        Self {
            sources: SHIPPED.map(source).into(),
            ..Self::default()
        }
    }

    /// `dir` has `workers/` and `crews/`, or lacks them.
    pub fn read(dir: &Path, layer: Layer) -> Self {
        let mut shelf = Self {
            dir: dir.into(),
            ..Self::default()
        };
        for (kind, name) in [(Kind::Crew, "crews"), (Kind::Profile, "workers")] {
            match list(&dir.join(name), kind) {
                Ok(files) => (shelf.sources).extend(files.iter().map(|it| Source::read(it, layer))),
                Err(error) => shelf.problem = Some(error),
            }
        }
        for rivals in (shelf.sources).chunk_by_mut(|a, b| (a.kind, &a.name) == (b.kind, &b.name)) {
            if let [first, second, ..] = rivals {
                let cause = format!("{} has the same name", second.file.display());
                first.text = Err(Error::new(
                    &first.file,
                    None,
                    &cause,
                    "rename or remove one of them",
                ));
            }
        }
        shelf
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<&Source> {
        (self.sources.iter()).find(|it| it.kind == kind && it.name == name)
    }

    /// Of every file's name and text, so that adding or removing a file changes it too.
    pub fn digest(&self) -> String {
        let parts = self.sources.iter().flat_map(|it| {
            let text = it.text.as_deref();
            [
                it.kind.name(),
                &it.name,
                if text.is_ok() { "text" } else { "unread" },
                text.unwrap_or(""),
            ]
        });
        text::digest(parts.chain(self.problem.as_ref().map(|_| "unlisted")))
    }
}

fn list(dir: &Path, kind: Kind) -> Result<Vec<PathBuf>, Error> {
    let failed = |error| {
        Error::new(
            dir,
            None,
            &format!("cannot be listed: {error}"),
            "check its permissions",
        )
    };
    let entries = match fs::read_dir(dir) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        other => other.map_err(failed)?,
    };
    let mut files = Vec::new();
    for (count, entry) in entries.enumerate() {
        if count == MAX_FILES {
            let cause = format!("has more than {MAX_FILES} files");
            return Err(Error::new(dir, None, &cause, "move some elsewhere"));
        }
        let file = entry.map_err(failed)?.path();
        let name = stem(&file);
        if Kind::of(&file) == Some(kind) && !name.starts_with('.') && name != "readme" {
            files.push(file);
        }
    }
    files.sort_by_cached_key(|file| (stem(file), file.clone()));
    Ok(files)
}

fn stem(file: &Path) -> String {
    (file.file_stem().unwrap_or_default().to_string_lossy()).to_lowercase()
}

/// It goes into workers' names, gates and the paths of logs.
pub(crate) fn name_of(file: &Path) -> Result<String, Error> {
    let name = stem(file);
    let is_fit = name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_fit.then_some(name).ok_or_else(|| {
        let hint = format!("name it with up to {MAX_NAME} of a-z, 0-9, -, _ and ., and start with a letter or digit");
        Error::new(file, None, "its name cannot be a worker's", &hint)
    })
}

pub(crate) fn check_size(file: &Path, text: &str) -> Result<(), Error> {
    match text.len() > MAX_BYTES {
        false => Ok(()),
        true => Err(Error::new(
            file,
            None,
            &format!("is larger than {} KiB", MAX_BYTES >> 10),
            "put long instructions in a file that the agent can read",
        )),
    }
}
