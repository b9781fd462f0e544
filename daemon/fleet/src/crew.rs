//! A set of workers that start together.

use std::{collections::BTreeMap, path::Path};

use belay_settings::Error;
use serde::Deserialize;

use crate::{
    Profile, Schedule,
    shelf::{check_size, name_of},
    text,
    written::{Count, One},
};

pub const MAX_WORKERS: u32 = 64;

/// Ready to start: each member has an agent and a pass budget, or a scanner.
#[derive(Clone, Debug, PartialEq)]
pub struct Crew {
    pub name: String,
    pub members: Vec<Member>,
    /// The most members that work at once.
    pub max_workers: Option<u32>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// As in `delivery-builder-1`.
    pub name: String,
    pub profile: Profile,
}

/// A crew as its file has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Roster {
    pub name: String,
    pub description: String,
    /// Each profile's name, and how many workers have it.
    pub workers: BTreeMap<String, u32>,
    pub max_workers: Option<u32>,
    /// For the profiles that have none.
    pub schedule: Option<Schedule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    description: String,
    max_workers: Option<Count<1, MAX_WORKERS>>,
    schedule: Option<One<Schedule>>,
    workers: BTreeMap<String, Count<0, MAX_WORKERS>>,
}

impl Roster {
    /// It is named after `file`.
    pub fn parse(file: &Path, text: &str) -> Result<Self, Error> {
        check_size(file, text)?;
        let keys: Keys = belay_settings::parse(file, text)?;
        let wrong = |cause: &str, hint| Err(Error::new(file, None, cause, hint));
        let mut workers = BTreeMap::new();
        for (name, Count(count)) in keys.workers {
            if matches!(&*name, "max_workers" | "schedule") {
                return wrong(
                    &format!("`{name}` is under [workers]"),
                    "move it to the top of the file",
                );
            }
            if workers.insert(name.trim().to_lowercase(), count).is_some() {
                return wrong(&format!("`{name}` is listed twice"), "keep one of the two");
            }
        }
        workers.retain(|_, count| *count > 0);
        match workers.values().sum() {
            0 => wrong(
                "it has no workers",
                "list them under [workers], as in `builder = 2`",
            ),
            1..=MAX_WORKERS => Ok(Self {
                name: name_of(file)?,
                description: text::line(&keys.description, 300),
                workers,
                max_workers: keys.max_workers.map(|it| it.0),
                schedule: keys.schedule.map(|it| it.0),
            }),
            _ => wrong(
                &format!("it has more than {MAX_WORKERS} workers"),
                "lower the counts",
            ),
        }
    }
}
