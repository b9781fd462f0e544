use std::{io, path::PathBuf};

const MAX_QUOTED_BYTES: usize = 300;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a Belay case")]
    Foreign,
    #[error("it was written by a newer release of Belay")]
    Newer,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("a case holds at most {0}")]
    TooLarge(&'static str),
    #[error("`{}` cannot be a case's name", .0.escape_debug())]
    Name(String),
    #[error("{0}")]
    Label(&'static str),
    #[error("there is no case `{0}`")]
    Unknown(String),
    #[error("there is a case `{0}` already")]
    Taken(String),
    #[error("{} exists already", .0.display())]
    Exists(PathBuf),
    #[error("the corpus is full")]
    Full,
    #[error("a proposed rule does not load: {0}")]
    Rules(String),
    #[error("cannot read {}: {cause}", file.display())]
    In { file: PathBuf, cause: Box<Self> },
    #[error("cannot write {}: {cause}", file.display())]
    Write { file: PathBuf, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] belay_snapshot::Error),
}

impl Error {
    /// `how` may quote the file, so only its start is kept, on one line.
    pub fn damaged(how: impl ToString) -> Self {
        let how = how.to_string();
        let start = &how[..how.floor_char_boundary(MAX_QUOTED_BYTES)];
        Self::Damaged(start.replace(char::is_control, " "))
    }

    /// What the user can do about it.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Foreign => "name a file that `belayctl corpus export` wrote",
            Self::Newer => "upgrade Belay",
            Self::Damaged(_) => "export it again, and copy it as a binary file",
            Self::TooLarge(_) => {
                "record a shorter trace, or list large paths under `exclude` in [snapshot]"
            }
            Self::Name(_) => {
                "use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or a digit"
            }
            Self::Label(_) => "correct the label",
            Self::Unknown(_) => "`belayctl corpus list` lists them",
            Self::Taken(_) => "choose another with --name, or replace it with --force",
            Self::Exists(_) => "name another file, or replace it with --force",
            Self::Full => "make room with `belayctl corpus remove`",
            Self::Rules(_) => "report this",
            Self::In { cause, .. } => cause.hint(),
            Self::Io(_) => "check the path, and that you may read it",
            Self::Write { .. } | Self::Store(_) => {
                "check that the directory exists and is writable, and that its disk has room"
            }
        }
    }
}
