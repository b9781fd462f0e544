//! `TestMain`. Since Go 1.15, returning from it exits with the status of `m.Run()`.

use super::{Interference, is_zero};
use crate::{
    runner::files::Files,
    term::{Kind, Term},
};

pub fn interferences(_: &Files, _: &str, root: &Term) -> Vec<Interference> {
    let Some(main) = root
        .kids
        .iter()
        .find(|term| term.is(Kind::Function, "TestMain"))
    else {
        return Vec::new();
    };
    let suite = main.kid(0).kid(0);
    let starts = |term: &Term| {
        term.kind == Kind::Call
            && (*term.kid(0) == suite.member("Run") || term.arguments().contains(suite))
    };
    let is_failure = |term: &Term| {
        matches!(term.last_name(), "Fatal" | "Fatalf" | "Fatalln" | "panic")
            || (term.last_name() == "Exit" && !is_zero(term.kid(1)))
    };
    let body = main.kid(1);
    if !body.walk().any(starts) {
        return vec![Interference::new(
            main.line,
            "`TestMain` never runs the tests",
        )];
    }
    let status = body
        .walk()
        .find(|term| matches!(term.kind, Kind::Let | Kind::Assign) && starts(term.kid(1)))
        .map(|term| term.kid(0));
    // `if code != 0 { os.Exit(code) }; os.Exit(0)` loses nothing.
    let is_reported = body.walk().any(|term| {
        term.kind == Kind::If
            && (status.is_some_and(|status| term.kid(0).contains(status))
                || term.kid(0).walk().any(starts))
            && term
                .walk()
                .any(|part| part.kind == Kind::Call && is_failure(part))
    });
    // A test binary that starts itself again as a helper program leaves early too.
    let is_helper = |term: &Term| {
        term.walk().any(|part| {
            part.kind == Kind::Call && part.last_name().to_lowercase().contains("main")
                || part.text.contains("HELPER")
        })
    };
    let has_helper = body
        .kids
        .iter()
        .any(|term| term.kind == Kind::If && is_helper(term));
    let (mut found, mut has_run) = (Vec::new(), false);
    let mut stack = vec![body];
    while let Some(term) = stack.pop() {
        has_run |= starts(term);
        let exits = term.kind == Kind::Call && term.last_name() == "Exit" && is_zero(term.kid(1));
        let leaves = exits || (term.kind == Kind::Return && !term.walk().any(starts));
        let what = match term.kind {
            _ if leaves && !has_run && !has_helper => {
                Some("`TestMain` can succeed without running the tests")
            }
            _ if exits && has_run && !is_reported => {
                Some("`TestMain` exits with success whatever the tests did")
            }
            Kind::Assign if has_run && Some(term.kid(0)) == status && is_zero(term.kid(1)) => {
                Some("`TestMain` exits with success whatever the tests did")
            }
            Kind::Call
                if term.walk().any(|part| {
                    part.kind == Kind::Text
                        && ["test.run", "test.skip", "test.short"]
                            .iter()
                            .any(|flag| part.text.contains(flag))
                }) && matches!(term.last_name(), "Set" | "append") =>
            {
                Some("`TestMain` narrows the selection of tests")
            }
            _ => None,
        };
        found.extend(what.map(|what| Interference::new(term.line, what)));
        // A closure's `return` is its own.
        if term.kind != Kind::Function
            || term
                .walk()
                .any(|part| part.last_name() == "Exit" || starts(part))
        {
            stack.extend(term.kids.iter().rev());
        }
    }
    found
}
