//! What a request says before it is sent.

use super::{
    json::{Scanner, Sink, Value, leaf, unescape},
    name, tokens_in,
};

/// An image or a file costs about this many tokens' worth of text, whatever its size in base64.
const ATTACHMENT_BYTES: u64 = 6_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub model: Option<String>,
    /// The provider is to work on after it has replied.
    pub background: bool,
    pub unreadable: bool,
    text_bytes: u64,
}

impl Request {
    pub fn read(body: &[u8]) -> Self {
        let (mut request, mut scanner) = (Self::default(), Scanner::default());
        scanner.push(body, &mut request);
        if !scanner.is_done() {
            request.text_bytes = body.len() as u64;
        }
        request
    }

    /// A body of this length in an encoding that cannot be undone here.
    pub fn unreadable(length: u64) -> Self {
        Self {
            unreadable: true,
            text_bytes: length,
            ..Self::default()
        }
    }

    /// Gemini's API has it in the path, as in `/v1beta/models/NAME:generateContent`.
    pub fn name_model_by_path(&mut self, path: &str) {
        let named = path
            .rsplit_once("/models/")
            .and_then(|(_, rest)| rest.split_once(':'));
        self.model = named.map(|(model, _)| name(model)).or(self.model.take());
    }

    /// A guess at the prompt's tokens.
    pub fn input_tokens(&self) -> u64 {
        tokens_in(self.text_bytes).max(1)
    }
}

impl Sink for Request {
    fn value(&mut self, path: &[u8], value: Value<'_>) {
        match (path, value) {
            (b".model", Value::Text(text, _)) => self.model = Some(name(&unescape(text))),
            (b".background", Value::Word(word)) => self.background = word == b"true",
            (_, Value::Text(text, length)) => {
                let opaque = matches!(
                    leaf(path),
                    b"url" | b"image_url" | b"file_data" | b"encrypted_content" | b"signature"
                ) || leaf(path) == b"data" && !text.contains(&b' ');
                self.text_bytes += match opaque {
                    true => length.min(ATTACHMENT_BYTES),
                    false => length,
                };
            }
            _ => {}
        }
    }
}
