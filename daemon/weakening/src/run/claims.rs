//! Turns a condition into claims, in one spelling each.

use super::fold;
use crate::{
    model::{Claim, Matcher},
    role::Language,
    term::{Kind, Term, keyword, positional},
};

const MAX_CLAIMS: usize = 4096;

/// The claims that `condition` makes, each with the alternatives that would do in its place.
pub fn of(condition: &Term, language: Language) -> Vec<(Claim, Vec<Term>)> {
    let mut claims = Vec::new();
    let mut pending = vec![(condition.clone(), false, Vec::new())];
    while let Some((term, negated, alternatives)) = pending
        .pop()
        .filter(|_| claims.len() + pending.len() < MAX_CLAIMS)
    {
        let quantifier = if term.kind == Kind::Call && term.kid(0).kind == Kind::Name {
            term.last_name()
        } else {
            ""
        };
        let (parts, is_all) = match (term.kind, &*term.text, quantifier) {
            (Kind::Not, ..) => {
                pending.push((term.kid(0).clone(), !negated, alternatives));
                continue;
            }
            (Kind::Unknown, "gathered", _) => (&term.kids[..], false),
            (Kind::Binary, "in", _)
                if negated
                    && term.kid(1).kind == Kind::List
                    && term.kid(1).constant
                    && (1..64).contains(&term.kid(1).kids.len()) =>
            {
                let each = term
                    .kid(1)
                    .kids
                    .iter()
                    .rev()
                    .map(|it| Term::binary("==", term.kid(0).clone(), it.clone()));
                pending.extend(each.map(|it| (it, true, alternatives.clone())));
                continue;
            }
            (Kind::Binary, "==" | "identical", _)
                if !negated && are_tuples(term.kid(0), term.kid(1)) =>
            {
                let pairs =
                    term.kid(0)
                        .kids
                        .iter()
                        .enumerate()
                        .rev()
                        .map(|(index, left)| match left.kind {
                            Kind::Pair => (
                                left.kid(1),
                                term.kid(1).field(&left.kid(0).text).unwrap_or(left),
                            ),
                            _ => (left, term.kid(1).kid(index)),
                        });
                pending.extend(pairs.map(|(left, right)| {
                    (
                        Term::binary("==", left.clone(), right.clone()),
                        false,
                        alternatives.clone(),
                    )
                }));
                continue;
            }
            (Kind::Binary, "&&" | "||", _) => (&term.kids[..], &*term.text == "&&"),
            (.., "bool" | "Boolean") => (term.arguments(), true),
            (.., "any") if search(term.kid(1)).is_some() => {
                pending.extend(search(term.kid(1)).map(|found| (found, negated, alternatives)));
                continue;
            }
            (.., "all" | "any") if term.kid(1).is(Kind::Unknown, "mapped") => {
                (&term.kid(1).kids[..1], quantifier == "all")
            }
            (.., "all" | "any")
                if fold::items(term.kid(1)).is_some_and(|items| !items.is_empty()) =>
            {
                (&term.kid(1).kids[..], quantifier == "all")
            }
            _ => {
                match claim(&term, negated, language) {
                    Ok(claim) => claims.push((claim, alternatives)),
                    Err((simpler, negated)) => pending.push((simpler, negated, alternatives)),
                }
                continue;
            }
        };
        let is_wrapper = matches!(quantifier, "bool" | "Boolean");
        for (index, part) in parts.iter().enumerate().rev().take(MAX_CLAIMS) {
            let mut alternatives = alternatives.clone();
            if is_all == negated && !is_wrapper && alternatives.len() < 8 {
                alternatives.push(parts[(index + 1) % parts.len()].clone());
            }
            pending.push((part.clone(), negated, alternatives));
        }
    }
    claims
}

/// Whether a list or a record was put together only to compare its parts at once.
fn are_tuples(left: &Term, right: &Term) -> bool {
    let is_plain = |it: &Term| {
        it.is_container()
            && !it.lent
            && it.text.is_empty()
            && it.kids.iter().all(|it| it.kind != Kind::Spread)
    };
    is_plain(left)
        && is_plain(right)
        && !(left.constant && right.constant)
        && left.kind == right.kind
        && left.kids.len() == right.kids.len()
        && (1..64).contains(&left.kids.len())
}

/// `x == 1 for x in xs`, of which any must hold, as `1 in xs`.
fn search(mapped: &Term) -> Option<Term> {
    let (test, list) = (mapped.kid(0), mapped.kid(1));
    let items = match test.kid(0) {
        _ if !mapped.is(Kind::Unknown, "mapped")
            || !test.is(Kind::Binary, "==")
            || !test.kid(1).constant =>
        {
            return None;
        }
        item if item.is(Kind::Unknown, "each") => list.clone(),
        part => mapped.with_kids(vec![part.clone(), list.clone()]),
    };
    Some(Term::binary("in", test.kid(1).clone(), items))
}

/// An element of a page, which is either there or null.
fn is_element(term: &Term) -> bool {
    let (how, by) = term.last_name().split_once("By").unwrap_or_default();
    let is_query = matches!(how, "get" | "query" | "find")
        && (by.ends_with("Text") || matches!(by, "Role" | "TestId"));
    term.kind == Kind::Call && (is_query || term.last_name() == "querySelector")
}

/// The claim, or a simpler condition that says the same.
fn claim(term: &Term, negated: bool, language: Language) -> Result<Claim, (Term, bool)> {
    let (left, right) = (term.kid(0), term.kid(1));
    let claim = match (term.kind, &*term.text) {
        (Kind::Unknown, "raised") => Claim::new(left, Matcher::Raises, right),
        (Kind::Binary, "==" | "identical" | "~=" | "matches") => {
            return equality(term, negated, language);
        }
        (Kind::Binary, "<" | "<=") => return Ok(order(left, right, &*term.text == "<", negated)),
        (Kind::Binary, "in") if right.kind == Kind::List && !right.lent && !left.constant => {
            Claim::new(left, Matcher::OneOf, right)
        }
        (Kind::Binary, "in") => Claim::new(right, Matcher::Contains, left),
        (Kind::Binary, "=~") => Claim::new(
            left,
            Matcher::Matches,
            &Term::string(&pattern_of(right).text),
        )
        .or_computed(right),
        (Kind::Binary, "starts") => Claim::new(left, Matcher::StartsWith, right),
        (Kind::Binary, "ends") => Claim::new(left, Matcher::EndsWith, right),
        (Kind::Binary, "includes") => Claim::new(left, Matcher::Includes, right),
        (Kind::Binary, "instanceof")
            if left.is(Kind::Member, "err") && !negated && language != Language::Go =>
        {
            Claim::new(left.kid(0), Matcher::Raises, right)
        }
        _ if is_element(term) => {
            return Err((Term::binary("==", term.clone(), Term::nil()), !negated));
        }
        (Kind::Binary, "instanceof") => Claim::new(left, Matcher::Type, right),
        (Kind::Unary, "succeeds") => Claim::unary(left, Matcher::Succeeds),
        (Kind::Call, _) if term.kid(0).is(Kind::Name, "len") => {
            return Err((
                Term::binary("==", term.clone(), Term::number(0.0)),
                !negated,
            ));
        }
        _ => Claim::unary(term, Matcher::Truthy),
    };
    Ok(Claim { negated, ..claim })
}

impl Claim {
    /// Keeps a pattern that is not a literal as it is.
    fn or_computed(self, pattern: &Term) -> Self {
        match pattern_of(pattern) {
            literal if literal.is_scalar() => self,
            computed => Self {
                expected: computed.clone(),
                ..self
            },
        }
    }
}

fn pattern_of(term: &Term) -> &Term {
    match term.last_name() {
        "escape" | "compile" | "MustCompile" | "RegExp" if term.kind == Kind::Call => term.kid(1),
        _ => term,
    }
}

/// How much a value looks like the one that is expected, and not the one under test.
fn literalness(term: &Term) -> u8 {
    match term.kind {
        _ if term.last_name() == "approx" || term.is(Kind::Unknown, "snapshot") => 4,
        _ if term.constant => 3,
        Kind::List | Kind::Record if !term.lent => 2,
        Kind::Name => 1,
        _ => 0,
    }
}

fn equality(term: &Term, negated: bool, language: Language) -> Result<Claim, (Term, bool)> {
    let (mut subject, mut expected) = (term.kid(0).clone(), term.kid(1).clone());
    if literalness(&subject) > literalness(&expected) {
        (subject, expected) = (expected, subject);
    }
    let is_typed = matches!(language, Language::Rust | Language::Go);
    let name = expected.last_name().to_owned();
    let inner = expected.kid(1).clone();
    let is_open = expected.arguments().len() == 1 && inner.is(Kind::Unknown, "anything");
    let succeeds = |subject: &Term| Term::new(Kind::Unary, "succeeds", vec![subject.clone()]);
    let related = |operator| {
        Err((
            Term::binary(operator, subject.clone(), inner.clone()),
            negated,
        ))
    };
    match (expected.kind, name.as_str()) {
        (Kind::List, _) if expected.kids.is_empty() && subject.is(Kind::Unknown, "gathered") => {
            return Err((subject, !negated));
        }
        (Kind::Text, _)
            if subject.is(Kind::Member, "name") && subject.kid(0).is(Kind::Member, "err") =>
        {
            return Err((
                Term::binary(
                    "instanceof",
                    subject.kid(0).clone(),
                    Term::name(&expected.text),
                ),
                negated,
            ));
        }
        (Kind::Number, _)
            if subject.kid(0).is(Kind::Name, "round") && subject.kid(2).kind == Kind::Number =>
        {
            let tolerance = subject
                .kid(2)
                .as_number()
                .map(|digits| 0.5 * 10f64.powf(-digits));
            return Ok(Claim {
                negated,
                tolerance,
                ..Claim::new(subject.kid(1), Matcher::Near, &expected)
            });
        }
        (Kind::Bool, _)
            if is_typed
                || subject.is_condition()
                || matches!(subject.last_name(), "bool" | "Boolean") =>
        {
            return Err((subject, negated == (&*expected.text == "true")));
        }
        (Kind::Nil, _) if language == Language::Go && subject.is(Kind::Member, "err") => {
            return Err((succeeds(subject.kid(0)), negated));
        }
        (Kind::Nil, _) if language == Language::Rust => return Err((succeeds(&subject), !negated)),
        (Kind::Call, "Ok" | "Some" | "Err") if is_open => {
            return Err((succeeds(&subject), negated != (name == "Err")));
        }
        (Kind::Call, "Ok" | "Some") if subject.last_name() != name => {
            return Err((term.with_kids(vec![subject, inner]), negated));
        }
        (Kind::Call, "Err") if subject.last_name() != name => {
            return Err((term.with_kids(vec![subject.member("err"), inner]), negated));
        }
        (Kind::Call, "objectContaining" | "arrayContaining") => return related("includes"),
        (Kind::Call, "stringMatching") => return related("=~"),
        (Kind::Call, "stringContaining") => {
            return Err((Term::binary("in", inner, subject), negated));
        }
        (Kind::Call, "any") if expected.root().is(Kind::Name, "expect") => {
            return related("instanceof");
        }
        (Kind::Call, "approx") => {
            return Ok(Claim {
                negated,
                ..near(&subject, &expected)
            });
        }
        (Kind::Text, _) if expected.text.is_empty() && subject.last_name() == "Diff" => {
            let same = Term::binary("==", subject.kid(2).clone(), subject.kid(1).clone());
            let excuses = |it: &&Term| {
                matches!(
                    it.last_name(),
                    "IgnoreFields" | "IgnoreTypes" | "IgnoreMapEntries" | "IgnoreSliceElements"
                )
            };
            let options = subject.arguments().iter().skip(2).filter(excuses).cloned();
            let excuse =
                |all: Term, option| Term::binary("||", all, Term::unknown("ignored", vec![option]));
            return Err((options.fold(same, excuse), negated));
        }
        (Kind::Number, _)
            if &*expected.text == "0"
                && subject.last_name() == "Compare"
                && subject.arguments().len() == 2 =>
        {
            return Err((
                Term::binary("==", subject.kid(1).clone(), subject.kid(2).clone()),
                negated,
            ));
        }
        (Kind::Number, _)
            if &*expected.text == "-1" && matches!(subject.last_name(), "indexOf" | "find") =>
        {
            return Err((
                Term::binary("in", subject.kid(1).clone(), subject.kid(0).kid(0).clone()),
                !negated,
            ));
        }
        (Kind::Number, _) if &*expected.text == "0" && subject.kid(0).is(Kind::Name, "len") => {
            (subject, expected) = (subject.kid(1).clone(), Term::list(Vec::new()));
        }
        (Kind::Text, _) if expected.text.is_empty() && is_typed => {
            expected = Term::list(Vec::new())
        }
        (Kind::Record, _) if expected.kids.is_empty() && expected.text.is_empty() => {
            expected = Term::list(Vec::new())
        }
        _ if subject.kind == Kind::Call
            && subject.kid(0).is(Kind::Name, "type")
            && expected.last_name() != "type" =>
        {
            return Ok(Claim {
                negated,
                ..Claim::new(subject.kid(1), Matcher::Type, &expected)
            });
        }
        _ => {}
    }
    let matcher = match &*term.text {
        "identical" if !expected.is_scalar() => Matcher::Identical,
        "~=" if expected.kind != Kind::Nil => Matcher::Coerced,
        _ => Matcher::Equal,
    };
    Ok(Claim {
        negated,
        ..Claim::new(&subject, matcher, &expected)
    })
}

/// `approx(expected, rel, abs)`, as in pytest.
fn near(subject: &Term, approx: &Term) -> Claim {
    let arguments = approx.arguments();
    let expected = approx.kid(1);
    let relative = keyword(arguments, "rel").or(positional(arguments, 1));
    let absolute = keyword(arguments, "abs").or(positional(arguments, 2));
    let scale = expected.as_number().map_or(1.0, f64::abs);
    let width = |given: Option<&Term>, scale: f64| {
        given.map_or(Some(0.0), |given| Some(magnitude(given)? * scale))
    };
    let tolerance = match (relative, absolute) {
        (None, None) => Some(1e-6 * scale),
        _ => width(relative, scale)
            .zip(width(absolute, 1.0))
            .map(|(relative, absolute)| relative.max(absolute)),
    };
    Claim {
        tolerance,
        is_customary: relative.or(absolute).is_none(),
        ..Claim::new(subject, Matcher::Near, expected)
    }
}

fn magnitude(term: &Term) -> Option<f64> {
    match term.last_name() {
        "EPSILON" => Some(f64::EPSILON),
        "inf" | "Inf" | "Infinity" | "INFINITY" | "MAX" | "MAX_VALUE" | "MaxFloat64" => {
            Some(f64::INFINITY)
        }
        "float" => term.kid(1).text.parse().ok(),
        _ => term.as_number(),
    }
}

fn order(left: &Term, right: &Term, strict: bool, negated: bool) -> Claim {
    let (low, high, strict) = if negated {
        (right, left, !strict)
    } else {
        (left, right, strict)
    };
    let distance = low.kid(1);
    if low.kid(0).is(Kind::Name, "abs") && distance.is(Kind::Binary, "-") {
        let mut sides = [distance.kid(0), distance.kid(1)];
        sides.sort_by_key(|side| literalness(side));
        let tolerance = magnitude(high);
        return Claim {
            tolerance,
            ..Claim::new(sides[0], Matcher::Near, sides[1])
        };
    }
    let is_length = |term: &Term| term.kind == Kind::Call && term.kid(0).is(Kind::Name, "len");
    if is_length(high) && low.as_number() == Some(if strict { 0.0 } else { 1.0 }) {
        return Claim {
            negated: true,
            ..Claim::new(high.kid(1), Matcher::Equal, &Term::list(Vec::new()))
        };
    }
    match (literalness(low) > literalness(high), strict) {
        (true, true) => Claim::new(high, Matcher::Above, low),
        (true, false) => Claim::new(high, Matcher::AtLeast, low),
        (false, true) => Claim::new(low, Matcher::Below, high),
        (false, false) => Claim::new(low, Matcher::AtMost, high),
    }
}

/// Whether a claim holds, or fails, whatever the code does.
pub fn is_vacuous(claim: &Claim) -> bool {
    let (subject, expected) = (&claim.subject, &claim.expected);
    let is_fixed =
        subject.constant || (claim.matcher == Matcher::Truthy && fold::truth(subject).is_some());
    let is_length = subject.kid(0).is(Kind::Name, "len") || subject.kid(0).is(Kind::Name, "abs");
    match claim.matcher {
        Matcher::Custom | Matcher::Runs | Matcher::Raises => false,
        Matcher::Type if is_fixed => true,
        _ if is_fixed && expected.constant => true,
        _ if subject.is(Kind::Unknown, "ignored") => true,
        _ if claim.negated => {
            expected.is(Kind::Nil, "undefined")
                && is_element(subject)
                && subject.last_name().starts_with("query")
        }
        Matcher::OneOf => [true, false]
            .iter()
            .all(|it| expected.kids.contains(&Term::boolean(*it))),
        Matcher::AtLeast => is_length && expected.as_number().is_some_and(|bound| bound <= 0.0),
        Matcher::Above => is_length && expected.as_number().is_some_and(|bound| bound < 0.0),
        Matcher::Contains | Matcher::StartsWith | Matcher::EndsWith => expected.is(Kind::Text, ""),
        Matcher::Matches => {
            expected.kind == Kind::Text
                && matches!(expected.text.trim_matches(['^', '$']), ".*" | "(?:)")
                || expected.is(Kind::Text, "")
        }
        Matcher::Includes => expected.is_container() && expected.kids.is_empty(),
        Matcher::Type => expected.is(Kind::Name, "object"),
        _ => expected.is(Kind::Unknown, "anything"),
    }
}
