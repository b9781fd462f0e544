//! Each tool's definition as it was at its first use, and what it has changed to.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use belay_common::file::replace;
use belay_mcp::Definition;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    engine::Engine,
    error::{Error, Result},
    workspace::Workspace,
};

const MAGIC: &str = "belay-tools";
const VERSION: u64 = 1;

/// For each server, so that none can crowd another out.
const QUOTA: usize = 4 << 20;

/// Two proxies may share a file.
static UPDATING: Mutex<()> = Mutex::new(());

/// Those of one workspace, with a file for each server.
pub struct Pins(PathBuf);

#[derive(Serialize, Deserialize)]
struct Pin {
    trusted: Definition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changed: Option<Definition>,
}

pub struct Changed {
    pub server: String,
    pub tool: String,
    pub old: Definition,
    pub new: Definition,
}

impl Changed {
    pub fn members(&self) -> Vec<String> {
        let members = self.old.differences(&self.new).into_iter().take(8);
        members
            .map(|it| it.escape_debug().take(40).collect())
            .collect()
    }
}

pub fn describe(server: &str, tool: &str, members: &[String]) -> String {
    format!(
        "the definition of {} has changed since its first use ({}); see `belayctl mcp changes {server}`",
        tool.escape_debug(),
        members.join(", ")
    )
}

pub fn check_pins(file: &Path) -> Result<()> {
    Pins::read(file.into()).map(drop)
}

impl Pins {
    pub fn of(engine: &Engine, workspace: &Workspace) -> Self {
        Self(engine.locations.state_dir.join("tools").join(&workspace.id))
    }

    /// Compares definitions with their pins. One that has none gets it if it is marked as used.
    pub(super) fn note<'a>(
        &self,
        server: &str,
        tools: impl IntoIterator<Item = (&'a str, Definition, bool)>,
    ) -> Result<Vec<Changed>> {
        let _alone = UPDATING.lock();
        let (mut pins, mut is_dirty, mut changed) = (self.load(server)?, false, Vec::new());
        for (tool, definition, is_used) in tools {
            match pins.get_mut(tool) {
                Some(pin) => {
                    let new = (definition != pin.trusted).then_some(definition);
                    is_dirty |= new != pin.changed;
                    pin.changed = new;
                    changed.extend(pin.change(server, tool));
                }
                None if is_used => {
                    pins.insert(
                        tool.into(),
                        Pin {
                            trusted: definition,
                            changed: None,
                        },
                    );
                    is_dirty = true;
                }
                None => {}
            }
        }
        match is_dirty.then(|| self.save(server, &pins)) {
            // A server must not get out of being flagged by being too big to write down.
            Some(Err(error)) if changed.is_empty() => Err(error),
            _ => Ok(changed),
        }
    }

    /// Of one server, or with an empty name of all.
    pub fn changed(&self, server: &str) -> Result<Vec<Changed>> {
        let mut changed = Vec::new();
        for server in self.servers(server) {
            let pins = self.load(&server)?;
            changed.extend(
                pins.iter()
                    .filter_map(|(tool, pin)| pin.change(&server, tool)),
            );
        }
        Ok(changed)
    }

    /// Trusts what [`Self::changed`] lists, or only one tool of it, and returns that.
    pub fn accept(&self, server: &str, tool: &str) -> Result<Vec<Changed>> {
        let (_alone, mut accepted) = (UPDATING.lock(), Vec::new());
        for server in self.servers(server) {
            let (mut pins, count) = (self.load(&server)?, accepted.len());
            for (name, pin) in pins
                .iter_mut()
                .filter(|(name, _)| tool.is_empty() || *name == tool)
            {
                accepted.extend(pin.change(&server, name));
                if let Some(changed) = pin.changed.take() {
                    pin.trusted = changed;
                }
            }
            if accepted.len() > count {
                self.save(&server, &pins)?;
            }
        }
        Ok(accepted)
    }

    fn servers(&self, wanted: &str) -> Vec<String> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let names =
            files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        let mut names: Vec<_> = names
            .filter(|it| wanted.is_empty() || it.eq_ignore_ascii_case(wanted))
            .collect();
        names.sort();
        names
    }

    /// Rules ignore the letter case of a name, and so do some file systems.
    fn file(&self, server: &str) -> PathBuf {
        self.0.join(format!("{}.json", server.to_ascii_lowercase()))
    }

    fn load(&self, server: &str) -> Result<BTreeMap<String, Pin>> {
        Self::read(self.file(server))
    }

    fn read(file: PathBuf) -> Result<BTreeMap<String, Pin>> {
        let text = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            read => read.map_err(Error::io("read", &file))?,
        };
        let mut stored: Value = serde_json::from_slice(&text).unwrap_or_default();
        let is_ours = stored["magic"] == MAGIC;
        let (problem, hint) = match stored["version"].as_u64().filter(|_| is_ours) {
            Some(VERSION) if let Ok(pins) = serde_json::from_value(stored["tools"].take()) => {
                return Ok(pins);
            }
            Some(version) if version > VERSION => ("it is from a newer release", "upgrade Belay"),
            _ => (
                "it is damaged",
                "remove it; each tool is then trusted as it is at its next use",
            ),
        };
        Err(Error::Config {
            file,
            problem: problem.into(),
            hint: Some(hint.into()),
        })
    }

    fn save(&self, server: &str, pins: &BTreeMap<String, Pin>) -> Result<()> {
        let file = self.file(server);
        let text = json!({"magic": MAGIC, "version": VERSION, "tools": pins}).to_string();
        let written = match serde_json::from_str::<Value>(&text).is_ok() && text.len() <= QUOTA {
            true => {
                fs::create_dir_all(&self.0).and_then(|()| replace(&file, text.as_bytes(), None))
            }
            false => Err(io::Error::other(
                "the definitions are over 4 MiB, or nested too deep",
            )),
        };
        written.map_err(Error::io("write", file))
    }
}

impl Pin {
    fn change(&self, server: &str, tool: &str) -> Option<Changed> {
        Some(Changed {
            server: server.into(),
            tool: tool.into(),
            old: self.trusted.clone(),
            new: self.changed.clone()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let pins = Pins(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1-tools").into());
        let changed = pins.changed("").unwrap();
        assert_eq!((&*changed[0].server, &*changed[0].tool), ("notes", "add"));
        assert_eq!(changed[0].members(), ["description"]);
    }
}
