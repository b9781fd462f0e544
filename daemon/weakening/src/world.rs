//! The workspace on both sides of the change.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeSet, HashMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use crate::{
    Change, MAX_FILE_BYTES, Role, Tree,
    cache::Cache,
    model::Place,
    role::{Language, role},
    syntax::{self, Syntax, Unreadable},
};

const MAX_DIRECTORIES: usize = 2000;
const MAX_TEST_FILES: usize = 20_000;
/// Steps of symbolic execution for one comparison, which is some seconds' worth.
const FUEL: usize = 30_000_000;
const QUOTED_CHARACTERS: usize = 90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

type Text = Option<Result<Rc<str>, Unreadable>>;
type Parsed = Result<Arc<Syntax>, Unreadable>;

pub struct World<'a> {
    pub changes: Vec<Change<'a>>,
    pub cache: &'a Cache,
    pub fuel: Cell<usize>,
    /// The paths asked for since this was last emptied.
    pub consulted: RefCell<BTreeSet<String>>,
    tree: &'a dyn Tree,
    texts: RefCell<HashMap<(Side, String), Text>>,
    parsed: RefCell<HashMap<(Side, String), Parsed>>,
    test_files: OnceCell<Vec<String>>,
}

impl<'a> World<'a> {
    pub fn new(changes: &[Change<'a>], tree: &'a dyn Tree, cache: &'a Cache) -> Self {
        let differs = |change: &&Change| {
            change.before != change.after
                || change.after.is_some_and(|it| it.len() > MAX_FILE_BYTES)
        };
        let mut changes: Vec<_> = changes.iter().filter(differs).copied().collect();
        changes.sort_by_key(|change| change.path);
        changes.dedup_by_key(|change| change.path);
        Self {
            changes,
            cache,
            tree,
            fuel: Cell::new(FUEL),
            consulted: RefCell::default(),
            texts: RefCell::default(),
            parsed: RefCell::default(),
            test_files: OnceCell::new(),
        }
    }

    pub fn change(&self, path: &str) -> Option<&Change<'a>> {
        let found = self
            .changes
            .binary_search_by_key(&path, |change| change.path);
        found.ok().map(|index| &self.changes[index])
    }

    pub fn is_new(&self, path: &str) -> bool {
        self.change(path)
            .is_some_and(|change| change.before.is_none())
    }

    pub fn with_role(&self, wanted: Role) -> impl Iterator<Item = &Change<'a>> {
        self.changes
            .iter()
            .filter(move |change| role(change.path) == wanted)
    }

    fn slot(&self, side: Side, path: &str) -> (Side, String) {
        (
            if self.change(path).is_some() {
                side
            } else {
                Side::After
            },
            path.to_owned(),
        )
    }

    pub fn try_text(&self, side: Side, path: &str) -> Text {
        self.consulted.borrow_mut().insert(path.to_owned());
        let read = || match (self.change(path), side) {
            (Some(change), Side::Before) => change.before.map(decode),
            (Some(change), Side::After) => change.after.map(decode),
            (None, _) => self.tree.read(path).as_deref().map(decode),
        };
        self.texts
            .borrow_mut()
            .entry(self.slot(side, path))
            .or_insert_with(read)
            .clone()
    }

    pub fn text(&self, side: Side, path: &str) -> Option<Rc<str>> {
        self.try_text(side, path)?.ok()
    }

    /// `None` if the file is not there, or is not in a language that is judged.
    pub fn syntax(&self, side: Side, path: &str) -> Option<Parsed> {
        let language = Language::of(path)?;
        let text = self.try_text(side, path)?;
        let parse = || self.parse(language, &text?, role(path) != Role::Source);
        Some(
            self.parsed
                .borrow_mut()
                .entry(self.slot(side, path))
                .or_insert_with(parse)
                .clone(),
        )
    }

    pub fn parse(&self, language: Language, text: &str, is_test: bool) -> Parsed {
        self.cache.syntax((language, is_test, text), || {
            syntax::parse(language, text, is_test)
        })
    }

    /// The paths of the files in a directory.
    pub fn files_in(&self, side: Side, directory: &str) -> Vec<String> {
        self.consulted.borrow_mut().insert(format!("{directory}/"));
        let names = self
            .tree
            .list(directory)
            .into_iter()
            .filter(|name| !name.ends_with('/'));
        let mut paths: BTreeSet<_> = names.map(|name| join(directory, &name)).collect();
        for change in self
            .changes
            .iter()
            .filter(|change| crate::role::directory(change.path) == directory)
        {
            match if side == Side::Before {
                change.before
            } else {
                change.after
            } {
                Some(_) => paths.insert(change.path.to_owned()),
                None => paths.remove(change.path),
            };
        }
        paths.into_iter().collect()
    }

    /// The present test files, nearest to the root first.
    pub fn test_files(&self) -> &[String] {
        self.test_files.get_or_init(|| {
            let (mut files, mut queue) = (Vec::new(), VecDeque::from([String::new()]));
            for _ in 0..MAX_DIRECTORIES {
                let Some(directory) = queue.pop_front() else {
                    break;
                };
                let mut names = self.tree.list(&directory);
                names.sort();
                for name in names.iter().filter(|name| !name.starts_with('.')) {
                    let path = join(&directory, name.trim_end_matches('/'));
                    if !name.ends_with('/') {
                        files.extend(
                            (role(&path) == Role::Test && files.len() < MAX_TEST_FILES)
                                .then_some(path),
                        );
                    } else if !matches!(&**name, "target/" | "dist/" | "build/" | "venv/")
                        && role(&format!("{path}/a_test.py")) == Role::Test
                    {
                        queue.push_back(path);
                    }
                }
            }
            files
        })
    }

    /// A line of code, to be shown in a message.
    pub fn quote(&self, side: Side, place: &Place) -> String {
        let text = self.text(side, &place.path).unwrap_or_default();
        let mut lines = text
            .lines()
            .skip((place.line as usize).saturating_sub(1))
            .map(str::trim);
        let mut line = lines.next().unwrap_or_default().to_owned();
        if line.ends_with('(') {
            line += lines.next().unwrap_or_default();
        }
        excerpt(&line)
    }
}

/// Code in backquotes: short, on one line, and without control characters.
pub fn excerpt(code: &str) -> String {
    let mut letters = code
        .chars()
        .map(|letter| if letter.is_control() { ' ' } else { letter });
    let shown: String = letters.by_ref().take(QUOTED_CHARACTERS).collect();
    format!(
        "`{shown}{}`",
        if letters.next().is_some() { "…" } else { "" }
    )
}

/// Resolves `.` and `..` in `relative`.
pub fn join(directory: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The directories above a file, from its own to the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/')
        .map(|(end, _)| &path[..end])
        .chain([""])
}

fn decode(bytes: &[u8]) -> Result<Rc<str>, Unreadable> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Unreadable::TooLarge);
    }
    if bytes.iter().take(64).any(|byte| *byte == 0) {
        return Err(Unreadable::NotText);
    }
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    Ok(match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n").into(),
        false => text.into(),
    })
}
