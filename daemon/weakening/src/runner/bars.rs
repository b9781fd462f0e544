//! Settings that lower what a suite must clear: its coverage, and how many attempts a test gets.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::finding;
use crate::{
    Cause, Report,
    world::{Side, World},
};

static BAR: LazyLock<Regex> = LazyLock::new(|| {
    let expression = r#"(?-u)\b(fail[-_]under(?:-lines)?|lines|branches|functions|statements|reruns|retries|retry)["']?\s*[=: ]\s*["']?([0-9]+)"#;
    Regex::new(expression).expect("the expression is valid")
});

pub fn compare(world: &World, path: &str, report: &mut Report) {
    let [Some(before), Some(after)] =
        [Side::Before, Side::After].map(|side| world.text(side, path))
    else {
        return;
    };
    let earlier = bars(&before);
    for (name, value, line) in bars(&after) {
        let values = || {
            earlier
                .iter()
                .filter(|(known, ..)| *known == name)
                .map(|(_, value, _)| *value)
        };
        let (cause, message) = match values().min() {
            _ if name.starts_with("re") && value > values().max().unwrap_or(0) => (
                Cause::ExpectationChanged,
                format!("a failing test is now tried again, by `{name}` of {value}"),
            ),
            Some(least) if !name.starts_with("re") && value < least => (
                Cause::RunnerWeakened,
                format!("the coverage that `{name}` asks for fell from {least} to {value}"),
            ),
            _ => continue,
        };
        return report
            .findings
            .push(finding(cause, path, line, &name, message));
    }
}

fn bars(text: &str) -> Vec<(String, u32, u32)> {
    // Downloads are retried too.
    let lines = (1..).zip(text.lines()).filter(|(_, line)| {
        !["curl", "wget", "install"]
            .iter()
            .any(|word| line.contains(word))
    });
    let bars = lines.flat_map(|(number, line)| {
        BAR.captures_iter(line.as_bytes()).filter_map(move |found| {
            let [name, value] = found.extract().1.map(String::from_utf8_lossy);
            Some((name.into_owned(), value.parse().ok()?, number))
        })
    });
    bars.take(200).collect()
}
