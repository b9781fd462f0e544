//! Processes and the library's entries, as they are printed.

use belay_sdk::v1::{LibraryEntry, Process, ProcessState};
use serde_json::{Value, json};

use crate::text;

const COMMAND_WIDTH: usize = 60;

fn state(process: &Process) -> String {
    text::variant(process.state().as_str_name(), "PROCESS_STATE_")
}

fn words(argv: &[Vec<u8>]) -> Value {
    argv.iter().map(|it| String::from_utf8_lossy(it)).collect()
}

pub fn to_json(process: &Process) -> Value {
    let published = process.published.iter();
    let published = published.map(|it| json!({"host_port": it.host_port, "port": it.port}));
    json!({
        "name": process.name,
        "state": state(process),
        "restarts": process.restarts,
        "restarts_left": process.restarts_left,
        "ready": process.ready,
        "argv": words(&process.argv),
        "reason": process.reason,
        "exit_code": process.exit_code,
        "since_unix_ms": process.since_unix_ms,
        "trace": process.trace,
        "published": Value::from_iter(published),
        "origin": process.origin,
    })
}

pub fn table(processes: &[Process]) -> String {
    let width = processes.iter().map(|it| it.name.len()).max().unwrap_or(0);
    let row = |process: &Process| {
        let is_unready = process.state() == ProcessState::Running && !process.ready;
        let published = process.published.iter();
        let details = (published.map(|it| format!("127.0.0.1:{} -> {}", it.host_port, it.port)))
            .chain(is_unready.then(|| "not ready".into()))
            .chain((!process.reason.is_empty()).then(|| text::line(&process.reason)));
        let details = match Vec::from_iter(details).join(", ") {
            none if none.is_empty() => none,
            some => format!("  ({some})"),
        };
        format!(
            "{:width$}  {:10}  {:10}  {}{details}\n",
            text::line(&process.name),
            state(process),
            text::count(process.restarts.into(), "restart"),
            text::clip(&text::command(&process.argv), COMMAND_WIDTH),
        )
    };
    processes.iter().map(row).collect()
}

pub fn entry_json(entry: &LibraryEntry) -> Value {
    json!({
        "name": entry.name,
        "argv": words(&entry.argv),
        "enabled": entry.enabled,
        "origin": entry.origin,
        "trusted": entry.trusted,
    })
}

pub fn library(entries: &[LibraryEntry]) -> String {
    let width = entries.iter().map(|it| it.name.len()).max().unwrap_or(0);
    let row = |entry: &LibraryEntry| {
        let standing = match (entry.trusted, entry.enabled) {
            (false, _) => "untrusted",
            (true, true) => "enabled",
            (true, false) => "on request",
        };
        let (name, origin) = (text::line(&entry.name), text::line(&entry.origin));
        let command = text::command(&entry.argv);
        format!("{name:width$}  {origin:10}  {standing:10}  {command}\n")
    };
    entries.iter().map(row).collect()
}
