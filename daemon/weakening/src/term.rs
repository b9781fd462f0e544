//! One tree for the syntax of every language, and for the symbolic values computed from it.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Deref,
    sync::{Arc, LazyLock},
};

/// How many nodes a search of a value looks at. Values share subtrees, so they can be far larger
/// than the code that made them.
const SEARCHED: usize = 600;

/// What a node is. Brackets list its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A child that is not there.
    Absent,
    Name,
    Text,
    Number,
    Bool,
    Nil,
    Regex,
    /// `[object]`, with the field as text.
    Member,
    /// Rust's `parent::text`: `[parent]`.
    Path,
    /// `[object, index]`
    Index,
    /// `[object, from, to]`
    Slice,
    /// `[callee, arguments…]`
    Call,
    /// A keyword argument, or a parameter with a default: `[value]`.
    Named,
    Spread,
    /// `[left, right]`, with the operator as text.
    Binary,
    Unary,
    Not,
    Await,
    List,
    /// `[pairs…]`. The text is its type, if the code under test defines that.
    Record,
    Pair,
    Template,
    /// `[parameters, body, marks]`. Marks are decorators and attributes.
    Function,
    /// `[bases, body, marks]`, and after those the type that a Rust `impl` is for.
    Class,
    /// A Rust module: `[absent, body, marks]`.
    Namespace,
    Block,
    /// An expression whose value is dropped.
    Statement,
    /// `[pattern, value]`
    Let,
    Assign,
    /// `[condition, branch, condition, branch, …, otherwise]`
    If,
    /// `[pattern, iterable, body]`. With the text `collect` it is a comprehension.
    For,
    /// `[condition, body]`
    While,
    /// `[body, otherwise, finally, handlers…]`
    Try,
    /// `[types, pattern, body]`
    Handler,
    /// `[manager, pattern, body]`
    With,
    Return,
    /// `break` or `continue`.
    Jump,
    Throw,
    Assert,
    /// `[local name, imported name]`, with the module as text. `*` imports every name.
    Import,
    Other,
    /// A value: `[function]`, with its scope in place of a line.
    Closure,
    /// A value: a class or an instance, with its scope in place of a line.
    Object,
    /// A value: an imported module, with the importing file in place of a line.
    Module,
    /// A value that only running the code would tell. The text says of what sort.
    Unknown,
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub text: Box<str>,
    pub kids: Box<[Term]>,
    pub line: u32,
    /// Of the kind, the text and the children, so layout and comments are not in it.
    pub hash: u64,
    pub size: u32,
    pub depth: u16,
    /// Made of literals alone: the code under test has no say in it.
    pub constant: bool,
    /// A container that unknown code has held, and may have changed.
    pub lent: bool,
}

#[derive(Clone, Debug)]
pub struct Term(Arc<Node>);

static ABSENT: LazyLock<Term> = LazyLock::new(|| Term::leaf(Kind::Absent, ""));

impl Deref for Term {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Term {
    pub fn at(line: u32, kind: Kind, text: &str, kids: Vec<Term>) -> Self {
        let mut hasher = DefaultHasher::new();
        (kind as u8, text).hash(&mut hasher);
        let hashes = kids.iter().map(|kid| kid.hash);
        match kind {
            Kind::Record => hasher.write_u64(hashes.fold(0, u64::wrapping_add)),
            _ => hashes.for_each(|hash| hasher.write_u64(hash)),
        }
        let all_constant = |kids: &[Term]| kids.iter().all(|kid| kid.constant);
        let constant = match kind {
            Kind::Absent | Kind::Text | Kind::Number | Kind::Bool | Kind::Nil | Kind::Regex => true,
            Kind::Record if !text.is_empty() => false,
            Kind::Call => kids.first().is_some_and(Term::is_builtin) && all_constant(&kids[1..]),
            Kind::List
            | Kind::Record
            | Kind::Pair
            | Kind::Template
            | Kind::Named
            | Kind::Binary
            | Kind::Unary
            | Kind::Not
            | Kind::Index
            | Kind::Slice => all_constant(&kids),
            _ => false,
        };
        Self(Arc::new(Node {
            kind,
            text: text.into(),
            line,
            hash: hasher.finish(),
            size: kids
                .iter()
                .fold(1, |size, kid| kid.size.saturating_add(size)),
            depth: match kind {
                Kind::Closure => 1,
                _ => kids
                    .iter()
                    .map(|kid| kid.depth)
                    .max()
                    .unwrap_or(0)
                    .saturating_add(1),
            },
            constant,
            lent: false,
            kids: kids.into(),
        }))
    }

    pub fn new(kind: Kind, text: &str, kids: Vec<Term>) -> Self {
        Self::at(0, kind, text, kids)
    }

    pub fn leaf(kind: Kind, text: &str) -> Self {
        Self::new(kind, text, Vec::new())
    }

    pub fn absent() -> Self {
        ABSENT.clone()
    }

    pub fn name(name: &str) -> Self {
        Self::leaf(Kind::Name, name)
    }

    pub fn string(text: &str) -> Self {
        Self::leaf(Kind::Text, text)
    }

    pub fn nil() -> Self {
        Self::leaf(Kind::Nil, "")
    }

    pub fn boolean(value: bool) -> Self {
        Self::leaf(Kind::Bool, if value { "true" } else { "false" })
    }

    pub fn number(value: f64) -> Self {
        Self::leaf(Kind::Number, &value.to_string())
    }

    pub fn list(items: Vec<Term>) -> Self {
        Self::new(Kind::List, "", items)
    }

    pub fn unknown(sort: &str, from: Vec<Term>) -> Self {
        Self::new(Kind::Unknown, sort, from)
    }

    pub fn call(callee: Term, arguments: impl IntoIterator<Item = Term>) -> Self {
        Self::new(
            Kind::Call,
            "",
            [callee].into_iter().chain(arguments).collect(),
        )
    }

    pub fn apply(function: &str, argument: &Term) -> Self {
        Self::call(Self::name(function), [argument.clone()])
    }

    /// Spells each comparison one way: `a != b` is `!(a == b)`, and `a > b` is `b < a`.
    pub fn binary(operator: &str, left: Term, right: Term) -> Self {
        match operator {
            "!=" | "!==" | "is not" | "<>" => Self::binary("==", left, right).negated(),
            "not in" => Self::binary("in", left, right).negated(),
            "===" | "is" => Self::binary("==", left, right),
            ">" => Self::binary("<", right, left),
            ">=" => Self::binary("<=", right, left),
            "and" => Self::binary("&&", left, right),
            "or" | "??" => Self::binary("||", left, right),
            _ => Self::new(Kind::Binary, operator, vec![left, right]),
        }
    }

    pub fn negated(&self) -> Self {
        match self.kind {
            Kind::Not if self.kid(0).is_condition() => self.kid(0).clone(),
            Kind::Bool => Self::boolean(&*self.text == "false"),
            _ => Self::new(Kind::Not, "", vec![self.clone()]),
        }
    }

    pub fn member(&self, field: &str) -> Self {
        Self::new(Kind::Member, field, vec![self.clone()])
    }

    pub fn with_kids(&self, kids: Vec<Term>) -> Self {
        Self::at(self.line, self.kind, &self.text, kids)
    }

    pub fn lend(&self) -> Self {
        let (text, kids) = (self.text.clone(), self.kids.clone());
        Self(Arc::new(Node {
            text,
            kids,
            constant: false,
            lent: true,
            ..*self.0
        }))
    }

    pub fn kid(&self, index: usize) -> &Term {
        self.kids.get(index).unwrap_or(&ABSENT)
    }

    pub fn is(&self, kind: Kind, text: &str) -> bool {
        self.kind == kind && &*self.text == text
    }

    pub fn exists(&self) -> bool {
        self.kind != Kind::Absent
    }

    pub fn is_container(&self) -> bool {
        matches!(self.kind, Kind::List | Kind::Record)
    }

    pub fn is_scalar(&self) -> bool {
        matches!(
            self.kind,
            Kind::Text | Kind::Number | Kind::Bool | Kind::Nil | Kind::Regex
        )
    }

    /// Whether its value is a boolean whatever its operands are.
    pub fn is_condition(&self) -> bool {
        match self.kind {
            Kind::Not | Kind::Bool => true,
            Kind::Call => {
                self.kid(0).kind == Kind::Name && matches!(self.last_name(), "all" | "any")
            }
            Kind::Binary if matches!(&*self.text, "&&" | "||") => {
                self.kids.iter().any(Term::is_condition)
            }
            Kind::Binary => matches!(
                &*self.text,
                "==" | "~="
                    | "<"
                    | "<="
                    | "in"
                    | "=~"
                    | "matches"
                    | "instanceof"
                    | "starts"
                    | "ends"
                    | "near"
            ),
            _ => false,
        }
    }

    /// A function of the language whose result depends on its arguments alone.
    pub fn is_builtin(&self) -> bool {
        self.kind == Kind::Name
            && matches!(
                &*self.text,
                "len"
                    | "str"
                    | "int"
                    | "float"
                    | "bool"
                    | "abs"
                    | "round"
                    | "sorted"
                    | "set"
                    | "list"
                    | "tuple"
                    | "dict"
                    | "type"
                    | "repr"
                    | "string"
                    | "String"
                    | "Boolean"
                    | "Number"
                    | "Some"
                    | "Ok"
                    | "approx"
                    | "range"
            )
    }

    pub fn as_number(&self) -> Option<f64> {
        (self.kind == Kind::Number).then(|| self.text.parse().ok())?
    }

    /// The last name of a callee or of a dotted path.
    pub fn last_name(&self) -> &str {
        match self.kind {
            Kind::Call => self.kid(0).last_name(),
            Kind::Name | Kind::Member | Kind::Path | Kind::Object | Kind::Module => &self.text,
            _ => "",
        }
    }

    /// What a chain of members, indices and calls starts from.
    pub fn root(&self) -> &Term {
        match self.kind {
            Kind::Call | Kind::Member | Kind::Path | Kind::Index => self.kid(0).root(),
            _ => self,
        }
    }

    pub fn arguments(&self) -> &[Term] {
        match self.kind {
            Kind::Call => self.kids.get(1..).unwrap_or_default(),
            _ => &[],
        }
    }

    /// A record's field.
    pub fn field(&self, key: &str) -> Option<&Term> {
        let is_wanted = |pair: &&Term| pair.kind == Kind::Pair && &*pair.kid(0).text == key;
        self.kids.iter().rfind(is_wanted).map(|pair| pair.kid(1))
    }

    /// This value with `new` in the place of `old`, unless it is too large to search.
    pub fn replacing(&self, old: &Term, new: &Term) -> Term {
        match self {
            _ if self == old => new.clone(),
            _ if self.size <= old.size || self.size as usize > SEARCHED => self.clone(),
            _ => self.with_kids(
                self.kids
                    .iter()
                    .map(|kid| kid.replacing(old, new))
                    .collect(),
            ),
        }
    }

    /// Every node of a piece of syntax, in the order of the source.
    pub fn walk(&self) -> impl Iterator<Item = &Term> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let term = stack.pop()?;
            stack.extend(term.kids.iter().rev());
            Some(term)
        })
    }

    /// The outermost nodes of a value.
    pub fn parts(&self) -> impl Iterator<Item = &Term> {
        let mut queue = VecDeque::from([self]);
        let mut room = SEARCHED;
        std::iter::from_fn(move || {
            let term = queue.pop_front()?;
            let taken = term.kids.len().min(room);
            room -= taken;
            queue.extend(&term.kids[..taken]);
            Some(term)
        })
    }

    pub fn contains(&self, part: &Term) -> bool {
        self.size >= part.size && self.parts().any(|term| term == part)
    }
}

/// The keyword argument `name`.
pub fn keyword<'a>(arguments: &'a [Term], name: &str) -> Option<&'a Term> {
    let found = arguments
        .iter()
        .find(|argument| argument.is(Kind::Named, name));
    found.map(|argument| argument.kid(0))
}

/// The positional argument at `index`.
pub fn positional(arguments: &[Term], index: usize) -> Option<&Term> {
    arguments
        .iter()
        .filter(|argument| argument.kind != Kind::Named)
        .nth(index)
}
