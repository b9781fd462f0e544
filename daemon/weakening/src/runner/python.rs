//! What pytest and unittest run.

use serde_json::Value;

use super::{
    data::{is_true, strings},
    options::Options,
    pattern::Pattern,
    reader::{Context, Reader},
    run::{Filter, MARK, Run, Runner},
    words::split,
};
use crate::{
    role::{directory, file_name},
    world::{ancestors, join},
};

/// In the order in which pytest looks for them.
pub const CONFIGURATIONS: &[&str] = &[
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
];
const VALUED: &str = "-k -m -c -p -o -n -W -r --ignore --ignore-glob --deselect --cov --cov-report --cov-config --junitxml --junit-xml \
    --html --rootdir --basetemp --override-ini --config-file --log-file --ds --confcutdir --report-log --alluredir";

impl Reader<'_> {
    pub fn pytest(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let here = &context.directory;
        let (root, mut settings) = match Options::new(words, VALUED).last("-c --config-file") {
            Some(path) => (
                here.clone(),
                self.pytest_section(&join(here, path)).unwrap_or_default(),
            ),
            None => self.pytest_settings(here),
        };
        let added = match &settings["addopts"] {
            Value::String(line) => split(line),
            // An item of a list is one argument, but `-k not slow` in one item works all the same.
            list => strings(list)
                .into_iter()
                .flat_map(|item| {
                    match item
                        .split_once(' ')
                        .filter(|(name, _)| name.starts_with('-') && !name.contains('='))
                    {
                        Some((name, value)) => {
                            vec![name.to_owned(), value.trim_matches(['"', '\'']).to_owned()]
                        }
                        None => vec![item],
                    }
                })
                .collect(),
        };
        let options = Options::new(
            &[
                added,
                split(context.variable("PYTEST_ADDOPTS")),
                words.to_vec(),
            ]
            .concat(),
            VALUED,
        );
        for (key, value) in options
            .values("-o --override-ini")
            .filter_map(|setting| setting.split_once('='))
        {
            settings[key] = value.into();
        }
        let setting = |key: &str| {
            strings(&settings[key])
                .iter()
                .flat_map(|line| split(line))
                .collect::<Vec<_>>()
        };

        let mut run = Run::new(Runner::Pytest, here);
        let places = if options.operands.is_empty() && root == *here {
            setting("testpaths")
        } else {
            options.operands.clone()
        };
        let file_of = |node: &str| node.split("::").next().unwrap_or(node).to_owned();
        run.require(
            places
                .iter()
                .map(|place| Pattern::under(here, &file_of(place))),
        );
        if places.is_empty() || options.has("--pyargs") {
            run.required = vec![vec![Pattern::under(here, "")]];
        }
        let nodes: Vec<_> = places
            .iter()
            .filter(|place| place.contains("::"))
            .cloned()
            .collect();
        run.filters
            .extend((!nodes.is_empty()).then_some(Filter::Only(nodes)));
        let mut names = setting("python_files");
        if names.is_empty() {
            names = split("test_*.py *_test.py");
        }
        names.extend(
            places
                .iter()
                .map(|place| file_of(place))
                .filter(|place| place.ends_with(".py")),
        );
        run.require(names.iter().map(|name| Pattern::ending(name)));
        let is_entered = |name: &&String| {
            places.iter().any(|place| place.contains(name.as_str())) && !options.operands.is_empty()
        };
        run.excluded.extend(
            setting("norecursedirs")
                .iter()
                .filter(|name| !is_entered(name))
                .map(|name| Pattern::ending(name)),
        );
        run.excluded.extend(
            options
                .values("--ignore")
                .map(|path| Pattern::under(here, path)),
        );
        run.excluded
            .extend(options.values("--ignore-glob").map(Pattern::ending));
        for node in options.values("--deselect") {
            match node.rsplit_once("::") {
                Some((_, name)) => run.filters.push(Filter::Without(name.to_owned())),
                None => run.excluded.push(Pattern::under(&root, node)),
            }
        }
        run.satisfying(options.last("-k").unwrap_or_default(), "");
        run.satisfying(options.last("-m").unwrap_or_default(), MARK);
        let warnings = strings(&settings["filterwarnings"]).join("\n");
        run.demand(
            "filterwarnings = error",
            warnings
                .lines()
                .chain(options.values("-W"))
                .any(|rule| rule == "error"),
        );
        run.demand(
            "xfail_strict",
            ["xfail_strict", "strict_xfail", "strict"]
                .iter()
                .any(|key| is_true(&settings[key])),
        );
        run.demand("--doctest-modules", options.has("--doctest-modules"));
        for (names, key) in run
            .names
            .iter_mut()
            .zip(["python_functions", "python_classes"])
        {
            if !setting(key).is_empty() {
                *names = setting(key);
            }
        }
        let idle =
            "--collect-only --co --collectonly --setup-only --setup-plan --fixtures --markers";
        let forgiving = "--snapshot-update --force-regen --regen-all --suppress-tests-failed-exit-code --inline-snapshot";
        options.restrict(
            &mut run,
            [idle, forgiving, "--lf --last-failed --testmon --picked"],
        );
        if options.values("-p").any(|plugin| plugin == "no:python") {
            run.mute("`-p no:python` collects no test");
        }
        if options.last("--assert") == Some("plain")
            && !matches!(context.variable("PYTHONOPTIMIZE"), "" | "0")
        {
            run.mute("`PYTHONOPTIMIZE` turns `assert` off");
        }
        vec![run]
    }

    /// The directory of the configuration that pytest would find, and its settings.
    fn pytest_settings(&mut self, from: &str) -> (String, Value) {
        let start = join(from, "_");
        let mut paths = ancestors(&start)
            .flat_map(|place| CONFIGURATIONS.iter().map(move |name| join(place, name)));
        let found =
            paths.find_map(|path| Some((directory(&path).to_owned(), self.pytest_section(&path)?)));
        found.unwrap_or((from.to_owned(), Value::Null))
    }

    pub fn pytest_section(&mut self, path: &str) -> Option<Value> {
        let file = self.value(path)?;
        let sections = [
            "/tool/pytest/ini_options",
            "/tool/pytest",
            "/pytest",
            "/tool:pytest",
        ];
        let section = sections
            .iter()
            .find_map(|section| file.pointer(section).filter(|it| it.is_object()).cloned());
        section.or(file_name(path).contains("pytest.").then_some(Value::Null))
    }
}

pub fn unittest(words: &[String], context: &Context) -> Run {
    let options = Options::new(
        words,
        "-s -p -t -k --start-directory --pattern --top-level-directory --exclude-tag --tag --settings",
    );
    let mut run = Run::new(Runner::Unittest, &context.directory);
    let mut places: Vec<_> = options
        .operands
        .iter()
        .map(String::as_str)
        .filter(|word| *word != "discover")
        .collect();
    places.extend(options.values("-s --start-directory"));
    let mut patterns = Vec::new();
    for place in places {
        // `tests.test_a.Case.test_b` names a module, and tests in it.
        let parts: Vec<_> = place.trim_end_matches(".py").split(['.', '/']).collect();
        let module = parts
            .iter()
            .take_while(|part| !part.starts_with(char::is_uppercase))
            .count();
        let path = parts[..module].join("/");
        patterns.extend([
            Pattern::under(&context.directory, &path),
            Pattern::under(&context.directory, &format!("{path}.py")),
        ]);
        run.filters
            .extend((module < parts.len()).then(|| Filter::Only(vec![place.to_owned()])));
    }
    if patterns.is_empty() {
        patterns.push(Pattern::under(&context.directory, ""));
    }
    run.require(patterns);
    run.require([Pattern::ending(
        options.last("-p --pattern").unwrap_or("*test*.py"),
    )]);
    options.values("-k --tag").for_each(|name| run.only(name));
    options
        .values("--exclude-tag")
        .for_each(|name| run.without(name));
    options.restrict(&mut run, [""; 3]);
    run
}
