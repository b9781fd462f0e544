//! `[policy]`, as it is written.

use std::{fmt, str::FromStr};

use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::is_unprintable;
use crate::{Decision, Error, policy};

const MAX_REASON_CHARS: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    #[serde(deserialize_with = "checked::<true, _>")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Entry>,
    #[serde(deserialize_with = "checked::<false, _>")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Entry>,
    #[serde(deserialize_with = "checked::<false, _>")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<Entry>,
    /// Built-in rules that are not to ask.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lift: Vec<Lift>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Decision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask_at_risk: Option<Threshold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deny_at_risk: Option<Threshold>,
}

impl Table {
    /// A repository's table as what only tightens, and what needs trust.
    ///
    /// A repository's `default` of ask or deny never replaces a stricter one, so only allow is a proposal.
    pub fn split(mut self) -> (Self, Self) {
        let proposal = Self {
            allow: std::mem::take(&mut self.allow),
            lift: std::mem::take(&mut self.lift),
            default: self.default.take_if(|default| *default == Decision::Allow),
            ..Self::default()
        };
        (self, proposal)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A well-formed rule, with its notes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry(pub(crate) Annotated);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Annotated {
    pub rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matches: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_matches: Vec<String>,
}

impl Entry {
    pub fn rule(&self) -> &str {
        &self.0.rule
    }

    pub fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }

    fn new(mut entry: Annotated, decision: Decision) -> Result<Self, Error> {
        entry.rule = entry.rule.trim().to_owned();
        if let Some(reason) = &mut entry.reason {
            *reason = reason.split_whitespace().collect::<Vec<_>>().join(" ");
            if reason.contains(is_unprintable) || reason.chars().count() > MAX_REASON_CHARS {
                let fault = "needs a reason of at most 500 characters, all of them printable";
                return Err(Error::rule(&entry.rule, fault));
            }
        }
        policy::check(&entry, decision)?;
        Ok(Self(entry))
    }
}

impl FromStr for Entry {
    type Err = Error;

    fn from_str(rule: &str) -> Result<Self, Error> {
        let entry = Annotated {
            rule: rule.to_owned(),
            ..Annotated::default()
        };
        Self::new(entry, Decision::Deny)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rule())
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = &self.0;
        match entry.reason.is_none() && entry.matches.is_empty() && entry.not_matches.is_empty() {
            true => serializer.serialize_str(&entry.rule),
            false => entry.serialize(serializer),
        }
    }
}

/// An allow rule matches less than the same text does under ask or deny, so examples are checked for their list.
struct Listed<const ALLOWS: bool>;

impl<const ALLOWS: bool> Listed<ALLOWS> {
    const DECISION: Decision = if ALLOWS {
        Decision::Allow
    } else {
        Decision::Deny
    };
}

impl<'de, const ALLOWS: bool> de::Visitor<'de> for Listed<ALLOWS> {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a rule such as \"Bash(git push *)\", or a table with the key `rule`")
    }

    fn visit_str<E: de::Error>(self, rule: &str) -> Result<Entry, E> {
        rule.parse().map_err(E::custom)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
        let entry = Annotated::deserialize(MapAccessDeserializer::new(map))?;
        Entry::new(entry, Self::DECISION).map_err(de::Error::custom)
    }
}

fn checked<'de, const ALLOWS: bool, D: Deserializer<'de>>(list: D) -> Result<Vec<Entry>, D::Error> {
    struct Item<const ALLOWS: bool>(Entry);

    impl<'de, const ALLOWS: bool> Deserialize<'de> for Item<ALLOWS> {
        fn deserialize<D: Deserializer<'de>>(item: D) -> Result<Self, D::Error> {
            item.deserialize_any(Listed::<ALLOWS>).map(Self)
        }
    }

    let items = Vec::<Item<ALLOWS>>::deserialize(list)?;
    Ok(items.into_iter().map(|item| item.0).collect())
}

/// `NAME` lifts a built-in rule for every command, and `NAME(glob)` for those that match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Lift(pub(crate) String);

impl Lift {
    /// One for each built-in rule.
    pub fn all() -> Vec<Self> {
        (crate::builtin::ALL.iter().map(|it| Self(it.name.into()))).collect()
    }
}

impl TryFrom<String> for Lift {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl FromStr for Lift {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        policy::parse_lift(text.trim())?;
        Ok(Self(text.trim().to_owned()))
    }
}

impl fmt::Display for Lift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A risk from 1 to 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Threshold(u8);

impl<'de> Deserialize<'de> for Threshold {
    fn deserialize<D: Deserializer<'de>>(risk: D) -> Result<Self, D::Error> {
        let not_a_number = |_| {
            de::Error::custom("a risk threshold is a whole number from 1 to 100, without quotes")
        };
        i64::deserialize(risk)
            .map_err(not_a_number)?
            .try_into()
            .map_err(de::Error::custom)
    }
}

impl Threshold {
    pub fn get(self) -> u8 {
        self.0
    }
}

impl TryFrom<i64> for Threshold {
    type Error = Error;

    fn try_from(risk: i64) -> Result<Self, Error> {
        match risk {
            1..=100 => Ok(Self(risk as u8)),
            _ => Err(Error::Threshold(risk)),
        }
    }
}
