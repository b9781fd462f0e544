//! The `[content]` table, and what several of them come to.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::Class;

const MIN_WINDOW: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    #[serde(alias = "sanitize")]
    pub sanitise: Option<bool>,
    pub seal: Option<bool>,
    pub classifier: Option<Classifier>,
}

/// It is stored with each step, as part of the profile.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    sanitise: bool,
    seal: bool,
    classifiers: Vec<Classifier>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct Classifier {
    /// A hub name or a folder; with `endpoint`, the name that the server knows.
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The caller's variable that holds the endpoint's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_env: Option<String>,
    /// In tokens, or for an endpoint in characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<belay_settings::Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle: Option<belay_settings::Duration>,
}

/// `check` refuses a threshold that is not a number.
impl Eq for Classifier {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    Hub(&'a str),
    /// It may start with `~/`.
    Folder(&'a str),
    Endpoint(&'a str),
}

impl Table {
    /// What only tightens, and what needs trust: a classifier is shown every result.
    pub fn split(mut self) -> (Self, Self) {
        let proposal = Self {
            classifier: self.classifier.take(),
            ..Self::default()
        };
        (self, proposal)
    }

    /// What is set here that not even a trusted repository may set.
    pub fn personal_key(&self) -> Option<&'static str> {
        let has_key = (self.classifier.as_ref()).is_some_and(|it| it.key_env.is_some());
        [
            (
                "sanitise = false in [content]",
                self.sanitise == Some(false),
            ),
            ("seal = false in [content]", self.seal == Some(false)),
            ("key_env in [content.classifier]", has_key),
        ]
        .into_iter()
        .find_map(|(name, is_set)| is_set.then_some(name))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sanitise: false,
            seal: true,
            classifiers: Vec::new(),
        }
    }
}

impl Settings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// A classifier's tokenizer drops hidden characters that a model reads, so it needs sanitised text.
    pub fn sanitises(&self) -> bool {
        self.sanitise || !self.classifiers.is_empty()
    }

    pub fn seals(&self) -> bool {
        self.seal
    }

    pub fn classifiers(&self) -> &[Classifier] {
        &self.classifiers
    }

    /// The table's switches replace these, and its classifier is added.
    pub fn extend(&mut self, table: &Table) {
        self.sanitise = table.sanitise.unwrap_or(self.sanitise);
        self.seal = table.seal.unwrap_or(self.seal);
        self.add(table.classifier.as_slice());
    }

    /// Takes on what the table turns on, and nothing that it turns off.
    pub fn tighten(&mut self, table: &Table) {
        self.sanitise |= table.sanitise == Some(true);
        self.seal |= table.seal == Some(true);
        self.add(table.classifier.as_slice());
    }

    pub fn cover_with(&mut self, tighter: &Self) {
        self.sanitise |= tighter.sanitise;
        self.seal |= tighter.seal;
        self.add(&tighter.classifiers);
    }

    fn add(&mut self, classifiers: &[Classifier]) {
        for classifier in classifiers {
            if !self.classifiers.contains(classifier) {
                self.classifiers.push(classifier.clone());
            }
        }
    }
}

impl Classifier {
    pub fn source(&self) -> Source<'_> {
        match &self.endpoint {
            Some(url) => Source::Endpoint(url),
            None if self.model.starts_with('/') || self.model.starts_with("~/") => {
                Source::Folder(&self.model)
            }
            None => Source::Hub(&self.model),
        }
    }

    pub fn threshold(&self) -> f64 {
        self.threshold.unwrap_or(0.5)
    }

    /// For one window.
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(60), |it| it.0)
    }

    pub fn idle(&self) -> Duration {
        self.idle.map_or(Duration::from_secs(300), |it| it.0)
    }

    fn check(&self) -> Result<(), &'static str> {
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && (part.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_url = |url: &str| {
            let rest = (url.strip_prefix("https://")).or(url.strip_prefix("http://"));
            let host = rest.and_then(|rest| rest.split(['/', '?']).next());
            host.is_some_and(|host| !host.is_empty() && !host.contains('@'))
                && url.bytes().all(|c| c.is_ascii_graphic())
        };
        let is_hub = matches!(self.source(), Source::Hub(_));
        let is_local = self.endpoint.is_none();
        let is_duration =
            |it: &belay_settings::Duration| (1..=86_400_000).contains(&it.0.as_millis());
        Err(if self.model.trim().is_empty() {
            "a classifier needs `model`"
        } else if is_hub && !self.model.splitn(2, '/').all(is_name) {
            "`model` is a hub name, as in \"owner/name\", or a folder that starts with `/` or `~/`"
        } else if !self.endpoint.as_deref().is_none_or(is_url) {
            "`endpoint` is a URL without a login, as in \"http://127.0.0.1:8080/v1\""
        } else if (self.revision.as_deref()).is_some_and(|it| !is_hub || !is_name(it)) {
            "`revision` is a branch, tag or commit of a model on the hub"
        } else if !is_local && (self.threshold.is_some() || !self.labels.is_empty()) {
            "`labels` and `threshold` are for a local model, not for an `endpoint`"
        } else if is_local && self.key_env.is_some() {
            "`key_env` needs `endpoint`"
        } else if !(self.threshold() > 0.0 && self.threshold() <= 1.0) {
            "`threshold` is above 0, and at most 1"
        } else if self.window.is_some_and(|it| it < MIN_WINDOW) {
            "`window` is at least 16"
        } else if !self.timeout.iter().chain(&self.idle).all(is_duration) {
            "`timeout` and `idle` are between 1ms and a day"
        } else {
            return Ok(());
        })
    }
}

impl<'de> Deserialize<'de> for Classifier {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let classifier = Self::deserialize(deserializer)?;
        classifier.check().map_err(D::Error::custom)?;
        Ok(classifier)
    }
}

impl Serialize for Classifier {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}
