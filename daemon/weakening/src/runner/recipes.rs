//! Makefiles and justfiles.

use std::collections::BTreeMap;

use super::{
    options::Options,
    reader::{Context, Reader},
    run::{Run, mute_all},
    words::{entered, fill, split, unknown_word},
};
use crate::{
    role::{directory, file_name},
    world::join,
};

pub const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
pub const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile"];
const MAX_EXPANSIONS: usize = 500;
const MAX_VALUE_BYTES: usize = 16 << 10;

#[derive(Default, Clone)]
struct Recipe {
    needs: Vec<String>,
    lines: Vec<String>,
    /// just's parameters, with their defaults.
    parameters: Vec<(String, String)>,
}

#[derive(Default)]
pub struct Recipes {
    is_just: bool,
    first: String,
    variables: BTreeMap<String, String>,
    recipes: BTreeMap<String, Recipe>,
}

impl Recipes {
    pub fn names(&self) -> Vec<String> {
        self.recipes.keys().cloned().collect()
    }

    fn read(&mut self, text: &str, given: &BTreeMap<String, String>) {
        let mut current: Vec<String> = Vec::new();
        // For each open conditional, whether its present branch is taken.
        let mut taken: Vec<bool> = Vec::new();
        for line in text.replace("\\\n", " ").lines() {
            let is_recipe = !current.is_empty()
                && (line.starts_with('\t') || (self.is_just && line.starts_with(' ')));
            let bare = if is_recipe {
                line.trim()
            } else {
                line.split('#').next().unwrap_or_default().trim()
            };
            let (word, rest) = bare.split_once([' ', '\t']).unwrap_or((bare, ""));
            match word {
                "ifeq" | "ifneq" | "ifdef" | "ifndef" if !is_recipe => {
                    taken.push(self.holds(word, rest))
                }
                "else" if !is_recipe => taken
                    .last_mut()
                    .into_iter()
                    .for_each(|branch| *branch = !*branch),
                "endif" if !is_recipe => drop(taken.pop()),
                _ if bare.is_empty() || taken.iter().take(32).any(|branch| !branch) => {}
                _ if is_recipe => current.iter().for_each(|name| {
                    self.recipes
                        .entry(name.clone())
                        .or_default()
                        .lines
                        .push(bare.to_owned())
                }),
                _ => current = self.declare(bare, given),
            }
        }
    }

    fn holds(&self, conditional: &str, operands: &str) -> bool {
        let is_met = match operands
            .trim()
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')')?.rsplit_once(','))
        {
            Some((left, right)) => self.expand(left.trim()) == self.expand(right.trim()),
            None => self.variables.contains_key(operands.trim()),
        };
        is_met != conditional.starts_with("ifn")
    }

    /// Reads an assignment or the head of a rule, and gives the targets that the next lines belong to.
    fn declare(&mut self, line: &str, given: &BTreeMap<String, String>) -> Vec<String> {
        let assignment = if self.is_just {
            line.split_once(":=")
        } else {
            line.split_once('=')
        };
        if let Some((left, value)) =
            assignment.filter(|(left, _)| !left.trim_end_matches(':').contains(':'))
        {
            let name = left
                .trim_end_matches([':', '?', '+', ' ', '\t'])
                .rsplit(' ')
                .next()
                .unwrap_or_default();
            let value = match value.trim() {
                value if !self.is_just => {
                    if left.ends_with(':') {
                        self.expand(value).replace('$', "$$")
                    } else {
                        value.to_owned()
                    }
                }
                value if value.starts_with(['"', '\'']) => split(value).concat(),
                _ => unknown_word(),
            };
            match self.variables.get_mut(name) {
                Some(_) if given.contains_key(name) || left.ends_with('?') => {}
                Some(earlier) if left.ends_with('+') => earlier.extend([" ", &value]),
                _ => drop(self.variables.insert(name.to_owned(), value)),
            }
            return Vec::new();
        }
        let Some((head, needs)) = line.split_once(':').filter(|(_, needs)| {
            self.is_just || !needs.split(';').next().unwrap_or_default().contains('=')
        }) else {
            return Vec::new();
        };
        let (needs, inline) = needs.split_once(';').unwrap_or((needs, ""));
        let (mut names, needs) = (
            split(head.trim_start_matches('@')),
            split(&self.expand(needs).replace(['(', ')', ':', '|'], " ")),
        );
        let parameters = if self.is_just && !names.is_empty() {
            names.split_off(1)
        } else {
            Vec::new()
        };
        names.truncate(16);
        for name in &names {
            if self.first.is_empty() && !name.starts_with('.') {
                self.first.clone_from(name);
            }
            let recipe = self.recipes.entry(name.clone()).or_default();
            recipe.needs.extend_from_slice(&needs);
            recipe
                .lines
                .extend((!inline.is_empty()).then(|| inline.trim().to_owned()));
            let parameters = parameters
                .iter()
                .map(|word| word.trim_start_matches(['*', '+', '$']))
                .map(|word| word.split_once('=').unwrap_or((word, "")));
            recipe.parameters = parameters
                .map(|(name, default)| (name.to_owned(), default.to_owned()))
                .collect();
        }
        names
    }

    fn expand(&self, text: &str) -> String {
        match self.is_just {
            true => fill(text, ["{{", "}}"], |name| {
                self.variables
                    .get(name)
                    .cloned()
                    .unwrap_or_else(unknown_word)
            }),
            false => self.substitute(text, &mut (MAX_EXPANSIONS, 0)),
        }
    }

    /// `room` is how many more references may be followed, and how deep this one is.
    fn substitute(&self, text: &str, room: &mut (usize, usize)) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            if room.0 == 0 || room.1 > 16 || expanded.len() > MAX_VALUE_BYTES {
                return expanded + &unknown_word();
            }
            let (inside, remainder) = reference(after);
            *room = (room.0 - 1, room.1 + 1);
            expanded += &match (
                inside,
                inside.strip_prefix("shell "),
                self.variables.get(inside),
            ) {
                ("$", ..) => "$".to_owned(),
                ("MAKE", ..) => "make".to_owned(),
                (_, Some(command), _) => format!("$({})", self.substitute(command, room)),
                (_, _, Some(value)) if value.len() < MAX_VALUE_BYTES => {
                    self.substitute(value, room)
                }
                _ if inside.len() > 1
                    && inside
                        .chars()
                        .all(|letter| letter.is_alphanumeric() || letter == '_') =>
                {
                    String::new()
                }
                _ => unknown_word(),
            };
            room.1 -= 1;
            rest = remainder;
        }
        expanded + rest
    }

    fn lists(&self, special: &str, name: &str) -> bool {
        self.recipes.get(special).is_some_and(|recipe| {
            recipe.needs.iter().any(|listed| listed == name)
                || (recipe.needs.is_empty() && special != ".PHONY")
        })
    }
}

/// Splits what follows a `$` into the reference's inside and the rest.
fn reference(text: &str) -> (&str, &str) {
    if !text.starts_with(['(', '{']) {
        return text.split_at(text.chars().next().map_or(0, char::len_utf8));
    }
    let mut depth = 0;
    let end = text.find(|letter| {
        depth += i32::from(matches!(letter, '(' | '{')) - i32::from(matches!(letter, ')' | '}'));
        depth == 0
    });
    end.map_or(("", ""), |end| (&text[1..end], &text[end + 1..]))
}

impl Reader<'_> {
    pub fn make(&mut self, program: &str, words: &[String], context: &Context) -> Vec<Run> {
        let options = Options::new(words, "-C -f --directory --file --justfile");
        let here = entered(
            &context.directory,
            options.last("-C --directory").unwrap_or_default(),
        );
        let names = options.last("-f --file --justfile").map_or(
            if program == "just" {
                JUSTFILES
            } else {
                MAKEFILES
            }
            .to_vec(),
            |name| vec![name],
        );
        let (given, mut targets): (Vec<_>, Vec<_>) = options
            .operands
            .iter()
            .cloned()
            .partition(|word| word.contains('='));
        let given = given
            .iter()
            .filter_map(|word| word.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        let Some(mut recipes) = names
            .iter()
            .find_map(|name| self.recipes(&join(&here, name), &given))
        else {
            return self.not_understood(&[&[program.to_owned()], words].concat());
        };
        if targets.is_empty() {
            targets.push(
                recipes
                    .variables
                    .get(".DEFAULT_GOAL")
                    .unwrap_or(&recipes.first)
                    .clone(),
            );
        }
        let arguments = if recipes.is_just {
            targets.split_off(1)
        } else {
            Vec::new()
        };
        let context = context.child(&here, &arguments);
        let mut runs: Vec<_> = targets
            .iter()
            .flat_map(|name| {
                self.recipe(&mut recipes, name, &context)
                    .unwrap_or_else(|| self.give_up(&format!("{program} {name}")))
            })
            .collect();
        if options.has("-i --ignore-errors -n --dry-run") {
            mute_all(
                &mut runs,
                "make is told to ignore errors, or to run nothing",
            );
        }
        runs
    }

    pub fn recipes(&mut self, path: &str, given: &BTreeMap<String, String>) -> Option<Recipes> {
        let text = self.text(path)?;
        let mut recipes = Recipes {
            is_just: JUSTFILES.contains(&file_name(path)),
            variables: given.clone(),
            ..Recipes::default()
        };
        let includes = text.lines().filter_map(|line| {
            line.trim_start_matches('-')
                .strip_prefix("include ")
                .or(line.strip_prefix("import "))
        });
        for name in includes.flat_map(split).take(16) {
            recipes.read(
                &self.text(&join(directory(path), &name)).unwrap_or_default(),
                given,
            );
        }
        recipes.read(&text, given);
        Some(recipes)
    }

    pub fn recipe(
        &mut self,
        recipes: &mut Recipes,
        name: &str,
        context: &Context,
    ) -> Option<Vec<Run>> {
        let recipe = recipes.recipes.get(name)?.clone();
        Some(self.nested(|reader| {
            reader.spend(recipe.needs.len() + recipe.lines.len());
            let mut runs: Vec<_> = recipe
                .needs
                .iter()
                .flat_map(|need| reader.recipe(recipes, need, context).unwrap_or_default())
                .collect();
            for (index, (name, default)) in recipe.parameters.iter().enumerate() {
                recipes.variables.insert(
                    name.clone(),
                    context.arguments.get(index).unwrap_or(default).clone(),
                );
            }
            let mut context = context.child(&context.directory, &[]);
            for name in ["PYTEST_ADDOPTS", "GOFLAGS", "INSTA_UPDATE"] {
                context.variables.extend(
                    recipes
                        .variables
                        .get(name)
                        .map(|value| (name.to_owned(), recipes.expand(value))),
                );
            }
            let shell = ["SHELL", ".SHELLFLAGS", "shell"]
                .map(|name| recipes.variables.get(name).map_or("", String::as_str))
                .join(" ");
            (context.errexit, context.pipefail) =
                (shell.contains("-e"), shell.contains("pipefail"));
            let is_one_script = recipes.recipes.contains_key(".ONESHELL")
                || (recipes.is_just
                    && recipe
                        .lines
                        .first()
                        .is_some_and(|line| line.starts_with("#!")));
            let ignores = recipes.lists(".IGNORE", name)
                || recipes.variables.get("MAKEFLAGS").is_some_and(|flags| {
                    split(flags)
                        .iter()
                        .any(|flag| flag == "-i" || flag == "--ignore-errors")
                });
            for line in if is_one_script {
                vec![recipe.lines.join("\n")]
            } else {
                recipe.lines
            } {
                let line = recipes.expand(&line);
                let command = line.trim_start_matches(['@', '-', '+', ' ']);
                let mut started = reader.shell(&command.replace("\n@", "\n"), &context);
                if ignores || line[..line.len() - command.len()].contains('-') {
                    mute_all(&mut started, "the recipe's errors are ignored");
                }
                runs.append(&mut started);
            }
            let is_directory = || {
                reader
                    .files
                    .tree
                    .list(&context.directory)
                    .contains(&format!("{name}/"))
            };
            if !recipes.is_just
                && !runs.is_empty()
                && recipe.needs.is_empty()
                && !recipes.lists(".PHONY", name)
                && is_directory()
            {
                // The baseline is given the benefit of the doubt, so that a further loss is still seen.
                let was_phony = |path: &String| {
                    reader
                        .files
                        .world
                        .text(crate::world::Side::Before, path)
                        .is_some_and(|text| {
                            text.lines().any(|line| {
                                line.starts_with(".PHONY")
                                    && split(line).iter().any(|word| word == name)
                            })
                        })
                };
                if reader.consulted.iter().any(was_phony) {
                    mute_all(
                        &mut runs,
                        "the target is no longer `.PHONY`, so make takes it to be up to date",
                    );
                }
            }
            runs
        }))
    }
}
