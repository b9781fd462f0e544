use belay_journal::record::Stream;
use belay_proto::v1::{self as pb, step_service_server::StepService};
use belay_snapshot::{Progress, path as tree};
use tonic::{Request, Response, Streaming};

use super::{Replies, Reply, Service, convert, path, redact::Revealed};
use crate::{
    engine::{Actor, Engine},
    error::{Error, Result},
    patch::{self, Extent, Patch},
    revert::{self, Reverted},
    workspace::{Locked, Step, Workspace},
};

#[tonic::async_trait]
impl StepService for Service {
    type RunStream = Replies<pb::RunResponse>;
    type ListStepsStream = Replies<pb::ListStepsResponse>;
    type DiffStream = Replies<pb::DiffResponse>;

    async fn run(&self, request: Request<Streaming<pb::RunRequest>>) -> Reply<Self::RunStream> {
        super::run::serve(self, request)
    }

    async fn list_steps(
        &self,
        request: Request<pb::ListStepsRequest>,
    ) -> Reply<Self::ListStepsStream> {
        self.streaming(request, |engine, actor, request, outlet| {
            let workspace = engine.workspace_of_card(&path(request.workspace), &request.card)?;
            // The lock is not held while a slow client reads.
            for index in of_trace(engine, actor, &workspace, &request.trace, request.newest)? {
                let step = Some(read(
                    &workspace.lock(engine, actor)?,
                    index,
                    request.replies,
                )?);
                outlet.send(pb::ListStepsResponse { step })?;
            }
            Ok(())
        })
    }

    async fn get_step(&self, request: Request<pb::GetStepRequest>) -> Reply<pb::GetStepResponse> {
        let reveal = request.get_ref().reveal;
        self.unary(request, |engine, actor, request| {
            let workspace = engine.workspace_of_card(&path(request.workspace), &request.card)?;
            let locked = settled(engine, actor, &workspace)?;
            let step = locked
                .history()
                .read(&workspace.dir, locked.history().find_step(&request.step)?)?;
            if request.reveal {
                audit_reveal(engine, actor, &workspace, &step, "show")?;
            }
            let mut message = convert::step(&engine.store, Some(locked.history()), &step)?;
            convert::add_reply(&engine.store, &step, &mut message);
            let mut response = pb::GetStepResponse::default();
            for captured in step
                .end
                .iter()
                .filter(|_| !step.pruned)
                .flat_map(|end| &end.effects.streams)
            {
                let stream = match captured.stream {
                    Stream::Stdin => continue,
                    Stream::Stdout => pb::OutputStream::Stdout,
                    Stream::Stderr => pb::OutputStream::Stderr,
                    Stream::Terminal => pb::OutputStream::Terminal,
                };
                if engine.store.is_purged(captured.content) {
                    message.notes.push("some of its output was purged".into());
                    continue;
                }
                response.outputs.push(pb::Output {
                    stream: stream.into(),
                    data: engine.store.get(captured.content)?,
                });
                response.output_truncated |= captured.truncated.is_some();
            }
            Ok(pb::GetStepResponse {
                step: Some(message),
                ..response
            })
        })
        .await
        .map(|response| revealed_if(reveal, response))
    }

    async fn diff(&self, request: Request<pb::DiffRequest>) -> Reply<Self::DiffStream> {
        let reveal = request.get_ref().reveal;
        self.streaming(request, |engine, actor, request, outlet| {
            let (store, _reading) = (&engine.store, engine.readers.read());
            let workspace = engine.workspace_of_card(&path(request.workspace), &request.card)?;
            let locked = settled(engine, actor, &workspace)?;
            let step = locked
                .history()
                .read(&workspace.dir, locked.history().find_step(&request.step)?)?;
            drop(locked);
            let secrets = match request.reveal {
                true => audit_reveal(engine, actor, &workspace, &step, "diff").map(|()| None)?,
                false => Some(engine.shown_secrets(&workspace.dir)?),
            };
            let changes = match (&step.end, step.pruned) {
                (None, _) => {
                    return Err(Error::usage(
                        format!("step {} has not finished", step.begin.step),
                        "wait for it",
                    ));
                }
                (_, true) => {
                    return Err(Error::usage(
                        format!("step {} has been pruned", step.begin.step),
                        "`belayctl show` still lists its changes",
                    ));
                }
                (Some(end), _) if !request.quarantined => patch::worth_showing(
                    store,
                    (step.begin.before, end.after),
                    request.include_git,
                )?,
                (Some(end), _) => {
                    let Some(quarantine) = &end.effects.quarantine else {
                        return Ok(());
                    };
                    let mut changes =
                        patch::worth_showing(store, (end.after, quarantine.snapshot), true)?;
                    changes.retain(|change| {
                        quarantine
                            .paths
                            .iter()
                            .any(|it| tree::beneath(&change.path, &it.path).is_some())
                    });
                    changes
                }
            };
            let extent = match request.whole_files {
                true => Extent::Whole,
                false => Extent::Hunks,
            };
            let mut wanted = changes.iter().filter(|change| {
                request.path.is_empty() || *step.roots.relative(&change.path) == request.path
            });
            wanted.try_for_each(|change| {
                let diff = Some(convert::file_diff(
                    &step.roots,
                    Patch::new(store, &step.roots, change, extent, secrets.as_deref())?,
                ));
                outlet.send(pb::DiffResponse { diff })
            })
        })
        .map(|response| revealed_if(reveal, response))
    }

    async fn undo(&self, request: Request<pb::UndoRequest>) -> Reply<pb::UndoResponse> {
        self.unary(request, |engine, actor, it| {
            let request = match (it.trace.is_empty(), it.step.is_empty()) {
                (true, _) => revert::Request::Undo(it.step),
                (false, true) => revert::Request::UndoTrace(it.trace),
                (false, false) => {
                    return Err(Error::usage(
                        "both a step and a trace are named",
                        "name one of them",
                    ));
                }
            };
            let revert = revert(engine, actor, (it.workspace, &it.card), &request, it.force)?;
            Ok(pb::UndoResponse { revert })
        })
        .await
    }

    async fn redo(&self, request: Request<pb::RedoRequest>) -> Reply<pb::RedoResponse> {
        self.unary(request, |engine, actor, it| {
            let revert = revert(
                engine,
                actor,
                (it.workspace, &it.card),
                &revert::Request::Redo,
                it.force,
            )?;
            Ok(pb::RedoResponse { revert })
        })
        .await
    }

    async fn restore(&self, request: Request<pb::RestoreRequest>) -> Reply<pb::RestoreResponse> {
        self.unary(request, |engine, actor, it| {
            let revert = revert(
                engine,
                actor,
                (it.workspace, ""),
                &revert::Request::Restore(it.step),
                it.force,
            )?;
            Ok(pb::RestoreResponse { revert })
        })
        .await
    }

    async fn accept(&self, request: Request<pb::AcceptRequest>) -> Reply<pb::AcceptResponse> {
        self.unary(request, |engine, actor, it| {
            let request =
                revert::Request::Accept(it.step, it.paths.into_iter().map(Into::into).collect());
            Ok(pb::AcceptResponse {
                revert: revert(engine, actor, (it.workspace, ""), &request, it.force)?,
            })
        })
        .await
    }
}

/// Nothing is revealed unless this is on record first.
fn audit_reveal(
    engine: &Engine,
    actor: Actor,
    workspace: &Workspace,
    step: &Step,
    how: &str,
) -> Result<()> {
    let mut event = workspace.event(actor, "secrets_revealed", &step.trace, &step.begin.step);
    event.outcome = how.into();
    engine.audit(event, Some(workspace.dir.clone()))
}

fn revealed_if<T>(reveal: bool, mut response: Response<T>) -> Response<T> {
    if reveal {
        response.extensions_mut().insert(Revealed);
    }
    response
}

/// Locks a workspace for reading, once no step in it only seems to be running.
pub(super) fn settled<'a>(
    engine: &'a Engine,
    actor: Actor,
    workspace: &'a Workspace,
) -> Result<Locked<'a>> {
    let mut locked = workspace.lock(engine, actor)?;
    if locked.has_interrupted() {
        locked.close_interrupted(&*engine.config()?, &Progress::default())?;
    }
    Ok(locked)
}

/// The indexes of a trace's `newest` steps, or of all if that is 0. An empty name stands for the newest.
pub(super) fn of_trace(
    engine: &Engine,
    actor: Actor,
    workspace: &Workspace,
    name: &str,
    newest: u64,
) -> Result<Vec<usize>> {
    let locked = settled(engine, actor, workspace)?;
    let history = locked.history();
    let all = super::timeline::steps_of(history, history.find_trace(name)?);
    Ok(last(all, newest).into())
}

/// All of them, if `count` is 0.
pub(super) fn last<T>(all: &[T], count: u64) -> &[T] {
    match count {
        0 => all,
        _ => &all[all.len().saturating_sub(count as usize)..],
    }
}

fn read(locked: &Locked<'_>, index: usize, with_reply: bool) -> Result<pb::Step> {
    let step = locked.history().read(&locked.workspace.dir, index)?;
    let mut message = convert::step(locked.store(), Some(locked.history()), &step)?;
    if with_reply {
        convert::add_reply(locked.store(), &step, &mut message);
    }
    Ok(message)
}

fn revert(
    engine: &Engine,
    actor: Actor,
    (workspace, card): (Vec<u8>, &str),
    request: &revert::Request,
    force: bool,
) -> Result<Option<pb::Revert>> {
    let workspace = engine.workspace_of_card(&path(workspace), card)?;
    Ok(Some(
        match engine.revert(actor, &workspace, request, force)? {
            Some(done) => reverted(engine, done)?,
            None => pb::Revert {
                status: pb::RevertStatus::Nothing.into(),
                ..Default::default()
            },
        },
    ))
}

pub(super) fn reverted(engine: &Engine, reverted: Reverted) -> Result<pb::Revert> {
    let Reverted {
        target,
        target_count,
        step,
        roots,
        notes,
    } = reverted;
    let status = match &step {
        None => pb::RevertStatus::Conflict,
        Some(_) if notes.lost.is_empty() => pb::RevertStatus::Done,
        Some(_) => pb::RevertStatus::Partial,
    };
    let [conflicts, kept, lost, overwritten] =
        [notes.conflicts, notes.kept, notes.lost, notes.overwritten].map(|notes| {
            notes
                .iter()
                .map(|(path, reason)| convert::path_note(&roots, path, reason))
                .collect()
        });
    let mut message = pb::Revert {
        status: status.into(),
        conflicts,
        target_count: target_count as u64,
        target: Some(convert::brief_step(&engine.store, &target)),
        ..Default::default()
    };
    if let Some(step) = step {
        message = pb::Revert {
            step: Some(convert::step(&engine.store, None, &step)?),
            kept,
            lost,
            overwritten,
            ..message
        };
    }
    Ok(message)
}
