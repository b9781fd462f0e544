//! What the assertion libraries' words mean. `assertNotEqual`, `not.toEqual`, `assert_ne!` and
//! `NotEqualf` are all the word `equal`, negated.

use super::{Machine, builtins::approx};
use crate::{
    role::Language,
    term::{Kind, Term, keyword, positional},
};

/// A matcher's name without its decoration, and whether that negates it.
pub fn word(name: &str) -> (String, bool) {
    let plain = name.replace(['_', '!'], "").to_lowercase();
    let mut word = plain.as_str();
    let mut negated = false;
    for prefix in [
        "debug", "prop", "assert", "to", "is", "doesnot", "not", "be", "havebeen", "have",
    ] {
        let is_whole = matches!(word, "property" | "token" | "between" | "below" | "nothing");
        if let Some(rest) = word.strip_prefix(prefix).filter(|_| !is_whole) {
            negated |= prefix.ends_with("not");
            word = rest;
        }
    }
    match word {
        "ne" => ("equal".to_owned(), true),
        "noerror" | "noerr" => ("error".to_owned(), true),
        _ => (word.to_owned(), negated),
    }
}

impl Machine<'_> {
    /// The condition that `word` puts on `subject`. `coerces` is for the libraries whose `equal` is `==`.
    pub(super) fn condition(
        &mut self,
        word: &str,
        subject: &Term,
        arguments: &[Term],
        coerces: bool,
    ) -> Option<Term> {
        let other = positional(arguments, 0)
            .cloned()
            .unwrap_or_else(Term::absent);
        let (it, that) = (subject.clone(), other.clone());
        let is_go = self.language == Language::Go;
        let extra = |name: &str| {
            keyword(arguments, name)
                .or(positional(arguments, 1))
                .filter(|given| given.kind != Kind::Text)
                .cloned()
        };
        let digits = |given: Option<Term>, default: f64| match given
            .map_or(Some(default), |given| given.as_number())
        {
            Some(digits) => Term::number(0.5 * 10f64.powf(-digits)),
            None => Term::unknown("digits", Vec::new()),
        };
        let calls = || subject.member("calls");
        Some(match word {
            "equal" | "deepequal" | "looseequal" if coerces => self.fold("~=", it, that),
            "frameequal" | "seriesequal" | "close"
                if ["atol", "rtol"]
                    .iter()
                    .any(|it| keyword(arguments, it).is_some()) =>
            {
                let [relative, absolute] =
                    ["rtol", "atol"].map(|it| keyword(arguments, it).cloned());
                Term::binary("==", it, approx(that, relative, absolute))
            }
            "startswith" | "prefix" => Term::binary("starts", it, that),
            "endswith" | "suffix" => Term::binary("ends", it, that),
            "inthedocument" => self.fold("==", it, Term::nil()).negated(),
            "disabled" | "checked" if self.is_script() => {
                self.fold("==", it.member(word), Term::boolean(true))
            }
            "value" if self.is_script() && other.exists() => self.fold("==", it.member(word), that),
            "textcontent" => Term::binary("=~", it.member("textContent"), that),
            "attribute" | "attr" => {
                let attribute = Term::call(it.member("getAttribute"), [that]);
                match positional(arguments, 1) {
                    Some(value) => Term::binary("==", attribute, value.clone()),
                    None => Term::binary("==", attribute, Term::nil()).negated(),
                }
            }
            "" | "eq" | "eql" | "equalto" | "deepequals" | "matcherror" | "equal" | "equals"
            | "same" | "deepequal" | "strictequal" | "deepstrictequal" | "strictsame"
            | "exactly" | "equalvalues" | "listequal" | "dictequal" | "setequal" | "tupleequal"
            | "sequenceequal" | "multilineequal" | "arrayequal" | "frameequal" | "seriesequal"
            | "jsoneq" | "yamleq" | "streq" | "dataeq" | "erroris" | "equalerror"
                if other.exists() =>
            {
                self.fold("==", it, that)
            }
            "identical" => Term::binary("identical", it, that),
            "countequal" | "itemsequal" | "elementsmatch" | "members" | "samemembers" => {
                Term::binary(
                    "==",
                    Term::apply("sorted", subject),
                    Term::apply("sorted", &other),
                )
            }
            "" | "ok" | "truthy" | "that" => it,
            "falsy" => it.negated(),
            "true" | "false" if self.is_script() => {
                self.fold("==", it, Term::boolean(word == "true"))
            }
            "true" => it,
            "false" => super::fold::not(subject),
            "none" | "nil" | "null" => self.fold("==", it, Term::nil()),
            "undefined" => self.fold("==", it, Term::leaf(Kind::Nil, "undefined")),
            "defined" => self
                .fold("==", it, Term::leaf(Kind::Nil, "undefined"))
                .negated(),
            "exist" | "exists" => self.fold("==", it, Term::nil()).negated(),
            "error" if is_go => self.fold("==", it, Term::nil()).negated(),
            "error" | "iferror" => it.negated(),
            "array" | "object" | "string" | "number" | "boolean" | "function"
                if self.is_script() && arguments.is_empty() =>
            {
                Term::binary(
                    "instanceof",
                    it,
                    if word == "array" {
                        Term::name("Array")
                    } else {
                        Term::string(word)
                    },
                )
            }
            "nan" => Term::binary("==", it, Term::name("NaN")),
            "empty" => Term::binary("==", it, Term::list(Vec::new())),
            "zero" => self.fold("==", it, Term::number(0.0)),
            "len" | "length" | "lengthof" | "size" | "count" => {
                self.fold("==", super::fold::length(subject), that)
            }
            "greater" | "greaterthan" | "above" | "gt" => self.fold("<", that, it),
            "greaterequal" | "greaterorequal" | "greaterthanorequal" | "least" | "atleast"
            | "gte" | "ge" => self.fold("<=", that, it),
            "less" | "lessthan" | "below" | "lt" => self.fold("<", it, that),
            "lessequal" | "lessorequal" | "lessthanorequal" | "most" | "atmost" | "lte" | "le" => {
                self.fold("<=", it, that)
            }
            "positive" => self.fold("<", Term::number(0.0), it),
            "within" => Term::binary(
                "&&",
                Term::binary("<=", that, it.clone()),
                Term::binary("<=", it, extra("")?),
            ),
            "in" | "oneof" => Term::binary("in", it, that),
            "match"
            | "matchobject"
            | "like"
            | "has"
            | "subset"
            | "include"
            | "containsubset"
            | "partialdeepstrictequal"
                if other.is_container() =>
            {
                Term::binary("includes", it, that)
            }
            "matchobject" | "like" => Term::binary("includes", it, that),
            "contain" | "contains" | "containequal" | "include" | "includes" | "errorcontains"
            | "containtext" | "containsubstring" | "containelement" | "containsstring" => {
                Term::binary("in", that, it)
            }
            "match" | "regex" | "regexp" | "regexpmatches" => Term::binary("=~", it, that),
            "instance" | "instanceof" | "a" | "an" | "type" | "typeof" | "erroras" => {
                Term::binary("instanceof", it, that)
            }
            "property" => {
                let field = other
                    .text
                    .split('.')
                    .take(16)
                    .fold(it, |object, field| object.member(field));
                match positional(arguments, 1) {
                    Some(value) => Term::binary("==", field, value.clone()),
                    None => Term::binary("==", field, Term::leaf(Kind::Nil, "undefined")).negated(),
                }
            }
            "almostequal" | "almostequals" | "arrayalmostequal" => {
                let width = keyword(arguments, "delta")
                    .cloned()
                    .unwrap_or_else(|| digits(extra("places").or(extra("decimal")), 7.0));
                Term::binary("==", it, approx(that, None, Some(width)))
            }
            "closeto" if !coerces => {
                Term::binary("==", it, approx(that, None, Some(digits(extra(""), 2.0))))
            }
            "closeto" | "approximately" | "indelta" | "absdiffeq" => Term::binary(
                "==",
                it,
                approx(
                    that,
                    None,
                    extra("epsilon").or(Some(Term::number(f64::EPSILON))),
                ),
            ),
            "allclose" | "inepsilon" | "relativeeq" | "approxeq" => {
                let relative = extra("rtol").or(Some(Term::number(1e-7)));
                Term::binary(
                    "==",
                    it,
                    approx(that, relative, keyword(arguments, "atol").cloned()),
                )
            }
            "called" => Term::binary("==", calls(), Term::list(Vec::new())).negated(),
            "calledonce" => Term::binary("==", Term::apply("len", &calls()), Term::number(1.0)),
            "calledtimes" | "callcount" => Term::binary("==", Term::apply("len", &calls()), that),
            "calledwith" | "anycall" | "lastcalledwith" | "nthcalledwith" => {
                Term::binary("in", Term::list(arguments.to_vec()), calls())
            }
            "calledoncewith" | "calledexactlyoncewith" => {
                let once = self.condition("calledonce", subject, &[], false)?;
                Term::binary(
                    "&&",
                    once,
                    self.condition("calledwith", subject, arguments, false)?,
                )
            }
            _ if word.contains("snapshot") => {
                let inline = arguments.last().filter(|last| {
                    last.kind == Kind::Text
                        && (word.contains("inline") || self.language == Language::Rust)
                });
                Term::binary(
                    "==",
                    it,
                    Term::unknown(
                        "snapshot",
                        inline
                            .into_iter()
                            .map(|text| {
                                Term::string(&text.text.split_whitespace().collect::<String>())
                            })
                            .collect(),
                    ),
                )
            }
            _ => return None,
        })
    }
}
