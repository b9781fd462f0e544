//! Collecting what gates came to, and wording it for the card and for the agent.

use belay_board::{Gate, GateResult, GateStatus};
use belay_secrets::Secrets;

use super::{Judged, Outcome};
use crate::statement::SuiteRun;

const FEEDBACK_BYTES: usize = 16 << 10;
/// Failures past this many wait for the next pass.
const FAILURES_TOLD: usize = 8;
const TESTS_QUOTED: usize = 5;
const LINE_BYTES: usize = 600;
const NOTES: usize = 20;

const PREAMBLE: &str = "Belay ran the gates on a clean checkout of your commit, with no network. \
    Files that git ignores are not there, nor is anything that you installed.\n";

pub(super) struct Sheet<'a> {
    commit: &'a str,
    /// Each with what shows it.
    results: Vec<(GateResult, String)>,
    notes: Vec<String>,
}

/// One that every card gets.
pub(super) fn check(name: &str) -> Gate {
    Gate::Check { name: name.into() }
}

impl<'a> Sheet<'a> {
    pub fn new(commit: &'a str) -> Self {
        Self {
            commit,
            results: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn pass(&mut self, gate: Gate, reason: impl Into<String>) {
        self.add(gate, GateStatus::Passed, reason.into(), String::new());
    }

    pub fn fail(&mut self, gate: Gate, reason: impl Into<String>, evidence: String) {
        self.add(gate, GateStatus::Failed, reason.into(), evidence);
    }

    pub fn cannot_run(&mut self, gate: Gate, reason: impl Into<String>) {
        self.add(gate, GateStatus::NotRun, reason.into(), String::new());
    }

    pub fn unverified(&mut self, gate: Gate, reason: String) {
        self.add(gate, GateStatus::Unverified, reason, String::new());
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    fn add(&mut self, gate: Gate, status: GateStatus, reason: String, evidence: String) {
        let result = GateResult {
            gate,
            status,
            commit: self.commit.into(),
            reason,
            by: "belay".into(),
        };
        self.results.push((result, evidence));
    }

    pub fn close(mut self, gates: &[Gate], secrets: &Secrets) -> Judged {
        for gate in gates.iter().filter(|it| matches!(it, Gate::Manual { .. })) {
            let reason = "a reviewer decides it".into();
            self.add(gate.clone(), GateStatus::Pending, reason, String::new());
        }
        for (result, _) in &mut self.results {
            result.reason = line(secrets, &result.reason);
        }
        let with = |status| Vec::from_iter(self.results.iter().filter(|it| it.0.status == status));
        let (failed, unrun) = (with(GateStatus::Failed), with(GateStatus::NotRun));
        let first = |all: &[&(GateResult, String)], what| {
            let GateResult { gate, reason, .. } = &all[0].0;
            match all.len() - 1 {
                0 => format!("`{gate}` {what}: {reason}"),
                more => format!("`{gate}` {what}: {reason} (and {more} more)"),
            }
        };
        let (outcome, summary) = if !unrun.is_empty() {
            (Outcome::CannotRun, first(&unrun, "cannot run"))
        } else if !failed.is_empty() {
            (Outcome::Failed, first(&failed, "failed"))
        } else {
            let lists = [GateStatus::Passed, GateStatus::Unverified].map(|status| {
                let names = Vec::from_iter(with(status).iter().map(|it| it.0.gate.to_string()));
                (!names.is_empty()).then(|| format!("{status}: {}", names.join(", ")))
            });
            let lists = Vec::from_iter(lists.into_iter().flatten());
            (Outcome::Passed, lists.join("; "))
        };

        let mut seen = std::collections::HashSet::new();
        let notes = self.notes.iter().filter(|it| seen.insert(*it));
        let mut notes = Vec::from_iter(notes.map(|it| line(secrets, it)));
        if notes.len() > NOTES {
            let more = notes.split_off(NOTES).len();
            notes.push(format!("{more} more notes are not listed"));
        }
        Judged {
            outcome,
            summary: line(secrets, &summary),
            feedback: feedback(&failed, secrets),
            notes,
            results: self.results.into_iter().map(|it| it.0).collect(),
        }
    }
}

fn feedback(failed: &[&(GateResult, String)], secrets: &Secrets) -> String {
    if failed.is_empty() {
        return String::new();
    }
    let told = &failed[..failed.len().min(FAILURES_TOLD)];
    let share = (FEEDBACK_BYTES - PREAMBLE.len()) / told.len();
    let mut text = String::from(PREAMBLE);
    for (at, (result, evidence)) in told.iter().enumerate() {
        let is_repeat = told[..at].iter().any(|it| it.1 == *evidence);
        let evidence = if is_repeat { "" } else { evidence.trim_end() };
        let part = format!("\nFAILED {}: {}\n{evidence}\n", result.gate, result.reason);
        text += &excerpt(secrets, &part, share);
    }
    text
}

/// Why a run did not pass, in its runner's words.
pub(super) fn evidence(run: &SuiteRun) -> String {
    let failures = run.tests.failures().filter(|it| !it.1.message.is_empty());
    let quotes = failures.map(|(name, test)| format!("--- {name}\n{}\n", test.message));
    match quotes.take(TESTS_QUOTED).collect::<String>() {
        none if none.is_empty() => run.output.clone(),
        quotes => quotes,
    }
}

/// A tool's text, without its middle if it is longer than `limit`. Secrets go first, since part of
/// one would not be recognised.
pub(super) fn excerpt(secrets: &Secrets, text: &str, limit: usize) -> String {
    const GAP: &str = "\n[…]\n";
    let is_unprintable = |c: char| c.is_control() && c != '\n' && c != '\t';
    let text = text.replace(is_unprintable, "");
    let text = secrets.redact_str(&text);
    if text.len() <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(GAP.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    [start, GAP, end].concat()
}

pub(super) fn line(secrets: &Secrets, text: &str) -> String {
    excerpt(secrets, text, LINE_BYTES).replace(char::is_control, " ")
}

#[test]
fn feedback_is_bounded_and_keeps_both_ends_of_each_failure() {
    let mut sheet = Sheet::new("head");
    for number in 0..100 {
        let output = format!("start{number}\x1b{}end{number}", "é".repeat(50_000));
        sheet.fail(check(&format!("check{number}")), "a\nb", output);
    }
    let judged = sheet.close(&[], Secrets::builtin());
    assert_eq!(judged.summary, "`check0` failed: a b (and 99 more)");
    assert!(judged.feedback.len() <= FEEDBACK_BYTES && !judged.feedback.contains('\x1b'));
    for word in ["check0", "start0", "end0", "start7", "end7"] {
        assert!(judged.feedback.contains(word), "no {word}");
    }
}
