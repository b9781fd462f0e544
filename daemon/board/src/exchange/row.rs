//! From the cells that any format gives for one card to a draft.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    fields::{self, Column, Field},
    invalid,
};
use crate::{Actor, CardId, Draft, List, Note, Past, Result, error::quoted, limits, rules::tidy};

const WARNINGS: usize = 20;
const CELLS: usize = 4096;

#[derive(Default)]
pub(super) struct Row {
    /// Such as `line 4`.
    pub place: String,
    cells: Vec<(Column, String)>,
    pub notes: Vec<Note>,
    /// The row that this one is nested in, by its index.
    pub parent: Option<usize>,
}

/// A row whose dependencies are still names.
pub(super) struct Item {
    pub place: String,
    pub draft: Draft,
    /// What other rows may call it, besides its title.
    pub names: Vec<String>,
    /// Each with whether it has to be found.
    pub needs: Vec<(String, bool)>,
    pub parent: Option<usize>,
}

#[derive(Default)]
pub(super) struct Rows {
    pub items: Vec<Item>,
    warnings: Vec<String>,
    unsaid: usize,
    ignored: BTreeSet<String>,
}

impl Row {
    pub fn at(place: String) -> Self {
        Self {
            place,
            ..Self::default()
        }
    }

    pub fn set(&mut self, column: Column, value: &str) {
        if !value.trim().is_empty() && self.cells.len() <= CELLS {
            self.cells.push((column, value.into()));
        }
    }

    pub fn has(&self, field: Field) -> bool {
        self.raw(field).next().is_some()
    }

    fn raw(&self, field: Field) -> impl Iterator<Item = &str> {
        let cells = self.cells.iter().filter(move |((of, _), _)| *of == field);
        cells.map(|(_, value)| value.as_str())
    }

    fn all(&self, field: Field) -> impl Iterator<Item = &str> {
        self.raw(field).map(str::trim)
    }

    fn first(&self, field: Field) -> Option<&str> {
        self.all(field).next()
    }

    /// Only the rows of Belay's own files have one. In those, a value is always what it says.
    fn id(&self) -> Option<CardId> {
        self.all(Field::Id).find_map(|id| id.parse().ok())
    }

    fn draft(&self, rows: &mut Rows) -> Result<Draft> {
        if self.cells.len() > CELLS {
            return Err(invalid(format!(
                "it has more than {CELLS} values; drop some"
            )));
        }
        let priority = self.first(Field::Priority).map(|value| {
            fields::priority(value).ok_or_else(|| {
                invalid(format!(
                    "{} is not a priority; use a whole number (higher goes first), high, medium or low",
                    quoted(value)
                ))
            })
        });
        let note = |text: &str| Note {
            at: 0,
            by: Actor::Imported {
                name: String::new(),
            },
            text: text.into(),
        };
        let notes = self
            .notes
            .iter()
            .cloned()
            .chain(self.all(Field::Notes).map(note));
        let gates = self.all(Field::Gates).flat_map(fields::gates).take(CELLS);
        let id = self.id();
        // A bare number means something else in the next file.
        let is_lasting = |key: &&str| {
            !key.trim_start_matches('#')
                .bytes()
                .all(|byte| byte.is_ascii_digit())
        };
        tidy::draft(Draft {
            title: self.first(Field::Title).unwrap_or_default().into(),
            body: self.raw(Field::Body).next().unwrap_or_default().into(),
            list: self.list(rows)?,
            labels: self.all(Field::Labels).map(String::from).collect(),
            priority: priority.transpose()?.unwrap_or_default(),
            assignee: self.first(Field::Assignee).map(String::from),
            dependencies: Vec::new(),
            gates: gates.map(str::parse).collect::<Result<_>>()?,
            key: self
                .all(Field::Key)
                .find(|key| id.is_some() || is_lasting(key))
                .map(String::from),
            past: Past {
                id,
                created: self.first(Field::Created).and_then(time),
                notes: notes.collect(),
            },
        })
    }

    fn list(&self, rows: &mut Rows) -> Result<List> {
        for value in self.all(Field::Done) {
            let unclear = || {
                invalid(format!(
                    "{} does not say whether it is done; use yes or no",
                    quoted(value)
                ))
            };
            if fields::is_done(value).ok_or_else(unclear)? {
                return Ok(List::Done);
            }
        }
        // An issue can be closed while its column says otherwise.
        let known = || self.all(Field::List).filter_map(fields::list);
        let list = known().find(|list| *list == List::Done).or(known().next());
        Ok(match (list, self.first(Field::List)) {
            (Some(list), _) => list,
            (None, None) => List::Backlog,
            // No builder should start on what may have been "Rejected" or "Some day".
            (None, Some(status)) => {
                rows.warn(format!(
                    "{}: {} is no list, so the card goes to review",
                    self.place,
                    quoted(status)
                ));
                List::Review
            }
        })
    }
}

/// ISO 8601 with an offset. Other spellings are ambiguous, and nothing depends on the time.
pub(super) fn time(text: &str) -> Option<i64> {
    text.parse().ok().map(Timestamp::as_millisecond)
}

impl Rows {
    pub fn push(&mut self, mut row: Row) -> Result<()> {
        if self.items.len() == limits::BATCH {
            return Err(too_many());
        }
        if row.id().is_none() {
            (row.cells).retain(|((field, _), value)| !fields::is_filler(*field, value));
        }
        row.cells.sort_by_key(|((_, rank), _)| *rank);
        let draft =
            (row.draft(self)).map_err(|error| invalid(format!("{}: {error}", row.place)))?;
        let needs = |field, must| row.all(field).map(move |name| (name.to_owned(), must));
        let (keys, urls): (Vec<_>, Vec<_>) =
            row.all(Field::Key).partition(|key| !key.contains("://"));
        self.items.push(Item {
            draft,
            names: keys
                .into_iter()
                .chain(row.all(Field::Id))
                .chain(urls)
                .map(String::from)
                .collect(),
            needs: needs(Field::Dependencies, true)
                .chain(needs(Field::Links, false))
                .collect(),
            parent: row.parent,
            place: row.place,
        });
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        match self.warnings.len() {
            WARNINGS => self.unsaid += 1,
            _ => self.warnings.push(warning),
        }
    }

    /// Notes a column or a member that holds something and is no field of a card.
    pub fn ignore(&mut self, name: &str) {
        if self.ignored.len() <= WARNINGS {
            self.ignored.insert(quoted(name.trim()));
        }
    }

    pub fn warnings(mut self) -> Vec<String> {
        if self.unsaid > 0 {
            self.warnings
                .push(format!("and {} more like those", self.unsaid));
        }
        if !self.ignored.is_empty() {
            let more = if self.ignored.len() > WARNINGS {
                " and perhaps others"
            } else {
                ""
            };
            let names = Vec::from_iter(self.ignored).join(", ");
            self.warnings.push(format!(
                "left out, as a card has no such field: {names}{more}"
            ));
        }
        self.warnings
    }
}

pub(super) fn too_many() -> crate::Error {
    invalid(format!(
        "it has more than {} cards; import it in parts",
        limits::BATCH
    ))
}
