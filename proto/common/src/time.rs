//! The clock, and lengths of time as people write them.

use std::time::{Duration, UNIX_EPOCH};

use humantime::DurationError;

/// Milliseconds since 1970.
pub fn now_ms() -> i64 {
    let since = UNIX_EPOCH.elapsed().unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

/// Reads `500ms`, `20m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    // It panics on parts that add up to exactly 2^64 seconds.
    std::panic::catch_unwind(|| humantime::parse_duration(text))
        .unwrap_or(Err(DurationError::NumberOverflow))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_just_too_long_to_hold_is_refused() {
        let parsed = parse_duration("18446744073709551615s 999999999ns 1ns");
        assert_eq!(parsed, Err(DurationError::NumberOverflow));
    }
}
