//! Making `[[process]]` entries of a Procfile.

use std::path::Path;

use belay_common::file::replace;
use belay_supervisor::{Words, procfile};
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Table, value};

use super::Supervisor;
use crate::{
    config::File,
    error::{Error, Result},
};

impl Supervisor {
    /// Returns the names that were added to `.belay.toml`, and those that it had already.
    pub fn import(workspace: &Path, file: &Path) -> Result<[Vec<String>; 2]> {
        let refuse = |file: &Path, problem: &str, hint: &str| {
            Error::from(belay_settings::Error::new(file, None, problem, hint))
        };
        let text = belay_settings::read_source(file, 1)?;
        let text = text.ok_or_else(|| refuse(file, "there is no such file", "name a Procfile"))?;
        let entries = procfile::parse(&text).map_err(|(line, error)| {
            belay_settings::Error::new(file, Some(line), &error.problem, error.hint)
        })?;
        if entries.is_empty() {
            let hint = "write a `NAME: COMMAND` on each line";
            return Err(refuse(file, "it defines no process", hint));
        }
        let path = workspace.join(".belay.toml");
        let old = belay_settings::read_text(&path)?.unwrap_or_default();
        let known = belay_settings::parse::<File>(&path, &old)?.process;
        let (mut tables, [mut added, mut kept]) = (ArrayOfTables::new(), [Vec::new(), Vec::new()]);
        for entry in entries {
            match entry.command {
                Some(Words::Line(line)) if known.iter().all(|it| it.name != entry.name) => {
                    let mut table = Table::new();
                    (table["name"], table["command"]) = (value(&entry.name), value(line));
                    table["variables"] = value(InlineTable::from_iter(entry.variables));
                    tables.push(table);
                    added.push(entry.name);
                }
                _ => kept.push(entry.name),
            }
        }
        if added.is_empty() {
            return Ok([added, kept]);
        }
        let mut addition = DocumentMut::new();
        addition["process"] = tables.into();
        let gap = match old.chars().next_back() {
            None => "",
            Some('\n') => "\n",
            Some(_) => "\n\n",
        };
        let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
        let new = old + &format!("{gap}{addition}").replace('\n', newline);
        // The link is the repository's, and could lead anywhere.
        if path.is_symlink()
            || new.len() as u64 > belay_settings::MAX_BYTES
            || belay_settings::parse::<File>(&path, &new).is_err()
        {
            let problem =
                "it is a link, is too large, or does not list its processes as [[process]]";
            return Err(refuse(&path, problem, "add the entries by hand"));
        }
        let permissions = path.metadata().map_or_else(
            |_| std::os::unix::fs::PermissionsExt::from_mode(0o644),
            |it| it.permissions(),
        );
        replace(&path, new.as_bytes(), Some(permissions)).map_err(Error::io("write", &path))?;
        Ok([added, kept])
    }
}
