//! A card's id.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const DIGITS: usize = 12;

/// Twelve hexadecimal digits, chosen at random so that hosts need not agree on them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CardId([u8; 6]);

impl CardId {
    /// Takes the low 48 bits.
    pub fn from_bits(bits: u64) -> Self {
        let [_, _, bytes @ ..] = bits.to_be_bytes();
        Self(bytes)
    }

    /// The ids that start with `prefix`.
    pub fn starting_with(prefix: &str) -> Result<RangeInclusive<Self>> {
        let digits = prefix.trim();
        let fits = digits.len() <= DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let bits = (u64::from_str_radix(digits, 16).ok().filter(|_| fits))
            .ok_or_else(|| Error::no_card(prefix))?;
        let open = 4 * (DIGITS - digits.len());
        Ok(Self::from_bits(bits << open)..=Self::from_bits(((bits + 1) << open) - 1))
    }
}

impl FromStr for CardId {
    type Err = Error;

    /// A whole id. [`Board::resolve`](crate::Board::resolve) takes the start of one.
    fn from_str(text: &str) -> Result<Self> {
        let (first, last) = Self::starting_with(text)?.into_inner();
        (first == last)
            .then_some(first)
            .ok_or_else(|| Error::no_card(text))
    }
}

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bits = (self.0.iter()).fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        write!(f, "{bits:012x}")
    }
}

impl fmt::Debug for CardId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
