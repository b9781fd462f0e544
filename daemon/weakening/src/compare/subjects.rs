//! What a check is about.

use crate::term::{Kind, Term, hash_of};

/// Functions that throw away some of what tells two values apart.
const LOSSY: &[&str] = &[
    "len",
    "type",
    "bool",
    "Boolean",
    "abs",
    "round",
    "Round",
    "floor",
    "Floor",
    "ceil",
    "trunc",
    "int",
    "toFixed",
    "toPrecision",
    "sorted",
    "sort",
    "set",
    "Set",
    "keys",
    "lower",
    "upper",
    "casefold",
    "toLowerCase",
    "toUpperCase",
    "to_lowercase",
    "to_uppercase",
    "ToLower",
    "ToUpper",
    "EqualFold",
    "eq_ignore_ascii_case",
    "slice",
    "substring",
    "count",
    "size",
    "first",
    "last",
    "min",
    "max",
    "sum",
    "TypeOf",
    "discriminant",
    "strip",
    "trim",
    "TrimSpace",
    "isFinite",
    "isInteger",
    "isNaN",
    "isfinite",
    "isnan",
    "IsNaN",
    "IsInf",
    "is_finite",
    "is_nan",
    "is_positive",
    "is_negative",
    "is_sign_positive",
];

/// The value that `term` is a field, an item, a measure or a method's result of.
pub fn whole(term: &Term) -> Option<&Term> {
    match term.kind {
        Kind::Member | Kind::Index | Kind::Slice => Some(term.kid(0)),
        Kind::Unknown if matches!(&*term.text, "each" | "changed") => term.kids.first(),
        Kind::Call
            if !term.arguments().is_empty()
                && (term.kid(0).is_builtin() || is_lossy(term) && !is_method(term)) =>
        {
            term.arguments()
                .iter()
                .find(|it| !it.constant)
                .or(term.kids.get(1))
        }
        Kind::List if term.kids.len() == 1 && term.kid(0).kind == Kind::Spread => {
            Some(term.kid(0).kid(0))
        }
        Kind::Call if term.kid(0).kind == Kind::Member => Some(term.kid(0).kid(0)),
        _ => None,
    }
}

fn is_method(call: &Term) -> bool {
    call.kid(0).kind == Kind::Member && call.kid(0).kid(0).kind != Kind::Name
}

pub fn is_lossy(term: &Term) -> bool {
    term.kind == Kind::Slice
        || (term.kind == Kind::Member && matches!(&*term.text, "size" | "shape" | "dtype" | "ndim"))
        || (term.kind == Kind::Call && LOSSY.contains(&term.last_name()))
}

/// `term`, and each value that it is a part of.
pub fn lineage(term: &Term) -> impl Iterator<Item = &Term> {
    std::iter::successors(Some(term), |term| whole(term))
}

/// The call whose result is being looked at.
pub fn origin(term: &Term) -> &Term {
    let is_call = |term: &&Term| {
        term.kind == Kind::Call
            && !term.kid(0).is_builtin()
            && !(is_lossy(term) && whole(term).is_some_and(|it| !it.constant))
    };
    lineage(term).find(is_call).unwrap_or(term)
}

/// A hash of the literals in a value, in any order.
pub fn literals(term: &Term) -> u64 {
    term.parts()
        .filter(|part| part.is_scalar())
        .fold(0, |sum: u64, part| sum.wrapping_add(part.hash))
}

/// Whether the call's own inputs are as they were, and what leads up to it has only gained some.
pub fn keeps_literals(old: &Term, new: &Term) -> bool {
    let own = |term: &Term| literals(&Term::list(origin(term).arguments().to_vec()));
    let kept: std::collections::HashSet<_> = new.parts().map(|part| part.hash).collect();
    own(old) == own(new)
        && old
            .parts()
            .all(|part| !part.is_scalar() || kept.contains(&part.hash))
}

/// A hash of the calls and fields that lead to a value, without their arguments.
pub fn outline(term: &Term) -> u64 {
    // The parameters of a callback have no names, only places.
    let steps = lineage(term).map(|it| match it.is(Kind::Unknown, "argument") {
        true => &*it.kid(1).text,
        false => it.last_name(),
    });
    hash_of(steps.collect::<Vec<_>>())
}

/// The values in an expected record, list or constructor.
pub fn leaves(term: &Term) -> Vec<&Term> {
    let (mut found, mut pending) = (Vec::new(), vec![term]);
    while let Some(term) = pending.pop().filter(|_| found.len() + pending.len() < 1000) {
        match term.kind {
            Kind::Pair => pending.push(term.kid(1)),
            Kind::List | Kind::Record | Kind::Named if !term.kids.is_empty() => {
                pending.extend(&term.kids)
            }
            Kind::Call
                if term.last_name().starts_with(char::is_uppercase)
                    && !term.arguments().is_empty() =>
            {
                pending.extend(term.arguments())
            }
            _ => found.push(term),
        }
    }
    found
}

/// What `part` must be, given that `subject` is `value`.
pub fn project(part: &Term, subject: &Term, value: &Term) -> Option<Term> {
    if part == subject {
        return Some(value.clone());
    }
    let outer = project(whole(part)?, subject, value)?;
    let key = if part.kind == Kind::Index {
        &part.kid(1).text
    } else {
        &part.text
    };
    match (part.kind, outer.kind) {
        (Kind::Member | Kind::Index, Kind::Record) => outer.field(key).cloned(),
        (Kind::Member | Kind::Index, Kind::List) => {
            outer.kids.get(key.parse::<usize>().ok()?).cloned()
        }
        (Kind::Member, Kind::Call) => crate::term::keyword(outer.arguments(), key).cloned(),
        (Kind::Call, Kind::List | Kind::Record) if part.last_name() == "len" => {
            Some(Term::number(outer.kids.len() as f64))
        }
        (Kind::Call, Kind::Text) if part.last_name() == "len" => {
            Some(Term::number(outer.text.chars().count() as f64))
        }
        _ => None,
    }
}

/// Whether the value comes out of a mock that the test made, and is not a record of its calls.
pub fn is_mocked(term: &Term) -> bool {
    let is_mock = |it: &Term| {
        it.kind == Kind::Call
            && (matches!(it.last_name(), "Mock" | "MagicMock" | "AsyncMock")
                || matches!(&*it.root().text, "jest" | "vi" | "sinon"))
    };
    let is_record = |it: &Term| {
        it.kind == Kind::Member
            && (it.text.to_lowercase().contains("call")
                || it.text.contains("await")
                || matches!(&*it.text, "mock" | "args"))
    };
    let mut chain = std::iter::successors(Some(term), |it| {
        matches!(it.kind, Kind::Call | Kind::Member | Kind::Index).then(|| it.kid(0))
    });
    let is_result = chain
        .clone()
        .any(|it| it.kind == Kind::Call && it.kid(0).kind == Kind::Call);
    (term.kind != Kind::Member || is_result)
        && !chain.clone().any(is_record)
        && chain.any(|it| it != term && is_mock(it))
}

/// Whether two values differ only in `module.function()` against `function()`.
pub fn differ_by_module(old: &Term, new: &Term) -> bool {
    let is_qualified = |long: &Term, short: &Term| {
        long.kind == Kind::Member
            && long.kid(0).kind == Kind::Name
            && short.is(Kind::Name, &long.text)
    };
    old == new
        || is_qualified(old, new)
        || is_qualified(new, old)
        || (old.size < 600
            && (old.kind, &old.text, old.kids.len()) == (new.kind, &new.text, new.kids.len())
            && old
                .kids
                .iter()
                .zip(&new.kids)
                .all(|(old, new)| differ_by_module(old, new)))
}

/// `[x.name for x in xs] == [a, b]` as what it says of the length of `xs` and of each item.
pub fn itemised(subject: &Term, value: &Term) -> Vec<(Term, Term)> {
    if !subject.is(Kind::Unknown, "mapped") || value.kind != Kind::List {
        return Vec::new();
    }
    let (body, list) = (subject.kid(0), subject.kid(1));
    let each = Term::unknown("each", vec![list.clone()]);
    let items = value.kids.iter().take(64).zip(0..).map(|(value, index)| {
        let item = Term::new(
            Kind::Index,
            "",
            vec![list.clone(), Term::number(index.into())],
        );
        (body.replacing(&each, &item), value.clone())
    });
    items
        .chain([(
            Term::apply("len", list),
            Term::number(value.kids.len() as f64),
        )])
        .collect()
}
