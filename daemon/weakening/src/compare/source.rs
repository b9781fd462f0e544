//! What became of the code under test, which can explain what became of a test.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{HashMap, HashSet},
    hash::Hash,
};

use super::{
    File,
    code::Code,
    platforms,
    retreat::{Retreat, branches},
    subjects,
};
use crate::{
    Role,
    model::{Check, Test},
    role::{directory, file_name},
    term::{Kind, Term, hash_of},
    world::{Side, World, join},
};

/// Shorter names and texts turn up by chance.
pub const MIN_LETTERS: usize = 4;
/// How many times the changed source is searched for a test's string.
const MAX_SEARCHES: usize = 2000;
pub const MAX_NODES: u32 = 3000;
const MAX_MODULES: usize = 32;

pub struct Source<'a> {
    world: &'a World<'a>,
    asked: Cell<usize>,
    sides: OnceCell<[Code; 2]>,
    retreat: OnceCell<Retreat>,
    /// The words of the changed test files as they are now.
    still_used: OnceCell<HashSet<String>>,
    /// The source files that are gone, each by itself.
    removed: RefCell<HashMap<Box<str>, Code>>,
    answers: RefCell<HashMap<u64, bool>>,
    lost_texts: RefCell<HashMap<Box<str>, bool>>,
    /// For a test file, the oldest version of its language that is supported.
    oldest: RefCell<HashMap<Box<str>, Option<[u32; 2]>>>,
}

impl<'a> Source<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        Self {
            world,
            asked: Cell::new(0),
            sides: OnceCell::new(),
            retreat: OnceCell::new(),
            still_used: OnceCell::new(),
            removed: RefCell::default(),
            answers: RefCell::default(),
            lost_texts: RefCell::default(),
            oldest: RefCell::default(),
        }
    }

    /// Goes up whenever an answer depends on the source.
    pub fn asked(&self) -> usize {
        self.asked.get()
    }

    pub(super) fn sides(&self) -> &[Code; 2] {
        self.asked.set(self.asked.get() + 1);
        self.sides.get_or_init(|| {
            let mut sides = [Code::default(), Code::default()];
            for change in self.world.with_role(Role::Source) {
                let versions = [Side::Before, Side::After]
                    .map(|side| self.world.syntax(side, change.path).transpose());
                // Code that no longer parses has not been removed.
                if let [Ok(before), Ok(after)] = versions {
                    for (code, syntax) in sides.iter_mut().zip([before, after]) {
                        syntax.inspect(|syntax| code.read(&syntax.root));
                    }
                }
            }
            sides
        })
    }

    /// Thousands of rows may ask one question.
    pub(super) fn once(&self, question: impl Hash, answer: impl FnOnce() -> bool) -> bool {
        self.sides();
        let key = hash_of(question);
        let known = self.answers.borrow().get(&key).copied();
        let answer = known.unwrap_or_else(answer);
        self.answers.borrow_mut().insert(key, answer);
        answer
    }

    fn is_still_used(&self, name: &str) -> bool {
        let words = self.still_used.get_or_init(|| {
            let texts = self
                .world
                .with_role(Role::Test)
                .filter_map(|it| self.world.text(Side::After, it.path));
            let words = |text: std::rc::Rc<str>| {
                text.split(|it: char| !it.is_alphanumeric() && it != '_')
                    .map(str::to_owned)
                    .collect::<HashSet<_>>()
            };
            texts.flat_map(words).collect()
        });
        words.contains(name)
    }

    /// Whether a definition of this name is gone, and did not just take another name.
    fn lost_definition(&self, name: &str) -> bool {
        let [before, after] = self.sides();
        let left = after.definitions.get(name).map_or(0, Vec::len);
        before.definitions.get(name).is_some_and(|bodies| {
            bodies.len() > left && !bodies.iter().all(|body| after.bodies.contains(&body.hash))
        })
    }

    /// Whether a module that the file imports derives one class from another.
    pub fn inherits(&self, file: &File, child: &str, parent: &str) -> bool {
        let mut modules: Vec<_> = file.after.imports.iter().collect();
        modules.sort();
        let stems =
            modules
                .into_iter()
                .take(MAX_MODULES)
                .flat_map(|module| match module.contains('/') {
                    true => vec![join(directory(&file.path), module.trim_end_matches(".js"))],
                    false => ["", "src", directory(&file.path)]
                        .map(|base| join(base, &module.replace('.', "/")))
                        .into(),
                });
        let paths = stems.flat_map(|stem| {
            [".py", "/__init__.py", ".js", ".ts"].map(|ending| format!("{stem}{ending}"))
        });
        let texts: Vec<_> = paths
            .filter_map(|path| self.world.text(Side::After, &path))
            .collect();
        let base_of = |name: &&str| {
            texts.iter().find_map(|text| {
                let (_, rest) = [format!("class {name}("), format!("class {name} extends ")]
                    .iter()
                    .find_map(|head| text.split_once(head))?;
                rest.split(|it: char| !it.is_alphanumeric() && it != '_')
                    .next()
            })
        };
        std::iter::successors(Some(child), base_of)
            .skip(1)
            .take(8)
            .any(|it| it == parent)
    }

    /// Whether any definition in the source is other than it was.
    pub fn has_changed(&self) -> bool {
        self.once("changed", || {
            let [before, after] = self.sides();
            before.definitions != after.definitions
        })
    }

    /// Whether a changed source file defines this name.
    pub fn defines(&self, name: &str) -> bool {
        self.sides()[1].definitions.contains_key(name)
    }

    /// Whether a function lost a branch, and gained next to nothing.
    pub fn lost_branch(&self, name: &str) -> bool {
        self.once(("branch", name), || {
            let [Some([before]), Some([after])] = self
                .sides()
                .each_ref()
                .map(|code| code.definitions.get(name).map(Vec::as_slice))
            else {
                return false;
            };
            if before.size <= after.size || before.size > MAX_NODES {
                return false;
            }
            let [old, new] =
                [before, after].map(|body| body.walk().map(|it| &it.text).collect::<HashSet<_>>());
            branches(after) < branches(before)
                && 4 * new.difference(&old).count() <= old.difference(&new).count()
        })
    }

    /// Whether a check ran only on versions of the language that the project has given up.
    pub fn has_retired(&self, check: &Check, path: &str) -> bool {
        platforms::is_retired(check, || {
            let mut known = self.oldest.borrow_mut();
            *known
                .entry(path.into())
                .or_insert_with(|| platforms::oldest(self.world, path))
        })
    }

    /// Whether the source no longer spells a field, an option or a variant.
    fn lost_word(&self, name: &str) -> bool {
        let [before, after] = self.sides();
        name.len() >= MIN_LETTERS
            && before.names.contains_key(name)
            && !after.names.contains_key(name)
            && !before.definitions.contains_key(name)
            && !self.is_still_used(name)
    }

    pub fn lost_text(&self, text: &str) -> bool {
        let ([before, after], mut known) = (self.sides(), self.lost_texts.borrow_mut());
        if text.len() < 2 * MIN_LETTERS
            || (known.len() >= MAX_SEARCHES && !known.contains_key(text))
        {
            return false;
        }
        *known
            .entry(text.into())
            .or_insert_with(|| before.texts.contains(text) && !after.texts.contains(text))
    }

    /// Whether a value uses something that the source no longer has.
    pub fn lost_any(&self, value: &Term) -> bool {
        !self.sides()[0].names.is_empty()
            && value.parts().any(|part| match part.kind {
                Kind::Name => {
                    self.lost_definition(&part.text)
                        || (!part.is_builtin() && self.lost_word(&part.text))
                }
                Kind::Member | Kind::Record => {
                    self.lost_definition(&part.text)
                        || (&*part.text != "err" && self.lost_word(&part.text))
                }
                Kind::Named => self.lost_word(&part.text),
                Kind::Text => self.lost_word(&part.text) || self.lost_text(&part.text),
                _ => false,
            })
    }

    /// Whether a value is of a case that the source no longer handles.
    pub fn lost_case(&self, value: &Term) -> bool {
        let [before, after] = self.sides();
        self.retreat
            .get_or_init(|| Retreat::between(before, after))
            .touches(value)
    }

    /// Whether a test dropped a call together with what it called or asked for, and calls nothing new.
    pub fn lost_step(&self, old: &Test, new: &Test) -> bool {
        self.once(("step", &old.place, &old.name, &new.place), || {
            let (old, new) = (
                &old.calls[..old.calls.len().min(200)],
                &new.calls[..new.calls.len().min(200)],
            );
            let is_known = |call: &Term| old.iter().any(|it| it.last_name() == call.last_name());
            let is_lost = |call: &Term| {
                let name = call.last_name();
                self.lost_definition(name) && new.iter().all(|it| it.last_name() != name)
            };
            let kept_case = || new.iter().any(|call| self.lost_case(call));
            (old.iter().any(is_lost) && new.iter().all(is_known))
                || (old.iter().any(|call| self.lost_case(call)) && !kept_case())
        })
    }

    /// Whether a function may have stopped returning an error, for its module has fewer of them.
    pub fn lost_failure(&self, name: &str) -> bool {
        self.once(("failure", name), || {
            let count = |side, path| {
                let text = self.world.text(side, path).unwrap_or_default();
                let code = text.split("#[cfg(test)]\nmod ").next().unwrap_or_default();
                let lines = code.lines().filter(|it| !it.trim_start().starts_with("//"));
                let is_home =
                    code.contains(&format!("fn {name}(")) || code.contains(&format!("fn {name}<"));
                is_home.then(|| lines.filter(|it| it.contains("Result<")).count())
            };
            self.defines(name)
                && self.world.with_role(Role::Source).take(200).any(|it| {
                    let counts = count(Side::Before, it.path).zip(count(Side::After, it.path));
                    counts.is_some_and(|(before, after)| after < before)
                })
        })
    }

    pub fn lost_what_it_tested(&self, test: &Test, file: &File) -> bool {
        let stem = |path: &str| {
            let name = file_name(path).split('.').next().unwrap_or_default();
            let name = if matches!(name, "mod" | "index" | "__init__") {
                file_name(directory(path))
            } else {
                name
            };
            name.trim_start_matches("test_")
                .trim_end_matches("_test")
                .to_owned()
        };
        let [before, after] = self.sides();
        let mut removed = self
            .world
            .with_role(Role::Source)
            .filter(|it| it.after.is_none())
            .take(200);
        let was_tested = |path: &str| {
            let imports = |module: &str| {
                module.split(['.', '/', ':']).any(|part| part == stem(path))
                    && !file.after.imports.contains(module)
            };
            path == file.path
                || stem(path) == stem(&file.path)
                || file.before.imports.iter().any(|module| imports(module))
        };
        // A name as common as `new` may be defined in other files as well.
        let count = |code: &Code, name: &str| code.definitions.get(name).map_or(0, Vec::len);
        let has_moved = |path: &str| {
            let mut known = self.removed.borrow_mut();
            let own = known.entry(path.into()).or_insert_with(|| {
                let mut own = Code::default();
                if let Some(Ok(syntax)) = self.world.syntax(Side::Before, path) {
                    own.read(&syntax.root);
                }
                own
            });
            let mut names = test.calls.iter().take(200).map(|call| call.last_name());
            names.any(|it| count(after, it) + count(own, it) > count(before, it))
        };
        let mut claims = test
            .checks
            .iter()
            .take(200)
            .filter(|it| !it.incidental && !it.is_shared);
        test.calls.iter().take(200).any(|call| {
            self.lost_any(call) || self.lost_branch(call.last_name()) || self.lost_case(call)
        }) || claims.any(|it| {
            let (subject, expected) = (&it.claim.subject, &it.claim.expected);
            // Reading a property calls it.
            (subject.kind == Kind::Member && self.lost_branch(&subject.text))
                || self.lost_case(expected)
                || self.lost_refusal(&it.claim)
        }) || removed
            .find(|it| was_tested(it.path))
            .is_some_and(|it| !has_moved(it.path))
    }

    /// Whether two values differ only in names that the source changed.
    pub fn renames(&self, old: &Term, new: &Term) -> bool {
        let is_renamed = |old: &Term, new: &Term| {
            let [before, after] = self.sides();
            !old.is_scalar()
                && after.names.contains_key(&new.text)
                && before.names.contains_key(&old.text)
                && (!before.definitions.contains_key(&new.text)
                    || !after.names.contains_key(&old.text))
        };
        let corresponds = |(old, new): (&Term, &Term)| {
            (old.kind, old.kids.len()) == (new.kind, new.kids.len())
                && (old.text == new.text || is_renamed(old, new))
        };
        old.size == new.size && old.size < 600 && old.parts().zip(new.parts()).all(corresponds)
    }

    /// Whether two subjects are the same call with the same inputs, however it is now spelt.
    pub fn explains(&self, old: &Term, new: &Term) -> bool {
        if subjects::differ_by_module(old, new) {
            return true;
        }
        let is_same = subjects::literals(old) == subjects::literals(new);
        match subjects::outline(old) == subjects::outline(new) {
            true => is_same || subjects::keeps_literals(old, new),
            false => is_same && self.renames(old, new),
        }
    }

    /// Whether the first line of a Go or Rust function of this name has changed.
    pub fn changed_signature(&self, name: &str) -> bool {
        self.sides();
        let starts = [
            format!(" {name}("),
            format!(" {name}<"),
            format!(" {name}["),
        ];
        let signatures = |side, path| {
            let text = self.world.text(side, path).unwrap_or_default();
            let found = starts
                .iter()
                .flat_map(|start| text.match_indices(start.as_str()))
                .take(64)
                .map(|(index, _)| text.split_at(index));
            let is_declared = |(head, _): &(&str, &str)| {
                head.ends_with("fn")
                    || head
                        .rsplit('\n')
                        .next()
                        .is_some_and(|line| line.starts_with("func"))
            };
            found
                .filter(is_declared)
                .map(|(_, rest)| rest.split('{').next().unwrap_or_default().to_owned())
                .collect::<Vec<_>>()
        };
        let code = self
            .world
            .changes
            .iter()
            .filter(|it| it.path.ends_with(".go") || it.path.ends_with(".rs"));
        code.take(200)
            .any(|it| signatures(Side::Before, it.path) != signatures(Side::After, it.path))
    }
}
