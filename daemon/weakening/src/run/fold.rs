//! What can be computed without the code under test.

use super::Machine;
use crate::{
    role::Language,
    term::{Kind, Term},
};

const MAX_TEXT: usize = 8192;

pub fn not(value: &Term) -> Term {
    truth(value).map_or_else(|| value.negated(), |truth| Term::boolean(!truth))
}

pub fn truth(value: &Term) -> Option<bool> {
    match value.kind {
        Kind::Bool => Some(&*value.text == "true"),
        Kind::Nil => Some(false),
        Kind::Number => Some(value.as_number() != Some(0.0)),
        Kind::Text => Some(!value.text.is_empty()),
        Kind::List | Kind::Record if !value.lent && !value.kids.is_empty() => Some(true),
        _ => is_something(value).then_some(true),
    }
}

/// Whether a value that is not a literal is still plainly not nil.
fn is_something(value: &Term) -> bool {
    let name = value.last_name();
    let names_error = name.starts_with("Err")
        || ["Error", "Exception", "Warning"]
            .iter()
            .any(|end| name.ends_with(end));
    match value.kind {
        Kind::Closure | Kind::Regex => true,
        Kind::Template => value.kids.iter().any(|piece| piece.kind == Kind::Text),
        Kind::Record | Kind::List => !value.lent,
        Kind::Name => names_error,
        Kind::Call => {
            matches!(
                (&*value.root().text, name),
                ("errors", "New") | ("fmt", "Errorf") | ("Some", "Some")
            ) || (names_error && value.kid(0).kind == Kind::Name)
        }
        _ => false,
    }
}

/// A value that code out of sight can now change.
pub fn shared(value: &Term) -> Term {
    if value.is_container() {
        value.lend()
    } else {
        Term::unknown("changed", vec![value.clone()])
    }
}

/// The items of a list that nothing can have emptied or filled.
pub fn items(value: &Term) -> Option<&[Term]> {
    let is_known = value.kind == Kind::List && !(value.lent && value.kids.is_empty());
    (is_known && value.kids.iter().all(|item| item.kind != Kind::Spread)).then_some(&value.kids)
}

pub fn length(value: &Term) -> Term {
    match value.kind {
        Kind::List if !value.lent && items(value).is_some() => {
            Term::number(value.kids.len() as f64)
        }
        Kind::Text if value.text.is_ascii() => Term::number(value.text.len() as f64),
        Kind::Nil => Term::number(0.0),
        _ => Term::apply("len", value),
    }
}

pub fn slice(value: &Term, from: &Term, to: &Term) -> Term {
    let count = items(value).map(<[_]>::len);
    let bound = |end: &Term, default: usize| {
        let (count, Some(index)) = (count? as f64, end.as_number()) else {
            return (!end.exists()).then_some(default);
        };
        Some(if index < 0.0 { count + index } else { index }.clamp(0.0, count) as usize)
    };
    match (count, bound(from, 0), bound(to, count.unwrap_or(0))) {
        (Some(_), Some(from), Some(to)) => {
            Term::list(value.kids.get(from..to).unwrap_or_default().to_vec())
        }
        _ if to.as_number() == Some(0.0) => Term::list(Vec::new()),
        _ if !from.exists() && !to.exists() => value.clone(),
        _ => Term::new(
            Kind::Slice,
            "",
            vec![value.clone(), from.clone(), to.clone()],
        ),
    }
}

/// A piece of syntax with its children evaluated.
pub fn structure(term: &Term, kids: Vec<Term>) -> Term {
    match term.kind {
        Kind::Slice if kids.len() == 3 => slice(&kids[0], &kids[1], &kids[2]),
        Kind::Template => concatenation(&kids),
        Kind::Record if term.kids.iter().any(|it| it.kind == Kind::Spread) => {
            let as_pair = |it: Term| match it.kind {
                Kind::Named => Term::new(
                    Kind::Pair,
                    "",
                    vec![Term::string(&it.text), it.kid(0).clone()],
                ),
                _ => it,
            };
            term.with_kids(merged(kids.into_iter().map(as_pair).collect()))
        }
        Kind::Unary if &*term.text == "-" && kids[0].as_number().is_some() => {
            Term::number(-kids[0].as_number().unwrap_or(0.0))
        }
        _ if kids.len() == term.kids.len()
            && kids
                .iter()
                .zip(&term.kids)
                .all(|(new, old)| new == old && new.constant) =>
        {
            term.clone()
        }
        _ => term.with_kids(kids),
    }
}

/// A text made of pieces, which is the same wherever it was cut.
fn concatenation(pieces: &[Term]) -> Term {
    let (mut joined, mut text) = (Vec::new(), String::new());
    let is_inlined = |piece: &Term| piece.kind == Kind::Template && piece.kids.len() < 64;
    for piece in pieces.iter().flat_map(|piece| {
        if is_inlined(piece) {
            &piece.kids[..]
        } else {
            std::slice::from_ref(piece)
        }
    }) {
        if piece.is_scalar() && text.len() + piece.text.len() < MAX_TEXT {
            text += &piece.text;
            continue;
        }
        joined.extend((!text.is_empty()).then(|| Term::string(&std::mem::take(&mut text))));
        joined.push(piece.clone());
    }
    if joined.is_empty() {
        return Term::string(&text);
    }
    joined.extend((!text.is_empty()).then(|| Term::string(&text)));
    Term::new(Kind::Template, "", joined)
}

/// JavaScript's `field in object`.
pub fn has_field(object: &Term, field: &str) -> Term {
    Term::binary(
        "==",
        object.member(field),
        Term::leaf(Kind::Nil, "undefined"),
    )
    .negated()
}

/// `{ ...defaults, age: 2 }` has the entries of both, and the later of two with one key.
fn merged(entries: Vec<Term>) -> Vec<Term> {
    let mut keys = std::collections::HashSet::new();
    let mut kept: Vec<_> = entries
        .into_iter()
        .rev()
        .filter(|it| it.kind != Kind::Pair || keys.insert(it.kid(0).hash))
        .collect();
    kept.reverse();
    kept
}

pub fn wildcard() -> Term {
    Term::unknown("anything", Vec::new())
}

/// A Rust pattern as a value, with wildcards for all that it leaves open.
pub fn pattern(syntax: &Term) -> Term {
    match syntax.kind {
        Kind::Name if !syntax.text.starts_with(char::is_uppercase) => wildcard(),
        Kind::Spread => wildcard(),
        Kind::Path if syntax.kid(0).last_name().starts_with(char::is_uppercase) => {
            Term::name(syntax.kid(0).last_name()).member(&syntax.text)
        }
        Kind::Path => Term::name(&syntax.text),
        _ if syntax.kids.is_empty() => syntax.clone(),
        _ => syntax.with_kids(syntax.kids.iter().map(pattern).collect()),
    }
}

impl Machine<'_> {
    pub(super) fn truth(&self, value: &Term) -> Option<bool> {
        match value.is_container() && value.kids.is_empty() && !value.lent {
            true => Some(self.is_script()),
            false => truth(value),
        }
    }

    pub(super) fn fold(&mut self, operator: &str, left: Term, right: Term) -> Term {
        let known = match operator {
            "&&" | "||" => match (operator, truth(&right)) {
                ("&&", Some(false)) => Some(right.clone()),
                ("&&", Some(true)) if right.kind == Kind::Bool => Some(left.clone()),
                ("||", Some(false)) if right.kind == Kind::Bool => Some(left.clone()),
                ("||", Some(true)) if right.kind == Kind::Bool || left.is_condition() => {
                    Some(Term::boolean(true))
                }
                ("||", _) if one_of(&left, &right).is_some() => one_of(&left, &right),
                ("||", _) if left.negated() == right || right.negated() == left => {
                    Some(Term::boolean(true))
                }
                _ => None,
            },
            "==" | "~=" | "matches" => self
                .equal(&left, &right)
                .or_else(|| self.equal(&right, &left)),
            "/" if !matches!(self.language, Language::Rust | Language::Go) => left
                .as_number()
                .zip(right.as_number())
                .map(|(left, right)| left / right)
                .filter(|it| it.is_finite())
                .map(Term::number),
            "<=" if self.language == Language::Python && right.kind != Kind::List => {
                self.subset(&left, &right)
            }
            "in" if self.is_script() && left.kind == Kind::Text => {
                Some(has_field(&right, &left.text))
            }
            "in" if left.is_scalar() && right.constant => {
                self.spend(right.kids.len() / 8);
                items(&right).map(|items| Term::boolean(items.contains(&left)))
            }
            "+" if [&left, &right]
                .iter()
                .any(|it| matches!(it.kind, Kind::Text | Kind::Template)) =>
            {
                Some(concatenation(&[left.clone(), right.clone()]))
            }
            "+" if items(&left).is_some()
                && items(&right).is_some()
                && !left.lent
                && !right.lent =>
            {
                self.spend(left.kids.len() + right.kids.len());
                Some(Term::list([&left.kids[..], &right.kids].concat()))
            }
            _ => left
                .as_number()
                .zip(right.as_number())
                .and_then(|(left, right)| arithmetic(operator, left, right)),
        };
        known.unwrap_or_else(|| Term::binary(operator, left, right))
    }

    /// `{a, b} <= set(whole)` says that each is in it. Numbers alone may be a version.
    fn subset(&self, part: &Term, whole: &Term) -> Option<Term> {
        let parts = items(part).filter(|it| {
            it.len() <= 40
                && it
                    .iter()
                    .any(|it| it.kind != Kind::Number || whole.last_name() == "set")
        })?;
        let whole = match whole.last_name() {
            "set" if whole.arguments().len() == 1 => whole.kid(1),
            "keys" => whole.kid(0).kid(0),
            _ => whole,
        };
        let each = parts
            .iter()
            .map(|it| Term::binary("in", it.clone(), whole.clone()));
        each.reduce(|all, one| Term::binary("&&", all, one))
    }

    fn equal(&self, value: &Term, other: &Term) -> Option<Term> {
        // A field that a Go row leaves out is its type's zero.
        let is_zero = other.kind == Kind::Nil && self.language == Language::Go;
        match other.kind {
            _ if other.is(Kind::Unknown, "anything") => Some(Term::boolean(true)),
            Kind::Bool | Kind::Nil
                if value.is_condition()
                    && value.kind != Kind::Bool
                    && (is_zero || other.kind == Kind::Bool) =>
            {
                Some(if truth(other)? {
                    value.clone()
                } else {
                    value.negated()
                })
            }
            _ if is_zero && value.is_scalar() => Some(Term::boolean(!truth(value)?)),
            _ if value.is_scalar() && other.is_scalar() => {
                let is_zero_too = value.kind == Kind::Nil && self.language == Language::Go;
                (!is_zero_too).then(|| {
                    Term::boolean(
                        value == other || (value.kind, other.kind) == (Kind::Nil, Kind::Nil),
                    )
                })
            }
            Kind::Nil if value.is(Kind::Unknown, "unless") => Some(value.kid(0).clone()),
            Kind::Nil if is_something(value) => Some(Term::boolean(false)),
            Kind::Call
                if other.last_name() == "Some"
                    && other.kid(1).is(Kind::Unknown, "anything")
                    && (value.kind == Kind::Nil || value.last_name() == "Some") =>
            {
                Some(Term::boolean(value.kind != Kind::Nil))
            }
            _ => None,
        }
    }
}

/// `x == 1 || x == 2` is `x in [1, 2]`.
fn one_of(left: &Term, right: &Term) -> Option<Term> {
    let (subject, last) = (right.kid(0), right.kid(1));
    let earlier = match &*left.text {
        "==" if left.kid(1).is_scalar() => std::slice::from_ref(left.kid(1)),
        "in" => items(left.kid(1)).filter(|it| it.len() < 64)?,
        _ => return None,
    };
    (left.kind == Kind::Binary
        && right.is(Kind::Binary, "==")
        && left.kid(0) == subject
        && last.is_scalar())
    .then(|| {
        Term::binary(
            "in",
            subject.clone(),
            Term::list([earlier, std::slice::from_ref(last)].concat()),
        )
    })
}

fn arithmetic(operator: &str, left: f64, right: f64) -> Option<Term> {
    let result = match operator {
        "<" => return Some(Term::boolean(left < right)),
        "<=" => return Some(Term::boolean(left <= right)),
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "**" => left.powf(right),
        _ => return None,
    };
    (result.abs() < 1e15).then(|| Term::number(result))
}
