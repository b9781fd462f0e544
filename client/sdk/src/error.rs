//! What can go wrong, and what to do about it.

use std::{fmt, io, path::PathBuf, process::ExitStatus};

use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The client and the daemon belong to different releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionMismatch {
    pub client: String,
    pub daemon: String,
}

impl VersionMismatch {
    pub const HINT: &str =
        "run `belayctl daemon stop`; the next command starts a daemon of this version";
}

impl fmt::Display for VersionMismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { client, daemon } = self;
        write!(
            f,
            "the daemon is version {daemon}, and this client is version {client}"
        )
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot tell where the daemon keeps its files")]
    Locations(#[source] io::Error),
    #[error("cannot use {} as the workspace", path.display())]
    Workspace { path: PathBuf, source: io::Error },
    #[error("no daemon is listening on {}", socket.display())]
    NotRunning { socket: PathBuf },
    #[error("cannot connect to {}", socket.display())]
    Connect { socket: PathBuf, source: io::Error },
    #[error("{} is served by uid {uid}, which is neither you nor root", socket.display())]
    ForeignDaemon { socket: PathBuf, uid: u32 },
    /// The system service turned the connection away.
    #[error("{problem}")]
    Refused { problem: String, hint: String },
    #[error("cannot start {}", program.display())]
    Spawn { program: PathBuf, source: io::Error },
    /// `output` is what the daemon wrote before it exited.
    #[error("the daemon did not start ({status}){}{output}", if output.is_empty() { "" } else { ":\n" })]
    Died {
        status: ExitStatus,
        output: String,
        log: PathBuf,
    },
    #[error("the daemon did not {awaited} in time")]
    TimedOut { awaited: &'static str, log: PathBuf },
    #[error("lost the connection to the daemon")]
    Disconnected(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the daemon does not know this call: {0}")]
    Unsupported(VersionMismatch),
    #[error("the daemon's response lacks its {0}")]
    Incomplete(&'static str),
    /// The daemon answered with an error.
    #[error("{message}")]
    Daemon {
        code: Code,
        message: String,
        hint: Option<String>,
    },
}

impl Error {
    /// The remedy, if one is known.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Daemon { hint, .. } => return hint.clone(),
            Self::Refused { hint, .. } => hint,
            Self::Locations(_) | Self::Incomplete(_) => return None,
            Self::Died { output, .. } if !output.is_empty() => return None,
            Self::Died { log, .. } | Self::TimedOut { log, .. } => {
                return Some(format!("see {}", log.display()));
            }
            Self::Workspace { .. } => "name an existing directory with --workspace",
            Self::NotRunning { .. } | Self::Connect { .. } => {
                "check BELAY_SOCKET and the system service, or set BELAY_HOME to a directory \
                 of yours, where a daemon starts on demand"
            }
            Self::ForeignDaemon { .. } => "set BELAY_HOME to a directory that only you can write",
            Self::Spawn { .. } => "install belayd beside belayctl, or on PATH",
            Self::Disconnected(_) => {
                "belayd.log in the daemon's state directory, or the service's log, may say why; \
                 `belayctl log` shows what was recorded"
            }
            Self::Unsupported(_) => VersionMismatch::HINT,
        };
        Some(hint.into())
    }

    /// Whether the request or the configuration was wrong, as opposed to Belay having failed.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::Locations(_)
                | Self::Workspace { .. }
                | Self::Daemon {
                    code: Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition,
                    ..
                }
        )
    }

    /// Whether the board's present state refused the call, as it does a token that has lost its claim.
    pub fn is_conflict(&self) -> bool {
        matches!(
            self,
            Self::Daemon {
                code: Code::Aborted,
                ..
            }
        )
    }

    pub(crate) fn from_status(status: Status, mismatch: Option<VersionMismatch>) -> Self {
        if let (Code::Unimplemented, Some(mismatch)) = (status.code(), mismatch) {
            return Self::Unsupported(mismatch);
        }
        // Only a status that tonic made up from a transport error has a source.
        if std::error::Error::source(&status).is_some() {
            return Self::Disconnected(status.message().into());
        }
        let hint = status
            .metadata()
            .get_bin(belay_proto::HINT_HEADER)
            .and_then(|hint| hint.to_bytes().ok());
        Self::Daemon {
            code: status.code(),
            message: status.message().into(),
            hint: hint.map(|hint| String::from_utf8_lossy(&hint).into_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use tonic::metadata::MetadataValue;

    use super::*;

    #[test]
    fn a_refusal_carries_its_hint() {
        let mut status = Status::not_found("no profile is named x");
        let hint = MetadataValue::from_bytes("try “strict”".as_bytes());
        status
            .metadata_mut()
            .insert_bin(belay_proto::HINT_HEADER, hint);
        let error = Error::from_status(status, None);
        assert!(error.is_usage());
        assert_eq!(error.to_string(), "no profile is named x");
        assert_eq!(error.hint().unwrap(), "try “strict”");
    }

    #[test]
    fn an_unknown_call_names_both_versions() {
        let mismatch = VersionMismatch {
            client: "2.0.0".into(),
            daemon: "1.0.0".into(),
        };
        let error = Error::from_status(Status::unimplemented(""), Some(mismatch));
        let message = error.to_string();
        assert!(message.contains("1.0.0") && message.contains("2.0.0"));
        assert!(error.hint().unwrap().contains("belayctl daemon stop"));
    }

    #[test]
    fn a_transport_failure_is_not_the_daemons_answer() {
        let status = Status::from_error(Box::new(io::Error::other("reset")));
        assert!(matches!(
            Error::from_status(status, None),
            Error::Disconnected(_)
        ));
    }
}
