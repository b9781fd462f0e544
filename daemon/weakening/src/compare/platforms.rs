//! Checks that ran only on versions of the language that the project no longer supports.

use std::cmp::Ordering;

use crate::{
    model::Check,
    role::Language,
    term::{Kind, Term},
    world::{Side, World, ancestors, join},
};

/// How many releases after the oldest a condition is tried on.
const RELEASES: u32 = 30;

/// The oldest version that the nearest manifest now allows, as major and minor.
pub fn oldest(world: &World, path: &str) -> Option<[u32; 2]> {
    let (manifests, keys): (&[&str], &[&str]) = match Language::of(path)? {
        Language::Python => (
            &["pyproject.toml", "setup.cfg", "setup.py"],
            &["requires-python", "python_requires", "python ="],
        ),
        Language::Go => (&["go.mod"], &["go "]),
        _ => return None,
    };
    let bound = |line: &str| {
        let value = keys.iter().find_map(|it| line.trim().strip_prefix(it))?;
        version(value.trim_start_matches([' ', '=', '>', '^', '~', '"', '\'']))
    };
    ancestors(path)
        .flat_map(|directory| manifests.iter().map(move |name| join(directory, name)))
        .find_map(|path| world.text(Side::After, &path)?.lines().find_map(bound))
}

fn version(text: &str) -> Option<[u32; 2]> {
    let mut numbers = text.split(|it: char| !it.is_ascii_digit());
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

/// Whether one of a check's conditions holds on no version from `oldest` on.
pub fn is_retired(check: &Check, oldest: impl Fn() -> Option<[u32; 2]>) -> bool {
    let is_version = |it: &Term| &*it.text == "version_info" || it.text.starts_with("go1.");
    let conditions = check.guards.iter().map(|it| &it.term);
    let mut conditions = conditions.filter(|it| it.size < 50 && it.parts().any(is_version));
    conditions.any(|condition| {
        oldest().is_some_and(|[major, minor]| {
            let later = (0..RELEASES).map(|it| [major, minor.saturating_add(it)]);
            let mut supported = later.chain([[major.saturating_add(1), 0]]);
            supported.all(|[major, minor]| {
                [0, 99]
                    .iter()
                    .all(|patch| holds(condition, &[major, minor, *patch]) == Some(false))
            })
        })
    })
}

fn holds(condition: &Term, running: &[u32]) -> Option<bool> {
    let (left, right) = (condition.kid(0), condition.kid(1));
    match (condition.kind, &*condition.text) {
        (Kind::Not, _) => holds(left, running).map(|it| !it),
        (Kind::Name, tag) if tag.bytes().all(|it| b"go.0123456789".contains(&it)) => {
            Some(running >= &version(tag.strip_prefix("go")?)?[..])
        }
        (Kind::Binary, operator) => {
            let order = numbers(left, running)?.cmp(&numbers(right, running)?);
            match operator {
                "<" => Some(order == Ordering::Less),
                "<=" => Some(order != Ordering::Greater),
                "==" => Some(order == Ordering::Equal),
                _ => None,
            }
        }
        _ => None,
    }
}

/// A number, a tuple of them, or a part of `sys.version_info`.
fn numbers(term: &Term, running: &[u32]) -> Option<Vec<u32>> {
    let number = |it: &Term| it.as_number().map(|it| it as u32);
    let whole = || numbers(term.kid(0), running);
    match (term.kind, &*term.text) {
        (Kind::Number, _) => Some(vec![number(term)?]),
        (Kind::List, _) => term.kids.iter().map(number).collect(),
        (Kind::Name | Kind::Member, "version_info") => Some(running.to_vec()),
        (Kind::Member, "major") => Some(vec![*whole()?.first()?]),
        (Kind::Index, _) => Some(vec![*whole()?.get(number(term.kid(1))? as usize)?]),
        (Kind::Slice, _) if number(term.kid(1)).map_or(!term.kid(1).exists(), |it| it == 0) => {
            Some(whole()?.get(..number(term.kid(2))? as usize)?.to_vec())
        }
        _ => None,
    }
}
