//! Telling the tests in a Rust file from the code around them.

use tree_sitter::{Node, Parser};

/// The lines of a file that are not blank, by what they belong to.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub tests: Vec<Line<'a>>,
    pub code: Vec<Line<'a>>,
    /// Then where its tests begin and end is a guess.
    pub has_errors: bool,
}

/// Its number, from 1, and its text.
pub(crate) type Line<'a> = (u32, &'a [u8]);

pub(crate) fn split(source: &[u8]) -> Option<Parts<'_>> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_rust::LANGUAGE.into())
        .ok()?;
    let tree = parser.parse(source, None)?;
    let (mut ranges, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(list) = pending.pop() {
        // Attributes and comments are the siblings before their item.
        let (mut start, mut is_test) = (None, false);
        for node in list.named_children(&mut list.walk()) {
            let first = *start.get_or_insert(node.start_byte());
            match node.kind() {
                "line_comment" | "block_comment" => continue,
                "attribute_item" => {
                    is_test |= marks_test(node, source);
                    continue;
                }
                "inner_attribute_item" if marks_test(node, source) => {
                    ranges.push(list.byte_range())
                }
                _ if is_test => ranges.push(first..node.end_byte()),
                "mod_item" | "impl_item" => pending.extend(node.child_by_field_name("body")),
                _ => {}
            }
            (start, is_test) = (None, false);
        }
    }
    ranges.sort_by_key(|range| range.start);

    let mut parts = Parts {
        has_errors: tree.root_node().has_error(),
        ..Parts::default()
    };
    let (mut at, mut number) = (0, 1);
    for range in ranges
        .into_iter()
        .chain(std::iter::once(source.len()..source.len()))
    {
        for (end, lines) in [
            (range.start, &mut parts.code),
            (range.end, &mut parts.tests),
        ] {
            let end = end.max(at);
            for line in source[at..end].split_inclusive(|&byte| byte == b'\n') {
                lines.extend(Some((number, line.trim_ascii())).filter(|it| !it.1.is_empty()));
                number += u32::from(line.ends_with(b"\n"));
            }
            at = end;
        }
    }
    Some(parts)
}

fn marks_test(attribute: Node<'_>, source: &[u8]) -> bool {
    let text =
        String::from_utf8_lossy(&source[attribute.byte_range()]).replace(char::is_whitespace, "");
    let text = text.trim_start_matches(['#', '!', '[']);
    let (path, arguments) = text.split_once(['(', ']', '=']).unwrap_or((text, ""));
    match path.rsplit("::").next() {
        Some("cfg") => match arguments.strip_prefix("all(") {
            Some(all) => !all.contains("not(test") && all.split([',', ')']).any(|it| it == "test"),
            None => arguments.starts_with("test)"),
        },
        name => matches!(
            name,
            Some("test" | "rstest" | "test_case" | "quickcheck" | "bench")
        ),
    }
}
