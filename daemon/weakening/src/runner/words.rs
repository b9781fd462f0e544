//! A shell's words: quoting, variables and conditions.

use tree_sitter::Node;

use super::{
    pattern::fits,
    run::UNKNOWN,
    shell::{Shell, children},
};
use crate::world::join;

const MAX_WORD_BYTES: usize = 8 << 10;
/// Parts the words inside a value that the shell splits.
const BREAK: char = '\u{2}';

impl<'a> Shell<'a, '_> {
    pub fn field_words(&mut self, node: Node<'a>, field: &str) -> Vec<String> {
        let parts: Vec<_> = node
            .children_by_field_name(field, &mut node.walk())
            .collect();
        let mut words = Vec::new();
        for part in parts {
            let text = self.expand(part, false);
            let is_quoted =
                matches!(part.kind(), "string" | "raw_string") && !self.text(part).contains('@');
            words.extend(
                text.split(BREAK)
                    .filter(|word| is_quoted || !word.is_empty())
                    .map(str::to_owned),
            );
        }
        words
    }

    pub fn assignment(&mut self, node: Node<'a>) -> (String, String) {
        let name = node
            .child_by_field_name("name")
            .map_or("", |name| self.text(name));
        let mut value = node
            .child_by_field_name("value")
            .map(|value| self.expand(value, true))
            .unwrap_or_default();
        if children(node).iter().any(|part| part.kind() == "+=")
            && value.len() + self.context.variable(name).len() < MAX_WORD_BYTES
        {
            let between = if value.ends_with(BREAK) {
                BREAK.to_string()
            } else {
                String::new()
            };
            value = format!("{}{between}{value}", self.context.variable(name));
        }
        (name.to_owned(), value)
    }

    /// The words between the brackets of a condition.
    pub fn operands(&mut self, node: Node<'a>) -> Vec<String> {
        let operand = |part: Node<'a>| match part.kind() {
            "[" | "]" | "[[" | "]]" | "(" | ")" => Vec::new(),
            kind if kind.ends_with("_expression") => self.deeper(|shell| shell.operands(part)),
            _ => vec![self.expand(part, true)],
        };
        children(node).into_iter().flat_map(operand).collect()
    }

    fn expand(&mut self, node: Node<'a>, is_quoted: bool) -> String {
        let text = self.text(node);
        let split = |value: String| {
            if is_quoted {
                value
            } else {
                value.replace([' ', '\t', '\n'], &BREAK.to_string())
            }
        };
        let value = self.deeper(|shell| match node.kind() {
            "raw_string" => text.trim_matches('\'').to_owned(),
            "string" => {
                let (mut value, mut copied) = (String::new(), node.start_byte() + 1);
                for part in children(node)
                    .into_iter()
                    .filter(|part| part.is_named() && part.kind() != "string_content")
                {
                    let inner = shell.text(part);
                    value += shell
                        .source
                        .get(copied..part.end_byte() - inner.trim_start().len())
                        .unwrap_or_default();
                    value += &shell.expand(part, true);
                    copied = part.end_byte();
                }
                value += shell
                    .source
                    .get(copied..node.end_byte().saturating_sub(1))
                    .unwrap_or_default();
                value.replace("\\\"", "\"")
            }
            "concatenation" | "command_name" => children(node)
                .into_iter()
                .map(|part| shell.expand(part, is_quoted))
                .collect(),
            "array" => {
                let items = children(node).into_iter().filter(Node::is_named);
                items
                    .map(|item| format!("{}{BREAK}", shell.expand(item, false)))
                    .collect()
            }
            "simple_expansion" | "expansion" => split(shell.parameter(text.trim())),
            "command_substitution" => {
                shell.apart(node);
                split(output(text))
            }
            "arithmetic_expansion" => "1".to_owned(),
            _ => text.replace('\\', ""),
        });
        self.reader.spend(value.len() / 64);
        if value.len() > MAX_WORD_BYTES {
            UNKNOWN.to_string()
        } else {
            value
        }
    }

    /// `$name`, `${name}` or `${name:-default}`.
    fn parameter(&mut self, text: &str) -> String {
        let inside = text
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or(text.trim_start_matches('$'));
        let length = inside
            .find(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .unwrap_or(inside.len());
        let (name, operation) = inside.split_at_checked(length.max(1)).unwrap_or_default();
        let arguments = &self.context.arguments;
        let value = match (name, name.parse::<usize>()) {
            ("?", _) => Some(self.status.to_string()),
            ("#", _) => Some(arguments.len().to_string()),
            ("@" | "*", _) => Some(arguments.join(&BREAK.to_string())),
            ("0" | "PWD" | "BASH_SOURCE" | "HOME", _) => Some(UNKNOWN.to_string()),
            (_, Ok(position)) => arguments.get(position.wrapping_sub(1)).cloned(),
            _ => self.context.variables.get(name).cloned(),
        };
        let operation = operation.trim_start_matches(':');
        match (
            value.filter(|value| !value.is_empty()),
            operation.chars().next(),
        ) {
            (None, Some('-' | '=')) if !operation.contains('$') => {
                operation[1..].trim_matches(['"', '\'']).to_owned()
            }
            (None, _)
                if self.context.hosted
                    && name.len() > 1
                    && !self.context.variables.contains_key(name) =>
            {
                UNKNOWN.to_string()
            }
            (None, None | Some('[' | '+')) => String::new(),
            (Some(value), None | Some('-' | '=' | '[' | '?')) => value,
            _ => UNKNOWN.to_string(),
        }
    }
}

/// What a substitution prints. Only Go's list of packages is known, with what `grep -v` takes from it.
fn output(command: &str) -> String {
    let mut stages = command
        .trim_matches(['$', '(', ')', '`', ' '])
        .split(" | ")
        .map(split);
    let Some(first) = stages
        .next()
        .filter(|words| words.len() == 3 && words[1] == "list")
    else {
        return UNKNOWN.to_string();
    };
    let mut printed = first[2].clone();
    for stage in stages.filter(|words| {
        words
            .first()
            .is_some_and(|program| program.ends_with("grep"))
    }) {
        let (flags, patterns): (Vec<_>, Vec<_>) =
            stage[1..].iter().partition(|word| word.starts_with('-'));
        let option = if flags.iter().any(|flag| flag.contains('v')) {
            "--drop"
        } else {
            "--keep"
        };
        printed.extend(
            patterns
                .iter()
                .map(|pattern| format!(" {option}={}", pattern.replace("\\|", "|"))),
        );
    }
    printed
}

/// Whether the condition of `test` holds. Every file is taken to exist.
pub fn holds(words: &[String]) -> bool {
    let any = words.split(|word| word == "||" || word == "-o");
    any.into_iter().any(|all| {
        all.split(|word| word == "&&" || word == "-a")
            .all(holds_alone)
    })
}

fn holds_alone(words: &[String]) -> bool {
    let negations = words.iter().take_while(|word| *word == "!").count();
    let words: Vec<_> = words[negations..].iter().map(String::as_str).collect();
    let number = |word: &str| word.parse::<i64>().unwrap_or(0);
    let result = match words[..] {
        [] => false,
        [word] | ["-n", word] => !word.is_empty(),
        ["-z", word] => word.is_empty(),
        [left, _, right] if left.contains(UNKNOWN) || right.contains(UNKNOWN) => words[1] != "!=",
        [left, "=" | "==", right] => fits(right, left),
        [left, "!=", right] => !fits(right, left),
        [left, "-eq", right] => number(left) == number(right),
        [left, "-ne", right] => number(left) != number(right),
        [left, "-gt", right] => number(left) > number(right),
        [left, "-ge", right] => number(left) >= number(right),
        [left, "-lt", right] => number(left) < number(right),
        [left, "-le", right] => number(left) <= number(right),
        _ => true,
    };
    result == (negations % 2 == 0)
}

/// Where `cd` leads. A place that is computed is nearly always the project's root, or below it.
pub fn entered(directory: &str, target: &str) -> String {
    match target.rsplit_once(UNKNOWN) {
        Some((_, below)) => join("", below),
        None => join(directory, target),
    }
}

/// Splits at spaces outside quotes, and expands nothing.
pub fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in line.chars() {
        match quote {
            Some(open) if letter == open => quote = None,
            None if letter == '"' || letter == '\'' => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            None if letter.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    words
}

/// Replaces each `{{ … }}` or the like by what `value` makes of its inside.
pub fn fill(text: &str, [open, close]: [&str; 2], mut value: impl FnMut(&str) -> String) -> String {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, (inside, after))) = rest
        .split_once(open)
        .and_then(|(before, after)| Some((before, after.split_once(close)?)))
    {
        filled += before;
        if filled.len() < text.len() + MAX_WORD_BYTES {
            filled += &value(inside.trim());
        }
        rest = after;
    }
    filled + rest
}

/// Shell text for a value that is not known.
pub fn unknown_word() -> String {
    "${HOME}".to_owned()
}
