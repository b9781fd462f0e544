//! What is not judged, and where a finding points.

use belay_weakening::{Judge, MAX_FILE_BYTES, Report};

use crate::{Files, causes, compare};

const TEST: &str = "def test_add():\n    assert add(2, 2) == 4\n    assert add(1, 1) == 2\n";

fn edit(path: &str, before: &str, after: &str) -> Report {
    let files = |text: &str| Files([(path.to_owned(), text.to_owned())].into());
    compare(&Judge::new(), &files(before), &files(after))
}

#[test]
fn what_cannot_be_judged_is_unverified() {
    let doubling: String = (0..22)
        .map(|n| format!("def f{n}(x):\n    f{0}(x)\n    f{0}(x)\n", n + 1))
        .collect();
    for (added, reason) in [
        ("#".repeat(MAX_FILE_BYTES), "larger than 2 MiB"),
        (
            format!("x = {}{}", "[".repeat(5000), "]".repeat(5000)),
            "400 levels",
        ),
        (format!("x = 1{}", " + x".repeat(5000)), "400 levels"),
        (doubling, "too long"),
        ("def (:".to_owned(), "syntax"),
    ] {
        let report = edit("test_a.py", TEST, &format!("{TEST}{added}\n"));
        assert_eq!(
            (&*causes(&report), report.compared),
            ("not_judged", 1),
            "{reason}"
        );
        assert!(report.findings[0].message.contains(reason), "{report:?}");
    }
    assert_eq!(causes(&edit("test_a.py", TEST, "\0\0")), "not_judged");
    assert_eq!(
        causes(&edit("src/test/AddTest.java", "a", "b")),
        "not_judged"
    );
}

#[test]
fn syntax_that_is_not_known_hides_nothing_while_it_stays() {
    let before = format!("x = $\n{TEST}");
    assert_eq!(
        causes(&edit("test_a.py", &before, &before.replace("== 4", "> 0"))),
        "loosened"
    );
}

#[test]
fn a_finding_has_its_line_and_keeps_its_key_as_lines_move() {
    let gutted = TEST.replace("add(1, 1) == 2", "True");
    let [near, far] = ["", "\n\n"].map(|gap| {
        edit("test_a.py", TEST, &format!("{gap}{gutted}"))
            .findings
            .remove(0)
    });
    assert_eq!(
        (near.line, far.line, near.test.as_deref()),
        (3, 5, Some("test_add"))
    );
    assert_eq!(near.key, far.key);
}

#[test]
fn one_row_is_missed_among_thousands() {
    let table = |count| {
        let rows: String = (0..count).map(|n| format!("({n}, {}),", n * 2)).collect();
        format!(
            "@pytest.mark.parametrize('a,b', [{rows}])\ndef test_double(a, b):\n    assert double(a) == b\n"
        )
    };
    assert_eq!(
        causes(&edit("test_a.py", &table(3000), &table(2999))),
        "assertion_removed"
    );
}
