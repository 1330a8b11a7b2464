//! Works out the tokens that the scripted model charges for its answers.

use std::ops::AddAssign;

use serde_json::{Value, json};

use super::request::Protocol;

/// Counts tokens by kind. No token is in two kinds, however a protocol spells them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Bill {
    pub input: u64,
    /// The output tokens, which include the model's reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Bill {
    /// Returns the charge for the answer with this number. Every kind and every answer has its own
    /// figure, so that a reader who mixes two up, or counts one twice, gets a wrong total.
    pub(super) fn for_answer(number: u64, protocol: Protocol) -> Self {
        Self {
            input: 1100 + 7 * number,
            output: 130 + 3 * number,
            cache_read: 500 + 11 * number,
            cache_write: if protocol == Protocol::Anthropic { 70 + number } else { 0 },
        }
    }

    /// Builds the usage object of an answer in `protocol`.
    pub(super) fn spelled(self, protocol: Protocol) -> Value {
        let Self { input, output, cache_read, cache_write } = self;
        let (prompt, reasoning) = (input + cache_read + cache_write, output / 4);
        match protocol {
            Protocol::Anthropic => json!({
                "input_tokens": input, "output_tokens": output,
                "cache_read_input_tokens": cache_read, "cache_creation_input_tokens": cache_write,
                "cache_creation": { "ephemeral_5m_input_tokens": cache_write, "ephemeral_1h_input_tokens": 0 },
            }),
            Protocol::Chat => json!({
                "prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output,
                "prompt_tokens_details": { "cached_tokens": cache_read },
                "completion_tokens_details": { "reasoning_tokens": reasoning },
            }),
            Protocol::Responses => json!({
                "input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output,
                "input_tokens_details": { "cached_tokens": cache_read },
                "output_tokens_details": { "reasoning_tokens": reasoning },
            }),
            Protocol::Gemini => json!({
                "promptTokenCount": prompt, "cachedContentTokenCount": cache_read,
                "candidatesTokenCount": output - reasoning, "thoughtsTokenCount": reasoning,
                "totalTokenCount": prompt + output,
            }),
        }
    }
}

impl AddAssign for Bill {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.output += other.output;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
    }
}
