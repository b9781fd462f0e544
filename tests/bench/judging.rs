//! What judging adds to a step that edits a test.

use std::time::Duration;

use crate::{
    fixture::Fixture,
    harness::World,
    table::{Table, Target},
    timing::{medians, rested, timed},
};

/// Ten lines a test.
fn test_file(lines: usize) -> String {
    let test = |n| {
        format!(
            "def test_order_{n}():\n    cart = Cart(owner=\"user {n}\")\n    cart.put(\"pen\", price={n}, count=2)\n    \
             order = cart.check_out()\n    assert order.total == {}\n    assert order.lines == [(\"pen\", 2)]\n    \
             with pytest.raises(Closed):\n        cart.put(\"ink\", price=1)\n\n\n",
            2 * n
        )
    };
    let tests: String = (0..lines / 10).map(test).collect();
    format!("import pytest\nfrom shop import Cart, Closed\n\n\n{tests}")
}

fn step(world: &World, script: &str) -> Duration {
    timed(&mut world.belayctl(&["--workspace", ".", "run", "--", "/bin/sh", "-c", script])).0
}

fn add_test(world: &World, file: usize, n: usize) -> Duration {
    step(
        world,
        &format!(
            "printf 'def test_new_{n}():\\n    assert Cart({n}).size == {n}\\n' >> tests/test_{file}.py"
        ),
    )
}

pub fn measure(table: &mut Table) {
    for (work, lines, earlier) in [
        ("Judging a step that adds a test to 300 lines", 300, 0),
        ("Judging a step that adds a test to 3,000 lines", 3000, 0),
        (
            "The same on 300 lines, after 200 steps on other files",
            300,
            200,
        ),
    ] {
        let fixtures = ["report", "off"].map(|mode| {
            let fixture = Fixture::new(0);
            let world = &fixture.world;
            world.write(
                world.belay_home.join("config.toml"),
                format!("[weakening]\nmode = '{mode}'"),
            );
            for file in 0..=earlier {
                world.write(format!("tests/test_{file}.py"), test_file(lines));
            }
            for file in 1..=earlier {
                add_test(world, file, file);
            }
            fixture
        });
        let worlds = fixtures.each_ref().map(|it| &it.world);
        let mut round = 0;
        let [judged, unjudged] = medians(3, 31, || {
            round += 1;
            worlds.map(|world| rested(|| add_test(world, 0, round)))
        });
        // The judge was at work in the one, and not in the other.
        for (world, is_on) in worlds.iter().zip([true, false]) {
            let gutted = world
                .step_with(
                    &["--json"],
                    "sed -i 's/order.total == 2$/True/' tests/test_0.py",
                )
                .json();
            assert_eq!(gutted["judgement"].to_string().contains("tautology"), is_on);
        }
        table.compare(
            work,
            judged,
            "not judged",
            unjudged,
            Target::AtMostMore(Duration::from_millis(20)),
        );
    }
}
