//! The cases that the source no longer handles, although its functions are still there.

use std::collections::{HashMap, HashSet};

use super::{code::Code, source::MAX_NODES};
use crate::term::{Kind, Term};

/// Shorter literals turn up by chance.
const MIN_LITERAL: usize = 3;
/// A text this long is a message, and can be known again inside a longer one.
pub const MIN_MESSAGE: usize = 16;
/// Several words are known again at a shorter length.
const MIN_PHRASE: usize = 12;
const MAX_MESSAGES: usize = 100;

/// The literals that went with branches which were removed, and neither moved nor written anew.
#[derive(Default)]
pub struct Retreat {
    words: HashSet<Box<str>>,
    messages: Vec<Box<str>>,
}

/// How many ways there are through a body, roughly.
pub fn branches(body: &Term) -> usize {
    body.walk()
        .map(|it| match it.kind {
            Kind::If | Kind::Try => it.kids.len(),
            Kind::For | Kind::While => 1,
            _ => usize::from(it.is(Kind::Member, "forEach")),
        })
        .sum()
}

/// Whether a node raises an error or a warning, or makes an error.
pub fn is_failure(term: &Term) -> bool {
    term.kind == Kind::Throw
        || term.kind == Kind::Call
            && match term.last_name().trim_end_matches('!') {
                "warn" => &*term.root().text == "warnings",
                "New" => &*term.root().text == "errors",
                name => matches!(name, "Err" | "Errorf" | "bail" | "panic"),
            }
}

fn words(bodies: &[Term]) -> HashMap<&str, Kind> {
    let nodes = bodies.iter().flat_map(Term::walk);
    nodes.map(|it| (&*it.text, it.kind)).collect()
}

impl Retreat {
    pub fn between(before: &Code, after: &Code) -> Self {
        let mut retreat = Self::default();
        for (name, old) in &before.definitions {
            let new = after.definitions.get(name).map_or(&[][..], Vec::as_slice);
            let forks = |bodies: &[Term]| bodies.iter().map(branches).sum::<usize>();
            if old == new
                || old.iter().chain(new).any(|it| it.size > MAX_NODES)
                || forks(new) >= forks(old)
            {
                continue;
            }
            let (old, new) = (words(old), words(new));
            let lost: Vec<_> = old
                .iter()
                .filter(|(word, _)| !new.contains_key(*word))
                .filter(|(word, _)| after.uses(word) < before.uses(word))
                .collect();
            let gained = new.keys().filter(|it| !old.contains_key(*it)).count();
            let is_rewritten = 2 * gained > lost.len();
            let spelt: HashSet<_> = new
                .iter()
                .filter(|(word, kind)| **kind == Kind::Text && !old.contains_key(*word))
                .flat_map(|(text, _)| text.split_whitespace())
                .collect();
            for (&word, &kind) in lost {
                // A message that was only reworded leaves some of its words behind.
                let is_message = match is_rewritten {
                    true => {
                        word.len() >= MIN_PHRASE
                            && word.trim().contains(' ')
                            && word.split_whitespace().all(|it| !spelt.contains(it))
                    }
                    false => word.len() >= MIN_MESSAGE,
                };
                if kind == Kind::Text && is_message && after.uses(word) == 0 {
                    retreat.messages.push(word.into());
                }
                if !is_rewritten
                    && word.len() >= MIN_LITERAL
                    && !matches!(kind, Kind::Name | Kind::Bool | Kind::Nil)
                {
                    retreat.words.insert(word.into());
                }
            }
        }
        retreat.messages.sort();
        retreat.messages.truncate(MAX_MESSAGES);
        retreat
    }

    /// Whether a value gives or expects a literal or an option that only a lost branch knew of.
    pub fn touches(&self, value: &Term) -> bool {
        let quotes = |pattern: &str| {
            let plain = pattern.replace('\\', "");
            self.messages
                .iter()
                .any(|it| pattern.contains(&**it) || plain.contains(&**it))
        };
        !(self.words.is_empty() && self.messages.is_empty())
            && value.parts().any(|part| match part.kind {
                Kind::Text => self.words.contains(&part.text) || quotes(&part.text),
                Kind::Number | Kind::Named => self.words.contains(&part.text),
                _ => false,
            })
    }
}
