//! Configuration in any of its formats, as one kind of value.

use std::collections::HashMap;

use jsonc_parser::cst::CstRootNode;
use saphyr_parser::{Event, Parser};
use serde_json::{Map, Value};

use super::run::UNKNOWN;
use crate::{
    role::{Language, extension, file_name},
    term::{Kind, Term},
    world::{Side, World},
};

const MAX_DEPTH: usize = 32;
/// Of a document, with its aliases and constants written out.
const MAX_VALUES: usize = 100_000;

/// `None` if the file is not there, or is malformed.
pub fn read(world: &World, side: Side, path: &str) -> Option<Value> {
    if Language::of(path).is_some() {
        return Some(exported(&world.syntax(side, path)?.ok()?.root));
    }
    let text = world.text(side, path)?;
    match extension(path) {
        "json" | "jsonc" => CstRootNode::parse(&text, &Default::default())
            .ok()?
            .to_serde_value(),
        "ini" | "cfg" => Some(ini(&text)),
        "yml" | "yaml" | "mocharc" | "taprc" => yaml(&text),
        _ if extension(path) == "toml" || file_name(path) == "config" => toml::from_str(&text).ok(),
        _ => Some(Value::String(text.to_string())),
    }
}

/// A value, or each value of a list, as text.
pub fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Number(number) => vec![number.to_string()],
        _ => Vec::new(),
    }
}

pub fn is_true(value: &Value) -> bool {
    let is_yes = |text: &str| {
        matches!(
            text.trim_matches(['$', '{', '}', ' '])
                .to_lowercase()
                .as_str(),
            "true" | "yes" | "1"
        )
    };
    *value == true || value.as_str().is_some_and(is_yes)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn ini(text: &str) -> Value {
    let mut root = Value::Object(Map::new());
    let (mut section, mut key) = ("", "");
    for line in text
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']))
    {
        if let Some(name) = line
            .trim_end()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            (section, key) = (name, "");
        } else if !key.is_empty() && line.starts_with([' ', '\t']) {
            if let Value::String(value) = &mut root[section][key] {
                value.extend(["\n", line.trim()]);
            }
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            key = name.trim();
            root[section][key] = value.trim().into();
        }
    }
    root
}

/// Every scalar is read as text.
fn yaml(text: &str) -> Option<Value> {
    let mut anchors: HashMap<usize, (Value, usize)> = HashMap::new();
    // Each open collection, with its anchor and the count of values before it.
    let mut open = vec![(Vec::new(), 0, 0)];
    let mut count = 0;
    for event in Parser::new_from_str(text) {
        let (value, anchor, start) = match event.ok()?.0 {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((Vec::new(), anchor, count));
                (open.len() < MAX_DEPTH).then_some(())?;
                continue;
            }
            Event::SequenceEnd => open
                .pop()
                .map(|(items, anchor, start)| (Value::Array(items), anchor, start))?,
            Event::MappingEnd => open
                .pop()
                .map(|(items, anchor, start)| (mapping(items), anchor, start))?,
            Event::Scalar(text, _, anchor, _) => {
                count += text.len() / 64;
                (
                    Value::String(text.into_owned()),
                    anchor,
                    count.saturating_sub(1),
                )
            }
            Event::Alias(anchor) => {
                let (value, size) = anchors.get(&anchor)?;
                count += size;
                (value.clone(), 0, 0)
            }
            _ => continue,
        };
        count += 1;
        if anchor != 0 {
            let size = (count - start).max(value.as_str().map_or(0, str::len) / 64);
            (depth(&value) < MAX_DEPTH).then_some(())?;
            anchors.insert(anchor, (value.clone(), size));
        }
        (count < MAX_VALUES).then_some(())?;
        open.last_mut()?.0.push(value);
    }
    Some(open.pop()?.0.into_iter().next().unwrap_or_default())
}

fn depth(value: &Value) -> usize {
    1 + items(value)
        .iter()
        .chain(entries(value).map(|(_, value)| value))
        .map(depth)
        .max()
        .unwrap_or(0)
}

fn mapping(items: Vec<Value>) -> Value {
    let (mut map, mut items) = (Map::new(), items.into_iter());
    while let (Some(key), Some(value)) = (items.next(), items.next()) {
        match (key, value) {
            (key, Value::Object(inherited)) if key == "<<" => map.extend(inherited),
            (Value::String(key), value) => drop(map.insert(key, value)),
            _ => {}
        }
    }
    Value::Object(map)
}

/// What a JavaScript module exports, as far as its literals and constants tell.
fn exported(root: &Term) -> Value {
    let is_binding = |term: &&Term| matches!(term.kind, Kind::Let | Kind::Assign);
    let mut constants = Constants {
        bound: HashMap::new(),
        room: MAX_VALUES / 10,
    };
    let bindings: Vec<_> = root.walk().filter(is_binding).collect();
    let named = bindings
        .iter()
        .filter(|binding| binding.kid(0).kind == Kind::Name);
    constants
        .bound
        .extend(named.map(|binding| (&*binding.kid(0).text, binding.kid(1))));
    let export = bindings
        .iter()
        .rfind(|binding| matches!(binding.kid(0).last_name(), "default" | "exports"));
    let mut value = export
        .map(|binding| constants.value(binding.kid(1), 0))
        .unwrap_or_default();
    // `config.testMatch = …`, before or after the export.
    for binding in bindings
        .iter()
        .filter(|binding| binding.kid(0).kind == Kind::Member)
    {
        let (owner, key) = (binding.kid(0).kid(0), &binding.kid(0).text);
        let is_export =
            owner.last_name() == "exports" || export.is_some_and(|export| export.kid(1) == owner);
        if let Some(map) = value.as_object_mut().filter(|_| is_export) {
            map.insert(key.to_string(), constants.value(binding.kid(1), 0));
        }
    }
    value
}

struct Constants<'a> {
    bound: HashMap<&'a str, &'a Term>,
    room: usize,
}

impl Constants<'_> {
    fn value(&mut self, term: &Term, depth: usize) -> Value {
        let unknown = || Value::String(format!("{UNKNOWN}{}:{:x}", term.root().text, term.hash));
        if depth > MAX_DEPTH || self.room == 0 {
            return unknown();
        }
        self.room = self.room.saturating_sub(1 + term.text.len() / 64);
        let depth = depth + 1;
        match term.kind {
            Kind::Text | Kind::Regex | Kind::Number => term.text.to_string().into(),
            Kind::Bool => (&*term.text == "true").into(),
            Kind::Nil | Kind::Absent => Value::Null,
            Kind::Name => self
                .bound
                .get(&*term.text)
                .copied()
                .map_or_else(unknown, |bound| self.value(bound, depth)),
            Kind::Spread | Kind::Await | Kind::Return => self.value(term.kid(0), depth),
            Kind::Function => self.value(term.kid(1), depth),
            Kind::Block => term
                .kids
                .iter()
                .rfind(|kid| kid.kind == Kind::Return)
                .map_or_else(unknown, |last| self.value(last, depth)),
            Kind::List => {
                let flatten = |value| {
                    if let Value::Array(items) = value {
                        items
                    } else {
                        vec![value]
                    }
                };
                term.kids
                    .iter()
                    .flat_map(|kid| flatten(self.value(kid, depth)))
                    .collect()
            }
            Kind::Record => {
                let mut map = Map::new();
                for entry in &term.kids {
                    match entry.kind {
                        Kind::Pair => drop(map.insert(
                            entry.kid(0).text.to_string(),
                            self.value(entry.kid(1), depth),
                        )),
                        _ => map.extend(
                            self.value(entry, depth)
                                .as_object()
                                .cloned()
                                .unwrap_or_default(),
                        ),
                    }
                }
                Value::Object(map)
            }
            // `defineConfig({…})`, `mergeConfig(base, {…})`, `defineWorkspace([…])` and their kin.
            Kind::Call => {
                let is_whole = |value: &Value| {
                    value.is_object()
                        || (value.is_array() && term.last_name().starts_with("define"))
                };
                term.arguments()
                    .iter()
                    .map(|argument| self.value(argument, depth))
                    .rfind(is_whole)
                    .unwrap_or_else(unknown)
            }
            _ => unknown(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_that_multiplies_its_aliases_is_refused() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        assert!(
            yaml(&format!(
                "a0: &a0 x\n{}",
                (1..3).map(level).collect::<String>()
            ))
            .is_some()
        );
        assert!(
            yaml(&format!(
                "a0: &a0 x\n{}",
                (1..12).map(level).collect::<String>()
            ))
            .is_none()
        );
    }

    #[test]
    fn an_indented_line_continues_a_value() {
        let value = ini("[pytest]\naddopts = -q\n    # why\n    -k 'a=b'\ntestpaths: tests\n");
        assert_eq!(value["pytest"]["addopts"], "-q\n-k 'a=b'");
        assert_eq!(value["pytest"]["testpaths"], "tests");
    }
}
