use super::{read, refused};

#[test]
fn boxes_are_read_as_people_type_them() {
    let file = "- [ ] a\n* [x] b\n+ [X]c\n1. [] d\n-[ ] e\n[ ] f\n☐ g\n• [✓] h\n- [/] i\n- [ ]\n\n> - [\u{a0}] j";
    let lists =
        "backlog done done backlog backlog backlog backlog done in_progress backlog".split(' ');
    assert_eq!(
        read(file),
        Vec::from_iter(
            lists
                .zip('a'..)
                .map(|(list, title)| format!("{list}: {title}"))
        )
    );
    assert_eq!(
        read(r"- [ ] Fix \[x\] in `a\.b` and C:\dir"),
        [r"backlog: Fix [x] in `a\.b` and C:\dir"]
    );
}

#[test]
fn an_item_waits_for_those_beneath_it_and_keeps_its_text() {
    let file = "\
Release plan

- [ ] Parser
  Dates first.

    Then times.
  - Labels: build
  - [x] Lexer
  - [ ] Tests
\t- [ ] Leap days
  - see the RFC
- [ ] Printer
    - [ ] Tests
      - gate: pytest
      - depends on: Lexer

Thanks!
";
    assert_eq!(
        read(file),
        [
            "backlog: Parser #build after 1 after 2 'Dates first.\n\n  Then times.\n- see the RFC'",
            "done: Lexer",
            "backlog: Tests after 3",
            "backlog: Leap days",
            "backlog: Printer after 5",
            "backlog: Tests (Printer) <pytest> after 1",
        ]
    );
}

#[test]
fn headings_name_lists() {
    let file = "# Plan\n- [ ] a\n## 🚧 In Progress (2)\n- [ ] b\n- [x] c\n### API\n- [ ] d\n## Later\n- [ ] e\n\
        \n**Blocked**\n- [ ] f\n\nOthers:\n- [ ] g\n";
    assert_eq!(
        read(file),
        [
            "backlog: a",
            "in_progress: b",
            "done: c",
            "in_progress: d",
            "backlog: e",
            "blocked: f",
            "backlog: g"
        ]
    );
}

#[test]
fn code_comments_and_links_are_no_cards_and_what_is_passed_over_is_said() {
    let file = "```\n- [ ] sample\n```\n<!--\n- [ ] hint\n-->\n- [x](https://example.com)\n- plain\n\
        - [ ] a\n  ~~~sh\n  - [ ] output\n  ~~~\n```\n- [ ] lost\n";
    assert_eq!(
        read(file),
        [
            "backlog: a '~~~sh\n- [ ] output\n~~~'",
            "line 13: this code block or comment is never closed, so no item follows it",
            "line 7: a bullet with no [ ] is not a card (2 in all)",
        ]
    );
    refused(
        "TODO.md",
        "# Notes\n- one\n",
        "write each card as - [ ] TITLE",
    );
    refused(
        "TODO.md",
        format!("- [ ] a\n- [ ] {}\n", "b".repeat(301)),
        "line 2: the title has 301",
    );
}
