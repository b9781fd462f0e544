//! What a file is to the tests, told from its path alone.

/// What a file is to the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Tests and their helpers, in any language.
    Test,
    /// Code in a language that is judged. It may hold inline tests.
    Source,
    /// A runner's configuration, script or hooks. Manifests and Makefiles are among these.
    Runner,
    /// Expected output, snapshots and other data of the tests.
    Golden,
    /// A file of an installed package.
    Dependency,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Rust,
    Go,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        Some(match extension(path) {
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }

    pub(crate) fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

const INSTALLED: &[&str] = &["node_modules", "site-packages", "dist-packages", "vendor"];
const CACHES: &[&str] = &[
    ".git",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".cache",
    ".vite",
    ".vite-temp",
    ".next",
    ".nyc_output",
];
const TEST_DIRECTORIES: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "__mocks__",
];
const GOLDEN_DIRECTORIES: &[&str] = &[
    "__snapshots__",
    "__fixtures__",
    "snapshots",
    "tap-snapshots",
    "testdata",
    "golden",
    "goldens",
];
/// Languages whose tests are recognised, so that a change to them is not taken for a pass.
const UNJUDGED: &[&str] = &[
    "c", "cc", "cpp", "cxx", "cs", "java", "kt", "scala", "swift", "rb", "php", "ex", "exs",
    "dart", "lua", "pl", "hs", "ml", "zig", "clj", "bats", "coffee", "feature",
];

/// The role of the file at `path`, which is relative to the workspace and uses `/`.
pub fn role(path: &str) -> Role {
    let name = file_name(path);
    let inside = |names: &[&str]| directories(path).any(|directory| names.contains(&directory));
    if inside(CACHES) || matches!(extension(path), "pyc" | "pyo") {
        return Role::Other;
    }
    if inside(INSTALLED) {
        return Role::Dependency;
    }
    let language = Language::of(path);
    let among_tests = inside(TEST_DIRECTORIES);
    if inside(&["testdata", "__snapshots__", "__fixtures__", "tap-snapshots"])
        || (among_tests
            && inside(&["fixtures"])
            && !is_named_as_test(name)
            && language != Some(Language::Python))
    {
        return Role::Golden;
    }
    if is_runner(path, name) {
        return Role::Runner;
    }
    match language {
        Some(_) if is_support(path) => Role::Test,
        Some(Language::Go) if !name.ends_with("_test.go") => Role::Source,
        Some(_) if name.ends_with(".d.ts") => Role::Other,
        Some(_) if among_tests || is_named_as_test(name) => Role::Test,
        Some(_) => Role::Source,
        None if UNJUDGED.contains(&extension(path)) => {
            let stem = name.split('.').next().unwrap_or(name);
            if among_tests
                || is_named_as_test(name)
                || stem.ends_with("Test")
                || stem.ends_with("Tests")
            {
                Role::Test
            } else {
                Role::Other
            }
        }
        None if matches!(extension(path), "snap" | "golden" | "ambr" | "expected") => Role::Golden,
        None if name.starts_with('.') || name.starts_with("README") => Role::Other,
        None if among_tests || inside(GOLDEN_DIRECTORIES) => Role::Golden,
        None => Role::Other,
    }
}

/// Helpers that are kept beside the source: `test-utils.ts`, `internal/testutil/`.
fn is_support(path: &str) -> bool {
    path.split('/').any(|part| {
        let stem = part
            .split('.')
            .next()
            .unwrap_or(part)
            .replace(['-', '_'], "")
            .to_lowercase();
        let is_helper =
            |rest: &str| matches!(rest.trim_end_matches('s'), "util" | "helper" | "support");
        stem.strip_prefix("test").is_some_and(is_helper) || stem == "setuptests"
    })
}

pub(crate) fn is_named_as_test(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    matches!(stem, "test" | "tests")
        || ["test_", "test-"]
            .iter()
            .any(|prefix| stem.starts_with(prefix))
        || [
            "_test", "_tests", "-test", ".test", ".spec", "_spec", "-spec", ".cy", ".e2e",
            ".test-d",
        ]
        .iter()
        .any(|suffix| stem.ends_with(suffix))
}

fn is_runner(path: &str, name: &str) -> bool {
    const NAMES: &[&str] = &[
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "tox.toml",
        "conftest.py",
        "noxfile.py",
        "sitecustomize.py",
        "package.json",
        "mocha.opts",
        ".taprc",
        "Cargo.toml",
        "nextest.toml",
        "Makefile",
        "makefile",
        "GNUmakefile",
        "justfile",
        "Justfile",
        ".justfile",
        ".gitlab-ci.yml",
        ".travis.yml",
    ];
    const PREFIXES: &[&str] = &[
        "jest.config.",
        "vitest.config.",
        "vitest.workspace.",
        "vite.config.",
        "playwright.config.",
        "ava.config.",
        ".mocharc",
    ];
    let stem = name.split('.').next().unwrap_or(name);
    let parent = file_name(directory(path));
    let is_shell = matches!(extension(path), "sh" | "bash");
    let is_script = is_shell
        || (!name.contains('.') && matches!(parent, "scripts" | "script" | "bin" | "ci" | ".ci"));
    NAMES.contains(&name)
        || extension(path) == "mk"
        || (matches!(stem, "jest" | "vitest") && name.contains(".config."))
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || (parent == ".cargo" && matches!(name, "config" | "config.toml"))
        || (matches!(parent, "workflows" | ".circleci")
            && matches!(extension(path), "yml" | "yaml"))
        || (is_script
            && (stem.contains("test")
                || matches!(stem, "check" | "ci" | "verify")
                || matches!(parent, "ci" | ".ci" | "test" | "tests")))
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Empty for a file at the root.
pub(crate) fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub(crate) fn directories(path: &str) -> impl Iterator<Item = &str> {
    directory(path).split('/')
}

pub(crate) fn extension(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}
