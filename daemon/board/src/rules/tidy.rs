//! Checking what a request holds against the limits, and giving it one spelling.

use std::time::Duration;

use unicode_normalization::UnicodeNormalization;

use crate::{Draft, Error, Filter, Gate, List, Note, Result, Work, error::quoted, limits};

/// What two texts share that differ only in letter case, or in how their accents are encoded.
pub fn folded(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.to_lowercase().nfc().collect(),
    }
}

/// Line breaks and runs of white space become one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn title(text: &str) -> Result<String> {
    let remedy = "put the detail in the body";
    within("the title", text.len(), limits::BODY, "bytes", remedy)?;
    let title = one_line(text);
    within(
        "the title",
        title.chars().count(),
        limits::TITLE,
        "characters",
        remedy,
    )?;
    plain("the title", title)
}

pub fn body(text: &str) -> Result<String> {
    let remedy = "put the rest in a file of the repository and name it";
    within("the body", text.len(), limits::BODY, "bytes", remedy)?;
    Ok(prose(text))
}

pub fn note(text: &str) -> Result<String> {
    within("the note", text.len(), limits::NOTE, "bytes", "shorten it")?;
    Some(prose(text))
        .filter(|note| !note.is_empty())
        .ok_or_else(|| empty("the note"))
}

/// How much of [`limits::NOTES`] these take.
pub fn weight<'a>(notes: impl IntoIterator<Item = &'a Note>) -> usize {
    notes
        .into_iter()
        .map(|note| note.text.len().max(1 << 10))
        .sum()
}

pub fn name(what: &str, text: &str) -> Result<String> {
    within(what, text.len(), limits::NAME, "bytes", "shorten it")?;
    plain(what, one_line(text))
}

pub fn assignee(text: Option<&str>) -> Result<Option<String>> {
    let given = text.filter(|text| !text.trim().is_empty());
    given.map(|text| name("the assignee", text)).transpose()
}

/// A comma or a semicolon always parts labels, as it does on a command line and in a cell.
pub fn labels(given: &[String]) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    for label in given.iter().flat_map(|text| text.split([',', ';'])) {
        if label.trim().is_empty() {
            continue;
        }
        let label = name("a label", &folded(label))?;
        if !labels.contains(&label) {
            labels.push(label);
        }
        at_most("labels", labels.len(), limits::LABELS)?;
    }
    Ok(labels)
}

pub fn gates(given: Vec<Gate>) -> Result<Vec<Gate>> {
    given.iter().try_for_each(Gate::check)?;
    distinct("gates", given, limits::GATES)
}

pub fn distinct<T: PartialEq>(what: &str, given: Vec<T>, limit: usize) -> Result<Vec<T>> {
    let mut kept = Vec::new();
    for item in given {
        if !kept.contains(&item) {
            kept.push(item);
        }
        at_most(what, kept.len(), limit)?;
    }
    Ok(kept)
}

/// Among several, an error says which draft it is about.
pub fn drafts(given: Vec<Draft>) -> Result<Vec<Draft>> {
    let count = given.len();
    within(
        "the batch",
        count,
        limits::BATCH,
        "cards",
        "add them in parts",
    )?;
    let checked = |(index, given): (usize, _)| match draft(given) {
        Err(error) if count > 1 => Err(Error::Invalid(format!(
            "card {} of {count}: {error}",
            index + 1
        ))),
        checked => checked,
    };
    given.into_iter().enumerate().map(checked).collect()
}

pub fn draft(mut draft: Draft) -> Result<Draft> {
    draft.title = title(&draft.title)?;
    draft.body = body(&draft.body)?;
    draft.labels = labels(&draft.labels)?;
    draft.assignee = assignee(draft.assignee.as_deref())?;
    draft.gates = gates(draft.gates)?;
    draft.dependencies = distinct("dependencies", draft.dependencies, limits::DEPENDENCIES)?;
    if let Some(key) = draft.key.take() {
        within(
            "the key",
            key.len(),
            limits::LINE,
            "bytes",
            "use a hash of it",
        )?;
        draft.key = Some(plain("the key", key.trim().into())?);
    }
    for kept in &mut draft.past.notes {
        kept.text = note(&kept.text)?;
    }
    let notes = weight(&draft.past.notes);
    within(
        "the text of the notes",
        notes,
        limits::ALL_NOTES,
        "bytes",
        "drop some",
    )?;
    Ok(draft)
}

pub fn lease(lease: Duration) -> Result<u32> {
    match (limits::SHORTEST_LEASE..=limits::LONGEST_LEASE).contains(&lease) {
        true => Ok(lease.as_millis() as u32),
        false => Err(Error::Invalid("a lease lasts from 100 ms to 7 days".into())),
    }
}

pub fn filter(filter: &Filter) -> Result<Filter> {
    if !matches!(filter.from, List::Backlog | List::Review) {
        return Err(Error::Invalid(format!(
            "cards are claimed from the backlog or from review, not from {}",
            filter.from
        )));
    }
    lease(filter.lease)?;
    let aliases = filter
        .aliases
        .iter()
        .map(|alias| name("a worker's alias", alias));
    Ok(Filter {
        worker: name("the worker's name", &filter.worker)?,
        aliases: distinct("aliases", aliases.collect::<Result<_>>()?, limits::LABELS)?,
        labels: labels(&filter.labels)?,
        ..*filter
    })
}

pub fn work(mut work: Work) -> Result<Box<Work>> {
    work.traces
        .drain(..work.traces.len().saturating_sub(limits::TRACES));
    at_most("gate results", work.results.len(), limits::RESULTS)?;
    let fits = |text: &String| {
        within(
            "a name in the work",
            text.len(),
            limits::LINE,
            "bytes",
            "shorten it",
        )
    };
    ([&work.branch, &work.base, &work.head].into_iter())
        .chain(
            work.worktree
                .iter()
                .chain(&work.pull_request)
                .chain(&work.traces),
        )
        .try_for_each(fits)?;
    for result in &mut work.results {
        [&result.gate.to_string(), &result.commit, &result.by]
            .into_iter()
            .try_for_each(fits)?;
        result.reason = clipped(&result.reason, limits::REASON);
    }
    Ok(Box::new(work))
}

/// Keeps both ends: a tool says what it did first, and how that went last.
pub fn clipped(text: &str, limit: usize) -> String {
    const GAP: &str = "\n[…]\n";
    if text.len() <= limit {
        return text.into();
    }
    let half = (limit - GAP.len()) / 2;
    let (head, tail) = (
        text.floor_char_boundary(half),
        text.ceil_char_boundary(text.len() - half),
    );
    [&text[..head], GAP, &text[tail..]].concat()
}

/// Line ends become `\n`, and blank lines at either end go. The first line keeps its indent.
pub fn prose(text: &str) -> String {
    let text = text.trim_end().replace("\r\n", "\n").replace('\r', "\n");
    let blank = text.len() - text.trim_start().len();
    text[text[..blank].rfind('\n').map_or(0, |end| end + 1)..].into()
}

fn plain(what: &str, text: String) -> Result<String> {
    match text.chars().find(|c| c.is_control()) {
        _ if text.is_empty() => Err(empty(what)),
        Some(c) => Err(Error::Invalid(format!(
            "{what}, {}, has the control character U+{:04X}; remove it",
            quoted(&text),
            u32::from(c)
        ))),
        None => Ok(text),
    }
}

fn empty(what: &str) -> Error {
    Error::Invalid(format!("{what} is empty"))
}

fn within(what: &str, size: usize, limit: usize, unit: &str, remedy: &str) -> Result<()> {
    match size <= limit {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "{what} has {size} {unit}, and the limit is {limit}; {remedy}"
        ))),
    }
}

fn at_most(what: &str, count: usize, limit: usize) -> Result<()> {
    match count <= limit {
        true => Ok(()),
        false => Err(Error::Invalid(format!(
            "there are more than {limit} {what}; drop some"
        ))),
    }
}
