//! The fields of a reply that say what it used and how it ended.

use super::{
    Api, Outcome,
    json::{Sink, Value, leaf, unescape},
    name,
    usage::Reported,
};

pub struct Facts {
    pub api: Api,
    pub model: Option<String>,
    pub reported: Reported,
    /// The usage is the last that the provider will give.
    pub usage_is_final: bool,
    /// The service tier, the speed and the region.
    pub tiers: [Option<String>; 3],
    pub web_calls: u64,
    /// The web calls that are not searches, and so are free. One that names no action is a search.
    pub page_visits: u64,
    pub generated_bytes: u64,
    /// How the model says that it ended.
    pub outcome: Option<Outcome>,
    /// The current event ends the stream.
    pub is_last: bool,
    pub done: bool,
}

impl Facts {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            model: None,
            reported: Reported::default(),
            usage_is_final: false,
            tiers: Default::default(),
            web_calls: 0,
            page_visits: 0,
            generated_bytes: 0,
            outcome: None,
            is_last: false,
            done: false,
        }
    }

    /// `path` is within the reply proper, which an event may wrap.
    fn field(&mut self, path: &[u8], text: &[u8]) {
        let word = || name(&unescape(text));
        let unless = |usual: &[&str]| Some(word()).filter(|it| !usual.contains(&&**it));
        match (path, text) {
            (_, b"") => {}
            (b".model" | b".modelVersion", _) => self.model = Some(word()),
            (b".service_tier" | b".usage.service_tier", _) => {
                self.tiers[0] = unless(&["auto", "default", "standard"]);
            }
            (b".usage.speed", _) => self.tiers[1] = unless(&["standard"]),
            (b".usage.inference_geo", _) => self.tiers[2] = unless(&["global", "not_available"]),
            (b".output[].type", b"web_search_call") => self.web_calls += 1,
            (b".output[].action.type", b"open_page" | b"find" | b"find_in_page") => {
                self.page_visits += 1;
            }
            (b".type", b"message_stop") => self.is_last = true,
            (b".type", b"response.completed" | b"response.incomplete" | b"response.failed") => {
                self.is_last = true;
            }
            (b".status", b"failed" | b"cancelled")
            | (b".type", b"error")
            | (b".error.message" | b".error", _) => self.outcome = Some(Outcome::Failed),
            (b".status", b"incomplete") => self.ended(Outcome::Incomplete),
            (b".status", b"completed") => self.ended(Outcome::Completed),
            (b".candidates[].finishReason", b"STOP") => self.ended(Outcome::Completed),
            (b".candidates[].finishReason", _) => self.ended(Outcome::Incomplete),
            (b".choices[].finish_reason" | b".stop_reason" | b".delta.stop_reason", reason) => {
                self.ended(match reason {
                    b"length" | b"content_filter" | b"max_tokens" | b"refusal" => {
                        Outcome::Incomplete
                    }
                    b"model_context_window_exceeded" => Outcome::Incomplete,
                    _ => Outcome::Completed,
                });
            }
            _ => {}
        }
    }

    fn ended(&mut self, outcome: Outcome) {
        if matches!(self.outcome, None | Some(Outcome::Completed)) {
            self.outcome = Some(outcome);
        }
    }
}

/// Whether a string is the model's own output. Events that repeat it do so under other paths.
fn is_generated(path: &[u8]) -> bool {
    let roots: [&[u8]; 4] = [b".choices[]", b".delta", b".content[]", b".output[]"];
    let text = matches!(
        leaf(path),
        b"content" | b"text" | b"delta" | b"arguments" | b"partial_json" | b"input" | b"refusal"
    );
    let thought = matches!(
        leaf(path),
        b"thinking" | b"reasoning" | b"reasoning_content"
    );
    (text || thought) && roots.iter().any(|root| path.starts_with(root))
        || path.starts_with(b".content[].input.")
        || path.ends_with(b".candidates[].content.parts[].text")
}

impl Sink for Facts {
    fn wants_object(&self, path: &[u8]) -> bool {
        matches!(path, b".usage" | b".response.usage" | b".message.usage")
            || matches!(path, b".usageMetadata" | b".response.usageMetadata")
    }

    fn value(&mut self, path: &[u8], value: Value<'_>) {
        match value {
            Value::Object(bytes) => {
                if let Ok(usage) = serde_json::from_slice(bytes) {
                    match path.ends_with(b"Metadata") {
                        true => self.reported.update_from_gemini(&usage),
                        false => self.reported.update(self.api, &usage),
                    }
                    // That of `message_start` is from before anything was generated.
                    self.usage_is_final = path != b".message.usage" && self.reported.has_output();
                }
            }
            Value::Text(_, length) if is_generated(path) => self.generated_bytes += length,
            Value::Text(text, _) => {
                let inner = (path.strip_prefix(b".response")).or(path.strip_prefix(b".message"));
                self.field(inner.unwrap_or(path), text);
            }
            Value::Word(_) => {}
        }
    }
}
