mod checklists;
mod json;
mod round_trips;
mod sheets;

use belay_board::*;

use crate::rig::fails;

/// Each draft in one line, and then the warnings. Having no name, the file is known by its text.
fn read(file: impl AsRef<[u8]>) -> Vec<String> {
    let Imported { drafts, warnings } = import(file.as_ref(), None, "").unwrap();
    let line = |draft: &Draft| {
        let mut parts = vec![format!("{}: {}", draft.list, draft.title)];
        parts.extend(draft.labels.iter().map(|label| format!("#{label}")));
        parts.extend((draft.priority != 0).then(|| format!("!{}", draft.priority)));
        parts.extend(draft.assignee.iter().map(|name| format!("@{name}")));
        parts.extend(draft.gates.iter().map(|gate| format!("<{gate}>")));
        parts.extend(draft.key.iter().map(|key| format!("={key}")));
        parts.extend(draft.dependencies.iter().map(|on| match on {
            Dependency::Draft(index) => format!("after {index}"),
            Dependency::Card(id) => format!("after {id}"),
        }));
        parts.extend((!draft.body.is_empty()).then(|| format!("'{}'", draft.body)));
        parts.extend(
            draft
                .past
                .notes
                .iter()
                .map(|note| format!("[{}: {}]", note.by, note.text)),
        );
        parts.join(" ")
    };
    drafts.iter().map(line).chain(warnings).collect()
}

#[track_caller]
fn refused(name: &str, file: impl AsRef<[u8]>, says: &str) {
    fails!(import(file.as_ref(), None, name), Invalid, says);
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    for text in [
        "title,body\nCafé,\"a\nb\"\n",
        "- [ ] Café\n  a\n  b\n",
        "[{\"title\": \"Café\",\n\"body\": \"a\\nb\"}]",
    ] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let files: [Vec<u8>; 5] = [
            text.into(),
            text.replace('\n', "\r").into(),
            marked.clone().into(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
        ];
        for file in files {
            assert_eq!(read(file), ["backlog: Café 'a\nb'"]);
        }
    }
}

#[test]
fn what_is_not_text_or_is_too_large_is_refused() {
    refused(
        "a.csv",
        b"title\nCaf\xe9\n",
        "a.csv: line 2 is not UTF-8; save it",
    );
    refused("a.xlsx", b"PK\x03\x04\0\0", "not text");
    refused("a.md", "\u{feff} \n", "it is empty");
    refused("a.csv", vec![0; limits::IMPORT + 1], "larger than 128 MiB");
    refused(
        "a.json",
        format!("[{}0]", "0,".repeat(limits::BATCH)),
        "more than 200000 cards",
    );
}

#[test]
fn a_gate_reads_back_as_it_is_shown_and_is_never_a_command() {
    let good = [
        "pytest",
        "pytest:my api/v2::tests/x.py::test_a[1, 2]",
        "manual:Looks: right",
        "finding:ruff:a:1",
    ];
    for text in good {
        assert_eq!(text.parse::<Gate>().unwrap().to_string(), text);
    }
    assert_eq!(
        " Manual: x ".parse::<Gate>().unwrap(),
        Gate::Manual { text: "x".into() }
    );
    for text in [
        "",
        "pytest -k x",
        "true;id",
        "$(id)",
        "./run",
        "pytest::",
        "pytest::--co",
        "manual",
        "finding:x",
        "a::b\nc",
    ] {
        fails!(text.parse::<Gate>(), Invalid, "is not a gate");
    }
}
