//! Durations and sizes, written with their units.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time: `"500ms"`, `"2s"`, `"20m"`, `"1h 30m"`, `"30d"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(pub std::time::Duration);

/// A number of bytes: `"50MB"` (powers of 1000), `"1GiB"` (powers of 1024), or a bare integer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    #[error("the duration {0} needs a unit, as in \"{0}s\" or \"{0}m\"")]
    NoUnit(String),
    #[error("{0:?} is not a duration; write it like \"500ms\", \"2s\", \"20m\" or \"30d\"")]
    Duration(String),
    #[error("{0:?} is not a size; write it like \"50MB\", \"1.5GB\" or \"1GiB\"")]
    Size(String),
}

const DAY: u64 = 86_400;

const SIZE_UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("B", 1),
];

impl FromStr for Duration {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        if text
            .parse::<f64>()
            .is_ok_and(|number| number.is_finite() && number >= 0.0)
        {
            return Err(UnitError::NoUnit(text.to_owned()));
        }
        // Lower case first: humantime would read "20M" as twenty months.
        (belay_common::parse_duration(&text.to_lowercase()).map(Self))
            .map_err(|_| UnitError::Duration(text.to_owned()))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // humantime would split many days into months of 30.44 days.
        let days = self.0.as_secs() / DAY;
        let rest = self.0 - std::time::Duration::from_secs(days * DAY);
        match (days, humantime::format_duration(rest)) {
            (0, shown) => write!(f, "{shown}"),
            _ if rest.is_zero() => write!(f, "{days}d"),
            (_, shown) => write!(f, "{days}d {shown}"),
        }
    }
}

impl FromStr for Size {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        bytes_in(text.trim())
            .map(Self)
            .ok_or_else(|| UnitError::Size(text.to_owned()))
    }
}

fn bytes_in(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &text[number.len()..];
    let (_, factor) = SIZE_UNITS.iter().find(|(name, _)| {
        name.eq_ignore_ascii_case(unit) || name[..name.len() - 1].eq_ignore_ascii_case(unit)
    })?;
    let number = number.trim_end();
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scale = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    let scaled = format!("{whole}{fraction}")
        .parse::<u128>()
        .ok()?
        .checked_mul((*factor).into())?;
    if *factor == 1 && !fraction.is_empty() {
        return None;
    }
    (scaled / scale).try_into().ok()
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, factor) = SIZE_UNITS
            .into_iter()
            .find(|&(_, factor)| self.0 >= factor && self.0.is_multiple_of(factor))
            .unwrap_or(("B", 1));
        write!(f, "{}{unit}", self.0 / factor)
    }
}

struct Quantity<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err = UnitError>> de::Visitor<'_> for Quantity<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! serde_as_text {
    ($type:ty, $expecting:literal) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let visitor = Quantity($expecting, PhantomData);
                // Binary formats do not describe themselves, and hold only what `serialize` wrote.
                match deserializer.is_human_readable() {
                    true => deserializer.deserialize_any(visitor),
                    false => deserializer.deserialize_str(visitor),
                }
            }
        }
    };
}

serde_as_text!(Duration, "a duration such as \"20m\"");
serde_as_text!(Size, "a size such as \"50MB\"");
