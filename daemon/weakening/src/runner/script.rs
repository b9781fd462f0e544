//! What Jest, Vitest, Mocha and the other runners of JavaScript run.

use serde_json::Value;

use super::{
    data::{entries, is_true, items, strings},
    options::Options,
    pattern::Pattern,
    reader::{Context, Reader},
    run::{Run, Runner, UNKNOWN},
    words::split,
};
use crate::{role::directory, world::join};

const EXTENSIONS: &[&str] = &[
    "js", "ts", "mjs", "cjs", "mts", "cts", "json", "jsonc", "yml", "yaml",
];
const VALUED: &str = "-c -t -g -f -r -R -w -m --config --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns \
    --testMatch --testRegex --rootDir --roots --root --dir --exclude --ignore --grep --fgrep --grep-invert --require --reporter --file \
    --spec --project --selectProjects --ignoreProjects --import --loader --test-reporter --test-reporter-destination --outputFile \
    --test-name-pattern --test-skip-pattern --setupFiles --setupFilesAfterEnv --coverageDirectory --match --opts --filter";

/// The values of the command line's option `--key`, or else of the configuration's `key`.
fn setting(options: &Options, settings: &Value, key: &str) -> Vec<String> {
    let given: Vec<_> = options
        .values(&format!("--{key}"))
        .map(str::to_owned)
        .collect();
    if given.is_empty() {
        strings(&settings[key])
    } else {
        given
    }
}

/// Globs, of which those that start with `!` exclude.
fn globs(run: &mut Run, root: &str, list: &[String]) {
    let (negated, plain): (Vec<_>, Vec<_>) = list.iter().partition(|glob| glob.starts_with('!'));
    run.require(plain.iter().map(|glob| Pattern::under(root, glob)));
    run.excluded
        .extend(negated.iter().map(|glob| Pattern::under(root, &glob[1..])));
}

impl Reader<'_> {
    /// The configuration that `--config` names, or else the first with one of these stems, and its directory.
    fn configuration(
        &mut self,
        options: &Options,
        here: &str,
        stems: &[&str],
    ) -> Option<(String, Value)> {
        let paths: Vec<_> = match options
            .last("--config -c")
            .filter(|path| path.contains('.'))
        {
            Some(path) => vec![join(here, path)],
            None => stems
                .iter()
                .flat_map(|stem| {
                    EXTENSIONS
                        .iter()
                        .map(move |end| join(here, &format!("{stem}.{end}")))
                })
                .collect(),
        };
        paths.iter().find_map(|path| {
            Some((
                directory(path).to_owned(),
                Value::clone(&*self.value(path)?),
            ))
        })
    }

    fn in_manifest(&mut self, here: &str, key: &str) -> (String, Value) {
        (
            here.to_owned(),
            self.value(&join(here, "package.json"))
                .map(|manifest| manifest[key].clone())
                .unwrap_or_default(),
        )
    }

    pub fn jest(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let (options, here) = (Options::new(words, VALUED), &context.directory);
        let (root, settings) = self
            .configuration(&options, here, &["jest.config"])
            .unwrap_or_else(|| self.in_manifest(here, "jest"));
        let project = |settings: &Value| {
            let given = |key| setting(&options, settings, key);
            let root = join(
                &root,
                given("rootDir")
                    .concat()
                    .trim_start_matches("<rootDir>")
                    .split(UNKNOWN)
                    .next()
                    .unwrap_or_default(),
            );
            let mut run = Run::new(Runner::Jest, &root);
            let roots = if settings.is_string() {
                strings(settings)
            } else {
                given("roots")
            };
            let place = |path: &String| {
                Pattern::under(&root, path.split("jest.config").next().unwrap_or(path))
            };
            run.require(if roots.is_empty() {
                vec![Pattern::under(&root, "")]
            } else {
                roots.iter().map(place).collect()
            });
            match (given("testMatch"), given("testRegex")) {
                (list, _) if !list.is_empty() => globs(&mut run, &root, &list),
                (_, list) if !list.is_empty() => run.require(
                    list.iter()
                        .map(|expression| Pattern::regex(&root, expression)),
                ),
                _ => globs(
                    &mut run,
                    &root,
                    &split("**/__tests__/** **/?(*.)+(spec|test).?([mc])[jt]s?(x)"),
                ),
            }
            let ignored = [
                given("testPathIgnorePatterns"),
                given("modulePathIgnorePatterns"),
            ]
            .concat();
            run.excluded.extend(
                ignored
                    .iter()
                    .map(|expression| Pattern::regex(&root, expression)),
            );
            let paths = options
                .operands
                .iter()
                .map(String::as_str)
                .chain(options.values("--testPathPattern --testPathPatterns"));
            run.require(paths.map(|path| {
                if path.contains("**") {
                    Pattern::under(here, path)
                } else {
                    Pattern::regex(&root, path)
                }
            }));
            given("testNamePattern")
                .iter()
                .map(String::as_str)
                .chain(options.values("-t"))
                .for_each(|name| run.only(name));
            let partial = "-o --onlyChanged --onlyFailures --changedSince --lastCommit --findRelatedTests --shard";
            options.restrict(
                &mut run,
                [
                    "--listTests --showConfig --clearCache",
                    "-u --updateSnapshot",
                    partial,
                ],
            );
            if given("testFailureExitCode") == ["0"] {
                run.mute("`testFailureExitCode` is 0");
            }
            run
        };
        let is_chosen = |project: &&Value| {
            let is_named = |name: &str| {
                project["displayName"] == name || project["displayName"]["name"] == name
            };
            let is_selected = !options.has("--selectProjects")
                || options.values("--selectProjects").any(is_named);
            !project.is_object()
                || (is_selected && !options.values("--ignoreProjects").any(is_named))
        };
        match items(&settings["projects"]) {
            [] => vec![project(&settings)],
            projects => projects.iter().filter(is_chosen).map(project).collect(),
        }
    }

    pub fn vitest(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let mut options = Options::new(words, VALUED);
        let verb = options
            .operands
            .first()
            .filter(|verb| {
                matches!(
                    verb.as_str(),
                    "run" | "watch" | "dev" | "list" | "bench" | "related"
                )
            })
            .cloned();
        options.operands.drain(..usize::from(verb.is_some()));
        let here = &join(
            &context.directory,
            options.last("--root -r").unwrap_or_default(),
        );
        let (_, file) = self
            .configuration(&options, here, &["vitest.config", "vite.config"])
            .unwrap_or_default();
        let workspace = self
            .configuration(&Options::default(), here, &["vitest.workspace"])
            .unwrap_or_default()
            .1;
        let project = |file: &Value| {
            let settings = &file["test"];
            let given = |key| setting(&options, settings, key);
            let below = [
                strings(&file["root"]),
                strings(&settings["root"]),
                given("dir"),
                strings(file),
            ]
            .concat()
            .join("/");
            let root = join(
                here,
                below
                    .split(UNKNOWN)
                    .next()
                    .and_then(|path| path.split("vite").next())
                    .unwrap_or_default(),
            );
            let mut run = Run::new(Runner::Vitest, &root);
            let included = given("include");
            globs(
                &mut run,
                &root,
                &if included.is_empty() {
                    split("**/*.{test,spec}.?(c|m)[jt]s?(x)")
                } else {
                    included
                },
            );
            let excluded = strings(&settings["exclude"]);
            run.excluded.extend(
                excluded
                    .iter()
                    .map(String::as_str)
                    .chain(options.values("--exclude"))
                    .map(|glob| Pattern::under(&root, glob)),
            );
            run.require(options.operands.iter().map(|text| {
                if text.contains('*') {
                    Pattern::under(here, text)
                } else {
                    Pattern::containing(text)
                }
            }));
            given("testNamePattern")
                .iter()
                .map(String::as_str)
                .chain(options.values("-t"))
                .for_each(|name| run.only(name));
            options.restrict(
                &mut run,
                [
                    "",
                    "-u --update --dangerouslyIgnoreUnhandledErrors",
                    "--changed --shard",
                ],
            );
            if let Some(key) = ["update", "dangerouslyIgnoreUnhandledErrors"]
                .iter()
                .find(|key| is_true(&settings[key]))
            {
                run.mute(&format!("`{key}` lets a failure pass"));
            }
            if let Some(verb @ ("list" | "bench" | "related")) = verb.as_deref() {
                run.mute(&format!("`vitest {verb}` does not run the suite"));
            }
            run
        };
        let is_chosen = |project: &&Value| {
            let name = project["test"]["name"].as_str();
            !options.has("--project")
                || name.is_none_or(|name| options.values("--project").any(|chosen| chosen == name))
        };
        match [
            &file["test"]["projects"],
            &file["test"]["workspace"],
            &workspace,
        ]
        .map(items)
        .concat()
        {
            projects if projects.is_empty() => vec![project(&if file.is_object() {
                file.clone()
            } else {
                Value::Null
            })],
            projects => projects.iter().filter(is_chosen).map(project).collect(),
        }
    }

    pub fn mocha(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let here = &context.directory;
        let legacy = self
            .text(&join(here, "test/mocha.opts"))
            .map(|text| split(&text))
            .unwrap_or_default();
        let mut options = Options::new(&[&legacy, words].concat(), VALUED);
        let (_, settings) = self
            .configuration(&options, here, &[".mocharc"])
            .unwrap_or_else(|| self.in_manifest(here, "mocha"));
        for (key, value) in entries(&settings) {
            let values = if value.is_boolean() {
                vec![value.to_string()]
            } else {
                strings(value)
            };
            options
                .named
                .extend(values.into_iter().map(|value| (format!("--{key}"), value)));
        }
        let mut run = Run::new(Runner::Mocha, here);
        let mut places: Vec<_> = options
            .operands
            .iter()
            .map(String::as_str)
            .chain(options.values("--spec"))
            .collect();
        if places.is_empty() {
            places.push("test");
        }
        let place = if options.has("--recursive") {
            Pattern::under
        } else {
            Pattern::directly_in
        };
        run.require(places.iter().map(|path| place(here, path)));
        run.excluded.extend(
            options
                .values("--ignore --exclude")
                .map(|glob| Pattern::under(here, glob)),
        );
        for name in options.values("--grep -g --fgrep -f") {
            if options.has("--invert -i") {
                run.without(name)
            } else {
                run.only(name)
            }
        }
        options.restrict(
            &mut run,
            [
                "--dry-run --dryRun",
                "--pass-on-failing-test-suite --passOnFailingTestSuite",
                "",
            ],
        );
        vec![run]
    }

    /// A runner that is known by its configuration alone: AVA's `files`, or Playwright's `testIgnore`.
    pub fn configured(&mut self, path: &str) -> Vec<Run> {
        let here = directory(path);
        let Some(file) = self.value(path) else {
            return vec![Run::new(Runner::Script, here)];
        };
        let settings = file.get("ava").unwrap_or(&file);
        let mut run = Run::new(Runner::Script, here);
        globs(
            &mut run,
            here,
            &[strings(&settings["files"]), strings(&settings["testDir"])].concat(),
        );
        let anywhere = |text: &String| {
            if text.contains(['\\', '$']) || text.contains(".*") {
                Pattern::regex(here, text)
            } else {
                Pattern::ending(text)
            }
        };
        run.require(strings(&settings["testMatch"]).iter().map(anywhere));
        run.excluded
            .extend(strings(&settings["testIgnore"]).iter().map(anywhere));
        [strings(&settings["grep"]), strings(&settings["match"])]
            .concat()
            .iter()
            .for_each(|name| run.only(name));
        strings(&settings["grepInvert"])
            .iter()
            .for_each(|name| run.without(name));
        vec![run]
    }
}

pub fn other(words: &[String], context: &Context) -> Run {
    let options = Options::new(words, VALUED);
    let mut run = Run::new(Runner::Script, &context.directory);
    globs(&mut run, &context.directory, &options.operands);
    run.excluded.extend(
        options
            .values("--ignore --exclude")
            .map(|glob| Pattern::under(&context.directory, glob)),
    );
    for name in options.values("--test-name-pattern --grep -g --match -m --filter") {
        match name.strip_prefix('!') {
            Some(name) => run.without(name),
            None if options.has("--invert") => run.without(name),
            None => run.only(name),
        }
    }
    options
        .values("--test-skip-pattern --grep-invert")
        .for_each(|name| run.without(name));
    options.restrict(
        &mut run,
        [
            "--list",
            "-u --update-snapshots --test-update-snapshots",
            "--test-only --only --shard --test-shard --last-failed",
        ],
    );
    run
}
