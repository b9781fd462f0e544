//! Finding whatever a model could take for one of Belay's delimiters.

use std::{iter, ops::Range};

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use crate::sanitise::is_hidden;

/// In characters. A genuine header has 122 after its keyword.
const MAX_TAIL: usize = 200;
const TAGS: u32 = 0xE0000;

pub struct Delimiter {
    pub range: Range<usize>,
    pub closes: bool,
}

/// In order, and in one pass.
pub fn find(text: &str) -> impl Iterator<Item = Delimiter> {
    let mut cursor = Cursor { text, at: 0 };
    iter::from_fn(move || {
        loop {
            let rest = &text.as_bytes()[cursor.at..];
            let may_open = |c: &u8| matches!(c, b'[' | b'<' | b'{' | b'\\' | 0xc2..);
            cursor.at += rest.iter().position(may_open)?;
            let start = cursor.at;
            if !cursor.take(opens) {
                cursor.take(|_| true);
            } else if let Some(closes) = cursor.rest_of_delimiter() {
                let range = start..cursor.at;
                return Some(Delimiter { range, closes });
            }
        }
    })
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl Cursor<'_> {
    /// The next character and its length. A result often holds JSON, so an escape counts as what it stands for.
    fn peek(&self) -> Option<(char, usize)> {
        let rest = &self.text[self.at..];
        let first = rest.chars().next()?;
        if first != '\\' {
            return Some((first, first.len_utf8()));
        }
        let after = rest.trim_start_matches('\\');
        let slashes = rest.len() - after.len();
        let digits = after.strip_prefix('u').and_then(|it| it.get(..4));
        let code = digits.and_then(|it| char::from_u32(u32::from_str_radix(it, 16).ok()?));
        Some(code.map_or(('\\', slashes), |c| (c, slashes + 5)))
    }

    fn take(&mut self, wanted: impl Fn(char) -> bool) -> bool {
        let found = self.peek().filter(|&(c, _)| wanted(c));
        self.at += found.map_or(0, |(_, length)| length);
        found.is_some()
    }

    /// Takes a character that is `wanted`, after any filler. The filler is consumed either way.
    fn seek(&mut self, wanted: impl Fn(char) -> bool) -> bool {
        loop {
            if self.take(&wanted) {
                return true;
            }
            if !self.take(|c| is_filler(c) && !opens(c)) {
                return false;
            }
        }
    }

    fn word(&mut self, word: &str) -> bool {
        (word.chars()).all(|letter| self.seek(|c| looks_like(c, letter)))
    }

    fn is_before(mut self, word: &str) -> bool {
        self.word(word)
    }

    /// After one bracket. Returns whether it is a closing delimiter. What it passes over on failure
    /// holds no other bracket, so nothing has to be read again.
    fn rest_of_delimiter(&mut self) -> Option<bool> {
        let mut doubled = false;
        while self.seek(opens) {
            doubled = true;
        }
        let slash = self.seek(|c| "/⁄∕／╱⧸".contains(untagged(c)));
        if !self.word("belaysealed") {
            return None;
        }
        let ends = { *self }.seek(closes);
        let is_header = self.is_before("nonce") || self.is_before("sha");
        let is_footer = slash || self.is_before("end");
        // "[Belay sealed the notice]" is prose.
        if !(doubled || ends || is_header || is_footer) {
            return None;
        }
        let mut tail = *self;
        for _ in 0..MAX_TAIL {
            if tail.take(closes) {
                *self = tail;
                tail.take(|c| c == ' ');
                if tail.take(closes) {
                    *self = tail;
                }
                break;
            }
            if !tail.take(|c| c != '\n' && !opens(c)) {
                break;
            }
        }
        // These would be left without the character that they belong to.
        while self.take(|c| !c.is_ascii() && (is_hidden(c) || is_combining_mark(c)) && !opens(c)) {}
        Some(is_footer)
    }
}

/// A tag character is an ASCII one that only a model sees.
fn untagged(c: char) -> char {
    match u32::from(c).checked_sub(TAGS) {
        Some(code @ 0x20..0x7f) => char::from(code as u8),
        _ => c,
    }
}

fn opens(c: char) -> bool {
    matches!(untagged(c), '[' | '<' | '{')
        || !c.is_ascii() && "［⟦〚【〔〖⁅⦋⦍⦏❲﹇﹝⎡⎣＜﹤‹〈⟨⟪《≪❬❮❰˂ᐸ｛﹛⦃❴".contains(c)
}

fn closes(c: char) -> bool {
    matches!(untagged(c), ']' | '>' | '}')
        || !c.is_ascii() && "］⟧〛】〕〗⁆⦌⦎⦐❳﹈﹞⎤⎦＞﹥›〉⟩⟫》≫❭❯❱˃ᐳ｝﹜⦄❵".contains(c)
}

fn is_filler(c: char) -> bool {
    let c = untagged(c);
    if c.is_ascii() {
        return c.is_ascii_control() || " -_.:*\\".contains(c);
    }
    let is_dash = matches!(c, '‐'..='―') || "−⁃˗﹘﹣－＿─━➖·•ー".contains(c);
    is_dash || c.is_whitespace() || is_hidden(c) || is_combining_mark(c)
}

/// `letter` is lower-case ASCII.
fn looks_like(c: char, letter: char) -> bool {
    let c = untagged(c);
    if c.is_ascii() {
        let twins = match letter {
            'a' => "4@",
            'e' => "3",
            'l' => "1I|",
            'o' => "0",
            's' => "5$",
            _ => "",
        };
        return c.eq_ignore_ascii_case(&letter) || twins.contains(c);
    }
    // Unicode neither decomposes these nor lists them as confusable: small capitals, and letters in
    // black circles, in black squares and of flags.
    let index = letter as u32 - 'a' as u32;
    let small_capital = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ".chars().nth(index as usize);
    let is_boxed = |first: &u32| first + index == u32::from(c);
    if small_capital == Some(c) || [0x1F150, 0x1F170, 0x1F1E6].iter().any(is_boxed) {
        return true;
    }
    let mut base = None;
    decompose_compatible(c, |part| base = base.or(Some(part)));
    let base = base.unwrap_or(c);
    let is_confusable = |c: char| {
        let prototype = unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).next();
        prototype.is_some_and(|it| it.eq_ignore_ascii_case(&letter))
    };
    (iter::once(base).chain(base.to_lowercase()))
        .chain(base.to_uppercase())
        .any(is_confusable)
}
