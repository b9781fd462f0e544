use std::{io, path::PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// These end up in a step's record, so none quotes the text or what a server said about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("belay-classifier is from another version ({0}); run `belayctl daemon stop`")]
    Protocol(serde_json::Error),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: ureq::Error },
    #[error("{host} answered with status {status}; {remedy}")]
    Status {
        host: String,
        status: u16,
        remedy: &'static str,
    },
    #[error("{0}")]
    Hub(String),
    #[error("its answer {0}")]
    Malformed(&'static str),
    #[error("{0}")]
    Unsupported(String),
    #[error("its {file} cannot be read: {cause}")]
    Damaged { file: &'static str, cause: String },
    #[error("the model cannot be run: {0}")]
    Model(#[from] candle_core::Error),
}

impl Error {
    pub fn io(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.into(),
            cause,
        }
    }

    pub fn damaged<E: ToString>(file: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Damaged {
            file,
            cause: cause.to_string(),
        }
    }
}
