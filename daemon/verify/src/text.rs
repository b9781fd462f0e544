//! Comparing two streams or files line by line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::archive;
use crate::compare::Basis;
use crate::mask::{Masker, pattern};

const EXCERPT_BYTES: usize = 40;
const EXCERPT_LEAD: usize = 16;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|[78=>M])")
});

/// What cargo and uv print about work that a warm derived directory saves.
static PREPARATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ +(?:Compiling|Checking|Fresh|Downloaded|Building|Built) \S+ (?:v\d|@ )",
        r"|^ +(?:Blocking waiting for|Downloading crates|Updating \S+ index)",
        r"|^(?:Resolved|Prepared|Installed|Uninstalled|Audited|Checked) \d+ packages? in ",
        r"|^(?:Using CPython |Creating virtual environment at)",
    ))
});

/// The first lines that disagree. `None` is the end of the text.
pub(crate) struct Divergence {
    pub line: usize,
    pub recorded: Option<Vec<u8>>,
    pub replayed: Option<Vec<u8>>,
    redacted: [Option<Vec<u8>>; 2],
}

impl Divergence {
    /// For the record and then the replay: the whole text, and the line as a slice of it.
    pub fn new(line: usize, sides: [(&[u8], Option<&[u8]>); 2], masker: &Masker) -> Self {
        let [recorded, replayed] = sides.map(|(_, line)| line.map(<[u8]>::to_vec));
        let redacted =
            sides.map(|(text, line)| Some(masker.secrets.locate(text).slice(line?).into_owned()));
        Self {
            line,
            recorded,
            replayed,
            redacted,
        }
    }

    pub fn describe(&self) -> String {
        let [recorded, replayed] = self.redacted.each_ref().map(Option::as_deref);
        if recorded == replayed {
            return "a secret in it differs".into();
        }
        let shared = recorded
            .unwrap_or_default()
            .iter()
            .zip(replayed.unwrap_or_default());
        let from = shared
            .take_while(|(a, b)| a == b)
            .count()
            .saturating_sub(EXCERPT_LEAD);
        let show = |line: Option<&[u8]>| {
            line.map_or("nothing".into(), |line| {
                format!("\"{}\"", excerpt(line, from, EXCERPT_BYTES))
            })
        };
        format!("recorded {}, replayed {}", show(recorded), show(replayed))
    }
}

/// Part of `text`, safe to print.
pub(crate) fn excerpt(text: &[u8], from: usize, length: usize) -> String {
    let to = text.len().min(from + length);
    let dots = |cut: bool| if cut { "…" } else { "" };
    format!(
        "{}{}{}",
        dots(from > 0),
        text[from..to].to_str_lossy().escape_debug(),
        dots(to < text.len())
    )
}

pub(crate) fn is_binary(data: &[u8]) -> bool {
    data.find_byte(0).is_some()
}

pub(crate) fn without_escapes(output: &[u8]) -> Cow<'_, [u8]> {
    ESCAPE.replace_all(output, b"")
}

/// The text that a terminal would be left showing, less progress reports.
pub(crate) fn as_displayed<'a>(output: &'a [u8], masker: &Masker) -> Cow<'a, [u8]> {
    if is_binary(output) {
        return output.into();
    }
    let mut shown = Vec::with_capacity(output.len());
    for line in without_escapes(output).lines_with_terminator() {
        let body = line.strip_suffix(b"\n").unwrap_or(line);
        let last_drawn = body
            .rsplit_str("\r")
            .find(|part| !part.is_empty())
            .unwrap_or_default();
        if !(masker.traits.prepares && PREPARATION.is_match(last_drawn)) {
            shown.extend_from_slice(last_drawn);
            shown.extend_from_slice(&line[body.len()..]);
        }
    }
    shown.into()
}

pub(crate) fn compare(
    recorded: &[u8],
    replayed: &[u8],
    masker: &Masker,
) -> Result<Basis, Divergence> {
    let binary = is_binary(recorded) || is_binary(replayed);
    if binary && archive::same(recorded, replayed) {
        return Ok(Basis::Normalised);
    }
    let (mut ours, mut theirs) = (lines(recorded), lines(replayed));
    let mut line = 0;
    let (a, b) = loop {
        line += 1;
        match (ours.next(), theirs.next()) {
            (None, None) => return Ok(Basis::Normalised),
            (Some(a), Some(b)) if a == b || (!binary && masker.same(a, b)) => {}
            differing => break differing,
        }
    };
    let divergence = || Divergence::new(line, [(recorded, a), (replayed, b)], masker);
    if !masker.traits.unordered {
        return Err(divergence());
    }
    // Valid UTF-8 with NULs is a list from `find -print0`, not a binary format.
    if binary && !(recorded.is_utf8() && replayed.is_utf8()) {
        return Err(divergence());
    }
    compare_unordered(recorded, replayed, masker).map_or(Ok(Basis::Reordered), Err)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_str("\n")
}

fn compare_unordered(recorded: &[u8], replayed: &[u8], masker: &Masker) -> Option<Divergence> {
    let numbered = |text| {
        (1..)
            .zip(<[u8]>::split(text, |b| b"\n\0".contains(b)))
            .collect()
    };
    let mut sides: [Vec<(usize, &[u8])>; 2] = [numbered(recorded), numbered(replayed)];
    // Identical lines go first, so that only the few others need masking.
    cancel(&mut sides, |line| line);
    cancel(&mut sides, |line| masker.mask(line));
    let [ours, theirs] = sides.map(|side| side.first().copied());
    let sides = [(recorded, ours), (replayed, theirs)].map(|(text, it)| (text, it.map(|it| it.1)));
    Some(Divergence::new(ours.or(theirs)?.0, sides, masker))
}

/// Removes the lines that have a counterpart on the other side.
fn cancel<'a, K: Eq + std::hash::Hash>(
    sides: &mut [Vec<(usize, &'a [u8])>; 2],
    key: impl Fn(&'a [u8]) -> K,
) {
    let mut surplus = HashMap::<K, isize>::new();
    for (side, sign) in sides.iter().zip([1, -1]) {
        for (_, line) in side {
            *surplus.entry(key(line)).or_default() += sign;
        }
    }
    for (side, sign) in sides.iter_mut().zip([1, -1]) {
        side.retain(|(_, line)| {
            let unmatched = surplus
                .get_mut(&key(line))
                .filter(|count| count.signum() == sign);
            unmatched.map(|count| *count -= sign).is_some()
        });
    }
}
