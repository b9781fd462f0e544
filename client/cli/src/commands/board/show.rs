//! Cards for people. An agent or an imported file may have worded any part of one.

use std::time::{Duration, UNIX_EPOCH};

use belay_sdk::v1::{BoardChange, Card, CardGateResult, CardWork};

use crate::text;

/// Of each list, unless one is named.
const ROWS: usize = 30;
const TITLE_WIDTH: usize = 100;
const REASON_LINES: usize = 12;

/// A card among others: its title, and whatever is not the usual.
fn summary(card: &Card) -> String {
    let mut line = text::clip(&card.title, TITLE_WIDTH);
    if !card.labels.is_empty() {
        line += &format!("  [{}]", card.labels.join(", "));
    }
    let failed = results(card).iter().filter(|it| it.status == "failed");
    let details = [
        (card.priority != 0).then(|| format!("priority {}", card.priority)),
        (!card.assignee.is_empty()).then(|| format!("for {}", card.assignee)),
        holder(card).map(|it| format!("held by {it}")),
        (!card.waiting_for.is_empty() && card.list != "done").then(|| {
            format!(
                "waits for {}",
                text::some_of(card.waiting_for.iter().cloned(), 2)
            )
        }),
        (card.attempts > 0).then(|| text::count(card.attempts.into(), "attempt")),
        Some(failed.count() as u64)
            .filter(|it| *it > 0)
            .map(|it| text::count(it, "failed gate")),
        (card.work.as_ref().filter(|it| !it.head.is_empty())).map(|it| it.branch.clone()),
    ];
    let details = Vec::from_iter(details.into_iter().flatten());
    if !details.is_empty() {
        line += &format!("  ({})", details.join("; "));
    }
    text::line(line)
}

fn results(card: &Card) -> &[CardGateResult] {
    card.work.as_ref().map_or(&[], |it| &it.results)
}

fn holder(card: &Card) -> Option<String> {
    let claim = card.claim.as_ref()?;
    let end = Duration::from_millis(claim.expires_unix_ms.max(0).cast_unsigned());
    let left = end.saturating_sub(UNIX_EPOCH.elapsed().unwrap_or_default());
    let left = humantime::format_duration(Duration::from_secs(left.as_secs_f64().ceil() as u64));
    Some(format!("{}, {left} left", claim.worker))
}

pub fn line(card: &Card) -> String {
    let (id, list) = (text::line(&card.id), text::line(&card.list));
    format!("{id}  {list}  {}\n", summary(card))
}

pub fn change(change: &BoardChange) -> String {
    let event = change.event.clone().unwrap_or_default();
    let (time, title) = (text::time(event.unix_ms), text::clip(&change.title, 50));
    text::line(format!(
        "{time}  {}  {title}: {} ({})",
        change.id, event.text, event.by
    )) + "\n"
}

/// Cards under their lists' names. They come list by list.
pub struct Table {
    rows_each: usize,
    /// Each list's name, how many cards it has, and the rows that are shown.
    lists: Vec<(String, usize, String)>,
}

impl Table {
    pub fn new(is_overview: bool) -> Self {
        Self {
            rows_each: if is_overview { ROWS } else { usize::MAX },
            lists: Vec::new(),
        }
    }

    pub fn push(&mut self, card: &Card) {
        let (_, count, rows) = match self.lists.last_mut() {
            Some(last) if last.0 == card.list => last,
            _ => self.lists.push_mut((card.list.clone(), 0, String::new())),
        };
        *count += 1;
        if *count <= self.rows_each {
            *rows += &format!("  {}  {}\n", text::line(&card.id), summary(card));
        }
    }

    pub fn finish(self) -> String {
        let sections = self.lists.into_iter().map(|(name, count, rows)| {
            let name = text::line(name);
            match count.saturating_sub(self.rows_each) {
                0 => format!("{name} ({count})\n{rows}"),
                more => format!(
                    "{name} ({count})\n{rows}  and {more} more, which --list {name} shows\n"
                ),
            }
        });
        Vec::from_iter(sections).join("\n")
    }
}

/// Indented, so that it cannot pass for a heading or for another's note.
fn indented<'a>(depth: usize, lines: impl Iterator<Item = &'a str>) -> String {
    let line = |it| {
        format!("{:depth$}{}", "", text::block(it))
            .trim_end()
            .to_owned()
            + "\n"
    };
    lines.map(line).collect()
}

pub fn full(card: &Card, dependencies: &[Card]) -> String {
    let origin = card.origin.as_ref().map_or("", |it| &it.text);
    let work = card.work.clone().unwrap_or_default();
    let unless_zero = |number: i64| {
        if number == 0 {
            String::new()
        } else {
            number.to_string()
        }
    };
    let rows = [
        ("list", card.list.clone()),
        ("held by", holder(card).unwrap_or_default()),
        ("labels", card.labels.join(", ")),
        ("priority", unless_zero(card.priority.into())),
        ("assignee", card.assignee.clone()),
        ("attempts", unless_zero(card.attempts.into())),
        (
            "added",
            format!("{}, {origin}", text::time(card.created_unix_ms)),
        ),
        ("key", card.key.clone()),
        ("branch", work.branch.clone()),
        ("base", short(&work.base).into()),
        ("head", short(&work.head).into()),
        ("worktree", work.worktree.clone()),
        ("traces", work.traces.join(", ")),
        ("pull request", work.pull_request.clone()),
    ];
    let rows = rows.iter().filter(|(_, value)| !value.is_empty());
    let mut all = text::line(format!("{}  {}", card.id, card.title)) + "\n";
    all.extend(rows.map(|(name, value)| format!("  {name:12}  {}\n", text::line(value))));

    let notes = card.notes.iter().map(|note| {
        let (time, by) = (text::time(note.unix_ms), text::line(&note.by));
        format!("  {time}  {by}\n{}", indented(4, note.text.lines()))
    });
    let history = card.history.iter().map(|it| {
        text::line(format!(
            "  {}  {} ({})",
            text::time(it.unix_ms),
            it.text,
            it.by
        )) + "\n"
    });
    let sections = [
        ("Body", indented(2, card.body.lines())),
        (
            "Depends on",
            dependencies
                .iter()
                .map(|it| format!("  {}", line(it)))
                .collect(),
        ),
        ("Gates", gates(&card.gates, &work)),
        ("Notes", notes.collect()),
        ("History", history.collect()),
    ];
    let sections = sections.iter().filter(|(_, lines)| !lines.is_empty());
    all.extend(sections.map(|(name, lines)| format!("\n{name}\n{lines}")));
    all
}

fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}

/// The results include what Belay checks of every card.
fn gates(named: &[String], work: &CardWork) -> String {
    let untried = (named.iter()).filter(|gate| work.results.iter().all(|it| it.gate != **gate));
    let untried = untried.map(|gate| format!("  {:10} {}\n", "untried", text::line(gate)));
    let judged = work.results.iter().map(|it| {
        let stale = match it.commit == work.head {
            true => String::new(),
            false => format!(", on {} and not on the head", short(&it.commit)),
        };
        let (status, reason) = (it.status.replace('_', " "), it.reason.lines());
        let is_cut = reason.clone().count() > REASON_LINES;
        let reason = (reason.take(REASON_LINES)).chain(is_cut.then_some("… --json has the rest"));
        let line = text::line(format!("  {status:10} {}  ({}{stale})", it.gate, it.by));
        format!("{line}\n{}", indented(13, reason))
    });
    untried.chain(judged).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_on_an_older_commit_is_marked() {
        let result = |gate: &str, commit: &str| CardGateResult {
            gate: gate.into(),
            status: "passed".into(),
            commit: commit.into(),
            reason: "3 tests\x1b[2J".into(),
            by: "belay".into(),
        };
        let work = CardWork {
            head: "bb".into(),
            results: vec![result("pytest", "bb"), result("cargo", "aa")],
            ..Default::default()
        };
        let shown = gates(&["pytest".into(), "manual:reads well".into()], &work);
        let expected = [
            "untried    manual:reads well",
            "passed     pytest  (belay)",
            r"3 tests\x1b[2J",
            "passed     cargo  (belay, on aa and not on the head)",
            r"3 tests\x1b[2J",
        ];
        assert_eq!(Vec::from_iter(shown.lines().map(str::trim)), expected);
    }
}
