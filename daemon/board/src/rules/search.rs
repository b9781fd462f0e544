//! Whether a card answers a query.

use super::tidy;
use crate::{Card, Error, List, Query, Result, limits};

#[derive(Debug)]
pub struct Search {
    /// In order, and never empty.
    pub lists: Vec<List>,
    pub limit: usize,
    labels: Vec<String>,
    assignee: Option<String>,
    words: Vec<String>,
}

impl Search {
    pub fn new(query: &Query) -> Result<Self> {
        let words = query.text.split_whitespace().take(limits::WORDS + 1);
        if query.text.len() > limits::LINE || words.clone().count() > limits::WORDS {
            return Err(Error::Invalid(format!(
                "a search has at most {} words and {} bytes; shorten it",
                limits::WORDS,
                limits::LINE
            )));
        }
        let wanted = |list: &List| query.lists.is_empty() || query.lists.contains(list);
        Ok(Self {
            lists: List::ALL.into_iter().filter(wanted).collect(),
            limit: match query.limit {
                0 => limits::PAGE,
                limit => limit.min(limits::PAGE),
            },
            labels: tidy::labels(&query.labels)?,
            assignee: tidy::assignee(query.assignee.as_deref())?
                .as_deref()
                .map(tidy::folded),
            words: words.map(lower).collect(),
        })
    }

    pub fn finds(&self, card: &Card) -> bool {
        self.lists.contains(&card.list)
            && self.labels.iter().all(|label| card.labels.contains(label))
            && (self.assignee.is_none()
                || self.assignee == card.assignee.as_deref().map(tidy::folded))
            && (self.words.is_empty() || self.has_words(card))
    }

    fn has_words(&self, card: &Card) -> bool {
        let mut text = String::new();
        let notes = card.notes.iter().map(|note| &note.text);
        for part in [&card.title, &card.body]
            .into_iter()
            .chain(&card.labels)
            .chain(notes)
        {
            text.extend([part, "\n"]);
        }
        let (text, id) = (lower(&text), card.id.to_string());
        // Fewer digits would find cards at random: "add" and "404" are hexadecimal.
        let is_id = |word: &String| word.len() >= 6 && id.starts_with(word);
        self.words
            .iter()
            .all(|word| text.contains(word) || is_id(word))
    }
}

/// A capital sigma has two lower cases, chosen by what follows it.
fn lower(text: &str) -> String {
    tidy::folded(text).replace('ς', "σ")
}
