//! What a trace says of a call to a model: numbers and names, never a prompt or a reply.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::record::is_default;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelCall {
    pub unix_ms: i64,
    pub host: String,
    /// `openai_chat`, `openai_responses`, `anthropic_messages` or `google_gemini`.
    pub api: String,
    /// Empty if neither the request nor the reply named it.
    pub model: String,
    /// The HTTP status, or 0 if no reply came.
    pub status: u16,
    /// `completed`, `incomplete`, `failed` or `cut_off`.
    pub outcome: String,
    #[serde(skip_serializing_if = "is_default")]
    pub streamed: bool,
    pub tokens: Tokens,
    /// In billionths of a US dollar. None if the model has no price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nanodollars: Option<u64>,
    /// The tokens or the cost are Belay's guess.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
    /// Until the first byte of the reply's body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_byte_us: Option<u64>,
    pub duration_us: u64,
    /// How many later calls are summed into this one, in a step that made too many to list.
    #[serde(skip_serializing_if = "is_default")]
    pub more: u64,
}

/// No token is in two of these, except that `reasoning` is a part of `output`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Neither read from the provider's cache nor written to it.
    pub input: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// Written to be kept for an hour or more.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h: u64,
    pub output: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning: u64,
}

impl Tokens {
    /// The input, cached or not.
    pub fn prompt(&self) -> u64 {
        [self.cache_read, self.cache_write, self.cache_write_1h]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            cache_write_1h: self.cache_write_1h.saturating_add(other.cache_write_1h),
            output: self.output.saturating_add(other.output),
            reasoning: self.reasoning.saturating_add(other.reasoning),
        }
    }
}
