//! Front matter: YAML between lines of `---`, or TOML between lines of `+++`.
//!
//! YAML is rewritten as TOML with each key on the line that it had. So both get the loose spelling of
//! keys, and the errors, that every other settings file has.

use std::path::Path;

use belay_settings::Error;
use saphyr_parser::{Event, Parser};

/// Lines of text that may come before it, such as a title.
const MAX_PREAMBLE: usize = 3;
const QUOTE: &str =
    "put quotes around a value that starts with one of * @ { & ! or that holds `: `";
const SHAPE: &str =
    "start the file with a line of ---, then lines such as `passes: 3`, then another line of ---";

/// The front matter as TOML, and the body.
pub(super) fn split(file: &Path, text: &str) -> Result<(String, String), Error> {
    let text = text.trim_start_matches('\u{feff}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = Vec::from_iter(text.lines());
    let is_title = |line: &&str| line.starts_with(['#', '<']) || !line.contains([':', '=']);
    let open = (lines.iter())
        .position(|it| matches!(it.trim(), "---" | "+++"))
        .filter(|&open| {
            let mut preamble = lines[..open].iter().filter(|it| !it.trim().is_empty());
            preamble.clone().count() <= MAX_PREAMBLE && preamble.all(is_title)
        })
        .ok_or_else(|| Error::new(file, None, "it does not start with front matter", SHAPE))?;
    let (fence, rest) = (lines[open].trim(), &lines[open + 1..]);
    let length = (rest.iter().position(|it| it.trim() == fence)).ok_or_else(|| {
        let hint = format!("put a line of {fence} after its last key");
        Error::new(file, Some(open + 1), "the front matter has no end", &hint)
    })?;
    let front = "\n".repeat(open + 1) + &rest[..length].join("\n") + "\n";
    let body = rest[length + 1..].join("\n").trim().into();
    match fence {
        "+++" => Ok((front, body)),
        _ => Ok((translate(file, &front)?, body)),
    }
}

#[derive(Clone, Copy)]
enum Next {
    Table,
    Key,
    Value,
    Item,
}

fn translate(file: &Path, yaml: &str) -> Result<String, Error> {
    let (mut toml, mut toml_line, mut next) = (String::new(), 1, Next::Table);
    let mut key = String::new();
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event
            .map_err(|error| Error::new(file, Some(error.marker().line()), error.info(), QUOTE))?;
        let line = span.start.line();
        let wrong = |cause: &str, hint| Err(Error::new(file, Some(line), cause, hint));
        // YAML would keep them as part of the value.
        if let Event::Scalar(text, ..) = &event
            && text.starts_with(['“', '„', '‘', '«'])
        {
            return wrong(
                "this line has typographic (smart) quotes",
                "retype them as plain quotes: \"",
            );
        }
        next = match (next, event) {
            (Next::Table, Event::MappingStart(..)) => Next::Key,
            (Next::Table, Event::Scalar(text, ..)) if text.is_empty() => Next::Table,
            (Next::Table, Event::Scalar(..) | Event::SequenceStart(..)) => {
                return wrong(
                    "this line is not `key: value`",
                    "put a colon and a space after each key; TOML goes between lines of +++",
                );
            }
            (Next::Table, _) | (Next::Key, Event::MappingEnd) => Next::Table,
            (Next::Key, Event::Scalar(name, ..)) => {
                let gap = line.saturating_sub(toml_line).max(1);
                toml_line += gap;
                key = name.trim().into();
                toml += &format!("{}{} = ", "\n".repeat(gap), quoted(&key));
                Next::Value
            }
            (Next::Value, Event::Scalar(text, ..)) => {
                toml += &quoted(&text);
                Next::Key
            }
            (Next::Value, Event::SequenceStart(..)) => {
                toml.push('[');
                Next::Item
            }
            (Next::Item, Event::Scalar(text, ..)) => {
                toml += &(quoted(&text) + ",");
                Next::Item
            }
            (Next::Item, Event::SequenceEnd) => {
                toml.push(']');
                Next::Key
            }
            (Next::Key, _) => return wrong("this line is not `key: value`", QUOTE),
            (Next::Value, Event::MappingStart(..)) => {
                return wrong(
                    &format!("`{key}` has keys of its own"),
                    "a profile's keys are not nested: start each at the left margin",
                );
            }
            _ => {
                return wrong(
                    &format!("`{key}` is neither a value nor a list of values"),
                    QUOTE,
                );
            }
        };
    }
    Ok(toml)
}

/// JSON's escapes are TOML's too, but that TOML also needs one for DEL.
fn quoted(text: &str) -> String {
    (serde_json::Value::from(text).to_string()).replace('\x7f', "\\u007f")
}
