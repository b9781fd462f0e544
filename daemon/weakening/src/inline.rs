//! Putting a Rust file's original tests back among its present code.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use crate::MAX_FILE_BYTES;

const MAX_NESTING: usize = 32;

/// The items of a Rust file that exist only for its tests.
#[derive(Default)]
pub struct InlineTests<'a> {
    source: &'a [u8],
    /// With the path of the inline module that each is in.
    items: Vec<(String, Range<usize>)>,
    /// Where each other module's body ends.
    ends: Vec<(String, usize)>,
}

impl<'a> InlineTests<'a> {
    /// `None` if it is too large to parse.
    pub fn find(source: &'a [u8]) -> Option<Self> {
        let mut parser = Parser::new();
        parser
            .set_language(&tree_sitter_rust::LANGUAGE.into())
            .ok()?;
        let tree = (source.len() <= MAX_FILE_BYTES).then(|| parser.parse(source, None))??;
        let mut tests = Self {
            source,
            ends: vec![(String::new(), source.len())],
            ..Self::default()
        };
        tests.visit(tree.root_node(), "", 0);
        Some(tests)
    }

    fn visit(&mut self, body: Node<'_>, module: &str, depth: usize) {
        let (mut start, mut is_test) = (None, false);
        for item in body.named_children(&mut body.walk()) {
            let text = |node: Node<'_>| String::from_utf8_lossy(&self.source[node.byte_range()]);
            match item.kind() {
                "attribute_item" => is_test |= marks_a_test(&text(item)),
                "line_comment" | "block_comment" if item.child_by_field_name("outer").is_none() => {
                    continue;
                }
                "line_comment" | "block_comment" => {}
                kind => {
                    let start = start.take().unwrap_or(item.start_byte());
                    let field = |name| item.child_by_field_name(name);
                    if std::mem::take(&mut is_test) {
                        self.items.push((module.into(), start..item.end_byte()));
                    } else if let ("mod_item", Some(name), Some(body)) =
                        (kind, field("name"), field("body"))
                        && depth < MAX_NESTING
                    {
                        let module = format!("{module}::{}", text(name));
                        self.ends
                            .push((module.clone(), body.end_byte().saturating_sub(1)));
                        self.visit(body, &module, depth + 1);
                    }
                    continue;
                }
            }
            start.get_or_insert(item.start_byte());
        }
    }

    /// The text of each, in order.
    pub fn texts(&self) -> impl Iterator<Item = &'a [u8]> {
        self.items
            .iter()
            .map(|(_, range)| &self.source[range.clone()])
    }

    /// This file, with `original`'s tests in place of its own. Those of a module that it does not
    /// have are left out.
    pub fn replaced_by(&self, original: &InlineTests<'_>) -> Vec<u8> {
        if self.texts().eq(original.texts()) {
            return self.source.into();
        }
        let mut edits: Vec<(Range<usize>, &[u8])> = Vec::new();
        edits.extend(
            self.items
                .iter()
                .map(|(_, range)| (range.clone(), &b""[..])),
        );
        let ends: std::collections::HashMap<_, _> = self.ends.iter().cloned().collect();
        for ((module, _), text) in original.items.iter().zip(original.texts()) {
            edits.extend(ends.get(module).map(|&end| (end..end, text)));
        }
        edits.sort_by_key(|(range, _)| range.start);
        let (mut result, mut at) = (Vec::new(), 0);
        for (range, text) in edits {
            result.extend([&self.source[at..range.start.max(at)], b"\n", text].concat());
            at = at.max(range.end);
        }
        result.extend(&self.source[at..]);
        result
    }
}

fn marks_a_test(attribute: &str) -> bool {
    let attribute: String = attribute.split_whitespace().collect();
    let path = attribute[2.min(attribute.len())..].split(['(', ']']).next();
    match path.and_then(|path| path.rsplit("::").next()) {
        Some("cfg") => ["#[cfg(test)", "#[cfg(all(test,"]
            .iter()
            .any(|it| attribute.starts_with(it)),
        name => matches!(name, Some("test" | "rstest" | "test_case")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(now: &str, original: &str) -> String {
        let [now, original] = [now, original].map(|it| InlineTests::find(it.as_bytes()).unwrap());
        let result = String::from_utf8(now.replaced_by(&original)).unwrap();
        result.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_code_is_new_and_the_tests_are_old() {
        assert_eq!(
            replaced(
                "fn new() {}\n/// Doc.\n#[cfg(test)]\nmod tests;\nmod a { fn b() {} #[tokio::test] async fn t2() {} }",
                "fn old() {}\n#[cfg(test)]\n// Why.\nmod tests { #[test] fn t() {} }\nmod a { #[test] fn t1() {} }\nmod gone { #[test] fn t() {} }",
            ),
            "fn new() {} mod a { fn b() {} #[test] fn t1() {}} #[cfg(test)] // Why. mod tests { #[test] fn t() {} }"
        );
    }

    #[test]
    fn what_only_looks_like_a_test_stays() {
        let now = "#[cfg(not(test))] fn a() {} const B: &str = \"#[cfg(test)] mod c {}\";";
        assert_eq!(replaced(now, ""), now);
    }
}
