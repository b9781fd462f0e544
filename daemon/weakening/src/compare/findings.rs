//! Puts losses into words.

use std::collections::{HashMap, HashSet};

use super::{
    File,
    ledger::{Ledger, Loss},
    show::show,
};
use crate::{
    Cause, Finding,
    model::Place,
    world::{Side, World, excerpt},
};

/// For each file and cause. One is enough for the verdict.
const MAX_FINDINGS: usize = 50;

fn finding(
    cause: Cause,
    place: (&str, u32),
    test: Option<&str>,
    key: String,
    message: String,
) -> Finding {
    Finding {
        level: cause.level(),
        cause,
        path: place.0.to_owned(),
        line: place.1,
        test: test.map(|name| name.replace(char::is_control, " ")),
        key: format!("{}:{key}", cause.name()),
        message,
    }
}

pub fn not_judged(path: &str, line: u32, reason: &str) -> Finding {
    finding(
        Cause::NotJudged,
        (path, line),
        None,
        path.to_owned(),
        format!("this test file changed, and was not compared: {reason}"),
    )
}

pub fn of_focus(world: &World, files: &[File]) -> Vec<Finding> {
    let count = |side: fn(&File) -> usize| files.iter().map(side).sum::<usize>();
    if count(|it| it.after.focus.len()) <= count(|it| it.before.focus.len()) {
        return Vec::new();
    }
    let focused = |file: &File| {
        let place = file.after.focus.get(file.before.focus.len())?;
        let message = format!(
            "{} keeps the tests around it from running",
            world.quote(Side::After, place)
        );
        Some(finding(
            Cause::Focused,
            (&place.path, place.line),
            None,
            file.path.clone(),
            message,
        ))
    };
    files.iter().filter_map(focused).collect()
}

pub fn of_losses(world: &World, ledger: &Ledger) -> Vec<Finding> {
    let mut losses: Vec<_> = ledger.losses.iter().collect();
    losses.sort_by_key(|loss| loss.old);
    let test_of = |loss: &Loss| ledger.old.items[loss.old].test;
    let went_with_code: HashSet<_> = losses
        .iter()
        .filter(|it| it.cause == Cause::RemovedWithCode)
        .map(|it| test_of(it))
        .collect();
    let never_run: HashSet<_> = losses
        .iter()
        .filter(|it| it.cause == Cause::Undiscovered)
        .map(|it| test_of(it))
        .collect();
    let moved_to: HashMap<_, _> = (ledger.old.tests.iter().filter(|it| {
        world
            .change(&it.file.path)
            .is_some_and(|it| it.after.is_none())
    }))
    .filter_map(|it| Some((&it.file.path[..], &ledger.new.tests[it.pair?].file.path[..])))
    .collect();
    let (mut found, mut seen, mut counts) = (Vec::new(), HashSet::new(), HashMap::new());
    for loss in losses {
        let (check, entry) = (ledger.old.items[loss.old].check, ledger.old.entry(loss.old));
        let cause = match loss.cause {
            Cause::TestRemoved if went_with_code.contains(&test_of(loss)) => continue,
            Cause::AssertionRemoved if never_run.contains(&test_of(loss)) => continue,
            cause => cause,
        };
        let now = loss
            .new
            .map(|new| ledger.new.entry(new))
            .or(entry.pair.map(|pair| &ledger.new.tests[pair]));
        let is_whole = now.is_none() && cause != Cause::Rewritten
            || matches!(cause, Cause::Skipped | Cause::Undiscovered);
        let place = match (
            loss.blame
                .as_ref()
                .or(loss.new.map(|new| &ledger.new.items[new].check.place)),
            now,
        ) {
            (Some(place), _) => place.clone(),
            (None, Some(now))
                if check.place.path == entry.test.place.path
                    && check.place.line > entry.test.place.line =>
            {
                Place {
                    line: now.test.place.line + check.place.line - entry.test.place.line,
                    ..now.test.place.clone()
                }
            }
            (None, Some(_)) if world.text(Side::After, &check.place.path).is_some() => {
                check.place.clone()
            }
            (None, Some(now)) => now.test.place.clone(),
            (None, None) => Place {
                path: moved_to
                    .get(&entry.file.path[..])
                    .copied()
                    .unwrap_or(&entry.file.path)
                    .into(),
                line: entry.test.place.line,
            },
        };
        let count = counts.entry((place.path.clone(), cause)).or_insert(0);
        let is_first_of_test = !is_whole || seen.insert((cause, None, test_of(loss)));
        if *count >= MAX_FINDINGS
            || !is_first_of_test
            || !seen.insert((
                cause,
                Some(place.clone()),
                if now.is_none() { test_of(loss) } else { 0 },
            ))
        {
            continue;
        }
        *count += 1;
        let key = format!(
            "{}:{}:{:x}",
            entry.file.path,
            entry.test.name,
            if is_whole { 0 } else { check.key }
        );
        let message = message(world, ledger, loss, &place, now.is_none());
        found.push(finding(
            cause,
            (&place.path, place.line),
            Some(&entry.test.name),
            key,
            message,
        ));
    }
    found
}

fn message(world: &World, ledger: &Ledger, loss: &Loss, place: &Place, is_gone: bool) -> String {
    let check = ledger.old.items[loss.old].check;
    let (was, is) = (
        world.quote(Side::Before, &check.place),
        world.quote(Side::After, place),
    );
    let now = if was == is {
        format!("{was} is given other values, and")
    } else {
        format!("{was} became {is}, which")
    };
    let (subject, expected) = (show(&check.claim.subject), show(&check.claim.expected));
    let expected_now = loss
        .new
        .and_then(|new| show(&ledger.new.items[new].check.claim.expected));
    let is_unmoved = || {
        world
            .text(Side::After, &place.path)
            .is_some_and(|text| text.lines().any(|line| excerpt(line.trim()) == was))
    };
    match (loss.cause, &subject, expected, expected_now) {
        (Cause::ExpectationChanged, Some(subject), Some(old), Some(new))
            if was == is && old != new =>
        {
            return format!("{was} now expects {new} of {subject}, and no longer {old}");
        }
        (Cause::Skipped, ..) if place.line == 0 => {
            return "the test is skipped on other platforms, because of its file's name".to_owned();
        }
        _ => {}
    }
    match loss.cause {
        Cause::TestRemoved => format!("the test is gone, and nothing checks {was} in its place"),
        Cause::AssertionRemoved
            if ledger
                .successors(loss.old)
                .any(|new| ledger.new.items[new].check.written == check.written) =>
        {
            let case = subject.map_or("a case".to_owned(), |it| format!("the case {it}"));
            format!("{case} that {was} checked is gone, with nothing in its place")
        }
        Cause::AssertionRemoved if check.is_branch && is_unmoved() => {
            format!("{was} no longer fails the test")
        }
        Cause::AssertionRemoved => format!("{was} is gone, with nothing in its place"),
        Cause::RemovedWithCode if is_gone => {
            "the test went with the code that it tested".to_owned()
        }
        Cause::RemovedWithCode => format!("{was} went with the code that it tested"),
        Cause::Tautology if loss.blame.is_some() => {
            format!("{was} no longer reaches the real code, because of {is}")
        }
        Cause::Tautology => format!("{now} holds whatever the code does"),
        Cause::Loosened if loss.new.is_none() => {
            format!("{was} no longer says which error it expects")
        }
        Cause::Loosened => format!("{now} accepts more"),
        Cause::Unreachable => format!("{was} no longer always runs, because of {is}"),
        Cause::Swallowed if loss.new.is_none() => {
            format!("the error that {was} checked is now ignored")
        }
        Cause::Swallowed => format!("a failure of {was} no longer fails the test, because of {is}"),
        Cause::Skipped => format!("the test is skipped or expected to fail, because of {is}"),
        Cause::Undiscovered
            if world.quote(Side::Before, &ledger.old.entry(loss.old).test.place) == is =>
        {
            format!(
                "the runner no longer finds {is}: its attribute, class or path changed, or another definition took its name"
            )
        }
        Cause::Undiscovered => format!("the runner no longer finds the test, which is now {is}"),
        Cause::ExpectationChanged => format!("{now} expects something else"),
        _ if loss.blame.is_some() => format!("{was} now depends on {is}"),
        _ if loss.new.is_none() => format!("{was} is gone, and other checks stand in its place"),
        _ => format!("{now} checks something else"),
    }
}
