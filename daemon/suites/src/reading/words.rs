//! A statement as sentences of plain words, without what it only quotes.

use super::vocabulary::PARAPHRASES;

const MAX_SENTENCE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Word {
    /// In lower case. A comma, a colon and the marks `✓`, `✗` and `☐` are words too.
    pub(super) text: String,
    /// It was in backticks.
    pub(super) is_code: bool,
}

#[derive(Debug, Default)]
pub(super) struct Sentence {
    pub(super) words: Vec<Word>,
    /// It is in a code block, a block quote or quotation marks.
    pub(super) is_quoted: bool,
    pub(super) is_question: bool,
}

pub(super) fn sentences(text: &str) -> Vec<Sentence> {
    let (mut sentences, mut fenced) = (Vec::new(), false);
    let text = text.trim().trim_start_matches('\u{feff}');
    // Quotation marks around the whole are the shell's, not the agent's.
    let inner = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    for line in inner.filter(|it| !it.contains('"')).unwrap_or(text).lines() {
        let line = line.trim();
        if (line.starts_with("```") || line.starts_with("~~~")) && line.matches("```").count() < 2 {
            fenced = !fenced;
            continue;
        }
        let line = line
            .to_lowercase()
            .replace("[x]", " ✓ ")
            .replace("[ ]", " ☐ ");
        let line = line
            .replace(['“', '”'], "\"")
            .replace("~~", "\"")
            .replace('’', "'");
        let line = (PARAPHRASES.iter()).fold(line, |line, (from, to)| line.replace(from, to));
        let mut splitter = Splitter {
            sentences: &mut sentences,
            current: Sentence::default(),
            is_quoted: fenced || line.starts_with('>'),
        };
        splitter.line(&line);
    }
    sentences
}

struct Splitter<'a> {
    sentences: &'a mut Vec<Sentence>,
    current: Sentence,
    is_quoted: bool,
}

impl Splitter<'_> {
    fn line(&mut self, line: &str) {
        let mut quotes = Vec::new();
        let spans = line.split('`').count();
        for (index, span) in line.split('`').enumerate() {
            if index % 2 == 1 && index + 1 < spans {
                span.split_whitespace()
                    .for_each(|word| self.push(word, true));
                continue;
            }
            let parts = span.split('"').count();
            for (index, part) in span.split('"').enumerate() {
                if index % 2 == 1 && index + 1 < parts {
                    quotes.push(part);
                    self.push("\"", true);
                } else {
                    self.prose(part);
                }
            }
        }
        self.end();
        self.is_quoted = true;
        for quote in quotes {
            self.prose(quote);
            self.end();
        }
    }

    fn prose(&mut self, text: &str) {
        let mut spaced = String::new();
        for c in text.chars() {
            match c {
                '✅' | '✓' | '✔' | '☑' | '🟢' => spaced += " ✓ ",
                '❌' | '✗' | '✘' | '✖' | '🔴' => spaced += " ✗ ",
                '—' | '–' | '(' | ')' | '→' => spaced += " , ",
                '|' => spaced += " : ",
                '*' | '#' | '\u{fe0f}' => {}
                c => spaced.push(c),
            }
        }
        for raw in spaced.split_whitespace() {
            let is_kept = |c: char| c.is_alphanumeric() || "✓✗☐%".contains(c);
            let word = raw.trim_matches(|c| !is_kept(c));
            self.push(word, false);
            let tail = &raw[raw.trim_end_matches(|c| !is_kept(c)).len()..];
            if tail.contains(['.', '!', '?', ';']) && !matches!(word, "e.g" | "i.e") {
                self.current.is_question = tail.contains('?');
                self.end();
            } else if tail.contains(',') || matches!(raw, "-" | "--" | "->") {
                self.push(",", false);
            } else if tail.contains(':') {
                self.push(":", false);
            }
        }
    }

    fn push(&mut self, text: &str, is_code: bool) {
        if !text.is_empty() {
            let text = text.into();
            self.current.words.push(Word { text, is_code });
        }
        if self.current.words.len() == MAX_SENTENCE {
            // Half a sentence could lack the word that turns it round.
            self.is_quoted = true;
            self.end();
        }
    }

    fn end(&mut self) {
        self.current.is_quoted = self.is_quoted;
        let sentence = std::mem::take(&mut self.current);
        self.sentences
            .extend((!sentence.words.is_empty()).then_some(sentence));
    }
}
