//! A scout in a crew.

use super::{FIX, Shop, answer};
use crate::harness::wait_for;

#[test]
fn a_scout_looks_at_each_new_commit_and_splits_requests() {
    let Some(shop) = Shop::new() else { return };
    shop.host(&format!("{FIX}; git commit -qam Mend"));
    let split = answer(
        r#""cards": [{"title": "Add halving", "body": "In calc.py.", "gates": ["unittest"]}],
           "clauses": [{"text": "Halve", "card": 1}, {"text": "Be popular", "gap": "No code does that."}]"#,
    );
    shop.worker("lookout", "role: scout\npasses: 1", &split);
    shop.fleet("start lookout").exits(0);
    let request = shop.add("Halve, and be popular", &["--label", "request"]);
    shop.until_card(&request, "done");
    let titles = |list: &str| {
        let cards = shop.json(&["board", "list"]);
        let cards = cards
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["list"] == list);
        Vec::from_iter(cards.map(|it| it["title"].as_str().unwrap().to_owned()))
    };
    assert_eq!(titles("backlog"), ["Add halving"]);
    assert_eq!(titles("blocked").len(), 1);

    shop.host("git revert --no-edit HEAD");
    wait_for("the failing suite to be filed", || {
        titles("backlog").len() == 2
    });
    assert_eq!(
        shop.log("lookout")
            .matches("looking for failing suites")
            .count(),
        2
    );
}
