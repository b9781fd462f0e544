//! The examples in documentation that runners execute, rewritten as plain tests on the same lines.

use std::{collections::HashMap, fmt::Write};

const RUST_FLAGS: &[&str] = &[
    "",
    "rust",
    "ignore",
    "no_run",
    "should_panic",
    "compile_fail",
];

fn comment(line: &str) -> Option<&str> {
    let line = line.trim_start();
    line.strip_prefix("///")
        .or(line.strip_prefix("//!"))
        .map(str::trim)
}

/// The name after the first of `keywords` in a line that declares something.
fn declared<'a>(line: &'a str, keywords: &[&str]) -> Option<&'a str> {
    let words = line
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty());
    words
        .take(6)
        .skip_while(|word| !keywords.contains(word))
        .nth(1)
}

/// Empty if the file has no example.
pub fn rust(source: &str) -> String {
    if !source.contains("```") {
        return String::new();
    }
    let lines: Vec<_> = source.lines().collect();
    // An example is named after the item below it.
    let mut names = vec!["module"; lines.len() + 1];
    for (index, line) in lines.iter().enumerate().rev() {
        let own = declared(
            line,
            &[
                "fn",
                "struct",
                "enum",
                "trait",
                "mod",
                "type",
                "macro_rules",
            ],
        )
        .filter(|_| comment(line).is_none());
        names[index] = if line.starts_with("//!") {
            "module"
        } else {
            own.unwrap_or(names[index + 1])
        };
    }
    let (mut code, mut inside, mut has_main) = (String::new(), None, false);
    for (line, name) in lines.iter().zip(names) {
        let text = comment(line);
        match (text.and_then(|text| text.strip_prefix("```")), inside) {
            (Some(flags), None) => {
                let is_rust = flags
                    .split(',')
                    .all(|flag| RUST_FLAGS.contains(&flag.trim()) || flag.contains("edition"));
                let mark = match flags {
                    _ if flags.contains("should_panic") => "#[should_panic]",
                    _ if RUST_FLAGS[2..].iter().any(|flag| flags.contains(flag)) => "#[ignore]",
                    _ => "",
                };
                if is_rust {
                    let _ = write!(code, "#[test] {mark} fn doc_{name}() {{");
                }
                (inside, has_main) = (Some(is_rust), false);
            }
            (fence, Some(is_rust)) if fence.is_some() || text.is_none() => {
                code += match (is_rust, has_main) {
                    (true, true) => "main(); }",
                    (true, false) => "}",
                    _ => "",
                };
                inside = None;
            }
            (_, Some(true)) => {
                let text = text.unwrap_or_default();
                has_main |= text.contains("fn main(");
                code += if text == "#" {
                    ""
                } else {
                    text.strip_prefix("# ").unwrap_or(text)
                };
            }
            _ => {}
        }
        code.push('\n');
    }
    code.trim_end().to_owned()
}

/// Each example with output becomes a test that compares the two. Empty if there is none.
pub fn python(source: &str) -> String {
    let lines: Vec<_> = source.lines().map(str::trim).collect();
    let (mut code, mut name, mut counts) = (String::new(), "module", HashMap::new());
    for (index, line) in lines.iter().enumerate() {
        if let Some(example) = line.strip_prefix(">>> ") {
            let is_output = |line: &&&str| {
                !line.is_empty()
                    && !line.starts_with(">>>")
                    && !line.starts_with("\"\"\"")
                    && !line.starts_with("'''")
            };
            let output: Vec<_> = lines[index + 1..]
                .iter()
                .take_while(is_output)
                .copied()
                .collect();
            let (example, flags) = example.split_once("# doctest:").unwrap_or((example, ""));
            let skip = if flags.contains("+SKIP") {
                "pytest.skip(); "
            } else {
                ""
            };
            if !output.is_empty() {
                let (example, output) = (example.trim(), output.join(" "));
                let number = counts.entry(name).and_modify(|it| *it += 1).or_insert(1);
                let _ = write!(
                    code,
                    "def test_doc_{name}_{number}(): {skip}assert shown({example:?}) == {output:?}"
                );
            }
        } else if line.ends_with([':', '(']) {
            name = declared(line, &["def", "class"]).unwrap_or(name);
        }
        code.push('\n');
    }
    code.trim_end().to_owned()
}
