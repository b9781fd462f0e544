use super::{read, refused};

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let files = [
        "title,labels,priority\n\"Fix a, b\",\"x, y\",2\n",
        "Title;Labels;Priority\nFix a, b;x, y;2,0\n",
        "sep=;\n PRIORITY ;TITLE;Tags;;\n+2;Fix a, b;\"x;y\";;\n;;;;\n",
        "Task\n\nExported on Monday, by Kim\nSummary\tLabels\tLabels\tPriority\n\nFix a, b\tx\ty\tHighest",
        "Name,,\n,,\nTask name,Label,Prio\n\"Fix a, b\",\"X,Y\",P0\nTask name,Label,Prio\n",
    ];
    for file in files {
        assert_eq!(read(file), ["backlog: Fix a, b #x #y !2"], "{file}");
    }
    assert_eq!(
        read("title\nName\nA 5\" disk; or so\n"),
        ["backlog: Name", "backlog: A 5\" disk; or so"]
    );
    assert_eq!(read("title,body\n"), [""; 0]);
}

#[test]
fn jiras_columns_are_known() {
    let file = "\
Summary,Issue key,Issue id,Issue Type,Status,Priority,Assignee,Labels,Labels,Description,Inward issue link (Blocks),Comment,Status Category
Crash,AB-1,10001,Bug,In Progress,High,Kim Lee,ui,crash,\"Steps:\n- [ ] open\",,Seen twice,In Progress
Crash,AB-2,10002,Bug,Groomed,Medium,Unassigned,,,,AB-1,,To Do
Tidy,AB-3,10003,Task,Won't Do,Lowest,,,,,XY-9,,Done
";
    assert_eq!(
        read(file),
        [
            "in_progress: Crash #ui #crash !1 @Kim Lee =AB-1 'Steps:\n- [ ] open' [(imported): Seen twice]",
            "backlog: Crash (AB-2) =AB-2 after 0",
            "done: Tidy !-2 =AB-3",
            "line 5: its link to \"XY-9\", which is not in the file, is left out",
            "left out, as a card has no such field: \"Issue Type\"",
        ]
    );
}

#[test]
fn trellos_githubs_and_asanas_columns_are_known() {
    let trello = "Card ID,Card Name,Card Description,Labels,List Name,Archived\n\
        5f1,Logo,Round,\"Design (sky), (red)\",🚧 Doing,false\n5f2,Blog,,,Ideas,false\n5f3,Old,,,To Do,true\n";
    assert_eq!(
        read(trello),
        [
            "in_progress: Logo #design #(red) 'Round'",
            "review: Blog",
            "done: Old",
            "line 3: \"Ideas\" is no list, so the card goes to review",
        ]
    );
    let github = "Title\tURL\tAssignees\tStatus\tState\nDocs\thttps://forge.example/1\tkim\tTodo\tOPEN\nCI\t\t\tTodo\tCLOSED\n";
    assert_eq!(
        read(github)[..2],
        ["backlog: Docs @kim =https://forge.example/1", "done: CI"]
    );
    assert!(read(github)[2].contains("with an assignee: 1;"));
    let asana = "Task ID,Completed At,Name,Section/Column,Notes\n1,2024-05-01,Plan,To do,Why\n2,,Do,To do,\n";
    assert_eq!(read(asana), ["done: Plan 'Why'", "backlog: Do"]);
}

#[test]
fn dependencies_are_rows_or_cards_and_gates_are_parted() {
    let file = "#,title,depends on,gates\n1,\"a, b\",,\"go; cargo, manual:One, two; three\npytest::t\"\n\
        2,c,\"A,  B\",\n3,d,#1 #2,\n4,e,\"c; 3, 0123456789AB\",\n5,C,,\n";
    assert_eq!(
        read(file),
        [
            "backlog: a, b <go> <cargo> <manual:One, two; three> <pytest::t>",
            "backlog: c after 0",
            "backlog: d after 0 after 1",
            "backlog: e after 1 after 2 after 0123456789ab",
            "backlog: C (5)",
        ]
    );
    assert_eq!(
        read("title\na\nA\n")[2],
        "line 3: it has the title of line 2, and is taken for the same card"
    );
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let mistakes = [
        ("what,why\na,b\n", "no column is named title"),
        ("title,body\n\n\n,orphan\n", "line 4: the title is empty"),
        (
            "title,body\na,\"b\nc\"\nd,e,f\n",
            "line 4: it has more cells",
        ),
        ("title,body\na,b\nc,\"d\ne,f\n", "line 3: a quote is opened"),
        ("title,\"body\na,b\n", "line 1: a quote is opened"),
        (
            "title,priority\na,soon\n",
            "line 2: \"soon\" is not a priority",
        ),
        ("title,priority\na,1.000\n", "not a priority"),
        (
            "title, body, labels\na, \"b, c\"\n",
            "line 2: a quote counts only",
        ),
        ("title,done\na,maybe\n", "use yes or no"),
        ("title,gates\na,make test\n", "never holds a command"),
        (
            "title,dependencies\na,b\n",
            "line 2: it depends on \"b\", which is not in the file",
        ),
    ];
    for (file, says) in mistakes {
        refused("cards.CSV", file, says);
    }
}

#[test]
fn fillers_percentages_and_offsets_mean_what_they_say() {
    let file =
        "title,priority,depends on,gates,% complete\nNone,n/a,-,None,50%\nb,P1 - High,,,100%\n";
    assert_eq!(read(file), ["backlog: None", "done: b !1"]);
    let file = b"title,created\na,1970-01-01T05:30:01.000+0530\nb,01/02/1970\n";
    let drafts = belay_board::import(file, None, "").unwrap().drafts;
    assert_eq!(
        (drafts[0].past.created, drafts[1].past.created),
        (Some(1000), None)
    );
}
