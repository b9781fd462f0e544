//! Values as people write them: with or without quotes, and one item with or without brackets.

use std::{fmt, str::FromStr};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Error as _},
};

use crate::text;

const MAX_ITEMS: usize = 256;

enum Written {
    One(String),
    Many(Vec<String>),
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Written;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value or a list of values")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Written, E> {
        match text.contains('\0') {
            true => Err(E::custom("it has a NUL character")),
            false => Ok(Written::One(text.into())),
        }
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Written, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Written, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<Written, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element()? {
            match item {
                Written::One(item) => items.push(item),
                Written::Many(_) => return Err(A::Error::custom("a list cannot hold a list")),
            }
        }
        Ok(Written::Many(items))
    }
}

/// One value. It is parsed as it is met, so that an error gets its line.
#[derive(Clone, Debug, PartialEq)]
pub struct One<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for One<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Written::deserialize(deserializer)? {
            Written::One(text) => text.trim().parse().map(Self).map_err(D::Error::custom),
            Written::Many(_) => Err(D::Error::custom("expected one value, found a list")),
        }
    }
}

/// With `COMMAS`, one value is split at them.
pub struct List<T, const COMMAS: bool = true>(pub Vec<T>);

impl<T, const COMMAS: bool> Default for List<T, COMMAS> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: FromStr<Err: fmt::Display>, const COMMAS: bool> Deserialize<'de> for List<T, COMMAS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Written::deserialize(deserializer)? {
            Written::One(text) if COMMAS => text.split(',').map(String::from).collect(),
            Written::One(text) => vec![text],
            Written::Many(items) => items,
        };
        if items.len() > MAX_ITEMS {
            let problem = format!("a list has at most {MAX_ITEMS} items");
            return Err(D::Error::custom(problem));
        }
        let items = items.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
        let items: Result<_, _> = items.map(str::parse).collect();
        items.map(Self).map_err(D::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Count<const MIN: u32, const MAX: u32>(pub u32);

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Count<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let One::<String>(text) = One::deserialize(deserializer)?;
        let count = text.parse().ok().filter(|it| (MIN..=MAX).contains(it));
        count.map(Self).ok_or_else(|| {
            let text = text::line(&text, 40);
            D::Error::custom(format!(
                "{text:?} is not a whole number from {MIN} to {MAX}"
            ))
        })
    }
}

pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_lowercase() {
            "true" | "yes" | "on" => Ok(Self(true)),
            "false" | "no" | "off" => Ok(Self(false)),
            _ => Err("expected true or false"),
        }
    }
}

/// A list of words, or one line that is split as a shell would split it. No shell runs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command(pub Vec<String>);

impl Command {
    pub fn new(words: Vec<String>) -> Result<Self, String> {
        let program = words.first().map_or("", |it| it.trim());
        let is_embedded = |it: &String| it.contains("{prompt}") && it != "{prompt}";
        Err(match () {
            _ if program.is_empty() => "it names no program".into(),
            _ if words.len() > MAX_ITEMS => format!("a command has at most {MAX_ITEMS} words"),
            _ if program.split('/').next().is_some_and(|it| it.contains('=')) => {
                "it starts by setting a variable; put `env` before that".into()
            }
            _ if words.iter().any(is_embedded) => {
                "{prompt} has to be a word of its own, so that a card's text is never run".into()
            }
            _ => return Ok(Self(words)),
        })
    }

    pub fn split(line: &str) -> Result<Self, String> {
        if line.contains(['“', '”', '‘', '’']) {
            return Err("it has typographic quotes; retype them as plain ones".into());
        }
        let words = shlex::split(line).ok_or("a quotation mark is not closed")?;
        let operators = ["|", "||", "&&", ";", "&", "<", ">", ">>", "2>&1"];
        match words.iter().find(|it| operators.contains(&it.as_str())) {
            Some(word) => Err(format!("no shell runs it, so for `{word}` write sh -c '…'")),
            None => Self::new(words),
        }
    }
}

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Written::deserialize(deserializer)? {
            Written::One(line) => Self::split(&line),
            Written::Many(words) => Self::new(words),
        }
        .map_err(D::Error::custom)
    }
}

impl Serialize for Command {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let line = shlex::try_join(self.0.iter().map(String::as_str));
        serializer.serialize_str(&line.map_err(serde::ser::Error::custom)?)
    }
}
