//! JSON with comments, and TOML, as one kind of tree that knows where each part is in the text.

use std::{ops::Range, path::Path};

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use toml_edit::{Item, TableLike, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Toml,
}

impl Syntax {
    pub fn of(path: &Path) -> Self {
        match path.extension() {
            Some(it) if it.eq_ignore_ascii_case("toml") => Self::Toml,
            _ => Self::Json,
        }
    }

    /// A file with no settings.
    pub fn blank(self) -> &'static str {
        match self {
            Self::Json => "{}\n",
            Self::Toml => "",
        }
    }
}

#[derive(Clone)]
pub struct Document {
    pub text: String,
    pub syntax: Syntax,
    pub root: Node,
}

#[derive(Clone)]
pub struct Node {
    pub span: Range<usize>,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    Text(String),
    List(Vec<Node>),
    /// Between braces.
    Braces(Vec<Member>),
    /// TOML's, a member to a line.
    Section(Vec<Member>),
    Other,
}

#[derive(Clone)]
pub struct Member {
    pub key: String,
    pub key_span: Range<usize>,
    pub value: Node,
}

impl Document {
    /// The error quotes nothing of the text, which may hold secrets.
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, String> {
        // As many spaces as a byte order mark has bytes keep every position true.
        let clean = match text.strip_prefix('\u{feff}') {
            Some(rest) => format!("   {rest}"),
            None => text.into(),
        };
        let invalid = |at: usize, what| {
            let line = 1 + text.bytes().take(at).filter(|&it| it == b'\n').count();
            format!("line {line} is not valid {what}")
        };
        let root = match syntax {
            Syntax::Json => {
                let options = ParseOptions {
                    allow_missing_commas: false,
                    ..ParseOptions::default()
                };
                let parsed =
                    jsonc_parser::parse_to_ast(&clean, &CollectOptions::default(), &options);
                match parsed
                    .map_err(|it| invalid(it.range().start, "JSON"))?
                    .value
                {
                    Some(object @ ast::Value::Object(_)) => from_json(&object),
                    Some(_) => return Err("it is not a JSON object".into()),
                    None => Node {
                        span: 0..0,
                        kind: Kind::Other,
                    },
                }
            }
            Syntax::Toml => {
                let parsed = toml_edit::Document::parse(clean);
                let parsed =
                    parsed.map_err(|it| invalid(it.span().unwrap_or_default().start, "TOML"))?;
                from_item(parsed.as_item())
            }
        };
        let text = text.into();
        Ok(Self { text, syntax, root })
    }

    pub fn raw(&self, node: &Node) -> &str {
        &self.text[node.span.clone()]
    }
}

impl Node {
    pub fn members(&self) -> &[Member] {
        match &self.kind {
            Kind::Braces(members) | Kind::Section(members) => members,
            _ => &[],
        }
    }

    pub fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::List(items) => items,
            _ => &[],
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Of a repeated key, clients read the last.
    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().rfind(|it| it.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.member(key).map(|it| &it.value)
    }

    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The table that has a server's program, and that member. Zed once nested it under `command`.
    pub fn program(&self) -> Option<(&Self, &Member)> {
        let command = self.member("command")?;
        let nested = command.value.member("path");
        Some(nested.map_or((self, command), |path| (&command.value, path)))
    }
}

fn from_json(value: &ast::Value) -> Node {
    let member = |it: &ast::ObjectProp| Member {
        key: it.name.as_str().into(),
        key_span: it.name.start()..it.name.end(),
        value: from_json(&it.value),
    };
    let kind = match value {
        ast::Value::StringLit(it) => Kind::Text(it.value.to_string()),
        ast::Value::Array(it) => Kind::List(it.elements.iter().map(from_json).collect()),
        ast::Value::Object(it) => Kind::Braces(it.properties.iter().map(member).collect()),
        _ => Kind::Other,
    };
    let span = value.start()..value.end();
    Node { span, kind }
}

fn from_item(item: &Item) -> Node {
    let kind = match item {
        Item::Value(value) => return from_value(value),
        Item::Table(table) => Kind::Section(from_table(table)),
        _ => Kind::Other,
    };
    let span = item.span().unwrap_or_default();
    Node { span, kind }
}

fn from_value(value: &Value) -> Node {
    let kind = match value {
        Value::String(it) => Kind::Text(it.value().clone()),
        Value::Array(it) => Kind::List(it.iter().map(from_value).collect()),
        Value::InlineTable(it) => Kind::Braces(from_table(it)),
        _ => Kind::Other,
    };
    let span = value.span().unwrap_or_default();
    Node { span, kind }
}

fn from_table(table: &dyn TableLike) -> Vec<Member> {
    let member = |(key, item): (&str, &Item)| Member {
        key: key.into(),
        key_span: table.key(key).and_then(|it| it.span()).unwrap_or_default(),
        value: from_item(item),
    };
    table.iter().map(member).collect()
}
