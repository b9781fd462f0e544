//! Reading JSON: Belay's export, an array of cards or one to a line, and what the tools and APIs of
//! GitHub, GitLab, Jira and Trello give.

use std::{collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use serde_json::{Map, Value, value::RawValue};

use super::{
    fields::{self, Column, Field},
    invalid,
    row::{self, Row, Rows},
    write::{MAGIC, VERSION},
};
use crate::{Actor, Note, Result, error::quoted, limits, rules::tidy};

/// Cards are parsed one at a time, since a parsed value takes many times its text.
const CARD: usize = 8 << 20;

#[derive(Deserialize)]
struct Stamp<'a> {
    #[serde(borrow)]
    format: Option<&'a RawValue>,
    version: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(
        borrow,
        alias = "issues",
        alias = "items",
        alias = "tasks",
        alias = "data"
    )]
    cards: Option<Many<'a>>,
    /// Trello's.
    lists: Option<Many<'a>>,
}

pub(super) fn read(text: &str, rows: &mut Rows) -> Result<()> {
    let syntax = |error: serde_json::Error| invalid(format!("it cannot be read as JSON: {error}"));
    let mut number = 0;
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(syntax)?;
        let (cards, lists) = match value.get().as_bytes()[0] {
            b'[' => (serde_json::from_str(value.get()).map_err(syntax)?, None),
            b'{' => {
                serde_json::from_str::<Stamp>(value.get())
                    .map_err(syntax)?
                    .check()?;
                let document: Document = serde_json::from_str(value.get()).map_err(syntax)?;
                (document.cards.unwrap_or(Many(vec![value])), document.lists)
            }
            _ => {
                return Err(invalid(
                    "it is not an array of cards, such as [{\"title\": \"Fix it\"}]",
                ));
            }
        };
        let lists = lists.iter().flat_map(|lists| &lists.0).filter_map(|list| {
            let list = parse(list).ok()?;
            Some((
                list["id"].as_str()?.to_owned(),
                list["name"].as_str()?.to_owned(),
            ))
        });
        let lists = lists.collect();
        for card in cards.0 {
            number += 1;
            let mut row = Row::at(format!("card {number}"));
            (parse(card).and_then(|card| fill(&mut row, card, &lists, rows)))
                .map_err(|error| invalid(format!("{}: {error}", row.place)))?;
            rows.push(row)?;
        }
    }
    Ok(())
}

impl Stamp<'_> {
    fn check(&self) -> Result<()> {
        let is_ours = self
            .format
            .is_some_and(|format| format.get().trim_matches('"') == MAGIC);
        match self
            .version
            .and_then(|version| version.get().parse::<u64>().ok())
        {
            Some(version) if is_ours && version > VERSION => Err(invalid(format!(
                "it is of version {version}, from a newer Belay; upgrade to import it"
            ))),
            _ => Ok(()),
        }
    }
}

fn parse(raw: &RawValue) -> Result<Value> {
    if raw.get().len() > CARD {
        return Err(invalid(format!(
            "it is larger than {} MiB; shorten it",
            CARD >> 20
        )));
    }
    serde_json::from_str(raw.get()).map_err(|error| invalid(error.to_string()))
}

fn fill(
    row: &mut Row,
    card: Value,
    lists: &HashMap<String, String>,
    rows: &mut Rows,
) -> Result<()> {
    let mut members = match card {
        Value::Object(members) => members,
        Value::String(_) => Map::from_iter([("title".into(), card)]),
        _ => return Err(invalid("it is neither an object nor a title")),
    };
    if let Some(Value::Object(jira)) = members.remove("fields") {
        members.extend(jira);
    }
    // Claims and work stay behind, so a held card goes back to where it was claimed from.
    let from = members
        .get("claim")
        .and_then(|claim| claim["from"].as_str());
    let trello = members.get("idList").and_then(|id| lists.get(id.as_str()?));
    if let Some(list) = from.or(trello.map(String::as_str)) {
        row.set((Field::List, 0), list);
    }
    if members.get("work").is_some_and(Value::is_object)
        && members.get("list").is_none_or(|list| list != "done")
    {
        rows.warn(format!(
            "{}: its branch and gate results are left out; only a worker records those",
            row.place
        ));
    }
    for (name, value) in &members {
        // Jira wraps its comments.
        let value = value
            .get("comments")
            .filter(|_| name == "comment")
            .unwrap_or(value);
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        for value in values
            .iter()
            .filter(|value| !value.is_null() && value.as_str() != Some(""))
        {
            match fields::column(name) {
                Some(column) => set(row, column, name, value)?,
                None => rows.ignore(name),
            }
        }
    }
    match row.has(Field::Title) {
        true => Ok(()),
        false => Err(invalid(
            "it has no title; give it one, as in {\"title\": \"Fix it\"}",
        )),
    }
}

fn set(row: &mut Row, column: Column, name: &str, value: &Value) -> Result<()> {
    match (column.0, value) {
        (Field::Stamped, _) => {}
        // GitHub's API gives a count.
        (Field::Notes, Value::Number(_)) => {}
        (Field::Notes, Value::Object(_)) => row.notes.extend(note(value)),
        // Trello's labels may have only a colour.
        (Field::Labels, Value::Object(_)) if value.get("name").is_some() => {
            row.set(column, value["name"].as_str().unwrap_or_default());
        }
        (Field::Body, Value::Object(_)) if value["type"] == "doc" => {
            row.set(column, &document_text(value))
        }
        (_, value) => {
            let text = text(value).ok_or_else(|| {
                invalid(format!(
                    "its {} is not text or a list of texts",
                    quoted(name)
                ))
            })?;
            row.set(column, &text);
        }
    }
    Ok(())
}

/// An object stands for its name, as labels, people and statuses do.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => member(
            value,
            &["login", "username", "displayName", "name", "title"],
        )
        .and_then(text),
    }
}

fn member<'a>(value: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names
        .iter()
        .find_map(|name| value.get(name).filter(|value| !value.is_null()))
}

fn note(value: &Value) -> Option<Note> {
    let said = member(value, &["text", "body"])?;
    let said = said
        .as_str()
        .map_or_else(|| document_text(said), String::from);
    let by = member(value, &["by", "author", "user"])
        .and_then(text)
        .unwrap_or_default();
    let name = by.trim_end_matches("(imported)");
    let at =
        member(value, &["at", "createdAt", "created_at"]).and_then(|at| row::time(at.as_str()?));
    Some(Note {
        at: at.unwrap_or_default(),
        by: Actor::Imported {
            name: tidy::name("the author", name).unwrap_or_default(),
        },
        text: said,
    })
    .filter(|note| !note.text.trim().is_empty())
}

/// The text of one of Jira's documents, a block to a line. The parser bounds its depth.
fn document_text(node: &Value) -> String {
    let children = node["content"].as_array().into_iter().flatten();
    let mut text: String = children.map(document_text).collect();
    text.push_str(node["text"].as_str().unwrap_or_default());
    if matches!(
        node["type"].as_str(),
        Some("paragraph" | "heading" | "codeBlock" | "hardBreak")
    ) {
        text.push('\n');
    }
    text
}

/// An array that is refused as soon as it is too long.
struct Many<'a>(Vec<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Many<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Many(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Many<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of cards")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            if self.0.len() == limits::BATCH {
                return Err(de::Error::custom(row::too_many()));
            }
            self.0.push(item);
        }
        Ok(self)
    }
}
