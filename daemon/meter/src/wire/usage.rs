//! The `usage` objects of the three APIs, and how each divides its tokens.

use serde_json::Value;

use super::{Api, Used, name};
use crate::Tokens;

/// No provider reports more of anything, and sums of such numbers do not overflow.
const MAX_COUNT: u64 = 1 << 40;
const MAX_EXTRA_PASSES: usize = 64;

/// The latest word on each field that matters.
#[derive(Default)]
pub struct Reported {
    input: Option<u64>,
    output: Option<u64>,
    total: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    long_lived: Option<u64>,
    reasoning: Option<u64>,
    pub searches: Option<u64>,
    /// Work that Anthropic lists under `iterations` and leaves out of the other fields.
    pub extra_passes: Vec<Used>,
}

fn count(usage: &Value, pointer: &str) -> Option<u64> {
    // Some gateways write counts as floats.
    let number = usage.pointer(pointer)?.as_f64().filter(|it| *it >= 0.0)?;
    Some((number as u64).min(MAX_COUNT))
}

impl Reported {
    /// Counts in a stream are cumulative: each replaces the last, and one that is left out stands.
    pub fn update(&mut self, api: Api, usage: &Value) {
        let [input, output, read, write, long_lived, reasoning] = match api {
            Api::Chat => [
                "/prompt_tokens",
                "/completion_tokens",
                "/prompt_tokens_details/cached_tokens",
                "/prompt_tokens_details/cache_write_tokens",
                "/prompt_tokens_details/cache_write_tokens_details/ttl_12h_tokens",
                "/completion_tokens_details/reasoning_tokens",
            ],
            Api::Responses => [
                "/input_tokens",
                "/output_tokens",
                "/input_tokens_details/cached_tokens",
                "/input_tokens_details/cache_write_tokens",
                "/input_tokens_details/cache_write_tokens_details/ttl_12h_tokens",
                "/output_tokens_details/reasoning_tokens",
            ],
            Api::Messages => [
                "/input_tokens",
                "/output_tokens",
                "/cache_read_input_tokens",
                "/cache_creation_input_tokens",
                "/cache_creation/ephemeral_1h_input_tokens",
                "/output_tokens_details/thinking_tokens",
            ],
        };
        for (field, pointer) in [
            (&mut self.input, input),
            (&mut self.output, output),
            (&mut self.total, "/total_tokens"),
            (&mut self.cache_read, read),
            (&mut self.cache_write, write),
            (&mut self.long_lived, long_lived),
            (&mut self.reasoning, reasoning),
            (&mut self.searches, "/server_tool_use/web_search_requests"),
        ] {
            *field = count(usage, pointer).or(*field);
        }
        if let Some(passes) = usage["iterations"].as_array() {
            let extra = |it: &&Value| it["type"] == "compaction" || it["type"] == "advisor_message";
            let passes = passes.iter().filter(extra).take(MAX_EXTRA_PASSES);
            self.extra_passes = passes.map(|pass| Self::pass(api, pass)).collect();
        }
    }

    /// Gemini's `usageMetadata`. Its total includes the thoughts, which its output does not.
    pub fn update_from_gemini(&mut self, usage: &Value) {
        for (field, pointer) in [
            (&mut self.input, "/promptTokenCount"),
            (&mut self.output, "/candidatesTokenCount"),
            (&mut self.total, "/totalTokenCount"),
            (&mut self.cache_read, "/cachedContentTokenCount"),
            (&mut self.reasoning, "/thoughtsTokenCount"),
        ] {
            *field = count(usage, pointer).or(*field);
        }
    }

    fn pass(api: Api, usage: &Value) -> Used {
        let mut reported = Self::default();
        reported.update(api, usage);
        Used {
            model: usage["model"].as_str().map(name),
            tokens: reported.tokens(api),
            searches: 0,
        }
    }

    pub fn has_output(&self) -> bool {
        self.output.is_some()
    }

    pub fn tokens(&self, api: Api) -> Tokens {
        let (input, output) = (self.input.unwrap_or(0), self.output.unwrap_or(0));
        let (read, long_lived) = (self.cache_read.unwrap_or(0), self.long_lived.unwrap_or(0));
        let written = self.cache_write.unwrap_or(0).max(long_lived);
        let (input, output) = match api {
            Api::Messages => (input, output),
            // OpenAI's input includes what was cached. Some of its imitators count reasoning only
            // in the total.
            _ => (
                input.saturating_sub(read + written),
                output.max(
                    self.input
                        .and(self.total)
                        .unwrap_or(0)
                        .saturating_sub(input),
                ),
            ),
        };
        Tokens {
            input,
            cache_read: read,
            cache_write: written - long_lived,
            cache_write_1h: long_lived,
            output,
            reasoning: self.reasoning.unwrap_or(0).min(output),
        }
    }
}
