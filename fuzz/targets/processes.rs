//! A Procfile, or what a recovery program prints.
#![cfg_attr(fuzzing, no_main)]

use belay_supervisor::{Entry, procfile, proposal};

fn check(data: &[u8]) {
    if let Ok(entries) = procfile::parse(&String::from_utf8_lossy(data)) {
        assert_eq!(Entry::check_all(&entries), Ok(()));
    }
    let argv = ["sh", "-c", "./server $0", "8080"].map(String::from);
    if let Some(Ok(proposed)) = proposal::find(data).map(|args| proposal::apply(&argv, args)) {
        assert_eq!(proposed[..3], argv[..3]);
    }
}

belay_fuzz::target!(check);
