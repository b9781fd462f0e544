//! What `cargo test` and nextest run.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    data::{self, entries, items, strings},
    files::Files,
    go::is_no_op,
    options::Options,
    pattern::fits,
    reader::{Context, Reader},
    run::{Run, Runner, UNKNOWN},
    words::split,
};
use crate::{
    role::{directory, file_name},
    world::{Side, World, ancestors, join},
};

const VALUED: &str = "-p -F -j -E -P -Z --package --exclude --features --test --bin --example --bench --target --manifest-path --profile \
    --skip --test-threads --filterset --filter-expr --target-dir --output-path --config --partition";
const CHOICES: &str = "-p --package --exclude --workspace --all --lib --bins --bin --tests --test --doc --all-targets --examples --example \
    --benches --bench --features -F --all-features --no-default-features --each-feature --feature-powerset";
/// What follows a path to stand for the examples in its documentation, or for a manifest's feature.
pub const DOCTESTS: &str = " (doctests)";
pub const FEATURE: &str = " (feature ";

impl Reader<'_> {
    pub fn cargo(&mut self, words: &[String], context: &Context) -> Vec<Run> {
        let is_verb = |word: &String| {
            !word.starts_with(['+', '-', UNKNOWN])
                && !matches!(word.as_str(), "hack" | "miri" | "insta" | "careful")
        };
        let Some(at) = words.iter().position(is_verb) else {
            return Vec::new();
        };
        let here = &context.directory;
        let settings = self
            .value(&join(here, ".cargo/config.toml"))
            .or_else(|| self.value(&join(here, ".cargo/config")))
            .unwrap_or_default();
        let second = words.get(at + 1).map_or("", String::as_str);
        let (runner, skipped) = match (words[at].as_str(), second) {
            ("nextest", "run" | "r") | ("llvm-cov", "nextest") => (Runner::Nextest, 2),
            ("llvm-cov", "report" | "clean" | "show-env") => return Vec::new(),
            ("llvm-cov", "test") => (Runner::Cargo, 2),
            ("test" | "t" | "llvm-cov" | "tarpaulin", _) => (Runner::Cargo, 1),
            ("xtask" | "make" | "run", _) => return self.not_understood(words),
            (alias, _) => {
                let meaning = strings(&settings["alias"][alias])
                    .iter()
                    .flat_map(|line| split(line))
                    .collect::<Vec<_>>();
                let whole = [&meaning, &words[at + 1..]].concat();
                return if meaning.is_empty() {
                    Vec::new()
                } else {
                    self.nested(|reader| reader.cargo(&whole, context))
                };
            }
        };
        let options = Options::new(&[&words[..at], &words[at + skipped..]].concat(), VALUED);
        let manifest = options.last("--manifest-path").map(|path| join(here, path));
        let mut run = Run::new(
            runner,
            manifest.as_deref().map_or(here, |path| directory(path)),
        );
        run.choices = options
            .named
            .iter()
            .filter(|(name, _)| super::commands::is_among(CHOICES, name))
            .cloned()
            .collect();
        if words.contains(&UNKNOWN.to_string()) {
            run.choices
                .push(("--features".to_owned(), UNKNOWN.to_string()));
        }
        let names: Vec<_> = options
            .operands
            .iter()
            .filter(|word| is_verb(word))
            .map(String::as_str)
            .collect();
        run.only(&names.join("|"));
        options.values("--skip").for_each(|name| run.without(name));
        options
            .values("-E --filterset --filter-expr")
            .for_each(|expression| run.satisfying(expression, ""));
        options.restrict(
            &mut run,
            ["--no-run --list", "--accept", "--ignored --partition"],
        );
        if runner == Runner::Nextest {
            let file = self
                .value(&join(here, ".config/nextest.toml"))
                .unwrap_or_default();
            let profiles = [options.last("-P --profile").unwrap_or("default"), "default"];
            let filter = profiles
                .iter()
                .find_map(|name| file["profile"][name]["default-filter"].as_str());
            filter
                .into_iter()
                .for_each(|expression| run.satisfying(expression, ""));
        }
        if entries(&settings["target"])
            .any(|(_, target)| is_no_op(&strings(&target["runner"]).join(" ")))
        {
            run.mute("the target's `runner` does not report the test binary's status");
        }
        let update = [
            context.variable("INSTA_UPDATE"),
            settings["env"]["INSTA_UPDATE"].as_str().unwrap_or_default(),
        ];
        if update.contains(&"always") || context.variable("INSTA_FORCE_PASS") == "1" {
            run.mute("insta accepts every snapshot");
        }
        let manifest = self
            .value(&join(&run.directory, "Cargo.toml"))
            .unwrap_or_default();
        for check in ["debug-assertions", "overflow-checks"] {
            let is_off = |file: &Value| {
                ["test", "dev"]
                    .iter()
                    .find_map(|name| file["profile"][name][check].as_bool())
                    == Some(false)
            };
            run.demand(check, !is_off(&manifest) && !is_off(&settings));
        }
        vec![run]
    }
}

/// Whether a manifest changed in what decides which tests are built.
pub fn targets_changed(world: &World) -> bool {
    let keys = "/lib /bin /test /features /package/autotests /workspace/members /workspace/default-members /workspace/exclude";
    world
        .changes
        .iter()
        .filter(|change| file_name(change.path) == "Cargo.toml")
        .any(|change| {
            let [before, after] = [Side::Before, Side::After]
                .map(|side| data::read(world, side, change.path).unwrap_or_default());
            keys.split(' ')
                .any(|key| before.pointer(key) != after.pointer(key))
        })
}

/// The files whose tests a run builds, with their doctests and the features that are on.
pub fn selected(files: &Files, run: &Run, side: Side) -> BTreeSet<String> {
    let read = |place: &str| data::read(files.world, side, &join(place, "Cargo.toml"));
    let has = |options: &str| {
        options
            .split(' ')
            .any(|option| run.chosen(option).next().is_some())
    };
    let start = join(&run.directory, "_");
    let Some((own, manifest)) = ancestors(&start).find_map(|place| Some((place, read(place)?)))
    else {
        return BTreeSet::new();
    };
    let workspace =
        ancestors(&start).find_map(|place| Some((place, read(place)?.get("workspace")?.clone())));
    let (root, workspace) = workspace.unwrap_or((own, Value::Null));
    let is_listed = |key: &str, place: &str| {
        strings(&workspace[key])
            .iter()
            .any(|glob| fits(&join(root, glob), place))
    };
    let mut units = BTreeSet::new();
    for place in files
        .all(side)
        .filter(|path| file_name(path) == "Cargo.toml")
        .map(directory)
    {
        let is_member =
            place == root || (is_listed("members", place) && !is_listed("exclude", place));
        let Some(package) = (is_member || place == own)
            .then(|| read(place))
            .flatten()
            .filter(|it| it.get("package").is_some())
        else {
            continue;
        };
        let is_named = |name: &str| {
            name.contains(UNKNOWN)
                || fits(
                    name,
                    package["package"]["name"].as_str().unwrap_or_default(),
                )
        };
        let is_chosen = match () {
            _ if has("-p --package") => run
                .chosen("-p")
                .chain(run.chosen("--package"))
                .any(is_named),
            _ if has("--workspace --all") => !run
                .chosen("--exclude")
                .any(|name| !name.contains(UNKNOWN) && is_named(name)),
            _ if own == root && workspace.get("default-members").is_some() => {
                is_listed("default-members", place)
            }
            _ => place == own || manifest.get("package").is_none(),
        };
        if is_chosen {
            units.extend(
                Package {
                    files,
                    run,
                    side,
                    place,
                    manifest: &package,
                }
                .units(),
            );
        }
    }
    units
}

struct Package<'a> {
    files: &'a Files<'a>,
    run: &'a Run,
    side: Side,
    place: &'a str,
    manifest: &'a Value,
}

impl Package<'_> {
    fn has(&self, options: &str) -> bool {
        options
            .split(' ')
            .any(|option| self.run.chosen(option).next().is_some())
    }

    fn features(&self) -> BTreeSet<String> {
        let declared = &self.manifest["features"];
        let given = self
            .run
            .chosen("--features")
            .chain(self.run.chosen("-F"))
            .flat_map(|list| list.split([',', ' ']));
        let mut wanted: Vec<_> = given.map(|name| file_name(name).to_owned()).collect();
        // Features that are not known are never grounds for a loss.
        let is_unknown =
            self.side == Side::After && wanted.iter().any(|name| name.contains(UNKNOWN));
        if self.has("--all-features --each-feature --feature-powerset") || is_unknown {
            wanted.extend(entries(declared).map(|(name, _)| name.clone()));
        }
        wanted.extend((!self.has("--no-default-features")).then(|| "default".to_owned()));
        let mut enabled = BTreeSet::new();
        while let Some(name) = wanted.pop() {
            if enabled.insert(name.clone()) {
                wanted.extend(strings(&declared[&name]));
            }
        }
        enabled
    }

    fn units(&self) -> Vec<String> {
        let features = self.features();
        let is_plain = !self.has("--lib --bins --bin --tests --test --doc --all-targets --examples --example --benches --bench");
        let wants =
            |options: &str| is_plain || self.has("--tests --all-targets") || self.has(options);
        let is_on = |target: &Value| {
            target["test"] != false
                && target["harness"] != false
                && strings(&target["required-features"])
                    .iter()
                    .all(|name| features.contains(name))
        };
        let library = &self.manifest["lib"];
        let has_library = library.is_object()
            || self
                .files
                .world
                .text(self.side, &join(self.place, "src/lib.rs"))
                .is_some();
        let runs_binaries = wants("--bins --bin")
            && (items(&self.manifest["bin"]).is_empty()
                || items(&self.manifest["bin"]).iter().any(is_on));
        let runs_examples = self.run.runner == Runner::Cargo
            && (is_plain || self.has("--doc"))
            && library["doctest"] != false;
        let manifest = join(self.place, "Cargo.toml");
        let mut units: Vec<_> = features
            .iter()
            .map(|name| format!("{manifest}{FEATURE}{name})"))
            .collect();
        let prefix = if self.place.is_empty() {
            String::new()
        } else {
            format!("{}/", self.place)
        };
        for path in self
            .files
            .all(self.side)
            .filter(|path| path.ends_with(".rs"))
        {
            let Some(inside) = path.strip_prefix(&prefix) else {
                continue;
            };
            let is_binary =
                !has_library || inside == "src/main.rs" || inside.starts_with("src/bin/");
            let is_built = match inside.split('/').next() {
                Some("src") if is_binary => runs_binaries,
                Some("src") => {
                    units.extend(runs_examples.then(|| format!("{path}{DOCTESTS}")));
                    wants("--lib") && is_on(library)
                }
                Some("tests") => self.target_of(inside).is_some_and(|(name, target)| {
                    is_on(target)
                        && (wants("")
                            || self
                                .run
                                .chosen("--test")
                                .any(|glob| glob.contains(UNKNOWN) || fits(glob, name)))
                }),
                _ => false,
            };
            units.extend(is_built.then(|| path.to_owned()));
        }
        units
    }

    /// The name and the table of the integration test that a file under `tests/` belongs to.
    fn target_of<'a>(&'a self, path: &'a str) -> Option<(&'a str, &'a Value)> {
        let stem = path.split('/').nth(1)?.trim_end_matches(".rs");
        let declared = items(&self.manifest["test"]);
        let is_own = |target: &&Value| match target["path"].as_str() {
            Some(root) => {
                join("", root) == path
                    || (directory(root) != "tests" && path.starts_with(directory(root)))
            }
            None => target["name"] == stem,
        };
        let is_module = |target: &&Value| {
            let root = target["path"].as_str().map_or_else(
                || format!("tests/{}.rs", strings(&target["name"]).concat()),
                str::to_owned,
            );
            let text = self
                .files
                .world
                .text(self.side, &join(self.place, &root))
                .unwrap_or_default();
            text.contains(&format!("mod {stem};")) || text.contains("automod::")
        };
        match declared
            .iter()
            .find(is_own)
            .or_else(|| declared.iter().find(is_module))
        {
            Some(target) => Some((target["name"].as_str()?, target)),
            None => {
                (self.manifest["package"]["autotests"] != false).then_some((stem, &Value::Null))
            }
        }
    }
}

/// Whether a unit that is not a plain file has tests now. `None` for a plain file.
pub fn holds_tests(files: &Files, unit: &str) -> Option<bool> {
    let text = |path: &str| files.world.text(Side::After, path).unwrap_or_default();
    if let Some(path) = unit.strip_suffix(DOCTESTS) {
        let text = text(path);
        let fences = text
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("///") || line.starts_with("//!"));
        let mut fences = fences
            .filter_map(|line| line[3..].trim().strip_prefix("```"))
            .step_by(2);
        return Some(fences.any(|language| matches!(language, "" | "rust")));
    }
    let (manifest, feature) = unit.split_once(FEATURE)?;
    let gate = format!("feature = \"{}\"", feature.trim_end_matches(')'));
    let gates_tests = |path: &str| {
        let text = text(path);
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        lines
            .iter()
            .enumerate()
            .filter(|(_, line)| {
                line.contains(&gate) && !line.contains("not(") && !line.contains("any(")
            })
            .any(|(at, line)| {
                let around = &lines[at.saturating_sub(1)..lines.len().min(at + 2)];
                (line.starts_with("#![cfg(") && files.holds_tests(path))
                    || around
                        .iter()
                        .any(|near| near.starts_with("#[") && near.contains("test"))
            })
    };
    Some(
        files
            .all(Side::After)
            .filter(|path| path.starts_with(directory(manifest)) && path.ends_with(".rs"))
            .any(gates_tests),
    )
}
