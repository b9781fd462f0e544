//! The top level of a message that cannot be read whole: enough to tell whom it answers.

const MAX_OUTLINE: usize = 64 << 10;
const MAX_STRING: usize = 1024;

/// Copies JSON as it streams by, but empties long strings and whatever is nested in a message.
#[derive(Default)]
pub(crate) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    is_batch: bool,
    /// While in a string: where it starts in `kept`, and its length so far.
    string: Option<(usize, usize)>,
    escaped: bool,
}

impl Outline {
    pub(crate) fn of(text: &[u8]) -> Vec<u8> {
        let mut outline = Self::default();
        outline.push(text);
        outline.finish()
    }

    pub(crate) fn push(&mut self, data: &[u8]) {
        for &byte in data {
            match self.string {
                Some((start, length)) => self.in_string(byte, start, length),
                None => self.between_strings(byte),
            }
        }
    }

    pub(crate) fn finish(self) -> Vec<u8> {
        self.kept
    }

    fn in_string(&mut self, byte: u8, start: usize, length: usize) {
        let ends = byte == b'"' && !self.escaped;
        self.escaped = byte == b'\\' && !self.escaped;
        self.string = (!ends).then_some((start, length + 1));
        if length == MAX_STRING {
            self.kept.truncate(start);
        }
        if ends || length < MAX_STRING {
            self.keep(if byte < b' ' { b' ' } else { byte });
        }
    }

    fn between_strings(&mut self, byte: u8) {
        if matches!(byte, b'}' | b']') {
            self.depth = self.depth.saturating_sub(1);
        }
        if !byte.is_ascii_whitespace() {
            self.keep(byte);
        }
        match byte {
            b'"' => self.string = Some((self.kept.len(), 0)),
            b'{' | b'[' => {
                self.is_batch |= self.depth == 0 && byte == b'[';
                self.depth += 1;
            }
            _ => {}
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth <= 1 + usize::from(self.is_batch) && self.kept.len() < MAX_OUTLINE {
            self.kept.push(byte);
        }
    }
}
