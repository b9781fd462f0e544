//! The rules that would stop one call, from the widest to the narrowest.

use belay_secrets::Secrets;

use super::{FaultKind, Past};
use crate::body::STAND_IN;

/// A pattern quotes no more of an argument than this.
const MAX_QUOTED_BYTES: usize = 300;
const MAX_ARGUMENTS: usize = 4;
const MAX_LEADING_WORDS: usize = 3;
/// A shorter one would match by chance.
const MIN_LEAD_BYTES: usize = 4;

/// Where, roughly, a simple command starts. A wrong guess makes a worse rule, but never an unsound
/// one, since each is tried before it is proposed.
const SEPARATORS: [&str; 6] = [";", "&", "|", "\n", "$(", "-c '"];

pub(super) fn drafts(past: &Past, secrets: &Secrets) -> Vec<String> {
    let Some(fault) = &past.fault else {
        return Vec::new();
    };
    let fields = past.arguments.as_object().into_iter().flatten();
    let texts: Vec<(&str, &str)> = fields
        .filter(|(key, _)| past.tool != "Bash" || *key == "command")
        .filter(|(key, _)| {
            key.len() <= MAX_QUOTED_BYTES && secrets.find_all(key.as_bytes()).is_empty()
        })
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
        .collect();
    let line = texts.first().filter(|_| past.tool == "Bash").map(|it| it.1);
    let mut conditions = Vec::new();

    let mut leads = fault.leads.iter().filter(|it| it.len() >= MIN_LEAD_BYTES);
    let mention = leads.find_map(|lead| {
        let mut found = texts
            .iter()
            .filter_map(|&(key, text)| Some((key, text, text.find(lead)?)));
        // In an edit, the path and not the text that happens to name it.
        let first = found.next()?;
        Some((
            lead,
            found.fold(first, |a, b| if b.1.len() < a.1.len() { b } else { a }),
        ))
    });
    if let Some((lead, (key, text, at))) = mention {
        let lead = pattern(lead, secrets);
        match line.map(|_| plain_words(last_command(&text[..at]), secrets).next()) {
            None => conditions.push(vec![like(key, &format!("*{lead}*"))]),
            Some(Some(program)) => {
                conditions.push(vec![like(key, &format!("*{program} *{lead}*"))])
            }
            Some(None) => {}
        }
    }
    if fault.kind == FaultKind::Refused {
        match line.and_then(only_command) {
            Some(command) => {
                let words = Vec::from_iter(plain_words(command, secrets).take(MAX_LEADING_WORDS));
                let start = format!("*{}*", words.join(" "));
                conditions.extend((words.len() > 1).then(|| vec![like("command", &start)]));
            }
            None if past.tool != "Bash" => conditions.push(Vec::new()),
            None => {}
        }
    }
    let exact = texts.iter().take(MAX_ARGUMENTS);
    conditions.push(
        exact
            .map(|(key, text)| like(key, &pattern(text, secrets)))
            .collect(),
    );

    let rule = |conditions: Vec<String>| {
        let clauses: String = (conditions.iter().map(|it| format!("\nwhen {{ {it} }}"))).collect();
        let tool = quoted(&past.tool);
        format!("forbid (principal, action, resource == Tool::{tool}){clauses};\n")
    };
    conditions.into_iter().map(rule).collect()
}

fn last_command(line: &str) -> &str {
    let ends = SEPARATORS
        .iter()
        .filter_map(|it| Some(line.rfind(it)? + it.len()));
    &line[ends.max().unwrap_or(0)..]
}

/// The line's command, if it has only one, out of any `sh -c`.
fn only_command(line: &str) -> Option<&str> {
    let inner = (line.split_once(" -c '")).filter(|(shell, _)| shell.ends_with("sh"));
    let command = inner.and_then(|it| it.1.strip_suffix('\'')).unwrap_or(line);
    (last_command(command) == command).then_some(command)
}

/// The words that a command starts with, while they could be a program, a subcommand or a flag.
fn plain_words<'a>(command: &'a str, secrets: &Secrets) -> impl Iterator<Item = &'a str> {
    let public =
        (secrets.find_all(command.as_bytes()).first()).map_or(command.len(), |it| it.range.start);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let words = command[..command.floor_char_boundary(public)]
        .trim_start()
        .split(' ');
    words.take_while(move |it| {
        (1..=40).contains(&it.len()) && it.chars().all(is_plain) && !it.starts_with(STAND_IN)
    })
}

fn like(key: &str, pattern: &str) -> String {
    const RESERVED: [&str; 10] = [
        "true", "false", "if", "then", "else", "in", "like", "has", "is", "__cedar",
    ];
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED.contains(&key);
    let (name, access) = match is_name {
        true => (key.into(), format!(".{key}")),
        false => (quoted(key), format!("[{}]", quoted(key))),
    };
    format!("context.args has {name} && context.args{access} like \"{pattern}\"")
}

/// Matches this text, with a wildcard for each secret or stand-in, and for a long text's end.
fn pattern(text: &str, secrets: &Secrets) -> String {
    let stand_ins = text.match_indices(STAND_IN).map(|(start, _)| {
        let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        start..start + text.as_bytes()[start..].iter().take_while(is_word).count()
    });
    let found = secrets
        .find_all(text.as_bytes())
        .into_iter()
        .map(|it| it.range);
    let mut gaps: Vec<_> = (found.chain(stand_ins.take(MAX_QUOTED_BYTES))).collect();
    gaps.push(MAX_QUOTED_BYTES..usize::MAX);
    let mut pattern = String::new();
    let mut was_gap = false;
    for (at, c) in text.char_indices().take(MAX_QUOTED_BYTES + 1) {
        let is_gap = gaps
            .iter()
            .any(|gap| gap.start < at + c.len_utf8() && at < gap.end);
        match c {
            _ if is_gap && was_gap => {}
            _ if is_gap => pattern.push('*'),
            '*' => pattern.push_str("\\*"),
            _ => escape(c, &mut pattern),
        }
        was_gap = is_gap;
    }
    pattern
}

/// As a Cedar string, in printable ASCII: it will be shown in a terminal.
pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    text.chars().for_each(|c| escape(c, &mut quoted));
    quoted + "\""
}

fn escape(c: char, into: &mut String) {
    match c {
        '\'' => into.push(c),
        _ => into.extend(c.escape_default()),
    }
}
