//! What a result takes from its rule.

use std::collections::HashMap;

use super::log::{Component, Message, Outcome, Rule, Run, at};
use crate::{Finding, finding::Level, text};

const MESSAGE_BYTES: usize = 2 << 10;
const NAME_BYTES: usize = 200;
const MAX_TAGS: usize = 32;
const MAX_ALIASES: usize = 8;

pub(super) struct Rules<'a> {
    run: &'a Run,
    by_id: HashMap<&'a str, &'a Rule>,
}

impl<'a> Rules<'a> {
    pub fn new(run: &'a Run) -> Self {
        let tool = run.tool.iter();
        let components = tool.flat_map(|it| it.extensions.iter().flatten().chain(&it.driver));
        let rules = components.flat_map(|it| it.rules.iter().flatten());
        let by_id = rules.filter_map(|it| Some((it.id.as_deref()?, it)));
        Self {
            run,
            by_id: by_id.collect(),
        }
    }

    fn component(&self, result: &Outcome) -> Option<&'a Component> {
        let tool = self.run.tool.as_ref()?;
        let extension = (result.rule.as_ref()).and_then(|it| it.tool_component.as_ref()?.index);
        at(&tool.extensions, extension).or(tool.driver.as_ref())
    }

    /// It has no place and no fingerprint yet.
    pub fn finding(&self, result: &Outcome) -> Finding {
        let (reference, component) = (result.rule.as_ref(), self.component(result));
        let id = (result.rule_id.as_deref()).or_else(|| reference?.id.as_deref());
        let index = result.rule_index.or_else(|| reference?.index);
        let none = Rule::default();
        let rule = (id.and_then(|id| self.by_id.get(id).copied()))
            .or_else(|| at(&component?.rules, index))
            .unwrap_or(&none);
        let id = text::line(id.or(rule.id.as_deref()).unwrap_or("a finding"), NAME_BYTES);
        let property = |key| rule.properties.as_ref()?.get(key);
        let name = (rule.name.as_deref()).or_else(|| property("name")?.as_str());
        let level = (result.level.as_deref())
            .or_else(|| rule.default_configuration.as_ref()?.level.as_deref());
        let tags = property("tags")
            .and_then(|it| it.as_array())
            .into_iter()
            .flatten();
        let related = rule
            .relationships
            .iter()
            .flatten()
            .take(MAX_TAGS)
            .filter_map(|it| {
                let target = it.target.as_ref()?;
                let id = text::clip(target.id.as_ref()?, NAME_BYTES);
                let is_cwe = (target.tool_component.as_ref())
                    .is_some_and(|it| it.name.as_deref() == Some("CWE"));
                Some(if is_cwe { format!("CWE-{id}") } else { id })
            });
        let tags = tags
            .take(MAX_TAGS)
            .filter_map(|it| Some(text::clip(it.as_str()?, NAME_BYTES)));
        let is_hushed = |status: Option<&str>| status.is_none_or(|it| it == "accepted");
        let suppressions = result.suppressions.as_deref().unwrap_or_default();
        Finding {
            fingerprint: String::new(),
            name: name
                .map(|it| text::line(it, NAME_BYTES))
                .filter(|it| *it != id)
                .unwrap_or_default(),
            level: match level {
                Some("error") => Level::Error,
                Some("note" | "none") => Level::Note,
                _ => Level::Warning,
            },
            message: message(result.message.as_ref(), rule, component),
            path: String::new(),
            lines: Vec::new(),
            snippet: String::new(),
            help: (rule.help_uri.as_deref())
                .filter(|it| it.starts_with("http"))
                .map(|it| text::line(it, 500)),
            aliases: aliases([id.clone()].into_iter().chain(tags).chain(related)),
            suppressed: !suppressions.is_empty()
                && suppressions
                    .iter()
                    .all(|it| is_hushed(it.status.as_deref())),
            rule: id,
        }
    }
}

fn message(message: Option<&Message>, rule: &Rule, component: Option<&Component>) -> String {
    let template = message.and_then(|message| {
        let tables = [
            rule.message_strings.as_ref(),
            component.and_then(|it| it.global_message_strings.as_ref()),
        ];
        let by_id = || {
            tables
                .into_iter()
                .flatten()
                .find_map(|it| it.get(message.id.as_ref()?)?.text.as_ref())
        };
        message.text.as_ref().or_else(by_id)
    });
    let template = template.or_else(|| rule.short_description.as_ref()?.text.as_ref());
    let template = text::clip(template.map_or("", |it| it), MESSAGE_BYTES);
    // Scanners that pass no arguments do not double their braces either.
    let Some(arguments) = message.and_then(|it| it.arguments.as_ref()) else {
        return text::block(&template, MESSAGE_BYTES);
    };
    let (mut filled, mut rest) = (String::new(), &*template);
    while let Some(c) = rest
        .chars()
        .next()
        .filter(|_| filled.len() <= MESSAGE_BYTES)
    {
        let argument = rest.strip_prefix('{').and_then(|it| {
            let after = it.trim_start_matches(|c: char| c.is_ascii_digit());
            let number: usize = it[..it.len() - after.len()].parse().ok()?;
            Some((arguments.get(number)?, after.strip_prefix('}')?))
        });
        if let Some((argument, after)) = argument {
            filled += &text::clip(argument, MESSAGE_BYTES);
            rest = after;
        } else {
            filled.push(c);
            let is_doubled = rest.starts_with("{{") || rest.starts_with("}}");
            rest = &rest[if is_doubled { 2 } else { c.len_utf8() }..];
        }
    }
    text::block(&filled, MESSAGE_BYTES)
}

/// From words such as `external/cwe/cwe-078` and `CWE-95: Eval injection`.
fn aliases(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut found = Vec::new();
    for text in texts {
        for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-') {
            let upper = word.to_uppercase();
            let is_number = |it: &str| it.parse::<u32>().is_ok();
            let alias = match Vec::from_iter(upper.split('-'))[..] {
                ["CWE", .., id] if is_number(id) => format!("CWE-{}", id.trim_start_matches('0')),
                [kind @ ("CVE" | "RUSTSEC" | "PYSEC" | "GO"), year, id, ..]
                    if is_number(year) && is_number(id) =>
                {
                    format!("{kind}-{year}-{id}")
                }
                ["GHSA", a, b, c, ..] => format!("GHSA-{}", [a, b, c].join("-").to_lowercase()),
                _ => continue,
            };
            if found.len() < MAX_ALIASES && !found.contains(&alias) {
                found.push(alias);
            }
        }
    }
    found
}
