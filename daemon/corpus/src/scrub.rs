//! Keeping secrets out of a case.
//!
//! Each secret gives way to one plain word, the same in files, command lines and output. A replay
//! of `cat .env` therefore still prints what is on record.

use std::collections::{HashMap, HashSet};

use aho_corasick::{AhoCorasick, MatchKind};
use belay_secrets::{MIN_VALUE_BYTES, Secrets};
use belay_snapshot::Unstored;
use serde_json::Value;

use crate::{
    Body, Case, Error, Finding, Kind, Result, StandIn, body::STAND_IN, check::STAND_INS,
    compressed::Search,
};

/// Belay's own hexadecimal, which a pattern for tokens must leave usable.
const IDENTIFIERS: [&str; 10] = [
    "step",
    "id",
    "after_step",
    "overlaps",
    "also_undone",
    "undo",
    "redo",
    "restore",
    "accept",
    "truncated",
];

type Change<'a> = &'a mut dyn FnMut(&mut Vec<u8>);

impl Case {
    /// [`Body::scrub`], and the same for what the head quotes.
    pub fn scrub(&mut self, secrets: &Secrets) -> Result<()> {
        self.body.scrub(secrets)?;
        let head = &mut self.head;
        let findings = head.verdict.findings.iter_mut().flat_map(Finding::texts);
        for text in findings.chain(head.label.as_mut().map(|it| &mut it.note)) {
            *text = secrets.redact_str(text).into();
        }
        self.summarise();
        Ok(())
    }
}

impl Body {
    /// Replaces what `secrets` finds, and the secrets of `.env` files. A compressed file that holds
    /// any is left out.
    pub fn scrub(&mut self, secrets: &Secrets) -> Result<()> {
        self.replace(secrets, true)?;
        let unlisted = self.dotenv_values();
        if unlisted.is_empty() {
            return Ok(());
        }
        let unlisted = Secrets::values_only(&unlisted).map_err(|_| Error::TooLarge(STAND_INS))?;
        // `no-secret-written` did not know of them in the workspace, and must not in the case.
        self.replace(&unlisted, false)
    }

    fn replace(&mut self, secrets: &Secrets, can_be_sure: bool) -> Result<()> {
        let mut stand_ins = std::mem::take(&mut self.stand_ins);
        let earlier: HashSet<Vec<u8>> =
            (stand_ins.iter().map(|it| it.text.clone().into())).collect();
        let finds = |text: &[u8]| {
            let mut finds = secrets.find_all(text);
            finds.retain(|it| !earlier.contains(&text[it.range.clone()]));
            finds
        };
        let opaque = self.search_compressed(&|text| !finds(text).is_empty());

        let mut replaced = HashMap::<Vec<u8>, usize>::new();
        self.each_text(&opaque, &mut |text| {
            let (mut clean, mut done) = (Vec::new(), 0);
            for found in finds(text) {
                let next = stand_ins.len();
                let index = *(replaced.entry(text[found.range.clone()].into())).or_insert(next);
                if index == next {
                    let word = found.label.replace(['.', '-'], "_");
                    stand_ins.push(StandIn {
                        text: format!("{STAND_IN}{}_{word}", next + 1),
                        label: found.label,
                        sure: false,
                    });
                }
                stand_ins[index].sure |= found.sure && can_be_sure;
                clean.extend_from_slice(&text[done..found.range.start]);
                clean.extend_from_slice(stand_ins[index].text.as_bytes());
                done = found.range.end;
            }
            if done > 0 {
                clean.extend_from_slice(&text[done..]);
                *text = clean;
            }
        });

        // A guess is recognised by what stands before it, and may occur without that as well.
        replaced.retain(|secret, _| secret.len() >= MIN_VALUE_BYTES);
        let (texts, words): (Vec<_>, Vec<_>) = (replaced.iter())
            .map(|(secret, &index)| (secret, &stand_ins[index].text))
            .unzip();
        if !texts.is_empty() {
            let mut builder = AhoCorasick::builder();
            let searcher = builder.match_kind(MatchKind::LeftmostLongest).build(texts);
            let searcher = searcher.map_err(|_| Error::TooLarge(STAND_INS))?;
            self.search_compressed(&|text| searcher.is_match(text));
            self.each_text(&opaque, &mut |text| {
                if searcher.is_match(&text[..]) {
                    *text = searcher.replace_all_bytes(text, &words);
                }
            });
        }
        self.stand_ins = stand_ins;
        Ok(())
    }

    /// Leaves out the compressed contents that hold a secret, and returns the other ones.
    fn search_compressed(&mut self, is_secret: &dyn Fn(&[u8]) -> bool) -> HashSet<usize> {
        let (mut clean, mut tainted) = (HashSet::new(), HashSet::new());
        let mut search = Search::new(is_secret);
        for (index, content) in self.contents.iter().enumerate() {
            match search.holds_secret(content) {
                // A secret may stand in a gzip file's header, or follow a stream.
                Some(false) if !is_secret(content) => clean.insert(index),
                Some(_) => tainted.insert(index),
                None => false,
            };
        }
        self.erase(&tainted);
        clean
    }

    /// Empties these contents. The files that had them are then known by name only.
    pub(crate) fn erase(&mut self, contents: &HashSet<usize>) {
        for node in self.nodes() {
            if matches!(node.kind, Kind::File(index) if contents.contains(&index)) {
                node.kind = Kind::Unstored(Unstored::Unreadable);
            }
        }
        for &index in contents {
            self.contents[index] = Vec::new();
        }
    }

    fn each_text(&mut self, opaque: &HashSet<usize>, change: Change<'_>) {
        let contents = self.contents.iter_mut().enumerate();
        for (_, content) in contents.filter(|(index, _)| !opaque.contains(index)) {
            change(content);
        }
        change(&mut self.workspace.0);
        for item in self.snapshots.iter_mut().flatten() {
            change(&mut item.path.0);
            if let Some(Kind::Symlink(target)) = item.node.as_mut().map(|it| &mut it.kind) {
                change(&mut target.0);
            }
        }
        for value in self.records.iter_mut().chain([&mut self.settings]) {
            each_string(value, change);
        }
    }
}

fn each_string(value: &mut Value, change: Change<'_>) {
    match value {
        Value::String(text) => {
            let mut bytes = std::mem::take(text).into_bytes();
            change(&mut bytes);
            *text = String::from_utf8_lossy(&bytes).into();
        }
        Value::Array(items) => items.iter_mut().for_each(|it| each_string(it, change)),
        // A name that is not UTF-8.
        Value::Object(fields)
            if let Some(Value::String(digits)) = fields.get("hex")
                && let Ok(mut bytes) = hex::decode(digits) =>
        {
            change(&mut bytes);
            fields.insert("hex".into(), hex::encode(bytes).into());
        }
        Value::Object(fields) => (fields.iter_mut())
            .filter(|(key, _)| !IDENTIFIERS.contains(&key.as_str()))
            .for_each(|(_, it)| each_string(it, change)),
        _ => {}
    }
}
