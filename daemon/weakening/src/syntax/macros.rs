//! Rust's macros and attributes, whose token trees the grammar leaves unparsed.

use tree_sitter::Node;

use super::{Lower, children, number, quoted};
use crate::term::{Kind, Term};

impl<'a> Lower<'a> {
    pub(super) fn macro_call(&mut self, node: Node) -> Option<Term> {
        let name = self.field_text(node, "macro").rsplit("::").next()?;
        let tokens = children(node)
            .pop()
            .filter(|tokens| tokens.kind() == "token_tree")?;
        let (inside, line) = (self.inside(tokens), self.line(tokens));
        let callee = Term::name(&format!("{name}!"));
        let arguments = match name {
            "cfg" => return Some(self.cfg(&split(tokens, &[","]).pop()?)),
            "proptest" | "quickcheck" if inside.contains("fn ") => {
                let was_in_test = std::mem::replace(&mut self.shared.in_test, true);
                let tests = self.properties(tokens, name);
                self.shared.in_test = was_in_test;
                return Some(tests);
            }
            _ if !self.shared.in_test && !inside.contains("#[test]") => {
                vec![self.tokens(&significant(tokens))]
            }
            "vec" => return self.expression(&format!("[{inside}\n]"), line),
            "matches" | "assert_matches" | "debug_assert_matches" => {
                let pieces = split(tokens, &[","]);
                let (value, pattern) = (self.span(pieces.first()?), self.span(pieces.get(1)?));
                let choice = self.expression(
                    &format!("match ({value}) {{ {pattern} => 1, _ => 0 }}"),
                    line,
                )?;
                let fits = Term::new(
                    Kind::Block,
                    "",
                    vec![choice.kid(0).clone(), choice.kid(1).kid(0).clone()],
                );
                return Some(if name == "matches" {
                    fits
                } else {
                    self.make(node, Kind::Assert, "", vec![fits])
                });
            }
            "format" => {
                let arguments = self.macro_arguments(tokens);
                match arguments.split_first() {
                    Some((pattern, values)) if pattern.kind == Kind::Text => {
                        return Some(formatted(&pattern.text, values));
                    }
                    _ => arguments,
                }
            }
            _ => self.macro_arguments(tokens),
        };
        Some(self.make(
            node,
            Kind::Call,
            "",
            [callee].into_iter().chain(arguments).collect(),
        ))
    }

    fn macro_arguments(&mut self, tokens: Node) -> Vec<Term> {
        let (inside, line) = (self.inside(tokens), self.line(tokens));
        if let Some(call) = self.expression(&format!("f({inside}\n)"), line) {
            return call.arguments().to_vec();
        }
        if (inside.contains("fn ") || inside.contains("let "))
            && let Some(block) = self.statements(inside, line)
        {
            return vec![block];
        }
        let argument = |piece: Vec<Node>| {
            let text = self.span(&piece).trim_start_matches('@');
            self.expression(text, self.line(piece[0]))
                .unwrap_or_else(|| self.tokens(&piece))
        };
        split(tokens, &[",", ";", "=>", ":"])
            .into_iter()
            .map(argument)
            .collect()
    }

    /// One function for each rule. A repetition's variables are marked by their number.
    pub(super) fn macro_definition(&mut self, node: Node) -> Term {
        let name = format!("{}!", self.field_text(node, "name"));
        let mut rules = Vec::new();
        for rule in children(node)
            .into_iter()
            .filter(|child| child.kind() == "macro_rule")
        {
            let Some(body) = rule.child_by_field_name("right") else {
                continue;
            };
            let is_for_tests = self.shared.in_test
                || self.text(body).contains("test]")
                || name.starts_with("assert");
            let was_in_test = std::mem::replace(&mut self.shared.in_test, is_for_tests);
            let text = without_repetitions(self.inside(body));
            let body = is_for_tests
                .then(|| self.statements(&text, self.line(body)))
                .flatten();
            self.shared.in_test = was_in_test;
            let pattern = self.field_text(rule, "left");
            let parameters = variables(pattern);
            let repeated = pattern
                .split_once("$(")
                .map_or(0, |(_, repeated)| variables(repeated).len());
            if let Some(body) = body {
                let kids = vec![
                    Term::list(parameters),
                    body,
                    Term::list(vec![Term::number(repeated as f64)]),
                ];
                rules.push(self.make(rule, Kind::Function, "", kids));
            }
        }
        let body = Term::list(rules);
        self.make(
            node,
            Kind::Function,
            &name,
            vec![Term::absent(), body, Term::list(vec![Term::name("macro")])],
        )
    }

    /// The functions of `proptest!`, whose parameters are not Rust. Their strategies become defaults.
    fn properties(&mut self, tokens: Node, name: &str) -> Term {
        let parts = significant(tokens);
        let mut text = String::new();
        let mut copied = tokens.start_byte() + 1;
        for window in parts.windows(3) {
            if self.text(window[0]) != "fn"
                || window[2].kind() != "token_tree"
                || window[0].start_byte() < copied
            {
                continue;
            }
            let Some(body) = window[2]
                .next_named_sibling()
                .filter(|body| self.text(*body).starts_with('{'))
            else {
                continue;
            };
            text += &self.source[copied..window[0].start_byte()];
            text += if name == "quickcheck" {
                "#[test] fn "
            } else {
                "fn "
            };
            text += self.text(window[1]);
            text += "() {";
            for parameter in split(window[2], &[","]) {
                if let Some((pattern, strategy)) = self.span(&parameter).split_once(" in ") {
                    text += &format!(
                        "let {pattern} = arbitrary({});",
                        strategy.replace('\n', " ")
                    );
                }
            }
            text.extend(self.source[window[0].start_byte()..body.start_byte()].matches('\n'));
            copied = body.start_byte() + 1;
        }
        text += self
            .source
            .get(copied..tokens.end_byte() - 1)
            .unwrap_or_default();
        self.statements(&text, self.line(tokens))
            .unwrap_or_else(|| {
                let unread = self.tokens(&parts);
                self.make(
                    tokens,
                    Kind::Call,
                    "",
                    vec![Term::name(&format!("{name}!")), unread],
                )
            })
    }

    /// `#[name(arguments)]` as a call. `cfg_attr(condition, ignore)` becomes `skipif(condition)`.
    pub(super) fn attribute(&mut self, item: Node) -> Option<Term> {
        let attribute = *children(item).first()?;
        let path = self.text(*children(attribute).first()?);
        let name = if path.starts_with("case::") {
            "case"
        } else {
            path.rsplit("::").next()?
        };
        let tokens = attribute.child_by_field_name("arguments");
        let (name, arguments) = match (name, tokens) {
            ("derive" | "allow" | "doc" | "inline" | "serde" | "expect", _) => return None,
            ("cfg", Some(tokens)) => ("cfg", vec![self.cfg(&split(tokens, &[","]).pop()?)]),
            ("cfg_attr", Some(tokens)) => {
                let pieces = split(tokens, &[","]);
                let applied = pieces.get(1).map(|piece| self.span(piece))?;
                match applied.split(['(', ' ', '=']).next()? {
                    "ignore" | "should_panic" => ("skipif", vec![self.cfg(&pieces[0])]),
                    applied if applied.ends_with("test") => ("test", vec![self.cfg(&pieces[0])]),
                    _ => return None,
                }
            }
            ("test", _) => ("test", Vec::new()),
            (_, Some(tokens)) => (name, self.macro_arguments(tokens)),
            (_, None) => (name, vec![self.field(attribute, "value")]),
        };
        Some(self.make(
            item,
            Kind::Call,
            "",
            [Term::name(name)].into_iter().chain(arguments).collect(),
        ))
    }

    fn cfg(&mut self, tokens: &[Node]) -> Term {
        self.nested(|lower| match tokens {
            [operator, list] if list.kind() == "token_tree" => {
                let operands = split(*list, &[","])
                    .iter()
                    .map(|operand| lower.cfg(operand))
                    .collect::<Vec<_>>();
                match lower.text(*operator) {
                    "not" => operands.first().map_or_else(Term::absent, Term::negated),
                    "all" => lower.wrap(operands, Term::boolean(true), |_, one, rest| {
                        Term::binary("&&", one, rest)
                    }),
                    _ => lower.wrap(operands, Term::boolean(false), |_, one, rest| {
                        Term::binary("||", one, rest)
                    }),
                }
            }
            _ => match lower.span(tokens).replace(' ', "").as_str() {
                "true" => Term::boolean(true),
                "false" | "FALSE" => Term::boolean(false),
                "test" => Term::name("cfg(test)"),
                option => Term::unknown(option, Vec::new()),
            },
        })
    }

    fn statements(&mut self, text: &str, first_line: u32) -> Option<Term> {
        let source = format!("fn f() {{{text}\n}}");
        let tree = self
            .shared
            .parse(&source)
            .filter(|tree| !tree.root_node().has_error())?;
        let body = tree
            .root_node()
            .named_child(0)?
            .child_by_field_name("body")?;
        Some(
            Lower {
                source: &source,
                first_line,
                shared: self.shared,
            }
            .term(body),
        )
    }

    fn expression(&mut self, text: &str, line: u32) -> Option<Term> {
        Some(
            self.statements(&format!("({text}\n)"), line)?
                .kid(0)
                .clone(),
        )
    }

    /// Tokens that are not Rust, such as those of `json!`.
    fn tokens(&mut self, tokens: &[Node]) -> Term {
        self.nested(|lower| {
            let token = |token: &Node| match token.kind() {
                "token_tree" => Some(lower.tokens(&significant(*token))),
                "integer_literal" | "float_literal" => Some(number(lower.text(*token))),
                "string_literal" => Some(quoted(lower.text(*token))),
                "," => None,
                _ => Some(Term::name(lower.text(*token))),
            };
            Term::new(
                Kind::Other,
                "tokens",
                tokens.iter().filter_map(token).collect(),
            )
        })
    }

    fn inside(&self, tokens: Node) -> &'a str {
        let text = self.text(tokens);
        text.get(1..text.len().saturating_sub(1))
            .unwrap_or_default()
    }

    fn span(&self, tokens: &[Node]) -> &'a str {
        let range = tokens
            .first()
            .zip(tokens.last())
            .map(|(first, last)| first.start_byte()..last.end_byte());
        range
            .and_then(|range| self.source.get(range))
            .unwrap_or_default()
    }
}

/// `format!` as a template, which is the same whether its values are named inside it or after it.
fn formatted(pattern: &str, values: &[Term]) -> Term {
    let (mut pieces, mut next) = (Vec::new(), values.iter());
    for (index, part) in pattern.split('{').enumerate() {
        let Some((hole, text)) = part.split_once('}').filter(|_| index > 0) else {
            pieces.push(Term::string(part));
            continue;
        };
        let name = hole.split(':').next().unwrap_or(hole);
        let named = || {
            values
                .iter()
                .find(|it| it.kind == Kind::Assign && it.kid(0).is(Kind::Name, name))
                .map(|it| it.kid(1))
        };
        let given = match name.parse::<usize>() {
            Ok(position) => values.get(position),
            Err(_) if name.is_empty() => next.next(),
            Err(_) => named(),
        };
        pieces.extend([
            given.cloned().unwrap_or_else(|| Term::name(name)),
            Term::string(text),
        ]);
    }
    Term::new(Kind::Template, "", pieces)
}

/// The tokens between a tree's delimiters.
fn significant(tree: Node) -> Vec<Node> {
    let mut tokens: Vec<_> = tree
        .children(&mut tree.walk())
        .skip(1)
        .filter(|token| !token.is_extra())
        .collect();
    tokens.pop();
    tokens
}

fn split<'t>(tree: Node<'t>, separators: &[&str]) -> Vec<Vec<Node<'t>>> {
    let tokens = significant(tree);
    let pieces = tokens.split(|token| separators.contains(&token.kind()));
    pieces
        .filter(|piece| !piece.is_empty())
        .map(<[_]>::to_vec)
        .collect()
}

/// The `$name`s that a rule's pattern binds.
fn variables(pattern: &str) -> Vec<Term> {
    let names = pattern
        .split('$')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once(':')?.0.trim()));
    let is_name = |name: &&str| {
        name.chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    names
        .filter(is_name)
        .map(|name| Term::name(&format!("${name}")))
        .collect()
}

/// Writes `$( body ),*` as `body`.
fn without_repetitions(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut open = Vec::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '$' if letters.next_if_eq(&'(').is_some() => open.push(true),
            ')' if open.pop() == Some(true) => {
                letters.next_if(|separator| matches!(separator, ',' | ';'));
                letters.next_if(|count| matches!(count, '*' | '+' | '?'));
            }
            _ => {
                open.extend((letter == '(').then_some(false));
                plain.push(letter);
            }
        }
    }
    plain.replace("$crate", "crate")
}
