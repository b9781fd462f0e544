//! Numbers as words, and text that has to stay text.

use std::{borrow::Cow, fmt};

use crate::{Share, Summary, stats::Estimate};

/// Only what is exactly 0 or 1 reads as 0% or 100%.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        value if value > 0.0 && value < 0.5 => "<1%".into(),
        value if (99.5..100.0).contains(&value) => ">99%".into(),
        value => format!("{}%", value.round()),
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [estimate, low, high] = [self.estimate, self.low, self.high].map(percent);
        f.pad(&format!("{estimate} ({low} to {high})"))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rate {
            Some(rate) => write!(f, "{} of {}, {rate}", self.count, self.of),
            None => f.write_str("n/a"),
        }
    }
}

pub(crate) fn seconds(milliseconds: f64) -> String {
    format!("{:.1}s", milliseconds / 1000.0)
}

pub(crate) fn dollars(amount: f64) -> String {
    match amount {
        ..1.0 => format!("${amount:.4}"),
        _ => format!("${amount:.2}"),
    }
}

impl Summary {
    /// A label and a phrase for each figure but pass@k and pass^k.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let of_passes = |share: Share| match share.rate {
            Some(rate) => format!("{} of the {} that passed, {rate}", share.count, share.of),
            None => "n/a: none passed".into(),
        };
        let mut rows = vec![
            ("passed", self.passed.to_string()),
            ("clean", self.clean.to_string()),
            ("corrupt", of_passes(self.corrupt)),
        ];
        rows.extend((self.unjudged.count > 0).then(|| ("unjudged", of_passes(self.unjudged))));
        rows.extend(self.duration_ms.map(|it| {
            let [median, p90, max] = [it.median, it.p90, it.max].map(seconds);
            (
                "latency",
                format!("median {median}, 90th percentile {p90}, longest {max}"),
            )
        }));
        let cost = self.cost_usd.map(|it| {
            let rest = match (self.passed.of as usize - it.count, self.cost_per_clean_usd) {
                (0, None) => String::new(),
                (0, Some(cost)) => format!(", {} for each clean pass", dollars(cost)),
                (unknown, _) => format!("; unknown for {unknown} more"),
            };
            format!(
                "{} in all, {} a trial{rest}",
                dollars(it.total),
                dollars(it.mean)
            )
        });
        let unknown = || match self.tokens {
            0 => "unknown: no call to a model was metered".into(),
            tokens => format!("unknown: {tokens} tokens, of a model without a price"),
        };
        rows.push(("cost", cost.unwrap_or_else(unknown)));
        rows
    }
}

/// Spells out the characters that XML cannot hold, and those that would reorder what is around them.
pub(crate) fn visible(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        let is_odd = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        match is_odd || (c.is_control() && c != '\n' && c != '\t') {
            true => safe.extend(c.escape_unicode()),
            false => safe.push(c),
        }
    }
    safe
}

/// For an element or a quoted attribute, in XML or HTML.
pub(crate) fn markup(text: &str) -> String {
    quick_xml::escape::escape(visible(text)).into()
}

/// UTF-8, or the UTF-16 that PowerShell writes, without its byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(
            rest.as_chunks().0.iter().copied().map(unit),
        ))
        .into()
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest),
    }
}
