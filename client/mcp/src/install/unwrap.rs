//! Returning one server's entry to what it was.

use super::{
    document::Node,
    edit::Edits,
    was,
    wrap::{BEARER, HEADER_KEYS, HTTP_TYPES, URL_KEYS},
};

/// Does nothing to an entry that `install` did not make.
pub fn server(edits: &mut Edits, entry: &Node) -> Option<()> {
    let (table, program) = entry.program()?;
    let args = table.member("args")?;
    let (shape, items) = (was(&args.value)?, args.value.items());
    let among = |keys: &[&'static str]| keys.iter().copied().find(|it| shape.contains(it));
    let url_key = among(&URL_KEYS);
    let marker = if url_key.is_some() { "--url" } else { "--" };
    let at = 1 + items.iter().position(|it| it.text() == Some(marker))?;
    edits.replace(&program.value.span, edits.document.raw(items.get(at)?));

    let Some(url_key) = url_key else {
        match shape.contains(&"args") || items.len() > at + 1 {
            true => edits.behead(&args.value, at + 1),
            false => edits.remove_member(table, args),
        }
        return Some(());
    };
    edits.reword(&program.key_span, url_key);
    edits.remove_member(table, args);
    if let Some((kind, word)) = table.get("type").zip(among(&HTTP_TYPES)) {
        edits.reword(&kind.span, word);
    }
    if let Some((headers, key)) = table.member("env").zip(among(&HEADER_KEYS)) {
        edits.reword(&headers.key_span, key);
    }
    let (bearer, key) = table.member("env_vars").zip(among(&[BEARER]))?;
    edits.replace(
        &bearer.value.span,
        edits.document.raw(bearer.value.items().first()?),
    );
    edits.reword(&bearer.key_span, key);
    Some(())
}
