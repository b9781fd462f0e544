//! The two calls that wait. Neither holds a thread while it does.

use std::{sync::Arc, time::Duration};

use belay_board::{Board, Filter, Outcome, Wait};
use belay_proto::v1 as pb;
use tokio::{runtime::Handle, task::spawn_blocking};
use tonic::{Request, Status};

use super::{convert, open};
use crate::{
    board::OpenBoard,
    engine::Actor,
    error::{Error, Result},
    service::{Replies, Reply, Service, actor, channel},
};

impl Service {
    pub(super) async fn claim(
        &self,
        request: Request<pb::ClaimCardRequest>,
    ) -> Reply<pb::ClaimCardResponse> {
        let (actor, mut stop) = (actor(&request)?, self.stop.subscribe());
        let patience = Duration::from_millis(request.get_ref().wait_ms);
        let prepared = self.prepared(request, move |engine, _, asked| {
            let board = open(engine, &asked.workspace)?;
            let filter = convert::filter(&**board, asked)?;
            let place = (!patience.is_zero()).then(|| board.queue(filter.clone()));
            let first = Offer::take(&board, actor, &filter)?;
            Ok((board, filter, place.transpose()?, first))
        });
        let (board, filter, place, mut offer) = prepared.await?.into_inner();
        let mut deadline = std::pin::pin!(tokio::time::sleep(patience));
        while let (None, Some(place)) = (&offer, &place) {
            tokio::select! {
                () = place.called() => {}
                () = &mut deadline => break,
                _ = stop.wait_for(|it| *it) => return Err(Error::Stopping.into()),
            }
            let (board, filter) = (board.clone(), filter.clone());
            offer = blocking(move || Offer::take(&board, actor, &filter)).await?;
        }
        Ok(offer.map(Offer::accept).unwrap_or_default().into())
    }

    pub(super) async fn watch(
        &self,
        request: Request<pb::WatchBoardRequest>,
    ) -> Reply<Replies<pb::WatchBoardResponse>> {
        let prepared = self.prepared(request, |engine, _, asked| {
            let board = open(engine, &asked.workspace)?;
            let (changed, first) = (board.watch()?, board.changes(asked.after, &Wait::none())?);
            Ok((board, changed, first))
        });
        let (board, mut changed, mut batch) = prepared.await?.into_inner();
        let ((outlet, replies), mut stop) = (channel(), self.stop.subscribe());
        tokio::spawn(async move {
            let mut is_first = true;
            let failure = loop {
                let (seen, is_news) = (batch.next, batch.missed || !batch.changes.is_empty());
                let response = pb::WatchBoardResponse {
                    changes: batch.changes.into_iter().map(convert::change).collect(),
                    missed: batch.missed,
                };
                if (is_news || is_first) && outlet.0.send(Ok(response)).await.is_err() {
                    return;
                }
                is_first = false;
                // After news there may be more than fitted in one batch.
                if !is_news {
                    tokio::select! {
                        _ = changed.changed() => {}
                        _ = stop.wait_for(|it| *it) => break Error::Stopping.into(),
                        () = outlet.0.closed() => return,
                    }
                }
                let board = board.clone();
                match blocking(move || Ok(board.changes(Some(seen), &Wait::none())?)).await {
                    Ok(next) => batch = next,
                    Err(status) => break status,
                }
            };
            let _ = outlet.0.send(Err(failure)).await;
        });
        Ok(replies)
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, Status> {
    let done = spawn_blocking(work).await;
    Ok(done.map_err(|panic| Status::internal(panic.to_string()))??)
}

/// A claim on its way to a client. If that has gone, the card goes back at once, and not when its
/// lease lapses.
struct Offer {
    response: pb::ClaimCardResponse,
    undo: Option<Box<dyn FnOnce() + Send>>,
}

impl Offer {
    fn take(open: &Arc<OpenBoard>, actor: Actor, filter: &Filter) -> Result<Option<Self>> {
        let Some(claimed) = open.used_by(actor).claim(filter, &Wait::none())? else {
            return Ok(None);
        };
        let (board, id, token) = (open.clone(), claimed.card.id, claimed.token);
        let card = Some(convert::card(&***open, claimed.card));
        Ok(Some(Self {
            response: pb::ClaimCardResponse { card, token },
            // If this fails, the lease sees to it.
            undo: Some(Box::new(move || {
                drop(board.release(id, token, Outcome::Returned.into()));
            })),
        }))
    }

    fn accept(mut self) -> pb::ClaimCardResponse {
        self.undo = None;
        std::mem::take(&mut self.response)
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        if let Some((undo, runtime)) = self.undo.take().zip(Handle::try_current().ok()) {
            runtime.spawn_blocking(undo);
        }
    }
}
