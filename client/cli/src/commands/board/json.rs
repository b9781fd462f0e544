//! Cards and changes as JSON. What a card does not have is `null`.

use belay_sdk::v1::{BoardChange, Card, CardEvent, CardWork};
use serde_json::{Value, json};

use crate::json::list;

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|it| !it.is_empty())
}

pub fn card(card: &Card) -> Value {
    let origin = card.origin.as_ref().map(|it| {
        json!({
            "kind": it.kind,
            "uid": it.uid,
            "worker": given(&it.worker),
            "trace": given(&it.trace),
            "parent": given(&it.parent),
            "hops": it.hops,
        })
    });
    let claim = (card.claim.as_ref()).map(
        |it| json!({"worker": it.worker, "from": it.from, "expires_unix_ms": it.expires_unix_ms}),
    );
    json!({
        "id": card.id,
        "title": card.title,
        "body": card.body,
        "list": card.list,
        "labels": card.labels,
        "priority": card.priority,
        "assignee": given(&card.assignee),
        "dependencies": card.dependencies,
        "waiting_for": card.waiting_for,
        "gates": card.gates,
        "key": given(&card.key),
        "origin": origin,
        "created_unix_ms": card.created_unix_ms,
        "updated_unix_ms": card.updated_unix_ms,
        "attempts": card.attempts,
        "claim": claim,
        "work": card.work.as_ref().map(work),
        "notes": list(&card.notes, |it| json!({"unix_ms": it.unix_ms, "by": it.by, "text": it.text})),
        "history": list(&card.history, event),
    })
}

/// The card, and one more field.
pub fn with(of: &Card, name: &str, value: impl Into<Value>) -> Value {
    let mut object = card(of);
    object[name] = value.into();
    object
}

fn work(work: &CardWork) -> Value {
    let results = list(&work.results, |it| {
        json!({
            "gate": it.gate,
            "status": it.status,
            "commit": it.commit,
            "reason": it.reason,
            "by": it.by,
        })
    });
    json!({
        "branch": work.branch,
        "base": work.base,
        "head": given(&work.head),
        "worktree": given(&work.worktree),
        "traces": work.traces,
        "results": results,
        "pull_request": given(&work.pull_request),
    })
}

fn event(event: &CardEvent) -> Value {
    json!({"unix_ms": event.unix_ms, "by": event.by, "kind": event.kind, "text": event.text})
}

pub fn change(change: &BoardChange) -> Value {
    json!({
        "seq": change.seq,
        "id": change.id,
        "title": change.title,
        "list": change.list,
        "event": change.event.as_ref().map(event),
    })
}
