//! What the rows of a file have to do with each other: dependencies, and titles that repeat.

use std::collections::HashMap;

use super::{
    Imported, invalid,
    row::{Item, Rows},
};
use crate::{Dependency, List, Result, error::quoted, limits, rules::tidy};

pub(super) fn link(mut rows: Rows) -> Result<Imported> {
    let mut items = std::mem::take(&mut rows.items);
    let names = Names::of(&items);
    for index in 0..items.len() {
        let item = &mut items[index];
        for (cell, must) in std::mem::take(&mut item.needs) {
            let whole = names.find(&cell).is_some();
            let parts = cell
                .split(|c| !whole && matches!(c, ',' | ';' | '\n'))
                .map(str::trim);
            for name in parts
                .filter(|name| !name.is_empty())
                .take(2 * limits::DEPENDENCIES)
            {
                let (place, shown) = (&item.place, quoted(name));
                match names.find_each(name) {
                    Some(found) => item.draft.dependencies.extend(found),
                    None if must => {
                        return Err(invalid(format!(
                            "{place}: it depends on {shown}, which is not in the file; give a row's \
                             title or id, or the whole id of a card on the board"
                        )));
                    }
                    None => rows.warn(format!(
                        "{place}: its link to {shown}, which is not in the file, is left out"
                    )),
                }
            }
        }
        // An item is finished when those beneath it are.
        if let Some(parent) = item.parent {
            items[parent]
                .draft
                .dependencies
                .push(Dependency::Draft(index));
        }
    }
    for item in &mut items {
        let given = std::mem::take(&mut item.draft.dependencies);
        item.draft.dependencies = tidy::distinct("dependencies", given, limits::DEPENDENCIES)
            .map_err(|error| invalid(format!("{}: {error}", item.place)))?;
    }
    tell_apart(&mut items, &mut rows);

    let is_foreign_and_assigned = |item: &&Item| {
        item.draft.past.id.is_none()
            && item.draft.assignee.is_some()
            && item.draft.list == List::Backlog
    };
    let assigned = items.iter().filter(is_foreign_and_assigned).count();
    let mut warnings = rows.warnings();
    if assigned > 0 {
        warnings.push(format!(
            "cards in the backlog with an assignee: {assigned}; only a worker of that name claims them, until `board edit --unassign`"
        ));
    }
    Ok(Imported {
        drafts: items.into_iter().map(|item| item.draft).collect(),
        warnings,
    })
}

/// Rows by their ids and keys, and failing that by their titles.
struct Names(HashMap<String, usize>);

impl Names {
    fn of(items: &[Item]) -> Self {
        let mut names = HashMap::new();
        if items.iter().any(|item| !item.needs.is_empty()) {
            let rows = || items.iter().zip(0..);
            let ids = rows().flat_map(|(item, row)| item.names.iter().map(move |name| (name, row)));
            let own = rows().filter_map(|(item, row)| Some((item.draft.past.id?.to_string(), row)));
            names.extend(own);
            for (name, row) in ids.chain(rows().map(|(item, row)| (&item.draft.title, row))) {
                names.entry(spelling(name)).or_insert(row);
            }
        }
        Self(names)
    }

    fn find(&self, name: &str) -> Option<Dependency> {
        let row = self.0.get(&spelling(name)).copied().map(Dependency::Draft);
        row.or_else(|| name.parse().ok().map(Dependency::Card))
    }

    /// One name, or several with spaces between them.
    fn find_each(&self, text: &str) -> Option<Vec<Dependency>> {
        let words = text.split_whitespace().take(2 * limits::DEPENDENCIES);
        (self.find(text).map(|one| vec![one]))
            .or_else(|| words.map(|word| self.find(word)).collect())
    }
}

fn spelling(name: &str) -> String {
    tidy::folded(&tidy::one_line(name.trim_start_matches('#')))
}

/// A board has one open card to a title. Where the file shows that two rows differ, the later one's
/// title says how.
fn tell_apart(items: &mut [Item], rows: &mut Rows) {
    let mut first = HashMap::new();
    for index in 0..items.len() {
        let item = &items[index];
        if item.draft.past.id.is_some() && item.draft.list == List::Done {
            continue;
        }
        let earlier = *first
            .entry(tidy::folded(&item.draft.title))
            .or_insert(index);
        if earlier == index {
            continue;
        }
        let other = &items[earlier];
        let name = item
            .names
            .first()
            .filter(|name| other.names.first() != Some(name));
        let parent = item.parent.filter(|_| item.parent != other.parent);
        let mark = name.or(parent.map(|parent| &items[parent].draft.title));
        // With neither, it may be the earlier row that is nested.
        let mark = mark
            .map(String::as_str)
            .or((item.parent != other.parent).then_some("overall"));
        let title =
            mark.and_then(|mark| tidy::title(&format!("{} ({mark})", item.draft.title)).ok());
        match title.filter(|title| *first.entry(tidy::folded(title)).or_insert(index) == index) {
            Some(title) => items[index].draft.title = title,
            None if (item.draft.list == List::Done) != (other.draft.list == List::Done) => {}
            None => rows.warn(format!(
                "{}: it has the title of {}, and is taken for the same card",
                item.place, other.place
            )),
        }
    }
}
