//! What Belay and other trackers call a card's fields, and their values.

use std::{collections::HashMap, sync::LazyLock};

use crate::List;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Title,
    Body,
    List,
    /// Anything but a "no" means that the card is done.
    Done,
    Labels,
    Priority,
    Assignee,
    Dependencies,
    /// Dependencies that a tracker lists whether or not they were exported.
    Links,
    Gates,
    /// What other rows of the file call this one.
    Id,
    /// Names the card for good, so that a later import knows it again.
    Key,
    Created,
    Notes,
    /// Exported, and stamped anew on import.
    Stamped,
}

/// Of several columns for one field, the one that is named first here counts.
const NAMES: [(Field, &str); 15] = [
    (
        Field::Title,
        "title summary cardname cardtitle issuetitle taskname tasktitle subject task name card item",
    ),
    (Field::Body, "body description carddescription desc details"),
    (
        Field::List,
        "list listname status statuscategory state column sectioncolumn section stage",
    ),
    (
        Field::Done,
        "done completed complete completedat closed closedat archived checked",
    ),
    (Field::Labels, "labels label tags tag"),
    (Field::Priority, "priority prio"),
    (
        Field::Assignee,
        "assignee assignees assignedto assigneeusername",
    ),
    (
        Field::Dependencies,
        "dependencies dependency dependson deps blockedby needs",
    ),
    (Field::Links, "inwardissuelinkblocks blockedbydependencies"),
    (Field::Gates, "gates gate"),
    (Field::Id, "number iid id issueid cardid taskid"),
    (Field::Key, "key issuekey htmlurl weburl url cardurl"),
    (Field::Created, "created createdat"),
    (Field::Notes, "notes note comments comment"),
    (
        Field::Stamped,
        "origin hops followups attempts updated updatedat history claim work token idlist",
    ),
];

/// A field, and how far down its names this one is.
pub(super) type Column = (Field, usize);

static COLUMNS: LazyLock<HashMap<&str, Column>> = LazyLock::new(|| {
    let ranked = |(field, names): (_, &'static str)| {
        names.split(' ').zip((0..).map(move |rank| (field, rank)))
    };
    NAMES.into_iter().flat_map(ranked).collect()
});

pub(super) fn column(name: &str) -> Option<Column> {
    let name = match name.trim() {
        "#" => "number".into(),
        long if long.len() > 64 => return None,
        name => letters(name),
    };
    COLUMNS.get(name.as_str()).copied()
}

/// `In Progress`, `in_progress` and `🚧 In progress (3)` are all `inprogress`.
fn letters(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphabetic())
        .flat_map(char::to_lowercase)
        .collect()
}

fn among<T: Copy>(table: &[(T, &str)], text: &str) -> Option<T> {
    let word = letters(text);
    let has_word = |(_, words): &&(T, &str)| words.split(' ').any(|known| known == word);
    table.iter().find(has_word).map(|(value, _)| *value)
}

pub(super) fn list(status: &str) -> Option<List> {
    const STATUSES: [(List, &str); 5] = [
        (
            List::Backlog,
            "backlog todo open opened reopened new ready next upnext notstarted planned selectedfordevelopment",
        ),
        (
            List::Review,
            "review inreview codereview needsreview readyforreview triage",
        ),
        (
            List::InProgress,
            "inprogress doing started active wip ongoing indevelopment",
        ),
        (List::Blocked, "blocked onhold waiting stuck paused"),
        (
            List::Done,
            "done closed resolved complete completed finished fixed merged shipped released cancelled canceled wontdo wontfix duplicate archived",
        ),
    ];
    among(&STATUSES, status)
}

/// What people type into a cell that they mean to leave empty.
pub(super) fn is_filler(field: Field, value: &str) -> bool {
    const FILLERS: [&str; 6] = ["-", "–", "—", "n/a", "none", "unassigned"];
    !matches!(field, Field::Title | Field::Body | Field::Notes)
        && (FILLERS.iter()).any(|filler| filler.eq_ignore_ascii_case(value.trim()))
}

/// A yes, a no, a percentage, or the date on which it was done.
pub(super) fn is_done(value: &str) -> Option<bool> {
    match value {
        "0" | "-" | "☐" => Some(false),
        "1" | "100%" | "100 %" | "✓" | "✔" | "✅" | "☑" => Some(true),
        _ if value.ends_with('%') => Some(false),
        // GitHub's tool gives the year 1 for "never".
        _ if value.starts_with("0001-") => Some(false),
        _ if value.bytes().filter(u8::is_ascii_digit).count() >= 4 => Some(true),
        _ => among(&[(true, "true yes y x done"), (false, "false no n")], value),
    }
}

pub(super) fn priority(value: &str) -> Option<i32> {
    const WORDS: [(i32, &str); 5] = [
        (2, "highest blocker critical urgent"),
        (1, "high major"),
        (0, "medium normal none nopriority"),
        (-1, "low minor"),
        (-2, "lowest trivial"),
    ];
    // Three zeros may be thousands.
    let zeros = [".0", ".00", ",0", ",00"];
    let whole = zeros.iter().find_map(|zeros| value.strip_suffix(zeros));
    match value.as_bytes() {
        [b'P' | b'p', level @ b'0'..=b'4', rest @ ..]
            if !rest.first().is_some_and(u8::is_ascii_digit) =>
        {
            Some(2 - i32::from(level - b'0'))
        }
        _ => {
            (whole.unwrap_or(value).replace('−', "-").parse().ok()).or_else(|| among(&WORDS, value))
        }
    }
}

/// One gate to a line. Commas and semicolons part them too, up to one that has a colon and so may
/// hold either.
pub(super) fn gates(cell: &str) -> impl Iterator<Item = &str> {
    let of_line = |line| {
        let (plain, last) = match str::find(line, ':') {
            Some(colon) => line.split_at(line[..colon].rfind([',', ';']).map_or(0, |end| end + 1)),
            None => (line, ""),
        };
        plain.split([',', ';']).chain([last])
    };
    cell.lines()
        .flat_map(of_line)
        .filter(|gate| !gate.trim().is_empty())
}
