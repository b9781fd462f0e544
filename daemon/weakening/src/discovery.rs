//! Whether a runner finds a file by its path.

use crate::{
    role::{Language, Role, directories, directory, file_name, is_named_as_test, role},
    world::{Side, World, ancestors, join},
};

const PYTEST_SETTINGS: &[&str] = &["pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"];
/// Most of pytest's default `norecursedirs`, which the JavaScript runners leave out too.
const NOT_SEARCHED: &[&str] = &["build", "dist", "venv", "node_modules"];

pub fn is_found(world: &World, side: Side, path: &str) -> bool {
    let name = file_name(path);
    let is_searched =
        !directories(path).any(|it| it.starts_with('.') || NOT_SEARCHED.contains(&it));
    match Language::of(path) {
        Some(Language::Python) if role(path) == Role::Source && runs_doctests(world, path) => {
            is_searched
        }
        Some(Language::Python) => is_searched && is_collected(world, side, path),
        Some(Language::Go) => {
            name.ends_with("_test.go") && !path.split('/').any(|part| part.starts_with(['_', '.']))
        }
        Some(Language::Rust) => is_compiled(world, side, path),
        Some(_) => is_searched && is_matched(world, side, path),
        None => false,
    }
}

/// The values of one of pytest's settings, in INI or TOML, with the directory of their file.
fn pytest_setting<'p>(
    world: &World,
    side: Side,
    path: &'p str,
    key: &str,
) -> Option<(&'p str, Vec<String>)> {
    let files = ancestors(path).flat_map(|base| {
        PYTEST_SETTINGS
            .iter()
            .map(move |name| (base, join(base, name)))
    });
    files.into_iter().find_map(|(base, file)| {
        let text = world.text(side, &file)?;
        let mut lines = text
            .lines()
            .skip_while(|line| line.split('=').next().map(str::trim) != Some(key));
        let first = lines.next()?.split_once('=')?.1;
        let value = [first]
            .into_iter()
            .chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
        let words =
            value.flat_map(|line| line.split([' ', '\t', ',', '"', '\'', '[', ']', '(', ')']));
        Some((
            base,
            words
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect(),
        ))
    })
}

fn is_collected(world: &World, side: Side, path: &str) -> bool {
    let name = file_name(path);
    let fits = |pattern: &String| match file_name(pattern).split_once('*') {
        Some((start, end)) => {
            name.starts_with(start) && name.ends_with(end.rsplit('*').next().unwrap_or(end))
        }
        None => name == pattern,
    };
    let is_named = match pytest_setting(world, side, path, "python_files") {
        Some((_, patterns)) => patterns.iter().any(fits),
        None => {
            name.starts_with("test_")
                || name.ends_with("_test.py")
                || matches!(name, "tests.py" | "test.py")
        }
    };
    let is_inside = pytest_setting(world, side, path, "testpaths").is_none_or(|(base, roots)| {
        let holds = |root: String| {
            root.is_empty()
                || root.contains('*')
                || root == path
                || path.starts_with(&format!("{root}/"))
        };
        roots.iter().any(|root| holds(join(base, root)))
    });
    is_named && is_inside
}

/// Whether pytest's default options leave out the tests that have this mark.
pub fn deselects(world: &World, side: Side, path: &str, mark: &str) -> bool {
    pytest_setting(world, side, path, "addopts").is_some_and(|(_, words)| {
        words
            .windows(2)
            .any(|pair| pair[0].ends_with("not") && pair[1] == mark)
    })
}

pub fn runs_doctests(world: &World, path: &str) -> bool {
    pytest_setting(world, Side::Before, path, "addopts")
        .is_some_and(|(_, words)| words.iter().any(|word| word == "--doctest-modules"))
}

/// Jest and vitest go by a file's name. Mocha, ava and node:test also take all that is in `test/`.
fn is_matched(world: &World, side: Side, path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    if stem.ends_with(".test")
        || stem.ends_with(".spec")
        || directories(path).any(|it| it == "__tests__")
    {
        return true;
    }
    let mut manifests =
        ancestors(path).filter_map(|base| world.text(side, &join(base, "package.json")));
    let takes_folder = manifests.any(|text| {
        ["mocha", "\"ava", "--test", "\"tap", "uvu"]
            .iter()
            .any(|runner| text.contains(runner))
    });
    takes_folder
        && !name.starts_with('_')
        && (is_named_as_test(name) || directories(path).any(|it| it == "test"))
}

/// Whether a Rust file is the root of a target, or is named by a file that could be its parent module.
fn is_compiled(world: &World, side: Side, path: &str) -> bool {
    let (name, mut home) = (file_name(path), directory(path));
    let is_target = matches!(file_name(home), "tests" | "bin" | "examples" | "benches")
        && file_name(directory(home)) != "src";
    if is_target || matches!(name, "lib.rs" | "main.rs" | "build.rs") || home.ends_with("src/bin") {
        return true;
    }
    let mut module = name.trim_end_matches(".rs");
    if module == "mod" {
        (module, home) = (file_name(home), directory(home));
    }
    let (declared, named) = (format!("mod {module};"), format!("{name}\""));
    let likely = ["mod.rs", "lib.rs", "main.rs"]
        .map(|parent| join(home, parent))
        .into_iter()
        .chain([format!("{home}.rs")]);
    let others = [home, directory(home)]
        .into_iter()
        .flat_map(|base| world.files_in(side, base));
    let mut parents =
        likely.chain(others.filter(|it| it.ends_with(".rs") || it.ends_with("Cargo.toml")));
    let names_it = |line: &str| {
        !line.trim_start().starts_with("//")
            && (line.contains(&declared) || line.contains(&named) || line.contains("automod"))
    };
    parents.any(|parent| {
        world
            .text(side, &parent)
            .is_some_and(|text| text.lines().any(names_it))
    })
}
