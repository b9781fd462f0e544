//! A tool's result, and the body of a request to a model.
#![cfg_attr(fuzzing, no_main)]

use std::{ffi::OsStr, path::Path, sync::LazyLock};

use belay_content::{Classifiers, Environment, Guard, Removed, Settings, Shared, Table, sanitise};
use serde_json::Value;

struct Nobody;

impl Environment for Nobody {
    fn variable(&self, _: &str) -> Option<&OsStr> {
        None
    }

    fn can_write(&self, _: &Path) -> bool {
        false
    }
}

static GUARD: LazyLock<Guard> = LazyLock::new(|| {
    let mut settings = Settings::default();
    settings.extend(&Table {
        sanitise: Some(true),
        ..Table::default()
    });
    let key =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../daemon/content/tests/content/format-1-key");
    Shared::new(key, Classifiers::new("unused".into())).guard(&settings, || Nobody)
});

fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let clean = sanitise(&text, &mut Removed::default());
    assert_eq!(sanitise(&clean, &mut Removed::default()), clean);
    assert!(GUARD.strip(&clean).is_none(), "a delimiter is left");
    assert!(
        GUARD.strip(&GUARD.tell(&text)).is_none(),
        "its own block is stripped"
    );

    let (rewritten, is_json) = (
        GUARD.rewrite(data),
        serde_json::from_slice::<Value>(data).is_ok(),
    );
    assert!(rewritten.is_ok() || !is_json);
    if let Some(body) = rewritten.ok().and_then(|it| it.body) {
        assert!(!is_json || serde_json::from_slice::<Value>(&body).is_ok());
        assert_eq!(GUARD.rewrite(&body).unwrap().body, None);
    }
}

belay_fuzz::target!(check);
