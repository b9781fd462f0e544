//! A port of the workspace's loopback that is opened on the host's.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, wrong};

/// Written `PORT`, or `HOST_PORT:PORT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    /// 0 for any that is free.
    pub host: u16,
    pub inner: u16,
}

impl FromStr for Published {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (host, inner) = text.split_once(':').unwrap_or((text, text));
        match (host.trim().parse(), inner.trim().parse()) {
            (Ok(host), Ok(inner @ 1..)) => Ok(Self { host, inner }),
            _ => wrong(
                format!("{text:?} is neither PORT nor HOST_PORT:PORT"),
                "ports go up to 65535, and are opened on 127.0.0.1 only",
            ),
        }
    }
}

impl fmt::Display for Published {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.inner)
    }
}

impl Serialize for Published {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Published {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a port, or \"HOST_PORT:PORT\"")]
        enum Written {
            Number(i64),
            Text(String),
        }
        let text = match Written::deserialize(deserializer)? {
            Written::Number(number) => number.to_string(),
            Written::Text(text) => text,
        };
        text.parse().map_err(de::Error::custom)
    }
}
