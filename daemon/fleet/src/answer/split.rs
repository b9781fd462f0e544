//! A scout's answer.

use belay_board::{Gate, limits};
use serde_json::Value;

use super::{
    Clause, Cover, Draft, Error, MAX_CLAUSES, Split,
    find::{self, field, index, list},
    refuse,
};
use crate::text;

/// Less than the board takes, which leaves room for the clauses that the card covers.
const BODY_BYTES: usize = 16 << 10;
const CLAUSE_BYTES: usize = 1 << 10;

/// `suites` are the names of those that were detected.
pub fn split(output: &str, nonce: &str, suites: &[String]) -> Result<Split, Error> {
    let answer = find::last(output, nonce)?;
    let (clauses, cards) = (list(&answer, "clauses")?, list(&answer, "cards")?);
    if !(1..=MAX_CLAUSES).contains(&clauses.len()) {
        return refuse(format!(
            "it has {} clauses, and needs 1 to {MAX_CLAUSES}",
            clauses.len()
        ));
    }
    let clauses = numbered("clause", clauses, |_, it| clause(it, cards.len()))?;
    let is_needed = |card| clauses.iter().any(|it| it.cover == Cover::Card(card));
    let cards = numbered("card", cards, |at, it| match is_needed(at) {
        true => card(it, at, suites),
        false => refuse("it covers no clause"),
    })?;
    // The board would take them for one card.
    let titles = Vec::from_iter(cards.iter().map(|it| it.title.to_lowercase()));
    match (1..titles.len()).find(|&at| titles[..at].contains(&titles[at])) {
        Some(at) => refuse(format!("card {} has the title of an earlier one", at + 1)),
        None => Ok(Split { clauses, cards }),
    }
}

fn numbered<T>(
    what: &str,
    items: &[Value],
    read: impl Fn(usize, &Value) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let read =
        |(at, item)| read(at, item).or_else(|why| refuse(format!("in {what} {}, {why}", at + 1)));
    items.iter().enumerate().map(read).collect()
}

fn clause(entry: &Value, cards: usize) -> Result<Clause, Error> {
    let line = |key| find::text(entry, key).map(|it| text::line(&it, CLAUSE_BYTES));
    let (text, gap) = (line("text")?, line("gap")?);
    let cover = match (field(entry, "card"), gap.is_empty()) {
        _ if text.is_empty() => return refuse("`text` is missing"),
        (Value::Null, false) => Cover::Gap(gap),
        (Value::Null, true) | (_, false) => {
            return refuse("there has to be either a `card` or a `gap`");
        }
        (number, true) => match index(number, cards) {
            Some(card) => Cover::Card(card),
            None => return refuse("`card` is not the number of a card"),
        },
    };
    Ok(Clause { text, cover })
}

fn card(entry: &Value, at: usize, suites: &[String]) -> Result<Draft, Error> {
    let (title, body) = (
        text::line(&find::text(entry, "title")?, BODY_BYTES),
        find::text(entry, "body")?,
    );
    if title.is_empty() || title.chars().count() > limits::TITLE {
        return refuse(format!("`title` needs 1 to {} characters", limits::TITLE));
    }
    if body.len() > BODY_BYTES {
        return refuse(format!("`body` is longer than {BODY_BYTES} bytes"));
    }
    let written = list(entry, "gates")?;
    if written.len() > limits::GATES {
        return refuse(format!("there are more than {} gates", limits::GATES));
    }
    let mut gates = Vec::new();
    for (gate, number) in written.iter().zip(1..) {
        let gate = (gate.as_str().and_then(|it| it.parse().ok())).filter(|gate| match gate {
            Gate::Suite { suite, .. } => suites.contains(suite),
            gate => matches!(gate, Gate::Manual { .. }),
        });
        match gate.as_ref().map(Gate::to_string) {
            Some(gate) if gates.contains(&gate) => {}
            Some(gate) => gates.push(gate),
            None => {
                return refuse(format!(
                    "gate {number} names none of the suites, and is not `manual:TEXT`"
                ));
            }
        }
    }
    let after: Option<Vec<_>> = list(entry, "after")?
        .iter()
        .map(|it| index(it, at))
        .collect();
    let Some(mut after) = after else {
        return refuse("`after` can list only the numbers of earlier cards");
    };
    after.sort_unstable();
    after.dedup();
    Ok(Draft {
        title,
        body: text::block(&body, BODY_BYTES),
        gates,
        after,
    })
}
