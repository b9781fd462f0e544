//! Sanitising, sealing and classifying what a model is about to read.
//!
//! A [`Guard`] applies one profile's [`Settings`] to a tool's result, or to the body of a request to a
//! model. Classifiers run in `belay-classifier`, which speaks [`wire`].

mod classify;
mod delimiter;
mod guard;
mod request;
mod sanitise;
mod seal;
mod settings;

pub use classify::{Class, Classifiers, Environment, Reading, wire};
pub use guard::{Action, Finding, Guard, Outcome, Screened, Shared};
pub use request::{Rewritten, Unreadable};
pub use sanitise::{Removed, sanitise};
pub use seal::{Key, KeyError};
pub use settings::{Classifier, Settings, Source, Table};
