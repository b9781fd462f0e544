//! The ids that pair a response with its request.

use serde_json::{Value, value::RawValue};

/// An id is echoed in Belay's own replies and kept until its request is answered.
const MAX_ID: usize = 1024;

/// Ids are equal if a client could take one for the other. The official SDKs accept `"7"` in
/// answer to `7`, and a server in JavaScript turns `7.0` into `7`.
#[derive(Clone, Debug)]
pub struct Id {
    json: String,
    key: String,
}

impl Id {
    /// `None` for anything but a string or a number.
    pub(crate) fn read(raw: &RawValue) -> Option<Self> {
        let json = Some(raw.get()).filter(|json| json.len() <= MAX_ID)?;
        let text = match serde_json::from_str(json).ok()? {
            Value::String(text) => text,
            Value::Number(_) => json.into(),
            _ => return None,
        };
        let key = match (text.parse::<i128>(), text.parse::<f64>()) {
            (Ok(whole), _) => whole.to_string(),
            (_, Ok(number)) if number.abs() < 1e15 => number.to_string(),
            _ => text,
        };
        Some(Self {
            json: json.into(),
            key,
        })
    }

    pub fn of(value: &Value) -> Option<Self> {
        Self::read(&serde_json::value::to_raw_value(value).ok()?)
    }

    /// As its sender wrote it.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn key(&self) -> &str {
        &self.key
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Id {}

impl std::hash::Hash for Id {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}
