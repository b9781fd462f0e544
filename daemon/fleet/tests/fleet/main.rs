mod answers;
mod crews;
mod findings;
mod profiles;
mod prompts;
mod rescans;

use belay_fleet::Profile;
use proptest::test_runner::{Config, RngSeed};

/// A profile with this front matter.
fn profile(front: &str) -> Profile {
    Profile::parse("w.md".as_ref(), &format!("---\n{front}\n---\nBe brief.\n")).unwrap()
}

fn seeded() -> Config {
    Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
