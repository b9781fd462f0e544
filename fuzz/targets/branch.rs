//! A remote's URL, a card's text, and a worktree's record.
#![cfg_attr(fuzzing, no_main)]

use belay_branch::{Project, Record, text};

fn check(data: &[u8]) {
    if let Ok(record) = Record::parse(data) {
        assert_eq!(Record::parse(&record.to_bytes()).unwrap(), record);
    }
    assert!(!text::complaint(data).contains(char::is_control));
    let words = String::from_utf8_lossy(data);
    if let Some(Project { host, path, .. }) = Project::parse(&words) {
        for part in path.split('/').chain([&*host]) {
            assert!(!part.is_empty() && !part.starts_with('-') && !part.contains(['@', ' ']));
        }
    }
    assert!(!text::slug(&words).starts_with('-'));
    let fenced = text::fenced(&words);
    let fence = fenced.lines().last().unwrap();
    assert_eq!(fenced.matches(fence).count(), 2);
}

belay_fuzz::target!(check);
