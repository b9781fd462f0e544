//! Import and export: JSON, CSV and Markdown checklists.

mod checklist;
mod fields;
mod json;
mod link;
mod row;
mod sheet;
mod write;

use std::{borrow::Cow, fmt, path::Path, str::FromStr};

pub use write::export;

use crate::{Draft, Error, Result, error::quoted, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Csv,
    Markdown,
}

/// Ready for [`Board::add_all`](crate::Board::add_all), with an import as the origin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub drafts: Vec<Draft>,
    /// What was left out or taken differently, for whoever imports.
    pub warnings: Vec<String>,
}

impl Format {
    /// By the file's extension.
    pub fn of_file(name: &str) -> Option<Self> {
        Path::new(name).extension()?.to_str()?.parse().ok()
    }

    fn of_text(text: &str) -> Self {
        let starts_as_json = text.trim_start().starts_with(['{', '[']);
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        match lines
            .clone()
            .next()
            .is_some_and(|line| line == write::HEADING || checklist::is_item(line))
        {
            true => Self::Markdown,
            false if starts_as_json => Self::Json,
            // A cell may hold a checklist.
            false if sheet::has_columns(text) => Self::Csv,
            false if lines.any(checklist::is_item) => Self::Markdown,
            false => Self::Csv,
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "json" | "jsonl" | "ndjson" => Ok(Self::Json),
            "csv" | "tsv" => Ok(Self::Csv),
            "markdown" | "md" => Ok(Self::Markdown),
            _ => Err(Error::Invalid(format!(
                "there is no format {}; use json, csv or markdown",
                quoted(name)
            ))),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Markdown => "markdown",
        })
    }
}

/// Without a `format`, goes by the extension of `name` and then by the text. Errors start with
/// `name`.
pub fn import(bytes: &[u8], format: Option<Format>, name: &str) -> Result<Imported> {
    let read = || {
        let text = decode(bytes)?;
        let mut rows = row::Rows::default();
        match format
            .or(Format::of_file(name))
            .unwrap_or_else(|| Format::of_text(&text))
        {
            Format::Json => json::read(&text, &mut rows)?,
            Format::Csv => sheet::read(&text, &mut rows)?,
            Format::Markdown => checklist::read(&text, &mut rows)?,
        }
        link::link(rows)
    };
    let name = name.replace(char::is_control, "?");
    let name = if name.is_empty() { "the file" } else { &name };
    read().map_err(|error| Error::Invalid(format!("{name}: {error}")))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::Invalid(message.into())
}

/// UTF-8, or UTF-16 with a byte order mark. Every line end becomes `\n`.
fn decode(bytes: &[u8]) -> Result<String> {
    const REMEDY: &str = "save it as UTF-8 text (in a spreadsheet, as \"CSV UTF-8\")";
    if bytes.len() > limits::IMPORT {
        return Err(invalid(format!(
            "it is larger than {} MiB; import it in parts",
            limits::IMPORT >> 20
        )));
    }
    let text = match bytes.as_chunks() {
        ([mark @ ([0xff, 0xfe] | [0xfe, 0xff]), pairs @ ..], []) => {
            let unit = if mark[0] == 0xff {
                u16::from_le_bytes
            } else {
                u16::from_be_bytes
            };
            let units: Vec<_> = pairs.iter().map(|pair| unit(*pair)).collect();
            Cow::from(
                String::from_utf16(&units)
                    .map_err(|_| invalid(format!("it is not valid UTF-16; {REMEDY}")))?,
            )
        }
        _ if bytes.contains(&0) => return Err(invalid(format!("it is not text; {REMEDY}"))),
        _ => Cow::from(str::from_utf8(bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            invalid(format!("line {line} is not UTF-8; {REMEDY}"))
        })?),
    };
    match text.trim_start_matches('\u{feff}') {
        text if text.contains('\0') => Err(invalid(format!("it is not text; {REMEDY}"))),
        text if text.trim().is_empty() => Err(invalid("it is empty")),
        text => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}
