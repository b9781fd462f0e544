//! MCP's stdio framing: one message to a line.

use std::{
    io::{self, BufRead, Read},
    thread,
};

use tokio::sync::mpsc;

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Vec<u8>),
    /// It was skipped without being held.
    TooLong,
}

/// The lines of stdin that are not blank.
pub fn from_stdin(limit: usize) -> mpsc::Receiver<Line> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Ok(Some(line)) = next(&mut stdin, limit) {
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    lines
}

fn next(input: &mut impl BufRead, limit: usize) -> io::Result<Option<Line>> {
    loop {
        let mut line = Vec::new();
        let mut bounded = input.by_ref().take(limit as u64 + 1);
        if bounded.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if line.len() > limit && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            return Ok(Some(Line::TooLong));
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        if !line.trim_ascii().is_empty() {
            return Ok(Some(Line::Whole(line.trim_ascii().into())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_over_the_limit_costs_only_itself() {
        let mut input = "\u{feff}a\r\n\n  \n123456\n1234567\nb".as_bytes();
        let lines: Vec<_> = std::iter::from_fn(|| next(&mut input, 6).unwrap()).collect();
        let whole = |text: &str| Line::Whole(text.into());
        assert_eq!(
            lines,
            [whole("a"), whole("123456"), Line::TooLong, whole("b")]
        );
    }
}
