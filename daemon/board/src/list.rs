//! The five lists.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::quoted};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum List {
    #[default]
    Backlog,
    Review,
    InProgress,
    Blocked,
    Done,
}

impl List {
    pub const ALL: [Self; 5] = [
        Self::Backlog,
        Self::Review,
        Self::InProgress,
        Self::Blocked,
        Self::Done,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::Review => "review",
            Self::InProgress => "in_progress",
            Self::Blocked => "blocked",
            Self::Done => "done",
        }
    }
}

impl FromStr for List {
    type Err = Error;

    /// In any letter case, with a space or a hyphen for the underscore.
    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace([' ', '-'], "_");
        (Self::ALL.into_iter().find(|list| list.name() == name)).ok_or_else(|| {
            Error::Invalid(format!(
                "there is no list {}; use backlog, review, in_progress, blocked or done",
                quoted(text)
            ))
        })
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
