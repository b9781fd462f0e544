use super::{read, refused};

#[test]
fn cards_come_in_an_array_an_object_or_one_to_a_line() {
    let files = [
        r#"[{"title": "a", "labels": ["x"], "priority": 1, "body": null}, "b"]"#,
        r#"{"cards": [{"Title": "a", "labels": "x", "priority": "1"}, {"name": "b"}]}"#,
        "{\"title\": \"a\", \"tags\": [\"X\"], \"priority\": 1.0}\n\n{\"title\": \"b\"}\n",
    ];
    for file in files {
        assert_eq!(read(file), ["backlog: a #x !1", "backlog: b"], "{file}");
    }
    assert_eq!(read("[]"), [""; 0]);
}

#[test]
fn what_trackers_give_is_read() {
    let github = r#"[{"number": 7, "title": "Crash", "body": "Boom\r\n", "state": "CLOSED", "url": "https://forge.example/7",
        "labels": [{"name": "Bug", "color": "f00"}], "assignees": [{"login": "kim", "name": "Kim"}],
        "comments": [{"author": {"login": "lee"}, "body": "Again", "createdAt": "2024-05-01T10:00:00Z"}]},
        {"number": 8, "title": "Slow", "state": "OPEN", "closedAt": "0001-01-01T00:00:00Z", "comments": 0}]"#;
    assert_eq!(
        read(github),
        [
            "done: Crash #bug @kim =https://forge.example/7 'Boom' [lee (imported): Again]",
            "backlog: Slow"
        ]
    );
    let trello = r#"{"name": "Board", "lists": [{"id": "l1", "name": "Doing"}],
        "cards": [{"name": "Logo", "desc": "", "idList": "l1", "closed": false, "labels": [{"name": ""}], "pos": 1}]}"#;
    assert_eq!(
        read(trello),
        [
            "in_progress: Logo",
            "left out, as a card has no such field: \"pos\""
        ]
    );
    let jira = r#"{"issues": [{"key": "AB-1", "fields": {"summary": "Crash", "status": {"name": "To Do"},
        "priority": {"name": "High"}, "comment": {"comments": [{"author": {"displayName": "Lee"}, "body": "Again"}]},
        "description": {"type": "doc", "content": [
            {"type": "paragraph", "content": [{"type": "text", "text": "One"}]},
            {"type": "paragraph", "content": [{"type": "text", "text": "Two"}]}]}}}]}"#;
    assert_eq!(
        read(jira),
        ["backlog: Crash !1 =AB-1 'One\nTwo' [Lee (imported): Again]"]
    );
}

#[test]
fn a_mistake_is_named_with_its_card() {
    let mistakes = [
        ("[{\"title\": \"a\"},\n]", "line 2"),
        (
            r#"[{"title": "a"}, {"titel": "b"}]"#,
            "card 2: it has no title",
        ),
        ("[1]", "card 1: it is neither"),
        ("7", "not an array of cards"),
        (r#"{"cards": 7}"#, "an array of cards"),
        (
            r#"[{"title": "a", "gates": [{"run": "make"}]}]"#,
            "\"gates\" is not text",
        ),
        (
            r#"[{"title": "a", "priority": 99999999999}]"#,
            "not a priority",
        ),
        (
            r#"{"format": "belay-board", "version": 2, "cards": {}}"#,
            "newer Belay",
        ),
    ];
    for (file, says) in mistakes {
        refused("cards.json", file, says);
    }
    refused(
        "deep.json",
        format!("{}{}", "[".repeat(100_000), "]".repeat(100_000)),
        "recursion limit",
    );
}
