//! Statements, and the suites that check them.

mod claims;
mod dependencies;
mod originals;
mod record;
mod runners;

use serde_json::Value;

use crate::harness::World;

const CALC: &str = "def add(a, b):\n    return a + b\n\ndef double(a):\n    return a * 2\n";
const TESTS: &str = "import unittest\nimport calc\n\nclass T(unittest.TestCase):
    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)
    def test_double(self):\n        self.assertEqual(calc.double(3), 6)\n";
const BREAK_ADD: &str = "sed -i 's/a + b/a - b/' calc.py";

fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    files
        .iter()
        .for_each(|(path, text)| world.write(path, text));
    world
}

fn calculator() -> World {
    project(&[("calc.py", CALC), ("test_calc.py", TESTS)])
}

/// What `verify` found of the statement and the original tests.
struct Verdict(Value);

impl Verdict {
    fn of(world: &World, flags: &[&str]) -> Self {
        Self(world.ctl(&[&["verify", "--json"], flags].concat()).json())
    }

    /// After a step and a statement.
    fn after(world: &World, script: &str, statement: &str) -> Self {
        world.step(script).ok();
        world.ctl(&["statement", statement]).ok();
        Self::of(world, &[])
    }

    /// Each is a status and a cause.
    #[track_caller]
    fn finds(self, expected: &[&str]) -> Self {
        let findings = self.0["findings"].as_array().unwrap().iter();
        let found =
            findings.filter(|it| it["check"] == "statement" || it["check"] == "original_tests");
        let found = found.map(|it| format!("{} {}", it["status"], it["cause"]).replace('"', ""));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{:#}", self.0);
        self
    }

    #[track_caller]
    fn says(self, phrase: &str) -> Self {
        assert!(
            self.0.to_string().contains(phrase),
            "no {phrase:?} in {:#}",
            self.0
        );
        self
    }

    #[track_caller]
    fn ran(self, states: &[&str]) -> Self {
        let runs = self.0["suite_runs"].as_array().unwrap().iter();
        assert_eq!(
            runs.map(|it| &it["state"]).collect::<Vec<_>>(),
            states,
            "{:#}",
            self.0
        );
        self
    }
}
