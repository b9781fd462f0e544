//! One start of a test runner: which tests it runs, and whether their failure is heard.

use super::pattern::Pattern;
use crate::role::Language;

/// Stands for text that only running the command would tell.
pub const UNKNOWN: char = '\u{1}';

/// What a test's code has before the name of a pytest mark.
pub const MARK: &str = "mark.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Pytest,
    Unittest,
    Jest,
    Vitest,
    Mocha,
    /// Any other runner of JavaScript. Its rules of discovery are not known.
    Script,
    Cargo,
    Nextest,
    Go,
    /// A command that is known only by its words, which mention tests.
    Unknown,
}

impl Runner {
    /// Runners of one language can take each other's place.
    pub fn language(self) -> Option<Language> {
        Some(match self {
            Self::Pytest | Self::Unittest => Language::Python,
            Self::Jest | Self::Vitest | Self::Mocha | Self::Script => Language::JavaScript,
            Self::Cargo | Self::Nextest => Language::Rust,
            Self::Go => Language::Go,
            Self::Unknown => return None,
        })
    }

    pub fn reads(self, path: &str) -> bool {
        let family = |language: Language| {
            if language.is_script() {
                Language::JavaScript
            } else {
                language
            }
        };
        Language::of(path).map(family) == self.language()
    }
}

/// A choice among the tests of a file, by name or by mark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    Without(String),
    Only(Vec<String>),
    /// A demand that is no longer made. Only a comparison gives this.
    Waived(&'static str),
}

impl Filter {
    /// Whether all that `earlier` lets through passes this too.
    pub fn admits(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Only(now), Self::Only(then)) => then.iter().all(|word| now.contains(word)),
            _ => self == earlier,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub runner: Runner,
    pub directory: String,
    /// A file runs if it matches a pattern of each of these lists, and none of `excluded`.
    pub required: Vec<Vec<Pattern>>,
    pub excluded: Vec<Pattern>,
    pub filters: Vec<Filter>,
    /// What pytest wants the names of functions and of classes to look like.
    pub names: [Vec<String>; 2],
    /// Cargo's options that choose packages, targets and features, and Go's build tags.
    pub choices: Vec<(String, String)>,
    /// Settings that fail more tests, or run more.
    pub demands: Vec<&'static str>,
    /// Why a failing test would go unnoticed.
    pub muted: Option<String>,
}

impl Run {
    pub fn new(runner: Runner, directory: &str) -> Self {
        Self {
            runner,
            directory: directory.to_owned(),
            required: Vec::new(),
            excluded: Vec::new(),
            filters: Vec::new(),
            names: [vec!["test".to_owned()], vec!["Test".to_owned()]],
            choices: Vec::new(),
            demands: Vec::new(),
            muted: None,
        }
    }

    pub fn require(&mut self, patterns: impl IntoIterator<Item = Pattern>) {
        let patterns: Vec<_> = patterns.into_iter().collect();
        if !patterns.is_empty() {
            self.required.push(patterns);
        }
    }

    pub fn demand(&mut self, setting: &'static str, is_on: bool) {
        self.demands.extend(is_on.then_some(setting));
    }

    pub fn mute(&mut self, reason: &str) {
        self.muted.get_or_insert_with(|| reason.to_owned());
    }

    pub fn chosen<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.choices
            .iter()
            .filter(move |(name, _)| name == option)
            .map(|(_, value)| value.as_str())
    }

    /// Keeps the tests that match a regular expression.
    pub fn only(&mut self, expression: &str) {
        if let Some((_, rest)) = expression.split_once("(?!") {
            let inside = rest.trim_start_matches(".*").trim_start_matches('(');
            return self.without(&inside.split(')').next().unwrap_or(inside).replace(".*", ""));
        }
        let words = alternatives(expression);
        let is_everything =
            |word: &String| matches!(word.trim_end_matches(['.', '*', '+']), "" | "Test");
        if expression == "^$" || !(expression.contains(UNKNOWN) || words.iter().any(is_everything))
        {
            self.filters.push(Filter::Only(words));
        }
    }

    /// Drops the tests that match a regular expression.
    pub fn without(&mut self, expression: &str) {
        let words = alternatives(expression)
            .into_iter()
            .filter(|word| !word.is_empty() && !word.contains(UNKNOWN));
        self.filters.extend(words.map(Filter::Without));
    }

    /// Keeps the tests that satisfy an expression of `and`, `or` and `not`, as pytest and nextest have.
    /// `prefix` is what stands before each of its words in a test's code.
    pub fn satisfying(&mut self, expression: &str, prefix: &str) {
        let words = |text: &str| {
            text.split(" or ")
                .map(|word| format!("{prefix}{}", word.trim_matches([' ', '(', ')'])))
                .collect::<Vec<_>>()
        };
        for clause in expression.split(" and ").map(str::trim) {
            match clause.strip_prefix("not ").or(clause.strip_prefix('!')) {
                _ if clause.is_empty() || clause.contains(UNKNOWN) || clause == "all()" => {}
                // `slow or not slow` is the way to undo a default.
                _ if clause.contains(" or not ") => {}
                Some(rest) => self
                    .filters
                    .extend(words(rest).into_iter().map(Filter::Without)),

                None => self.filters.push(Filter::Only(words(clause))),
            }
        }
    }
}

fn alternatives(expression: &str) -> Vec<String> {
    expression
        .split('|')
        .map(|word| word.trim_matches(['^', '$', '(', ')', '/']).to_owned())
        .collect()
}

pub fn mute_all(runs: &mut [Run], reason: &str) {
    runs.iter_mut().for_each(|run| run.mute(reason));
}
