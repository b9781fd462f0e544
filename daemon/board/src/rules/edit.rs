//! What is done to a card without a claim.

use std::collections::HashSet;

use super::{Patch, View, tidy};
use crate::{Actor, Card, CardId, Edit, Error, Happened, List, Note, Result, limits};

pub fn edit(card: &Card, edit: Edit, by: &Actor, view: &impl View, now: i64) -> Result<Vec<Patch>> {
    not_an_agent(by)?;
    let (mut patches, mut fields) = (Vec::new(), Vec::new());
    let mut set = |field: &str, patch| {
        fields.push(field.to_owned());
        patches.push(patch);
    };
    let title = edit.title.as_deref().map(tidy::title).transpose()?;
    if let Some(title) = title.filter(|title| *title != card.title) {
        if card.list != List::Done {
            title_is_free(card.id, &title, view)?;
        }
        set("title", Patch::Title(title));
    }
    let body = edit.body.as_deref().map(tidy::body).transpose()?;
    let body = body.or(edit.purge.then(String::new));
    if let Some(body) = body.filter(|body| *body != card.body) {
        set("body", Patch::Body(body));
    }
    if edit.purge {
        set("notes", Patch::NoNotes);
    }
    if let Some(priority) = edit.priority.filter(|priority| *priority != card.priority) {
        set("priority", Patch::Priority(priority));
    }
    let assignee = edit
        .assignee
        .map(|name| tidy::assignee(name.as_deref()))
        .transpose()?;
    if let Some(assignee) = assignee.filter(|assignee| *assignee != card.assignee) {
        set("assignee", Patch::Assignee(assignee));
    }
    let removed = tidy::labels(&edit.remove_labels)?;
    let labels = tidy::labels(&changed(&card.labels, &removed, edit.add_labels))?;
    if labels != card.labels {
        set("labels", Patch::Labels(labels));
    }
    let gates = tidy::gates(changed(&card.gates, &edit.remove_gates, edit.add_gates))?;
    if gates != card.gates {
        set("gates", Patch::Gates(gates));
    }
    let dependencies = changed(
        &card.dependencies,
        &edit.remove_dependencies,
        edit.add_dependencies,
    );
    let dependencies = tidy::distinct("dependencies", dependencies, limits::DEPENDENCIES)?;
    if dependencies != card.dependencies {
        no_cycle(card, &dependencies, view)?;
        set("dependencies", Patch::Dependencies(dependencies));
    }
    if !fields.is_empty() {
        patches.push(Patch::event(now, by, Happened::Edited { fields }));
    }
    Ok(patches)
}

pub fn move_to(
    card: &Card,
    to: List,
    by: &Actor,
    view: &impl View,
    now: i64,
) -> Result<Vec<Patch>> {
    not_an_agent(by)?;
    let (from, revoked) = (
        card.list,
        card.claim.as_ref().map(|claim| claim.worker.clone()),
    );
    if from == to && revoked.is_none() {
        return Ok(Vec::new());
    }
    if from == List::Done {
        title_is_free(card.id, &card.title, view)?;
    }
    let mut patches = vec![Patch::List(to)];
    patches.extend(revoked.is_some().then_some(Patch::Claim(None)));
    patches.extend(matches!(from, List::Blocked | List::Done).then_some(Patch::Attempts(0)));
    patches.push(Patch::event(now, by, Happened::Moved { from, to, revoked }));
    Ok(patches)
}

pub fn note(card: &Card, text: &str, by: &Actor, now: i64) -> Result<Vec<Patch>> {
    let note = Note {
        at: now,
        by: by.clone(),
        text: tidy::note(text)?,
    };
    let is_agents = |note: &&Note| matches!(note.by, Actor::Agent { .. });
    let notes = || card.notes.iter().chain([&note]);
    let full = |whose: &str, limit: usize| {
        Err(Error::Limit(format!(
            "card {} has no room for {whose}, of which it takes {} KiB; go on in a new card",
            card.id,
            limit >> 10
        )))
    };
    if is_agents(&&note) && tidy::weight(notes().filter(is_agents)) > limits::AGENT_NOTES {
        return full("more notes from agents", limits::AGENT_NOTES);
    }
    if tidy::weight(notes()) > limits::NOTES {
        return full("more notes", limits::NOTES);
    }
    Ok(vec![
        Patch::Note(note),
        Patch::event(now, by, Happened::Noted),
    ])
}

fn not_an_agent(by: &Actor) -> Result<()> {
    match by {
        Actor::Agent { .. } => Err(Error::Refused(
            "an agent can note a card and file follow-ups, but not edit or move one".into(),
        )),
        _ => Ok(()),
    }
}

fn changed<T: Clone + PartialEq>(items: &[T], removed: &[T], added: Vec<T>) -> Vec<T> {
    let kept = items.iter().filter(|item| !removed.contains(item));
    kept.cloned().chain(added).collect()
}

fn title_is_free(id: CardId, title: &str, view: &impl View) -> Result<()> {
    match view.titled(&tidy::folded(title)) {
        Some(other) if other != id => Err(Error::Refused(format!(
            "card {other} is open and has the same title; change the title of one of them"
        ))),
        _ => Ok(()),
    }
}

/// The board has no cycle, so a new one would pass through `card` and a new dependency.
fn no_cycle(card: &Card, dependencies: &[CardId], view: &impl View) -> Result<()> {
    let mut seen = HashSet::new();
    for &new in dependencies
        .iter()
        .filter(|id| !card.dependencies.contains(id))
    {
        let mut ahead = vec![new];
        while let Some(id) = ahead.pop() {
            if id == card.id {
                return Err(Error::Refused(match new == id {
                    true => format!("card {id} cannot depend on itself"),
                    false => format!(
                        "card {id} cannot depend on {new}, which depends on it: that would be a cycle"
                    ),
                }));
            }
            if seen.insert(id) {
                ahead.extend(
                    &view
                        .card(id)
                        .ok_or_else(|| Error::missing(id))?
                        .dependencies,
                );
            }
        }
    }
    Ok(())
}
