//! A runner's command line. Plugins add options without end, so not all of them can be known.

use super::{
    commands::is_among,
    run::{Filter, Run, UNKNOWN},
};

/// Long options that never take a value, in any runner.
const SWITCHES: &str = "--verbose --quiet --silent --ci --coverage --bail --watch --watchAll --run --recursive --exit --runInBand \
    --forceExit --detectOpenHandles --passWithNoTests --check-leaks --parallel --test --strict --strict-markers --strict-config \
    --exitfirst --doctest-modules --no-header --no-cov --cov-branch --cov-append --showlocals --no-coverage --no-cache --invert \
    --nocapture --no-capture --exact --release --locked --offline --frozen --workspace --all --lib --bins --tests --doc --all-targets \
    --all-features --no-default-features --no-fail-fast --include-ignored --ignored --show-output --disable-warnings --globals";

#[derive(Default)]
pub struct Options {
    pub named: Vec<(String, String)>,
    pub operands: Vec<String>,
}

impl Options {
    /// `valued` lists the options that take a value. Any other long one is taken to have one, unless
    /// what follows it looks like the place of some tests.
    pub fn new(words: &[String], valued: &str) -> Self {
        let mut options = Self::default();
        let mut words = words.iter().filter(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                options.operands.extend(
                    (!word.is_empty() && *word != UNKNOWN.to_string()).then(|| word.clone()),
                );
                continue;
            }
            let is_value = |next: &&String| {
                let is_place = next.contains("test") || next.contains("spec");
                !next.starts_with('-')
                    && (is_among(valued, word)
                        || (word.starts_with("--") && !is_among(SWITCHES, word) && !is_place))
            };
            // `-kfoo` is `-k foo`.
            let is_known =
                is_among(valued, word.split('=').next().unwrap_or(word)) || word == "-ws";
            let joined = word
                .split_at_checked(2)
                .filter(|(name, _)| !is_known && is_among(valued, name));
            let (name, value) = match joined.or(word.split_once('=')) {
                Some(both) => both,
                None => (
                    word.as_str(),
                    words.next_if(is_value).map_or("", String::as_str),
                ),
            };
            options.named.push((name.to_owned(), value.to_owned()));
        }
        options
    }

    /// The values of the options whose names are in a list that spaces divide.
    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.named
            .iter()
            .filter(move |(name, _)| is_among(names, name))
            .map(|(_, value)| value.as_str())
    }

    pub fn last<'a>(&'a self, names: &'a str) -> Option<&'a str> {
        self.values(names).last()
    }

    /// The first of these options that is turned on.
    pub fn find(&self, names: &str) -> Option<&str> {
        let found = self
            .named
            .iter()
            .find(|(name, value)| is_among(names, name) && value != "false");
        found.map(|(name, _)| name.as_str())
    }

    pub fn has(&self, names: &str) -> bool {
        self.find(names).is_some()
    }

    /// Applies the options that run no test, that make a failure pass, and that run only some tests.
    pub fn restrict(&self, run: &mut Run, [idle, forgiving, partial]: [&str; 3]) {
        if let Some(option) = self.find(idle).or(self.find("--help --version")) {
            run.mute(&format!("`{option}` runs no test"));
        }
        if let Some(option) = self.find(forgiving) {
            run.mute(&format!("`{option}` lets a failure pass"));
        }
        let partial = self.named.iter().filter(|(name, value)| {
            is_among(partial, name) && !value.contains(UNKNOWN) && value != "false"
        });
        run.filters.extend(
            partial.map(|(name, value)| {
                Filter::Only(vec![format!("{name} {value}").trim().to_owned()])
            }),
        );
    }
}
