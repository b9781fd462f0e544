//! From text to a model's tokens, all of them.

use std::{borrow::Cow, path::Path};

use serde_json::Value;
use tokenizers::{
    ModelWrapper, Tokenizer, models::wordpiece::WordPiece, normalizers::BertNormalizer,
    pre_tokenizers::bert::BertPreTokenizer,
};

use crate::{Error, Result};

pub struct Tokens {
    tokenizer: Tokenizer,
    /// What a window starts and ends with.
    first: Vec<u32>,
    last: Vec<u32>,
}

impl Tokens {
    pub fn from_file(path: &Path) -> Result<Self> {
        let damaged = Error::damaged::<tokenizers::Error>;
        let mut tokenizer = Tokenizer::from_file(path).map_err(damaged("tokenizer.json"))?;
        let untruncated = tokenizer.with_padding(None).with_truncation(None);
        untruncated.map_err(damaged("tokenizer.json"))?;
        // Or a text could spell out the mark that ends it.
        tokenizer.set_encode_special_tokens(true);
        let sample = tokenizer
            .encode("a", true)
            .map_err(damaged("tokenizer.json"))?;
        let (ids, marks) = (sample.get_ids(), sample.get_special_tokens_mask());
        let start = marks.iter().take_while(|it| **it == 1).count();
        let end = marks
            .iter()
            .rposition(|it| *it == 0)
            .map_or(start, |it| it + 1);
        Ok(Self {
            first: ids[..start].into(),
            last: ids[end..].into(),
            tokenizer,
        })
    }

    /// An older BERT has only a list of words. `settings` is its `tokenizer_config.json`.
    pub fn from_vocabulary(path: &Path, settings: &Value) -> Result<Self> {
        let model = WordPiece::from_file(&path.to_string_lossy()).build();
        let mut tokenizer = Tokenizer::new(model.map_err(Error::damaged("vocab.txt"))?);
        let is_on = |key| settings[key].as_bool().unwrap_or(true);
        let normalizer = BertNormalizer::new(
            true,
            is_on("tokenize_chinese_chars"),
            settings["strip_accents"].as_bool(),
            is_on("do_lower_case"),
        );
        let normalising = tokenizer.with_normalizer(Some(normalizer));
        normalising.map_err(Error::damaged("vocab.txt"))?;
        tokenizer.with_pre_tokenizer(Some(BertPreTokenizer));
        let mark = |name| {
            let missing = || Error::damaged("vocab.txt")(format!("it has no {name}"));
            tokenizer.token_to_id(name).ok_or_else(missing)
        };
        Ok(Self {
            first: vec![mark("[CLS]")?],
            last: vec![mark("[SEP]")?],
            tokenizer,
        })
    }

    pub fn marks(&self) -> usize {
        self.first.len() + self.last.len()
    }

    pub fn marked(&self, ids: &[u32]) -> Vec<u32> {
        [&self.first, ids, &self.last].concat()
    }

    pub fn of(&self, text: &str) -> Result<Vec<u32>> {
        let text = match self.tokenizer.get_model() {
            ModelWrapper::WordPiece(model) => parted(text, model.max_input_chars_per_word).into(),
            _ => Cow::from(text),
        };
        let encoding = self.tokenizer.encode_fast(&*text, false);
        Ok(encoding
            .map_err(Error::damaged("tokenizer"))?
            .get_ids()
            .into())
    }
}

/// WordPiece takes a longer word for one unknown token, however much it says.
fn parted(text: &str, longest: usize) -> String {
    let (mut parted, mut run) = (String::with_capacity(text.len()), 0);
    for c in text.chars() {
        run = if c.is_whitespace() || c.is_ascii_punctuation() {
            0
        } else {
            run + 1
        };
        if run > longest {
            parted.push(' ');
            run = 1;
        }
        parted.push(c);
    }
    parted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_of_any_length_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "[UNK]\r\n[CLS]\r\n[SEP]\r\nab\r\n##ab\r\n").unwrap();
        let tokens = Tokens::from_vocabulary(file.path(), &Value::Null).unwrap();
        let ids = tokens.of(&"AB".repeat(500)).unwrap();
        assert!(ids.len() == 500 && !ids.contains(&0));
        assert_eq!(tokens.marked(&ids[..2]), [1, 3, 4, 2]);
    }
}
