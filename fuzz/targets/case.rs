//! A case from somebody else.
#![cfg_attr(fuzzing, no_main)]

use belay_corpus::{Body, Case, Head, Kind, Status, Verdict};
use belay_fuzz::first_line;

fn check(data: &[u8]) {
    if let Ok(case) = Case::read(data) {
        return holds(&case);
    }
    // No mutation gets past gzip and a checksum, so an input also stands for what is behind them.
    let (index, contents) = first_line(data);
    let Ok(mut body) = serde_json::from_slice::<Body>(index) else {
        return;
    };
    body.contents = contents.split(|&it| it == b'\n').map(Vec::from).collect();
    let head = Head {
        name: "case".into(),
        added_unix_ms: 0,
        workspace: String::new(),
        trace: String::new(),
        steps: 0,
        imported: true,
        label: None,
        verdict: Verdict::new(Status::Pass, Vec::new()),
        left_out: Vec::new(),
    };
    if body.check().is_ok() {
        holds(&Case { head, body });
    }
}

fn holds(case: &Case) {
    let leads_down = |path: &std::path::Path| {
        (path.components()).all(|it| matches!(it, std::path::Component::Normal(_)))
    };
    assert!(leads_down(
        case.body.workspace.as_path().strip_prefix("/").unwrap()
    ));
    for item in case.body.snapshots.iter().flatten() {
        assert!(leads_down(item.path.as_path()));
        match item.node.as_ref().map(|it| &it.kind) {
            Some(Kind::Dir) | None => {}
            Some(_) => assert!(item.path.as_path().components().count() > 1),
        }
    }
    let mut file = Vec::new();
    case.write(&mut file).unwrap();
    let mut read = Case::read(&file[..]).unwrap();
    assert_eq!(read.body.snapshots, case.body.snapshots);
    assert_eq!(read.body.contents, case.body.contents);
    // Exporting it again looks into its compressed files.
    read.scrub(belay_secrets::Secrets::builtin()).unwrap();
}

belay_fuzz::target!(check);
