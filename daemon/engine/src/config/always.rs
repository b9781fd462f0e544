//! Adding the rules of an "always", or a grant, to the user's `config.toml`, and changing nothing else in it.

use std::{fs, io, path::Path};

use belay_common::file::replace;
use belay_policy::Addition;
use parking_lot::Mutex;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::File;
use crate::{
    engine::Engine,
    error::{Error, Result},
};

impl Engine {
    pub fn add_rules(&self, additions: &[Addition]) -> Result<()> {
        let items = Vec::from_iter(additions.iter().map(|it| (it.key.name(), &*it.rule)));
        self.add_to_lists("policy", &items, || Ok(()))
    }

    /// Each item is a key of `table`, and what its list gains. `before` runs once all is ready to be
    /// written, and can still prevent that.
    pub(super) fn add_to_lists(
        &self,
        table: &str,
        items: &[(&str, &str)],
        before: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        static EDITING: Mutex<()> = Mutex::new(());
        let (_alone, path) = (EDITING.lock(), self.locations.config_file());
        // Dotfile managers link it.
        let path = path.canonicalize().unwrap_or(path);
        let refuse = |problem: String| Error::Config {
            file: path.clone(),
            problem: format!("the rule cannot be added: {problem}"),
            hint: Some("allow it once, and add the rule by hand".into()),
        };
        let old = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                String::new()
            }
            other => other.map_err(|error| refuse(error.to_string()))?,
        };
        belay_settings::parse::<File>(&path, &old)?;
        let permissions = path.metadata().ok().map(|it| it.permissions());
        if permissions.as_ref().is_some_and(|it| it.readonly()) {
            return Err(refuse("the file is read-only".into()));
        }
        let new = with_items(&old, table, items).map_err(refuse)?;
        if new.len() as u64 > belay_settings::MAX_BYTES {
            return Err(refuse("the file would be larger than 1 MiB".into()));
        }
        belay_settings::parse::<File>(&path, &new).map_err(|error| refuse(error.to_string()))?;
        before()?;
        fs::create_dir_all(path.parent().unwrap_or(Path::new("/")))
            .and_then(|()| replace(&path, new.as_bytes(), permissions))
            .map_err(|error| refuse(error.to_string()))
    }
}

fn with_items(old: &str, name: &str, items: &[(&str, &str)]) -> Result<String, String> {
    let text = old.trim_start_matches('\u{feff}');
    let mark = &old[..old.len() - text.len()];
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut document: DocumentMut = text.parse().map_err(|error| format!("{error}"))?;
    // Comments at the end of the file would otherwise end up below a new table.
    let mut table = Table::new();
    if !document
        .iter()
        .any(|(key, _)| key.eq_ignore_ascii_case(name))
        && !text.is_empty()
    {
        let closing = document.trailing().as_str().unwrap_or_default().trim_end();
        let gap = if closing.is_empty() { "\n" } else { "\n\n" };
        table.decor_mut().set_prefix(format!("{closing}{gap}"));
        document.set_trailing("");
    }
    let table = entry(document.as_table_mut(), name, Item::Table(table));
    let table = (table.as_table_like_mut()).ok_or_else(|| format!("`{name}` is not a table"))?;
    for &(key, rule) in items {
        let list = entry(table, key, toml_edit::value(Array::new()));
        let list = (list.as_array_mut()).ok_or_else(|| format!("`{key}` is not a plain list"))?;
        if !list.iter().any(|it| it.as_str() == Some(rule)) {
            append(list, rule);
        }
    }
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(format!(
        "{mark}{}",
        document.to_string().replace('\n', line_end)
    ))
}

/// The item of that name in any letter case, or a new one.
fn entry<'a>(table: &'a mut dyn TableLike, name: &str, new: Item) -> &'a mut Item {
    let written = table.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    let key = written.map_or(name, |(key, _)| key).to_owned();
    table.entry(&key).or_insert(new)
}

/// A list with an item to a line keeps that form, and the comment after its last item stays there.
fn append(list: &mut Array, rule: &str) {
    let last = list
        .iter()
        .last()
        .map(|it| it.decor().clone())
        .unwrap_or_default();
    let text = |it: Option<&toml_edit::RawString>| {
        it.and_then(|it| it.as_str()).unwrap_or_default().to_owned()
    };
    let closing = text(last.suffix()) + &text(Some(list.trailing()));
    let Some((remark, end)) = closing.rsplit_once('\n') else {
        return list.push(rule);
    };
    let prefix = text(last.prefix());
    let indent = prefix
        .rsplit_once('\n')
        .map_or("    ", |(_, indent)| indent);
    list.iter_mut()
        .last()
        .into_iter()
        .for_each(|it| it.decor_mut().set_suffix(""));
    list.push_formatted(toml_edit::Value::from(rule).decorated(format!("{remark}\n{indent}"), ""));
    list.set_trailing_comma(true);
    list.set_trailing(format!("\n{end}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_the_file_stays_as_it_was() {
        let additions = [("allow", "Bash(make)")];
        for (old, new) in [
            ("", "[policy]\nallow = [\"Bash(make)\"]\n"),
            ("# Mine.", "# Mine.\n\n[policy]\nallow = [\"Bash(make)\"]\n"),
            (
                "[audit]\n",
                "[audit]\n\n[policy]\nallow = [\"Bash(make)\"]\n",
            ),
            (
                "\u{feff}[Policy]\r\nALLOW = ['a'] # Why.\r\n",
                "\u{feff}[Policy]\r\nALLOW = ['a', \"Bash(make)\"] # Why.\r\n",
            ),
            (
                "policy.allow = [\n  'a' # Why.\n]\n",
                "policy.allow = [\n  'a', # Why.\n  \"Bash(make)\",\n]\n",
            ),
            (
                "[policy]\nallow = [\n  'a', # Why.\n]\n",
                "[policy]\nallow = [\n  'a', # Why.\n  \"Bash(make)\",\n]\n",
            ),
        ] {
            assert_eq!(with_items(old, "policy", &additions).unwrap(), new);
            assert_eq!(with_items(new, "policy", &additions).unwrap(), new);
        }
    }
}
