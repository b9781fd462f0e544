//! Parses a file with tree-sitter, and lowers it to terms.

mod go;
mod macros;
mod python;
mod rust;
mod script;

use std::{
    collections::HashMap,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{Node, ParseOptions, Parser, Tree};

use crate::{
    role::Language,
    term::{Kind, Term, hash_of},
};

const MAX_DEPTH: usize = 400;
/// Recovery from errors can take tree-sitter quadratic time.
const MAX_PARSE_TIME: Duration = Duration::from_secs(5);
/// A longer stretch that the grammar does not know could hide a test.
const MAX_ERROR_LINES: usize = 3;

pub struct Syntax {
    pub root: Term,
    /// What the grammar could not read: the line, and a hash of its text.
    pub errors: Vec<(u32, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    TooLarge,
    NotText,
    TooDeep,
    TooSlow,
    Syntax(u32),
}

impl Unreadable {
    pub fn line(&self) -> u32 {
        match self {
            Self::Syntax(line) => *line,
            _ => 0,
        }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::TooLarge => "it is larger than 2 MiB",
            Self::NotText => "it is not text",
            Self::TooDeep => "it nests more than 400 levels deep",
            Self::TooSlow => "it takes too long to analyse",
            Self::Syntax(_) => "it has a syntax error, or syntax that Belay does not know",
        }
    }
}

/// `is_test` says that the whole file is test code. In other Rust, only the tests' macros are read.
pub fn parse(language: Language, source: &str, is_test: bool) -> Result<Syntax, Unreadable> {
    let grammar = match language {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser
        .set_language(&grammar.into())
        .expect("the grammars are built with this tree-sitter");
    let mut shared = Shared {
        parser,
        language,
        deadline: Instant::now() + MAX_PARSE_TIME,
        depth: 0,
        in_test: is_test,
        structs: HashMap::new(),
        failure: None,
    };
    // The grammar takes `str` for a type even where it names a macro.
    let respelt = (language == Language::Rust && source.contains("str!["))
        .then(|| source.replace("str![", "Str!["));
    let source = respelt.as_deref().unwrap_or(source);
    let tree = shared.parse(source).ok_or(Unreadable::TooSlow)?;
    let errors = errors(&tree, source)?;
    let root = Lower {
        source,
        first_line: 1,
        shared: &mut shared,
    }
    .term(tree.root_node());
    shared.failure.map_or(Ok(Syntax { root, errors }), Err)
}

fn errors(tree: &Tree, source: &str) -> Result<Vec<(u32, u64)>, Unreadable> {
    let mut found = Vec::new();
    let mut lines = None;
    let mut stack = vec![tree.root_node()];
    while let Some(node) = stack.pop() {
        if node.is_error() || node.is_missing() {
            let (first, last) = (node.start_position().row, node.end_position().row);
            if last - first >= MAX_ERROR_LINES || found.len() > 100 {
                return Err(Unreadable::Syntax(first as u32 + 1));
            }
            let lines: &Vec<_> =
                lines.get_or_insert_with(|| source.lines().map(str::trim).collect());
            found.push((first as u32 + 1, hash_of(lines.get(first..=last))));
        } else if node.has_error() {
            let before = stack.len();
            stack.extend(node.children(&mut node.walk()).filter(Node::has_error));
            if stack.len() == before {
                // What is missing is a token that the tree does not show.
                let text = source.get(node.byte_range());
                found.push((node.start_position().row as u32 + 1, hash_of(text)));
            }
        }
    }
    found.sort_unstable();
    Ok(found)
}

/// What the lowering of a file shares with that of the macros in it.
struct Shared {
    parser: Parser,
    language: Language,
    deadline: Instant,
    depth: usize,
    in_test: bool,
    /// The structs that the tests declare, with their fields.
    structs: HashMap<String, Vec<String>>,
    failure: Option<Unreadable>,
}

impl Shared {
    fn parse(&mut self, source: &str) -> Option<Tree> {
        let deadline = self.deadline;
        let mut progress = |_: &_| match Instant::now() < deadline {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
        let in_time = self.failure.is_none() && Instant::now() < deadline;
        let tree = in_time
            .then(|| {
                self.parser
                    .parse_with_options(&mut read, None, Some(options))
            })
            .flatten();
        if tree.is_none() {
            self.failure.get_or_insert(Unreadable::TooSlow);
        }
        tree
    }
}

struct Lower<'a> {
    source: &'a str,
    first_line: u32,
    shared: &'a mut Shared,
}

impl<'a> Lower<'a> {
    fn term(&mut self, node: Node) -> Term {
        self.nested(|lower| {
            let known = match lower.shared.language {
                Language::Python => lower.python(node),
                Language::Rust => lower.rust(node),
                Language::Go => lower.go(node),
                _ => lower.script(node),
            };
            known.unwrap_or_else(|| match node.named_child_count() {
                0 => lower.make(node, Kind::Name, lower.text(node), Vec::new()),
                _ => lower.whole(node, Kind::Other, node.kind()),
            })
        })
    }

    fn nested(&mut self, lower: impl FnOnce(&mut Self) -> Term) -> Term {
        if self.shared.depth < MAX_DEPTH {
            self.shared.depth += 1;
            let term = lower(self);
            self.shared.depth -= 1;
            if usize::from(term.depth) < 2 * MAX_DEPTH {
                return term;
            }
        }
        self.shared.failure = Some(Unreadable::TooDeep);
        Term::absent()
    }

    /// Folds `items` around `innermost`, from the last to the first.
    fn wrap<T>(
        &mut self,
        items: Vec<T>,
        innermost: Term,
        mut around: impl FnMut(&mut Self, T, Term) -> Term,
    ) -> Term {
        let fold = |inner, item| self.nested(|lower| around(lower, item, inner));
        items.into_iter().rev().fold(innermost, fold)
    }

    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn field_text(&self, node: Node, field: &str) -> &'a str {
        node.child_by_field_name(field)
            .map_or("", |child| self.text(child))
    }

    fn line(&self, node: Node) -> u32 {
        self.first_line + node.start_position().row as u32
    }

    fn make(&self, node: Node, kind: Kind, text: &str, kids: Vec<Term>) -> Term {
        Term::at(self.line(node), kind, text, kids)
    }

    fn field(&mut self, node: Node, field: &str) -> Term {
        self.optional(node.child_by_field_name(field))
    }

    fn optional(&mut self, node: Option<Node>) -> Term {
        node.map_or_else(Term::absent, |node| self.term(node))
    }

    fn first(&mut self, node: Node) -> Term {
        self.optional(children(node).first().copied())
    }

    fn all(&mut self, node: Node) -> Vec<Term> {
        children(node)
            .into_iter()
            .map(|child| self.term(child))
            .collect()
    }

    /// A term of all of a node's children.
    fn whole(&mut self, node: Node, kind: Kind, text: &str) -> Term {
        let kids = self.all(node);
        self.make(node, kind, text, kids)
    }

    /// A term of some of a node's fields.
    fn pick(&mut self, node: Node, kind: Kind, text: &str, fields: &[&str]) -> Term {
        let kids = fields.iter().map(|field| self.field(node, field)).collect();
        self.make(node, kind, text, kids)
    }

    fn call(&mut self, node: Node, callee: &str) -> Term {
        let mut kids = vec![self.field(node, callee)];
        let arguments = self.field(node, "arguments");
        match arguments.kind {
            Kind::List => kids.extend_from_slice(&arguments.kids),
            Kind::Absent => {}
            _ => kids.push(arguments),
        }
        self.make(node, Kind::Call, "", kids)
    }

    fn binary(&mut self, node: Node) -> Term {
        let operator = self.field_text(node, "operator");
        Term::binary(
            operator,
            self.field(node, "left"),
            self.field(node, "right"),
        )
    }

    /// `target += value`
    fn update(&mut self, node: Node, target: Term, value: Term) -> Term {
        let operator = self.field_text(node, "operator").trim_end_matches('=');
        let value = Term::binary(operator, target.clone(), value);
        self.make(node, Kind::Assign, "", vec![target, value])
    }

    /// `for (i = from; i < to; i++)` as a loop over a range, and any other as a `while`.
    fn counted(
        &mut self,
        node: Node,
        start: Term,
        condition: Term,
        step: Term,
        body: Term,
    ) -> Term {
        let first = if start.kind == Kind::Block {
            start.kid(0)
        } else {
            &start
        };
        let counter = first.kid(0);
        let by_one = *step.kid(1) == Term::binary("+", counter.clone(), Term::number(1.0));
        if by_one && condition.is(Kind::Binary, "<") && condition.kid(0) == counter {
            let range = Term::call(
                Term::name("range"),
                [first.kid(1).clone(), condition.kid(1).clone()],
            );
            return self.make(node, Kind::For, "", vec![counter.clone(), range, body]);
        }
        let body = self.make(node, Kind::Block, "", vec![body, step]);
        let repeat = self.make(node, Kind::While, "", vec![condition, body]);
        self.make(node, Kind::Block, "", vec![start, repeat])
    }
}

/// The named children, without comments.
fn children(node: Node) -> Vec<Node> {
    let is_code = |child: &Node| !child.is_extra() || child.is_error();
    node.named_children(&mut node.walk())
        .filter(is_code)
        .collect()
}

fn fields<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(field, &mut node.walk())
        .filter(Node::is_named)
        .collect()
}

fn signed(operator: &str, operand: Term) -> Term {
    match operator {
        "!" | "not" => operand.negated(),
        "-" if operand.kind == Kind::Number => {
            Term::leaf(Kind::Number, &format!("-{}", operand.text))
        }
        _ => Term::new(Kind::Unary, operator, vec![operand]),
    }
}

/// `1_000`, `1e3`, `0x3e8` and `1000u32` are one number.
fn number(text: &str) -> Term {
    let digits = text.replace('_', "").to_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, _)| digits.starts_with(prefix));
    let (digits, radix) = radix.map_or((&digits[..], 10), |(_, radix)| (&digits[2..], radix));
    let is_suffix = |letter| matches!(letter, 'u' | 'i' | 'n') || (letter == 'f' && radix == 10);
    let digits = digits.split(is_suffix).next().unwrap_or(digits);
    match (i128::from_str_radix(digits, radix), digits.parse()) {
        (Ok(integer), _) => Term::leaf(Kind::Number, &integer.to_string()),
        (_, Ok(real)) => Term::number(real),
        _ => Term::leaf(Kind::Number, text),
    }
}

/// Undoes the escapes that depend on which quotes a formatter chose.
fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            None => plain.push(letter),
            Some('n') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some(quoted @ ('\\' | '\'' | '"' | '`')) => plain.push(quoted),
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}

fn quoted(text: &str) -> Term {
    Term::string(&unescape(
        text.get(1..text.len().saturating_sub(1))
            .unwrap_or_default(),
    ))
}

/// The pieces of a string with substitutions, or the plain string if it has none.
fn template(pieces: Vec<Term>) -> Term {
    match pieces.iter().all(|piece| piece.kind == Kind::Text) {
        true => Term::string(&pieces.iter().map(|piece| &*piece.text).collect::<String>()),
        false => Term::new(Kind::Template, "", pieces),
    }
}

fn pair(key: &str, value: Term) -> Term {
    Term::new(Kind::Pair, "", vec![Term::string(key), value])
}

fn import(module: &str, local: &str, imported: Option<&str>) -> Term {
    let imported = imported.map_or_else(Term::absent, Term::name);
    Term::new(Kind::Import, module, vec![Term::name(local), imported])
}

/// Statements that share the scope around them.
fn sequence(mut statements: Vec<Term>) -> Term {
    match statements.len() {
        1 => statements.remove(0),
        _ => Term::new(Kind::Block, "flat", statements),
    }
}

/// The condition of a `case` with several values.
fn any_of(conditions: Vec<Term>) -> Term {
    match conditions.len() {
        1..=8 => conditions
            .into_iter()
            .reduce(|all, one| Term::binary("||", all, one))
            .unwrap_or_else(Term::absent),
        _ => Term::new(Kind::Other, "any", conditions),
    }
}
