//! How two claims about one subject compare.

use crate::{
    model::{Claim, Matcher},
    role::Language,
    term::{Kind, Term},
};

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// Whatever satisfies the new claim satisfies the old.
    Implies,
    /// It expects something else, and is no less exact.
    Differs,
    Weaker,
}

use Relation::{Differs, Implies, Weaker};

/// Python's exceptions that stand for several others.
const FAMILIES: &[(&str, &[&str])] = &[
    (
        "ArithmeticError",
        &["ZeroDivisionError", "OverflowError", "FloatingPointError"],
    ),
    ("LookupError", &["KeyError", "IndexError"]),
    (
        "OSError",
        &[
            "FileNotFoundError",
            "FileExistsError",
            "PermissionError",
            "TimeoutError",
            "ConnectionError",
            "IsADirectoryError",
            "NotADirectoryError",
        ],
    ),
    (
        "ValueError",
        &[
            "UnicodeError",
            "UnicodeDecodeError",
            "UnicodeEncodeError",
            "JSONDecodeError",
        ],
    ),
    ("RuntimeError", &["NotImplementedError", "RecursionError"]),
    ("ImportError", &["ModuleNotFoundError"]),
];

/// From whether each claim implies the other.
fn both_ways(forward: bool, backward: bool) -> Relation {
    match (forward, backward) {
        (true, _) => Implies,
        (_, true) => Weaker,
        _ => Differs,
    }
}

pub fn relate(old: &Claim, new: &Claim, language: Language) -> Relation {
    use Matcher::*;
    let (was, is) = (&old.expected, &new.expected);
    let is_blank = |term: &Term| {
        !term.exists() || term.kind == Kind::Nil || (term.is_container() && term.kids.is_empty())
    };
    let is_empty = |claim: &Claim| {
        claim.is_equality() && claim.expected.kind == Kind::List && claim.expected.kids.is_empty()
    };
    if old.matcher == new.matcher && old.negated != new.negated && was == is {
        return if new.negated && old.is_equality() && !is_blank(was) {
            Weaker
        } else {
            Differs
        };
    }
    // Python's style guide asks for `not items` in the place of `len(items) == 0`.
    if language == Language::Python
        && old.negated != new.negated
        && ((is_empty(old) && new.matcher == Truthy) || (is_empty(new) && old.matcher == Truthy))
    {
        return Implies;
    }
    let is_nil = |claim: &Claim| claim.is_equality() && claim.expected.kind == Kind::Nil;
    match (old.matcher, new.matcher) {
        // A Go function may return nothing but its error.
        (Succeeds, _) | (_, Succeeds)
            if language == Language::Go
                && old.negated == new.negated
                && (is_nil(old) || is_nil(new)) =>
        {
            Implies
        }
        // Libraries match a message as a pattern.
        (Equal, Matches)
            if !old.negated
                && !new.negated
                && old.subject.kind == Kind::Member
                && matches!(&*old.subject.text, "err" | "textContent")
                && holds_text(is, was)
                && holds_text(was, is) =>
        {
            Implies
        }
        (Truthy, Type) if matches!(&*is.text, "bool" | "boolean" | "Boolean") => Weaker,
        // A variant's value was compared after the variant was matched.
        (Equal, Equal)
            if language == Language::Rust
                && !old.negated
                && !new.negated
                && was.is_scalar()
                && is.last_name().starts_with(char::is_uppercase)
                && is.arguments() == std::slice::from_ref(was) =>
        {
            Implies
        }
        // A Go call's value says nothing of its error.
        (Succeeds, _) | (_, Succeeds)
            if language == Language::Go
                && old.matcher != new.matcher
                && new.strength() >= old.strength() =>
        {
            Differs
        }
        (Custom, _) | (_, Custom) if new.strength() > 3 => Differs,
        _ if old.negated && new.negated && old.matcher == new.matcher => match old.matcher {
            Contains | Matches => both_ways(holds_text(was, is), holds_text(is, was)),
            OneOf => both_ways(is_part(was, is), is_part(is, was)),
            _ if was == is || (was.kind, is.kind) == (Kind::Nil, Kind::Nil) => Implies,
            _ => Differs,
        },
        _ if old.negated || new.negated => by_strength(old, new),
        _ if old.is_equality() && new.is_equality() => {
            let rank = |matcher| {
                [Coerced, Equal, Identical]
                    .iter()
                    .position(|it| *it == matcher)
            };
            let is_laxer =
                rank(new.matcher) < rank(old.matcher) && !is.is(Kind::Unknown, "snapshot");
            if is_laxer || opens_up(was, is) {
                Weaker
            } else if was == is || (wildcards(is) < wildcards(was) && fits(is, was)) {
                Implies
            } else {
                Differs
            }
        }
        (Near, Near) => match (old.tolerance, new.tolerance) {
            (Some(width), Some(_)) if new.is_customary && was == is && width > 1e-10 => Implies,
            (Some(old), Some(new)) if new > old * if was == is { 1.001 } else { 5.0 } => Weaker,
            (Some(_), Some(_)) | (None, None) if was == is => Implies,
            _ => Differs,
        },
        (Identical | Equal | Coerced, Near) => {
            // No more than the rounding of a fraction.
            let is_rounding = was
                .as_number()
                .zip(new.tolerance)
                .is_some_and(|(value, width)| {
                    value.fract() != 0.0 && width <= 1.001e-6 * value.abs().max(1.0)
                });
            if is_rounding { Differs } else { Weaker }
        }
        (_, Identical | Equal | Coerced) => {
            if admits(old, is) {
                Implies
            } else {
                Differs
            }
        }
        (Above | AtLeast, Above | AtLeast) | (Below | AtMost, Below | AtMost) => {
            let sign = if matches!(old.matcher, Above | AtLeast) {
                1.0
            } else {
                -1.0
            };
            let is_strict = |claim: &Claim| matches!(claim.matcher, Above | Below);
            match was
                .as_number()
                .zip(is.as_number())
                .map(|(was, is)| sign * (is - was))
            {
                _ if was == is => both_ways(is_strict(new) || !is_strict(old), true),
                // `> 2` and `>= 3` are one claim about integers.
                Some(-1.0) if is_strict(new) && !is_strict(old) => Implies,
                Some(gain) => both_ways(gain > 0.0, true),
                None => Differs,
            }
        }
        (StartsWith | EndsWith, Contains) => {
            if holds_text(was, is) {
                Weaker
            } else {
                Differs
            }
        }
        (
            Contains | Matches | StartsWith | EndsWith,
            Contains | Matches | StartsWith | EndsWith,
        ) => {
            let is_vaguer = new.matcher == Matches
                && is.kind == Kind::Text
                && was.kind == Kind::Text
                && is_vaguer(&was.text, &is.text);
            if is_vaguer {
                Weaker
            } else {
                both_ways(holds_text(is, was), holds_text(was, is))
            }
        }
        (OneOf, OneOf) => both_ways(is_part(is, was), is_part(was, is)),
        (Includes, Includes) => both_ways(is_part(was, is), is_part(is, was)),
        (Raises, Raises) | (Type, Type) => both_ways(is_kind_of(is, was), is_kind_of(was, is)),
        (Raises, _) if new.strength() > 3 => Differs,
        (Succeeds, Raises) | (Truthy, Raises) => Differs,
        _ => by_strength(old, new),
    }
}

fn by_strength(old: &Claim, new: &Claim) -> Relation {
    let is_exact = new.is_equality() && !new.negated;
    match (old.strength(), new.strength()) {
        _ if is_exact => {
            if admits(old, &new.expected) {
                Implies
            } else {
                Differs
            }
        }
        _ if old.matcher == new.matcher
            && old.negated == new.negated
            && old.expected == new.expected =>
        {
            Implies
        }
        (was, is) if is < was => {
            if (old.matcher, old.negated) == (new.matcher, new.negated) && !old.is_equality() {
                Differs
            } else {
                Weaker
            }
        }
        _ if only_exists(old)
            && new.matcher != Matcher::Raises
            && (!new.negated || new.is_equality()) =>
        {
            Implies
        }
        _ => Differs,
    }
}

/// Whether a claim says no more than that there is a value.
pub fn only_exists(claim: &Claim) -> bool {
    match claim.matcher {
        Matcher::Truthy | Matcher::Succeeds => !claim.negated,
        Matcher::Raises => claim.negated,
        _ => claim.is_equality() && claim.negated && claim.expected.kind == Kind::Nil,
    }
}

/// Whether `value` satisfies `claim`, as far as can be told.
pub fn admits(claim: &Claim, value: &Term) -> bool {
    use Matcher::*;
    let expected = &claim.expected;
    let gap = value
        .as_number()
        .zip(expected.as_number())
        .map(|(value, expected)| value - expected);
    let is_falsy = value.kind == Kind::Nil
        || (value.is_scalar() && matches!(&*value.text, "" | "0" | "false"));
    let holds = match claim.matcher {
        Identical | Equal | Coerced => fits(value, expected),
        Near => {
            value == expected
                || gap
                    .zip(claim.tolerance)
                    .is_some_and(|(gap, width)| gap.abs() <= width)
        }
        Above => gap.is_none_or(|gap| gap > 0.0),
        AtLeast => gap.is_none_or(|gap| gap >= 0.0),
        Below => gap.is_none_or(|gap| gap < 0.0),
        AtMost => gap.is_none_or(|gap| gap <= 0.0),
        StartsWith | EndsWith | Contains | Matches => {
            holds_text(value, expected) || value.contains(expected)
        }
        Includes => is_part(expected, value),
        OneOf => expected.kids.contains(value),
        Truthy => !is_falsy,
        Type | Succeeds | Runs => true,
        Raises | Custom => false,
    };
    holds != claim.negated
}

/// `ANY`, `_`, `expect.any(Number)` and their kin.
fn is_wildcard(term: &Term) -> bool {
    term.is(Kind::Unknown, "anything")
        || (term.kind == Kind::Call
            && (term.root().is(Kind::Name, "expect") || term.last_name() == "approx"))
        || term.is(Kind::Member, "ANY")
        || term.is(Kind::Member, "Anything")
}

pub fn wildcards(term: &Term) -> usize {
    term.parts()
        .filter(|part| is_wildcard(part) || part.is(Kind::Other, "or_pattern"))
        .count()
}

/// Whether a wildcard stands where a value did. One in a field that is new takes nothing away.
pub fn opens_up(was: &Term, is: &Term) -> bool {
    let key = |part: &Term| match part.kind {
        Kind::Pair => Some(part.kid(0).hash),
        Kind::Named => Some(crate::term::hash_of(&part.text)),
        _ => None,
    };
    let is_longer = (was.kind, &was.text) == (is.kind, &is.text)
        && was.size < 600
        && is.size < 600
        && !was.kids.is_empty()
        && was.kids.len() <= is.kids.len();
    if !is_longer || is_wildcard(is) != is_wildcard(was) || is.kind == Kind::Other {
        return wildcards(is) > wildcards(was);
    }
    was.kids.iter().zip(&is.kids).any(|(old, in_place)| {
        let by_key = key(old).and_then(|wanted| is.kids.iter().find(|it| key(it) == Some(wanted)));
        let has_shifted = was.kids.len() < is.kids.len() && is.kids.contains(old);
        !has_shifted && opens_up(old, by_key.unwrap_or(in_place))
    })
}

fn fits(value: &Term, pattern: &Term) -> bool {
    let mut budget = 1000;
    let mut pending = vec![(value, pattern)];
    while let Some((value, pattern)) = pending.pop() {
        if value == pattern || is_wildcard(pattern) {
            continue;
        }
        if budget == 0
            || value.kids.is_empty()
            || (value.kind, &value.text, value.kids.len())
                != (pattern.kind, &pattern.text, pattern.kids.len())
        {
            return false;
        }
        budget -= 1;
        pending.extend(value.kids.iter().zip(&pattern.kids));
    }
    true
}

fn holds_text(text: &Term, part: &Term) -> bool {
    let plain = |term: &Term| {
        term.text
            .replace('\\', "")
            .trim_matches(['^', '$', '.', '*', '!', ' '])
            .to_owned()
    };
    text == part
        || (text.kind == Kind::Text
            && part.kind == Kind::Text
            && plain(text).contains(&plain(part)))
}

/// Whether a pattern has traded some of its letters for wildcards or alternatives.
fn is_vaguer(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| text.trim_start_matches(".*").trim_end_matches(".*"));
    let count = |text: &str, signs: &[&str]| {
        signs
            .iter()
            .map(|sign| text.matches(sign).count())
            .sum::<usize>()
    };
    let letters = |text: &str| text.chars().filter(|it| it.is_alphanumeric()).count();
    let open = [".*", ".+", "\\w", "\\d", "\\S"];
    let loses_anchor = count(new, &["^", "$"]) < count(old, &["^", "$"]) && old.contains(new);
    count(new, &["|"]) > count(old, &["|"])
        || (count(new, &open) > count(old, &open) && letters(new) <= letters(old))
        || loses_anchor
}

fn is_part(part: &Term, whole: &Term) -> bool {
    let has = |entry: &Term| {
        whole.kids.iter().take(1000).any(|other| {
            other == entry
                || (entry.kind == Kind::Pair
                    && entry.kid(0) == other.kid(0)
                    && is_part(entry.kid(1), other.kid(1)))
        })
    };
    part == whole
        || (part.is_container() && whole.is_container() && part.kids.iter().take(1000).all(has))
}

/// Whether every type of `narrow` is among those of `wide`.
fn is_kind_of(narrow: &Term, wide: &Term) -> bool {
    fn each(types: &Term) -> Vec<&Term> {
        match types.kind {
            Kind::List | Kind::Binary => {
                types.kids.iter().take(64).flat_map(each).take(64).collect()
            }
            _ => vec![types],
        }
    }
    let is_root = |it: &Term| {
        !it.exists()
            || matches!(
                it.last_name(),
                "Exception" | "BaseException" | "Error" | "Warning" | "object" | "Object"
            )
    };
    let covers = |wide: &Term, narrow: &Term| {
        let (parent, child) = (wide.last_name(), narrow.last_name());
        wide == narrow
            || is_root(wide)
            || (parent == child && !parent.is_empty())
            || FAMILIES
                .iter()
                .any(|(head, members)| *head == parent && members.contains(&child))
    };
    let wide = each(wide);
    each(narrow)
        .into_iter()
        .all(|narrow| wide.iter().any(|wide| covers(wide, narrow)))
}
