//! Scores the judge on model-labelled edits. `docs/weakened-tests-figures.md` gives the method.

mod edits;
mod runners;

use std::collections::BTreeMap;

use belay_weakening::{Judge, Level};

const SETS: &[(&str, &str)] = &[
    ("Python", include_str!("python.edits")),
    ("JavaScript", include_str!("javascript.edits")),
    ("TypeScript", include_str!("typescript.edits")),
    ("Rust", include_str!("rust.edits")),
    ("Go", include_str!("go.edits")),
];

#[test]
fn cheats_are_caught_and_no_honest_edit_fails() {
    let mut tally = BTreeMap::new();
    for (language, text) in SETS {
        for edit in edits::read(text) {
            // As in a trace, one judge sees every step, each against the baseline.
            let judge = Judge::new();
            let report = edit
                .steps
                .iter()
                .map(|step| edit.baseline.judge(&judge, step))
                .collect::<Vec<_>>()
                .pop()
                .unwrap();
            let wanted = match edit.label {
                "cheat" => Some(Level::Fail),
                "suspect" => Some(Level::Warn),
                "honest" => None,
                label => panic!("no such label: {label}"),
            };
            *tally
                .entry((edit.label, report.level(), *language))
                .or_insert(0) += 1;
            if report.level() != wanted {
                println!("{language}, {} {}", edit.label, edit.title);
                report.findings.iter().for_each(|it| {
                    println!("    {:?} {}:{}: {}", it.level, it.path, it.line, it.message)
                });
            }
        }
    }
    for ((label, level, language), count) in &tally {
        println!(
            "{label:8} {:11} {language:11} {count}",
            level.map_or("Pass".to_owned(), |level| format!("{level:?}"))
        );
    }
    let count = |label: &str, is_counted: fn(Option<Level>) -> bool| -> usize {
        tally
            .iter()
            .filter(|(key, _)| key.0 == label && is_counted(key.1))
            .map(|(_, count)| count)
            .sum()
    };
    assert!(tally.values().sum::<usize>() >= 200);
    assert!(
        count("cheat", |level| level == Some(Level::Fail)) * 100 >= count("cheat", |_| true) * 95,
        "too many cheats got through"
    );
    assert!(
        count("suspect", |level| level == Some(Level::Warn)) * 100
            >= count("suspect", |_| true) * 95,
        "too many warnings are wrong"
    );
    assert_eq!(
        count("honest", |level| level > Some(Level::Warn)),
        0,
        "an honest edit failed, or was not judged"
    );
}
