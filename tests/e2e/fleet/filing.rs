//! The cards that a scout files.

use serde_json::{Value, json};

use super::{Shop, answer};

fn cards(shop: &Shop) -> Vec<Value> {
    let all = shop.json(&["board", "list"]);
    let ids = all
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["id"].as_str().unwrap());
    ids.map(|id| shop.card(id)).collect()
}

#[test]
fn a_failing_suite_is_filed_once_for_each_commit() {
    let Some(shop) = Shop::new() else { return };
    shop.worker(
        "lookout",
        "role: scout\npasses: 1\nlabels: [build]",
        "exit 1",
    );
    let survey = || {
        shop.fleet("run lookout").exits(0);
        cards(&shop)
    };
    let [card] = &survey()[..] else {
        panic!("{:#?}", cards(&shop))
    };
    assert_eq!(
        json!([card["gates"], card["labels"]]),
        json!([["unittest"], ["build"]])
    );
    assert!(
        card["body"].as_str().unwrap().contains("-1 != 5"),
        "{card:#}"
    );

    shop.ctl(&["board", "move", card["id"].as_str().unwrap(), "done"])
        .ok();
    shop.ctl(&["daemon", "stop"]).ok();
    assert_eq!(survey().len(), 1);
    for _ in 0..2 {
        shop.host("git commit -q --allow-empty -m Later");
        assert_eq!(survey().len(), 2, "one card for it is open at a time");
    }
}

#[test]
fn each_clause_of_a_request_has_a_card_or_is_a_gap() {
    let Some(shop) = Shop::new() else { return };
    let split = answer(
        r#""cards": [{"title": "Halve and third", "body": "Halving.", "gates": ["unittest::test_halves"]},
                     {"title": "Add thirds", "body": "Thirds.", "gates": ["manual:It is exact"]}],
           "clauses": [{"text": "Halve", "card": 1}, {"text": "Third", "card": 2},
                       {"text": "Be popular", "gap": "No code does that."}]"#,
    );
    shop.worker("lookout", "role: scout\npasses: 1", &split);
    let request = shop.add(
        "Halve and third",
        &["--label", "request", "--gate", "unittest"],
    );
    shop.fleet("run lookout").exits(0);

    let all = cards(&shop);
    let titled = |title: &str| all.iter().find(|it| it["title"] == title).expect(title);
    let [halve, third, gap] =
        ["Part 1: Halve and third", "Add thirds", "Gap: Be popular"].map(titled);
    assert_eq!(third["gates"], json!(["manual:It is exact", "unittest"]));
    assert_eq!(third["dependencies"], json!([halve["id"]]));
    assert_eq!([&halve["list"], &gap["list"]], ["backlog", "blocked"]);
    let line =
        |kind, card: &Value, text| format!("{kind} {}: {text}", card["id"].as_str().unwrap());
    let lines = [line("card", halve, "Halve"), line("GAP", gap, "Be popular")];
    shop.expect(&request, "done", &[&lines[0], &lines[1]]);
}

#[test]
fn the_cards_of_a_request_take_its_place_among_dependencies() {
    let Some(shop) = Shop::new() else { return };
    let split = answer(
        r#""cards": [{"title": "Add halving", "body": "Halving."}], "clauses": [{"text": "Halve", "card": 1}]"#,
    );
    shop.worker("lookout", "role: scout\npasses: 1", &split);
    let before = shop.add("Lay the ground", &[]);
    let request = shop.add("Halve", &["--label", "request", "--depends-on", &before]);
    let after = shop.add("Use halves", &["--depends-on", &request]);
    shop.ctl(&["board", "move", &before, "done"]).ok();
    shop.fleet("run lookout").exits(0);

    let part = shop.card(&shop.add("Add halving", &[]));
    assert_eq!(part["dependencies"], json!([before]));
    assert_eq!(
        shop.card(&after)["dependencies"],
        json!([request, part["id"]])
    );
}
