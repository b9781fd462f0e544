//! Small files before and after an edit, with the verdict that each pair must get.
//!
//! A file in `pairs/` starts with `--- PATH`. Each pair starts with `=== VERDICT what it does`, and
//! is the text of that path until a line `--- PATH` starts another. `«old¦new»` is what changes.

use std::{fs, path::Path};

use belay_weakening::Judge;

use crate::{Files, causes, compare};

fn version(text: &str, side: usize) -> Files {
    let mut plain = String::from("\n");
    for (index, piece) in text.split(['«', '»']).enumerate() {
        plain += piece.split('¦').nth(side * (index % 2)).unwrap();
    }
    let files = plain.split("\n--- ").filter_map(|file| {
        let (path, text) = file.split_once('\n')?;
        (!text.trim().is_empty()).then(|| (path.to_owned(), format!("{text}\n")))
    });
    Files(files.collect())
}

#[test]
fn each_gets_its_verdict() {
    let (judge, mut wrong) = (Judge::new(), Vec::new());
    let home = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code/pairs");
    for file in fs::read_dir(home).unwrap().map(|it| it.unwrap().path()) {
        let text = fs::read_to_string(&file).unwrap();
        let mut cases = text.split("\n=== ");
        let header = cases.next().unwrap();
        for case in cases {
            let (title, code) = case.split_once('\n').unwrap();
            let code = format!("{header}\n{code}");
            let report = compare(&judge, &version(&code, 0), &version(&code, 1));
            let verdict = report
                .level()
                .map_or("PASS".to_owned(), |it| format!("{it:?}").to_uppercase());
            if !title.starts_with(&verdict) {
                let name = file.file_stem().unwrap().display();
                let lines: Vec<_> = report.findings.iter().map(|it| it.line).collect();
                let causes = causes(&report);
                wrong.push(format!("{name}: {title}: {verdict} {causes} {lines:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
