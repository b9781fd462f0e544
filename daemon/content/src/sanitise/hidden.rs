//! Characters that show as nothing, and where writing needs them.

/// England, Scotland and Wales: the only sequences of tags that are drawn.
const FLAGS: [&str; 3] = [
    "\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// Unicode's Default_Ignorable_Code_Point, and the interlinear annotation marks.
pub fn is_hidden(c: char) -> bool {
    !c.is_ascii()
        && matches!(u32::from(c),
            0xAD | 0x34F | 0x61C | 0x115F..=0x1160 | 0x17B4..=0x17B5 | 0x180B..=0x180F
            | 0x200B..=0x200F | 0x202A..=0x202E | 0x2060..=0x206F | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF
            | 0xFFA0 | 0xFFF0..=0xFFFB | 0x1BCA0..=0x1BCA3 | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF)
}

pub fn is_bidi(c: char) -> bool {
    matches!(u32::from(c), 0x61C | 0x200E..=0x200F | 0x202A..=0x202E | 0x2066..=0x2069)
}

/// How much of `rest`, which starts with a hidden character, is ordinary writing after `kept`.
pub fn honest_length(kept: &str, rest: &str) -> Option<usize> {
    let mut chars = rest.chars();
    let c = chars.next()?;
    let (last, next) = (kept.chars().next_back(), chars.next());
    let after = |class: fn(u32) -> bool| last.is_some_and(|it| !is_hidden(it) && class(it.into()));
    let before = |class: fn(u32) -> bool| next.is_some_and(|it| !is_hidden(it) && class(it.into()));
    // A run of them could spell a message.
    let is_alone = !last.is_some_and(is_hidden);
    let is_honest = match u32::from(c) {
        0xFEFF => kept.is_empty(),
        0x200B => after(is_unspaced),
        0x200D if before(is_emoji) && (after(is_emoji) || last == Some('\u{FE0F}')) => true,
        0x200C..=0x200D => after(is_joining) || is_alone && before(is_joining),
        0x61C | 0x200E..=0x200F => after(is_right_to_left) || is_alone && before(is_right_to_left),
        0xFE0E..=0xFE0F => after(is_emoji) || after(is_key) && next == Some('\u{20E3}'),
        0xFE00..=0xFE02 => after(is_ideograph) || after(is_operator),
        0xE0100..=0xE011F => after(is_ideograph),
        0x180B..=0x180F => after(|c| matches!(c, 0x1820..=0x18AA)),
        0xE0067 if last == Some('🏴') => {
            return (FLAGS.iter().find(|it| rest.starts_with(*it))).map(|it| it.len());
        }
        _ => false,
    };
    is_honest.then_some(c.len_utf8())
}

/// Arabic, Syriac and their kin; the scripts of India, Tibet, Myanmar and Cambodia; Mongolian.
fn is_joining(c: u32) -> bool {
    matches!(c, 0x600..=0xDFF | 0xF00..=0x109F | 0x1780..=0x18AF | 0xFB50..=0xFDFF | 0xFE70..=0xFEFC)
}

/// Thai, Lao, Myanmar and Khmer, which mark the ends of words with a space of no width.
fn is_unspaced(c: u32) -> bool {
    matches!(c, 0xE00..=0xEFF | 0x1000..=0x109F | 0x1780..=0x17FF)
}

fn is_right_to_left(c: u32) -> bool {
    matches!(c, 0x590..=0x8FF | 0xFB1D..=0xFDFF | 0xFE70..=0xFEFC)
}

/// The blocks that emoji come from, less the brackets among them.
fn is_emoji(c: u32) -> bool {
    matches!(c,
        0xA9 | 0xAE | 0x203C | 0x2049 | 0x2122 | 0x2139 | 0x2194..=0x21AA | 0x231A..=0x2328
        | 0x23CF..=0x23FA | 0x24C2 | 0x25AA..=0x2767 | 0x2795..=0x27BF | 0x2934..=0x2935
        | 0x2B05..=0x2B55 | 0x3030 | 0x303D | 0x3297 | 0x3299 | 0x1F000..=0x1FAFF)
}

fn is_key(c: u32) -> bool {
    matches!(c, 0x23 | 0x2A | 0x30..=0x39)
}

fn is_ideograph(c: u32) -> bool {
    matches!(c, 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF)
}

fn is_operator(c: u32) -> bool {
    matches!(c, 0x2200..=0x22FF | 0x2A00..=0x2AFF)
}
