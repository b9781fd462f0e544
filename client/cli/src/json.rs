//! The JSON forms of the messages that several commands print.

use belay_sdk::v1::{
    Change, Denial, FileDiff, Output, OutputStream, PathNote, ReportedCall, Step, Trace,
};
use serde_json::{Value, json};

use crate::{describe, text::variant};

/// Adds bytes to an object as text. If that loses anything, `KEY_hex` has them exactly.
pub fn with_bytes(mut object: Value, key: &str, bytes: &[u8]) -> Value {
    object[key] = String::from_utf8_lossy(bytes).into();
    if str::from_utf8(bytes).is_err() {
        object[format!("{key}_hex")] = hex::encode(bytes).into();
    }
    object
}

pub fn list<T>(items: &[T], each: impl Fn(&T) -> Value) -> Value {
    items.iter().map(each).collect()
}

/// What identifies a step, without its lists.
pub fn step_heading(step: &Step) -> Value {
    let mut object = json!({
        "id": step.id,
        "trace": step.trace,
        "kind": describe::kind(step),
        "action": describe::action(step),
        "argv": list(&step.argv, |arg| String::from_utf8_lossy(arg).into()),
        "profile": step.profile,
        "target": step.target,
        "started_unix_ms": step.started_unix_ms,
        "duration_us": step.duration_us,
        "ending": variant(step.ending().as_str_name(), "ENDING_"),
        "exit_code": step.exit_code,
        "before": step.before,
        "after": step.after,
        "undone": step.undone,
        "pruned": step.pruned,
        "dry_run": step.dry_run,
    });
    object["traceparent"] = belay_report::otlp::caller(step)
        .map(|it| it.to_string())
        .into();
    object["call"] = step.call.as_ref().map(call).into();
    if step.argv.iter().any(|arg| str::from_utf8(arg).is_err()) {
        object["argv_hex"] = list(&step.argv, |arg| hex::encode(arg).into());
    }
    with_bytes(object, "cwd", &step.cwd)
}

pub fn step(step: &Step) -> Value {
    let mut object = step_heading(step);
    object["changes"] = list(&step.changes, change);
    object["unlisted_derived_changes"] = step.unlisted_derived_changes.into();
    object["denials"] = list(&step.denials, denial);
    object["network"] = list(&step.network, crate::network::to_json);
    object["quarantined"] = list(&step.quarantined, path_note);
    object["skipped"] = list(&step.skipped, path_note);
    object["overlaps"] = json!(step.overlaps);
    object["notes"] = json!(step.notes);
    object["content"] = crate::commands::content::to_json(&step.content);
    object["policy"] = step.ruling.as_ref().map(crate::ruling::to_json).into();
    crate::limits::add_json(step, &mut object);
    crate::models::add_json(step, &mut object);
    object
}

/// A step with its `stdout`, `stderr` and `terminal` output.
pub fn step_with_output(subject: &Step, outputs: &[Output], truncated: bool) -> Value {
    let mut object = step(subject);
    object["output_truncated"] = truncated.into();
    for (name, data) in streams(outputs) {
        object = with_bytes(object, name, &data);
    }
    object
}

/// Each stream's name, and its chunks joined.
pub fn streams(outputs: &[Output]) -> [(&'static str, Vec<u8>); 3] {
    [
        ("stdout", OutputStream::Stdout),
        ("stderr", OutputStream::Stderr),
        ("terminal", OutputStream::Terminal),
    ]
    .map(|(name, stream)| {
        let chunks = outputs.iter().filter(|output| output.stream() == stream);
        (
            name,
            chunks
                .map(|output| &output.data[..])
                .collect::<Vec<_>>()
                .concat(),
        )
    })
}

/// `reply` is absent unless it was asked for and there is one.
fn call(call: &ReportedCall) -> Value {
    // Redaction can leave text that is no longer JSON, which is then given as a string.
    let parsed = |text: &[u8]| {
        serde_json::from_slice(text).unwrap_or_else(|_| Value::from(String::from_utf8_lossy(text)))
    };
    let arguments = Some(call.arguments_json.as_bytes()).filter(|it| !it.is_empty());
    let mut object =
        json!({"via": call.via, "tool": call.tool, "arguments": arguments.map(parsed)});
    if let Some(reply) = &call.reply {
        object["reply"] = parsed(reply);
        object["reply_truncated"] = call.reply_truncated.into();
    }
    object
}

fn change(change: &Change) -> Value {
    let object = json!({
        "change": describe::change_kind(change),
        "directory": change.directory,
        "derived": change.derived,
        "unattributed": change.unattributed,
    });
    with_bytes(object, "path", &change.path)
}

fn denial(denial: &Denial) -> Value {
    let object = json!({"kind": denial.kind, "remedy": denial.remedy, "routine": denial.routine});
    with_bytes(object, "target", &denial.target)
}

pub fn path_note(note: &PathNote) -> Value {
    with_bytes(json!({"reason": note.reason}), "path", &note.path)
}

pub fn file_diff(diff: &FileDiff) -> Value {
    let mut object = diff.change.as_ref().map_or_else(|| json!({}), change);
    object["redacted"] = diff.redacted.into();
    with_bytes(object, "patch", &diff.patch)
}

pub fn trace(trace: &Trace) -> Value {
    let object = json!({
        "id": trace.id,
        "name": trace.name,
        "started_unix_ms": trace.started_unix_ms,
        "steps": trace.steps,
        "current": trace.current,
        "live": trace.live,
    });
    with_bytes(object, "workspace", &trace.workspace)
}

#[cfg(test)]
mod tests {
    use belay_sdk::v1::{ChangeKind, Ending, StepKind};

    use super::*;

    #[test]
    fn a_step_keeps_the_contract() {
        let added = |path: &[u8]| Change {
            path: path.into(),
            kind: ChangeKind::Added.into(),
            ..Change::default()
        };
        let value = step(&Step {
            id: "0123".into(),
            kind: StepKind::Executed.into(),
            ending: Ending::TimedOut.into(),
            changes: vec![added(b"a"), added(b"\xff")],
            denials: vec![Denial {
                kind: "write".into(),
                target: "/etc/x".into(),
                ..Denial::default()
            }],
            ..Step::default()
        });
        assert_eq!(value["id"], "0123");
        assert_eq!(value["kind"], "executed");
        assert_eq!(value["ending"], "timed_out");
        assert_eq!(value.get("exit_code"), Some(&Value::Null));
        assert_eq!(value["changes"][0]["path"], "a");
        assert_eq!(value["changes"][0]["change"], "added");
        assert_eq!(value["changes"][0].get("path_hex"), None);
        assert_eq!(value["changes"][1]["path"], "\u{fffd}");
        assert_eq!(value["changes"][1]["path_hex"], "ff");
        assert_eq!(value["denials"][0]["target"], "/etc/x");
    }

    #[test]
    fn a_character_split_between_chunks_survives() {
        let outputs = "é".bytes().map(|byte| Output {
            stream: OutputStream::Stdout.into(),
            data: vec![byte],
        });
        let value = step_with_output(&Step::default(), &outputs.collect::<Vec<_>>(), false);
        assert_eq!(
            (&value["stdout"], &value["stderr"]),
            (&json!("é"), &json!(""))
        );
    }
}
