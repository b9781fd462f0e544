//! Text for a model: redacted first, so that no cut splits a secret and no seal covers one.

use std::ops::Range;

use belay_journal::{Event, record::Stream};
use belay_proto::v1::{self as pb, tool_service_server::ToolService};
use tonic::Request;

use super::{Reply, Service, run};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    workspace::resolve,
};

const MAX_LENGTH: u64 = 1 << 20;

/// How far a cut moves to fall between lines.
const LINE_SEARCH: usize = 500;

#[tonic::async_trait]
impl ToolService for Service {
    async fn read_output(
        &self,
        request: Request<pb::ReadOutputRequest>,
    ) -> Reply<pb::ReadOutputResponse> {
        self.unary(request, read_output).await
    }

    async fn tell(&self, request: Request<pb::TellRequest>) -> Reply<pb::TellResponse> {
        self.unary(request, |engine, _, asked| {
            let request = run::request(asked.setting.unwrap_or_default())?;
            let workspace = resolve(&request.workspace)?;
            let (_, invocation) = engine.prepare(&request, &workspace)?;
            let text = engine.shown_secrets(&workspace)?.redact_str(&asked.text);
            let text = engine
                .content(&request, &invocation, &workspace)
                .tell(&text);
            Ok(pb::TellResponse { text })
        })
        .await
    }
}

fn read_output(
    engine: &Engine,
    actor: Actor,
    asked: pb::ReadOutputRequest,
) -> Result<pb::ReadOutputResponse> {
    let request = run::request(asked.setting.unwrap_or_default())?;
    let workspace = engine.workspace(&request.workspace)?;
    let locked = workspace.lock(engine, actor)?;
    let history = locked.history();
    let index =
        (history.steps.iter().rposition(|it| it.id == asked.step)).ok_or(Error::NotFound {
            problem: "no step has this id".into(),
            hint: "give all of it",
        })?;
    let step = history.read(&workspace.dir, index)?;
    let mut streams = step.end.iter().flat_map(|end| &end.effects.streams);
    let captured = streams.find(|it| it.stream == Stream::Stdout);
    if step.pruned || captured.is_some_and(|it| engine.store.is_purged(it.content)) {
        return Err(Error::usage(
            "the step's output is no longer kept",
            "run it again",
        ));
    }
    let bytes = captured
        .map(|it| engine.store.get(it.content))
        .transpose()?
        .unwrap_or_default();
    drop(locked);

    let redacted = engine.shown_secrets(&workspace.dir)?.redact(&bytes);
    let text = String::from_utf8_lossy(&redacted);
    let offset = asked.offset.try_into().unwrap_or(usize::MAX);
    let ranges = cut(
        &text,
        offset,
        asked.length.min(MAX_LENGTH) as usize,
        asked.with_tail,
    );
    let parts: Vec<_> = ranges.iter().map(|it| &text[it.clone()]).collect();
    let (_, invocation) = engine.prepare(&request, &workspace.dir)?;
    let guard = engine.content(&request, &invocation, &workspace.dir);
    let screened = guard.screen_parts(&asked.step, &parts);
    for screening in guard.take() {
        let name = format!("content_{}", screening.action);
        let event = Event {
            outcome: screening.cause,
            ..workspace.event(actor, &name, &step.trace, &asked.step)
        };
        engine.audit_or_log(event, Some(workspace.dir.clone()));
    }
    let slice = |(range, sanitised): (Range<usize>, Option<String>)| pb::OutputSlice {
        start: range.start as u64,
        end: range.end as u64,
        text: sanitised.unwrap_or_else(|| text[range].into()),
    };
    Ok(pb::ReadOutputResponse {
        withheld: screened.as_ref().err().cloned().unwrap_or_default(),
        slices: (ranges
            .into_iter()
            .zip(screened.unwrap_or_default())
            .map(slice))
        .collect(),
        total: text.len() as u64,
        unrecorded: captured.map_or(0, |it| it.length.saturating_sub(bytes.len() as u64)),
    })
}

/// One range, or a head and a tail. A range at the offset is never empty, so reading on gets somewhere.
fn cut(text: &str, offset: usize, length: usize, with_tail: bool) -> Vec<Range<usize>> {
    let start = text.floor_char_boundary(offset);
    if !with_tail || text.len() - start <= length {
        let end = text
            .floor_char_boundary(start + length)
            .max(text.ceil_char_boundary(start + 1));
        return Vec::from_iter(Some(start..end));
    }
    let end = text.floor_char_boundary(start + length / 2);
    let resume = text.ceil_char_boundary(text.len() - length / 2);
    let reach = LINE_SEARCH.min(length / 4);
    let back = text[start..end]
        .bytes()
        .rev()
        .take(reach)
        .position(|it| it == b'\n');
    let forth = text[resume..]
        .bytes()
        .take(reach)
        .position(|it| it == b'\n');
    vec![
        start..end - back.unwrap_or(0),
        resume + forth.map_or(0, |it| it + 1)..text.len(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_fit_and_add_up_to_the_text() {
        let text = "é日\n🦀a\n".repeat(9);
        for length in 0..130 {
            let ends = cut(&text, 0, length, true);
            assert!(ends.iter().map(|it| text[it.clone()].len()).sum::<usize>() <= length);
            let mut read = text[ends[0].clone()].to_owned();
            while read.len() < text.len() {
                read += &text[cut(&text, read.len(), length, false).remove(0)];
            }
            assert_eq!(read, text);
        }
        assert!(cut(&text, usize::MAX, 9, false)[0].is_empty());
    }
}
