//! The files that a run could select, and where the change has moved them.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    rc::Rc,
    sync::LazyLock,
};

use regex::bytes::Regex;

use super::{
    pattern::Pattern,
    run::{MARK, Run, Runner},
};
use crate::{
    Role, Tree,
    role::{Language, file_name, is_named_as_test, role},
    world::{Side, World, ancestors, join},
};

const MAX_DIRECTORIES: usize = 5000;

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let expression = r#"(?m-u)^\s*(async )?def test|^func (Test|Example|Fuzz)\w*\((\w+ \*testing\.[TF])?\)|^\s*#\[(\w+::)*(rs)?test\b|\b(it|test|describe)(\.\w+)*\(\s*['"`\[]"#;
    Regex::new(expression).expect("the expression is valid")
});

/// Which tests a word marks or names.
#[derive(PartialEq)]
pub enum Marked {
    Nothing,
    /// Only tests that the change added.
    New,
    Old,
}

pub struct Files<'a> {
    pub world: &'a World<'a>,
    pub tree: &'a dyn Tree,
    /// From a test file's old path to its new one.
    pub moved: BTreeMap<&'a str, &'a str>,
    present: OnceCell<BTreeSet<String>>,
}

impl<'a> Files<'a> {
    pub fn new(world: &'a World<'a>, tree: &'a dyn Tree) -> Self {
        let created = || {
            world
                .with_role(Role::Test)
                .filter(|change| change.before.is_none())
        };
        let by_content: HashMap<_, _> = created()
            .map(|change| ((change.after, file_name(change.path)), change.path))
            .collect();
        let by_either: HashMap<_, _> = created()
            .flat_map(|change| {
                [change.after, Some(file_name(change.path).as_bytes())]
                    .map(|key| (key, change.path))
            })
            .collect();
        let removed = world
            .with_role(Role::Test)
            .filter(|change| change.after.is_none());
        let moved = removed.filter_map(|change| {
            let name = file_name(change.path);
            let same = by_content
                .get(&(change.before, name))
                .or(by_either.get(&change.before));
            Some((
                change.path,
                *same.or(by_either.get(&Some(name.as_bytes())))?,
            ))
        });
        Self {
            world,
            tree,
            moved: moved.collect(),
            present: OnceCell::new(),
        }
    }

    /// The code and the Cargo manifests of the project's own.
    pub fn all(&self, side: Side) -> impl Iterator<Item = &str> {
        let unchanged = self
            .present
            .get_or_init(|| self.walk())
            .iter()
            .filter(|path| self.world.change(path).is_none());
        let changed = self.world.changes.iter().filter(move |change| {
            is_wanted(change.path)
                && if side == Side::Before {
                    change.before
                } else {
                    change.after
                }
                .is_some()
        });
        unchanged
            .map(String::as_str)
            .chain(changed.map(|change| change.path))
    }

    fn walk(&self) -> BTreeSet<String> {
        let (mut files, mut queue) = (BTreeSet::new(), VecDeque::from([String::new()]));
        for _ in 0..MAX_DIRECTORIES {
            let Some(directory) = queue.pop_front() else {
                break;
            };
            for name in self
                .tree
                .list(&directory)
                .iter()
                .filter(|name| !name.starts_with('.'))
            {
                let path = join(&directory, name);
                if !name.ends_with('/') {
                    files.extend(is_wanted(&path).then_some(path));
                } else if !matches!(&**name, "target/" | "dist/" | "build/" | "venv/")
                    && is_wanted(&format!("{path}/a_test.py"))
                {
                    queue.push_back(path);
                }
            }
        }
        files
    }

    /// The files that a run of any runner but Cargo loads.
    pub fn selected(&self, run: &Run, side: Side) -> BTreeSet<String> {
        let within = [vec![Pattern::under(&run.directory, "")]];
        let lists = run
            .required
            .iter()
            .chain(within.iter().filter(|_| run.required.is_empty()));
        // A pattern that cannot be told is taken to leave nothing out.
        let required: Vec<Vec<_>> = lists
            .filter_map(|list| list.iter().map(Pattern::compile).collect())
            .collect();
        let excluded: Vec<_> = run.excluded.iter().filter_map(Pattern::compile).collect();
        let is_selected = |path: &&str| {
            let rooted = format!("/{path}");
            let matches = |regex: &Regex| regex.is_match(rooted.as_bytes());
            required.iter().all(|list| list.iter().any(matches)) && !excluded.iter().any(matches)
        };
        let tests = self
            .all(side)
            .filter(|path| run.runner.reads(path) && role(path) == Role::Test);
        let is_built = |path: &&str| run.runner != Runner::Go || self.has_tags(run, side, path);
        tests
            .filter(is_selected)
            .filter(is_built)
            .map(str::to_owned)
            .collect()
    }

    /// Whether a run passes the tag that a Go file asks for. A changed constraint is judged with the file's code.
    fn has_tags(&self, run: &Run, side: Side, path: &str) -> bool {
        let text = self
            .world
            .text(Side::Before, path)
            .or_else(|| self.world.text(side, path))
            .unwrap_or_default();
        let constraint = text
            .lines()
            .take(30)
            .find_map(|line| line.strip_prefix("//go:build "))
            .map(str::trim);
        match constraint.filter(|tag| !tag.contains([' ', '.'])) {
            Some(tag) => match tag.strip_prefix('!') {
                Some(tag) => run.chosen("tags").all(|given| given != tag),
                None => {
                    matches!(tag, "linux" | "unix" | "darwin" | "cgo")
                        || run.chosen("tags").any(|given| given == tag)
                }
            },
            None => true,
        }
    }

    /// Whether a file has tests now, and not just their helpers.
    pub fn holds_tests(&self, path: &str) -> bool {
        let Some(text) = self.world.text(Side::After, path) else {
            return false;
        };
        let is_plain_script = Language::of(path).is_some_and(Language::is_script)
            && is_named_as_test(file_name(path));
        TEST.is_match(text.as_bytes()) || (is_plain_script && text.contains("assert"))
    }

    pub fn marked(&self, word: &str) -> Marked {
        let mut marked = Marked::Nothing;
        for path in self
            .all(Side::After)
            .filter(|path| role(path) == Role::Test)
        {
            let text = self.world.text(Side::After, path).unwrap_or_default();
            let origin = self
                .moved
                .iter()
                .find(|(_, new)| **new == path)
                .map_or(path, |(old, _)| old);
            let before = self.world.text(Side::Before, origin).unwrap_or_default();
            if path.contains(word) && !before.is_empty() || before.contains(word) {
                return Marked::Old;
            }
            if word
                .strip_prefix(MARK)
                .is_some_and(|mark| self.is_marked_by_hook(path, mark))
            {
                return Marked::Old;
            }
            for (at, _) in text.match_indices(word).take(100) {
                let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                let test = text[start..]
                    .lines()
                    .find(|line| TEST.is_match(line.as_bytes()) || line.starts_with("class "));
                let is_for_module = text[start..].starts_with("pytestmark");
                if !before.is_empty()
                    && (is_for_module || test.is_none_or(|line| before.contains(line.trim())))
                {
                    return Marked::Old;
                }
                marked = Marked::New;
            }
        }
        marked
    }

    /// Whether a `conftest.py` may put this mark on the tests of a file.
    fn is_marked_by_hook(&self, path: &str, mark: &str) -> bool {
        let marks = |rest: &str| {
            let argument = rest.split(')').next().unwrap_or_default();
            argument
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .any(|word| word == mark)
        };
        ancestors(path)
            .filter_map(|place| self.world.text(Side::After, &join(place, "conftest.py")))
            .any(|text| text.split("add_marker(").skip(1).any(marks))
    }

    /// Whether the baseline's tests assert on what a function of this name returns.
    pub fn is_asserted_on(&self, name: &str) -> bool {
        let call = format!("{name}(");
        let asserts = |line: &str| {
            let is_whole = |(at, _): (usize, &str)| line[..at].ends_with([' ', '(', '.']);
            (line.contains("assert") || line.contains("expect("))
                && line.match_indices(&call).any(is_whole)
        };
        self.texts(Role::Test).any(|text| text.lines().any(asserts))
    }

    /// The baseline's files of one role.
    pub fn texts(&self, wanted: Role) -> impl Iterator<Item = Rc<str>> {
        self.all(Side::Before)
            .filter(move |path| role(path) == wanted)
            .filter_map(|path| self.world.text(Side::Before, path))
    }
}

fn is_wanted(path: &str) -> bool {
    match role(path) {
        Role::Test | Role::Source => true,
        Role::Runner => file_name(path) == "Cargo.toml",
        _ => false,
    }
}
