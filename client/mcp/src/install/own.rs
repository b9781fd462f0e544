//! The entry for `mcp serve`.

use super::{
    LISTS, Request,
    document::{Document, Kind, Node, Syntax},
    edit::{Edits, quote, quote_all},
    was,
};

pub const NAME: &str = "belay";

/// In `--was`: there was no entry, no list of servers, no JSON object, no file.
const NO_ENTRY: &str = "nothing";
const NO_LIST: &str = "no-list";
const NO_ROOT: &str = "no-object";
const NO_FILE: &str = "no-file";

pub fn add(
    document: Document,
    key: Option<&str>,
    is_new: bool,
    request: &Request,
) -> Result<Document, String> {
    let (root, mut edits) = (&document.root, Edits::new(&document));
    let is_toml = document.syntax == Syntax::Toml;
    let list = match key {
        Some(key) => root.get(key),
        None => LISTS.iter().find_map(|keys| root.at(keys)),
    };
    let key = key.unwrap_or(if is_toml { "mcp_servers" } else { "mcpServers" });
    let args = |shape: &[&str]| {
        let mut words = vec![
            "mcp".into(),
            "serve".into(),
            format!("--was={}", shape.join(",")),
        ];
        words.extend((request.workspace.iter()).flat_map(|it| ["--workspace".into(), it.clone()]));
        format!("[{}]", quote_all(&[&words[..], &request.flags].concat()))
    };
    if let Some(entry) = list.and_then(|it| it.get(NAME)) {
        let serves = |args: &&Node| args.items().iter().any(|it| it.text() == Some("serve"));
        let is_wrapped = |args: &&Node| was(args).is_some_and(|it| it[0] != NO_ENTRY);
        let old = (entry.get("args").filter(|it| serves(it) && !is_wrapped(it)))
            .ok_or("another server is named `belay`")?;
        if let Some(shape) = was(old).filter(|_| request.renew) {
            edits.replace(&old.span, args(&shape));
        }
        return edits.apply();
    }

    let has_root = !matches!(root.kind, Kind::Other);
    let shape = [
        (true, NO_ENTRY),
        (list.is_none(), NO_LIST),
        (!has_root, NO_ROOT),
        (is_new, NO_FILE),
    ];
    let shape: Vec<_> = shape.iter().filter(|it| it.0).map(|it| it.1).collect();
    let command = edits.pair("command", &quote(&request.program));
    let (args, newline) = (edits.pair("args", &args(&shape)), edits.newline);
    let entry = edits.pair(NAME, &format!("{{ {command}, {args} }}"));
    let new_list = edits.pair(key, &format!("{{ {entry} }}"));
    match list.map(|it| (it, &it.kind)) {
        Some((list, Kind::Braces(members))) => edits.add_member(list, members.last(), &entry),
        None | Some((_, Kind::Section(_))) if is_toml => {
            let section = format!("[{key}.{NAME}]{newline}{command}{newline}{args}");
            append(&mut edits, &section);
        }
        None if has_root => edits.add_member(root, root.members().last(), &new_list),
        None => append(&mut edits, &format!("{{ {new_list} }}")),
        Some(_) => return Err(format!("`{key}` is not a table")),
    }
    edits.apply()
}

/// Also says whether the file is to go: `add` made it, and it holds nothing else.
pub fn remove(document: Document) -> Result<(Document, bool), String> {
    let (root, mut edits) = (&document.root, Edits::new(&document));
    let found = LISTS.iter().find_map(|keys| {
        let list = root.at(keys)?;
        let entry = list.member(NAME)?;
        let shape = was(entry.value.get("args")?).filter(|it| it[0] == NO_ENTRY)?;
        Some((keys[0], list, entry, shape))
    });
    let Some((key, list, entry, shape)) = found else {
        return Ok((document, false));
    };
    let goes = |flag, table: &Node| shape.contains(&flag) && table.members().len() == 1;
    match root.member(key) {
        _ if matches!(entry.value.kind, Kind::Section(_)) => {
            remove_section(&mut edits, &entry.value)
        }
        Some(_) if goes(NO_LIST, list) && goes(NO_ROOT, root) => {
            cut(&mut edits, root.span.start, root.span.end)
        }
        Some(member) if goes(NO_LIST, list) => edits.remove_member(root, member),
        _ => edits.remove_member(list, entry),
    }
    let after = edits.apply()?;
    let is_blank = after.text.split_whitespace().collect::<String>() == after.syntax.blank().trim();
    Ok((after, is_blank && shape.contains(&NO_FILE)))
}

/// With the sections beneath it, which a client may have added.
fn remove_section(edits: &mut Edits, section: &Node) {
    let is_section = |node: &&Node| matches!(node.kind, Kind::Section(_));
    let values = || section.members().iter().map(|it| &it.value);
    if edits.document.raw(section).starts_with('[') {
        let ends = values().filter(|it| !is_section(it)).map(|it| it.span.end);
        cut(
            edits,
            section.span.start,
            ends.fold(section.span.end, usize::max),
        );
    }
    values()
        .filter(is_section)
        .for_each(|it| remove_section(edits, it));
}

/// After a blank line, and before the file's last line break.
fn append(edits: &mut Edits, block: &str) {
    let (text, newline) = (&edits.document.text, edits.newline);
    match text.is_empty() {
        true => edits.insert(0, format!("{block}{newline}")),
        false => {
            let end = text.strip_suffix(newline).unwrap_or(text).len();
            edits.insert(end, format!("{newline}{newline}{block}"));
        }
    }
}

/// Takes out a block, with the line breaks that [`append`] gives it.
fn cut(edits: &mut Edits, start: usize, end: usize) {
    let (text, newline) = (&edits.document.text, edits.newline);
    let before = (0..2).fold(&text[..start], |it, _| {
        it.strip_suffix(newline).unwrap_or(it)
    });
    let is_all = start == 0 && &text[end..] == newline;
    edits.replace(&(before.len()..if is_all { text.len() } else { end }), "");
}
