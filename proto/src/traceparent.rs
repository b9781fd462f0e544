//! The `traceparent` of W3C Trace Context.

use std::fmt;

const LENGTH: usize = 55;

/// A span of somebody else's, under which Belay's work belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TraceParent {
    pub trace: u128,
    pub span: u64,
    pub flags: u8,
}

impl TraceParent {
    /// The environment variable that carries it.
    pub const VARIABLE: &str = "TRACEPARENT";

    /// `None` for what the standard says to ignore. A later version is read as far as version 00 goes.
    pub fn parse(text: &str) -> Option<Self> {
        let (known, rest) = text.trim_matches([' ', '\t']).split_at_checked(LENGTH)?;
        let mut fields = known.split('-');
        let mut hex = |digits: usize| {
            let is_digit = |it: u8| matches!(it, b'0'..=b'9' | b'a'..=b'f');
            let field =
                (fields.next()).filter(|it| it.len() == digits && it.bytes().all(is_digit))?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)? as u8);
        let ends_well = rest.is_empty() || (version > 0 && rest.starts_with('-'));
        (version != 0xff && ends_well && trace != 0 && span != 0).then_some(Self {
            trace,
            span,
            flags,
        })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "00-{:032x}-{:016x}-{:02x}",
            self.trace, self.span, self.flags
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: &str = "0123456789abcdef0123456789abcdef-00000000000000a1";

    #[test]
    fn it_is_read_as_the_standard_says() {
        for text in ["00-IDS-01", " 00-IDS-01\t", "cc-IDS-01", "cc-IDS-01-more"] {
            let parsed = TraceParent::parse(&text.replace("IDS", IDS)).unwrap();
            assert_eq!(parsed.to_string(), format!("00-{IDS}-01"));
        }
        for text in [
            "",
            "00-IDS",
            "00-IDS-1",
            "00-IDS-01-more",
            "ff-IDS-01",
            "cc-IDS-01.more",
            "0g-IDS-01",
            "00-IDS-0A",
            "00-IDS-+1",
            "00_IDS-01",
            "00-IDS-0é",
            "000-IDS-1",
            "00-00000000000000000000000000000000-00000000000000a1-01",
            "00-0123456789abcdef0123456789abcdef-0000000000000000-01",
        ] {
            assert_eq!(
                TraceParent::parse(&text.replace("IDS", IDS)),
                None,
                "{text}"
            );
        }
    }
}
