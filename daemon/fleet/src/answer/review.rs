//! A reviewer's answer.

use super::{
    Decision, Error, Review,
    find::{self, field, index, list},
    refuse,
};
use crate::text;

const NOTES_BYTES: usize = 8 << 10;
const REASON_BYTES: usize = 1 << 10;

pub fn review(output: &str, nonce: &str, manual_gates: usize) -> Result<Review, Error> {
    let answer = find::last(output, nonce)?;
    let approves = match &*find::text(&answer, "verdict")?.to_lowercase() {
        "approve" | "approved" => true,
        "reject" | "rejected" => false,
        _ => return refuse("`verdict` has to be `approve` or `reject`"),
    };
    let mut decisions = vec![None; manual_gates];
    for entry in list(&answer, "gates")? {
        let Some(gate) = index(field(entry, "gate"), manual_gates) else {
            return refuse(format!(
                "`gates` is for manual gates alone, by number, and the card has {manual_gates}"
            ));
        };
        let Some(passed) = field(entry, "passed").as_bool() else {
            return refuse("`passed` has to be true or false");
        };
        let reason = text::block(&find::text(entry, "reason")?, REASON_BYTES);
        if decisions[gate]
            .replace(Decision { passed, reason })
            .is_some()
        {
            return refuse(format!("manual gate {} is decided twice", gate + 1));
        }
    }
    if let Some(gate) = decisions.iter().position(Option::is_none) {
        return refuse(format!("manual gate {} is not decided", gate + 1));
    }
    let decisions = Vec::from_iter(decisions.into_iter().flatten());
    let failed = (decisions.iter().zip(1..).filter(|(it, _)| !it.passed))
        .map(|(it, number)| format!("\nManual gate {number} failed. {}", it.reason));
    let notes = text::block(
        &(find::text(&answer, "notes")? + &String::from_iter(failed)),
        NOTES_BYTES,
    );
    let approved = approves && decisions.iter().all(|it| it.passed);
    if !approved && notes.is_empty() {
        return refuse("a rejection needs `notes` that say what has to change");
    }
    Ok(Review {
        approved,
        notes,
        decisions,
    })
}
