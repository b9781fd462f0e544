//! Where a terminal's control sequence ends, by ECMA-48.

use std::ops::RangeInclusive;

const PARAMETERS: RangeInclusive<u8> = 0x30..=0x3f;
const INTERMEDIATES: RangeInclusive<u8> = 0x20..=0x2f;

/// The length of the sequence that `text` starts with. Its first character is a control character.
/// Of one that is cut short only the introducer counts, so that it cannot swallow honest text.
pub fn length(text: &str) -> usize {
    // A C1 control is ESC and a letter, in one character of two bytes.
    let kind = match *text.as_bytes() {
        [0x1b, kind @ 0x20..0x7f, ..] => kind,
        [0xc2, code, ..] => code - 0x40,
        _ => return 1,
    };
    let rest = &text[2..];
    let body = match kind {
        b'[' => ended(rest.as_bytes(), span(rest.as_bytes(), PARAMETERS), 0x40),
        b']' | b'P' | b'X' | b'^' | b'_' => string(rest),
        0x20..=0x2f => ended(rest.as_bytes(), 0, 0x30),
        _ => None,
    };
    2 + body.unwrap_or(0)
}

fn span(bytes: &[u8], class: RangeInclusive<u8>) -> usize {
    bytes.iter().take_while(|c| class.contains(c)).count()
}

fn ended(bytes: &[u8], from: usize, lowest_final: u8) -> Option<usize> {
    let last = from + span(&bytes[from..], INTERMEDIATES);
    ((lowest_final..0x7f).contains(bytes.get(last)?)).then_some(last + 1)
}

/// The search stops at any control character, so no text is searched twice.
fn string(text: &str) -> Option<usize> {
    let end = text.find(char::is_control)?;
    let mut terminators = ["\x07", "\x1b\\", "\u{9c}"].into_iter();
    Some(end + terminators.find(|it| text[end..].starts_with(it))?.len())
}
