//! One profile's guard.

use std::{
    borrow::Cow,
    ops::Range,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::{
    Class, Classifiers, Environment, Key, KeyError, Reading, Removed, Settings,
    classify::{Failure, Slot, wire::Kind},
    sanitise,
    seal::{self, Salt},
};

/// The largest result that is classified.
const MAX_CLASSIFIED: usize = 1 << 20;

/// What all guards share. Nothing is read or started until it is needed.
pub struct Shared {
    key_file: PathBuf,
    key: OnceLock<Key>,
    opening: Mutex<()>,
    classifiers: Classifiers,
}

pub struct Guard {
    shared: Arc<Shared>,
    pub(crate) settings: Settings,
    slots: Vec<Arc<Slot>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Screened {
    Unchanged,
    Sanitised(String),
    /// With the notice that the model gets in its place.
    Withheld(String),
}

/// What became of one tool result.
#[derive(Debug)]
pub struct Outcome {
    /// Each part that was changed; or the notice that replaces them all.
    pub parts: Result<Vec<Option<String>>, String>,
    pub findings: Vec<Finding>,
    /// Of each classifier that answered.
    pub readings: Vec<(String, Reading)>,
    /// Why a classifier cannot be reached.
    pub(crate) outage: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Sanitised,
    Stripped,
    Withheld,
    Unchecked,
}

/// It quotes none of the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub action: Action,
    /// An identifier.
    pub cause: &'static str,
    pub detail: String,
    /// Of the text as it came.
    pub sha256: [u8; 32],
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sanitised => "sanitised",
            Self::Stripped => "stripped",
            Self::Withheld => "withheld",
            Self::Unchecked => "unchecked",
        }
    }
}

impl Shared {
    pub fn new(key_file: PathBuf, classifiers: Classifiers) -> Arc<Self> {
        Arc::new(Self {
            key_file,
            key: OnceLock::new(),
            opening: Mutex::default(),
            classifiers,
        })
    }

    pub fn key(&self) -> Result<&Key, KeyError> {
        let _alone = self.opening.lock();
        if let Some(key) = self.key.get() {
            return Ok(key);
        }
        let key = Key::open(&self.key_file)?;
        Ok(self.key.get_or_init(|| key))
    }

    /// `environment` is called only if there is a classifier.
    pub fn guard<E: Environment>(
        self: &Arc<Self>,
        settings: &Settings,
        environment: impl Fn() -> E,
    ) -> Guard {
        let slot = |classifier| self.classifiers.slot(classifier, &environment());
        Guard {
            shared: self.clone(),
            settings: settings.clone(),
            slots: settings.classifiers().iter().map(slot).collect(),
        }
    }
}

impl Guard {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether a tool's result can come out other than it went in.
    pub fn is_screening(&self) -> bool {
        self.settings.sanitises()
    }

    /// Belay's own words to a model. Without a key they go unsealed, like anybody's.
    pub fn tell(&self, text: &str) -> String {
        self.tell_with(seal::random().unwrap_or_default(), text)
    }

    fn tell_with(&self, salt: Salt, text: &str) -> String {
        match self.settings.seals().then(|| self.shared.key()) {
            Some(Ok(key)) => key.seal(salt, text),
            _ => sanitise(text, &mut Removed::default()).into(),
        }
    }

    /// Judges the texts of one result together, so that parting a sentence does not hide it.
    pub fn screen(&self, parts: &[&str]) -> Outcome {
        self.screen_unless(parts, None)
    }

    /// After an `outage`, only what is cached passes.
    pub(crate) fn screen_unless(&self, parts: &[&str], outage: Option<&Failure>) -> Outcome {
        let mut outcome = Outcome {
            parts: Ok(vec![None; parts.len()]),
            findings: Vec::new(),
            readings: Vec::new(),
            outage: None,
        };
        if !self.is_screening() {
            return outcome;
        }
        let (mut removed, mut read) = (Removed::default(), String::new());
        let mut clean = |part: &&str| {
            self.outside_blocks(part, |stretch| {
                let clean = sanitise(stretch, &mut removed);
                if !self.slots.is_empty() {
                    read.extend([if read.is_empty() { "" } else { "\n" }, &clean]);
                }
                clean
            })
        };
        outcome.parts = Ok(parts.iter().map(&mut clean).collect());
        if let Some((cause, ..)) = removed.kinds().next() {
            outcome.findings.push(Finding {
                action: Action::Sanitised,
                cause,
                detail: format!("removed {removed}"),
                sha256: digest(parts),
            });
        }
        if let Some((cause, why, detail)) = self.classify(&read, outage, &mut outcome) {
            let sha256 = digest(parts);
            // The same result gets the same notice, or no request after it would hit a prompt cache.
            let salt = std::array::from_fn(|at| sha256[at]);
            let notice =
                format!("Belay withheld this tool result: {why}. The tool did run. Tell the user.");
            outcome.parts = Err(self.tell_with(salt, &notice));
            outcome.findings.push(Finding {
                action: Action::Withheld,
                cause,
                detail,
                sha256,
            });
        }
        outcome
    }

    /// If it is to be withheld: the cause, what the model is told, and what the user is.
    fn classify(
        &self,
        text: &str,
        outage: Option<&Failure>,
        outcome: &mut Outcome,
    ) -> Option<(&'static str, String, String)> {
        if text.trim().is_empty() {
            return None;
        }
        if text.len() > MAX_CLASSIFIED {
            let why = "it is over 1 MiB, which is too much to classify";
            return Some(("too_large", format!("{why}; ask for less"), why.into()));
        }
        let mut failed = None;
        for slot in &self.slots {
            match slot.read(text, outage) {
                Ok(reading) => outcome.readings.push((slot.model().into(), reading)),
                Err(failure) => {
                    let detail = format!("{}: {}", slot.model(), failure.problem);
                    failed = Some((failure.cause(), "it could not be classified".into(), detail));
                    outcome.outage = Some(failure).filter(|it| it.kind == Kind::Outage);
                    break;
                }
            }
        }
        let strictest = outcome.readings.iter().max_by_key(|(_, it)| it.class);
        let Some((model, reading)) = strictest.filter(|(_, it)| it.class != Class::Safe) else {
            return failed;
        };
        let class = reading.class.name().replace('_', " ");
        let score = (reading.score).map_or(String::new(), |it| format!(" (score {it:.2})"));
        Some((
            reading.class.name(),
            format!("a classifier took it for {class}"),
            format!("{model} took it for {class}{score}"),
        ))
    }

    /// `text` with `change` applied to each stretch outside the genuine blocks, if that changes any.
    pub(crate) fn outside_blocks<'a>(
        &self,
        text: &'a str,
        mut change: impl FnMut(&'a str) -> Cow<'a, str>,
    ) -> Option<String> {
        let blocks: Vec<Range<usize>> = match seal::may_hold_a_block(text) {
            true => (self.shared.key().map(|key| key.blocks(text))).unwrap_or_default(),
            false => Vec::new(),
        };
        let (mut pieces, mut from) = (Vec::new(), 0);
        for block in blocks {
            pieces.extend([change(&text[from..block.start]), text[block.clone()].into()]);
            from = block.end;
        }
        pieces.push(change(&text[from..]));
        let is_changed = pieces.iter().any(|it| matches!(it, Cow::Owned(_)));
        is_changed.then(|| pieces.concat())
    }
}

impl Outcome {
    /// For a result of one part.
    pub fn screened(&self) -> Screened {
        match self.parts.as_deref() {
            Ok([Some(clean), ..]) => Screened::Sanitised(clean.clone()),
            Ok(_) => Screened::Unchanged,
            Err(notice) => Screened::Withheld(notice.clone()),
        }
    }
}

fn digest(parts: &[&str]) -> [u8; 32] {
    let hasher = parts.iter().fold(Sha256::new(), Digest::chain_update);
    hasher.finalize().into()
}
