//! The runners' ways to name files, each as a regular expression over `/` and a workspace path.

use regex::bytes::{Regex, RegexBuilder};

use super::run::UNKNOWN;
use crate::world::join;

const MAX_COMPILED_BYTES: usize = 1 << 18;

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// As the project wrote it.
    pub shown: String,
    expression: String,
}

impl Pattern {
    fn new(shown: &str, expression: String) -> Self {
        Self {
            shown: shown.to_owned(),
            expression,
        }
    }

    /// A path or a glob from `directory`, with all that is below it.
    pub fn under(directory: &str, glob: &str) -> Self {
        let path = join(directory, glob.trim_start_matches("<rootDir>"));
        Self::new(
            glob,
            if path.is_empty() {
                String::new()
            } else {
                format!("^/{}(/|$)", translate(&path, "[^/]*"))
            },
        )
    }

    /// The files of one directory, or what a path or a glob names.
    pub fn directly_in(directory: &str, glob: &str) -> Self {
        let path = translate(&join(directory, glob), "[^/]*");
        let slash = if path.is_empty() { "" } else { "/" };
        Self::new(glob, format!(r"^{slash}{path}(/[^/]*|\.[a-z]+)?$"))
    }

    /// Python's `fnmatch` of the end of a path, or of a directory above it.
    pub fn ending(glob: &str) -> Self {
        let star = if glob.contains('/') { ".*" } else { "[^/]*" };
        Self::new(glob, format!("/{}(/|$)", translate(&join("", glob), star)))
    }

    pub fn containing(text: &str) -> Self {
        Self::new(text, regex::escape(text.trim_start_matches("./")))
    }

    /// Jest's regular expressions, in which `<rootDir>` stands for `directory`.
    pub fn regex(directory: &str, expression: &str) -> Self {
        let root = if directory.is_empty() {
            "^".to_owned()
        } else {
            format!("^/{}", regex::escape(directory))
        };
        let relative = expression.strip_prefix("./").unwrap_or(expression);
        Self::new(
            expression,
            relative.replace("<rootDir>", &root).replace(r"\/", "/"),
        )
    }

    /// `None` if what it matches cannot be told.
    pub fn compile(&self) -> Option<Regex> {
        let known = (!self.shown.contains(UNKNOWN)).then_some(&self.expression)?;
        RegexBuilder::new(known)
            .unicode(false)
            .size_limit(MAX_COMPILED_BYTES)
            .build()
            .ok()
    }
}

/// Whether a whole word matches a glob.
pub fn fits(glob: &str, word: &str) -> bool {
    if !glob.contains(['*', '?', '[']) {
        return glob == word;
    }
    let pattern = Pattern::new("", format!("^{}$", translate(glob, ".*")));
    pattern
        .compile()
        .is_some_and(|regex| regex.is_match(word.as_bytes()))
}

/// A glob, with braces and the shell's extended groups, as a regular expression.
fn translate(glob: &str, star: &str) -> String {
    let (mut expression, mut closers, mut rest) = (String::new(), Vec::new(), glob);
    while let Some(letter) = rest.chars().next() {
        let mut taken = letter.len_utf8();
        match letter {
            '?' | '*' | '+' | '@' | '!' if rest[1..].starts_with('(') => {
                // `!(…)` becomes a look-ahead, which does not compile, and so counts as unknown.
                expression += if letter == '!' { "(?!" } else { "(" };
                closers.push(if matches!(letter, '@' | '!') {
                    ")".to_owned()
                } else {
                    format!("){letter}")
                });
                taken = 2;
            }
            '*' if rest.starts_with("**/") => {
                expression += "(.*/)?";
                taken = 3;
            }
            '*' if rest == "**" => {
                expression += ".*";
                taken = 2;
            }
            '*' => expression += star,
            UNKNOWN => expression += ".*",
            '?' => expression += "[^/]",
            '{' | '(' => {
                expression += "(";
                closers.push(")".to_owned());
            }
            ',' | '|' if !closers.is_empty() => expression += "|",
            '}' | ')' if !closers.is_empty() => expression.extend(closers.pop()),
            '[' if rest.starts_with("[!") => {
                expression += "[^";
                taken = 2;
            }
            '[' | ']' | '-' => expression.push(letter),
            _ => expression += &regex::escape(&rest[..taken]),
        }
        rest = &rest[taken..];
    }
    expression
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &Pattern, path: &str) -> bool {
        pattern
            .compile()
            .unwrap()
            .is_match(format!("/{path}").as_bytes())
    }

    #[test]
    fn the_default_globs_of_jest_and_vitest_match_what_they_do_there() {
        for glob in [
            "**/?(*.)+(spec|test).[jt]s?(x)",
            "**/*.{test,spec}.?(c|m)[jt]s?(x)",
        ] {
            let pattern = Pattern::under("web", glob);
            assert!(matches(&pattern, "web/a.test.js") && matches(&pattern, "web/x/y/a.spec.tsx"));
            assert!(!matches(&pattern, "api/a.test.js") && !matches(&pattern, "web/attest.js"));
        }
    }

    #[test]
    fn a_directory_is_not_a_prefix() {
        assert!(matches(&Pattern::under("", "./tests/"), "tests/a/b.py"));
        assert!(!matches(&Pattern::under("", "test"), "tests/b.py"));
        assert!(!matches(
            &Pattern::directly_in("", "test"),
            "test/unit/a.js"
        ));
    }

    #[test]
    fn a_negation_is_unknown() {
        assert!(Pattern::under("", "test/!(slow).js").compile().is_none());
    }
}
