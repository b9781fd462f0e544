//! A scanner's log.
#![cfg_attr(fuzzing, no_main)]

use std::path::{Component, Path};

use belay_fleet::{
    rescan::{self, Rescan},
    sarif,
};

fn check(data: &[u8]) {
    let mut source = |path: &str| {
        let mut parts = Path::new(path).components();
        assert!(parts.all(|it| matches!(it, Component::Normal(_))));
        Some(b"import os\nos.system(line)\n".into())
    };
    let Ok(scan) = sarif::read(data, "/ws".as_ref(), &mut source) else {
        return;
    };
    for finding in &scan.findings {
        assert!(!finding.title().contains(char::is_control));
        let verdict = rescan::judge(&scan, &scan, &finding.fingerprint);
        assert!(matches!(verdict, Rescan::Refused(_)));
    }
}

belay_fuzz::target!(check);
