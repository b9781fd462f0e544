//! A worker profile, a crew, or what an agent prints.
#![cfg_attr(fuzzing, no_main)]

use belay_fleet::{
    Profile, Role,
    answer::{self, Cover},
    crew::Roster,
};

fn check(data: &[u8]) {
    let text = &*String::from_utf8_lossy(data).replace('\r', "");
    let resaved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let profile = |text| Profile::parse("w.md".as_ref(), text).ok();
    assert_eq!(profile(text), profile(&resaved));
    if let Some(profile) = profile(text) {
        assert!(profile.passes > 0 || profile.role == Role::Scanner);
        let argv = profile.invocation("\u{1f0a1}").argv;
        let is_whole =
            |it: &String| it == "\u{1f0a1}" || profile.agent.contains(it) || it.is_ascii();
        assert!(argv.iter().all(is_whole));
    }
    let roster = |text| Roster::parse("c.toml".as_ref(), text).ok();
    assert_eq!(roster(text), roster(&resaved));

    if let Ok(review) = answer::review(text, "c0ffee", 1) {
        assert!(!review.approved || review.decisions[0].passed);
    }
    if let Ok(split) = answer::split(text, "c0ffee", &["pytest".into()]) {
        assert!(split.clauses.len() <= answer::MAX_CLAUSES);
        for (at, card) in split.cards.iter().enumerate() {
            assert!(split.clauses.iter().any(|it| it.cover == Cover::Card(at)));
            assert!(card.after.iter().all(|it| *it < at));
        }
    }
    let last = format!(
        "{text}\n{}",
        r#"{"nonce": "c0ffee", "verdict": "reject", "notes": "x"}"#
    );
    assert_eq!(answer::review(&last, "c0ffee", 0).unwrap().notes, "x");
}

belay_fuzz::target!(check);
