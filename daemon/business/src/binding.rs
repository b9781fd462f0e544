//! One `[[business]]` entry, loaded.

use belay_policy::{Decision, Fired};
use belay_settings::{Error, Origin};
use cedar_policy::{AuthorizationError, Authorizer, Entities, PolicySet, Request};
use serde_json::Value;

use crate::{
    entities,
    policies::{Policies, Rule},
    request::{Caller, Mapping, RESERVED},
    schema::Schema,
    source::{Source, explain},
    table::{self, Entry},
};

const MAX_RULES_MIB: u64 = 1;
const MAX_ENTITIES_MIB: u64 = 16;
const MAX_REASON_CHARS: usize = 1000;

/// Stand in for a rule's name where no rule decided.
const MALFORMED: &str = "malformed-call";
const NO_PERMIT: &str = "no-permit";

pub(crate) struct Binding {
    mapping: Mapping,
    policies: Policies,
    /// The entry's layer, and the rules file.
    origin: Origin,
}

impl Binding {
    pub fn load(origin: &Origin, entry: &Entry) -> Result<Self, Error> {
        let read = |path, limit| Source::read(table::locate(origin, path)?, limit);
        let schema = (entry.schema.as_deref())
            .map(|path| Schema::parse(&read(path, MAX_RULES_MIB)?))
            .transpose()?;
        let cedar = schema.as_ref().map(|schema| &schema.cedar);
        let rules = read(&entry.rules, MAX_RULES_MIB)?;
        let policies = Policies::parse(&rules, cedar)?;
        let entities = match &entry.entities {
            Some(path) => entities::parse(&read(path, MAX_ENTITIES_MIB)?, cedar)?,
            None => Entities::from_entities([], cedar)
                .map_err(|error| table::fault(origin, &explain(&error), "correct the schema"))?,
        };
        let zone = table::zone(entry.time_zone.as_deref())
            .map_err(|cause| table::fault(origin, &cause, "correct `time_zone`"))?;
        let mapping = Mapping {
            entry: entry.clone(),
            zone,
            schema,
            entities,
        };
        check_context(&mapping)
            .map_err(|cause| table::fault(origin, &cause, "make `context` and the schema agree"))?;
        Ok(Self {
            mapping,
            policies,
            origin: origin.layer.in_file(rules.path),
        })
    }

    pub fn of_text(cedar: &str) -> Result<Self, Error> {
        let source = Source {
            path: "rules".into(),
            text: cedar.into(),
        };
        Ok(Self {
            mapping: Mapping {
                entry: belay_settings::parse(&source.path, "tools = ['*']\nrules = 'rules'")?,
                zone: jiff::tz::TimeZone::UTC,
                schema: None,
                entities: Entities::empty(),
            },
            policies: Policies::parse(&source, None)?,
            origin: belay_settings::Layer::Flag.into(),
        })
    }

    pub fn governs(&self, tool: &str) -> bool {
        self.mapping.entry.governs(tool)
    }

    /// Never empty. The strictest of them is the decision.
    pub fn decide(&self, tool: &str, args: &Value, caller: &Caller) -> Vec<Fired> {
        let request = match self.mapping.request(tool, args, caller) {
            Ok(request) => request,
            Err(why) => return vec![self.fired(MALFORMED, Decision::Deny, Some(&why))],
        };
        let mut fired = self.evaluate(&request, &self.policies.forbids);
        let permits = self.evaluate(&request, &self.policies.permits);
        if permits.is_empty() {
            let actor = self.mapping.actor(caller);
            let why = format!("no rule permits {actor} to make this call");
            fired.push(self.fired(NO_PERMIT, Decision::Deny, Some(&why)));
        }
        fired.extend(permits);
        fired
    }

    /// The rules that apply, and those that fail. Cedar would skip the latter; here they deny.
    fn evaluate(&self, request: &Request, set: &PolicySet) -> Vec<Fired> {
        let response = Authorizer::new().is_authorized(request, set, &self.mapping.entities);
        let diagnostics = response.diagnostics();
        let applied = diagnostics.reason().map(|id| (id, None));
        let failed = diagnostics.errors().map(|error| {
            let AuthorizationError::PolicyEvaluationError(error) = error;
            (error.policy_id(), Some(error.inner()))
        });
        let mut found: Vec<(&Rule, _)> = (applied.chain(failed))
            .map(|(id, error)| (&self.policies.rules[id], error))
            .collect();
        found.sort_by_key(|(rule, _)| rule.offset);
        let fired = found.into_iter().map(|(rule, error)| match error {
            None => self.fired(&rule.name, rule.decision, rule.reason.as_deref()),
            Some(error) => {
                let why = format!("the rule cannot be evaluated for this call: {error}");
                self.fired(&rule.name, Decision::Deny, Some(&why))
            }
        });
        fired.collect()
    }

    fn fired(&self, rule: &str, decision: Decision, reason: Option<&str>) -> Fired {
        Fired {
            rule: rule.into(),
            decision,
            origin: self.origin.clone(),
            reason: reason.map(shorten),
        }
    }
}

/// Cuts between words, since half of a secret would no longer be recognised and redacted.
fn shorten(text: &str) -> String {
    let Some((end, _)) = text.char_indices().nth(MAX_REASON_CHARS) else {
        return text.into();
    };
    format!("{} …", &text[..text[..end].rfind(' ').unwrap_or(0)])
}

/// Finds on load what would otherwise deny every call, or be ignored.
fn check_context(mapping: &Mapping) -> Result<(), String> {
    let (Some(schema), given) = (&mapping.schema, &mapping.entry.context) else {
        return Ok(());
    };
    let mut actions: Vec<_> = schema.actions.iter().collect();
    actions.sort_by_key(|(name, _)| *name);
    for key in given.keys() {
        if !actions.iter().any(|(_, it)| it.context.contains_key(key)) {
            return Err(format!("no action of the schema declares `context.{key}`"));
        }
    }
    for (name, action) in actions {
        for (key, field) in &action.context {
            if let Some(value) = given.get(key) {
                (mapping.converter().convert(value, &field.shape))
                    .map_err(|misfit| misfit.under(key).under("context").to_string())?;
            } else if field.required && !RESERVED.contains(&key.as_str()) {
                return Err(format!(
                    "the action `{name}` needs `context.{key}`; an argument belongs in `context.args`"
                ));
            }
        }
    }
    Ok(())
}
