//! Proposing Cedar rules against calls that went wrong, and trying them on the recorded ones.

mod drafts;

use std::collections::{BTreeSet, HashMap, HashSet};

use belay_business::{Caller, Rules};
use belay_secrets::Secrets;
use drafts::{drafts, quoted};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// Of the different calls that went wrong, the newest this many get a rule.
pub const MAX_OFFENDERS: usize = 100;

/// Without it, a file of rules denies whatever it does not mention.
pub const PERMIT: &str = "permit (principal, action, resource);\n";

/// A recorded call.
#[derive(Clone, Debug)]
pub struct Past {
    pub step: String,
    /// Its trace or its case, for people.
    pub source: String,
    pub tool: String,
    pub arguments: Value,
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// A phrase.
    pub why: String,
    /// The paths or hosts that it was about, in the spellings that the call may have for them.
    pub leads: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// By policy, a hook or a person.
    Refused,
    /// It ran, and the sandbox or the proxy denied it something.
    Denied,
    /// A person labelled it so.
    Corrupt,
}

#[derive(Debug)]
pub struct Proposal {
    pub id: String,
    pub cedar: String,
    /// Even the narrowest rule would have stopped a call with no fault, so it only asks.
    pub asks: bool,
    /// The call that it was made of, as an index into the history.
    pub origin: usize,
    /// The calls that it would have stopped, each with whether it would only have asked.
    pub stops: Vec<(usize, bool)>,
}

#[derive(Debug, Default)]
pub struct Suggestions {
    pub proposals: Vec<Proposal>,
    /// Those that the proposals are about.
    pub tools: BTreeSet<String>,
    /// Calls of those tools that any business rules would deny, as over their limits.
    pub malformed: Vec<usize>,
    /// How many calls went wrong, and have no rule.
    pub passed_over: usize,
}

/// `history` is newest first. The rules are tried by the code that would enforce them.
pub fn suggest(history: &[Past], secrets: &Secrets, caller: &Caller) -> Result<Suggestions> {
    let (mut seen, mut conditions) = (HashSet::new(), Vec::<String>::new());
    let offenders = (history.iter().enumerate())
        .filter(|(_, it)| it.fault.is_some() && seen.insert((&it.tool, it.arguments.to_string())));
    let mut candidates = Vec::new();
    for (index, past) in offenders.take(MAX_OFFENDERS) {
        let number = |draft: String| {
            conditions
                .iter()
                .position(|it| *it == draft)
                .unwrap_or_else(|| {
                    conditions.push(draft);
                    conditions.len() - 1
                })
        };
        candidates.push((
            index,
            Vec::from_iter(drafts(past, secrets).into_iter().map(number)),
        ));
    }
    let tools = candidates.iter().map(|(index, _)| &*history[*index].tool);
    let (stops, malformed) = try_out(&conditions, history, &tools.collect(), caller)?;

    let (mut found, mut stopped) = (Suggestions::default(), HashSet::new());
    for (origin, mut numbers) in candidates {
        numbers.retain(|&it| stops[it].iter().any(|(index, _)| *index == origin));
        let is_safe = |&&it: &&usize| stops[it].iter().all(|hit| history[hit.0].fault.is_some());
        let safe = numbers.iter().find(is_safe);
        let Some(&number) = safe
            .or(numbers.last())
            .filter(|_| !stopped.contains(&origin))
        else {
            continue;
        };
        stopped.extend(stops[number].iter().map(|(index, _)| *index));
        found.tools.insert(history[origin].tool.clone());
        let (asks, rule) = (safe.is_none(), &conditions[number]);
        let id = format!("suggested-{}", hex::encode(&Sha256::digest(rule)[..4]));
        let why = history[origin].fault.as_ref().map_or("", |it| &it.why);
        let reason = quoted(&secrets.redact_str(why));
        let ask = if asks { "@ask\n" } else { "" };
        found.proposals.push(Proposal {
            cedar: format!("@id(\"{id}\")\n@reason({reason})\n{ask}{rule}"),
            stops: (stops[number]
                .iter()
                .map(|&(index, failed)| (index, asks && !failed)))
            .collect(),
            id,
            asks,
            origin,
        });
    }
    let is_left = |(index, it): &(usize, &Past)| it.fault.is_some() && !stopped.contains(index);
    found.passed_over = history.iter().enumerate().filter(is_left).count();
    found.malformed = malformed;
    (found.malformed).retain(|&it| found.tools.contains(&history[it].tool));
    Ok(found)
}

/// The calls that a rule applies to. With each, whether it failed on it, which denies even if it only asks.
type Hits = Vec<(usize, bool)>;

fn try_out(
    rules: &[String],
    history: &[Past],
    tools: &HashSet<&str>,
    caller: &Caller,
) -> Result<(Vec<Hits>, Vec<usize>)> {
    let numbered = (rules.iter().enumerate()).map(|(n, rule)| format!("@id(\"{n}\")\n{rule}"));
    let text: String = numbered.chain([PERMIT.into()]).collect();
    let engine = Rules::of_text(&text).map_err(|error| Error::Rules(error.to_string()))?;
    let (mut hits, mut malformed, mut known) =
        (vec![Hits::new(); rules.len()], Vec::new(), HashMap::new());
    for (index, past) in history.iter().enumerate() {
        if !tools.contains(&*past.tool) {
            continue;
        }
        let fired = (known.entry((&past.tool, past.arguments.to_string())))
            .or_insert_with(|| engine.decide(&past.tool, &past.arguments, caller));
        for fired in fired {
            match (fired.rule.parse::<usize>(), &fired.reason) {
                (Ok(number), reason) => hits[number].push((index, reason.is_some())),
                (Err(_), Some(_)) => malformed.push(index),
                (Err(_), None) => {}
            }
        }
    }
    Ok((hits, malformed))
}
