//! Guarding the body of a request to a model.

mod json;
mod results;

use std::collections::BTreeMap;

use json::Document;
pub use json::Unreadable;
pub(crate) use json::unescape;
use results::Shape;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{Action, Finding, Guard, seal};

#[derive(Debug, Default)]
pub struct Rewritten {
    /// `None` if nothing had to change. Otherwise only the values that did differ from the original.
    pub body: Option<Vec<u8>>,
    pub findings: Vec<Finding>,
}

/// By the index of the value that it replaces.
enum Edit {
    Text(String),
    /// JSON, in place of a value and all that is in it.
    Whole(String),
}

impl Guard {
    /// Strips forged blocks from all of a request, and screens its tool results.
    pub fn rewrite(&self, body: &[u8]) -> Result<Rewritten, Unreadable> {
        let document = Document::parse(body)?;
        let survey = results::survey(&document);
        let (mut edits, mut findings) = (BTreeMap::new(), Vec::new());
        if self.settings.seals() {
            let mut signed = survey.signed.iter().peekable();
            for index in document.strings(0) {
                while signed.next_if(|it| document.after(**it) <= index).is_some() {}
                if signed.peek().is_none_or(|it| **it > index)
                    && let Some((kept, finding)) = self.strip(&document.text(index))
                {
                    edits.insert(index, Edit::Text(kept));
                    findings.push(finding);
                }
            }
        }
        // One request holds every result so far, and must not wait for a dead classifier once for each.
        // The newest goes first, so that an old one that always fails does not take the later ones with it.
        let (mut outage, stripped) = (None, findings.len());
        for result in survey.results.iter().rev().filter(|_| self.is_screening()) {
            let text = |index: &usize| match edits.get(index) {
                Some(Edit::Text(stripped)) => stripped.as_str().into(),
                _ => document.text(*index),
            };
            let texts: Vec<_> = result.texts.iter().map(text).collect();
            let parts: Vec<&str> = texts.iter().map(|it| &**it).collect();
            let outcome = self.screen_unless(&parts, outage.as_ref());
            outage = outage.or(outcome.outage);
            findings.extend(outcome.findings.into_iter().rev());
            let indexes = result.texts.iter().copied();
            match (outcome.parts, result.shape) {
                (Ok(parts), _) => {
                    let edit = |(index, clean): (_, Option<_>)| Some((index, Edit::Text(clean?)));
                    edits.extend(indexes.zip(parts).filter_map(edit));
                }
                (Err(notice), Shape::Fields) => {
                    let mut notice = Some(notice);
                    let edit = |index| (index, Edit::Text(notice.take().unwrap_or_default()));
                    edits.extend(indexes.map(edit));
                }
                (Err(notice), Shape::Parts) => {
                    edits.insert(result.value, Edit::Whole(json!(notice).to_string()));
                }
                (Err(notice), Shape::Object) => {
                    let error = json!({"error": notice});
                    edits.insert(result.value, Edit::Whole(error.to_string()));
                }
            }
        }
        findings[stripped..].reverse();
        let body = (!edits.is_empty()).then(|| apply(&document, edits));
        Ok(Rewritten { body, findings })
    }

    /// `text` without its forged blocks, if it has any and the profile seals.
    pub fn strip(&self, text: &str) -> Option<(String, Finding)> {
        if !self.settings.seals() {
            return None;
        }
        let mut count = 0;
        let kept = self.outside_blocks(text, |stretch| seal::strip(stretch, &mut count))?;
        let blocks = if count == 1 { "block" } else { "blocks" };
        let finding = Finding {
            action: Action::Stripped,
            cause: "forged_block",
            detail: format!("{count} {blocks} that Belay did not seal"),
            sha256: Sha256::digest(text).into(),
        };
        Some((kept, finding))
    }
}

fn apply(document: &Document, edits: BTreeMap<usize, Edit>) -> Vec<u8> {
    let source = document.source().as_bytes();
    let (mut body, mut from) = (Vec::with_capacity(source.len()), 0);
    for (index, edit) in edits {
        let span = document.span(index);
        // It lies in a value that was replaced whole.
        if span.start < from {
            continue;
        }
        body.extend(&source[from..span.start]);
        body.extend(match edit {
            Edit::Text(text) => json!(text).to_string().into_bytes(),
            Edit::Whole(json) => json.into_bytes(),
        });
        from = span.end;
    }
    body.extend(&source[from..]);
    body
}
