//! A Procfile: a `NAME: COMMAND` on each line.

use std::collections::HashSet;

use crate::{Entry, Error, Words, check_name, wrong};

/// Each gets a port of its own, 100 above the last.
const MAX_ENTRIES: usize = 256;
const FIRST_PORT: usize = 5000;

/// Takes text with `\n` for every line end. An error comes with its line, from 1.
pub fn parse(text: &str) -> Result<Vec<Entry>, (usize, Error)> {
    let (mut entries, mut names) = (Vec::new(), HashSet::new());
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let entry = entry(line, entries.len()).and_then(|it| match names.insert(it.name.clone()) {
            true => Ok(it),
            false => wrong(format!("{} is defined twice", it.name), "keep one"),
        });
        entries.push(entry.map_err(|error| (number, error))?);
    }
    Ok(entries)
}

fn entry(line: &str, index: usize) -> Result<Entry, Error> {
    let Some((name, command)) = line.split_once(':') else {
        let hint = "if it is a title or a remark, start it with #";
        return wrong("this line is not `NAME: COMMAND`", hint);
    };
    let (name, command) = (name.trim(), command.trim());
    check_name(name)?;
    if command.is_empty() || command.contains('\0') {
        let hint = "put it after the colon, on the same line";
        return wrong(format!("{name} has no command that could be run"), hint);
    }
    if command.contains('\u{a0}') {
        let problem =
            format!("{name}'s command has a no-break space, at which no shell splits words");
        return wrong(problem, "retype it as a plain space");
    }
    if index == MAX_ENTRIES {
        let problem = format!("a Procfile has at most {MAX_ENTRIES} processes");
        return wrong(problem, "split it");
    }
    let port = (FIRST_PORT + 100 * index).to_string();
    Ok(Entry {
        name: name.into(),
        command: Some(Words::Line(command.into())),
        variables: [("PORT".into(), port)].into(),
        ..Entry::default()
    })
}
