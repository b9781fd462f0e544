use serde_json::{Value, json};

use super::{add, audited, board, each, json};
use crate::harness::{World, text};

#[test]
fn an_export_is_imported_into_another_workspace_in_each_format() {
    let world = World::new();
    let first = add(
        &world,
        "=Choose, \"one\"",
        &["--label", "build", "--priority", "2"],
    );
    add(
        &world,
        "Second",
        &["--depends-on", &first, "--gate", "pytest", "--body", "a\nb"],
    );
    let brief = |cards: Value| {
        let fields = [
            "title",
            "body",
            "labels",
            "priority",
            "gates",
            "dependencies",
        ];
        let cards = cards.as_array().unwrap().iter();
        Value::from_iter(cards.map(|card| json!(fields.map(|it| &card[it]))))
    };
    let original = json(&world, &["list"]);
    for format in ["json", "csv", "markdown"] {
        let dir = world.outside.join(format);
        world.write(
            dir.join("cards"),
            board(&world, &["export", "--format", format]).ok(),
        );
        let import = [
            "import",
            &text(dir.join("cards")),
            "--workspace",
            &text(&dir),
        ];
        assert_eq!(json(&world, &import)["created"], 2, "{format}");
        assert_eq!(json(&world, &import)["existing"], 2, "{format}");
        let copy = json(&world, &["list", "--workspace", &text(&dir)]);
        assert_eq!(copy[0]["origin"]["kind"], "import");
        assert_eq!(each(&copy, "title"), each(&original, "title"), "{format}");
        if format == "json" {
            assert_eq!(brief(copy), brief(original.clone()));
        }
    }
}

#[test]
fn a_file_is_imported_whole_or_not_at_all_and_a_long_list_is_paged() {
    let world = World::new();
    let rows = String::from_iter((0..1500).map(|it| format!("card {it},1\r\n")));
    world.write(
        "bad.csv",
        format!("title,priority\r\n{rows}last,soonish\r\n"),
    );
    board(&world, &["import", "bad.csv"])
        .exits(2)
        .says(&["1502"]);
    board(&world, &["import", "absent.csv"])
        .exits(2)
        .says(&["absent.csv"]);
    assert_eq!(json(&world, &["list"]), json!([]));

    world.write("good.csv", format!("\u{feff}Title,Priority\r\n{rows}"));
    assert_eq!(
        world.host("$BELAYCTL board import - < good.csv"),
        "added 1500 cards\n"
    );
    let titles = Vec::from_iter((0..1500).map(|it| format!("card {it}")));
    assert_eq!(each(&json(&world, &["list"]), "title"), titles);
    assert!(board(&world, &["list"]).ok().contains("and 1470 more"));
    assert_eq!(audited(&world), ["cards_imported 1500"]);
}
