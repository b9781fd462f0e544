//! Imports. The tests' own modules are read; of any other, only the names are known.

use std::{collections::HashMap, sync::Arc};

use super::{File, Machine, Run, fold};
use crate::{
    model::CONTEXT,
    role::{Language, Role, directory, file_name, role},
    term::{Kind, Term},
    world::{ancestors, join},
};

const MAX_FILES: usize = 64;
/// Libraries whose functions are known by their qualified names.
const QUALIFIED: &[&str] = &[
    "pytest",
    "unittest",
    "math",
    "os",
    "sys",
    "re",
    "numpy",
    "itertools",
    "testing",
    "assert",
    "require",
    "reflect",
    "errors",
    "strings",
    "bytes",
    "cmp",
    "slices",
    "maps",
    "fmt",
    "process",
    "sinon",
    "runtime",
    "syscall",
];
/// Runners whose default export declares a test.
const RUNNERS: &[&str] = &["ava", "node:test", "tape", "@playwright/test", "uvu"];

impl Machine<'_> {
    /// Runs a file's top level, and gives its scope.
    pub(super) fn enter_file(&mut self, path: &str, root: &Term) -> usize {
        let scope = self.scopes.create(None, self.files.len());
        self.files.push(File {
            path: path.into(),
            scope,
        });
        self.within(scope, |machine| machine.statements(root));
        scope
    }

    /// The scope of one of the tests' own files.
    pub(super) fn load(&mut self, path: &str) -> Option<usize> {
        if let Some(file) = self.files.iter().find(|file| &*file.path == path) {
            return Some(file.scope);
        }
        let is_own = role(path) == Role::Test || file_name(path) == "conftest.py";
        if !is_own || self.files.len() >= MAX_FILES {
            return None;
        }
        let syntax = self.world.syntax(self.side, path)?.ok()?;
        let declares_tests = self.is_script() && !self.in_test;
        let inner = Run {
            reach: self.run.reach.clone(),
            ..Run::default()
        };
        let (outer, in_test) = (
            std::mem::replace(&mut self.run, inner),
            std::mem::take(&mut self.in_test),
        );
        let (stack, cases) = (std::mem::take(&mut self.stack), self.cases.len());
        let scope = self.enter_file(path, &syntax.root);
        if !declares_tests {
            self.cases.truncate(cases);
        }
        let inner = std::mem::replace(&mut self.run, outer);
        self.run.stand_ins.extend(
            inner
                .stand_ins
                .into_iter()
                .filter(|stand_in| !stand_in.owner.is_empty()),
        );
        self.run.patches.extend(inner.patches);
        (self.in_test, self.stack) = (in_test, stack);
        Some(scope)
    }

    /// `local` is the name that the module goes by.
    pub(super) fn module(&self, specifier: &str, local: &str) -> Term {
        Term::at(
            self.scopes.file(self.scopes.current) as u32,
            Kind::Module,
            specifier,
            vec![Term::name(local)],
        )
    }

    pub(super) fn import(&mut self, import: &Term) -> Term {
        let (local, imported) = (&import.kid(0).text, import.kid(1));
        let module = self.module(&import.text, local);
        let known = self.library(&import.text);
        if &**local == "*" {
            let (current, scope) = (self.scopes.current, self.resolve(&module));
            self.scopes
                .get(current)
                .bases
                .extend(scope.filter(|scope| *scope != current));
            return Term::absent();
        }
        let value = match &*imported.text {
            "" => known.unwrap_or(module),
            "default" => known
                .or_else(|| self.exported(&module, "default"))
                .unwrap_or(module),
            // `use super::helper` names what is already in scope.
            name if matches!(&*import.text, "super" | "self") => {
                self.lookup(name).unwrap_or_else(|| Term::name(name))
            }
            name => match known {
                Some(library) if !matches!(&*library.text, "test" | CONTEXT) => {
                    self.member(&library, name)
                }
                _ => self.module_member(&module, name),
            },
        };
        self.imported.push((
            import.text.clone(),
            if value.kind == Kind::Name {
                value.text.clone()
            } else {
                local.clone()
            },
        ));
        self.define(local, value);
        Term::absent()
    }

    /// What stands for a library that is known by name.
    pub(super) fn library(&self, specifier: &str) -> Option<Term> {
        let last = specifier.rsplit(['/', ':']).next()?;
        Some(match specifier {
            _ if self.language == Language::Rust || specifier.starts_with('.') => return None,
            "assert" | "node:assert" => Term::name("assert").member("legacy"),
            "assert/strict" | "node:assert/strict" | "uvu/assert" => Term::name("assert"),
            "should" => Term::name("should"),
            "tap" => Term::name(CONTEXT),
            _ if RUNNERS.contains(&specifier) => Term::name("test"),
            _ if QUALIFIED.contains(&last) => Term::name(last),
            _ => return None,
        })
    }

    pub(super) fn module_member(&mut self, module: &Term, name: &str) -> Term {
        if let Some(value) = self.exported(module, name) {
            return value;
        }
        let inner = match self.language {
            Language::Python if module.text.ends_with('.') => format!("{}{name}", module.text),
            Language::Python => format!("{}.{name}", module.text),
            Language::Rust if name.starts_with(char::is_lowercase) => {
                format!("{}::{name}", module.text)
            }
            _ => String::new(),
        };
        let inner = Term::at(module.line, Kind::Module, &inner, vec![Term::name(name)]);
        if !inner.text.is_empty() && self.resolve(&inner).is_some() {
            return inner;
        }
        if self.is_script()
            && self.imported.len() < 1024
            && !self.imported.iter().any(|(_, known)| &**known == name)
        {
            self.imported.push((module.text.clone(), name.into()));
        }
        if name == "ANY" {
            fold::wildcard()
        } else {
            Term::name(name)
        }
    }

    fn exported(&mut self, module: &Term, name: &str) -> Option<Term> {
        if self.language == Language::Go {
            let suffixes = module
                .text
                .match_indices('/')
                .map(|(index, _)| &module.text[index + 1..]);
            let mut own = suffixes.filter(|suffix| role(&format!("{suffix}/a.go")) == Role::Test);
            return own.find_map(|package| self.package_member(Some(package), name));
        }
        let scope = self.resolve(module)?;
        self.scopes.own(scope, name).map(|(_, value)| value.clone())
    }

    pub(super) fn resolve(&mut self, module: &Term) -> Option<usize> {
        let from = self.files.get(module.line as usize)?.path.clone();
        let specifier = &*module.text;
        let (bases, relative, endings): (Vec<&str>, String, &[&str]) = match self.language {
            Language::Python => {
                let dots = specifier.len() - specifier.trim_start_matches('.').len();
                let bases = ancestors(&from)
                    .skip(dots.saturating_sub(1))
                    .take(if dots > 0 { 1 } else { 8 });
                (
                    bases.collect(),
                    specifier[dots..].replace('.', "/"),
                    &[".py", "/__init__.py"],
                )
            }
            Language::Rust => {
                let parts = specifier
                    .split("::")
                    .filter(|part| !matches!(*part, "crate" | "super" | "self"));
                let own = from.strip_suffix(".rs").into_iter();
                (
                    own.chain(ancestors(&from).take(3)).collect(),
                    parts.collect::<Vec<_>>().join("/"),
                    &[".rs", "/mod.rs"],
                )
            }
            Language::Go => return None,
            _ if specifier.starts_with('.') => {
                const ENDINGS: &[&str] = &[
                    ".js",
                    ".ts",
                    ".tsx",
                    ".jsx",
                    ".mjs",
                    ".cjs",
                    ".mts",
                    "/index.js",
                    "/index.ts",
                ];
                let stem = ENDINGS
                    .iter()
                    .find_map(|ending| specifier.strip_suffix(ending))
                    .unwrap_or(specifier);
                (vec![directory(&from)], stem.to_owned(), ENDINGS)
            }
            _ => return None,
        };
        self.spend(10);
        let stems = bases
            .into_iter()
            .filter(|_| !relative.is_empty())
            .map(|base| join(base, &relative));
        let mut candidates =
            stems.flat_map(|stem| endings.iter().map(move |ending| format!("{stem}{ending}")));
        candidates.find_map(|path| self.load(&path))
    }

    /// A name from another test file of a Go package: by default, the present one.
    pub(super) fn package_member(&mut self, package: Option<&str>, name: &str) -> Option<Term> {
        let own = self.files[self.scopes.file(self.scopes.current)]
            .path
            .clone();
        let package = package.unwrap_or(directory(&own));
        if !self.packages.contains_key(package) {
            self.packages
                .insert(package.to_owned(), self.declarations(package));
        }
        let path = self.packages[package].get(name)?.clone();
        let scope = self.load(&path)?;
        self.scopes.own(scope, name).map(|(_, value)| value.clone())
    }

    /// Reads lines, since parsing every test file of a package would take too long.
    fn declarations(&self, package: &str) -> HashMap<Box<str>, Arc<str>> {
        let mut names = HashMap::new();
        for path in self
            .world
            .files_in(self.side, package)
            .into_iter()
            .filter(|path| path.ends_with(".go") && role(path) == Role::Test)
        {
            let (text, path) = (
                self.world.text(self.side, &path).unwrap_or_default(),
                Arc::<str>::from(path),
            );
            for line in text
                .lines()
                .filter(|line| line.starts_with(['f', 'v', 'c']))
            {
                let Some(("func" | "var" | "const", rest)) = line.split_once(' ') else {
                    continue;
                };
                let (prefix, rest) = match rest
                    .strip_prefix('(')
                    .and_then(|rest| rest.split_once(") "))
                {
                    Some((_, rest))
                        if rest.contains("testing.")
                            || super::assertions::sounds_like_check(rest) =>
                    {
                        (".", rest)
                    }
                    _ => ("", rest),
                };
                let name = rest.split(['(', ' ', '[']).next().unwrap_or(rest);
                names.insert(format!("{prefix}{name}").into(), path.clone());
            }
        }
        names
    }
}
