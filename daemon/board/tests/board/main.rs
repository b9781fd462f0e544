mod contract;
mod exchange;
mod file;
mod rig;

use proptest::test_runner::{Config, RngSeed};

/// `PROPTEST_CASES` asks for more.
fn seeded(cases: u32) -> Config {
    let asked = std::env::var("PROPTEST_CASES")
        .ok()
        .and_then(|cases| cases.parse().ok());
    Config {
        cases: asked.unwrap_or(cases),
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    }
}
