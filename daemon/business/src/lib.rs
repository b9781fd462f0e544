//! Business rules over tool calls, in Cedar.
//!
//! Each `[[business]]` entry judges the tools that it names on its own, and the strictest answer
//! stands. So an entry can only narrow, whoever wrote it.

mod arguments;
mod binding;
mod entities;
mod policies;
mod request;
pub mod scenarios;
mod schema;
mod shape;
mod source;
mod table;

use std::{cmp::Reverse, path::PathBuf};

use belay_policy::{Decision, Fired, Ruling};
pub use belay_settings::Error;
use belay_settings::Origin;
use binding::Binding;
pub use request::Caller;
use serde_json::Value;
pub use table::{Entry, Table};

/// Cedar recurses in large frames, and gives up when the stack runs low. With one of its own, a
/// decision does not depend on the thread that asks. Only the pages that it touches cost anything.
const STACK: usize = 32 << 20;

#[derive(Default)]
pub struct Rules(Vec<Binding>);

impl Rules {
    /// Reads and checks every file that the entries name. With no entry, it does nothing.
    pub fn new(layers: &[(Origin, Table)]) -> Result<Self, Error> {
        let load = |(origin, entry)| stacker::grow(STACK, || Binding::load(origin, entry));
        entries(layers)
            .map(load)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Rules that govern every tool, with no schema and no entities, for trying them out.
    pub fn of_text(cedar: &str) -> Result<Self, Error> {
        let binding = stacker::grow(STACK, || Binding::of_text(cedar))?;
        Ok(Self(vec![binding]))
    }

    /// The files that [`Rules::new`] reads, whether or not they exist or load.
    pub fn files(layers: &[(Origin, Table)]) -> Vec<PathBuf> {
        let mut files: Vec<_> = entries(layers)
            .flat_map(|(origin, entry)| entry.paths().map(|path| table::beside(origin, path)))
            .collect();
        files.sort();
        files.dedup();
        files
    }

    /// The rules that decide a call, all with the same decision. None if no entry governs the tool.
    ///
    /// A reason may quote an argument, so it needs redacting like one.
    pub fn decide(&self, tool: &str, args: &Value, caller: &Caller) -> Vec<Fired> {
        let mut fired: Vec<_> = (self.0.iter())
            .filter(|binding| binding.governs(tool))
            .flat_map(|binding| stacker::grow(STACK, || binding.decide(tool, args, caller)))
            .collect();
        let strictest = fired.iter().map(|rule| rule.decision).max();
        fired.retain(|rule| Some(rule.decision) == strictest);
        fired
    }

    /// Adds what these rules say of a call to what the policy said.
    pub fn narrow(&self, ruling: &mut Ruling, tool: &str, args: &Value, caller: &Caller) {
        for fired in self.decide(tool, args, caller) {
            if fired.decision > Decision::Allow {
                // No allow rule outweighs a business rule, so there is no "always" to offer.
                ruling.always.clear();
            }
            ruling.decision = ruling.decision.max(fired.decision);
            ruling.rules.push(fired);
        }
        ruling.rules.sort_by_key(|rule| Reverse(rule.decision));
    }
}

fn entries(layers: &[(Origin, Table)]) -> impl Iterator<Item = (&Origin, &Entry)> {
    (layers.iter()).flat_map(|(origin, table)| table.0.iter().map(move |entry| (origin, entry)))
}
