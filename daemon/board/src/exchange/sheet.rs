//! Reading CSV, as spreadsheets and trackers save it.

use std::io::Read;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::{
    fields::{self, Column, Field},
    invalid,
    row::{Row, Rows},
};
use crate::Result;

/// How far down the header is looked for, in rows and in bytes.
const PREAMBLE: (usize, u64) = (20, 256 << 10);
/// As many as Excel has.
const COLUMNS: usize = 16_384;
/// A last row of our own. An unclosed quote swallows it, which the parser would not say.
const END: &str = "\n\0";

struct Header {
    delimiter: u8,
    /// How many rows are above it.
    row: usize,
    known: usize,
}

pub(super) fn has_columns(text: &str) -> bool {
    header(text).is_some_and(|header| header.known > 1)
}

pub(super) fn read(text: &str, rows: &mut Rows) -> Result<()> {
    let header = header(text).ok_or_else(|| {
        invalid(
            "no column is named title, summary or name; add a first row such as title,body,labels",
        )
    })?;
    let mut reader = reader(text.as_bytes().chain(END.as_bytes()), header.delimiter);
    let mut records = reader
        .records()
        .skip(header.row)
        .map(|record| record.map_err(|error| invalid(error.to_string())));
    let names = records.next().transpose()?.unwrap_or_default();
    if names.len() > COLUMNS {
        return Err(invalid(format!(
            "it has more than {COLUMNS} columns; drop some"
        )));
    }
    let mut columns: Vec<_> = names.iter().map(fields::column).collect();
    if !columns
        .iter()
        .flatten()
        .any(|(field, _)| *field == Field::Body)
    {
        // What Asana calls a description.
        let notes = columns
            .iter_mut()
            .flatten()
            .find(|column| **column == (Field::Notes, 0));
        notes
            .into_iter()
            .for_each(|column| *column = (Field::Body, 0));
    }
    let is_spaced = names.iter().any(|name| name.starts_with(' '));
    let is_trello = names
        .iter()
        .any(|name| name.trim().eq_ignore_ascii_case("card name"));

    let mut line = line_of(text, &names);
    for record in records {
        let record = record?;
        if record
            .iter()
            .next_back()
            .is_some_and(|last| last.ends_with('\0'))
        {
            if record.as_slice() == "\0" {
                return Ok(());
            }
            line = line_of(text, &record);
            break;
        }
        if record.iter().all(is_blank) || record == names {
            continue;
        }
        let mut row = Row::at(format!("line {}", line_of(text, &record)));
        if is_spaced && record.iter().any(|cell| cell.starts_with(" \"")) {
            return Err(invalid(format!(
                "{}: a quote counts only at the start of a cell; remove the space before it",
                row.place
            )));
        }
        for (index, cell) in record
            .iter()
            .enumerate()
            .filter(|(_, cell)| !is_blank(cell))
        {
            match columns.get(index) {
                Some(&Some(column @ (Field::Labels, _))) if is_trello => {
                    row.set(column, &uncoloured(cell))
                }
                Some(&Some(column)) => row.set(column, unguarded(cell)),
                Some(None) => rows.ignore(&names[index]),
                None => {
                    return Err(invalid(format!(
                        "{}: it has more cells than the header's {}; put quotes round text that holds {:?}",
                        row.place,
                        names.len(),
                        char::from(header.delimiter)
                    )));
                }
            }
        }
        rows.push(row)?;
    }
    Err(invalid(format!(
        "line {line}: a quote is opened and never closed"
    )))
}

fn reader<R: Read>(text: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text)
}

/// The parser's position is that of any empty lines before the record.
fn line_of(text: &str, record: &StringRecord) -> u64 {
    record.position().map_or(1, |at| {
        let rest = text.as_bytes().iter().skip(at.byte() as usize);
        at.line() + rest.take_while(|&&byte| byte == b'\n').count() as u64
    })
}

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// The first row that names a title column, under the delimiter with which it names most.
fn header(text: &str) -> Option<Header> {
    let under = |delimiter| {
        let mut lone = None;
        let records = reader(text.as_bytes().take(PREAMBLE.1), delimiter).into_records();
        for (row, record) in records.take(PREAMBLE.0).map_while(Result::ok).enumerate() {
            let columns: Vec<Column> = record.iter().filter_map(fields::column).collect();
            if !columns.iter().any(|(field, _)| *field == Field::Title) {
                continue;
            }
            let (known, cells) = (
                columns.len(),
                record.iter().filter(|cell| !is_blank(cell)).count(),
            );
            // A word alone may be the sheet's own title.
            match cells {
                1 => {
                    _ = lone.get_or_insert(Header {
                        delimiter,
                        row,
                        known,
                    })
                }
                _ if lone.is_none() || known > 1 => {
                    return Some(Header {
                        delimiter,
                        row,
                        known,
                    });
                }
                _ => {}
            }
        }
        lone
    };
    // Of equals, the last is taken.
    [b'|', b'\t', b';', b',']
        .into_iter()
        .filter_map(under)
        .max_by_key(|header| header.known)
}

/// Whether a spreadsheet would run the text, or round it as a number. Apostrophes and spaces before it
/// do not count, so that adding an apostrophe can always be undone.
pub(super) fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches(['\'', ' ']);
    let is_number = text.len() == 12
        && text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'e');
    is_number
        || text.starts_with(['\t', '\n'])
        || text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

fn unguarded(cell: &str) -> &str {
    cell.trim_start_matches(' ')
        .strip_prefix('\'')
        .filter(|text| needs_guard(text))
        .unwrap_or(cell)
}

/// Trello writes `Bug (red), Docs (sky_light)`.
fn uncoloured(cell: &str) -> String {
    let name = |label| {
        let name = str::trim_end(label).strip_suffix(')')?.rsplit_once('(')?.0;
        (!is_blank(name)).then_some(name)
    };
    cell.split(',')
        .map(|label| name(label).unwrap_or(label))
        .collect::<Vec<_>>()
        .join(",")
}
