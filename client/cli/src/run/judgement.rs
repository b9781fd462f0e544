//! What is said of a step that broke an invariant or weakened a test.

use belay_sdk::v1::{Judgement, Status};
use serde_json::{Value, json};

use crate::{
    commands::{revert, verify},
    json, text,
};

pub fn to_json(judgement: &Judgement) -> Value {
    json!({
        "findings": json::list(&judgement.findings, verify::finding),
        "enforced": judgement.enforced,
        "undo": judgement.revert.as_ref().map(revert::to_json),
        "objection": judgement.objection,
    })
}

/// Only a FAIL is worth breaking the quiet for.
pub fn to_text(judgement: &Judgement, quiet: bool) -> String {
    if quiet && (judgement.findings.iter()).all(|it| it.status() != Status::Fail) {
        return String::new();
    }
    let lines = judgement.objection.lines().map(|it| text::line(it) + "\n");
    format!("belay: {}", String::from_iter(lines))
}
